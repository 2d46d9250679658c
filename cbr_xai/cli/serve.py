"""``cbr-xai serve``"""

import os
import secrets
import sys
import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cbr_xai.cli import options, output
from cbr_xai.cli.client import TOKEN
from cbr_xai.errors import require

if TYPE_CHECKING:
    from socket import socket

    from cbr_xai.engine import Engine

HOST, PORT, QUEUE = "127.0.0.1", 8000, 128
Port = Annotated[
    int, Option(metavar="P", min=0, max=65535, help="The port to listen on; 0 takes a free one.")
]


def serve(
    host: Annotated[
        str, Option(metavar="H", help="The address to listen on. The default is this machine only.")
    ] = HOST,
    port: Port = PORT,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name by which callers reach it. Repeatable."),
    ] = None,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="How many requests may wait; more get status 429.")
    ] = QUEUE,
    wording: Annotated[
        str | None, Option(metavar="FILE.toml", help="Write notices in your own words.")
    ] = None,
    model: options.Model = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Serve an HTTP API for other systems, and a review desk for the browser.

    Callers need the token in $CBR_XAI_TOKEN. Without one, a token is made and printed.
    """
    with listening(host, port) as listener, options.opened(casebase, model) as engine:
        names = [host, *(allow_host or ())]
        run(engine, casebase, listener, names, queue, wording, as_json)


def listening(host: str, port: int) -> "socket":
    """A missing extra or a port in use is reported before the slow work."""
    for module in ("fastapi", "uvicorn", "python_multipart", "prometheus_client"):
        require(module, "serve", "Serving")
    from cbr_xai.server.app import listen

    return listen(host, port)


def run(
    engine: "Engine",
    casebase: str | None,
    listener: "socket",
    names: Sequence[str] = (),
    queue: int = QUEUE,
    wording: str | None = None,
    as_json: bool = False,
    browse: bool = False,
) -> None:
    """Serve until a signal comes. With ``browse``, the desk is opened in a browser."""
    from cbr_xai.audit.audit import Audit
    from cbr_xai.reports.notice import NoAdviceWarning
    from cbr_xai.server.access import Access
    from cbr_xai.server.app import Server, application
    from cbr_xai.server.service import Service

    words = None if wording is None else engine.wording(wording)
    engine.explain_each([])  # loads the model and checks it, so that a wrong one stops the start
    if engine.describe()["policy"].get("adverse") is None:
        output.tell("Notices give no advice until you run `cbr-xai update --adverse LABEL`.")
    warnings.simplefilter("ignore", NoAdviceWarning)  # or else every page would repeat it
    given = os.environ.get(TOKEN, "").strip()
    token = given or secrets.token_urlsafe(32)
    access, url = Access(token, names), _address(listener)
    with Audit.open(casebase) as audit, closing(Service(engine, audit, words)) as service:
        server = Server(application(service, access, queue))
        output.tell(f"Serving {audit.location} at {url}. Ctrl-C stops it.")
        if not given:
            output.tell(f"Token, shown only now (set ${TOKEN} to choose your own): {token}")
        if not given or sys.stderr.isatty():  # a service's log must hold no way in
            link = f"{url}/sign-in?code={access.invite()}"
            output.tell(f"The review desk (this link works once, for ten minutes): {link}")
            if browse and sys.stderr.isatty():
                _open_browser(link)
        if as_json:
            output.print_json({"url": url})
        server.run([listener])
    output.tell("Stopped. Every answer that was sent is on record.")


def _address(listener: "socket") -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": HOST, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _open_browser(link: str) -> None:
    """A browser that runs in the terminal would hold the server up."""
    import threading
    import webbrowser

    threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
