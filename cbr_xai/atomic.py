"""Writing a file wholly or not at all."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path


def write_atomically(target: Path, parts: Iterable[bytes | memoryview], sync: bool = False) -> None:
    """Replace a file with one that only its owner can read. With ``sync`` it outlasts a crash."""
    handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".cbr-xai-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines(parts)
            if sync:
                file.flush()
                os.fsync(file)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
