"""The review desk: a reviewer's day in a real browser, and the lists behind it."""

import re
import shutil

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine, browsing
from tests.images.planted import LABELS, REGIONS, by_mouth, faces, save
from tests.problems import fit, loans

MARKUP = '<b id="planted">A</b> & "co"'
PAGES = ["/", "/decisions", "/new", "/overview", "/openapi.json"]
QUICK = {"explainers": ["occlusion"], "generators": ["search"]}


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser.new_page(viewport={"width": 390, "height": 800})
        browser.close()


def test_a_reviewers_day_in_a_narrow_browser(page, server, rows, token, tmp_path):
    fetched, complaints, audit = [], [], server.service.audit
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def press(button):
        with page.expect_navigation():
            page.get_by_role("button", name=button, exact=True).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("#planted").count() == 0
        return page.inner_text("main")

    page.goto(f"{server.url}/decisions")
    with page.expect_navigation():  # by keyboard alone
        page.get_by_label("Your name").press_sequentially("R-1")
        page.keyboard.press("Tab")
        page.keyboard.type(f"{token}\n")
    assert "There are no decisions yet" in page.inner_text("main")

    page.get_by_role("link", name="Explain the first one").click()
    page.get_by_label("Subject").fill(MARKUP)
    assert "Every value is empty" in press("Explain")
    for name, value in (rows[0] | {"age": "old"}).items():
        field = page.locator(f"[name='value:{name}']")
        (field.select_option if name in ("job", "owner", "sex") else field.fill)(str(value))
    assert "'old' is not a number" in press("Explain")
    page.locator("[name='value:age']").fill(str(rows[0]["age"]))
    assert f"Decision 7 for {MARKUP}: declined" in press("Explain")
    assert audit.show(7)["instance"] == rows[0]

    page.locator("[name='value:income']").fill("250000")
    assert re.search(r"With income 250000 instead of .* gives approved", press("Ask the model"))

    advised = next(iter(audit.show(7)["counterfactuals"][0]["changes"]))
    page.locator(f"[name=infeasible][value={advised}]").check()
    page.get_by_label("Note").fill(MARKUP)
    text = press("Reject")
    assert ("This is the new answer" in text, "told before" in text) == (True, True)
    (said,) = audit.show(7)["feedback"]
    assert (said["reviewer"], said["note"], said["infeasible"]) == ("R-1", MARKUP, [advised])
    assert audit.show(8)["question"]["frozen"] == [advised]

    assert "Your review is on record" in press("Accept")
    page.get_by_text("Preview and issue").click()
    assert "The notice is on record" in press("Issue this notice")
    assert page.inner_text(".letter").split() == audit.show(8)["notices"][0]["text"].split()

    pd.DataFrame([*rows[1:3], rows[3] | {"age": MARKUP}]).to_csv(tmp_path / "new.csv", index=False)
    page.get_by_role("link", name="Explain new").click()
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "new.csv")
    text = press("Explain the file")
    assert ("2 rows explained" in text, "new.csv, row 4: column 'age'" in text) == (True, True)

    page.get_by_role("link", name="Decisions").click()
    page.get_by_label("Subject or number").fill("CO")
    assert re.findall(r"#(\d+)", press("Search")) == ["8", "7"]
    page.get_by_role("link", name="Overview").click()
    assert "All 10 records are as they were written" in press("Check now")
    press("Sign out")
    assert page.goto(f"{server.url}/decisions/7").status == 401

    assert [url for url in fetched if not url.startswith(server.url) or token in url] == []
    assert [text for text in complaints if not re.search("status of (401|422)", text)] == []


def test_the_list_pages_backwards_and_misses_nothing(server, rows, monkeypatch):
    monkeypatch.setattr(browsing, "_FIRST_WINDOW", 2)
    questions = [{"row": rows[0], "subject": f"S-{n}"} for n in range(30)]
    server.http.post("/v1/explanations/batch", json={"questions": questions})
    first = server.http.get("/decisions?outcome=declined").text
    older = re.search(r'href="(\S+)" rel="next"', first)[1].replace("&amp;", "&")
    second = server.http.get(f"/decisions{older}").text
    assert re.findall(r">S-(\d+)<", first + second) == [str(n) for n in range(29, -1, -1)]
    assert 'rel="next"' not in second
    assert "No decision matches" in server.http.get("/decisions?outcome=approved").text
    assert "Did you mean" in server.http.get("/decisions?reason=incme").text
    assert "There is no record 99" in server.http.get("/decisions/99").text


