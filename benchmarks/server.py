"""A server on loopback, and its clients."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from cbr_xai.records import Json

CLIENTS = 16
PROGRAM = [sys.executable, "-c", "from cbr_xai.cli import main; main()"]


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        self.process, self.url = process, json.loads(process.stdout.readline())["url"]
        self._cookie = ""

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(urlsplit(self.url).netloc, timeout=600))

    def ask(self, connection: HTTPConnection, row: Json) -> bytes:
        return self.request(connection, "/v1/explanations", {"row": row})

    def request(self, connection: HTTPConnection, route: str, body: Json | None = None) -> bytes:
        """A POST if there is a body. The desk's pages need ``sign_in`` first."""
        headers = {"Authorization": f"Bearer {os.environ['CBR_XAI_TOKEN']}", "Cookie": self._cookie}
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        connection.request(method, route, content, headers | {"Content-Type": "application/json"})
        reply = connection.getresponse()
        answer = reply.read()
        if reply.status != 200:
            raise SystemExit(f"{route} answered {reply.status}: {answer.decode()}")
        return answer

    def sign_in(self, connection: HTTPConnection) -> None:
        form = {"Content-Type": "application/x-www-form-urlencoded", "Origin": self.url.rstrip("/")}
        connection.request(
            "POST", "/sign-in", urlencode({"token": os.environ["CBR_XAI_TOKEN"]}), form
        )
        with connection.getresponse() as reply:
            self._cookie = reply.getheader("Set-Cookie", "").partition(";")[0]
            reply.read()

    def load(self, rows: Sequence[Json], kill_after: int | None = None) -> list[bytes]:
        """The replies to ``rows``, asked by all clients at once, each over one connection."""
        replies: list[bytes] = []

        def client(own: Sequence[Json]) -> None:
            cut_off = (OSError, HTTPException) if kill_after else ()
            with self.connect() as connection, suppress(*cut_off):
                for row in own:
                    replies.append(self.ask(connection, row))
                    if kill_after and len(replies) >= kill_after:
                        self.process.kill()

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, [rows[n::CLIENTS] for n in range(CLIENTS)]))
        return replies


@contextmanager
def serving(place: Path) -> Iterator[Server]:
    words = [*PROGRAM, "serve", "--port", "0", "--json", "--casebase", str(place)]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            yield Server(process)
        finally:
            process.kill()
