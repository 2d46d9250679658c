"""The part of the cycle that needs the model and not the store, for many jobs at once."""

from collections.abc import Sequence

from cbr_xai.cycle.compose import compose
from cbr_xai.cycle.draft import Draft, Job
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.errors import ModelError
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.tasks import Task, gather, metered, run
from cbr_xai.records import Record


def solve(problem: Problem, jobs: Sequence[Job]) -> list[Record | ModelError]:
    """The jobs share model calls. Where the model fails on one, the others go on."""
    return run(gather([_answer(Draft(problem, job)) for job in jobs]), problem.door)


def _answer(draft: Draft) -> Task[Record | ModelError]:
    try:
        yield from metered(reuse(draft), draft.query.cost)
        yield from metered(revise(draft), draft.query.cost)
    except ModelError as error:
        return error
    return compose(draft)
