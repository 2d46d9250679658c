"""What each erasure removed. It is read from the ledger, so no event can make up an erasure."""

from bisect import bisect_left
from functools import cache

from sqlalchemy import Connection

from cbr_xai.store import direct, ledger
from cbr_xai.store.entries import Loss

_ERASURES = "SELECT position, erased FROM ledger WHERE kind = 'erasure' ORDER BY position"
_TOUCHED = (
    "SELECT position, kind, last_record, last_problem, last_feedback FROM ledger "
    "WHERE position BETWEEN ? AND ?"
)


def losses(connection: Connection) -> list[Loss]:
    @cache
    def last_row(position: int) -> int:
        return int(ledger.head(connection, position)["last_row"])

    found = []
    for position, erased in direct.fetch(connection, _ERASURES):
        records = {number for run in ledger.erased_runs(erased, "records") for number in run}
        loss, earlier = Loss(position, records, set(), set(), set()), range(1, position)
        for run in ledger.erased_runs(erased, "rows"):
            ends = (bisect_left(earlier, row, key=last_row) + 1 for row in (run[0], run[-1]))
            for at, kind, record, problem, feedback in direct.fetch(connection, _TOUCHED, *ends):
                if kind == "record" and record not in records:
                    loss.redacted.add(record)
                elif kind == "problem":
                    loss.problems.add(problem)
                elif feedback == at:
                    loss.feedback.add(at)
        found.append(loss)
    return found
