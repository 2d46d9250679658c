"""Options that several commands share."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cbr_xai.cli.output import prints_aside
from cbr_xai.errors import InputError

if TYPE_CHECKING:
    from cbr_xai.engine import Engine


def writable(path: Path | None) -> Path | None:
    """Refuse a file that cannot be written before the work, not after it."""
    if path is not None:
        from cbr_xai.reports.files import check_writable

        check_writable(path)
    return path


def _page(path: Path | None) -> Path | None:
    """Leaving out the page's name, as in ``--html rows.csv``, must not cost the next argument."""
    writable(path)
    if (
        path
        and path.suffix.lower() not in (".html", ".htm")
        and path.exists()
        and path.stat().st_size
    ):
        raise InputError(f"--html would overwrite {str(path)!r}. Give a name ending in .html.")
    return path


Casebase = Annotated[
    str | None,
    Option(
        "--casebase",
        metavar="FOLDER_OR_URL",
        help="The case base. Default: $CBR_XAI_CASEBASE, else ./casebase.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Notice = Annotated[bool, Option("--notice", help="Print a plain notice for the person concerned.")]
Wording = Annotated[
    str | None, Option(metavar="FILE.toml", help="Print the notice in your own words.")
]
Html = Annotated[
    Path | None,
    Option("--html", metavar="FILE", callback=_page, help="Also write a page with plots."),
]
Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="FILE",
        help="The model's file or module:function, if it moved or someone else named it.",
    ),
]
Masks = Annotated[
    str | None,
    Option("--regions", metavar="MASKS", help="A folder of masks, if each image has its own."),
]
Jobs = Annotated[int, Option("--jobs", metavar="N", help="Work on this many cores.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Work on a Dask cluster.")
]


def command(words: str, location: str | None) -> str:
    """A command to suggest, naming the case base if the user had to."""
    return f"cbr-xai {words}" + (f" --casebase {shlex.quote(location)}" if location else "")


@contextmanager
def opened(casebase: str | None, model: str | None = None) -> Iterator["Engine"]:
    """The engine for ``--casebase`` and ``--model``."""
    from cbr_xai.engine import Engine

    with prints_aside(), Engine.open(casebase, model=model) as engine:
        yield engine
