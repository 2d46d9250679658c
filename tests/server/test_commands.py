"""``serve`` as a real process, and ``explain`` with a server or an open pipe."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pandas as pd
import pytest

from cbr_xai import Audit
from tests.cli.conftest import Program
from tests.cli.test_process import FOR_THE_MODEL, FOR_THE_PANEL, IMPORTS

cli = Program()


@contextmanager
def serving(place):
    with cli.start("serve", "--port", 0, "--casebase", place, "--json") as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def test_a_kill_under_load_loses_no_acknowledged_record(place, rows, token, monkeypatch):
    monkeypatch.setenv("CBR_XAI_TOKEN", token)
    headers, acknowledged = {"Authorization": f"Bearer {token}"}, []
    with serving(place) as (process, url), httpx.Client(trust_env=False, timeout=60) as http:

        def ask(n):
            question = {"row": rows[n % len(rows)] | {"income": 9000 + n}, "subject": n}
            with suppress(httpx.TransportError):
                reply = http.post(f"{url}/v1/explanations", json=question, headers=headers)
                acknowledged.append(reply.raise_for_status().json())
                if len(acknowledged) >= 20:
                    process.kill()

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(ask, range(80)))
        log = process.stderr.read()
    assert 20 <= len(acknowledged) < 80
    assert (token in log, "code=" in log) == (False, False)
    with Audit.open(place) as audit:
        assert audit.verify()["ok"]
        assert [audit.show(record["id"]) for record in acknowledged] == acknowledged


def test_a_token_is_made_and_a_signal_lets_open_requests_finish(place, rows, monkeypatch):
    monkeypatch.delenv("CBR_XAI_TOKEN", raising=False)
    with serving(place) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        made = next(line for line in process.stderr if line.startswith("Token")).split()[-1]
        content = "".join(json.dumps(row) + "\n" for row in rows[:40])
        sent = {"content": content, "headers": {"Authorization": f"Bearer {made}"}, "timeout": 60}
        with httpx.stream(
            "POST", f"{url}/v1/uploads?name=a.jsonl", trust_env=False, **sent
        ) as reply:
            process.send_signal(signal.SIGTERM)
            lines = list(reply.iter_lines())
        assert (len(lines), json.loads(lines[-1])) == (41, {"done": True})
        assert process.wait(60) == 0
        assert made not in process.stderr.read()


def test_explain_prints_the_same_with_a_server(server, rows, token, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame([*rows[:2], rows[2] | {"age": "x"}]).to_csv("rows.csv", index=False)
    remote, local = ("--server", server.url), ("--casebase", server.place)
    monkeypatch.setenv("CBR_XAI_TOKEN", "wrong")
    assert "refused the token" in cli("explain", "rows.csv", *remote, code=2).stderr
    monkeypatch.setenv("CBR_XAI_TOKEN", token)
    assert "cannot go with" in cli("explain", "rows.csv", *remote, *local, code=2).stderr
    values = [word for name, value in rows[3].items() for word in ("--set", f"{name}={value}")]
    for words, code in [
        (["rows.csv", "--set", "owner=true"], 1),
        (["rows.csv", "--notice", "--json"], 1),
        ([*values, "--subject", "A", "--json"], 0),
    ]:
        there, here = (cli("explain", *words, *where, code=code) for where in (remote, local))
        assert there.stdout == here.stdout != ""
        assert re.findall("Skipped.*", there.stderr) == re.findall("Skipped.*", here.stderr)

    words = [sys.executable, "-c", IMPORTS, "explain", "rows.csv", *remote]
    done = subprocess.run(words, capture_output=True, text=True)
    heavy = FOR_THE_MODEL | FOR_THE_PANEL | {"sqlalchemy", "fastapi"}
    assert ("predicted declined" in done.stdout, heavy & set(done.stderr.split())) == (True, set())


@pytest.mark.parametrize("form", ["json", "csv"])
def test_each_line_of_an_open_pipe_is_answered_as_it_arrives(
    form, server, rows, token, monkeypatch
):
    monkeypatch.setenv("CBR_XAI_TOKEN", token)
    asked = [rows[0], rows[1] | {"age": "x"}, rows[2]]
    lines = [json.dumps(row) for row in asked]
    if form == "csv":
        header, *lines = pd.DataFrame(asked).to_csv(index=False).splitlines()
        lines[0] = f"{header}{os.linesep}{lines[0]}"
    where = ("--server", server.url) if form == "csv" else ("--casebase", server.place)
    with cli.start("explain", "-", "--json", *where) as process:
        for row, line in zip(asked, lines, strict=True):
            print(line, file=process.stdin, flush=True)
            if row["age"] == "x":
                number = 3 if form == "csv" else 2
                assert f"standard input, row {number}: column 'age'" in process.stderr.readline()
            else:
                assert json.loads(process.stdout.readline())["instance"] == row
        process.stdin.close()
        assert process.wait(60) == 1
