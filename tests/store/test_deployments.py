"""PostgreSQL as administrators set it up, and SQLite for a reader who cannot write."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import make_url

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.store import tables, verification
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.database import Database
from tests.sample_records import SPEC, make_retention
from tests.store.support import fill, sql


def changed(location, query=None, **parts):
    url = make_url(location).set(**parts)
    return (url if query is None else url.set(query=query)).render_as_string(hide_password=False)


def schema_of(location):
    return sql(location, "SELECT current_schema()")[0][0]


def administer(location, right, statement):
    if not sql(location, f"SELECT rol{right} FROM pg_roles WHERE rolname = current_user")[0][0]:
        pytest.skip(f"needs a role with {right.upper()}, which .ci/postgres makes")
    sql(location, statement)


def test_an_erasure_behind_a_reader_blocks_nobody_and_can_be_finished(new_postgres, monkeypatch):
    location = new_postgres()
    with CaseBase.create(location, SPEC, []) as base, closing(Database(location)) as other:
        base.retain([make_retention(0), make_retention(1)])

        def answer_meanwhile(_):
            clock.monotonic = lambda: float("inf")
            base.retain([make_retention(2, state=9)])

        clock = SimpleNamespace(sleep=answer_meanwhile, monotonic=lambda: 0.0)
        with other.reading() as reader:
            reader.exec_driver_sql("SELECT count(*) FROM instances")
            monkeypatch.setattr("cbr_xai.store.backends.time", clock)
            with pytest.raises(CaseBaseError, match=r"table instances.*Repeat the erasure"):
                base.erase("A-0")
        monkeypatch.undo()
        file = "SELECT pg_relation_filenode('instances')"
        before = sql(location, file)
        with pytest.raises(InputError, match="holds nothing"):
            base.erase("A-0")
        assert sql(location, file) != before
        assert [line["id"] for line in base.headlines()] == [2, 3] and base.verify().ok


def test_writers_take_turns_whatever_their_first_schema(new_postgres):
    location, own = new_postgres(), new_postgres()
    path = f"-csearch_path={schema_of(own)},{schema_of(location)}"
    with (
        CaseBase.create(location, SPEC, []) as first,
        CaseBase.open(changed(location, {"options": path})) as second,
        ThreadPoolExecutor(2) as pool,
    ):
        list(pool.map(lambda base: [base.log("repeat", {}) for _ in range(30)], [first, second]))
        assert (first.verify().ok, first.snapshot().state) == (True, 61)


def test_a_server_that_shortens_numbers_still_verifies(new_postgres):
    location = new_postgres()
    options = f"-csearch_path={schema_of(location)} -cextra_float_digits=0"
    with CaseBase.create(changed(location, {"options": options}), SPEC, []) as base:
        fill(base)
        assert base.verify().problem is None


def test_a_database_without_an_encoding(new_postgres):
    server, name = new_postgres(), f"test_{uuid.uuid4().hex}"
    options = "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0"
    administer(server, "createdb", f"CREATE DATABASE {name} {options}")
    try:
        with CaseBase.create(changed(server, {}, database=name), SPEC, []) as base:
            base.retain([make_retention(subject="Søren 🙂")])
            assert (base.get(1)["subject"], base.verify().ok) == ("Søren 🙂", True)
    finally:
        sql(server, f"DROP DATABASE {name}")


def test_an_upgrade_keeps_the_schema_and_every_roles_rights(new_postgres, monkeypatch):
    location, own, role = new_postgres(), new_postgres(), f"test_{uuid.uuid4().hex}"
    administer(location, "createrole", f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    schema, clerk = schema_of(location), changed(location, username=role, password=role)
    try:
        monkeypatch.setattr("cbr_xai.store.ledger.METHOD", 0)  # so the ledger names no method
        CaseBase.create(location, SPEC, []).close()
        monkeypatch.undo()
        sql(location, "DROP TABLE details, methods, saved_index")
        sql(location, "UPDATE casebase_version SET version_num = '0001'")
        sql(location, f"GRANT USAGE ON SCHEMA {schema} TO {role}")
        sql(location, f"GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA {schema} TO {role}")
        with CaseBase.open(clerk) as base:
            assert base.verify().ok
            with pytest.raises(CaseBaseError, match="owner"):
                base.retain([make_retention()])
            path = f"-csearch_path={schema_of(own)},{schema}"
            CaseBase.open(changed(location, {"options": path})).close()
            assert base.retain([make_retention()]) == [base.get(1)] and base.verify().ok
    finally:
        sql(location, f"REVOKE ALL ON ALL TABLES IN SCHEMA {schema} FROM {role}")
        sql(location, f"REVOKE ALL ON SCHEMA {schema} FROM {role}")
        sql(location, f"DROP ROLE {role}")


@pytest.fixture
def pooled(new_postgres, tmp_path):
    """A PgBouncer of our own in transaction mode, with one connection to the server."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("needs PgBouncer, which .ci/postgres installs")
    location = new_postgres()
    url = make_url(location)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    password = f"password={url.password}" if url.password else ""
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\ncases = host={url.host} port={url.port or 5432} dbname={url.database} "
        f"user={url.username} {password} connect_query='SET search_path = {schema_of(location)}'\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
    )
    user = ["--user", "nobody"] if os.getuid() == 0 else []
    with subprocess.Popen([program, "--quiet", *user, tmp_path / "pgbouncer.ini"]) as pooler:
        try:
            while pooler.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"postgresql://{url.username}@127.0.0.1:{port}/cases"
        finally:
            pooler.kill()


