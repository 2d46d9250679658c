import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.tables.columns import read_columns
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema


def test_every_form_in_memory_gives_the_same_row(people, schema, expected):
    record = people.to_dict("records")[1]
    for data in (people[1:2], people[1:2].set_index("id"), people.iloc[1], record, [record]):
        (row,) = read_rows(data, schema, "id")
        assert (row.place, row.subject, repr(row.instance)) == ("row 1", "010", repr(expected[1]))


def test_the_name_of_a_series_is_never_taken_for_its_subject(people, schema):
    by_id = people.set_index("id")
    by_other = by_id.rename_axis("branch")
    pd.testing.assert_series_equal(by_id.loc["010"], by_other.loc["010"])
    asked = (by_id.loc["010"], by_other.loc[["010"]], by_id.loc[["010"]])
    assert [next(read_rows(data, schema, "id")).subject for data in asked] == [None, None, "010"]


def test_iloc_turns_everything_to_floats_and_changes_nothing():
    frame = pd.DataFrame({"id": [17, 18], "n": [3, 4], "code": [1, 2], "x": np.float32([0.1, 0.7])})
    schema = Schema.from_frame(frame.drop(columns="id"), ["code"])
    for data in (frame[:1], frame.iloc[0]):
        (row,) = read_rows(data, schema, "id")
        assert (row.subject, repr(row.instance)) == ("17", "{'n': 3, 'code': 1, 'x': 0.1}")
    assert next(read_rows(np.array([3, 1, 0.1]), schema, None)).instance == row.instance


def test_a_bad_row_is_placed_by_its_line_and_stops_nothing(save):
    schema = Schema.from_frame(pd.DataFrame({"age": [30, 40]}))
    path = save('Title\n\nid,age,note\n1,31,"two\nlines"\n2,old,x\n\n3,33\n4,34,x\n')
    rows = list(read_rows(path, schema, "id"))
    assert [row.place for row in rows] == [f"t.csv, row {n}" for n in (4, 6, 8, 9)]
    assert [row.instance for row in rows] == [{"age": 31}, None, None, {"age": 34}]
    assert rows[1].subject == "2"
    assert str(rows[1].error).startswith("t.csv, row 6: column 'age': 'old' is not a number.")


def test_bad_records(save):
    schema = Schema.from_frame(pd.DataFrame({"age": [30, 40]}))
    path = save('{"age": 1, "id": 5}\n{"age": \n{"agr": 3}\n{"age": [4]}\n{"age": null}', "t.jsonl")
    rows = list(read_rows(path, schema, "id"))
    assert [row.instance for row in rows] == [{"age": 1}, None, None, None, {"age": None}]
    assert [row.subject for row in rows] == ["5", None, None, None, None]
    assert "row 3: no column 'age'" in str(rows[2].error)


def test_an_absent_column_fails_at_once_but_an_absent_id_does_not(people, schema):
    with pytest.raises(InputError, match=r"no column 'income'.*Did you mean 'incme'"):
        read_rows(people.rename(columns={"income": "incme"}), schema, "id")
    assert {row.subject for row in read_rows(people.drop(columns="id"), schema, "id")} == {None}


def test_overrides(people, schema, expected):
    data = people.drop(columns="age").assign(income="junk")
    rows = read_rows(data, schema, "id", overrides={"AGE": "50", "income": ""})
    assert [row.instance for row in rows] == [e | {"age": 50, "income": None} for e in expected]
    whole = {name: str(cell) for name, cell in people.iloc[0].drop("outcome").items()}
    (row,) = read_rows(None, schema, "id", overrides=whole)
    assert (row.subject, row.instance) == ("007", expected[0])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"incme": "1"}, "Did you mean 'income'"),
        ({"age": "old"}, "cannot set column 'age'"),
        ({"age": "30"}, "no value for 'amount', 'income'"),
    ],
)
def test_bad_overrides(overrides, message, schema):
    with pytest.raises(InputError, match=message):
        read_rows(None, schema, "id", overrides=overrides)


def test_named_columns_as_text(save):
    expected = [{"id": "007", "decision": "NA"}, {"id": "17", "decision": None}]
    frame = pd.DataFrame({"ID": ["007", 17.0], "n": 1, "Decision": [" NA", None]})
    for data in (frame, save("Decisions\n" + frame.to_csv(index=False, sep=";"))):
        assert read_columns(data, ["id", "decision"]) == expected
    with pytest.raises(InputError, match="row 3: it has 3 cells"):
        read_columns(save("id,decision\n1,a\n2,b,c\n3,a\n"), ["id"])
