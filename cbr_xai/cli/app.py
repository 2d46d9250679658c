"""The list of commands, and how any of them ends."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cbr_xai.cli import output
from cbr_xai.errors import CbrXaiError


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Give every error that is the user's to fix as one message, with exit code 2."""
        try:
            return super().invoke(ctx)
        except CbrXaiError as error:
            output.tell(f"Error: {error}")
            raise typer.Exit(2) from error


app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, which hold personal data
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"cbr-xai {version('cbr-xai')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """One explanation per prediction, checked against the model and kept for audit.

    Try 'cbr-xai demo'. For your own model: init, populate, explain, audit.
    """
