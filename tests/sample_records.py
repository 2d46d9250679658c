"""Realistic records, reference rows and cases, the same for the same seed."""

import random

import numpy as np

from cbr_xai.records import METHOD
from cbr_xai.store.entries import IndexEntry, Retention

SPEC = {"target": "credit_risk", "seed": 0, "policy": {"immutable": ["sex", "age"]}}
EXPLAINERS = ["shap", "lime", "occlusion"]


def make_instance(seed=0):
    rng = random.Random(seed)
    return {
        "duration_months": rng.choice([12, 24, 36, 48]),
        "amount": round(rng.uniform(1000, 15000), 4),
        "age": rng.randint(20, 70),
        "sex": rng.choice(["female", "male"]),
        "savings": rng.choice(["little", "moderate", "rich", None]),
        "purpose": rng.choice(["car", "furniture", "education"]),
        "housing": rng.choice(["own", "rent"]),
        "telephone": rng.random() < 0.5,
    }


def make_counterfactual(changes, method="reused"):
    return {
        "changes": changes,
        "prediction": {"outcome": "good", "score": 0.56},
        "method": method,
        "distance": 0.11 * len(changes),
        "stability": 0.9,
        "support": 1.0,
    }


def make_record(seed=0, **overrides):
    """A declined applicant. Keyword arguments replace or add top-level keys."""
    rng = random.Random(seed)
    instance = make_instance(seed)
    values = {name: rng.uniform(-0.02, 0.02) for name in instance}
    values |= {"duration_months": rng.uniform(0.2, 0.25), "amount": rng.uniform(0.1, 0.15)}
    lower = round(instance["amount"] * 0.6)
    explainers = [
        {
            "name": name,
            "weight": weight,
            "values": {feature: value * rng.uniform(0.8, 1.2) for feature, value in values.items()},
            "faithfulness": rng.uniform(0.7, 1),
            "support": 1.0,
            "robustness": None,
        }
        for name, weight in zip(EXPLAINERS, [0.5, 0.3, 0.2], strict=True)
    ]
    return {
        "id": 0,
        "subject": f"A-{seed}",
        "created": "",
        "origin": "query",
        "problem": 1,
        "state": 1,
        "question": {"desired": None, "full": False, "settings": {}},
        "instance": instance,
        "prediction": {"outcome": "bad", "score": 0.35 + sum(values.values())},
        "goal": "good",
        "task": "classification",
        "goal_range": None,
        "cutoff": 0.5,
        "adverse": True,
        "history": [],
        "run": "quick",
        "widened_by": [],
        "method": METHOD,
        "attribution": {
            "values": values,
            "scale": "probability",
            "reference": {"name": "training rows", "rows": 100},
            "baseline": 0.35,
            "residual": 0.0,
            "faithfulness": 0.9,
            "explainers": explainers,
            "skipped": [],
        },
        "reasons": [
            {"feature": name, "contribution": values[name], "status": "agreed", "contested_by": []}
            for name in ("duration_months", "amount")
        ],
        "counterfactuals": [
            make_counterfactual({"duration_months": 6}),
            make_counterfactual({"amount": lower, "duration_months": 9}, "nice"),
        ],
        "no_counterfactual_reason": None,
        "semifactual": make_counterfactual({"duration_months": 11}, "semifactual")
        | {"prediction": {"outcome": "bad", "score": 0.52}},
        "front": [make_counterfactual({"amount": lower // 2}, "nsga2")],
        "search": {
            "generators": [
                {"name": "reused", "found": 3, "distance": 0.11, "features": ["duration_months"]},
                {"name": "nice", "found": 1, "distance": 0.22, "features": ["amount"]},
            ],
            "discarded": {},
            "selection": "neighbours",
        },
        "agreement": {
            "support": 1.0,
            "explainers": 0.75,
            "low": False,
            "matrix": {a: {b: 1.0 if a == b else 0.75 for b in EXPLAINERS} for a in EXPLAINERS},
        },
        "neighbours": [],
        "widened": [],
        "learned": True,
        "warnings": [],
        "cost": {"model_calls": 4, "model_rows": 3100},
    } | overrides


def make_reference(number=0, seed=None, **overrides):
    """With ``seed``, the reference row of the person in ``make_record(seed)``."""
    seed = 10_000 + number if seed is None else seed
    return {
        "id": number,
        "subject": f"A-{seed}",
        "instance": make_instance(seed),
        "output": [0.25, 0.75],
        "label": "good",
        "sampled": True,
    } | overrides


def make_vector(seed=0, width=8):
    return np.random.default_rng(seed).random(width, dtype=np.float32)


def make_retention(seed=0, blobs=None, **overrides):
    """``make_record`` ready to retain, as a case of its outcome if it is ``learned``."""
    record = make_record(seed, **overrides)
    case = IndexEntry(str(record["prediction"]["outcome"]), make_vector(seed))
    return Retention(record, f"key-{seed}", case if record["learned"] else None, blobs or {})
