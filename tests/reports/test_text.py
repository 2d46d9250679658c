import io
import random

import pytest
from rich.console import Console

from cbr_xai.reports import sentences, text
from cbr_xai.reports.audit_terminal import list_lines
from cbr_xai.reports.axis import Axis
from tests.reports.samples import HOSTILE, SHAPES


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "not provided"),
        (30.0, "30"),
        (-0.0, "0"),
        (1e-7, "0.0000001"),
        (2**63 + 1, "9223372036854775809"),
        (False, "False"),
        ("a\nb\x1b\x9b\u202e\udc80", r"a\nb\x1b\x9b\u202e\udc80"),
    ],
)
def test_values_are_written_exactly(value, words):
    assert text.exact(value) == words


def test_any_number_reads_back_as_itself():
    rng = random.Random(1)
    for _ in range(2000):
        value = rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20)
        assert float(text.exact(value)) == value


@pytest.mark.parametrize(
    ("score", "words"),
    [(0.71, "0.71"), (0.50001, "0.501"), (0.99996, "0.99996"), (1.0, "1"), (2e-6, "0.001")],
)
def test_a_probability_never_looks_like_a_tie_or_a_certainty(score, words):
    assert sentences.score(SHAPES["binary"], {"score": score}) == words


def test_a_probability_stays_above_any_cutoff_that_it_passed():
    rng = random.Random(2)
    for _ in range(1000):
        cutoff = round(rng.uniform(0.01, 0.98), rng.randint(2, 6))
        score = cutoff + 10 ** -rng.uniform(2, 9)
        shown = float(sentences.score(SHAPES["binary"], {"score": score}))
        assert cutoff < shown <= score + 0.001


@pytest.mark.parametrize(
    ("goal", "score", "words"),
    [
        ([120.5, None], 120.49996, "120.49996"),
        ([None, -120.5], -120.50004, "-120.50004"),
        ([1e-05, 2e-05], 1.0000312e-5, "0.0000100003"),
        ([200, None], 120.49996, "120.5"),
    ],
)
def test_a_regression_stays_on_its_side_of_the_goal(goal, score, words):
    assert sentences.score(SHAPES["regression"] | {"goal_range": goal}, {"score": score}) == words


def test_small_words():
    shares = [text.percent(share) for share in (0, 0.004, 0.5, 0.996, 1)]
    assert shares == ["0%", "<1%", "50%", ">99%", "100%"]
    lists = [text.listing("abcd"[:n], 3) for n in range(5)]
    assert lists == ["", "a", "a and b", "a, b and c", "a, b, c and 1 more"]
    assert [text.signed(v) for v in (4e-7, -41250.2, -0.0)] == ["+4e-07", "-41250", "0"]


def test_a_table_keeps_text_as_text_on_an_ascii_terminal():
    screen = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    grid = text.table(["[/x]", "n"], [[HOSTILE, 1], ["Zoë", None]], right=["n"])
    Console(file=screen, width=140).print(grid)
    shown = screen.buffer.getvalue().decode()
    assert "\x1b" not in shown
    for words in ("[/x]", "[/red]", ":bug:", r"Zo\xeb", "not provided"):
        assert words in shown


def test_an_axis_holds_zero_and_every_value():
    assert Axis([-0.04, 0.19]).ticks == [(0, "-0.1"), (33.33, "0"), (66.67, "0.1"), (100, "0.2")]
    assert Axis([0, None]).span(0, 0) == (0, 0)
    rng = random.Random(3)
    for _ in range(300):
        values = [rng.uniform(-1, 1) * 10 ** rng.randint(-12, 12) for _ in range(3)]
        axis = Axis(values)
        assert all(0 <= axis.at(value) <= 100 for value in values)
        assert (axis.at(0), "0") in axis.ticks


@pytest.mark.parametrize(
    ("outcome", "score", "scale"),
    [
        ("bad", 0.7121, "probability"),
        (1.0, 0.99996, "probability"),
        (21.4567, 21.4567, "model output"),
    ],
)
def test_the_audit_list_rounds_as_the_explanation_does(outcome, score, scale):
    prediction = {"outcome": outcome, "score": score}
    task = "regression" if scale == "model output" else "classification"
    made = {"task": task, "goal_range": [30, None]}
    line = {"id": 1, "created": "2026-01-01T00:00:00+00:00", "subject": None, "origin": "query"}
    _, row = list_lines(iter([line | prediction | {"options": 1, "support": None, "low": False}]))
    assert row.split()[-3:-1] == [
        sentences.outcome(made, prediction),
        sentences.score(made, prediction),
    ]


def test_the_rows_own_score_comes_with_its_cut_off():
    record = SHAPES["binary"] | {"cutoff": 0.3, "prediction": {"outcome": "bad", "score": 0.324}}
    assert sentences.result(record, record["prediction"]) == "bad (probability 0.324, cut-off 0.3)"
    assert sentences.result(record, {"outcome": "good", "score": 0.8}) == "good (probability 0.8)"
    assert sentences.scored(record | {"cutoff": None}, record["prediction"]) == "probability 0.324"


def test_a_one_hot_reason_is_shown_by_field_and_a_protected_one_is_flagged():
    reason = {"feature": "home", "columns": ["home_own", "home_rent"], "value": "rent"}
    reason |= {"protected": True, "tied_with": ["age"]}
    values = {"home_own": 0.0, "home_rent": 0.2, "age": 0.19}
    record = SHAPES["binary"] | {"reasons": [reason], "attribution": {"values": values}}
    assert sentences.leading(record, 5) == ["home", "age"]
    assert sentences.leading_columns(record, 5) == ["home_rent", "age"]
    assert sentences.value(record, "home") == "rent"
    assert sentences.remarks(reason) == ["protected", "ties with age"]
    assert "protected: home" in sentences.cautions(record)[-1]
