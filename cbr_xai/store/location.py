"""Where a case base is: a folder or a PostgreSQL URL."""

import os
from pathlib import Path

from cbr_xai.errors import InputError

Location = str | os.PathLike[str] | None


def resolve(location: Location) -> str:
    """The given location, else $CBR_XAI_CASEBASE, else ./casebase. It may hold a password."""
    if not isinstance(location, str | os.PathLike | None):
        raise InputError(
            f"a case base is a folder or a PostgreSQL URL, not a {type(location).__name__}. "
            "Give it first, or give the other arguments by name."
        )
    text = os.fspath(location or os.environ.get("CBR_XAI_CASEBASE") or "casebase")
    return text if is_url(text) else str(Path(text).expanduser())


def is_url(location: str) -> bool:
    """One slash is enough, so that a URL which went through Path never becomes a folder."""
    return "://" in location or location.startswith(("postgresql:/", "postgres:/"))
