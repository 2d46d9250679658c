"""Ways to reach behind a case base, and the bodies of the tests' child processes."""

import itertools
import multiprocessing
import os
import resource
import signal
from contextlib import closing, contextmanager

from sqlalchemy import Engine, event, text

from cbr_xai.errors import CaseBaseError
from cbr_xai.store import tables
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.database import Database
from cbr_xai.store.entries import IndexEntry
from tests.sample_records import SPEC, make_reference, make_retention, make_vector

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pytest", "alembic.command", "psycopg", __name__])


def sql(location, statement, **values):
    with closing(Database(location)) as database, database.connect() as connection:
        result = connection.execute(text(statement), values)
        return result.all() if result.returns_rows else None


def unguard(location):
    """Drop the triggers, as the owner of the database can."""
    if location.startswith("postgres"):
        sql(location, "DROP FUNCTION casebase_refuse CASCADE")
    else:
        for name in [
            *(f"{table}_no_update" for table in tables.metadata.tables),
            "ledger_no_delete",
        ]:
            sql(location, f"DROP TRIGGER {name}")


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fill(base):
    base.retain([make_retention(n, blobs={f"image-{n}": bytes([n] * 9)}) for n in range(4)])
    base.log("feedback", {"useful": True}, record=1)
    base.log("prune", {}, record=3, remove=[3])
    base.erase(record=2)
    base.register(SPEC, [make_reference(0)])


def contents(location):
    """What a reader finds after a fault, apart from times and hashes. It must verify."""
    try:
        base = CaseBase.open(location)
    except CaseBaseError as error:
        assert "There is no case base" in str(error)
        return None
    with base:
        assert base.verify().problem is None
        records = [record | {"created": ""} for record in base.records()]
        kinds = [found.kind for found in base.events()]
        return base.snapshot(), records, kinds, base.members(1), base.references(1)


def prepare(location, operation):
    if operation != "create":
        with CaseBase.create(location, SPEC, [make_reference(0, seed=0)]) as base:
            base.retain([make_retention(0), make_retention(1, learned=False)])


def perform(location, operation):
    if operation == "create":
        CaseBase.create(location, SPEC, [make_reference()], {"image": b"pixels"}).close()
        return
    with CaseBase.open(location) as base:
        if operation == "retain":
            base.retain([make_retention(n, blobs={"image": b"pixels"}) for n in (0, 2, 3)])
        elif operation == "log":
            base.log("feedback", {}, 1, add={2: IndexEntry("bad", make_vector())}, remove=[1])
        elif operation == "register":
            base.register(SPEC, [make_reference()], {"image": b"pixels"})
        else:
            base.erase("A-0")


@contextmanager
def before_each_write(action):
    """Call ``action(n)`` before the nth statement that writes, or commit of one."""
    numbers, wrote = itertools.count(1), []

    def statement(connection, cursor, words, *rest):
        if words.split()[0] in ("BEGIN", "CREATE", "INSERT", "DELETE", "VACUUM"):
            wrote.append(words)
            action(next(numbers))

    def commit(connection):
        if wrote:
            wrote.clear()
            action(next(numbers))

    hooks = [(Engine, "before_cursor_execute", statement), (Engine, "commit", commit)]
    for hook in hooks:
        event.listen(*hook)
    try:
        yield
    finally:
        for hook in hooks:
            event.remove(*hook)


def run(target, *arguments):
    child = PROCESSES.Process(target=target, args=arguments)
    child.start()
    child.join()
    return child.exitcode


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def perform_until_killed(location, operation, boundary):
    with before_each_write(lambda number: number == boundary and die()):
        perform(location, operation)


def retain_then_die(location):
    base = CaseBase.open(location)
    base.retain([make_retention(7)])
    die()


def perform_with_little_room(location, operation, size, fatal):
    """The system refuses to let a file grow past ``size``, or kills the writer in that write."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    try:
        perform(location, operation)
    except CaseBaseError as error:
        os._exit(2 if "free space" in str(error) else 1)
    os._exit(0)


def write_many(location, writer, barrier):
    with CaseBase.open(location) as base:
        barrier.wait()
        for number in range(10):
            base.retain([make_retention(100 * writer + number)])
            base.retain([make_retention(number)])  # every writer asks this one too


def create_at_once(location, barrier):
    barrier.wait()
    try:
        perform(location, "create")
    except CaseBaseError:
        os._exit(2)


def audit_without_privilege(location, checkpoint):
    from cbr_xai.store import index  # noqa: F401 (the code may be out of reach afterwards)

    query = make_vector(0)[None]
    if os.getuid() == 0:
        os.setuid(65534)
    with CaseBase.open(location) as base:
        assert base.verify(checkpoint).ok
        assert base.nearest(1, "bad", query, 1, base.snapshot().state) == [[1]]
        try:
            base.log("feedback", {})
        except CaseBaseError as error:
            os._exit(0 if "read-only" in str(error) else 1)
    os._exit(1)
