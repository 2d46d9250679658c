"""The first round of a search, which needs no reasons: single changes, and the cases' advice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix
from cbr_xai.cases.case import Case
from cbr_xai.durability.forecast import Forecast
from cbr_xai.durability.margin import Margin, margin_of
from cbr_xai.durability.retraining import Retraining
from cbr_xai.kernels import kernel
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task, gather
from cbr_xai.problem.budget import affordable
from cbr_xai.problem.effort import Effort, list_changes
from cbr_xai.problem.query import Query
from cbr_xai.search.identity import Asked
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.regions import fewest_regions
from cbr_xai.search.reused import reused
from cbr_xai.search.rounding import Rounding
from cbr_xai.search.sweep import Sweep, sweep


@dataclass(frozen=True)
class Opening:
    """A row that has the wanted outcome, or may change nothing, has no ``generators``."""

    query: Query
    effort: Effort
    rounding: Rounding
    forecast: Forecast
    rejected: Sequence[Mask]
    generators: tuple[str, ...]
    swept: Sweep | None
    offers: dict[str, tuple[Matrix, Matrix]]  # by generator: rows and their outputs
    bases: Matrix  # for each neighbour, the best that its advice gives this row


def open_search(
    query: Query, cases: Sequence[Case], retraining: Retraining | None, rejected: Sequence[Mask]
) -> Task[Opening]:
    effort, forecast = Effort(query), Forecast(query, retraining)
    rounding, bases, swept = Rounding(query, effort), query.x[None][:0], None
    offers: dict[str, tuple[Matrix, Matrix]] = {}
    needed = query.limits.free.any() and not query.goal.reached(query.output[None])[0]
    names = registry.names(query, "generators") if needed else ()
    tasks: dict[str, Task[object]] = {}
    if registry.REGION_SEARCH in names:
        taken = yield from fewest_regions(query, [case.changed for case in cases], rejected)
        tasks[registry.REGION_SEARCH] = _asked(query, taken)
    if "reused" in names and cases:
        rows, owners = reused(query, effort, cases, retraining)
        tried = affordable(query, len(rows), SEARCH.round_share)
        rows, owners = rounding.allowed(rows[tried]), owners[tried]
        kept = Asked(query.x).new(rows)
        tasks["reused"], owners = _asked(query, rows[kept]), owners[kept]
    if sweeping := [name for name in ("search", "guided") if name in names]:
        tasks[sweeping[0]] = sweep(query, effort, rounding, query.x, query.output)
    for name, result in zip(tasks, (yield from gather(list(tasks.values()))), strict=True):
        swept = result if isinstance(result, Sweep) else swept
        offers[name] = (result.rows, result.outputs) if isinstance(result, Sweep) else result
    if "reused" in offers:
        bases = _best_of_each(*offers["reused"], owners, effort, forecast)
    return Opening(query, effort, rounding, forecast, rejected, names, swept, offers, bases)


def _asked(query: Query, rows: Matrix) -> Task[tuple[Matrix, Matrix]]:
    return rows, (yield rows) if len(rows) else np.empty((0, len(query.output)))


def _best_of_each(
    rows: Matrix, outputs: Matrix, owners: Indices, effort: Effort, forecast: Forecast
) -> Matrix:
    """Of each owner's valid rows, the easiest that is durable, or else the most durable."""
    best = np.full(owners.max(initial=0) + 1, -1)
    needed, room = forecast.needed(SEARCH.durable), np.full((2, len(best)), np.inf)
    _find_best(effort, forecast.margin, needed, rows, outputs, owners, room, best)
    return rows[best[best >= 0]]


@kernel
def _find_best(
    effort: Effort,
    scale: Margin,
    needed: float,
    rows: Matrix,
    outputs: Matrix,
    owners: Indices,
    least: Matrix,
    best: Indices,
) -> None:
    for r in range(len(rows)):
        margin, owner = margin_of(scale, outputs[r]), owners[r]
        short = max(needed - margin, 0.0)
        if margin > 0 and short <= least[0, owner]:
            total = list_changes(effort, rows[r])[1]
            if short < least[0, owner] or total < least[1, owner]:
                least[0, owner], least[1, owner], best[owner] = short, total, r
