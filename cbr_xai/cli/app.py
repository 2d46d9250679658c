"""The list of commands, and how any of them ends."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cbr_xai.cli import audit, output
from cbr_xai.cli.copy import copy
from cbr_xai.cli.demo import demo
from cbr_xai.cli.explain import explain
from cbr_xai.cli.feedback import feedback
from cbr_xai.cli.importance import importance
from cbr_xai.cli.init import init
from cbr_xai.cli.policy import policy
from cbr_xai.cli.populate import populate
from cbr_xai.cli.prune import prune
from cbr_xai.cli.serve import serve
from cbr_xai.cli.similar import similar
from cbr_xai.cli.table_options import with_table_options
from cbr_xai.cli.update import update
from cbr_xai.errors import CbrXaiError


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """End with one message, not a traceback, unless the fault is in this program."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader has seen enough, and typer leaves quietly
        except (CbrXaiError, OSError) as error:
            output.tell(f"Error: {error}")
            raise typer.Exit(2) from error
        except KeyboardInterrupt:
            output.tell("Interrupted. What was stored is safe; running the command again resumes.")
            raise typer.Exit(130) from None
        except Exception as error:
            if message := vars(error).get("message"):  # a usage error, which typer prints
                vars(error)["message"] = output.masked(str(message))
            raise


app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, which hold personal data
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    demo,
    init,
    populate,
    explain,
    similar,
    importance,
    feedback,
    policy,
    update,
    prune,
    copy,
):
    _reads = _command in (init, populate, explain, similar, update)
    app.command()(with_table_options(_command) if _reads else _command)
app.command()(serve)
app.add_typer(audit.app, name="audit")


def _version(wanted: bool) -> None:
    if wanted:
        from cbr_xai.records import VERSION

        typer.echo(f"cbr-xai {VERSION}")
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
