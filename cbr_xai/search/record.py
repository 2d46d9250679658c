"""The advice as a record holds it."""

from typing import TYPE_CHECKING, cast

import numpy as np

from cbr_xai.arrays import Vector
from cbr_xai.counterfactuals.shortlist import effort
from cbr_xai.problem.query import Query
from cbr_xai.records import (
    Counterfactual,
    GeneratorResult,
    Search,
)
from cbr_xai.search.advice import Advice
from cbr_xai.search.pool import Pool

if TYPE_CHECKING:
    from cbr_xai.images.problem import ImageProblem


def options_of(advice: Advice) -> list[Counterfactual]:
    pool = advice.pool
    supports = pool.support(pool.changed[advice.options]).round(4).tolist()
    options = [option_of(pool, place) for place in advice.options.tolist()]
    for option, place, backed in zip(options, advice.options, supports, strict=True):
        if not advice.query.problem.images:  # a region is taken or not, so nothing is overshot
            option["stability"] = round(float(pool.stability[place]), 4)
        option["support"] = backed
    return options


def option_of(pool: Pool, place: int) -> Counterfactual:
    return changes_of(pool.query, pool.rows[place], pool.outputs[place], pool.methods[place])


def changes_of(query: Query, row: Vector, output: Vector, method: str) -> Counterfactual:
    option: Counterfactual = {
        "changes": query.schema.changes(query.x, row),
        "prediction": query.problem.decision.prediction(output),
        "method": method,
        "distance": round(float(effort(query, row[None])[0]), 6),
    }
    if query.problem.images:
        option["donors"] = cast("ImageProblem", query.problem).donors(option["changes"])
    return option


def search_of(advice: Advice, pick: int | None, selection: str) -> Search:
    pool, names = advice.pool, advice.query.schema.names
    methods = np.array(pool.methods, dtype=str)
    generators = []
    for name, error in advice.ran.items():
        own = np.flatnonzero(methods == name)
        result: GeneratorResult = {
            "name": name,
            "found": len(own),
            "distance": None,
            "features": [],
        }
        if len(own):
            nearest = own[pool.distance[own].argmin()]
            result["distance"] = round(float(pool.distance[nearest]), 6)
            result["features"] = [names[n] for n in np.flatnonzero(pool.changed[nearest])]
        if error:
            result["error"] = error
        generators.append(result)
    return {
        "generators": generators,
        "discarded": dict(pool.discarded),
        "consensus": None if pick is None else pool.methods[pick],
        "selection": selection,
    }
