"""The one size, type and scale in which the model sees every image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from cbr_xai.errors import InputError, RowError
from cbr_xai.images.sources import Pixels, Source

Size = tuple[int, int]  # height and width
_LUMA = np.array([0.299, 0.587, 0.114])
_LARGEST = 1024 * 1024  # pixels; every explanation composes hundreds of images
_THUMBNAIL = 8


@dataclass(frozen=True)
class Form:
    """Inside, channels come last; ``channels_first`` is how the user's arrays had them."""

    shape: Sequence[int]
    dtype: str
    channels_first: bool
    black: float
    white: float

    @classmethod
    def of(cls, sample: Sequence[Source], size: Any = None) -> Self:
        """The commonest size and type. Where grey and colour are mixed, RGB."""
        images = (source.pixels() for source in sample)
        facts = [(p.shape, p.dtype.name, float(p.min()), float(p.max())) for p in images]
        shapes, dtypes, _, _ = zip(*facts, strict=True)
        channels = {shape[2:] for shape in shapes}
        common = Counter(shape[:2] for shape in shapes).most_common(1)[0][0]
        if size is None and common[0] * common[1] > _LARGEST:
            raise InputError(
                f"the images are {words(common)}. Name the size that the model takes, with "
                "image_size=(height, width) or --image-size."
            )
        shape = [*(common if size is None else _checked(size))]
        shape += channels.pop() if len(channels) == 1 else (3,)
        dtype = Counter(dtypes).most_common(1)[0][0]
        ends = [end for _, own, *both in facts if own == dtype for end in both]
        black, white = _scale(np.dtype(dtype), min(ends), max(ends))
        return cls(shape, dtype, sample[0].channels_first, black, white)

    @property
    def size(self) -> Size:
        return self.shape[0], self.shape[1]

    def conform(self, pixels: Pixels, place: str) -> Pixels:
        """An image in this form. One that has it already keeps every bit."""
        dtype = np.dtype(self.dtype)
        if (list(pixels.shape), pixels.dtype) == (list(self.shape), dtype):
            return pixels
        values = self._rescaled(pixels, place).reshape(*pixels.shape[:2], -1)
        wanted = self.shape[2] if len(self.shape) == 3 else 1
        values = resized(_recoloured(values, wanted, self.white), self.size).reshape(self.shape)
        return (values if dtype.kind == "f" else values.round()).astype(dtype)

    def _rescaled(self, pixels: Pixels, place: str) -> Pixels:
        values, dtype = pixels.astype(float), np.dtype(self.dtype)
        if pixels.dtype == dtype or pixels.dtype.kind == dtype.kind == "f":
            return values
        black, white = _scale(pixels.dtype, values.min(), values.max())
        if black or self.black or not {white, self.white} <= {1, 255, 65535}:
            raise RowError(
                f"{place} holds {pixels.dtype} values from {values.min():g} to {values.max():g}, "
                f"and the model takes {dtype} from about {self.black:g} to {self.white:g}. "
                "Give an array that is prepared like the reference images."
            )
        return values * self.white / white

    def shown(self, pixels: Pixels) -> Pixels:
        """For the eye: 8-bit RGB."""
        values = _recoloured(pixels.reshape(*self.size, -1).astype(float), 3, self.white)
        return (255 * self._unit(values).clip(0, 1)).round().astype(np.uint8)

    def thumbnail(self, pixels: Pixels) -> Pixels:
        """A vector whose distances are the root mean square difference of 8 × 8 thumbnails."""
        small = self._unit(resized(pixels, (_THUMBNAIL, _THUMBNAIL))).ravel()
        return small / np.sqrt(len(small))

    def _unit(self, values: Pixels) -> Pixels:
        return (values - self.black) / (self.white - self.black)


def resized(values: Pixels, size: Size) -> Pixels:
    """Floats of another height and width, by bilinear interpolation."""
    if values.shape[:2] == size:
        return values.astype(float)
    planes = np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0).astype(np.float32)
    done = [Image.fromarray(p).resize(size[::-1], Image.Resampling.BILINEAR) for p in planes]
    return np.stack([np.asarray(p, dtype=float) for p in done], -1).reshape(size + values.shape[2:])


def words(shape: Sequence[int]) -> str:
    return f"{shape[0]} high and {shape[1]} wide"


def _checked(size: Any) -> Size:
    sides = np.ravel(size)
    if len(sides) not in (1, 2) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise InputError(f"the image size must be a height and a width in pixels, not {size!r}.")
    return int(sides[0]), int(sides[-1])


def _scale(dtype: np.dtype[Any], low: float, high: float) -> tuple[float, float]:
    """Black and white. Values on no usual scale, such as standardised ones, keep theirs."""
    if dtype in (np.uint8, np.uint16):
        return 0.0, float(np.iinfo(dtype).max)
    usual = [white for white in (1.0, 255.0) if low >= 0 and high <= white]
    if usual and (usual[0] == 1 or high > 32):
        return 0.0, usual[0]
    black = float(f"{low:.2g}")
    return black, max(float(f"{high:.2g}"), black + 1)


def _recoloured(values: Pixels, channels: int, white: float) -> Pixels:
    """Between grey and colour, with or without an alpha channel."""
    if values.shape[2] == channels:
        return values
    if values.shape[2] % 2 == 0:
        alpha = values[..., -1:] / white
        values = values[..., :-1] * alpha + white * (1 - alpha)
    if channels < 3 and values.shape[2] == 3:
        values = (values @ _LUMA)[..., None]
    elif channels >= 3 and values.shape[2] == 1:
        values = values.repeat(3, axis=2)
    return values if channels % 2 else np.dstack([values, np.full(values.shape[:2], white)])
