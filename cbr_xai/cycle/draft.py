"""A question on its way through the cycle."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbr_xai.cycle import panel
from cbr_xai.cycle.advice import Advice
from cbr_xai.cycle.case import Case
from cbr_xai.cycle.reasons import Reasons
from cbr_xai.cycle.select import Experience
from cbr_xai.problem.arrays import Vector
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.records import Instance, Origin, Question


@dataclass
class Job:
    """All that one answer depends on, apart from the problem. It can be sent to a worker."""

    instance: Instance
    question: Question
    subject: str | None = None
    key: str = ""  # the same for the same question about the same row
    origin: Origin = "query"
    picture: Any = None  # for an image, its pixels
    output: Vector = field(default_factory=lambda: np.empty(0))
    cases: list[Case] = field(default_factory=list)  # most similar first
    distances: list[float] = field(default_factory=list)


class Draft:
    """What reuse builds and revise checks."""

    def __init__(self, problem: Problem, job: Job) -> None:
        question, job.picture = job.question, problem.picture(job.instance, job.picture)
        settings = problem.settings.changed(question["settings"])
        frozen = question.get("frozen", ())
        query = Query(problem, job.instance, job.output, question["desired"], settings, frozen)
        self.job, self.query = job, query
        self.experience = Experience(panel.names(query, "explainers"), job.cases, len(query.x))
        self.reasons = Reasons(query, self.experience)
        self.advice = Advice(query, job.cases)
        rejected = filter(None, question.get("rejected", []))
        self.advice.pool.rejected = [np.isin(query.schema.names, names) for names in rejected]
        self.far = bool(job.cases) and min(job.distances) > problem.spec["far"]
        self.whole = False  # whether the whole panel ran
        self.taught = False  # whether it shows something that the cases did not
        self.selection = ""
        self.widened: list[str] = []
        self.pick: int | None = None  # EnsembleMCF's choice in the pool
        self.obstacle: str | None = None  # why there is no counterfactual
        self.semifactual: tuple[Vector, Vector] | None = None
