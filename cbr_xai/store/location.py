"""Where a case base is: a folder or a PostgreSQL URL."""

import os
from pathlib import Path


def resolve(location: str | Path | None) -> str:
    """The given location, else $CBR_XAI_CASEBASE, else ./casebase. It may hold a password."""
    text = str(location or os.environ.get("CBR_XAI_CASEBASE") or "casebase")
    return text if is_url(text) else str(Path(text).expanduser())


def is_url(location: str) -> bool:
    """One slash is enough, so that a URL which went through Path never becomes a folder."""
    return "://" in location or location.startswith(("postgresql:/", "postgres:/"))
