"""Saving reports, which hold personal data."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cbr_xai.atomic import write_atomically
from cbr_xai.errors import InputError


def write_private(path: str | os.PathLike[str], text: str | Iterable[str | bytes]) -> None:
    """Write a file that only its owner can read. If that fails, an older one stays as it was."""
    pieces = [text] if isinstance(text, str) else text
    parts = (piece.encode() if isinstance(piece, str) else piece for piece in pieces)
    with _target(path) as target:
        write_atomically(target, parts, sync=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now as ``write_private`` would later, and leave nothing behind."""
    with _target(path) as target:
        tempfile.TemporaryFile(dir=target.parent).close()


@contextmanager
def _target(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The file that a path leads to. A failure to write it becomes the user's error."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {str(target)!r}: it is not a file. Give a file name.")
        yield target.resolve()
    except OSError as error:
        raise InputError(
            f"cannot write {str(path)!r}: {error.strerror}. "
            "Choose a folder that exists and that you may write to."
        ) from error