def test_a_pooler_in_transaction_mode(pooled):
    CaseBase.create(pooled, SPEC, []).close()
    for first in (0, 8):
        with CaseBase.open(pooled) as base:
            for number in range(first, first + 8):
                base.retain([make_retention(number)])
    with CaseBase.open(pooled) as base:
        base.erase("A-3")
        assert (base.verify().ok, base.count()) == (True, 15)


@pytest.fixture
def reader(monkeypatch):
    """Opens a folder as one who cannot write to it. Root may write anywhere, so this pretends."""

    def opened(folder):
        with monkeypatch.context() as patch:
            patch.setattr("os.access", lambda path, mode: mode != os.W_OK)
            base = CaseBase.open(folder)
        base._database.backend._writable = lambda: False
        return base

    return opened


def write(folder, seeds):
    with CaseBase.open(folder) as base:
        base.retain([make_retention(seed) for seed in seeds])


def test_a_reader_who_cannot_write_sees_later_records(folder, reader):
    CaseBase.create(folder, SPEC, []).close()
    write(folder, range(3))
    with reader(folder) as base:
        assert base.count() == base.verify().records == 3
        write(folder, range(3, 40))
        assert (base.count(), base.verify().problem) == (40, None)


def test_a_write_in_the_middle_of_such_a_verification_is_no_damage(folder, reader, monkeypatch):
    CaseBase.create(folder, SPEC, []).close()
    write(folder, range(3))
    scan, pending = verification.scan, [range(3, 40)]

    def interrupted(connection, table):
        if table is tables.details and pending:
            write(folder, pending.pop())
        return scan(connection, table)

    monkeypatch.setattr(verification, "scan", interrupted)
    with reader(folder) as base:
        verdict = base.verify()
    assert (verdict.problem, verdict.records) == (None, 40)


def test_a_read_only_copy_with_its_log_but_no_index_file(folder, tmp_path, reader):
    with CaseBase.create(folder, SPEC, []) as base:
        fill(base)
        base.retain([make_retention(9, problem=2, state=9)])
        copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
        checkpoint = base.checkpoint()
    before = {path: path.read_bytes() for path in copy.iterdir()}
    with reader(copy) as base:
        assert base.verify(checkpoint).problem is None
    assert {path: path.read_bytes() for path in copy.iterdir()} == before
