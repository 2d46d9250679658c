"""A table or an image that arrives as bytes, from a browser, another program or a pipe."""

import re
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from cbr_xai.errors import InputError
from cbr_xai.explanation import Explanation, Failure

if TYPE_CHECKING:
    from cbr_xai.engine import Engine


@dataclass(frozen=True)
class Upload:
    """The ending of ``name`` says which format ``content`` has. It is never used as a path."""

    name: str
    content: bytes
    skipped: int = 0  # lines of the same stream that came before, for the row numbers in messages
    ending: str = ""  # such as ".jsonl", if the name has none


def explain_upload(
    engine: "Engine", upload: Upload, **options: Any
) -> Generator[Explanation | Failure, None, None]:
    """``Engine.stream`` on a private copy, so that it is read exactly as a file would be."""
    with TemporaryDirectory(prefix="cbr-xai-") as folder:
        harmless = re.sub(r"[^\w. -]", "_", upload.name + upload.ending)
        path = Path(folder, harmless[-60:].lstrip(". ") or "upload")
        path.write_bytes(upload.content)

        def place(found: re.Match[str]) -> str:
            return upload.name + (f", row {int(found[1]) + upload.skipped}" if found[1] else "")

        def renamed(message: str) -> str:
            return re.sub(rf"{re.escape(str(path))}(?:, row (\d+))?", place, message)

        try:
            for result in engine.stream(path, **options):
                if isinstance(result, Failure):
                    result = replace(result, error=renamed(result.error))
                yield result
        except InputError as error:
            raise type(error)(renamed(str(error))) from error
