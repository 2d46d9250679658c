"""Saving reports, which hold personal data."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cbr_xai.errors import InputError


def write_private(path: str | os.PathLike[str], text: str | Iterable[str]) -> None:
    """Write a file that only its owner can read. If that fails, an older one stays as it was."""
    with _draft(path) as (draft, target):
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines([text] if isinstance(text, str) else text)
            file.flush()
            os.fsync(file)
        draft.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now as ``write_private`` would later, and leave nothing behind."""
    with _draft(path):
        pass


@contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """An empty private file beside the target, and the target."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {str(target)!r}: it is not a file. Give a file name.")
        target = target.resolve()
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".cbr-xai-")
        os.close(handle)
        try:
            yield Path(draft), target
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {str(path)!r}: {error.strerror}. "
            "Choose a folder that exists and that you may write to."
        ) from error
