"""The advice as a record holds it."""

from collections.abc import Iterable
from itertools import compress
from typing import TYPE_CHECKING, cast

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.counterfactuals.shortlist import distance
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.problem.query import Query
from cbr_xai.records import Counterfactual, GeneratorResult, Search
from cbr_xai.search.advice import Advice
from cbr_xai.search.pool import Pool
from cbr_xai.tables.distance import differs

if TYPE_CHECKING:
    from cbr_xai.images.problem import ImageProblem


def options_of(pool: Pool, places: Indices) -> list[Counterfactual]:
    options, supports = _candidates(pool, places), pool.scores.support[places].round(4).tolist()
    for option, place, backed in zip(options, places.tolist(), supports, strict=True):
        option["support"] = backed
        if not pool.query.problem.images:  # a region is taken or not, so nothing is overshot
            option["stability"] = round(pool.stability[pool.scores.identity[place]], 4)
            option["fragile"] = option["durability"] < DURABILITY.fragile
    return options


def front_of(advice: Advice) -> list[Counterfactual]:
    if not len(advice.front):
        return []
    pool = advice.pool
    found = (np.flatnonzero(~differs(row, pool.rows).any(axis=1)) for row in advice.front)
    places = np.array([own[0] for own in found if len(own)], dtype=np.intp)
    return [option | {"method": "nsga-mcf"} for option in _candidates(pool, places)]


def _candidates(pool: Pool, places: Indices) -> list[Counterfactual]:
    options = changes_of(pool.query, pool.rows[places], pool.outputs[places], pool.methods[places])
    for place, option in zip(places.tolist(), options, strict=True):
        option["effort"] = round(float(pool.scores.effort[place]), 4)
        if not pool.query.problem.images:  # no estimate deserves to be called certain
            option["durability"] = min(round(float(pool.scores.durability[place]), 3), 0.995)
    return options


def changes_of(
    query: Query, rows: Matrix, outputs: Matrix, methods: Iterable[str]
) -> list[Counterfactual]:
    options, structure = [], query.problem.rules.structure
    distances = distance(query, rows).tolist()
    for row, output, method, far in zip(rows, outputs, methods, distances, strict=True):
        option: Counterfactual = {
            "changes": query.schema.changes(query.x, row),
            "prediction": query.problem.decision.prediction(output),
            "method": method,
            "distance": round(far, 6),
        }
        if query.problem.images:
            option["donors"] = cast("ImageProblem", query.problem).donors(option["changes"])
        elif structure.fields.groups or (structure.any_tied and len(option["changes"]) > 1):
            steps = query.limits.steps(row)
            if {step["feature"]: step["after"] for step in steps} != option["changes"]:
                option["steps"] = steps
        options.append(option)
    return options


def search_of(advice: Advice, options: Indices, selection: str) -> Search:
    pool, query = advice.pool, advice.query
    found = {name: (pool.methods == name).nonzero()[0] for name in advice.ran}
    easiest = {n: own[pool.scores.effort[own].argmin()] for n, own in found.items() if len(own)}
    rows, generators = pool.rows[list(easiest.values())], []
    distances = dict(zip(easiest, distance(query, rows).tolist(), strict=True))
    changed = dict(zip(easiest, differs(query.x, rows).tolist(), strict=True))
    for name, error in advice.ran.items():
        result: GeneratorResult = {
            "name": name,
            "found": len(found[name]),
            "distance": round(distances[name], 6) if name in easiest else None,
            "features": list(compress(query.schema.names, changed.get(name, ()))),
        }
        if error:
            result["error"] = error
        generators.append(result)
    return {
        "generators": generators,
        "discarded": dict(advice.discarded),
        "consensus": advice.consensus or next((pool.methods[n] for n in options), None),
        "selection": selection,
    }
