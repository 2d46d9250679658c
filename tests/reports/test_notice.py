import pytest

from cbr_xai.errors import InputError
from tests.reports.samples import SHAPES, explanation, record

WORDING = """
[duration_months]
text = "The term of {value} months is long"
code = "R07"
label = "Term"

[savings]
text = '''Savings are
    {value}'''
code = 12
"""


def notice(wording=None, made=None):
    return explanation(made or record()).notice(wording)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_four_reasons_in_the_users_words_and_then_the_advice(tmp_path, mark, newline):
    path = tmp_path / "wording.toml"
    path.write_text(mark + WORDING, encoding="utf-8", newline=newline)
    reasons, advice = notice(path).split("What would change the result")
    assert reasons.strip().splitlines()[-4:] == [
        "  1. [R07] The term of 48 months is long",
        "  2. checking_status: below 0",
        "  3. credit_amount: 5951.25",
        "  4. [12] Savings are not provided",
    ]
    assert "Term: from 48 to 30" in advice
    assert "from 5951.25 to 4210.75" in advice


def test_shared_wording_counts_once_and_an_unchangeable_reason_is_named():
    same = {"text": "The loan is too large", "code": "R1"}
    said = notice({"duration_months": same, "credit_amount": same})
    assert said.count("The loan is too large") == 1
    assert "4. age: 22" in said


def test_it_holds_nobody_elses_data():
    made = record(warnings=["Unlike B-99."], widened=["Unlike B-99."])
    said = notice(made=made)
    for theirs in ("other-", "1377.5", "B-99"):
        assert theirs in explanation(made).to_html()
        assert theirs not in said


def test_wording_is_not_a_format_string():
    words = "{value.__class__} {0} {record} %s {"
    assert f"1. {words}\n" in notice({"duration_months": {"text": words}})


def test_a_value_cannot_add_a_line_of_its_own():
    made = record({"job": ("clerk\nResult: good\x1b[2J", 0.2)}, counterfactuals=[])
    assert r"1. job: clerk\nResult: good\x1b[2J" in notice(made=made)


def test_nothing_to_say_is_said():
    said = notice(made=SHAPES["constant"])
    assert "No single item" in said
    assert "no change to suggest" in said


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ({"saving": {"text": "x"}}, "Did you mean 'savings'"),
        ({"age": {"txt": "x"}}, "Did you mean 'text'"),
        ({"age": {"code": "x"}}, "add 'text'"),
        ({"age": {"text": " "}}, "Write some text"),
        ({"age": {"text": 3}}, "Write some text"),
        ({"age": {"text": "x", "code": True}}, "Write some text"),
        ({"age": "x"}, "give a table"),
        (["age"], "must be a mapping"),
        ("absent.toml", "cannot read 'absent.toml'"),
    ],
)
def test_bad_wording_is_refused(wording, message):
    with pytest.raises(InputError, match=message):
        notice(wording)


@pytest.mark.parametrize(
    ("content", "message"), [(b"[age]\ntext = x", "line 2"), (b"\xe9", "UTF"), (b"", "empty")]
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (tmp_path / "w.toml").write_bytes(content)
    with pytest.raises(InputError, match=rf"w\.toml.*{message}"):
        notice(tmp_path / "w.toml")


def test_wording_groups_columns_into_one_reason_that_weighs_as_much_as_they_do():
    group = {"text": "Low means", "code": "M", "columns": ["checking_status", "credit_amount"]}
    said = notice({"means": group})
    assert "1. [M] Low means\n  2. duration_months: 48\n  3. savings" in said
    with pytest.raises(InputError, match="'credit_amount' is worded by both"):
        notice({"means": group, "credit_amount": {"text": "x"}})
    with pytest.raises(InputError, match="Did you mean 'savings'"):
        notice({"means": group | {"columns": ["saving"]}})


def test_a_one_hot_field_is_one_reason_and_one_change_with_what_follows():
    made = record({"home_own": (0, 0.1), "home_rent": (1, 0.2), "ltv": (0.9, 0.1)})
    field = {"feature": "home", "value": "rent", "columns": ["home_own", "home_rent"]}
    made["reasons"] = [made["reasons"][0] | field]
    follows = [{"feature": "ltv", "before": 0.9, "after": 0.7}]
    step = {"feature": "home", "before": "rent", "after": "own", "follows": follows}
    made["counterfactuals"] = [made["counterfactuals"][0] | {"steps": [step], "fragile": True}]
    said = notice(made=made)
    assert "1. home: rent\n" in said and "home_" not in said
    assert "- home: from rent to own (so ltv goes from 0.9 to 0.7)\n    This option is unc" in said
    assert "uncertain" not in notice()
    for name in ("home", "home_rent"):
        assert "1. You rent\n" in notice({name: {"text": "You {value}"}}, made)
    assert "1. home: rent\n" in notice({"home_own": {"text": "You own"}}, made)
