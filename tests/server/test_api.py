"""The routes give what the engine gives."""

import json

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine
from cbr_xai.store.casebase import CaseBase
from tests.problems import fit, loans


def test_an_answer_is_the_engines_own_and_is_on_record(server, original, model, rows, tmp_path):
    record = server.explain(rows[0], subject="A-1", desired="approved").json()
    with CaseBase.open(original) as store:
        store.copy_to(tmp_path / "twin")
    with Engine.open(tmp_path / "twin", model) as twin:
        expected = twin.explain(rows[0], subject="A-1", desired="approved").record
    assert record | {"created": ""} == expected | {"created": ""}
    assert server.http.get(f"/v1/explanations/{record['id']}").json() == record
    assert server.http.get("/v1/verification").json()["ok"]


def test_bad_requests_name_their_cause_and_store_nothing(server, rows):
    row = rows[0]
    for body, cause in [
        ({"row": row | {"age": "old"}}, "column 'age': 'old' is not a number"),
        ({"row": {"age": 30}}, "no column 'income'"),
        ({"row": row, "desired": "approve"}, "Did you mean 'approved'?"),
        ({"row": row, "subject": "a\0b"}, "cannot be stored"),
        ({"row": row, "subject": 1.5}, "subject: Input should be text or a whole number"),
        ({"row": "rows.csv"}, "row: Input should be a valid dictionary"),
        ({"row": row, "scheduler": "x"}, "scheduler: Extra inputs"),
        ([], "must be a JSON object"),
    ]:
        reply = server.http.post("/v1/explanations", json=body)
        assert (reply.status_code, cause in reply.json()["error"]) == (422, True), reply.text
    assert server.http.post("/v1/explanations", content="{").status_code == 422
    for path in ("999", f"{10**30}", "999/similar", "999/notice"):
        assert server.http.get(f"/v1/explanations/{path}").status_code == 404
    assert server.asked() == []


def test_in_a_batch_each_row_has_its_own_subject_and_goal_and_fails_alone(server, rows):
    questions = [
        {"row": rows[0], "subject": 7},
        {"row": rows[1] | {"income": "much"}, "subject": "B"},
        {"row": rows[2] | {"applicant": "C"}, "desired": "approved"},
        {"row": rows[3], "subject": "D\0"},
    ]
    reply = server.http.post("/v1/explanations/batch", json={"questions": questions})
    first, second, third, fourth = reply.json()["results"]
    assert (first["subject"], first["question"]["desired"]) == ("7", None)
    assert (third["subject"], third["question"]["desired"]) == ("C", "approved")
    assert (second["row"], second["subject"], fourth["row"]) == (2, "B", 4)
    assert second["error"].startswith("column 'income'")
    assert len(server.asked()) == 2


def test_a_retry_makes_no_second_record_whatever_was_stored_between(server, rows):
    first, anonymous = server.explain(rows[0], subject="A").json(), server.explain(rows[1]).json()
    server.explain(rows[2], subject="A")
    assert server.explain(rows[0], subject="A").json() == first
    assert server.explain(rows[1]).json() == anonymous
    assert len(server.asked()) == 3


def test_feedback_precedents_and_notices(server, rows):
    record = server.explain(rows[0], subject="A").json()
    address, advised = f"/v1/explanations/{record['id']}", record["counterfactuals"][0]["changes"]
    near = server.http.post("/v1/similar", json={"row": rows[0], "count": 2}).json()["similar"]
    assert (len(near), near[0]["id"], near[0]["distance"]) == (2, record["id"], 0)
    assert server.http.get(f"{address}/similar").json()["similar"][0]["id"] == near[1]["id"]

    preview = server.http.get(f"{address}/notice").json()
    assert "notices" not in server.http.get(address).json()
    assert server.http.post(f"{address}/notice").json() == preview
    assert server.http.get(address).json()["notices"][0]["text"] == preview["text"]

    said = {"verdict": "reject", "infeasible": list(advised), "reviewer": "R-1"}
    assert server.http.post(f"{address}/feedback", json=said).json()["feedback"][0]["reviewer"]
    assert server.http.post(f"{address}/notice").status_code == 422
    for option in server.explain(rows[0], subject="A").json()["counterfactuals"]:
        assert advised.keys().isdisjoint(option["changes"])


