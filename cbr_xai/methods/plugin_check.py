"""The plugin check: do a plugin's values follow the row at all?

One row cannot tell: with few features, a guess often ranks them as well as the truth does.
"""

import numpy as np

from cbr_xai.arrays import evenly_spaced
from cbr_xai.attributions.occlusion import occlusion
from cbr_xai.methods.registry import estimate
from cbr_xai.models.tasks import attempt, gather, metered, run
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query

_ROWS = 40
_FEWEST = 20  # with fewer answers, even a good explainer could not prove itself
_BEYOND_CHANCE = 3.0  # standard errors


def follows_rows(problem: Problem, name: str) -> bool:
    """Whether an explainer's values vary from row to row as the features' own effects do."""
    return problem.keep(("plugin check", name), lambda: _check(problem, name))


def _check(problem: Problem, name: str) -> bool:
    places = evenly_spaced(len(problem.rows), _ROWS)
    queries = [
        Query(problem, problem.references[n]["instance"], problem.outputs[n]) for n in places
    ]
    tasks = [
        metered(gather([attempt(estimate, q, name), attempt(occlusion, q)]), q.cost)
        for q in queries
    ]
    pairs = [
        (own[0].values, effect.values)
        for own, effect in run(gather(tasks), problem.wrapper)
        if not isinstance(own, Exception) and not isinstance(effect, Exception)
    ]
    if len(pairs) < _FEWEST:
        return True
    values, effects = (np.array(each) - each[0] for each in zip(*pairs, strict=True))
    if not effects.any():
        return True
    # Every row's values against every row's effects: by chance, the diagonal is like the rest.
    matches = (values - values.mean(axis=0)) @ (effects - effects.mean(axis=0)).T
    return bool(matches.diagonal().mean() > _BEYOND_CHANCE * matches.std() / np.sqrt(len(pairs)))
