"""``cbr-xai explain --server``: the server reads the rows, and this side only shows the answers."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cbr_xai.cli.arrivals import whole_input
from cbr_xai.cli.client import Client
from cbr_xai.errors import InputError
from cbr_xai.explanation import Explanation, Failure
from cbr_xai.records import Json
from cbr_xai.tables.options import read_options
from cbr_xai.uploads import Upload


class Answer(Explanation):
    """A record from a server, with its precedents and history already put into words."""

    def __init__(self, reply: Any) -> None:
        self.past = reply.pop("past", [])
        super().__init__(reply)


class Remote:
    """``asked`` holds ``overrides``, ``subject``, ``desired`` and ``full``."""

    def __init__(self, url: str, asked: Json, with_past: bool) -> None:
        self._client = Client(url)
        self._asked: Json = asked | asdict(read_options()) | {"with_past": with_past}

    def ask(self, rows: Upload | str | None) -> Iterator[Answer | Failure]:
        for reply in self._client.explain_upload(self._upload(rows), **self._asked):
            yield Failure(**reply) if "error" in reply else Answer(reply)

    def issue(self, explanation: Explanation) -> str:
        return self._client.issue(explanation.id)

    def _upload(self, rows: Upload | str | None) -> Upload:
        if isinstance(rows, Upload):
            return rows
        if rows is None:  # an empty record, which the values of --set fill
            return Upload("--set", b"{}\n", ending=".jsonl")
        if rows == "-":
            return whole_input()
        try:
            return Upload(Path(rows).name, Path(rows).expanduser().read_bytes())
        except OSError as error:
            raise InputError(f"{rows} cannot be read: {error.strerror}. Name one file.") from error
