"""A file as people save it gives the clean file's result, or a message that names the cause."""

import csv
import io
import sys
import unicodedata

import pandas as pd
import pytest

from cbr_xai.errors import InputError, MissingExtraError
from cbr_xai.tables.hints import Hints
from cbr_xai.tables.options import reads_tables
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema, instances
from cbr_xai.tables.training import read_training


@reads_tables
def reference(path):
    return read_training(path, target=None, id_column=None, hints=Hints())


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def dated(frame, form):
    return text(frame.assign(opened=pd.to_datetime(frame.opened).dt.strftime(form)))


def grouped(frame, gap):
    return frame.assign(amount=[f"{n:,}".replace(",", gap) for n in frame.amount])


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


NOTES = pd.DataFrame({"About": ["Exported in May"]})
SAME = {
    "clean.csv": text,
    "tabs.tsv": lambda f: text(f, sep="\t"),
    "decimal commas.csv": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas.csv": lambda f: text(f, decimal=",", quoting=csv.QUOTE_ALL),
    "bom.csv": lambda f: text(f, lineterminator="\r\n").encode("utf-8-sig"),
    "unicode.txt": lambda f: text(f, sep="\t").encode("utf-16"),
    "decomposed accents.csv": lambda f: unicodedata.normalize("NFD", text(f)),
    "title.csv": lambda f: "Applicants\nTarget:,outcome\n\n" + text(f),
    "sep line.csv": lambda f: "sep=;\n" + text(f, sep=";"),
    "empty rows.csv": lambda f: text(f).replace("\n", "\n,,,,,,,,\n\n", 2),
    "trailing separator.csv": lambda f: text(f).replace("\n", ",\n"),
    "joined.csv": lambda f: text(f[:3]) + text(f[3:]),
    "index.csv": lambda f: f.to_csv(),
    "reordered.csv": lambda f: text(f.assign(remark="seen").iloc[:, ::-1]),
    "header case.csv": lambda f: text(f.rename(columns=lambda name: f" {name.upper()} ")),
    "category case.csv": lambda f: text(f.assign(city=" " + f.city.str.upper())),
    "label case.csv": lambda f: text(f).replace("bad", "BAD", 1),
    "yes and no.csv": lambda f: text(f.assign(owner=f.owner.map({True: "Yes", False: "no"}))),
    "codes with points.csv": lambda f: text(f.astype({"plan": float})),
    "question marks.csv": lambda f: text(f, na_rep="?"),
    "thousands spaces.csv": lambda f: text(grouped(f, "\u00a0")),
    "day first.csv": lambda f: dated(f, "%d/%m/%Y"),
    "month first.csv": lambda f: dated(f, "%m/%d/%Y"),
    "month names.csv": lambda f: dated(f, "%d %b %Y"),
    "book.XLSX": lambda f: workbook(data=f.assign(opened=pd.to_datetime(f.opened))),
    "later sheet.xlsx": lambda f: workbook(notes=NOTES, data=f),
    "table.parquet": lambda f: f.to_parquet(),
    "indexed.parquet": lambda f: f.set_index("id").to_parquet(),
    "lines.jsonl": lambda f: f.to_json(orient="records", lines=True),
    "records.json": lambda f: f.to_json(orient="records"),
}
REFUSED = {
    "text.csv": (lambda f: text(f).replace("980.25", "ca. 980"), "row 4: column 'income': 'ca."),
    "infinite.csv": (lambda f: text(f).replace("980.25", "inf"), "row 4: column 'income'"),
    "underscore.csv": (lambda f: text(f).replace("1169", "1_169"), "row 2: column 'amount'"),
    "currency.csv": (lambda f: text(f.assign(age="$" + f.age.astype(str))), "is not a number"),
    "commas.csv": (lambda f: text(grouped(f, ",")), "'1,169' could be 1.169 or 1169"),
    "points.csv": (lambda f: text(grouped(f, "."), sep=";"), "'1.169' could be 1.169 or 1169"),
    "dates.csv": (lambda f: dated(f[:1], "%d/%m/%Y"), "could be 2024-01-02 or 2024-02-01"),
    "bad date.csv": (lambda f: text(f).replace("11-30", "11-31"), "row 5: column 'opened'"),
    "long row.csv": (lambda f: text(f).replace("980.25", "980,25"), "row 4: it has 10 cells"),
    "short row.csv": (lambda f: text(f).replace("980.25,", ""), "row 4: it has 8 cells"),
    "total.csv": (lambda f: text(f) + "Total,,22425,,,,,,\n", "row 8: 'Total' starts a total"),
    "note.csv": (lambda f: text(f) + "Source: the bank,,,,,,,,\n", "row 8: 'Source"),
    "rounded id.csv": (lambda f: text(f).replace("007", "1.2E+15"), "row 2: the id .* lost digits"),
    "no header.csv": (lambda f: text(f, header=False), "has no header"),
    "no rows.csv": (lambda f: text(f[:0]), "has no rows"),
    "empty.csv": (lambda f: "", "is empty"),
    "twice.csv": (lambda f: text(pd.concat([f, f.age], axis=1)), "'age' appears 2 times"),
    "binary.csv": (lambda f: f.to_parquet(), "CSV UTF-8"),
    "broken.xlsx": (text, "cannot be read as a workbook"),
    "broken.parquet": (text, "not a whole Parquet file"),
    "broken.json": (text, "is not JSON"),
    "broken.jsonl": (text, "row 1: it is not one complete record"),
    "sheet.xlsx": (lambda f: workbook(a=NOTES, b=f.assign(age="3%")), "sheet 'b', row 4: column"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(name, people, hints, schema, expected, save):
    save(SAME[name](people), name)
    training = read_training(name, target="outcome", id_column="id", hints=hints)
    assert instances(training.frame, training.columns) == expected
    assert training.frame.dtypes.to_dict() == people[hints.features].dtypes.to_dict()
    assert training.labels == list(people.outcome)
    assert training.subjects == list(people.id)
    rows = list(read_rows(name, schema, "id"))
    assert repr([row.instance for row in rows]) == repr(expected)  # 1 is neither 1.0 nor True
    assert [row.subject for row in rows] == list(people.id)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_cause(name, people, hints, schema, save):
    write, message = REFUSED[name]
    save(write(people), name)
    for known in (hints, Hints()):
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_training(name, target="outcome", id_column="id", hints=known)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        raise next(row.error for row in read_rows(name, schema, "id") if row.error)


@pytest.mark.parametrize("name", ["unicode.txt", "lines.jsonl"])
def test_standard_input(name, people, schema, expected, monkeypatch):
    contents = SAME[name](people)
    contents = contents.encode() if isinstance(contents, str) else contents
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(contents)))
    rows = list(read_rows("-", schema, "id"))
    assert [row.instance for row in rows] == expected
    assert rows[0].place.startswith("standard input, row ")


