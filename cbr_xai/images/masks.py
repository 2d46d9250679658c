"""The masks that a user gives: by name in a mapping, or as files in a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cbr_xai.arrays import Mask
from cbr_xai.errors import InputError, RowError
from cbr_xai.images.form import Size, words
from cbr_xai.images.sources import SUFFIXES, Source, as_pixels, is_path


class Masks:
    """Each region's mask is one for all images, or a list, array or folder with one per image."""

    def __init__(self, regions: Any, count: int) -> None:
        given: Any = _folder(Path(regions)) if is_path(regions) else regions
        if not isinstance(given, Mapping) or not given:
            raise InputError(
                'regions must be "grid", "superpixels", a mapping from names to masks, or a '
                "folder with a mask file, or a folder of them, for each region."
            )
        self.shared: dict[str, Mask] = {}
        self.own: dict[str, Any] = {}
        self.names = [str(name) for name in given]
        value: Any
        for name, value in zip(self.names, given.values(), strict=True):
            if not _is_many(value):
                self.shared[name] = _mask(value, f"the mask of {name!r}")
            elif is_path(value) or len(value) == count:
                self.own[name] = value
            else:
                raise InputError(
                    f"region {name!r} has {len(value)} masks for {count} image(s). "
                    "Give one mask of shape (height, width), or one for each image."
                )

    def of(self, source: Source, sizes: list[Size]) -> dict[str, Mask]:
        """One image's masks. Each must have one of the ``sizes``, of which the first is its own."""
        masks = self.shared | {name: self._own(name, source) for name in self.own}
        for name, mask in masks.items():
            if mask.shape not in sizes:
                raise RowError(
                    f"the mask of {name!r} is {words(mask.shape)}, but {source.place} is "
                    f"{words(sizes[0])}. Give a mask of the image's size."
                )
        return masks

    def _own(self, name: str, source: Source) -> Mask:
        given, place = self.own[name], f"the mask of {name!r} for {source.place}"
        if not is_path(given):
            return _mask(given[source.number], place)
        parts = Path(source.content).resolve().parts[1:] if source.name else ()
        tails = (Path(given, *parts[start:]) for start in range(len(parts)))
        files = (file for tail in tails for file in (tail.with_suffix(".png"), tail))
        if (file := next(filter(Path.is_file, files), None)) is None:
            raise RowError(
                f"{place} is not in {given}. Save it there under the image's file name; "
                "an image without that region takes a black mask."
            )
        return _mask(file, str(file))


def _folder(folder: Path) -> dict[str, Path]:
    entries = sorted(folder.glob("[!.]*"))
    return {p.name: p for p in entries if p.is_dir()} | {
        p.stem: p for p in entries if p.suffix.lower() in SUFFIXES
    }


def _is_many(value: Any) -> bool:
    if is_path(value):
        return Path(value).is_dir()
    if isinstance(value, list | tuple):
        return bool(value) and np.ndim(value[0]) != 1
    return getattr(value, "ndim", 0) > 2 and value.shape[-1] > 1


def _mask(content: Any, place: str) -> Mask:
    """Above half the largest value is inside, so soft edges and JPEG noise do no harm."""
    values = as_pixels(content, place, ground="black")
    values = values.max(axis=2) if values.ndim == 3 else values
    inside: Mask = values > max(values.max() / 2, 0)
    return inside
