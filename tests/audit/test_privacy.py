import numpy as np
import pandas as pd
import pytest

from cbr_xai import Engine, Policy
from cbr_xai.policy.privacy import privacy_rounded, shared_range
from cbr_xai.tables.schema import Schema

JOBS = ["clerk", "driver", "lighthouse keeper"]


def people():
    rng = np.random.default_rng(0)
    incomes = rng.integers(20_000, 90_000, 60) * 10 + 7
    return pd.DataFrame({"income": incomes, "job": JOBS[:2] * 29 + JOBS[1:]})


def lender(rows):
    chance = 1 / (1 + np.exp((600_000 - rows.income.to_numpy()) / 50_000))
    chance = np.where(rows.job == JOBS[2], 0.99, chance)
    return np.column_stack([1 - chance, chance])


def test_known_answers():
    frame = pd.DataFrame({"pay": [12_345, 53_211, 987_654], "ratio": [0.1, 0.256, 0.9]})
    schema = Schema.from_frame(frame.assign(fee=[1001, 1001, 9999], job=["a", "a", "b"]))
    low, high = shared_range(schema, np.zeros(4, dtype=bool))
    assert (low.tolist(), high.tolist()) == ([12_400, 0.1, 1001, 0], [987_000, 0.9, 9990, 1])
    x = schema.rows[0]
    rows = np.array([schema.rows[1], [53_212, np.nan, 1001, 1]])
    expected = [[53_300, 0.256, 1001, 0], rows[1]]
    np.testing.assert_array_equal(privacy_rounded(schema, x, rows, schema.held), expected)


@pytest.mark.parametrize("generators", [["unlike"], ["nice", "smyth-keane"], ["search"]])
def test_no_option_spells_out_another_person(tmp_path, generators):
    data = people()
    with Engine.create(tmp_path, model=lender, data=data, generators=generators) as engine:
        answers = engine.explain_many(data[(data.income < 600_000) & (data.job != JOBS[2])][:4])
    for answer in answers:
        record = answer.record
        assert record["counterfactuals"]
        for option in [*record["counterfactuals"], *record["front"], record["semifactual"]]:
            assert option["changes"].get("income") not in set(data.income)
            assert option["changes"].get("job") != JOBS[2]


def test_a_category_that_the_policy_names_may_be_advised(tmp_path):
    policy = Policy(immutable=["income"], order={"job": JOBS}, adverse=0)
    with Engine.create(tmp_path, model=lender, data=people(), policy=policy) as engine:
        assert JOBS[2] in engine.explain({"income": 250_000, "job": "clerk"}).notice()
