"""The last check before anything is stored: the user's own ``predict`` on the values as shown."""

from collections.abc import Sequence

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError
from cbr_xai.models.tasks import ask_each, run
from cbr_xai.models.wrapper import FastPathError
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Counterfactual, Record

_DROPPED = (
    "The fast path gave other outputs than the model's own predict, so it was dropped. "
    "This answer comes from the model alone."
)


def confirmed(
    problem: Problem, answers: Sequence[Record | ModelError]
) -> list[Record | ModelError]:
    """The answers that the model confirms, in one call. Raises FastPathError if that misled them.

    Images have no fast path, and are always given to the model as they are shown.
    """
    records = [answer for answer in answers if not isinstance(answer, ModelError)]
    if problem.images or not records:
        return list(answers)
    requests = [
        problem.schema.encode([r["instance"], *(r["instance"] | c["changes"] for c in _claims(r))])
        for r in records
    ]
    replies = iter(run(ask_each(requests), problem.wrapper.direct))
    return [a if isinstance(a, ModelError) else _judged(problem, a, next(replies)) for a in answers]


def _claims(record: Record) -> list[Counterfactual]:
    even_if = [record["semifactual"]] if record["semifactual"] else []
    return [*record["counterfactuals"], *record["front"], *even_if]


def _judged(problem: Problem, record: Record, outputs: Matrix | ModelError) -> Record | ModelError:
    if isinstance(outputs, ModelError) or not _holds(problem, record, outputs):
        if problem.wrapper.fast_path:
            raise FastPathError
        if isinstance(outputs, ModelError):
            return outputs
        return ModelError(
            "the model gave two different outputs for one row. Each row's output must depend on "
            "that row alone: not on chance, on earlier calls or on the other rows of a batch. "
            "For a row exactly on the cut-off, rounding alone can do this."
        )
    cost = record["cost"]
    record = record | {
        "cost": {
            "model_calls": cost["model_calls"] + 1,
            "model_rows": cost["model_rows"] + len(outputs),
        }
    }
    if problem.fast_path_dropped:
        record |= {"fast_path_dropped": True, "warnings": [*record["warnings"], _DROPPED]}
    return record


def _holds(problem: Problem, record: Record, outputs: Matrix) -> bool:
    claimed = [record["prediction"], *(claim["prediction"] for claim in _claims(record))]
    goal = problem.decision.goal(outputs[0], record["question"]["desired"])
    advised = outputs[1 : 1 + len(record["counterfactuals"]) + len(record["front"])]
    return problem.gives(claimed, outputs) and bool(goal.reached(advised).all())
