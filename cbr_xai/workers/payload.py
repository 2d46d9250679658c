"""A problem and the work to do on it, on their way to a worker."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Any

from cbr_xai.errors import ChangedModelError, InputError, ModelError
from cbr_xai.models.loading import load_stored
from cbr_xai.problem.problem import Problem

Jobs = list[Any]
Solved = list[Any]  # one result for each job
Work = Callable[[Problem, Jobs], Solved]


class Payload:
    """It travels as bytes and is opened on first use, so a failure comes back as a plain error."""

    def __init__(self, work: Work, problem: Problem) -> None:
        import cloudpickle

        bare = copy(problem)
        bare.use(None)
        self._work = cloudpickle.dumps(work)
        try:
            self._problem = cloudpickle.dumps(bare)
        except Exception as error:
            raise InputError(
                f"a plugin cannot be sent to workers ({error}). Make it picklable, or use one job."
            ) from error
        self._model = b""
        try:
            self._model = cloudpickle.dumps(problem.model)
        except Exception as error:
            if problem.spec.model is None:
                raise ModelError(
                    f"the model cannot be sent to workers ({error}). "
                    "Register it as a file or as module:function, or use one job."
                ) from error

    def __getstate__(self) -> dict[str, bytes]:
        return {"_problem": self._problem, "_model": self._model, "_work": self._work}

    @cached_property
    def problem(self) -> Problem:
        """The problem, with a model that gives the stored outputs here too."""
        problem: Problem = _unpickled(self._problem, "a plugin")
        if problem.spec.model is None:
            problem.use(_unpickled(self._model, "the model"))
        else:
            with suppress(ModelError):
                problem.use(_unpickled(self._model, "the model"))
            if problem.model is None:
                problem.use(load_stored(problem.spec.model))
        try:
            problem.outputs_for(problem.rows[:0])
        except ChangedModelError as error:
            raise ChangedModelError(
                "a worker's copy of the model gives other outputs than the stored ones. Give the "
                "workers the same library versions and files, or use one job."
            ) from error
        return problem

    def solve(self, jobs: Jobs) -> Solved:
        work: Work = pickle.loads(self._work)
        return work(self.problem, jobs)


def _unpickled(content: bytes, what: str) -> Any:
    try:
        return pickle.loads(content)
    except Exception as error:
        raise ModelError(
            f"a worker cannot load {what} ({type(error).__name__}: {error}). "
            "Install the same packages and modules there, or use one job."
        ) from error