@pytest.mark.parametrize(
    ("city", "encoding"),
    [("Zürich", "cp1252"), ("Łódź", "cp1250"), ("東京", "shift_jis"), ("Oslo", "utf-16-le")],
)
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
def test_another_encoding_is_refused_until_it_is_named(city, encoding, name, save):
    frame = pd.DataFrame({"age": [40, 31], "city": ["Oslo", city]})
    lines = frame.to_json(orient="records", lines=name == "t.jsonl", force_ascii=False)
    save((text(frame) if name == "t.csv" else lines).encode(encoding), name)
    with pytest.raises(InputError, match=f"{name}.* is not utf-8 text.*--encoding"):
        reference(name)
    assert list(reference(name, encoding=encoding).frame.city) == ["Oslo", city]


def test_a_byte_order_mark_outranks_the_option(save):
    path = save("n,city\n1,Zürich\n".encode("utf-8-sig"))
    assert reference(path, encoding="cp1252").frame.to_dict("list") == {
        "n": [1],
        "city": ["Zürich"],
    }


@pytest.mark.parametrize("option", [{"encoding": "windows"}, {"encoding": "hex"}, {"decimal": ";"}])
def test_a_wrong_option_is_named(option, save):
    with pytest.raises(InputError, match=next(iter(option))):
        reference(save("n\n1\n"), **option)


@pytest.mark.parametrize("separator", ",;")
def test_points_that_could_set_thousands_apart_need_the_decimal_mark(separator, save):
    path = save("age,amount\n31,1.169\n45,5.951\n".replace(",", separator))
    with pytest.raises(InputError, match=r"row 2: column 'amount': '1\.169' could be.*--decimal"):
        reference(path)
    assert list(reference(path, decimal=".").frame.amount) == [1.169, 5.951]
    table = reference(path, decimal=",")
    assert list(table.frame.amount) == [1169, 5951]
    asked = reads_tables(read_rows)(path, Schema.from_frame(table.frame), None, decimal=",")
    assert [row.instance["amount"] for row in asked] == [1169, 5951]


def test_decimal_points_elsewhere_settle_three_decimals(save):
    assert list(reference(save("a,b\n1.169,0.5\n5.951,2\n")).frame.a) == [1.169, 5.951]


def test_what_is_not_a_file(schema, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_rows(tmp_path, schema, None)
    with pytest.raises(InputError, match="there is no file"):
        read_rows(tmp_path / "gone.xlsx", schema, None)
    with pytest.raises(InputError, match="is not a table"):
        read_rows(7, schema, None)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("t.xlsx", "python_calamine", "excel"), ("t.parquet", "pyarrow.parquet", "parquet")],
)
def test_a_missing_extra_is_named(name, module, extra, schema, save, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=extra):
        read_rows(save("", name), schema, None)


@pytest.mark.parametrize("last", ['"a, b"', '"a"', "Zürich"])
def test_late_quotes_and_accents_are_read(last, save):
    path = save("n,c\n" + f"1,{'a' * 99}\n" * 5000 + f"1,{last}")
    assert reference(path).frame.c.iloc[-1] == last.strip('"')


def test_a_late_byte_of_another_encoding_is_placed(save):
    path = save(("n,c\n" + f"1,{'a' * 99}\n" * 5000 + "1,Zürich").encode("cp1252"))
    with pytest.raises(InputError, match="row 5002: the byte 0xfc"):
        reference(path)


@pytest.mark.parametrize("cell", ["'a'", "O'Brien", "C:\\x\\", "a;b;c", '5"', "12:30:00", "a|b"])
def test_punctuation_in_a_cell_stays_in_it(cell, save):
    frame = pd.DataFrame({"age": [31, 45, 27], "c": cell})
    assert list(reference(save(text(frame))).frame.c) == [cell] * 3
