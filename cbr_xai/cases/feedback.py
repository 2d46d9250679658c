"""What people said about explanations, and how it shapes later questions."""

from collections import defaultdict
from collections.abc import Iterable

from cbr_xai.records import Instance, Json, Question, digest
from cbr_xai.store.entries import Event


class Feedback:
    """The feedback events up to some state of the ledger. A later verdict replaces an earlier."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.verdicts: dict[int | None, str] = {}
        self.infeasible: dict[int | None, set[str]] = defaultdict(set)
        self._about: dict[tuple[str, str | None], dict[int | None, Json]] = defaultdict(dict)
        for event in events:
            said = event.payload
            if said["verdict"]:
                self.verdicts[event.record] = said["verdict"]
            self.infeasible[event.record].update(said["infeasible"])
            self._about["row", said["row"]][event.record] = said
            if said["subject"] is not None:
                self._about["subject", said["subject"]][event.record] = said

    def applied(
        self, question: Question, instance: Instance, subject: str | None, features: Iterable[str]
    ) -> Question:
        """The question with what is infeasible for this person, and what they rejected."""
        if not self._about:
            return question
        same_row = self._about.get(("row", digest(instance)), {})
        own = {
            n: s for n, s in same_row.items() if subject is None or s["subject"] in (None, subject)
        }
        records = [*own, *self._about.get(("subject", subject), {})]
        frozen = [name for name in features if any(name in self.infeasible[n] for n in records)]
        rejected = [said["changed"] for n, said in own.items() if self.verdicts.get(n) == "reject"]
        question = question.copy()
        if frozen:
            question["frozen"] = frozen
        if rejected:
            question["rejected"] = rejected
        return question
