"""The advice as a record holds it."""

from typing import TYPE_CHECKING, cast

import numpy as np

from cbr_xai.arrays import Indices, Vector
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
    pool = advice.pool
    found = (np.flatnonzero(~differs(row, pool.rows).any(axis=1)) for row in advice.front)
    places = np.array([own[0] for own in found if len(own)], dtype=np.intp)
    return [option | {"method": "nsga-mcf"} for option in _candidates(pool, places)]


def _candidates(pool: Pool, places: Indices) -> list[Counterfactual]:
    options = []
    for place in places.tolist():
        option = changes_of(pool.query, pool.rows[place], pool.outputs[place], pool.methods[place])
        option["effort"] = round(float(pool.scores.effort[place]), 4)
        if not pool.query.problem.images:  # no estimate deserves to be called certain
            option["durability"] = min(round(float(pool.scores.durability[place]), 3), 0.995)
        options.append(option)
    return options


def changes_of(query: Query, row: Vector, output: Vector, method: str) -> Counterfactual:
    option: Counterfactual = {
        "changes": query.schema.changes(query.x, row),
        "prediction": query.problem.decision.prediction(output),
        "method": method,
        "distance": round(float(distance(query, row[None])[0]), 6),
    }
    if query.problem.images:
        option["donors"] = cast("ImageProblem", query.problem).donors(option["changes"])
    elif len(option["changes"]) > 1 or query.problem.rules.structure.fields.groups:
        steps = query.limits.steps(row)
        if {step["feature"]: step["after"] for step in steps} != option["changes"]:
            option["steps"] = steps
    return option


def search_of(advice: Advice, options: Indices, selection: str) -> Search:
    pool, query = advice.pool, advice.query
    methods, generators = pool.methods, []
    for name, error in advice.ran.items():
        own = np.flatnonzero(methods == name)
        result: GeneratorResult = {
            "name": name,
            "found": len(own),
            "distance": None,
            "features": [],
        }
        if len(own):
            nearest = pool.rows[own[pool.scores.effort[own].argmin()]][None]
            result["distance"] = round(float(distance(query, nearest)[0]), 6)
            result["features"] = [
                query.schema.names[n] for n in differs(query.x, nearest).nonzero()[1]
            ]
        if error:
            result["error"] = error
        generators.append(result)
    return {
        "generators": generators,
        "discarded": dict(advice.discarded),
        "consensus": advice.consensus or next((pool.methods[n] for n in options), None),
        "selection": selection,
    }
