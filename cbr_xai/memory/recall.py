"""Looking up what surrounds a record. Nothing heavy is imported until it is needed."""

from functools import cached_property
from typing import TYPE_CHECKING

from cbr_xai.memory.history import recalled
from cbr_xai.memory.parameters import MEMORY
from cbr_xai.memory.review import aftermath, broken_advice
from cbr_xai.records import Json, Record
from cbr_xai.store.casebase import CaseBase

if TYPE_CHECKING:
    from cbr_xai.cases.workspace import View, Workspace


class Memory:
    """A case base as it is now. Records hold nobody else's values, so those are read from here."""

    def __init__(self, store: CaseBase, workspace: "Workspace | None" = None) -> None:
        self.store, self._given = store, workspace

    @cached_property
    def _workspace(self) -> "Workspace":
        from cbr_xai.cases.workspace import Workspace

        return self._given or Workspace(self.store)

    def view(self) -> "View":
        return self._workspace.view(with_model=False)

    def precedents(self, record: Record) -> tuple[list[Json], Json | None]:
        """The nearest decisions before this one, and the nearest of them with another outcome."""
        from cbr_xai.memory.precedents import precedents

        row, said = record["instance"], record["prediction"]
        return precedents(self.view(), row, MEMORY.shown, said, lambda ids: ids < record["id"])

    def history(self, record: Record) -> list[Json]:
        return recalled(self.store, record)

    def aftermath(self, number: int) -> Json:
        """A record's ``repeats``, ``feedback`` and ``notices``."""
        return aftermath(self.store.decisions.events([number])[number])

    def withdrawn(self, record: Record) -> set[int]:
        """The options, from 1, that a review found infeasible or the latest update broke."""
        feedback = self.aftermath(record["id"])["feedback"]
        frozen = {name for said in feedback for name in said["infeasible"]}
        options = enumerate(record["counterfactuals"], 1)
        ranks = {rank for rank, option in options if not frozen.isdisjoint(option["changes"])}
        return ranks | {1} if record["id"] in broken_advice(self.store.events("update")) else ranks

    def adverse(self, record: Record) -> bool | None:
        """Whether the outcome is the unwelcome one, by the record or by a later declaration."""
        from cbr_xai.memory.advice import adverse

        return adverse(self.view().problem, record)

    def fields(self, problem: int | None = None) -> list[str]:
        """The names that a reason can have under a problem, by default the current one."""
        current = self.view().problem
        own = current if problem in (None, current.id) else self._workspace.problem(problem or 0)
        return list(dict.fromkeys([*own.schema.names, *own.rules.field_names]))
