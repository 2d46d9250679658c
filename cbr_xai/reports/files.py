"""Saving reports, which hold personal data."""

import os
import tempfile
from pathlib import Path

from cbr_xai.errors import InputError


def write_private(path: str | os.PathLike[str], text: str) -> None:
    """Write a file that only its owner can read. If that fails, an older one stays as it was."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {str(target)!r}: it is not a file. Give a file name.")
        target = target.resolve()
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".cbr-xai-")
        try:
            with os.fdopen(handle, "w", encoding="utf-8", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(handle)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {str(path)!r}: {error.strerror}. "
            "Choose a folder that exists and that you may write to."
        ) from error
