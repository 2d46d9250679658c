"""The command line. A command imports what it needs when it runs, so that start-up is quick."""


def main() -> None:
    """The ``cbr-xai`` program."""
    import atexit
    import gc
    import warnings

    from cbr_xai.cli.app import app
    from cbr_xai.cli.output import reserve_stdout, tell

    # Imports make many objects and no garbage. Searching them, also at exit, slows short commands.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    reserve_stdout()
    warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
    app(prog_name="cbr-xai")
