"""From the images that a user gives to pictures and rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cbr_xai.errors import RowError
from cbr_xai.images.form import Form
from cbr_xai.images.gallery import Gallery, Picture, pixel_key
from cbr_xai.images.masks import Masks
from cbr_xai.images.sources import MOST_CHANNELS, Source, is_path, sources
from cbr_xai.records import subject_name
from cbr_xai.tables.rows import Row
from cbr_xai.tables.values import check_text


def picture_of(
    source: Source, gallery: Gallery, masks: Masks | None, known: Mapping[str, str]
) -> Picture:
    """``known`` leads from ``pixel_key`` to a reference image, whose masks need no repeating."""
    given = source.pixels()
    pixels = gallery.form.conform(given, source.place)
    if masks is None and (key := known.get(pixel_key(pixels))):
        return gallery[key]
    size = given.shape[0], given.shape[1]
    layout = gallery.regions.layout(source, size, pixels, gallery.form, masks)
    return gallery.add(Picture.of(pixels, layout))


def read_images(
    data: Any, regions: Any, gallery: Gallery, subjects: Mapping[str, str | None]
) -> Iterator[Row]:
    """A row for each image. ``subjects`` are those of the reference images, by key."""
    found = sources([data] if _is_one(data, gallery.form) else data)
    masks = gallery.regions.masks(regions, len(found))
    known = {key.partition("-")[0]: key for key in subjects}

    def row(source: Source) -> Row:
        try:
            check_text(source.name or "", f"the name of image {source.number + 1}")
        except RowError as error:
            return Row(source.place, None, None, error)
        try:
            picture = picture_of(source, gallery, masks, known)
        except RowError as error:
            return Row(source.place, source.subject, None, error)
        # A reference image keeps one name however its file is reached, so one erasure finds both.
        name = subjects.get(picture.key)
        path = is_path(source.content) and Path(subject_name(source.content.resolve()))
        same = name and path and path.match(name)
        instance: Any = dict.fromkeys(gallery.regions.names, picture.key)
        return Row(source.place, name if same else source.subject, instance, None, picture)

    return map(row, found)


def _is_one(data: Any, form: Form) -> bool:
    """Three axes are one image with channels, or else several grey ones."""
    shape = list(getattr(data, "shape", ()))
    if len(shape) != 3 or shape[1:] == list(form.shape):
        return len(shape) == 2
    return shape[0 if form.channels_first else 2] <= MOST_CHANNELS
