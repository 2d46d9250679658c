"""Rows and models for the lender of ``tests.engine.lending``."""

from tests.engine.lending import lender

DECLINED = {"income": 30_000, "debt": 0.5, "job": "clerk"}
APPROVED = {"income": 80_000, "debt": 0.1, "job": "manager"}
MODEL = "tests.engine.lending:lender"


def harsher(rows):
    return lender(rows) ** 8


def milder(rows):
    return lender(rows) ** 0.9


def follow(explanation, option=0):
    return explanation.instance | explanation.counterfactuals[option]["changes"]
