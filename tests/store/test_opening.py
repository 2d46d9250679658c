import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import make_url

from cbr_xai.errors import CaseBaseError, InputError, MissingExtraError
from cbr_xai.store import tables
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.database import Database
from cbr_xai.store.location import resolve
from tests.sample_records import SPEC, make_retention
from tests.store import support
from tests.store.support import contents, files_of, prepare, sql

SCRIPTS = ScriptDirectory(str(files("cbr_xai.migrations")))


def test_the_default_location(monkeypatch):
    monkeypatch.delenv("CBR_XAI_CASEBASE", raising=False)
    assert resolve(None) == "casebase"
    monkeypatch.setenv("CBR_XAI_CASEBASE", "postgresql://localhost/cases")
    assert resolve(None) == "postgresql://localhost/cases"
    assert resolve(Path("~/mine")) == str(Path.home() / "mine")


def test_opening_nothing_creates_nothing(location, folder):
    CaseBase.ensure_absent(location)
    with pytest.raises(CaseBaseError, match=r"no case base at .*cbr-xai init"):
        CaseBase.open(location)
    assert not folder.exists()


def test_an_existing_case_base_is_never_overwritten(full, location):
    old = contents(location)
    for attempt in (CaseBase.ensure_absent, full.copy_to, lambda at: CaseBase.create(at, {}, [])):
        with pytest.raises(CaseBaseError, match="already a case base"):
            attempt(location)
    assert contents(location) == old


def test_only_the_owner_can_read_a_new_case_base(tmp_path):
    folder = tmp_path / "100% odd? #name"
    folder.mkdir(mode=0o755)
    (folder / "README.md").write_text("About this folder")
    with CaseBase.create(folder, SPEC, []) as base:
        base.retain([make_retention()])
        modes = {path.stat().st_mode & 0o777 for path in folder.glob("cases.db*")}
    assert (folder.stat().st_mode & 0o777, modes) == (0o700, {0o600})
    assert (folder / "README.md").read_text() == "About this folder"


def test_a_folder_with_other_uses_keeps_its_permissions(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "train.csv").touch()
    CaseBase.create(tmp_path, SPEC, []).close()
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    with pytest.raises(CaseBaseError, match="Check the location"):
        CaseBase.create(tmp_path / "train.csv", SPEC, [])


def test_another_database_is_not_taken_for_a_case_base(location, folder):
    folder.mkdir()
    (folder / "cases.db").touch()
    sql(location, "CREATE TABLE orders (id INTEGER)")
    with pytest.raises(CaseBaseError, match="not a case base"):
        CaseBase.open(location)
    with pytest.raises(CaseBaseError, match="other tables"):
        CaseBase.create(location, SPEC, [])


@pytest.mark.parametrize("spoil", [lambda data: b"text" * 500, lambda data: data[:5000]])
def test_a_damaged_file_is_named_and_left_alone(folder, spoil):
    prepare(folder, "retain")
    file = folder / "cases.db"
    file.write_bytes(spoil(file.read_bytes()))
    old = file.read_bytes()
    for attempt in (CaseBase.open, lambda at: CaseBase.create(at, SPEC, [])):
        with pytest.raises(CaseBaseError, match="is damaged"):
            attempt(folder)
    assert file.read_bytes() == old


def test_a_missing_table_is_named(base, location):
    sql(location, "DROP TABLE events")
    with pytest.raises(CaseBaseError, match=r"damaged.*events"):
        CaseBase.open(location)


def test_a_newer_schema_is_refused_and_not_modified(location, folder):
    prepare(location, "retain")
    sql(location, "UPDATE casebase_version SET version_num = '9999'")
    old = files_of(folder)
    with pytest.raises(CaseBaseError, match=r"newer schema.*Update the cbr-xai package"):
        CaseBase.open(location)
    assert files_of(folder) == old
    assert sql(location, "SELECT * FROM casebase_version") == [("9999",)]


def test_the_tables_match_the_migrations(base, location):
    assert tuple(s.revision for s in SCRIPTS.walk_revisions()) == tables.REVISIONS[::-1]
    with closing(Database(location)) as database, database.connect() as connection:
        options = {"version_table": tables.VERSION_TABLE}
        options["include_name"] = lambda name, *_: name != tables.SAVED_INDEX
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.parametrize("revision", tables.REVISIONS[:-1])
def test_a_case_base_of_every_earlier_revision_still_verifies_and_grows(folder, revision):
    dump = (Path(__file__).parent / f"revision_{revision}.sql").read_text()
    checkpoint = dump.splitlines()[0].split()[-1]
    folder.mkdir()
    with closing(sqlite3.connect(folder / "cases.db")) as connection:
        connection.executescript(dump)
    with CaseBase.open(folder) as base:
        assert base.get(1)["subject"] == "A-0"
        base.retain([make_retention(9, state=base.snapshot().state)])
        assert base.verify(checkpoint).ok


def test_reading_changes_no_file(folder):
    prepare(folder, "retain")
    old = files_of(folder)
    assert contents(folder)
    assert files_of(folder) == old


@pytest.mark.parametrize("copied_while_open", [False, True])
def test_a_read_only_copy_opens_and_verifies(folder, copied_while_open):
    with tempfile.TemporaryDirectory() as place, CaseBase.create(folder, SPEC, []) as base:
        support.fill(base)
        checkpoint = base.checkpoint()
        if not copied_while_open:
            base.close()
        shutil.copytree(folder, place, dirs_exist_ok=True)
        for path in Path(place).iterdir():
            path.chmod(0o444)
        Path(place).chmod(0o555)
        assert support.run(support.audit_without_privilege, place, checkpoint) == 0


def test_reading_and_verifying_import_nothing_heavy(folder):
    prepare(folder, "retain")
    script = (
        "import sys; from cbr_xai.store.casebase import CaseBase\n"
        "base = CaseBase.open(None); assert base.verify().ok and list(base.records())\n"
        "print(*{'alembic', 'numpy', 'faiss', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    environment = os.environ | {"CBR_XAI_CASEBASE": str(folder)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b""


def test_a_copy_to_postgres_and_back_keeps_the_ledger(folder, tmp_path, new_postgres):
    server = new_postgres()
    with CaseBase.create(folder, SPEC, []) as base:
        support.fill(base)
        checkpoint = base.checkpoint()
        base.copy_to(server)
    assert contents(server) == contents(folder)
    with CaseBase.open(server) as shared:
        assert shared.retain([make_retention(9, problem=2, state=99)])[0]["id"] == 5
        shared.copy_to(tmp_path / "back")
    with CaseBase.open(tmp_path / "back") as back:
        assert (back.verify(checkpoint).ok, back.blob("image-3")) == (True, bytes([3] * 9))


def test_a_password_is_never_shown(new_postgres):
    url = make_url(new_postgres())
    with CaseBase.create(url.render_as_string(hide_password=False), SPEC, []) as base:
        assert ":***@" in base.location or not url.password
    url = url.set(database="not_there")
    for wrong in (url.set(password="hunter2"), url.update_query_dict({"password": "hunter2"})):
        with pytest.raises(CaseBaseError, match="not_there") as caught:
            CaseBase.open(wrong.render_as_string(hide_password=False))
        assert "hunter2" not in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@localhost/cases",
        "postgresql://me:a@hunter2@localhost/cases",
        "postgresql://me:hunter2",
        Path("postgresql://me:hunter2@localhost/cases"),
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(InputError, match="a folder or a URL") as caught:
        Database(url)
    assert "hunter2" not in str(caught.value)


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtraError, match=r"\[postgres\]"):
        Database("postgresql://localhost/cases")
