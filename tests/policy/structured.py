"""A lender's table with one relation of each kind planted in it."""

import numpy as np
import pandas as pd

from cbr_xai.policy.policy import Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.policy.structure.learn import learn_structure
from cbr_xai.tables.schema import Schema, describe_column

GRADES = {"school": 1, "college": 4, "master": 6, "doctor": 9}


def raw_table(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    plan, online = rng.random(rows) < 0.4, rng.random(rows) < 0.7
    worked, height = rng.integers(0, 40, rows), rng.normal(170, 10, rows).round()
    return pd.DataFrame(
        {
            "amount": rng.integers(1000, 20_000, rows),
            "price": rng.integers(20_000, 60_000, rows),
            "age": rng.integers(18, 80, rows),
            "home": rng.choice(["free", "own", "rent"], rows),
            "job": rng.choice(["clerk", "driver", "nurse"], rows),
            "school": rng.choice(list(GRADES), rows),
            "plan": np.where(plan, "yes", "no"),
            "messages": np.where(plan, rng.poisson(20, rows), 0),
            "internet": np.where(online, rng.choice(["dsl", "fibre"], rows), "none"),
            "backup": np.where(online, rng.choice(["on", "off"], rows), "no internet"),
            "worked": worked,
            "in_role": (worked * rng.random(rows)).astype(int),
            "height": height,
            "reach": (height + rng.normal(0, 2, rows)).round(),
            "score": np.where(rng.random(rows) < 0.02, 9_999_999, rng.random(rows).round(3)),
            "note": [f"call {n}" for n in rng.permutation(rows)],
        }
    )


def engineered(raw):
    frame = raw.drop(columns=["home", "job"])
    for level in ("free", "own", "rent"):
        frame[f"home_{level}"] = raw.home == level
    for level in ("driver", "nurse"):
        frame[f"job_{level}"] = (raw.job == level).astype(int)
    frame["ltv"] = (raw.amount / raw.price).round(2)
    frame["log_amount"] = np.log(raw.amount)
    frame["risk"] = frame.ltv * raw.height
    frame["size"] = np.where(
        raw.amount > 12_500, "large", np.where(raw.amount > 5000, "mid", "small")
    )
    frame["senior"] = (raw.age >= 65).astype(int)
    frame["rent"] = raw.price * frame.home_rent
    frame["grade"] = raw.school.map(GRADES)
    return frame


def undone(frame):
    """The raw inputs of engineered rows."""
    home = np.select([frame.home_own, frame.home_rent], ["own", "rent"], "free")
    job = np.select([frame.job_driver == 1, frame.job_nurse == 1], ["driver", "nurse"], "clerk")
    return frame.assign(home=home, job=job)[list(raw_table(1))]


def learnt(frame, missing=None):
    return learn_structure(frame, [describe_column(name, frame[name]) for name in frame], missing)


def rules_for(frame, **policy):
    return Rules(Policy(**policy), Schema.from_frame(frame), learnt=learnt(frame))


def rule_names(frame):
    return [rule["name"] for rule in rules_for(frame).listed]


def assert_possible(rows):
    """Judged from how the table was made, and not from anything that was learnt."""
    pd.testing.assert_frame_equal(engineered(undone(rows))[list(rows)], rows, check_dtype=False)
    assert ((rows.plan == "no") == (rows.messages == 0)).all()
    assert ((rows.internet == "none") == (rows.backup == "no internet")).all()
    assert (rows.in_role <= rows.worked).all()
    assert ((rows.height - rows.reach).abs() <= 9).all()
