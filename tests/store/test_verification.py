import re
from contextlib import contextmanager

import pytest
from sqlalchemy import delete, insert, select, update

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.store import ledger, tables
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.database import Database
from tests.sample_records import SPEC, make_retention
from tests.store.support import fill, sql, unguard

TABLES = list(tables.metadata.tables.values())


@pytest.fixture
def database(full, location):
    unguard(location)
    found = Database(location)
    yield found
    found.close()


def rows_of(database, table):
    return [row._asdict() for row in database.fetch(select(table).order_by(table.c[0]))]


def execute(database, *statements):
    with database.writing() as connection:
        for statement in statements:
            connection.execute(statement)


@contextmanager
def replaced(database, table, rows):
    """The table holds other rows for a while."""
    original = rows_of(database, table)
    execute(database, delete(table), *(insert(table).values(row) for row in rows))
    yield
    execute(database, delete(table), insert(table).values(original))


def problem_with(base, database, table, rows):
    with replaced(database, table, rows):
        verdict = base.verify()
    assert not verdict.ok
    return verdict.problem


def name(table, row):
    if table is tables.ledger:
        return f"Ledger entry {row['position']} "
    return f"Row {row['id']} of {table.name} "


def altered(value):
    if value is None:
        return "{}"
    return value + {str: " ", bytes: b" ", int: 1000, float: 1e-12}[type(value)]


def test_a_sound_case_base_verifies(full):
    verdict = full.verify(full.checkpoint())
    assert (verdict.ok, verdict.entries, verdict.records, verdict.erasures) == (True, 9, 3, 1)
    assert (verdict.problem, verdict.checkpoint) == (None, full.checkpoint())
    assert re.fullmatch("9:[0-9a-f]{64}", verdict.checkpoint)


def test_a_change_to_any_column_of_any_table_is_named(full, database):
    for table in TABLES:
        first, *rest = rows_of(database, table)
        for column, value in first.items():
            rows = [first | {column: altered(value)}, *rest]
            assert problem_with(full, database, table, rows).startswith(name(table, first)), column
    assert full.verify().ok


def test_dropped_inserted_and_reordered_rows_are_named(full, database):
    for table in TABLES:
        first, *others = rows = rows_of(database, table)
        key = table.c[0].name
        dropped = problem_with(full, database, table, rows[1:])
        assert dropped.startswith(name(table, first)) and "missing" in dropped
        for second in others[:1]:
            swapped = [first | {key: second[key]}, second | {key: first[key]}, *others[1:]]
            assert problem_with(full, database, table, swapped).startswith(name(table, first))
        for number in (-1, 10 if table is tables.ledger else 5000):
            extra = first | {c.name: altered(first[c.name]) for c in table.c if c.unique}
            extra[key] = number
            inserted = problem_with(full, database, table, [*rows, extra])
            assert inserted.startswith(name(table, extra)) and "inserted" in inserted


def test_a_row_under_another_tables_id_is_named(full, database):
    rows = rows_of(database, tables.events)
    for number in (1, rows_of(database, tables.blobs)[0]["id"]):
        problem = problem_with(full, database, tables.events, [*rows, rows[0] | {"id": number}])
        assert problem.startswith(f"Row {number} of events was inserted")


def test_the_first_of_several_faults_is_named_with_its_record(full, database):
    execute(
        database,
        update(tables.predictions).where(tables.predictions.c.record == 4).values(score=0.1),
        update(tables.attributions).where(tables.attributions.c.record == 3).values(body="{"),
    )
    assert "of attributions (ledger entry 4, record 3) was altered" in full.verify().problem
    with pytest.raises(CaseBaseError, match="audit verify"):
        full.get(3)


def test_an_erased_row_cannot_come_back(full, database):
    row = rows_of(database, tables.attributions)[0]
    full.erase(record=1)
    execute(database, insert(tables.attributions).values(row))
    assert "inserted" in full.verify().problem


def test_a_deletion_cannot_hide_in_an_ordinary_entry(full, database):
    row = rows_of(database, tables.attributions)[0]
    named = {"rows": [[row["id"], row["id"]]], "records": []}
    with database.writing() as connection:
        connection.execute(delete(tables.attributions).where(tables.attributions.c.id == row["id"]))
        appender = ledger.Appender(connection)
        with appender.entry("event", named):
            pass
        appender.flush()
    assert "is missing" in full.verify().problem


def test_an_entry_with_a_right_hash_and_wrong_counters_is_named(full, database):
    with database.writing() as connection:
        appender = ledger.Appender(connection)
        with appender.entry("event"):
            appender.head["last_problem"] = 1
        appender.flush()
    assert full.verify().problem.startswith("Ledger entry 10 does not follow")


def test_truncation_fails_against_a_checkpoint(full, database):
    earlier, last_row = full.checkpoint(), rows_of(database, tables.ledger)[-1]["last_row"]
    full.retain([make_retention(8, problem=2, state=9)])
    later = full.checkpoint()
    assert full.verify(earlier).ok
    execute(database, delete(tables.ledger).where(tables.ledger.c.position == 10))
    assert "inserted" in full.verify().problem
    execute(database, *(delete(table).where(table.c.id > last_row) for table in tables.LISTED))
    assert full.verify().ok
    assert "truncated" in full.verify(later).problem
    execute(database, *(delete(table) for table in TABLES))
    assert not full.verify().ok


def test_a_full_rewrite_fails_against_a_checkpoint(full, tmp_path):
    with CaseBase.create(tmp_path / "rewritten", SPEC, full.references(1)) as rewritten:
        fill(rewritten)
        assert rewritten.verify().ok
        assert "rewritten" in rewritten.verify(full.checkpoint()).problem


@pytest.mark.parametrize("text", ["", "9", "9:abc", "0:" + "a" * 64])
def test_a_malformed_checkpoint_is_bad_input(folder, text):
    with CaseBase.create(folder, SPEC, []) as base, pytest.raises(InputError, match="colon"):
        base.verify(text)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE instances SET subject = CAST(subject AS BLOB)",
        "UPDATE instances SET subject = CAST(x'ff' AS TEXT)",
        "UPDATE predictions SET learned = 2",
        "UPDATE predictions SET score = 'high'",
        "UPDATE blobs SET content = 7",
    ],
)
def test_values_of_the_wrong_type_are_found_in_sqlite(folder, change):
    with CaseBase.create(folder, SPEC, []) as base:
        fill(base)
        unguard(str(folder))
        sql(folder, change)
        assert not base.verify().ok


def test_a_changed_sql_index_is_found_in_sqlite(folder):
    with CaseBase.create(folder, SPEC, []) as base:
        fill(base)
    ((page,),) = sql(folder, "SELECT rootpage FROM sqlite_master WHERE name='ix_instances_subject'")
    ((size,),) = sql(folder, "PRAGMA page_size")
    data = bytearray((folder / "cases.db").read_bytes())
    data[data.index(b"A-3", (page - 1) * size) + 2] = ord("4")
    (folder / "cases.db").write_bytes(data)
    with CaseBase.open(folder) as base:
        assert "ix_instances_subject" in base.verify().problem
