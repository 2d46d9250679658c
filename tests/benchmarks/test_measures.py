"""The benchmark's own arithmetic, against answers worked by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from benchmarks import scoring
from benchmarks.bench import Bench
from benchmarks.compare import effort_at
from benchmarks.runs import Measure
from benchmarks.tasks import Cache, Table, Task


def test_effort_counts_range_percentile_and_categories():
    train = pd.DataFrame({"amount": [0, 1, 2, 100], "home": list("abab"), "y": [0, 1, 0, 1]})
    bench = Bench(Table("t", "y", False, train, train), None)
    before, after = bench.encode([{"amount": 0, "home": "a"}, {"amount": 2, "home": "b"}])
    assert scoring.efforts(bench, before[None], after[None]) == pytest.approx([1.26])


@pytest.mark.parametrize(("durability", "effort"), [(0.5, 1.0), (0.7, 1.5), (1.0, 4.0)])
def test_effort_at_equal_durability(durability, effort):
    assert effort_at([(0.6, 1.0), (0.8, 2.0), (0.9, 4.0)], durability) == pytest.approx(effort)


def test_ratios_take_the_geometric_mean_and_disagreement_the_ratio_of_means():
    results = {
        "a": {"ours": 1, "peer": 4},
        "b": {"ours": 4, "peer": 1},
        "c": {"ours": 8, "peer": 1},
    }
    parts = "", "", "highest", lambda r: r["ours"], lambda r: r["peer"]
    assert Measure(*parts).over(results) == ["2.000", "8.00 (c)"]
    assert Measure(*parts, of_means=True).over(results) == ["2.167", "8.00 / 1.00 (c)"]


def test_retrains_replace_a_tenth_never_see_the_questions_and_are_cached(tmp_path):
    frame, seen = pd.DataFrame({"x": np.arange(160), "y": "bad"}), []

    def trainer(table, kind, seed):
        seen.append(set(table.train["x"]))
        return DummyClassifier().fit(table.features, table.train["y"])

    table = Table("t", "y", False, frame[:100], frame[100:], "bad")
    for _ in range(2):
        task = Task(table, "dummy", 0, Cache(tmp_path), trainer)
        task.retrained()
    original, *retrains = seen
    assert [(len(rows), len(rows - original)) for rows in retrains] == [(100, 10)] * 5
    assert set(task.questions()["x"]).isdisjoint(set().union(*retrains))
