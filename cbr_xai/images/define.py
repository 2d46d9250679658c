"""From a user's model and images to a problem."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import InputError
from cbr_xai.images.form import Form
from cbr_xai.images.gallery import Gallery
from cbr_xai.images.masks import Masks
from cbr_xai.images.problem import ImageProblem, ImageSchema, image_wrapper, stored_gallery
from cbr_xai.images.reading import picture_of
from cbr_xai.images.regions import Regions
from cbr_xai.images.sources import Source, sources
from cbr_xai.models.checks import check_deterministic
from cbr_xai.problem.define import Choices, describe
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records import ReferenceRow, Value


def new_image_problem(
    model: Any, data: Any, choices: Choices, plugins: Sequence[Any], old: ImageProblem | None = None
) -> ImageProblem:
    """After an ``old`` problem, the form and regions stay, and without data so do the images."""
    if choices.target or choices.id_column or choices.categorical:
        raise InputError("images have no columns. Leave out the target, id and categorical ones.")
    if old and data is None:
        old.require_references()
        return _described(model, old.gallery, old.references, choices, plugins)
    found = sources(data)
    if len(found) < 2:
        raise InputError("a case base needs at least 2 reference images, and better some dozens.")
    order = np.random.default_rng(choices.seed).permutation(len(found))
    if old:
        gallery = stored_gallery(old.spec, old.gallery.fetch)
        form, masks = gallery.form, gallery.regions.masks(choices.regions, len(found))
    else:
        form = Form.of([found[n] for n in sorted(order[: SAMPLING.images[1]])], choices.image_size)
    count = int(np.clip(SAMPLING.image_values // np.prod(form.shape), *SAMPLING.images))
    sample = [found[n] for n in sorted(order[:count])]
    if not old:
        kind = "grid" if choices.regions is None else choices.regions
        automatic = isinstance(kind, str) and kind in ("grid", "superpixels")
        masks = None if automatic else Masks(kind, len(found))
        size = form.size
        regions = Regions.named(masks, sample, size) if masks else Regions.automatic(kind, size)
        gallery = Gallery(form, regions)
    pictures = [picture_of(source, gallery, masks, {}) for source in sample]
    references: list[ReferenceRow] = [
        {
            "id": source.number,
            "subject": source.subject,
            "instance": dict.fromkeys(gallery.regions.names, picture.key),
            "output": [],
            "label": _folder(source),
            "sampled": True,
        }
        for source, picture in zip(sample, pictures, strict=True)
    ]
    return _described(model, gallery, references, choices, plugins)


def _folder(source: Source) -> str | None:
    folder, below, _ = (source.name or "").partition("/")
    return folder if below else None


def _described(
    model: Any,
    gallery: Gallery,
    references: Sequence[ReferenceRow],
    choices: Choices,
    plugins: Sequence[Any],
) -> ImageProblem:
    schema = ImageSchema(gallery, [row["instance"] for row in references])
    wrapper = image_wrapper(model, schema, choices.labels)
    outputs = wrapper(schema.rows)
    check_deterministic(wrapper, schema.rows[:8])
    if not choices.labels and (labels := _folder_labels(references, outputs)):
        choices, wrapper = replace(choices, labels=labels), image_wrapper(model, schema, labels)
    references = [
        row | {"output": output} for row, output in zip(references, outputs.tolist(), strict=True)
    ]
    spec = describe(references, wrapper, choices, embed=False)
    (everyone,) = spec.populations
    spec = replace(
        spec,
        images={"form": asdict(gallery.form), "regions": asdict(gallery.regions)},
        populations=[
            {"name": everyone["name"], "ids": everyone["ids"][: SAMPLING.image_population]}
        ],
    )
    return ImageProblem(0, spec, references, model, plugins, gallery)


def _folder_labels(references: Sequence[ReferenceRow], outputs: Matrix) -> list[Value] | None:
    """Subfolders name the classes if the model gives most images of each a class of their own."""
    folders = np.array([str(row["label"] or "") for row in references])
    names = np.unique(folders)
    usual = [np.bincount(outputs[folders == name].argmax(axis=1)).argmax() for name in names]
    if all(names) and sorted(usual) == list(range(outputs.shape[1])):
        return list(names[np.argsort(usual)].tolist())
    return None
