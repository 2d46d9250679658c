"""Records of every shape that the views must cope with."""

import itertools
import random

from cbr_xai.explanation import Explanation

PANEL = ["shapley", "grounded", "occlusion", "lime", "shap", "pdp", "gradients", "tree", "custom"]
HOSTILE = "<script>hit=1</script><img src=x onerror=hit=1>\"'[/red]$x^$ {{7*7}} \x1b[2J\u202e:bug:"
APPLICANT = {
    "checking_status": ("below 0", 0.142),
    "duration_months": (48, 0.187),
    "credit_amount": (5951.25, 0.064),
    "savings": (None, 0.051),
    "age": (22, 0.038),
    "credit_history": ("paid on time", -0.027),
    "purpose": ("television", -0.041),
    "employment": ("1 to 4 years", 0.006),
    "has_telephone": (False, 0.004),
    "housing": ("own", -0.015),
}


def option(changes, outcome, score, method="reused", distance=0.08):
    prediction = {"outcome": outcome, "score": score}
    return {"changes": changes, "prediction": prediction, "method": method, "distance": distance}


def record(features=APPLICANT, panel=3, **overrides):
    rng = random.Random(0)
    values = {name: value for name, (_, value) in features.items()}
    names = PANEL[:panel]
    explainers = [
        {
            "name": name,
            "weight": 0.0 if name == "custom" else 1 / min(panel, 8),
            "values": {key: value * rng.uniform(0.6, 1.4) for key, value in values.items()},
            "faithfulness": rng.uniform(0.7, 0.95),
            "support": 1.0,
            "robustness": rng.uniform(0.6, 0.9) if panel > 3 else None,
            **({"compared": [4, 9, 31]} if name == "grounded" else {}),
            **({"fit": 0.64} if name == "lime" else {}),
        }
        for name in names
    ]
    matrix = {name: {name: 1.0} for name in names}
    shares = [rng.choice([0.4, 0.6, 0.8, 1.0]) for _ in itertools.combinations(names, 2)]
    for (one, other), share in zip(itertools.combinations(names, 2), shares, strict=True):
        matrix[one][other] = matrix[other][one] = share
    reasons = [
        {"feature": name, "contribution": values[name], "status": "agreed", "contested_by": []}
        for name in sorted(values, key=values.get, reverse=True)[:5]
    ]
    if panel > 1:
        reasons[-1] |= {"status": "contested", "contested_by": names[2:]}
    return {
        "id": 201,
        "subject": "A-17",
        "created": "2025-03-04T10:15:00Z",
        "origin": "query",
        "problem": 1,
        "state": 200,
        "question": {"desired": None, "full": False, "settings": {}},
        "instance": {name: value for name, (value, _) in features.items()},
        "prediction": {"outcome": "bad", "score": 0.71},
        "goal": "good",
        "task": "classification",
        "goal_range": None,
        "cutoff": 0.5,
        "adverse": True,
        "history": [],
        "run": "quick",
        "widened_by": [],
        "method": 1,
        "attribution": {
            "values": values,
            "scale": "probability",
            "reference": {"name": "training rows", "rows": 800},
            "baseline": 0.301,
            "residual": 0.0,
            "faithfulness": 0.91,
            "explainers": explainers,
            "skipped": [{"name": n, "reason": "Less faithful nearby."} for n in PANEL[panel:6]],
        },
        "reasons": reasons,
        "counterfactuals": [
            option({"duration_months": 30}, "good", 0.53) | {"stability": 0.95, "support": 1.0},
            option({"duration_months": 36, "credit_amount": 4210.75}, "good", 0.5002, "nice", 0.1),
            option({"checking_status": "200 or more"}, "good", 0.61, "dice", 0.14),
        ],
        "no_counterfactual_reason": None,
        "semifactual": option({"credit_amount": 1377.5}, "bad", 0.58),
        "front": [],
        "search": {
            "generators": [
                {"name": "reused", "found": 12, "distance": 0.08, "features": ["duration_months"]},
                {"name": "dice", "found": 0, "distance": None, "features": [], "error": "Failed."},
            ],
            "discarded": {"immutable": 2},
            "selection": "Chosen by 5 similar past cases.",
        },
        "agreement": {
            "support": 1.0,
            "explainers": sum(shares) / len(shares) if shares else None,
            "low": False,
            "matrix": matrix,
        },
        "neighbours": [{"id": n, "distance": 0.08 + n / 900} for n in (17, 44, 63, 102, 150)],
        "widened": [],
        "learned": False,
        "warnings": [],
        "cost": {"model_calls": 4, "model_rows": 3100},
    } | overrides


def regression():
    features = {"area": (61.5, -41250.0), "rooms": (2, -9100.4), "district": ("north", 15200.0)}
    made = record(
        features,
        prediction={"outcome": 184849.6, "score": 184849.6},
        goal="at least 210000",
        goal_range=[210000, None],
        task="regression",
        counterfactuals=[option({"area": 78.25}, 210000.4, 210000.4)],
        semifactual=option({"rooms": 4}, 195020.0, 195020.0),
    )
    made["reasons"] = made["reasons"][:0:-1]
    made["attribution"] |= {"scale": "model output", "baseline": 220000.0}
    return made


def hostile():
    long = "very_long_name_" * 20
    features = {HOSTILE: (HOSTILE, 0.3), long: ("word " * 80, 0.1), "收入": ("Zoë", 0.009)}
    options = [option({HOSTILE: HOSTILE + "2", long: "x" * 200}, HOSTILE, 0.6, HOSTILE)]
    made = record(
        features,
        subject=HOSTILE,
        goal=HOSTILE,
        prediction={"outcome": HOSTILE, "score": 0.71},
        counterfactuals=options,
        front=options,
        semifactual=options[0],
        warnings=[HOSTILE],
        widened=[HOSTILE],
    )
    made["attribution"]["explainers"][0]["name"] = HOSTILE
    made["attribution"]["skipped"] = [{"name": HOSTILE, "reason": HOSTILE}]
    made["agreement"]["matrix"] = {a: {HOSTILE: 1.0, "lime": 0.5} for a in (HOSTILE, "lime")}
    return made


def shapes():
    wide = {f"sensor_{n}": (n / 8, (-1) ** n * 0.2 / (n + 1)) for n in range(500)}
    full = record(panel=9, widened=["The row is unlike any past case."], redacted=True)
    full["front"] = full["counterfactuals"]
    full["agreement"]["low"] = True
    nothing = {"counterfactuals": [], "semifactual": None, "neighbours": [], "subject": None}
    nothing["no_counterfactual_reason"] = "No allowed change reaches the goal."
    alone = {"support": None, "explainers": None, "low": False, "matrix": {}}
    return {
        "binary": record(),
        "multiclass": record(
            prediction={"outcome": 2, "score": 0.41},
            goal="any other outcome",
            counterfactuals=[option({"savings": "500 or more"}, 0, 0.39)],
            semifactual=None,
        ),
        "regression": regression(),
        "none found": record(panel=1, agreement=alone, **nothing),
        "constant": record({"age": (30, 0.0)}, panel=1, agreement=alone, reasons=[], **nothing),
        "whole panel": full,
        "wide": record(
            wide, counterfactuals=[option({"sensor_0": 1e-7}, "good", 0.6)], semifactual=None
        ),
        "hostile": hostile(),
    }


def explanation(made):
    """With reference rows 4 and 31; row 9 was erased."""
    rows = {n: dict.fromkeys(made["instance"], f"other-{n}") for n in (4, 31, 77)}
    return Explanation(made, rows)


SHAPES = shapes()
