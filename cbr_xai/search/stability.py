"""The last tests: advice must survive a little overshooting, and need every change it asks for."""

from functools import cache

import numpy as np

from cbr_xai.arrays import Indices, Matrix, edited
from cbr_xai.models.tasks import Task
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool
from cbr_xai.tables.distance import differs

_RIVALS = 3  # near-best candidates tested along with the options, in case the best is unstable
_ROUNDS = 4


def stable_options(pool: Pool) -> Task[Indices]:
    """The options, chosen among candidates whose stability was tested."""
    count = pool.query.settings.options
    for attempt in range(_ROUNDS):
        objectives = pool.objectives()
        options, untested = pool.options(objectives, count), np.isnan(pool.stability)
        if not untested[options].any() or (attempt > 1 and not untested[options[0]]):
            break
        order = np.argsort(objectives, kind="stable")
        rivals = order[untested[order]][: 2 * _RIVALS * (attempt + 1) : 2]
        yield from _stress(pool, np.union1d(options[untested[options]], rivals))
    objectives = np.where(np.isnan(pool.stability), np.inf, pool.objectives())
    first = objectives.argmin()
    objectives[[candidate for candidate in pool.non_minimal if candidate != first]] = np.inf
    return pool.options(objectives, count)


def _stress(pool: Pool, candidates: Indices) -> Task[None]:
    """Overshoot each candidate, and drop each of its changes. What works joins the pool."""
    x, schema = pool.query.x, pool.query.schema
    rows = pool.rows[candidates]
    reach = np.where(schema.categorical, 0.0, np.nan_to_num(np.sign(rows - x)) * schema.span)
    trials = (rows[:, None] + reach[:, None] * _overshoots(len(x))).reshape(-1, len(x))
    counts = pool.changed[candidates].sum(axis=1)
    owners, dropped = np.nonzero(pool.changed[candidates] & (counts > 1)[:, None])
    trials = np.concatenate([trials, edited(rows[owners], dropped, x[dropped])])
    sources = np.append(candidates.repeat(SEARCH.overshoot_trials), candidates[owners])
    trials, margins = yield from pool.offer(trials, [pool.methods[n] for n in sources.tolist()])
    works, split = margins > 0, len(candidates) * SEARCH.overshoot_trials
    stability = works[:split].reshape(-1, SEARCH.overshoot_trials).mean(axis=1)
    fewer = differs(x, trials[split:]).sum(axis=1) < counts[owners]  # a link may restore it
    pool.note_tests(candidates, stability, candidates[owners[works[split:] & fewer]])


@cache
def _overshoots(width: int) -> Matrix:
    """A Latin hypercube: each feature takes every share of the overshoot once."""
    shares = np.linspace(0.05, 1, SEARCH.overshoot_trials)[:, None].repeat(width, axis=1)
    return SEARCH.overshoot * np.random.default_rng(0).permuted(shares, axis=0)
