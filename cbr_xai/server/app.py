"""The application put together, and the process that runs it."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cbr_xai.errors import InputError
from cbr_xai.records import VERSION
from cbr_xai.server import api, desk, pages, sign_in
from cbr_xai.server.access import Access
from cbr_xai.server.errors import reply_to
from cbr_xai.server.guard import Guard, is_api
from cbr_xai.server.service import Service

_SHUTDOWN_SECONDS = 30  # for which open requests may go on after a signal to stop


def application(service: Service, access: Access, queue: int) -> FastAPI:
    """FastAPI's own documentation pages are left off, since they load scripts from elsewhere."""
    app = FastAPI(title="cbr-xai", version=VERSION, openapi_url=None, redirect_slashes=False)
    app.state.service, app.state.access = service, access
    for module in (api, sign_in, desk):
        app.include_router(module.router)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, access=access, metrics=service.metrics, queue=queue, refuse=_refuse)
    return app


def _refuse(request: Request, error: Exception) -> Response:
    status, message = reply_to(error)
    if is_api(request):
        response = api.json_reply({"error": message}, status)
    elif status == 401:
        response = sign_in.form(request, status=status)
    else:
        response = pages.page(request, "error.html", status, message=message)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error
    # Without this, the body of each reply waits some 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    """There is no access log, since an address can hold a subject."""

    def __init__(self, app: FastAPI) -> None:
        logging.getLogger("uvicorn.access").disabled = True  # whatever handlers a model sets up
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                access_log=False,
                log_config=None,
                server_header=False,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's own, this does not raise the signal again, so files get closed."""
        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, self.handle_exit) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
