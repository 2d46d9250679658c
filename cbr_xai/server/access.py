"""Who may use the server: the token, a browser's session, and the names that it answers to."""

import hmac
import ipaddress
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

SESSION_SECONDS = 12 * 3600
_INVITATION_SECONDS = 600


class Access:
    """A session is signed with the token, so it holds on every server that has the same one."""

    def __init__(self, token: str, hosts: Iterable[str] = ()) -> None:
        self._token = token.encode()
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._invitation: tuple[str, float] = ("", 0.0)

    def accepts(self, token: str) -> bool:
        return _same(token.strip(), self._token)

    def answers_to(self, host: str) -> bool:
        """Another site can point its own name at this server, but not a numeric address."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        return False

    def invite(self) -> str:
        """A code that signs one browser in. It is spent by then, so a history may keep it."""
        self._invitation = secrets.token_urlsafe(24), time.time() + _INVITATION_SECONDS
        return self._invitation[0]

    def redeem(self, code: str) -> bool:
        expected, until = self._invitation
        if valid := time.time() < until and _same(code, expected.encode()):
            self._invitation = "", 0.0
        return valid

    def session(self, reviewer: str) -> str:
        """A cookie's value. It does not contain the token, and the API does not accept it."""
        claim = f"{int(time.time()) + SESSION_SECONDS}:{quote(reviewer, safe='')}"
        return f"{claim}:{self._signature(claim)}"

    def reviewer(self, session: str) -> str | None:
        """The name given at sign-in, which may be empty; None unless the session is valid."""
        claim, _, signature = session.rpartition(":")
        if not _same(signature, self._signature(claim).encode()):
            return None
        until, name = claim.split(":")
        return unquote(name) if time.time() < int(until) else None

    def _signature(self, claim: str) -> str:
        return hmac.new(self._token, claim.encode(errors="replace"), "sha256").hexdigest()


def _same(given: str, secret: bytes) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret)
