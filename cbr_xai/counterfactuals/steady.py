"""The last tests: advice must survive a little overshooting, and need every change it asks for."""

from functools import cache

import numpy as np

from cbr_xai.counterfactuals.pool import Pool
from cbr_xai.problem.arrays import Indices, Matrix
from cbr_xai.problem.distance import differs
from cbr_xai.problem.edits import edited
from cbr_xai.problem.tasks import Task

_OVERSHOOT = 0.02  # of each changed number's range
_TRIALS = 10
_RIVALS = 3  # near-best candidates tested along with the options, in case the best is unstable
_ROUNDS = 4


def steady_options(pool: Pool) -> Task[Indices]:
    """The options, chosen among candidates whose stability was tested."""
    count = pool.query.settings.options
    for attempt in range(_ROUNDS):
        prices = pool.prices()
        options, untested = pool.options(prices, count), np.isnan(pool.stability)
        if not untested[options].any() or (attempt > 1 and not untested[options[0]]):
            break
        order = np.argsort(prices, kind="stable")
        rivals = order[untested[order]][: 2 * _RIVALS * (attempt + 1) : 2]
        yield from _stress(pool, np.union1d(options[untested[options]], rivals))
    prices = np.where(np.isnan(pool.stability), np.inf, pool.prices())
    first = prices.argmin()
    prices[[candidate for candidate in pool.padded if candidate != first]] = np.inf
    return pool.options(prices, count)


def _stress(pool: Pool, candidates: Indices) -> Task[None]:
    """Overshoot each candidate, and drop each of its changes. What works joins the pool."""
    x, schema = pool.query.x, pool.query.schema
    rows = pool.rows[candidates]
    reach = np.where(schema.categorical, 0.0, np.nan_to_num(np.sign(rows - x)) * schema.span)
    trials = (rows[:, None] + reach[:, None] * _overshoots(len(x))).reshape(-1, len(x))
    counts = pool.changed[candidates].sum(axis=1)
    owners, dropped = np.nonzero(pool.changed[candidates] & (counts > 1)[:, None])
    trials = np.concatenate([trials, edited(rows[owners], dropped, x[dropped])])
    sources = np.append(candidates.repeat(_TRIALS), candidates[owners])
    trials, margins = yield from pool.offer(trials, [pool.methods[n] for n in sources.tolist()])
    works, split = margins > 0, len(candidates) * _TRIALS
    pool.stability[candidates] = works[:split].reshape(-1, _TRIALS).mean(axis=1)
    fewer = differs(x, trials[split:]).sum(axis=1) < counts[owners]  # a link may restore it
    pool.padded += candidates[owners[works[split:] & fewer]].tolist()


@cache
def _overshoots(width: int) -> Matrix:
    """A Latin hypercube: each feature takes every share of the overshoot once."""
    shares = np.linspace(0.05, 1, _TRIALS)[:, None].repeat(width, axis=1)
    return _OVERSHOOT * np.random.default_rng(0).permuted(shares, axis=0)
