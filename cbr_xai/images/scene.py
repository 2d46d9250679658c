"""The images behind one record, for showing it and for comparing it with human attention."""

from typing import Any

import numpy as np

from cbr_xai.arrays import Mask, Matrix
from cbr_xai.images.gallery import Gallery
from cbr_xai.images.sources import Pixels
from cbr_xai.records import Instance, Record


class Scene:
    """It holds its pictures, so it outlives the open case base."""

    def __init__(self, gallery: Gallery, record: Record) -> None:
        self.form, self.names = gallery.form, gallery.regions.names
        self.record, self._gallery = record, Gallery(gallery.form, gallery.regions)
        rows = [record["instance"], *(option["changes"] for option in record["counterfactuals"])]
        pictures = [self._gallery.add(gallery[str(key)]) for row in rows for key in row.values()]
        self._gallery.keep(picture.key for picture in pictures)

    def pixels(self, changes: Instance) -> Pixels:
        """The image with some regions changed, channels last."""
        return self._gallery.compose(self._keys(changes))

    def layout(self, changes: Instance) -> Pixels:
        return self._gallery.host(self._keys(changes)).layout

    def masks(self) -> dict[str, Mask]:
        return {name: self.layout({}) == n for n, name in enumerate(self.names)}

    def painted(self, values: dict[str, Any]) -> Matrix:
        """A map in which each pixel has its region's value."""
        return np.array([*(values[name] for name in self.names), 0.0])[self.layout({})]

    def _keys(self, changes: Instance) -> list[str]:
        return [str((self.record["instance"] | changes)[name]) for name in self.names]
