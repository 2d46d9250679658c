"""Building the problems that a case base registers: the first, and each change to it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cbr_xai.cases.workspace import stored_model
from cbr_xai.errors import InputError
from cbr_xai.images.sources import holds_images
from cbr_xai.methods.registry import check_names, default_panel, image_panel, with_stored_plugins
from cbr_xai.models.checks import check_deterministic
from cbr_xai.models.inspect import hints
from cbr_xai.models.labelling import named_wrapper
from cbr_xai.models.loading import load_named
from cbr_xai.policy.structure.learn import carried_over, learn_structure
from cbr_xai.problem.budget import chosen_budget
from cbr_xai.problem.define import Choices, describe, sample_references
from cbr_xai.problem.problem import Problem
from cbr_xai.reasons.calibration import calibrate
from cbr_xai.records import Json
from cbr_xai.tables.schema import Schema
from cbr_xai.tables.training import read_training


def named_model(model: Any) -> tuple[Any, Json | None]:
    """A model object, and where it came from if it was named by a path or ``module:function``."""
    return load_named(model) if isinstance(model, str | os.PathLike) else (model, None)


def new_problem(model: Any, data: Any, choices: Choices, plugins: Sequence[Any]) -> Problem:
    """A problem that is not stored yet."""
    if holds_images(data) or choices.regions is not None or choices.image_size is not None:
        return _image_problem(model, data, choices, plugins)
    choices = replace(choices, panel=with_stored_plugins(default_panel(plugins), choices.panel))
    check_names(choices.settings, choices.panel, plugins)
    training = read_training(
        data,
        target=choices.target,
        id_column=choices.id_column,
        hints=hints(model, calling=choices.calling),
        categorical=choices.categorical,
    )
    references, wrapper = sample_references(training, model, choices)
    structure = learn_structure(training.frame, training.columns, wrapper.predictor.missing)
    spec = describe(references, wrapper, choices, structure=structure)
    spec = replace(spec, table_rows=len(training.frame))
    return _calibrated(Problem(0, spec, references, model, plugins))


def _calibrated(problem: Problem, same_as: Problem | None = None) -> Problem:
    """With what is measured on its model. An earlier problem of the same model lends its budget."""
    problem.measured(budget=same_as.spec.budget if same_as else chosen_budget(problem))
    return problem.measured(calibration=calibrate(problem))


def _image_problem(
    model: Any, data: Any, choices: Choices, plugins: Sequence[Any], old: Any = None
) -> Problem:
    from cbr_xai.images.define import new_image_problem

    panel = with_stored_plugins(image_panel(model, plugins), choices.panel)
    choices = replace(choices, panel=panel)
    check_names(choices.settings, choices.panel, plugins)
    return _calibrated(new_image_problem(model, data, choices, plugins, old))


def changed_problem(old: Problem, model: Any, data: Any, changes: Mapping[str, Any]) -> Problem:
    """The old problem with a new model, new data or other ``Choices``; the rest stays."""
    spec, same_model = old.spec, model is None
    choices = Choices(
        target=spec.target,
        id_column=spec.id_column,
        categorical=spec.categorical,
        labels=spec.labels if same_model else spec.own_labels,
        policy=old.policy,
        threshold=dict(spec.threshold) if spec.own_threshold else {},
        reference=spec.reference,
        settings=old.settings,
        panel=spec.panel,
        seed=old.seed,
        source=spec.model,
        calling=spec.calling,
        fingerprint=spec.fingerprint if same_model and "calling" not in changes else None,
    )
    choices = replace(choices, **changes)
    if same_model:
        old.use(model := stored_model(old))
        if old.references:
            old.outputs_for(old.rows[:0])
    if old.images:
        return _image_problem(model, data, choices, old.plugins, old)
    if data is not None:
        return new_problem(model, data, choices, old.plugins)
    old.require_references()
    if old.plugins:
        choices = replace(
            choices, panel=with_stored_plugins(default_panel(old.plugins), choices.panel)
        )
    check_names(choices.settings, choices.panel, old.plugins)
    schema = _schema_for(model, old, choices.calling)
    targets = [row["label"] for row in old.references] if spec.target else None
    wrapper = named_wrapper(model, schema, choices.labels, targets, calling=choices.calling)
    check_deterministic(wrapper, schema.rows[:64])
    references = [
        row | {"instance": {name: row["instance"][name] for name in schema.names}, "output": output}
        for row, output in zip(old.references, wrapper(schema.rows).tolist(), strict=True)
    ]
    structure = carried_over(old.spec.structure, old.schema, schema, wrapper.predictor.missing)
    fresh = describe(references, wrapper, choices, structure=structure)
    if same_model and not {"reference", "threshold"} & changes.keys():
        fresh = replace(fresh, populations=spec.populations)
    fresh = replace(fresh, table_rows=spec.table_rows)
    return _calibrated(
        Problem(0, fresh, references, model, old.plugins), old if same_model else None
    )


def _schema_for(model: Any, old: Problem, calling: Json | None) -> Schema:
    """The stored columns that the model takes, in its order."""
    columns = {column["name"]: column for column in old.schema.columns}
    names = hints(model, columns, calling).features or list(columns)
    if absent := [name for name in names if name not in columns]:
        raise InputError(
            f"the new model takes {absent[0]!r}, which the stored reference rows do not have. "
            "Give its table too."
        )
    return Schema([columns[name] for name in names], [row["instance"] for row in old.references])
