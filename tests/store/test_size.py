"""What a record takes on disk, and what stays readable without cbr-xai."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Retention
from cbr_xai.store.packing import pack, unpack
from cbr_xai.store.vocabulary import VOCABULARY
from tests.sample_records import SPEC, make_retention
from tests.store.support import sql


def test_a_record_of_14_features_takes_under_4_kb(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(206, 14)).round(2)
    data = pd.DataFrame(numbers, columns=[f"measurement_{n}" for n in range(14)])
    model = LogisticRegression().fit(data, numbers @ np.arange(14) > 0)
    with Engine.create(tmp_path / "real", model, data[:200]) as engine:
        engine.populate(count=6)
        records = [answer.record | {"state": 1} for answer in engine.explain_many(data[200:])]
    CaseBase.create(tmp_path, SPEC, []).close()
    empty = (tmp_path / "cases.db").stat().st_size
    with CaseBase.open(tmp_path) as base:
        keys = (hashlib.sha256(bytes(n)).hexdigest() for n in range(240))
        base.retain([Retention(records[n % 6], key) for n, key in enumerate(keys)])
    assert ((tmp_path / "cases.db").stat().st_size - empty) / 240 < 4000


def test_values_reasons_and_advice_can_be_read_with_sql(base, location):
    (record,) = base.retain([make_retention(warnings=["amount: 987654 is unusual."])])
    query = "SELECT i.instance, i.body, a.body FROM instances i JOIN attributions a USING (record)"
    instance, body, attribution = map(json.loads, sql(location, query)[0])
    assert (instance, attribution["values"]) == (
        record["instance"],
        record["attribution"]["values"],
    )
    assert [reason["feature"] for reason in body["reasons"]] == ["duration_months", "amount"]
    assert body["warnings"] == record["warnings"]
    options = sql(location, "SELECT body FROM counterfactuals WHERE role = 'option' ORDER BY id")
    assert [json.loads(row.body) for row in options] == record["counterfactuals"]


def test_the_vocabulary_of_stored_records_never_changes():
    assert hashlib.sha256(VOCABULARY.encode()).hexdigest().startswith("da1d341b02b07906")


def test_damaged_details_are_refused():
    content = pack('{"age":0.25}' * 9, ["age"])
    assert unpack(content, ["age"]) == '{"age":0.25}' * 9
    for damaged in (content[:-2], b"\x02" + content[1:], b"\x01\xff\xff", b""):
        with pytest.raises(ValueError, match=r"cut short|invalid"):
            unpack(damaged, ["age"])
