"""Each stored problem with the model that it was registered with."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from cbr_xai.cases.workspace import Workspace, stored_model
from cbr_xai.errors import CbrXaiError, ChangedModelError, ModelError
from cbr_xai.maintenance.register import named_model
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json, Record
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import model_of


class Models:
    """A model is known by its outputs for the reference rows, never by its name."""

    def __init__(self, store: CaseBase, given: Sequence[Any], plugins: Sequence[Any]) -> None:
        self.store, self.workspace = store, Workspace(store, None, plugins)
        self._given = [named_model(model)[0] for model in given]
        self._found: dict[tuple[int, bool], Problem | CbrXaiError] = {}
        self._unrecognised: dict[int, list[Problem]] = {}

    def problem(self, number: int, fast: bool = True) -> Problem | CbrXaiError:
        """The problem, ready to be asked, or else why it cannot be."""
        if (number, fast) not in self._found:
            try:
                problem = self.workspace.problem(number)
                if not fast:
                    problem.drop_fast_path()
                self._found[number, fast] = self._ready(problem)
            except CbrXaiError as error:
                self._found[number, fast] = error
        return self._found[number, fast]

    def described(self, number: int) -> Json:
        """The model that a problem needs, as far as the case base knows it."""
        return {"problem": number, **model_of(self.store.spec(number))}

    def unrecognised(self, record: Record) -> list[Problem]:
        """For a problem that lost all its reference rows: it, with each model that may be its."""
        if (number := record["problem"]) not in self._unrecognised:
            problem, found = self.workspace.problem(number), []
            for model in self._given:
                with suppress(CbrXaiError):
                    found.append(_around(problem, record, model))
            if not found or problem.spec.model:
                try:
                    found.append(_around(problem, record, _registered(problem)))
                except CbrXaiError:
                    if not found:
                        raise
            self._unrecognised[number] = found
        return self._unrecognised[number]

    def _ready(self, problem: Problem) -> Problem:
        problem.require_references()
        if any(_fits(problem, model) for model in self._given):
            return problem
        if self._unregistered:  # falling back to the stored model would seem to vouch for this one
            raise ChangedModelError(
                "the model passed is none that this case base registered: it gives other outputs "
                "for the stored reference rows."
            )
        problem.use(_registered(problem))
        try:
            problem.outputs_for(problem.rows[:0])
        except ChangedModelError:
            raise ModelError(
                f"the file of problem {problem.id} now stands for another model, as when a wrapper "
                "reads new weights. Pass the earlier one with --model FILE, or with "
                "Audit.open(..., model=...)."
            ) from None
        return problem

    @cached_property
    def _unregistered(self) -> bool:
        numbers = range(self.store.snapshot().problem, 0, -1)
        return not all(
            any(_fits(self.workspace.problem(number), model) for number in numbers)
            for model in self._given
        )


def _fits(problem: Problem, model: Any) -> bool:
    problem.use(model)
    with suppress(CbrXaiError):
        problem.outputs_for(problem.rows[:0])
        return True
    return False


def _registered(problem: Problem) -> Any:
    """The model from the file that the problem was registered with."""
    problem.use(None)
    if problem.spec.model is None:
        raise ModelError(
            f"the model of problem {problem.id} was registered from memory. "
            "Pass it with --model FILE, or with Audit.open(..., model=...)."
        )
    return stored_model(problem)


def _around(problem: Problem, record: Record, model: Any) -> Problem:
    """The problem with a record's row as its one reference row, so that a model can be called."""
    kind, (number, spec, _, _, *rest), *_ = problem.__reduce__()
    blank = [0.0] * problem.outputs.shape[1]
    row = {"id": 0, "subject": None, "instance": record["instance"], "label": None, "sampled": True}
    first = kind(number, spec, [row | {"output": blank}], model, *rest)
    output = first.wrapper(first.rows)[0].tolist()
    around: Problem = kind(number, spec, [row | {"output": output}], model, *rest)
    return around
