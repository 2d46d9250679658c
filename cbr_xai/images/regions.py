"""How an image is divided. A layout gives each pixel the number of its region, or -1."""

import base64
import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from cbr_xai.arrays import Mask
from cbr_xai.errors import InputError, RowError, suggest
from cbr_xai.images.form import Form, Size
from cbr_xai.images.masks import Masks
from cbr_xai.images.sources import Pixels, Source

BACKGROUND = "background"
_CELLS = 4  # along each side
_COMPACTNESS = 0.25  # the colour difference that counts as much as one cell's distance


@dataclass(frozen=True)
class Regions:
    """``packed`` is the layout that all images share, or that superpixels start from."""

    names: Sequence[str]
    kind: Literal["shared", "own", "superpixels"]
    packed: str = ""

    @classmethod
    def automatic(cls, kind: str, size: Size) -> Self:
        rows, columns = (min(_CELLS, side) for side in size)
        names = [f"row {r + 1} column {c + 1}" for r in range(rows) for c in range(columns)]
        return cls(names, "shared" if kind == "grid" else "superpixels", _pack(_grid(size)))

    @classmethod
    def named(cls, masks: Masks, sample: Sequence[Source], size: Size) -> Self:
        """The regions that have pixels, and the background if any pixel is left over."""
        sizes: list[Size] = [source.pixels().shape[:2] for source in sample]
        names = list(dict.fromkeys([*masks.names, BACKGROUND]))
        if masks.own:
            each = (masks.of(s, [own, size]) for s, own in zip(sample, sizes, strict=True))
        else:
            each = (masks.of(source, [*sizes, size]) for source in sample[:1])
        used = {n for own in each for n in np.unique(_layout(own, names, size)).tolist()}
        for name in masks.names:
            if names.index(name) not in used:
                warnings.warn(f"region {name!r} has no pixel, so it is left out.", stacklevel=2)
        names = [name for n, name in enumerate(names) if n in used]
        if len(names) < 2:
            raise InputError("the masks do not divide the image. Give one that covers a part.")
        if masks.own:
            return cls(names, "own")
        return cls(names, "shared", _pack(_layout(masks.shared, names, size)))

    @cached_property
    def _shared(self) -> Pixels:
        return np.frombuffer(zlib.decompress(base64.b64decode(self.packed)), dtype="<i2")

    def masks(self, regions: Any, count: int) -> Masks | None:
        """The masks that come with later images, checked against the names."""
        if regions is None:
            return None
        if self.kind != "own":
            raise InputError("this case base divides every image itself. Leave the regions out.")
        masks = Masks(regions, count)
        for name in self.names:
            if name not in (*masks.names, BACKGROUND):
                raise InputError(f"there is no mask for {name!r}. {suggest(name, masks.names)}")
        return masks

    def layout(
        self, source: Source, own: Size, pixels: Pixels, form: Form, masks: Masks | None
    ) -> Pixels:
        """The layout of an image that had the size ``own`` before it took the form."""
        if self.kind != "own":
            shared = self._shared.reshape(form.size)
            return shared if self.kind == "shared" else _superpixels(form.shown(pixels), shared)
        if masks is None:
            raise RowError(
                f"{source.place} has no masks, and in this case base each image has its own. "
                "Give them with regions= or --regions."
            )
        return _layout(masks.of(source, [own, form.size]), self.names, form.size)


def stretched(length: int, start: int, stop: int) -> Pixels:
    """``length`` even positions from ``start`` up to ``stop``, for resizing without blending."""
    return start + ((np.arange(length) + 0.5) * (stop - start) / length).astype(np.intp)


def _layout(masks: Mapping[str, Mask], names: Sequence[str], size: Size) -> Pixels:
    """Where masks overlap the smaller wins, so that eyes stay eyes within a face."""
    layout = np.full(size, names.index(BACKGROUND) if BACKGROUND in names else -1, dtype="<i2")
    for name in sorted((n for n in names if n in masks), key=lambda n: -masks[n].mean()):
        rows, columns = map(stretched, size, (0, 0), masks[name].shape)
        layout[masks[name][np.ix_(rows, columns)]] = names.index(name)
    return layout


def _grid(size: Size) -> Pixels:
    rows, columns = (stretched(side, 0, min(_CELLS, side)) for side in size)
    return (rows[:, None] * (columns[-1] + 1) + columns).astype("<i2")


def _superpixels(image: Pixels, grid: Pixels) -> Pixels:
    """k-means on colour and place, from the grid's cells, so that each keeps its cell's name."""
    from scipy.cluster.vq import kmeans2
    from scipy.ndimage import gaussian_filter

    colours = gaussian_filter(image / 255, min(grid.shape) / 64, axes=(0, 1))
    places = np.moveaxis(np.indices(grid.shape), 0, -1) / grid.shape * _CELLS * _COMPACTNESS
    points = np.dstack([colours, places]).reshape(grid.size, -1)
    starts = np.array([points[grid.ravel() == n].mean(axis=0) for n in range(grid.max() + 1)])
    with warnings.catch_warnings(action="ignore"):  # a cell may lose all its pixels
        found: Pixels = kmeans2(points, starts, iter=6, minit="matrix")[1]
    return found.reshape(grid.shape).astype("<i2")


def _pack(layout: Pixels) -> str:
    return base64.b64encode(zlib.compress(layout.tobytes())).decode()
