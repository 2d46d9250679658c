import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.checks import check_deterministic
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.schema import Schema


def chance(rows):
    return 1 / (1 + np.exp(-rows["age"]))


def table(rows):
    return pd.DataFrame({"old": chance(rows), "young": 1 - chance(rows)})


@pytest.mark.parametrize(
    ("function", "naming", "above", "below"),
    [
        (chance, {"targets": ["yes", None, "no"]}, "yes", "no"),
        (chance, {"labels": ["yes", "no"]}, "no", "yes"),
        (table, {}, "old", "young"),
        (lambda rows: table(rows).to_numpy(), {}, 0, 1),
        (lambda rows: table(rows).to_numpy().tolist(), {"targets": ["b", "a"]}, "a", "b"),
        (lambda rows: np.where(rows.age > 0, "old", "young"), {}, "old", "young"),
        (lambda rows: rows.age > 0, {}, True, False),
        (lambda rows: (rows.age > 0) + 1, {"targets": [1, 2]}, 2, 1),
        (lambda rows: (rows.age > 0) * 1, {"targets": ["no", "yes"]}, "yes", "no"),
        (lambda rows: (rows.age > 0) * 2, {"targets": ["a", "b", "c"]}, "c", "a"),
        (lambda rows: (rows.age > 0) * 2, {"targets": [0, 1, 2]}, 2, 0),
    ],
)
def test_functions_that_classify(data, ask, function, naming, above, below):
    rows = data.numbers[data.numbers.age != 0]
    assert ask(function, rows, **naming).outcomes == [above if a > 0 else below for a in rows.age]


@pytest.mark.parametrize(
    ("function", "targets"),
    [
        (chance, None),
        (chance, [0.1, 0.2, 0.3]),
        (lambda rows: rows.age * 9, ["bad", "good"]),
        (lambda rows: rows.age.abs().astype(int), range(100)),
    ],
)
def test_functions_that_score(data, ask, function, targets):
    answer = ask(function, data.numbers, targets=targets)
    assert answer.labels is None
    assert answer.outcomes == pytest.approx(function(data.numbers).tolist())


@pytest.mark.parametrize(
    ("function", "naming", "message"),
    [
        (lambda rows: rows["absent"], {}, "KeyError"),
        (lambda rows: None, {}, "a single NoneType"),
        (lambda rows: np.zeros(3), {}, r"shape \(3,\) for 32 rows"),
        (lambda rows: rows, {}, "not probabilities"),
        (lambda rows: ["same"] * len(rows), {}, "other labels are unknown"),
        (lambda rows: ["c"] * len(rows), {"labels": ["a", "b"]}, "'c', which is not among"),
        (lambda rows: rows.age * 9, {"labels": ["a", "b"]}, "predicts a number"),
        (lambda rows: rows.age * np.nan, {}, "NaN"),
        (table, {"labels": [1, 2, 3]}, "has 2 classes"),
        (lambda rows: rows.age.clip(0, 1) * (1 + (len(rows) > 32)), {"labels": [0, 1]}, "between"),
    ],
)
def test_bad_answers_are_named(data, ask, function, naming, message):
    with pytest.raises(ModelError, match=message):
        ask(function, data.numbers, **naming)


def check(function, frame):
    schema = Schema.from_frame(frame)
    check_deterministic(ModelWrapper(adapt(function, frame[:4]), schema), schema.rows)


def test_only_rounding_noise_is_tolerated(data):
    rng = np.random.default_rng(0)
    check(lambda rows: 1e6 * rows.age + rng.normal(0, 1, len(rows)), data.numbers)
    with pytest.raises(ModelError, match=r"different answers.*random"):
        check(lambda rows: 1e-6 * (rows.age + rng.normal(0, 0.01, len(rows))), data.numbers)
    with pytest.raises(ModelError, match="other rows in the call"):
        check(lambda rows: rows.age - rows.age.mean(), data.numbers)
