"""GeneticMCF and NSGA-II: what they make of the bases."""

import numpy as np
import pytest

from cbr_xai.consensus.ensemble import mean_ranks
from cbr_xai.consensus.genetic import criteria, fitness, genetic_mcf
from cbr_xai.consensus.nsga import nsga_mcf, objectives
from tests.counterfactuals.asking import GOLDEN, answer, ask, assert_sound, linear


@pytest.fixture(scope="module")
def even():
    """Each of four features reaches the goal alone, at 0.7."""
    rows = np.vstack([np.zeros(4), np.ones(4), np.random.default_rng(0).random((300, 4)).round(2)])
    return linear(rows, np.full(4, 4), -5.18)


def test_each_candidate_has_its_own_disagreement():
    given = GOLDEN["genetic_mcf_disagreement_term_bug"]["input"]
    query = ask(linear([given["lower"], given["upper"]], [0, 1, 0, 0], -55), given["x"])
    bases, population = (np.array(given[key], dtype=float) for key in ("base", "population"))
    base, corner = criteria(query, bases, population)
    assert base == pytest.approx([0.05, 0.25, 0.2990625])
    assert corner[2] > 2 * base[2]
    scores = fitness(query, bases, population, np.ones(2))
    assert scores[1] - scores[0] == pytest.approx((corner - base) @ [0.2, 0.35, 0.35])


@pytest.mark.parametrize("feature", range(4))
def test_genetic_mcf_sides_with_the_bases_and_improves_on_them(even, feature):
    query = ask(even, np.full(4, 0.2))
    bases = np.full((3, 4), 0.2)
    bases[:, feature] = [0.9, 0.95, 1.0]
    bases[range(3), np.delete(range(4), feature)] = 0.5
    rows = answer(query, genetic_mcf, bases)
    assert_sound(query, rows)
    assert np.flatnonzero(rows[0] != query.x).tolist() == [feature]
    assert query.cost["model_rows"] <= 3_001


def test_nsga_returns_a_front_in_order_of_mean_rank(even):
    query = ask(even, np.full(4, 0.2))
    bases = np.array([[0.9, 0.2, 0.2, 0.2], [0.9, 0.6, 0.2, 0.2], [1.0, 1.0, 1.0, 1.0]])
    rows = answer(query, nsga_mcf, bases, population=8, generations=3)
    assert_sound(query, rows)
    scores = objectives(query, bases, even.rows[query.unlike(200)], rows)
    beats = (scores[:, None] <= scores).all(axis=2) & (scores[:, None] < scores).any(axis=2)
    assert 1 < len(rows) < 12
    assert not beats.any()
    assert (np.diff(mean_ranks(scores)) >= 0).all()
    assert query.cost == {"model_calls": 4, "model_rows": 26}


def test_nsga_finds_nearer_rows_than_its_bases(even):
    query = ask(even, np.full(4, 0.2))
    rows = answer(query, nsga_mcf, np.array([[1.0, 0.2, 0.2, 0.2]]))
    assert len(rows) <= 12
    assert np.abs(rows - query.x).sum(axis=1).min() < 0.55  # the base is 0.8 away, the best 0.5
