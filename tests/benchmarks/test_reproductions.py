import numpy as np
import pandas as pd
import pytest

from benchmarks import agree, mcf, smyth_keane
from benchmarks.common import interval


def section(sections, start):
    """The rows of the first table whose title starts so."""
    return next(rows for title, rows in sections.items() if title.startswith(start))


def means(cells):
    return [float(cell.split()[0].rstrip("%")) for cell in cells]


def test_an_interval_is_students_and_skips_missing_values():
    assert interval([1, 2, np.nan, 3]) == pytest.approx((2, 4.3027 / np.sqrt(3)), abs=1e-4)


def test_agree_finds_paths_nearer_to_real_rows_than_noise_of_the_same_size(printed):
    sections = printed(agree.main, "--rows", "8", "--alerts", "plant")
    path, noise = (means(row[2:]) for row in section(sections, "Realism")[:2])
    moved, remote = map(agree.REALISM.index, ("Displacement", "Nearest real row"))
    assert noise[moved] == pytest.approx(path[moved], abs=0.003)
    assert path[remote] < noise[remote]
    errors = {row[0]: means(row[1:2])[0] for row in section(sections, "Infidelity on all")}
    assert {"max", "mean", "median", "shapley", "lime"} < set(errors)
    assert 0 < errors["weighted"] < 0.5  # an attribution that says nothing scores 1
    doubt = section(sections, "False alerts on plant")[0]
    assert means(doubt[1:2])[0] > 0.5


def test_an_auc_is_the_share_of_pairs_in_which_the_false_alert_is_higher():
    found, false = np.array([[3.0], [1.0], [2.0], [1.0]]), np.array([True, True, False, False])
    assert agree.areas(found, false, seed=0)[0, 0] == 2.5 / 4


def test_mcf_finds_meta_counterfactuals_nearer_than_the_average_generator(printed):
    sections = printed(mcf.main, "--trials", "2", "--rows", "3")
    scores = {row[0]: means(row[1:]) for row in section(sections, "plant")}
    assert list(scores) == list(mcf.METHODS)
    assert all(scores[name][3] == 100 for name in mcf.METAS)
    usual = np.mean([scores[name][0] for name in mcf.BASES])
    assert all(0 < scores[name][0] < usual for name in mcf.METAS)


def test_the_paired_tests_see_a_steady_gain_that_is_small_beside_the_spread_of_trials():
    rng = np.random.default_rng(0)
    scores = rng.random((20, 2, 1, 1)) + np.zeros((len(mcf.METHODS), len(mcf.MEASURES)))
    scores[:, :, -1] -= rng.uniform(0.005, 0.015, (20, 2, 1))
    scores[0, 0, 0] = np.nan  # a failure costs its row, not its trial
    gaps, p = mcf.paired(scores)
    assert gaps[-1] == pytest.approx(-0.01, abs=0.002)
    assert (p[-1] < 1e-6).all() and (p[:-1] == 1).all()


def test_smyth_keane_finds_nearer_and_more_varied_counterfactuals_with_more_cases(
    printed, folder, tmp_path
):
    # Heat is shuffled, or it would follow the load and every answer would change both.
    plant = pd.read_csv(folder / "plant.csv")
    plant["heat"] = np.random.default_rng(0).permutation(plant["heat"])
    plant.to_csv(tmp_path / "plant.csv", index=False)
    rows = section(printed(smyth_keane.main, "--rows", "30", tables=tmp_path), "All 30")
    coverage, _, diversity, _, _, distance = (means(row[1:]) for row in rows)
    assert coverage == sorted(coverage) and coverage[-1] == 1
    assert distance == sorted(distance, reverse=True) and distance[-1] < distance[0]
    assert diversity[-1] > diversity[0]


def test_too_many_rows_are_refused(printed):
    with pytest.raises(SystemExit, match="plant has only 45 complete test rows"):
        printed(smyth_keane.main, "--rows", "46")