def test_forms_show_one_hot_columns_as_a_field_and_derived_ones_follow(start, tmp_path):
    table = pd.get_dummies(loans(200).dropna().drop(columns="applicant"), columns=["job"])
    table["debt"] = table.income * table.debt_ratio
    model = fit(LogisticRegression(), table)
    policy = {"adverse": "declined", "derived": {"debt": "income * debt_ratio"}}
    Engine.create(tmp_path / "own", model, table, target="decision", policy=policy, **QUICK).close()
    server = start(str(tmp_path / "own"), model)
    row = table[table.job_clerk].drop(columns="decision").to_dict("records")[0]
    form = {f"value:{name}": "0" if "job" in name else value for name, value in row.items()}
    own = {"headers": {"Origin": server.url}, "follow_redirects": True}
    page = server.http.post("/new", data=form | {"on:job": "job_clerk"}, **own).text
    assert server.service.audit.show(1)["instance"] == row
    assert ('value="job_clerk" selected>clerk<' in page, 'value:debt"' in page) == (True, False)

    form = dict(re.findall(r'name="((?:was|value):\w+)" value="(.*?)"', page))
    form |= {"value:owner": str(row["owner"]), "value:sex": row["sex"], "value:income": "90000"}
    page = server.http.post("/decisions/1/what-if", data=form | {"on:job": "job_none"}, **own).text
    changes = {"income": 90_000, "job_clerk": False, "job_none": True}
    changes["debt"] = 90_000 * row["debt_ratio"]
    assert re.findall(r"(\w+) <b>\S+</b> instead of", page) == [n for n in row if n in changes]
    shown = float(re.search(r"gives <b>\w+ \(probability ([\d.]+)", page)[1])
    assert shown == pytest.approx(
        model.predict_proba(pd.DataFrame([row | changes])).max(), abs=1e-3
    )


def test_every_page_serves_a_predicted_number(start, tmp_path):
    def model(rows):
        return 2.0 * rows["age"] + rows["seniority"]

    table = loans(100)[["age", "seniority"]]
    Engine.create(tmp_path / "own", model, table, policy={"adverse": "low"}, **QUICK).close()
    server = start(str(tmp_path / "own"), model)
    own = {"headers": {"Origin": server.url}, "follow_redirects": True}
    form = {"value:age": "30", "value:seniority": "4"}
    assert ">64</b>" in server.http.post("/new", data=form | {"desired": "80:"}, **own).text
    assert server.service.audit.show(1)["goal_range"] == [80, None]
    trial = server.http.post("/decisions/1/what-if", data={"value:age": "40"}, **own)
    assert "gives <b>84</b>" in trial.text
    assert [server.http.get(path).status_code for path in PAGES] == [200] * len(PAGES)


def test_images_are_uploaded_and_never_named_by_their_path(start, tmp_path):
    options = {"regions": REGIONS, "labels": LABELS, "explainers": ["occlusion"]}
    Engine.create(
        tmp_path / "own", by_mouth, faces(20), policy={"adverse": "cross"}, **options
    ).close()
    server = start(str(tmp_path / "own"), by_mouth)
    path = next(save(faces(1, seed=1), tmp_path / "new").rglob("*.png"))
    for route in ("/v1/explanations", "/v1/similar"):
        reply = server.http.post(route, json={"row": {str(path): 1}})
        assert (reply.status_code, "about images" in reply.text) == (422, True)
    own = {"headers": {"Origin": server.url}, "follow_redirects": True}
    page = server.http.post("/upload", files={"file": ("face.png", path.read_bytes())}, **own).text
    assert ("Decision 1 for face.png" in page, 'src="data:image/png' in page) == (True, True)
    assert [server.http.get(path).status_code for path in PAGES] == [200] * len(PAGES)


def test_what_needs_a_look():
    calm = {"adverse": True, "reasons": [{}], "counterfactuals": [{}], "agreement": {"low": False}}
    fragile = {"counterfactuals": [{"fragile": True}]}
    for change, expected in [
        ({}, []),
        ({"agreement": {"low": True}}, ["low_agreement"]),
        ({"reasons": [{}, {"protected": True}]}, ["protected_reason"]),
        (fragile, ["fragile_advice"]),
        (fragile | {"adverse": False, "reasons": [{"protected": True}]}, []),
    ]:
        assert browsing.concerns(calm | change, broken=False) == expected


def test_the_overview_counts_shares_among_the_answers_that_were_given(server, rows):
    server.explain(rows[0])
    assert server.http.get("/overview").text.count("of 1 answer given") == 2
