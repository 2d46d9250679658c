"""Images by key, and the images that are composed from their regions."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np

from cbr_xai.images.form import Form
from cbr_xai.images.regions import BACKGROUND, Regions, stretched
from cbr_xai.images.sources import Pixels
from cbr_xai.records import IMAGE_KEY


def pixel_key(pixels: Pixels) -> str:
    """How the key of an image with these pixels begins, whatever its masks."""
    return IMAGE_KEY + hashlib.sha256(pixels.tobytes()).hexdigest()[:24]


class Picture:
    """An image with its layout. The blob is a NumPy archive, which keeps every value exactly."""

    def __init__(self, key: str, blob: bytes) -> None:
        self.key, self.blob = key, blob

    @classmethod
    def of(cls, pixels: Pixels, layout: Pixels) -> Self:
        archive = io.BytesIO()
        np.savez_compressed(archive, pixels=np.ascontiguousarray(pixels), layout=layout)
        blob = archive.getvalue()
        return cls(f"{pixel_key(pixels)}-{hashlib.sha256(blob).hexdigest()[:16]}", blob)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.key, self.blob)

    @cached_property
    def pixels(self) -> Pixels:
        return np.asarray(np.load(io.BytesIO(self.blob))["pixels"])

    @cached_property
    def layout(self) -> Pixels:
        return np.asarray(np.load(io.BytesIO(self.blob))["layout"])


class Gallery:
    """It keeps the reference images. Any other stays for as long as a row or a job holds it.

    ``fetch`` reads a blob from the case base. A worker has none, and is sent what it needs.
    """

    def __init__(
        self, form: Form, regions: Regions, fetch: Callable[[str], bytes] | None = None
    ) -> None:
        self.form, self.regions, self.fetch = form, regions, fetch
        self._present = WeakValueDictionary[str, Picture]()
        self._kept: dict[str, Picture | None] = {}
        self._thumbnails: dict[str, Pixels] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.form, self.regions), [self[key] for key in self._kept]

    def __setstate__(self, pictures: list[Picture]) -> None:
        self._kept = {picture.key: self.add(picture) for picture in pictures}

    def add(self, picture: Picture) -> Picture:
        """The gallery's copy of a picture; hold on to it."""
        return self._present.setdefault(picture.key, picture)

    def keep(self, keys: Iterable[str]) -> None:
        """Name the images that stay."""
        self._kept = {key: self._present.get(key) for key in keys}

    def __getitem__(self, key: str) -> Picture:
        picture = self._present.get(key)
        if picture is None:
            if self.fetch is None:
                raise KeyError(key)
            picture = self.add(Picture(key, self.fetch(key)))
        if key in self._kept:
            self._kept[key] = picture
        return picture

    def compose(self, keys: Sequence[str]) -> Pixels:
        """The image in which each region comes from the image that ``keys`` names for it."""
        host = self.host(keys)
        image = host.pixels.copy()
        for region, key in enumerate(keys):
            if key != host.key:
                inside = host.layout == region
                if self.regions.kind == "own":
                    _transplant(image, inside, self[key], region)
                else:
                    image[inside] = self[key].pixels[inside]
        return image

    def host(self, keys: Sequence[str]) -> Picture:
        """Whose layout counts: the one that supplies the background, or else most regions."""
        names = self.regions.names
        if BACKGROUND in names:
            return self[keys[names.index(BACKGROUND)]]
        return self[Counter(keys).most_common(1)[0][0]]

    def thumbnail(self, keys: Sequence[str]) -> Pixels:
        if len(set(keys)) > 1:
            return self.form.thumbnail(self.compose(keys))
        if keys[0] not in self._thumbnails:
            self._thumbnails[keys[0]] = self.form.thumbnail(self[keys[0]].pixels)
        return self._thumbnails[keys[0]]


def _transplant(image: Pixels, inside: Pixels, donor: Picture, region: int) -> None:
    """Stretch the box round the donor's region onto the box round the host's."""
    places, theirs = np.nonzero(inside), np.nonzero(donor.layout == region)
    if len(places[0]) and len(theirs[0]):
        theirs = tuple(
            stretched(int(np.ptp(own)) + 1, other.min(), other.max() + 1)[own - own.min()]
            for own, other in zip(places, theirs, strict=True)
        )
    else:
        theirs = places
    image[places] = donor.pixels[theirs]
