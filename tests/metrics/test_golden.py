"""Numbers from the methods' own code. Where that code has a fault, the corrected value."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from cbr_xai import metrics
from cbr_xai.consensus.agree import aggregate
from cbr_xai.consensus.alignment import (
    alignment_matrix,
    confidence,
    input_alignment,
    local_alignment,
)
from cbr_xai.consensus.ensemble import ensemble_mcf, mean_ranks

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text(encoding="utf-8"))


def example(name):
    return GOLDEN[name]["input"], GOLDEN[name].get("output")


def table(nested):
    return np.array([list(row.values()) for row in nested.values()])


def bases_of(given):
    return given["base"], given["x"], np.subtract(given["upper"], given["lower"])


@pytest.mark.parametrize("name", [name for name in GOLDEN if name.startswith("krishna")])
def test_krishna(name):
    given, expected = example(name)
    found = {
        "FA": metrics.feature_agreement(**given),
        "RA": metrics.rank_agreement(**given),
        "SA": metrics.sign_agreement(**given),
        "SRA": metrics.signed_rank_agreement(**given),
        "RC": metrics.rank_correlation(given["a"], given["b"]),
        "PRA": metrics.pairwise_rank_agreement(given["a"], given["b"]),
    }
    assert found == approx(expected)


def test_case_alignment():
    given, expected = example("case_alignment")
    values, k = np.array(list(given["attributions"].values())), given["k"]
    matrix = alignment_matrix(values, k, scaled=False)
    assert matrix == approx(table(expected["matrix_row_is_neighbour_space"]))
    assert local_alignment(values, k, scaled=False)[:, 0, 2] == approx(expected["local_A_to_C"])
    negated = alignment_matrix([values[0], -values[0]], k, scaled=False)
    assert negated[0, 1] == approx(expected["A_to_negated_A"])


def test_confidence_and_its_consensus():
    given, expected = example("agree_confidence")
    trust = confidence(table(given["matrix"]))
    assert trust == approx(list(expected["confidence"].values()))
    assert trust.mean() == approx(expected["total"])
    values = np.array(list(given["attributions"].values()))
    weights = trust * np.abs(values).sum(axis=1)  # the source does not normalise
    joined = aggregate(values, weights) * weights.sum() / trust.sum()
    assert joined == approx(expected["weighted_mean_derived"])
    assert (
        metrics.top_features(joined, 3)[::-1].tolist() == expected["weighted_order_least_to_most"]
    )


def test_alignment_with_the_inputs():
    given, expected = example("case_align_robustness_2026")
    found = input_alignment(given["X"], given["y"], given["attributions"], given["k"])
    assert np.array(found) == approx(np.array(list(expected.values())))


def test_path():
    given, expected = example("path")
    categorical = np.isin(range(3), given["categorical"])
    assert (
        metrics.path(given["x"], given["anchor"], given["steps"], categorical).tolist() == expected
    )


@pytest.mark.parametrize("name", ["robustness_auc", "robustness_scale_bug"])
def test_robustness_in_any_units(name):
    given, expected = example(name)[0], example("robustness_auc")[1]
    arguments = given["e0"], given["path_attributions"], given["ranges"]
    assert metrics.robustness(*arguments) == approx(expected["r2"])
    assert metrics.robustness(*arguments, power=1) == approx(expected["r1"])


def test_max_sensitivity():
    given, expected = example("robustness_auc")
    found = metrics.max_sensitivity(
        lambda rows: given["path_attributions"], [0, 0, 0], [1, 1, 1], draws=3
    )
    assert found * np.linalg.norm(given["e0"]) == approx(expected["max_sensitivity_unnormalised"])


def test_anchor_does_not_skip_the_nearest_row():
    given, _ = example("agree_anchor_bug")
    rows, like = np.array(given["X"]), np.array(given["predicted"]) == 0
    assert rows[like][metrics.boundary_anchor(given["x"], rows[like], rows[~like], [9])] == [4]


def test_sfs():
    given, expected = example("mdn_sfs")
    scores = metrics.sfs(given["x"], given["higher_set"], given["std"])
    assert scores[:, given["key_feature"]] == approx(expected)


def test_disagreement_and_ensemble():
    given, expected = example("cf_disagreement")
    bases, x, span = bases_of(given)
    pairwise = metrics.disagreement(bases, bases, x, span)
    assert pairwise == approx(np.array(expected["pairwise"]))
    criteria = [
        pairwise.mean(axis=1),
        metrics.proximity(bases, x, span),
        metrics.sparsity(bases, x),
    ]
    names = "mean_to_base_including_self", "proximity", "sparsity"
    assert np.array(criteria) == approx(np.array([expected[name] for name in names]))
    ranked = example("ensemble_mcf")[1]
    assert mean_ranks(np.transpose(criteria)) == approx(ranked["mean_rank"])
    assert ensemble_mcf(x, bases, span).tolist() == [ranked["winner"], 1, 3, 2]


def test_each_candidate_has_its_own_disagreement():
    given, _ = example("genetic_mcf_disagreement_term_bug")
    base, corner = metrics.disagreement(given["population"], *bases_of(given)).mean(axis=1)
    assert base == approx(0.2990625)
    assert corner > 2 * base


def test_ensemble_does_not_depend_on_order():
    bases, x, span = bases_of(example("ensemble_mcf_argsort_bug")[0])
    for order in permutations(bases):
        assert order[ensemble_mcf(x, order, span)[0]] == [1, 0, 0]
