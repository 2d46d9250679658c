"""How a browser gets its session. The token is sent once, in the body of a form."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from cbr_xai.server import pages
from cbr_xai.server.access import SESSION_SECONDS, Access
from cbr_xai.server.guard import cookie_name

router = APIRouter(include_in_schema=False)
_DESTINATION = re.compile(r"/(decisions(/\d+)?|new|overview)")
Text = Annotated[str, Form(max_length=200)]


def form(
    request: Request, status: int = 200, problem: str = "", then: str = "", name: str = ""
) -> Response:
    then = then or request.scope["path"].removesuffix("/review")
    return pages.page(request, "sign_in.html", status, problem=problem, then=then, name=name)


@router.get("/sign-in")
async def invited(request: Request, code: str = "") -> Response:
    if _access(request).redeem(code):
        return _admit(request, "", "/")
    if request.state.reviewer is not None:
        return RedirectResponse("/", 303)
    return form(request, problem=code and "That link was used or has expired. Enter the token.")


@router.post("/sign-in")
async def sign_in(
    request: Request, token: Annotated[str, Form()] = "", name: Text = "", then: Text = ""
) -> Response:
    if not _access(request).accepts(token):
        return form(request, 401, "That is not the token. Check it and try again.", then, name)
    return _admit(request, name.strip(), then if _DESTINATION.fullmatch(then) else "/")


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(request))
    return response


def _access(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


def _admit(request: Request, name: str, destination: str) -> Response:
    response = RedirectResponse(destination, 303)
    encrypted = request.headers.get("origin", request.url.scheme).startswith("https")
    session = _access(request).session(name)
    response.set_cookie(
        cookie_name(request), session, SESSION_SECONDS, secure=encrypted, httponly=True
    )
    return response
