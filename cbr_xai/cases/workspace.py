"""An open case base with its model, and what is worth remembering between questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cbr_xai.cases.case import Case, case_from
from cbr_xai.cases.feedback import Feedback
from cbr_xai.durability.retraining import Retraining
from cbr_xai.errors import ModelError
from cbr_xai.models.loading import load_stored
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json
from cbr_xai.records.spec import Spec
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Snapshot, UpdatedError

_REMEMBERED = 20_000  # cases kept in memory


@dataclass
class View:
    """The case base as it stood at one moment. A batch keeps one view from start to end."""

    store: CaseBase
    snapshot: Snapshot
    problem: Problem
    feedback: Feedback
    cases: dict[int, Case] = field(default_factory=dict)  # those retrieved lately
    read: dict[str, Retraining | None] = field(default_factory=dict)  # kept with the cases
    trust_index: bool = True  # whether index files may be used

    @property
    def state(self) -> int:
        return self.snapshot.state

    @property
    def retraining(self) -> Retraining | None:
        """What had been learnt about retraining this problem's model, if anything."""

        def latest() -> Retraining | None:
            events = self.store.events("retraining", state=self.state)
            own = [event.payload for event in events if event.payload["problem"] == self.problem.id]
            return Retraining.from_json(own[-1]) if own else None

        if "retraining" not in self.read:
            self.read["retraining"] = latest()
        return self.read["retraining"]

    def learn(self, retraining: Retraining) -> None:
        """Store what was found out about retraining, and move on to the state that holds it."""
        self.store.log("retraining", retraining.to_json())
        now = self.store.snapshot()
        if (now.problem, now.erasures) != (self.snapshot.problem, self.snapshot.erasures):
            return self.renew()
        self.snapshot, self.cases, self.read = now, {}, {}
        self.feedback = Workspace(self.store).feedback(now.state)

    def load(self, ids: set[int]) -> dict[int, Case]:
        """Those of these cases that were not erased, and perhaps others."""
        if len(self.cases) > _REMEMBERED:
            self.cases.clear()
        if absent := [number for number in ids if number not in self.cases]:
            for number, stored in self.store.cases(absent).items():
                infeasible = self.feedback.infeasible[number]
                self.cases[number] = case_from(self.problem, stored, infeasible)
        return self.cases

    def renew(self) -> None:
        """Move on to the present, as a batch must once something that it saw has been erased."""
        fresh = Workspace(self.store, self.problem.model, self.problem.plugins).view()
        if fresh.problem.id != self.problem.id:
            raise UpdatedError
        if self.problem.fast_path_dropped:
            fresh.problem.drop_fast_path()
        self.snapshot, self.problem = fresh.snapshot, fresh.problem
        self.feedback, self.cases, self.read = fresh.feedback, fresh.cases, fresh.read


class Workspace:
    """``model`` belongs to the current problem; without one, it is loaded from where it came."""

    def __init__(self, store: CaseBase, model: Any = None, plugins: Sequence[Any] = ()) -> None:
        self.store, self.model, self.plugins = store, model, plugins
        self._latest: View | None = None
        self._file: Json | None = None  # the registered file that a named ``model`` stands for
        self._named = False

    def use(self, model: Any, named: bool) -> None:
        """Take the current problem's model. One ``named`` by its file gives way to a later file."""
        self.model, self._named = model, named
        self._file = _identity(self.store.spec(self.store.snapshot().problem))

    def view(self, with_model: bool = True) -> View:
        """The case base now. The problem and the cases are kept for as long as they are valid."""
        now, last = self.store.snapshot(), self._latest
        if last and (last.snapshot.problem, last.snapshot.erasures) == (now.problem, now.erasures):
            problem = last.problem
        else:
            problem = self.problem(now.problem)
            if (
                last
                and problem.spec.model
                and _identity(problem.spec) == _identity(last.problem.spec)
            ):
                problem.use(last.problem.model)
            if self._named and problem.spec.model and _identity(problem.spec) != self._file:
                self.model = None
            last = None
        if last and last.snapshot.feedback == now.feedback:
            view = View(self.store, now, problem, last.feedback, last.cases, last.read)
        else:
            view = View(self.store, now, problem, self.feedback(now.state))
        if with_model:
            problem.use(self.model if self.model is not None else stored_model(problem))
        self._latest = replace(view)  # a batch may renew its own
        return view

    def as_of(self, problem: Problem, state: int, last: View | None = None) -> View:
        """The case base at an earlier state, trusting no index file. ``last`` may save reading."""
        snapshot = self.store.snapshot(state)
        if last and last.problem is problem and last.snapshot.feedback == snapshot.feedback:
            return replace(last, snapshot=snapshot)
        return View(self.store, snapshot, problem, self.feedback(state), trust_index=False)

    def problem(self, number: int) -> Problem:
        """A stored problem, without its model."""
        spec, references = self.store.spec(number), self.store.references(number)
        if spec.images:
            from cbr_xai.images.problem import ImageProblem, stored_gallery

            gallery = stored_gallery(spec, self.store.blob)
            return ImageProblem(number, spec, references, None, self.plugins, gallery)
        return Problem(number, spec, references, None, self.plugins)

    def feedback(self, state: int) -> Feedback:
        return Feedback(self.store.events("feedback", state=state))


def _identity(spec: Spec) -> Json:
    """One file, such as a wrapper that reads its weights, can stand for several models."""
    return {"source": spec.model, "fingerprint": spec.fingerprint}


def stored_model(problem: Problem) -> Any:
    """The problem's model: the one it has, or else the one from the file it was registered with."""
    if problem.model is not None:
        return problem.model
    if problem.spec.model is None:
        raise ModelError(
            "this case base was made from a model in memory. Pass that model: "
            "Engine.open(..., model=...) in Python, or --model FILE on the command line."
        )
    return load_stored(problem.spec.model)
