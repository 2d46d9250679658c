"""A problem about images. Only reading, similarity and the way to the model are its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.images.form import Form
from cbr_xai.images.gallery import Gallery, Picture
from cbr_xai.images.model import adapt_images
from cbr_xai.images.reading import read_images
from cbr_xai.images.regions import Regions
from cbr_xai.images.scene import Scene
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Instance, Record, ReferenceRow
from cbr_xai.records.spec import Spec
from cbr_xai.tables.rows import Row
from cbr_xai.tables.schema import Schema


class ImageSchema(Schema):
    """Rows are as far apart as their images look."""

    def __init__(self, gallery: Gallery, rows: Sequence[Instance]) -> None:
        names = gallery.regions.names
        super().__init__([{"name": n, "kind": "category", "dtype": "object"} for n in names], rows)
        self.gallery = gallery

    def keys(self, row: Vector) -> list[str]:
        return [str(f.value(code)) for f, code in zip(self.features, row.tolist(), strict=True)]

    def thumbnails(self, rows: Vector | Matrix) -> Matrix:
        found = [self.gallery.thumbnail(self.keys(row)) for row in rows.reshape(-1, len(self))]
        return np.array(found).reshape(*rows.shape[:-1], -1 if found else 1)

    def distance(self, x: Vector | Matrix, rows: Matrix) -> Vector:
        gaps: Vector = np.linalg.norm(self.thumbnails(rows) - self.thumbnails(x), axis=-1)
        return gaps


class ImageProblem(Problem):
    schema: ImageSchema
    images = True
    probes = 16

    def __init__(
        self,
        number: int,
        spec: Spec,
        references: Sequence[ReferenceRow],
        model: Any,
        plugins: Sequence[Any],
        gallery: Gallery,
    ) -> None:
        self.gallery = gallery
        self.by_key = {_key(row["instance"]): row for row in reversed(references)}
        gallery.keep(self.by_key)
        super().__init__(number, spec, references, model, plugins)

    def __reduce__(self) -> tuple[Any, ...]:
        kind, arguments, state = super().__reduce__()
        return kind, (*arguments, self.gallery), state

    def _schema(self, rows: Sequence[Instance]) -> Schema:
        return ImageSchema(self.gallery, rows)

    @cached_property
    def wrapper(self) -> ModelWrapper:
        return image_wrapper(self.model, self.schema, self.spec.labels)

    @cached_property
    def embed(self) -> Callable[[Matrix], Matrix]:
        return lambda rows: SAMPLING.image_likeness * self.schema.thumbnails(rows)

    def read(self, data: Any, overrides: Mapping[str, Any], regions: Any = None) -> Iterator[Row]:
        if overrides:
            raise InputError("an image has no values to set. Give an image file or a folder.")
        subjects = {key: row["subject"] for key, row in self.by_key.items()}
        return read_images(data, regions, self.gallery, subjects)

    def picture(self, instance: Instance, sent: Picture | None = None) -> Picture:
        return self.gallery.add(sent) if sent else self.gallery[_key(instance)]

    def blobs(self) -> dict[str, bytes]:
        return {key: self.gallery[key].blob for key in self.by_key}

    def scene(self, record: Record) -> Scene:
        return Scene(self.gallery, record)

    def donors(self, changes: Instance) -> Instance:
        """The reference image behind each change: its file name, or its place in the array."""
        rows = {name: self.by_key[str(key)] for name, key in changes.items()}
        return {name: row["subject"] or row["id"] for name, row in rows.items()}


def stored_gallery(spec: Spec, fetch: Callable[[str], bytes] | None) -> Gallery:
    stored = spec.images or {}
    return Gallery(Form(**stored["form"]), Regions(**stored["regions"]), fetch)


def image_wrapper(model: Any, schema: ImageSchema, labels: Any) -> ModelWrapper:
    return ModelWrapper(
        adapt_images(model, schema.gallery, schema.decode(schema.rows[:2]), labels), schema
    )


def _key(instance: Instance) -> str:
    return str(next(iter(instance.values())))
