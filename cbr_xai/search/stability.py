"""The last tests: advice must survive a little overshooting, and need every change it asks for."""

from functools import cache

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.models.tasks import Task
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.polish import shortened
from cbr_xai.search.pool import Pool


def tested_options(pool: Pool) -> Task[Indices]:
    """The options, best first. They are fragile only if every candidate is."""
    if not len(pool):
        return np.empty(0, dtype=np.intp)
    for attempt in range(SEARCH.test_rounds + 1):
        values, scores = pool.values(), pool.scores
        if attempt == SEARCH.test_rounds:
            values = np.where(np.isin(scores.identity, list(pool.stability)), values, np.inf)
        if np.isfinite(values[scores.durability >= DURABILITY.fragile]).any():
            values = np.where(scores.durability >= DURABILITY.fragile, values, np.inf)
        options = pool.options(values, pool.query.settings.options)
        untested = options[[i not in pool.stability for i in scores.identity[options].tolist()]]
        if not len(untested):
            break
        if not (yield from _test(pool, untested)):
            break
    return options


def _test(pool: Pool, candidates: Indices) -> Task[bool]:
    """Overshoot each candidate, and drop each of its changes. Says whether any failed."""
    query, objective, rows = pool.query, pool.objective, pool.rows[candidates]
    x, effort = query.x, objective.effort
    amounts = query.limits.free & ~np.isnan(effort.positions)
    reach = np.where(amounts, np.sign(rows - x) * effort.scale.span, 0.0)
    overshot = (rows[:, None] + reach[:, None] * _overshoots(len(x))).reshape(-1, len(x))
    shorter = [shortened(effort, row) for row in rows]
    owners = np.repeat(np.arange(len(rows)), list(map(len, shorter)))
    trials, split = query.limits.project(np.concatenate([overshot, *shorter])), len(overshot)
    outputs = yield trials
    works = query.goal.reached(outputs)
    stability = works[:split].reshape(len(rows), -1).mean(axis=1)
    needless = np.zeros(len(rows), dtype=bool)
    if len(spared := np.flatnonzero(works[split:])):
        sources = candidates[owners[spared]]
        less = objective.scores(trials[split + spared], outputs[split + spared])
        enough = less.durability >= np.minimum(pool.scores.durability[sources], SEARCH.aim)
        enough &= less.fields != pool.scores.fields[sources]  # a link may restore the change
        needless[owners[spared[enough]]], kept = True, split + spared[enough]
        pool.add(trials[kept], outputs[kept], pool.methods[sources[enough]])
    pool.note_tests(candidates, stability, needless)
    return bool(needless.any() or (stability < SEARCH.least_stability).any())


@cache
def _overshoots(width: int) -> Matrix:
    """A Latin hypercube: each feature takes every share of the overshoot once."""
    shares = np.linspace(0.05, 1, SEARCH.overshoot_trials)[:, None].repeat(width, axis=1)
    return SEARCH.overshoot * np.random.default_rng(0).permuted(shares, axis=0)
