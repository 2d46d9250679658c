"""Many callers at once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from cbr_xai.store.casebase import CaseBase


@contextmanager
def held(server, questions):
    """Send the questions while the engine is kept busy. Gives their futures once all wait."""
    release = threading.Event()
    server.service.answering.submit(release.wait)
    with ThreadPoolExecutor(len(questions)) as pool:
        try:
            replies = [pool.submit(server.explain, **question) for question in questions]
            for _ in range(1000):
                if f"open_requests {len(questions)}.0" in server.http.get("/metrics").text:
                    break
                time.sleep(0.01)
            yield replies
        finally:
            release.set()


def test_waiting_requests_share_commits_and_overload_is_shed(start, place, model, rows):
    server = start(place, model, queue=8)
    questions = [{"row": row, "subject": f"S-{n}"} for n, row in enumerate(rows[:8])]
    with held(server, questions) as replies:
        shed = server.explain(rows[9])
        assert (shed.status_code, shed.headers["retry-after"]) == (429, "1")
        assert server.http.get("/healthz").status_code == 200
    records = [reply.result().json() for reply in replies]
    assert [{"row": r["instance"], "subject": r["subject"]} for r in records] == questions
    assert len({record["state"] for record in records}) <= 2
    assert server.explain(rows[9]).status_code == 200


def test_a_fault_that_one_request_causes_reaches_no_other(server, rows, monkeypatch):
    explain_each = server.service.engine.explain_each

    def faulty(asked):
        assert all(question["subject"] != "S-3" for question in asked)
        return explain_each(asked)

    monkeypatch.setattr(server.service.engine, "explain_each", faulty)
    with held(server, [{"row": rows[n], "subject": f"S-{n}"} for n in range(5)]) as replies:
        pass
    assert [reply.result().status_code for reply in replies] == [200, 200, 200, 500, 200]


def test_two_servers_on_one_postgresql_record_each_question_once(
    new_postgres, start, original, model, rows
):
    with CaseBase.open(original) as store:
        store.copy_to(place := new_postgres())
    servers = start(place, model), start(place, model)
    asked = [(server, n) for n in range(6) for server in servers]
    with ThreadPoolExecutor(12) as pool:
        records = list(pool.map(lambda a: a[0].explain(rows[a[1]], subject=a[1]).json(), asked))
    assert records[::2] == records[1::2]
    assert len(servers[0].asked()) == 6
    assert servers[1].http.get("/v1/verification").json()["ok"]
