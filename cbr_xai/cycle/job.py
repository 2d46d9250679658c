"""What passes from one phase to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cbr_xai.arrays import Vector
from cbr_xai.cases.case import Case
from cbr_xai.durability.retraining import Retraining
from cbr_xai.errors import ModelError
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.find import Found
from cbr_xai.records import Instance, Origin, Question
from cbr_xai.records.codes import Widening
from cbr_xai.search.advice import Advice


@dataclass(frozen=True)
class Job:
    """All that one answer depends on, apart from the problem. It can be sent to a worker."""

    instance: Instance
    question: Question
    subject: str | None = None
    key: str = ""  # the same for the same question about the same row
    origin: Origin = "query"
    picture: Any = None  # for an image, its pixels
    output: Vector = field(default_factory=lambda: np.empty(0))
    cases: Sequence[Case] = ()  # most similar first
    distances: Sequence[float] = ()
    retraining: Retraining | None = None  # what was learnt of it, with these cases' evidence


def predicted(problem: Problem, jobs: Sequence[Job]) -> list[Job | ModelError]:
    """Each job with the model's outputs for its row, or else the model's failure on it."""
    pictures = [problem.picture(job.instance, job.picture) for job in jobs]
    outputs = problem.outputs_each([job.instance for job in jobs])
    return [
        output if isinstance(output, ModelError) else replace(job, picture=picture, output=output)
        for job, picture, output in zip(jobs, pictures, outputs, strict=True)
    ]


@dataclass(frozen=True)
class Draft:
    """A first answer, which reuse makes and revise tests."""

    job: Job
    query: Query
    found: Found
    advice: Advice
    full: bool  # whether the whole panel ran
    should_retain: bool  # whether it shows something that the cases did not
    widened_by: tuple[Widening, ...]
