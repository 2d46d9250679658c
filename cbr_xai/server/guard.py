"""The checks that every request passes before any route sees it or its body is read."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbr_xai.server.access import Access
from cbr_xai.server.metrics import Metrics

_MEGABYTE = 1_000_000
_BODY_BYTES = 1 * _MEGABYTE
_BULK_BYTES = 64 * _MEGABYTE
_BULK = ("/v1/explanations/batch", "/v1/uploads", "/upload")
_PUBLIC = ("/healthz", "/sign-in", "/desk.css")
_API = ("/v1/", "/healthz", "/metrics", "/openapi.json")
# The plots place their marks with style attributes. No script runs, and nothing is fetched.
_CONTENT_POLICY = (
    b"default-src 'none'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src data:; "
    b"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_HEADERS = [
    (b"content-security-policy", _CONTENT_POLICY),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(_API))


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of one host, and each may be another case base."""
    return f"cbr_xai_{request.url.port or 'session'}"


@dataclass
class Guard:
    """ASGI middleware. At most ``queue`` requests wait or run, which also bounds memory."""

    app: ASGIApp
    access: Access
    metrics: Metrics
    queue: int
    refuse: Callable[[Request, Exception], Response]
    _open: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started, status, queued = Request(scope), time.perf_counter(), 0, False

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self._check_source(request)
            self._check_caller(request)
            if scope["path"] not in (*_PUBLIC, "/metrics"):
                self._enter()
                queued = True
            await self.app(scope, _limited(request, receive), reply)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = self.refuse(request, error)
            if not status:
                await refusal(scope, receive, reply)
        finally:
            self._open -= queued
            self.metrics.open_requests.set(self._open)
            route = getattr(scope.get("route"), "path", "none")
            self.metrics.requested(route, status, time.perf_counter() - started)

    def _check_source(self, request: Request) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self.access.answers_to(host):
            raise HTTPException(
                400, "This server does not answer to that name. Start it with --allow-host NAME."
            )
        from_form = request.method not in ("GET", "HEAD") and not is_api(request)
        if (origin is not None or from_form) and not _same_site(origin or "", host):
            raise HTTPException(403, "The request did not come from this server's own pages.")

    def _check_caller(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        reviewer = "" if scheme.lower() == "bearer" and self.access.accepts(token) else None
        if reviewer is None and not is_api(request):
            reviewer = self.access.reviewer(request.cookies.get(cookie_name(request), ""))
        request.state.reviewer = reviewer
        if reviewer is None and request.scope["path"] not in _PUBLIC:
            raise HTTPException(
                401,
                "The token is missing or wrong. Send it as Authorization: Bearer TOKEN.",
                {"WWW-Authenticate": "Bearer"},
            )

    def _enter(self) -> None:
        if self._open >= self.queue:
            raise HTTPException(429, "The server is busy. Try again shortly.", {"Retry-After": "1"})
        self._open += 1
        self.metrics.open_requests.set(self._open)


def _same_site(origin: str, host: str) -> bool:
    try:
        return urlsplit(origin).netloc.lower() == host.lower()
    except ValueError:
        return False


def _limited(request: Request, receive: Receive) -> Receive:
    """Refuse a body that is too large, whether it declares its length or not."""
    limit, received = _BULK_BYTES if request.scope["path"] in _BULK else _BODY_BYTES, 0

    def check(size: int) -> None:
        if size > limit:
            too_large = f"The request is larger than {limit // _MEGABYTE} MB."
            raise HTTPException(413, f"{too_large} Send the rows in several parts.")

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return counted
