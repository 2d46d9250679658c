"""Which code this user has asked to run, remembered outside every case base."""

import hashlib
import os
import warnings
from pathlib import Path

from platformdirs import user_data_path

from cbr_xai.atomic import write_atomically
from cbr_xai.records import Json, canonical


def _entry(source: Json) -> Path:
    """A module's neighbours can run too, so its consent holds only for its name and place."""
    keys = ("kind", "sha256", "name", "path") if source["kind"] == "import" else ("kind", "sha256")
    home = os.environ.get("CBR_XAI_HOME") or user_data_path("cbr-xai", appauthor=False)
    digest = hashlib.sha256(canonical([source.get(key) for key in keys]).encode()).hexdigest()
    return Path(home).expanduser() / "trusted" / digest


def remember(source: Json, folder: Path) -> None:
    """Record consent, with the folder that imports were allowed from. One atomic file each."""
    entry = _entry(source)
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(entry, [os.fsencode(folder)])
    except OSError as error:
        warnings.warn(
            f"cannot remember this model in {entry.parent} ({error.strerror}), so later commands "
            "will need --model. Set CBR_XAI_HOME to a folder that you can write to.",
            stacklevel=2,
        )


def consented_folder(source: Json) -> Path | None:
    """The folder in which this user named the model, or None if they never did."""
    try:
        return Path(os.fsdecode(_entry(source).read_bytes()))
    except OSError:
        return None
