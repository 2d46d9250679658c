"""The images that a user names: arrays, files and folders, each opened only when it is needed."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cbr_xai.errors import InputError, RowError
from cbr_xai.records import subject_name
from cbr_xai.tables.limits import check_limit, past_limit

Pixels: TypeAlias = NDArray[Any]  # (height, width) or (height, width, channels)
SUFFIXES = (".png", ".jpg", ".jpeg")
MOST_CHANNELS = 4


@dataclass(frozen=True)
class Source:
    """One image. A file's ``name`` is its path within the folder that was given."""

    number: int
    content: Any
    name: str | None = None

    @property
    def subject(self) -> str | None:
        return self.name and subject_name(self.name)

    @property
    def place(self) -> str:
        return f"image {self.number}" if self.name is None else str(self.content)

    @property
    def channels_first(self) -> bool:
        shape = list(getattr(self.content, "shape", ()))
        return len(shape) == 3 and shape[0] <= MOST_CHANNELS < shape[2]

    def pixels(self) -> Pixels:
        """Upright, with the channels last."""
        pixels = as_pixels(self.content, self.place)
        pixels = np.moveaxis(pixels, 0, -1) if self.channels_first else pixels
        if pixels.ndim == 3 and pixels.shape[2] > MOST_CHANNELS:
            raise RowError(f"{self.place} has shape {pixels.shape}. Give 1 to 4 channels.")
        return pixels


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def holds_images(data: Any) -> bool:
    """Whether the data for a new case base is images, and not a table."""
    if isinstance(data, list | tuple) and data:
        return is_path(data[0]) or _is_pillow(data[0]) or getattr(data[0], "ndim", 0) > 1
    if is_path(data):
        return Path(data).suffix.lower() in SUFFIXES or bool(image_files(Path(data)))
    return getattr(data, "ndim", 0) > 2


def image_files(folder: Path) -> list[Path]:
    """The PNG and JPEG files in a folder and below it, without hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(p for p in found if not any(n[0] == "." for n in p.relative_to(folder).parts))


def sources(data: Any) -> list[Source]:
    """Each image of a folder, a list or an array of images; or the one in a file."""
    if is_path(data) and (folder := Path(data)).is_dir():
        if not (files := image_files(folder)):
            raise InputError(f"{folder} holds no PNG or JPEG file. Name a folder that does.")
        return [Source(n, p, p.relative_to(folder).as_posix()) for n, p in enumerate(files)]
    if is_path(data) and not Path(data).exists():
        raise InputError(f"there is no file or folder {data}. Check the path.")
    items = [data] if is_path(data) or _is_pillow(data) else data
    if not isinstance(items, list | tuple) and getattr(items, "ndim", 0) < 3:
        raise InputError("Give images: an array, a list of arrays, a PNG or JPEG file or a folder.")
    return [
        Source(n, Path(item), Path(item).name) if is_path(item) else Source(n, item)
        for n, item in enumerate(items)
    ]


def as_pixels(content: Any, place: str, ground: str = "white") -> Pixels:
    """An array, a tensor, a Pillow image or a file as checked numbers.

    ``ground`` shows through where a file is transparent.
    """
    encoded = is_path(content) or _is_pillow(content)
    pixels = np.asarray(_decoded(content, place, ground) if encoded else content)
    if pixels.dtype.kind not in "biuf" or pixels.ndim not in (2, 3) or not pixels.size:
        raise RowError(
            f"{place} has shape {pixels.shape} and type {pixels.dtype}. "
            "Give numbers, shaped (height, width) or (height, width, channels)."
        )
    if not np.isfinite(pixels).all():
        raise RowError(f"{place} holds NaN or infinity. Give every pixel a number.")
    return pixels


def _is_pillow(value: Any) -> bool:
    return hasattr(value, "getbands")


def _decoded(content: Any, place: str, ground: str) -> Any:
    """Grey or RGB, as a viewer shows it: turned by its EXIF tag, and laid on the ground."""
    from PIL import Image, ImageOps

    try:
        if is_path(content):
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                opened = Image.open(content, formats=["PNG", "JPEG"])  # reads only its header
            with opened as file:
                check_limit("pixels", file.width * file.height, place, RowError)
                image = ImageOps.exif_transpose(file)
        else:
            check_limit("pixels", content.width * content.height, place, RowError)
            image = ImageOps.exif_transpose(content)
    except RowError:
        raise
    except Image.DecompressionBombError:
        raise RowError(past_limit("pixels", place)) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise RowError(
            f"{place} cannot be read as a PNG or JPEG image ({error}). Replace or remove it."
        ) from error
    if image.mode in ("I;16", "I", "F"):
        return image
    flat = Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA"))
    return flat.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
