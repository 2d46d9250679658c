"""The command line. A command imports what it needs when it runs, so that start-up is quick."""


def main() -> None:
    """The ``cbr-xai`` program."""
    from cbr_xai.cli.app import app
    from cbr_xai.cli.output import reserve_stdout

    reserve_stdout()
    app(prog_name="cbr-xai")
