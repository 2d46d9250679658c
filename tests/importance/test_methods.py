import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cbr_xai.importance.fd_tree import disagreement, fd_tree
from cbr_xai.importance.grid import Grid, coarsen
from cbr_xai.importance.overall import global_importance
from cbr_xai.importance.permutation import permutation
from cbr_xai.importance.shapley import shapley
from tests.problems import make_problem

EXAMPLE = json.loads(Path(__file__).with_name("golden.json").read_text())["pdp_pfi_shap_fdtree"]


def test_the_reference_implementations_example():
    given, wanted = EXAMPLE["input"], EXAMPLE["output"]
    frame = pd.DataFrame(given["X"], columns=["x0", "x1", "x2"])
    problem = make_problem(lambda f: (2 * f.x0 - 1) * f.x1 + 0.5 * f.x2, frame)
    scores = {
        method: list(own.values()) for method, own in global_importance(problem)["scores"].items()
    }
    assert scores == {m: pytest.approx(wanted[m.upper()], abs=1e-6) for m in ("pdp", "pfi", "shap")}
    grid = Grid.measure(problem.wrapper, problem.rows)
    assert grid.variance == pytest.approx(wanted["var_h"])
    gaps = disagreement(np.array(list(scores.values())), grid.variance)
    assert gaps.mean() == pytest.approx(100 * wanted["l2_disagreement_unscaled"] / wanted["var_h"])
    (root,) = fd_tree(grid, problem.schema.features, depth=0)
    assert root.loss == pytest.approx(wanted["root_loss"])
    leaves = fd_tree(grid, problem.schema.features, given["max_depth"], given["min_samples_leaf"])
    assert len(leaves) == wanted["regions"]
    assert sum(leaf.loss for leaf in leaves) == pytest.approx(wanted["final_loss"], abs=1e-9)
    below = problem.rows[:, wanted["split_feature"]] <= wanted["threshold"]
    assert leaves[0].members.tolist() == np.flatnonzero(below).tolist()


@pytest.fixture(scope="module")
def tangled():
    """A model whose three first features interact all at once; the last is unused."""
    rows = np.random.default_rng(0).integers(-1, 3, size=(200, 4))
    frame = pd.DataFrame(rows, columns=list("abcd"))
    problem = make_problem(lambda f: 1.0 * f.a * f.b * f.c + 2 * f.a, frame)
    return Grid.measure(problem.wrapper, problem.rows)


def test_sampled_shapley_importance_is_close_to_the_exact_one(tangled):
    rows = tangled.rows

    def worth(members):
        a, b, c = (rows[:, n, None] if n in members else rows[:, n] for n in range(3))
        return np.broadcast_to(a * b * c + 2 * a, (200, 200)).mean(axis=1)

    exact = np.zeros((200, 4))
    for order in itertools.permutations(range(3)):
        for step, n in enumerate(order):
            exact[:, n] += (worth(order[: step + 1]) - worth(order[:step])) / 6
    scores = shapley(tangled, np.random.default_rng(0)).scores()
    assert scores == pytest.approx(np.sqrt((exact**2).mean(axis=0)), rel=0.08)


def test_permutation_with_labels_is_the_mean_over_all_shuffles(tangled):
    truth = tangled.outputs + np.random.default_rng(1).normal(size=(200, 1))
    mixed = np.repeat(tangled.rows, 200, axis=0)
    mixed[:, 1] = np.tile(tangled.rows[:, 1], 200)
    after = np.sqrt(((tangled.model(mixed) - np.repeat(truth, 200, axis=0)) ** 2).mean())
    before = np.sqrt(((tangled.outputs - truth) ** 2).mean())
    assert permutation(tangled, truth).scores()[[1, 3]] == pytest.approx([after - before, 0])


def test_binning_keeps_a_long_tail_and_missing_values():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.lognormal(0, 2, 1000), rng.integers(100, size=1000)])
    rows[:50, 0] = np.nan
    coarse = coarsen(rows, np.array([False, True]))
    assert len(np.unique(coarse[50:, 0])) <= 32
    assert np.isnan(coarse[:50, 0]).all()
    assert coarse[50:, 0].std() == pytest.approx(rows[50:, 0].std(), rel=0.03)
    assert np.array_equal(coarse[:, 1], rows[:, 1])
