"""Asking a running ``cbr-xai serve``. Only the standard library is used, so it starts quickly."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from cbr_xai.errors import CbrXaiError, InputError
from cbr_xai.records import Json

if TYPE_CHECKING:
    from http.client import HTTPResponse

    from cbr_xai.uploads import Upload

TOKEN = "CBR_XAI_TOKEN"
_CONNECT_SECONDS = 10


class Client:
    """The token goes to this address alone: no proxy is used, and no redirect is followed."""

    def __init__(self, url: str) -> None:
        try:
            self._url = urlsplit(url)
            self._port = self._url.port
            if self._url.scheme not in ("http", "https") or not self._url.hostname:
                raise ValueError
        except ValueError:
            raise InputError("--server must be an address like http://127.0.0.1:8000.") from None
        self._token = os.environ.get(TOKEN, "").strip()
        if not self._token.isprintable() or not self._token:
            raise InputError(f"--server needs the server's token. Set ${TOKEN} to it.")

    def explain_upload(self, upload: "Upload", overrides: Json, **query: Any) -> Iterator[Json]:
        """Each row's record or failure, as soon as the server has it."""
        query |= {"name": upload.name, "ending": upload.ending, "skipped": upload.skipped}
        given = {name: value for name, value in query.items() if value is not None}
        path = f"/v1/uploads?{urlencode(given, errors='replace')}"
        with self._post(path, upload.content, {"CBR-XAI-Set": json.dumps(overrides)}) as reply:
            for line in map(json.loads, reply):
                if "done" not in line:
                    yield line
                elif line["done"]:
                    return
                else:
                    raise CbrXaiError(line["error"])
            raise ConnectionError("the reply broke off")

    def issue(self, id: int) -> str:
        with self._post(f"/v1/explanations/{id}/notice", b"") as reply:
            return str(json.load(reply)["text"])

    @contextmanager
    def _post(self, path: str, body: bytes, more: Json | None = None) -> Iterator["HTTPResponse"]:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        host, token = self._url.hostname or "", f"Bearer {self._token}".encode()
        headers = {"Authorization": token, "Content-Type": "application/json", **(more or {})}
        try:
            with closing(kind(host, self._port, timeout=_CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(None)  # a slow model may take long over a batch
                connection.request("POST", self._url.path.rstrip("/") + path, body, headers)
                reply = connection.getresponse()
                if reply.status == 401:
                    raise CbrXaiError(f"the server refused the token. Check ${TOKEN}.")
                if reply.status != 200:
                    fault = InputError if reply.status == 422 else CbrXaiError
                    raise fault(json.load(reply)["error"])
                yield reply
        except (OSError, HTTPException, json.JSONDecodeError, KeyError) as error:
            raise CbrXaiError(
                f"no answer from a cbr-xai server at {self._url.netloc.rpartition('@')[2]} "
                f"({error}). Check that `cbr-xai serve` runs there. Asking again is safe."
            ) from error