def test_what_if_is_the_models_own_word_and_stores_nothing(server, model, rows):
    address = f"/v1/explanations/{server.explain(rows[0]).json()['id']}/what-if"
    before = server.http.get("/v1/verification").json()
    trial = server.http.post(address, json={"values": {"Income": "250000"}}).json()
    approved, _ = model.predict_proba(pd.DataFrame([rows[0] | {"income": 250_000}]))[0]
    assert trial["prediction"] == {"outcome": "approved", "score": pytest.approx(approved)}
    assert (trial["changes"], trial["reaches_goal"]) == ({"income": 250_000}, True)
    assert server.http.post(address, json={"values": {"wage": 1}}).status_code == 422
    assert server.http.get("/v1/verification").json() == before


def test_an_upload_is_read_as_a_file_and_its_name_is_only_a_name(server, rows, tmp_path):
    table = pd.DataFrame([rows[0], rows[1] | {"age": "x"}]).assign(applicant=["Ü-1", "Ü-2"])
    content = table.to_csv(index=False, sep=";", decimal=",").encode("cp1252")
    name = str(tmp_path / "new.csv")
    query = {"name": name, "encoding": "cp1252"}
    reply = server.http.post("/v1/uploads", params=query, content=content)
    record, failure, end = map(json.loads, reply.text.splitlines())
    assert (record["subject"], record["instance"], end) == ("Ü-1", rows[0], {"done": True})
    assert failure["error"].startswith(f"{name}, row 3: column 'age'")
    assert not (tmp_path / "new.csv").exists()
    reply = server.http.post("/v1/uploads", params={"name": "a.csv"}, content=b"age\n3\n")
    assert (reply.status_code, reply.json()["error"][:16]) == (422, "a.csv: no column")
    assert server.http.post("/v1/uploads", params={"regions": "."}).status_code == 422


def test_an_update_is_picked_up_and_its_broken_advice_waits_for_review(start, place, rows):
    server = start(place)
    old = server.explain(rows[0], subject="A").json()
    server.http.post(f"/v1/explanations/{old['id']}/feedback", json={"verdict": "accept"})
    assert list(server.service.audit.browse(queue=True, origin="query")) == []
    with Engine.open(place) as other:
        other.update(threshold={"declined": 0.001})
    assert server.explain(rows[1]).json()["problem"] == old["problem"] + 1
    (line,) = server.service.audit.browse("a", queue=True, origin="query")
    assert (line["id"], line["concerns"][0]) == (old["id"], "broken_advice")


def test_a_model_that_the_server_cannot_load_is_an_outage(server, rows):
    with Engine.open(server.place) as other:
        other.update(model=fit(LogisticRegression(C=0.01), loans(200)))
    reply = server.explain(rows[0])
    assert (reply.status_code, "not the model" in reply.json()["error"]) == (503, True)


def test_the_schema_names_the_features_and_nobodys_own_values(start, tmp_path):
    table = loans(200)
    table["remark"] = [f"private remark {n}" for n in range(200)]
    table.loc[:1, "job"] = "private trade"
    model = fit(LogisticRegression(), table)
    Engine.create(tmp_path / "own", model, table, target="decision", id_column="applicant").close()
    server = start(str(tmp_path / "own"), model)
    reply = server.http.get("/openapi.json")
    models = reply.json()["components"]["schemas"]
    columns = models["Row"]["properties"]
    assert models["Row"]["required"] == list(table.columns.drop(["applicant", "decision"]))
    assert columns["sex"]["enum"] == ["female", "male", None]
    assert columns["job"]["examples"] == ["clerk", "driver", "manager", "none"]
    assert (columns["age"]["type"][0], columns["owner"]["type"][0]) == ("integer", "boolean")
    assert models["Question"]["properties"]["desired"]["enum"] == ["approved", "declined", None]
    assert "private" not in reply.text + server.http.get("/new").text
