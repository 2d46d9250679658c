"""Who is let in, and what stays out of the log."""

import re

import pytest

from cbr_xai.server import access, api, desk


@pytest.fixture
def stranger(server):
    del server.http.headers["Authorization"]
    return server.http


def test_every_route_but_health_needs_the_token(server, stranger, token):
    routes = [route for module in (api, desk) for route in module.router.routes]
    for route in routes:
        (method,), path = route.methods, route.path.replace("{id}", "1")
        expected = 200 if path in ("/healthz", "/desk.css") else 401
        for wrong in ({}, {"Authorization": f"Bearer {token}x"}, {"Authorization": token}):
            reply = stranger.request(method, path, headers=wrong | {"Origin": server.url})
            assert reply.status_code == expected, path
    assert len(routes) > 20


def test_other_names_and_other_sites_are_refused(start, place, model, rows):
    server = start(place, model, hosts=["Desk.example"])
    for host, status in [("other.example", 400), ("[", 400), ("desk.example:443", 200)]:
        assert server.http.get("/v1/explanations/1", headers={"Host": host}).status_code == status
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        sent = {"json": {"row": rows[0]}, "headers": {"Origin": origin}}
        assert server.http.post("/v1/explanations", **sent).status_code == 403
    assert server.http.post("/decisions/1/review", data={"verdict": "accept"}).status_code == 403
    assert (server.asked(), server.service.audit.show(1)["feedback"]) == ([], [])


def test_a_large_body_is_refused_whether_or_not_it_says_so(server):
    body, kind = b" " * 1_000_001, {"Content-Type": "application/json"}
    for content in (body, iter([body])):
        assert (
            server.http.post("/v1/explanations", content=content, headers=kind).status_code == 413
        )


def test_a_session_opens_the_desk_only_and_cannot_be_edited(server, stranger, token, monkeypatch):
    form, own = {"name": "R:1", "then": "//other.example"}, {"Origin": server.url}
    assert stranger.post("/sign-in", data=form | {"token": "é"}, headers=own).status_code == 401
    reply = stranger.post("/sign-in", data=form | {"token": token}, headers=own)
    cookie = reply.headers["set-cookie"]
    assert reply.headers["location"] == "/"
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, token in cookie) == (True, True, False)
    page = stranger.get("/decisions")
    assert (page.status_code, "R:1" in page.text) == (200, True)
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert stranger.get("/v1/explanations/1").status_code == 401

    (session,) = stranger.cookies.values()
    assert server.access.reviewer(session) == "R:1"
    assert server.access.reviewer(session.replace("R%3A1", "R%3A2")) is None
    assert access.Access("another token").reviewer(session) is None
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert server.access.reviewer(server.access.session("R")) is None


def test_the_printed_link_works_once(server, stranger):
    assert "set-cookie" not in stranger.get("/sign-in?code=").headers
    link = f"/sign-in?code={server.access.invite()}"
    assert "set-cookie" in stranger.get(link).headers
    stranger.cookies.clear()
    assert "set-cookie" not in stranger.get(link).headers


def test_logs_and_metrics_hold_no_values(server, rows, caplog, monkeypatch):
    caplog.set_level("DEBUG", "uvicorn")
    server.explain(rows[0], subject="private-1")
    server.explain(rows[0] | {"age": "private-2"})
    server.http.get("/decisions?search=private-1")
    server.http.get("/private-3")
    monkeypatch.setattr(server.service.engine, "explain_each", lambda asked: int(str(asked)[:99]))
    assert server.explain({"age": "private-4"}).status_code == 500
    metrics = server.http.get("/metrics").text
    assert "ValueError" in caplog.text
    assert not re.search(r"private-\d", caplog.text + metrics)
    assert 'cbr_xai_requests_total{route="/v1/explanations",status="422"} 1.0' in metrics
    assert 'cbr_xai_rows_total{result="explained"} 1.0' in metrics
