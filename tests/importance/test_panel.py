import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from cbr_xai.consensus.panel import judge, stored_panel
from cbr_xai.consensus.ranks import kemeny
from cbr_xai.consensus.ranks.clusters import divide, refine
from cbr_xai.errors import InputError

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())


def panel(scores, **options):
    features = [f"x{n + 1}" for n in range(len(scores[0]))]
    return judge({f"j{n}": list(own) for n, own in enumerate(scores)}, features, 0, **options)


def test_the_published_six_judges_are_one_population_that_differs_in_magnitudes():
    given, wanted = GOLDEN["rankimp_vignette"]["input"], GOLDEN["rankimp_vignette"]["output"]
    methods = {f"j{n}": ("permutation", "loco")[n % 2] for n in range(6)}
    result = panel(given["scores"], methods=methods)
    assert [list(each["ranks"].values()) for each in result["judges"]] == given["ranks"]
    assert list(result["consensus"].values()) == wanted["consensus"]
    assert result["tau"] == pytest.approx(wanted["tau"], abs=1e-6)
    camps = result["camps"]
    assert camps["silhouette"] == pytest.approx(wanted["silhouette"], abs=1e-6)
    assert (camps["count"], camps["groups"]) == (wanted["k"], [])
    assert camps["p_value"] == pytest.approx(wanted["p_value"], abs=0.06)
    assert camps["null_mean"] == pytest.approx(wanted["null_mean"], abs=0.06)
    assert {note["kind"] for note in result["notes"]} == {"magnitude"}
    assert {"x1", "x2"} <= {note["feature"] for note in result["notes"]}


def test_two_camps_get_two_rankings():
    example = GOLDEN["rankimp_two_camps"]
    rankings = np.array(example["input"]["ranks"])
    assert kemeny.distances(rankings, rankings).tolist() == example["output"]["distances"]
    camps = panel(-rankings)["camps"]
    assert camps["silhouette"] == pytest.approx(example["output"]["silhouette"])
    assert camps["p_value"] <= 0.02
    first, second = camps["groups"]
    assert (first["judges"], second["judges"]) == (["j0", "j1", "j2"], ["j3", "j4", "j5"])
    assert list(first["consensus"].values()) == [1, 2, 3, 4, 5, 6]
    assert list(second["consensus"].values()) == [6, 5, 4, 3, 2, 1]


def test_refining_moves_a_misplaced_judge():
    rankings = np.array(GOLDEN["rankimp_two_camps"]["input"]["ranks"])
    assert refine(rankings, np.arange(6) > 3).tolist() == [False] * 3 + [True] * 3


def test_several_optima_are_averaged_into_a_tie():
    example = GOLDEN["kemeny_multiple_optima"]
    rankings = np.array(example["input"]["ranks"])
    agreed = kemeny.consensus(rankings)
    assert agreed.tolist() == [1, 1, 3]
    for optimum in [agreed, *np.array(example["output"]["optima"])]:
        assert kemeny.tau(optimum, rankings) == pytest.approx(example["output"]["tau"])
    assert kemeny.distances(rankings[:1], agreed[None]) == example["output"]["distance_123_to_113"]


def test_the_consensus_matches_trying_every_ranking():
    every = np.unique(kemeny.ranks(list(itertools.product(range(5), repeat=5))), axis=0)
    rng = np.random.default_rng(0)
    for _ in range(150):
        rankings = kemeny.ranks(rng.integers(4, size=(rng.integers(1, 7), 5)))
        costs = kemeny.distances(every, rankings).sum(axis=1)
        wanted = kemeny.ranks(-every[costs == costs.min()].sum(axis=0))
        assert kemeny.consensus(rankings).tolist() == wanted.tolist()


def test_the_local_search_comes_close_to_the_exact_one(monkeypatch):
    panels = kemeny.ranks(np.random.default_rng(0).normal(size=(20, 7, 9)).round(1))
    exact = [kemeny.tau(kemeny.consensus(each), each) for each in panels]
    by_mean_rank = [kemeny.tau(kemeny.ranks(-each.sum(axis=0)), each) for each in panels]
    monkeypatch.setattr(kemeny, "EXACT", 1)
    local = [kemeny.tau(kemeny.consensus(each), each) for each in panels]
    assert np.mean(by_mean_rank) + 0.01 < np.mean(local) > np.mean(exact) - 0.005


def test_one_population_is_seldom_split():
    rng = np.random.default_rng(0)
    panels = kemeny.ranks(np.arange(6) + rng.normal(size=(40, 12, 6)))
    assert sum(divide(each, rng).sharp for each in panels) <= 6


def test_a_swap_between_equals_makes_camps_only_if_it_follows_the_methods():
    scores = [[5, 4, 3, 2, 1], [4, 5, 3, 2, 1]] * 8
    by_chance = panel(scores, methods={f"j{n}": "ab"[n // 8] for n in range(16)})["camps"]
    by_method = panel(scores, methods={f"j{n}": "ab"[n % 2] for n in range(16)})["camps"]
    assert by_chance["p_value"] == by_method["p_value"] < 0.05
    assert (by_chance["count"], by_method["count"]) == (1, 2)


def test_confidence_is_wide_only_where_the_judges_differ():
    result = panel([[9, 5, 4, 2, 1], [9, 5, 2, 4, 1]] * 4)
    assert result["confidence"]["x1"] == {"low": 1, "high": 1, "top": 1.0}
    assert result["confidence"]["x5"] == {"low": 5, "high": 5, "top": 0.0}
    unsure = result["confidence"]["x3"]
    assert (unsure["low"], unsure["high"]) == (3, 4)
    assert 0.5 < unsure["top"] < 0.8


@pytest.mark.parametrize("scores", [[[1, 2]] * 5, [[1, 2], [2, 1], [1, 2]], [[3], [1], [2], [0]]])
def test_a_small_or_unanimous_panel_is_not_tested(scores):
    camps = panel(scores)["camps"]
    assert (camps["count"], camps["p_value"]) == (1, None)


@pytest.mark.parametrize("scores", [{}, {"a": [1.0]}, {"a": [1.0, float("nan")]}])
def test_incomplete_scores_are_refused(scores):
    with pytest.raises(InputError, match="finite score"):
        judge(scores, ["x", "y"], 0)


def record(problem=1, robustness=0.9, **explainers):
    ran = [
        {"name": name, "robustness": robustness, "values": {"x": x, "y": y}}
        for name, (x, y) in explainers.items()
    ]
    attribution = {"values": {"x": 0, "y": 0}, "explainers": ran}
    return {"problem": problem, "question": {"full": False}, "attribution": attribution}


def test_stored_explainers_are_judged_on_the_same_cases():
    quick = record(2, None, a=(0, 99), b=(0, 99))
    records = [
        record(1, a=(0, 99), b=(0, 99)),
        record(2, a=(-4, 1), b=(3, 0)),
        record(2, a=(2, 1), b=(3, 0)),
        record(2, a=(0, 1), b=(3, 6), c=(0, 99)),
        record(2, a=(0, 99), c=(0, 99)),
        quick,
    ]
    result = stored_panel(iter(records), 0)
    assert (result["problem"], result["cases"], result["consensus"]) == (2, 3, {"x": 1, "y": 2})
    scores = {each["name"]: each["scores"] for each in result["judges"]}
    assert scores == {"a": {"x": 2, "y": 1}, "b": {"x": 3, "y": 2}}
    assert stored_panel([quick], 0) is None
