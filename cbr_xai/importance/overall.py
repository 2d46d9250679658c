"""The model as a whole: which features matter, how sure that is, and where the methods agree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices
from cbr_xai.consensus.panel import judge
from cbr_xai.errors import InputError, ModelError, suggest
from cbr_xai.importance.grid import Grid, coarsen
from cbr_xai.importance.methods import METHODS, measure, named, stream
from cbr_xai.importance.regions import describe_regions
from cbr_xai.importance.shapley import walks
from cbr_xai.models.adapt import adapt
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.problem.conditions import meets
from cbr_xai.problem.define import reference_members
from cbr_xai.problem.population import describe_population
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json, Skipped
from cbr_xai.records.spec import Spec

_MOST_SEEDS = 30
_ROWS = (64, 1_000)  # fewest and most rows that are sampled unless the user says otherwise
_BUDGET = 200_000  # model rows


def global_importance(
    problem: Problem,
    *,
    regions: bool = False,
    seeds: int = 3,
    rows: int | None = None,
    methods: Sequence[str] | None = None,
    models: Mapping[str, Any] = {},
) -> Json:
    """Measure importance by every method, and put the results before a panel of judges.

    Each of ``methods`` judges each model ``seeds`` times, on rows drawn again from the sample.
    ``models`` are further fitted models, by name, for the same columns and outcomes.
    """
    _check(seeds, rows, methods)
    seeds = int(seeds)
    wrappers = {"": problem.wrapper} | {
        name: _wrapper(problem, name, models[name]) for name in models
    }
    shuffled = stream(problem, "rows").permutation(np.flatnonzero(problem.sampled))
    sample = coarsen(
        problem.rows[shuffled[: rows or _affordable(problem, shuffled)]], problem.schema.categorical
    )
    before = problem.wrapper.calls, problem.wrapper.rows
    scores: dict[str, Json] = {}
    judges: dict[str, list[float]] = {}
    families: dict[str, str] = {}
    skipped: list[Skipped] = []
    grids = {name: Grid.measure(wrapper, sample) for name, wrapper in wrappers.items()}
    for model, wrapper in wrappers.items():
        scores[model] = {}
        for method, terms in measure(problem, wrapper, grids[model], shuffled, methods).items():
            family = f"{model}: {method}" if model else method
            if isinstance(terms, str):
                skipped.append({"name": family, "reason": terms})
                continue
            scores[model][method] = named(problem, terms.scores())
            for seed in range(1, seeds + 1) if method in (methods or METHODS) else ():
                name, count = f"{family} #{seed}", len(terms.squares)
                drawn = stream(problem, name).integers(count, size=count)
                judges[name] = list(named(problem, terms.scores(drawn)).values())
                families[name] = family
    if not judges:
        reasons = " ".join(f"{each['name']}: {each['reason']}" for each in skipped)
        raise InputError(f"none of the chosen methods can run; choose others. {reasons}")
    own = scores.pop("")
    return {
        "problem": problem.id,
        "rows": len(sample),
        "seeds": seeds,
        "scale": problem.spec.scale,
        "scores": own,
        "models": scores,
        "skipped": skipped,
        **judge(judges, problem.schema.names, problem.seed, families),
        "regions": describe_regions(problem, grids[""], own) if regions else None,
        "cost": {
            "model_calls": problem.wrapper.calls - before[0],
            "model_rows": problem.wrapper.rows - before[1],
        },
    }


def with_regions(problem: Problem, result: Json) -> Spec:
    """The problem's spec, with each region of a result as the population for its own rows.

    The whole population stays last, for a region that holds none of its rows.
    """
    if not result["regions"]:
        raise InputError("this result has no regions. Measure importance with regions first.")
    schema, reference = problem.schema, problem.spec.reference
    sampled = np.flatnonzero(problem.sampled)
    whole, members = reference_members(reference, problem.decision, problem.outputs, sampled)
    populations = []
    for region in result["regions"]["each"]:
        inside = members[[meets(schema, x, region["when"]) for x in problem.rows[members]]]
        if region["when"] and len(inside):
            name = region["rule"] if reference is None else f"{whole} where {region['rule']}"
            population = describe_population(name, schema, problem.outputs, inside, problem.ids)
            populations.append(population | {"when": region["when"]})
    return replace(problem.spec, populations=[*populations, problem.spec.populations[-1]])


def _check(seeds: int, rows: int | None, methods: Sequence[str] | None) -> None:
    if not isinstance(seeds, int | np.integer) or not 1 <= seeds <= _MOST_SEEDS:
        raise InputError(f"seeds must be a whole number from 1 to {_MOST_SEEDS}, not {seeds!r}.")
    if rows is not None and (not isinstance(rows, int | np.integer) or rows < 2):
        raise InputError(f"rows must be a whole number of at least 2, not {rows!r}.")
    if isinstance(methods, str):
        raise InputError(f"methods must be a list of names, such as [{methods!r}].")
    for method in methods or ():
        if method not in METHODS:
            raise InputError(f"there is no method {method!r}. {suggest(method, METHODS)}")


def _wrapper(problem: Problem, name: str, model: Any) -> ModelWrapper:
    if not isinstance(name, str) or not name:
        raise InputError(f"a further model needs a name, not {name!r}.")
    labels = problem.decision.labels
    try:
        predictor = adapt(model, problem.schema.decode(problem.rows[:8]), labels=labels)
    except ModelError as error:
        raise ModelError(f"{name!r}: {error}") from error
    if predictor.labels != labels:
        raise ModelError(
            f"{name!r} predicts {predictor.labels or 'a number'}, but the case base's model "
            f"predicts {labels or 'a number'}. Give models with the same outcomes in one order."
        )
    return ModelWrapper(predictor, problem.schema)


def _affordable(problem: Problem, shuffled: Indices) -> int:
    """How many rows the budget pays for."""
    coarse = coarsen(problem.rows[shuffled[: _ROWS[1]]], problem.schema.categorical)
    per_row = sum(len(np.unique(column)) + walks(coarse.shape[1]) for column in coarse.T)
    return int(np.clip(_BUDGET // per_row, *_ROWS))
