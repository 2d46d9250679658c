"""Each stored problem with the model that it was registered with."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from cbr_xai.cases.workspace import Workspace, stored_model
from cbr_xai.errors import CbrXaiError, ChangedModelError, ModelError
from cbr_xai.maintenance.register import named_model
from cbr_xai.problem.problem import Problem
from cbr_xai.store.casebase import CaseBase


class Models:
    """A model is known by its outputs for the reference rows, never by its name."""

    def __init__(self, store: CaseBase, given: Sequence[Any], plugins: Sequence[Any]) -> None:
        self.store, self.workspace = store, Workspace(store, None, plugins)
        self._given = [named_model(model)[0] for model in given]
        self._found: dict[int, Problem | CbrXaiError] = {}

    def problem(self, number: int) -> Problem | CbrXaiError:
        """The problem, ready to be asked, or else why it cannot be."""
        if number not in self._found:
            try:
                self._found[number] = self._ready(self.workspace.problem(number))
            except CbrXaiError as error:
                self._found[number] = error
        return self._found[number]

    def _ready(self, problem: Problem) -> Problem:
        problem.require_references()
        if any(_fits(problem, model) for model in self._given):
            return problem
        if self._unregistered:  # falling back to the stored model would seem to vouch for this one
            raise ChangedModelError(
                "the model passed is none that this case base registered: it gives other outputs "
                "for the stored reference rows."
            )
        problem.use(None)
        if problem.spec.model is None:
            raise ModelError(
                f"the model of problem {problem.id} was registered from memory. "
                "Pass it with --model FILE, or with Audit.open(..., model=...)."
            )
        problem.use(stored_model(problem))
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
