"""Stability: advice must still work for someone who overshoots it a little."""

from functools import cache

import numpy as np

from cbr_xai.counterfactuals.pool import Pool
from cbr_xai.problem.arrays import Indices, Matrix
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
        if not untested[options].any():
            return options
        if attempt and not untested[options[0]]:
            break
        order = np.argsort(prices, kind="stable")
        rivals = order[untested[order]][: 2 * _RIVALS * (attempt + 1) : 2]
        yield from _stress(pool, np.union1d(options[untested[options]], rivals))
    return pool.options(np.where(np.isnan(pool.stability), np.inf, pool.prices()), count)


def _stress(pool: Pool, candidates: Indices) -> Task[None]:
    """Test candidates. Overshoots that work join the pool: they often lie on firmer ground."""
    x, schema = pool.query.x, pool.query.schema
    rows = pool.rows[candidates]
    reach = np.where(schema.categorical, 0.0, np.nan_to_num(np.sign(rows - x)) * schema.span)
    trials = (rows[:, None] + reach[:, None] * _overshoots(len(x))).reshape(-1, len(x))
    methods = [pool.methods[candidate] for candidate in candidates.repeat(_TRIALS)]
    _, margins = yield from pool.offer(trials, methods)
    pool.stability[candidates] = (margins > 0).reshape(-1, _TRIALS).mean(axis=1)


@cache
def _overshoots(width: int) -> Matrix:
    """A Latin hypercube: each feature takes every share of the overshoot once."""
    shares = np.linspace(0.05, 1, _TRIALS)[:, None].repeat(width, axis=1)
    return _OVERSHOOT * np.random.default_rng(0).permuted(shares, axis=0)
