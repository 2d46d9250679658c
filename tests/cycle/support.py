"""Small problems with known answers, and the cycle without a store."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cbr_xai import Engine
from cbr_xai.cases.case import case_from
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.maintenance.register import new_problem
from cbr_xai.policy.policy import Policy
from cbr_xai.problem.define import Choices
from cbr_xai.problem.settings import Settings
from cbr_xai.store.entries import StoredCase
from tests.counterfactuals.asking import Logistic

WEIGHTS = np.array([1.0, 0.8, -0.6, 0.45, 0.3, 0.0])
OURS = ["shapley", "lime", "occlusion", "pdp", "integrated-gradients", "grounded"]
LIGHT = {"explainers": OURS, "generators": ["reused", "search", "guided"]}  # no slow imports


class Plugin:
    def __init__(self, name, **methods):
        vars(self).update(methods, name=name)


def table(count=300, width=6, seed=0):
    """Columns x0, x1, ... from -2 to 2."""
    rows = np.random.default_rng(seed).uniform(-2, 2, (count, width)).round(3)
    rows[:2] = [[-2.0], [2.0]]
    return pd.DataFrame(rows).add_prefix("x")


def people(count, width=6, seed=1):
    return table(count + 2, width, seed)[2:].to_dict("records")


def linear(weights=WEIGHTS, bias=0.0):
    return Logistic(lambda frame: frame.to_numpy(dtype=float) @ weights + bias)


def problem_of(model=None, frame=None, policy=None, plugins=(), **settings):
    choices = Choices(policy=policy or Policy(), settings=Settings().changed(LIGHT | settings))
    return new_problem(model or linear(), table() if frame is None else frame, choices, plugins)


def engine_of(folder, model=None, count=16, **options):
    engine = Engine.create(folder, model=model or linear(), data=table(), **(LIGHT | options))
    if count:
        engine.populate(count=count)
    return engine


def case_of(problem, record):
    parts = (record[key] for key in ("id", "instance", "attribution", "counterfactuals"))
    return case_from(problem, StoredCase(*parts))


def answers(problem, rows, past=(), full=False, desired=None, **settings):
    """Records for the rows; each has the ``past`` records of its outcome as its cases."""
    question = {"desired": desired, "full": full, "settings": settings}
    jobs = predicted(problem, [Job(problem.schema.parse(row), question) for row in rows])
    cases = [(record["prediction"]["outcome"], case_of(problem, record)) for record in past]
    for place, job in enumerate(jobs):
        own, x = problem.decision.prediction(job.output), problem.schema.encode([job.instance])
        like = [case for outcome, case in cases if outcome == own["outcome"]]
        near = sorted((problem.schema.distance(x[0], c.x[None])[0], n) for n, c in enumerate(like))
        jobs[place] = replace(
            job, cases=[like[n] for _, n in near[:12]], distances=[d for d, _ in near[:12]]
        )
    return revise(problem, reuse(problem, jobs))


def ran(record):
    return {result["name"]: result for result in record["attribution"]["explainers"]}


def skipped(record):
    return {each["name"]: each["reason"] for each in record["attribution"]["skipped"]}


def content(explanation):
    """A record, but for what depends on when and for whom it was stored."""
    bookkeeping = ("id", "created", "subject", "state", "learned")
    return {key: value for key, value in explanation.to_dict().items() if key not in bookkeeping}


def impostors():
    """Explainers that know nothing of the row, at the size of real values."""

    def fixed(query):
        return 0.2 / (1 + np.arange(len(query.x)))  # the right order on average, and all positive

    return [
        Plugin("constant", attribute=lambda q: np.full(len(q.x), 0.1)),
        Plugin("zero", attribute=lambda q: np.zeros(len(q.x))),
        Plugin("fixed", attribute=fixed),
        Plugin("signed", attribute=lambda q: q.rng("signed").normal(0, 0.1, len(q.x))),
        Plugin("positive", attribute=lambda q: q.rng("positive").uniform(0, 0.2, len(q.x))),
    ]
