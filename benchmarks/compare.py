"""The advice and reasons of cbr-xai beside those of its peers, under default settings."""

import argparse
import sys
import warnings
from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import runs
from benchmarks.common import show
from benchmarks.peers import GENERATORS
from benchmarks.quality import fill_cache, quality
from benchmarks.runs import Measure, least
from benchmarks.tasks import KINDS, ROWS, Task, load_tasks
from cbr_xai.records import Json

_LEAST_VALID = 0.8  # a robust peer that answers fewer rows has skipped the hard ones
_BINS = (0, 0.5, 0.8, 0.9, 0.95, 1)


def _of(name: str, measure: str) -> Callable[[Json], float]:
    return lambda result: result["scores"][name][measure]


def _best(measure: str) -> Callable[[Json], float]:
    return lambda result: least(result["scores"][name][measure] for name in GENERATORS)


def _sweep(result: Json, family: str) -> list[tuple[float, float]]:
    """The durability and effort of a robust peer at each strength, from the weakest."""
    own = [score for name, score in result["scores"].items() if name.startswith(family)]
    return [(s["durability"], s["effort"]) for s in own if s["valid"] >= _LEAST_VALID]


def effort_at(sweep: list[tuple[float, float]], durability: float) -> float:
    """The least effort at which a peer reaches a durability, with lines between its strengths.

    If it never does, this is the effort of its most durable strength, which favours the peer.
    """
    if not sweep:
        return np.nan
    goal = min(durability, max(reached for reached, _ in sweep))
    between = [
        float(np.interp(goal, (low, high), (cheap, dear)))
        for (low, cheap), (high, dear) in pairwise(sweep)
        if low < goal < high
    ]
    return least(between + [effort for reached, effort in sweep if reached >= goal])


def _equal(family: str) -> Callable[[Json], float]:
    return lambda r: effort_at(_sweep(r, family), r["scores"]["cbr-xai"]["durability"])


def _reached(family: str) -> Callable[[Json], float]:
    return lambda r: max((durability for durability, _ in _sweep(r, family)), default=np.nan)


def _errors(result: Json) -> pd.Series:
    return pd.Series([estimate - real for estimate, real in result["calibration"]], dtype=float)


def measures(opaque: bool) -> list[Measure]:
    ours = partial(_of, "cbr-xai")
    effort, fall = ours("effort"), ours("faithfulness")
    return [
        Measure("valid", "1", "lowest", ours("valid")),
        Measure("invalid options a task", "0", "highest", ours("invalid")),
        Measure("durability", "≥ 0.90" if opaque else "≥ 0.95", "lowest", ours("durability")),
        Measure("effort ÷ nearest peer", "≤ 0.65", "highest", effort, _best("effort")),
        Measure(
            "changed ÷ NICE", "≤ 1", "highest", ours("changed"), _of("NICE sparsity", "changed")
        ),
        Measure("stability", "≥ 0.97", "lowest", ours("stability")),
        Measure(
            "remoteness ÷ DiCE", "≤ 0.7", "highest", ours("remoteness"), _of("DiCE", "remoteness")
        ),
        Measure("distance ÷ nearest peer", "", "highest", ours("distance"), _best("distance")),
        Measure(
            "disagreement ÷ best pairing",
            "≤ 0.4",
            "highest",
            ours("disagreement"),
            _best("disagreement"),
            of_means=True,
        ),
        Measure("faithfulness ÷ SHAP", "≥ 0.97", "lowest", fall, _of("SHAP", "faithfulness")),
        Measure("effort ÷ RobX, as durable", "", "highest", effort, _equal("RobX")),
        Measure("RobX's best durability", "", "lowest", _reached("RobX")),
        Measure("effort ÷ ElliCE, as durable", "", "highest", effort, _equal("ElliCE")),
        Measure("ElliCE's best durability", "", "lowest", _reached("ElliCE")),
        Measure("durability estimate less real", "", "highest", lambda r: _errors(r).mean()),
        Measure("its absolute error", "", "highest", lambda r: _errors(r).abs().mean()),
    ]


def _contestants(title: str, results: dict[str, Json]) -> None:
    scores = pd.concat(pd.DataFrame(result["scores"]).T for result in results.values())
    by_name = scores.drop(columns=["invalid", "model rows"]).groupby(level=0, sort=False)
    means = by_name.mean().map(lambda mean: "" if np.isnan(mean) else f"{mean:.2f}")
    means.insert(0, "tasks", by_name.size())
    show(f"Means by contestant, {title}", ["", *means], means.itertuples())


def _calibration(title: str, results: dict[str, Json]) -> None:
    if pairs := [pair for result in results.values() for pair in result["calibration"]]:
        frame = pd.DataFrame(pairs, columns=["estimate", "real"])
        bins = pd.cut(frame["estimate"], _BINS, include_lowest=True)
        lines = [
            [f"{max(bin_.left, 0):g} to {bin_.right:g}", len(own), *own.mean().round(3)]
            for bin_, own in frame.groupby(bins, observed=True)
        ]
        show(f"Durability estimates, {title}", ["Estimate", "Options", "Mean", "Real"], lines)


def report(out: Path, tuning: Collection[str]) -> None:
    for folder, title in (("quality", "Quality"), ("opaque", "Quality given only a function")):
        if results := runs.results_in(out / folder):
            runs.summarise(title, measures(folder == "opaque"), results, tuning)
            for group, own in runs.groups(results, tuning).items():
                _contestants(group, own)
                _calibration(group, own)


def _prepare(given: argparse.Namespace) -> None:
    """Fill the cache: every model first, since other benchmarks use those too."""
    tables = runs.chosen_tables(given)
    steps: dict[str, Callable[[Task], object]] = {
        "models": lambda task: task.retrained(given.rows),
        "peers": lambda task: fill_cache(task, given.rows, given.robust),
    }
    for name, step in steps.items():
        for task in load_tasks(tables, given.kinds, given.seed, given.cache):
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                step(task)
            print(f"{task.name}: the {name} are cached", file=sys.stderr, flush=True)


def main() -> None:
    options = runs.run_parser(__doc__, KINDS, ROWS)
    options.add_argument("--opaque", action="store_true", help="give cbr-xai only a function")
    options.add_argument("--robust", action="store_true", help="add RobX and ElliCE")
    options.add_argument("--prepare", action="store_true", help="only fill --cache")
    given = options.parse_args()
    if given.prepare:
        if given.cache is None:
            options.error("--prepare needs --cache")
        _prepare(given)
        return
    if not given.report:
        runs.run(
            load_tasks(runs.chosen_tables(given), given.kinds, given.seed, given.cache),
            given.out / ("opaque" if given.opaque else "quality"),
            lambda task: quality(
                task, given.rows, given.out, given.cases, given.opaque, given.robust
            ),
        )
    report(given.out, given.tuning)


if __name__ == "__main__":
    main()
