"""What a workbook holds besides plain values is read as its user sees it, or refused."""

import openpyxl
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.tables.options import reads_tables
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in (["id", "age", "job", "spare"], [1, 31, "clerk"], [2, 45, "cook"]):
        book.active.append(row)
    return book


@pytest.fixture
def ask(book, tmp_path):
    @reads_tables
    def rows():
        book.save(tmp_path / "t.xlsx")
        schema = Schema.from_frame(pd.DataFrame({"age": [30, 50], "job": ["clerk", "cook"]}))
        return list(read_rows(tmp_path / "t.xlsx", schema, "id"))

    return rows


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_never_beats_a_visible_one(state, book, ask):
    shown = book.create_sheet("now")
    shown.append(["age", "job"])
    shown.append([60, "cook"])
    book.worksheets[0].sheet_state, book.active = state, 1
    assert [row.instance for row in ask()] == [{"age": 60, "job": "cook"}]


@pytest.mark.parametrize(("place", "name"), [("B3", "age"), ("C3", "job")])
@pytest.mark.parametrize(
    ("cell", "cause"), [("#DIV/0!", "#DIV/0!"), ("#N/A", "#N/A"), ("=A3*2", "was not saved")]
)
def test_a_cell_without_a_value_is_refused_unless_it_is_declared_missing(
    place, name, cell, cause, book, ask
):
    book.active[place] = book.active["D2"] = cell
    good, bad = ask()
    assert good.instance == {"age": 31, "job": "clerk"}  # an unused column may hold anything
    for part in (f"row 3: column {name!r}", cause, "--errors-as-missing"):
        assert part in str(bad.error)
    assert ask(errors_as_missing=True)[1].instance == {"age": 45, "job": "cook", name: None}


def test_ids_are_read_as_they_are_shown(book, ask):
    book.active["A2"].number_format = "00000"
    book.active["A3"] = "#REF!"
    padded, broken = ask()
    assert padded.subject == "00001"
    assert "the id is the error #REF!" in str(broken.error)


def test_an_id_that_the_workbook_has_rounded_is_refused(book, ask):
    book.active["A2"] = float(10**18)
    assert "has lost digits" in str(ask()[0].error)


def test_formatting_far_from_the_table_is_harmless_but_a_value_there_is_refused(book, ask):
    book.active["XFD500000"].number_format = "0.0"
    assert len(ask()) == 2
    book.active["XFD500000"] = 1
    with pytest.raises(InputError, match="stray cells far from the table"):
        ask()
