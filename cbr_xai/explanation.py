"""One explanation, as Python users meet it."""

import copy
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.records import (
    Agreement,
    Attribution,
    Cost,
    Counterfactual,
    Earlier,
    Instance,
    Json,
    Neighbour,
    Prediction,
    Reason,
    Record,
)
from cbr_xai.reports.notebook import Similar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cbr_xai.images.scene import Scene
    from cbr_xai.memory.recall import Memory
    from cbr_xai.reports.wording import Wording


class Explanation:
    """A view of one record. The properties share its data; ``to_dict`` gives a copy to edit.

    ``references`` holds the stored reference rows by id, without those that were erased.
    ``scene`` holds the images, if the record is about one. ``memory`` is the case base, from which
    precedents, history and feedback are read when they are asked for.
    """

    def __init__(
        self,
        record: Record,
        references: Mapping[int, Instance] | None = None,
        scene: "Scene | None" = None,
        memory: "Memory | None" = None,
    ) -> None:
        self.record, self.scene, self._memory = record, scene, memory
        self._references = {} if references is None else references

    def __getstate__(self) -> Json:
        """A copy or a pickle leaves the open case base behind."""
        return vars(self) | {"_memory": None}

    @property
    def id(self) -> int:
        return self.record["id"]

    @property
    def subject(self) -> str | None:
        return self.record["subject"]

    @property
    def instance(self) -> Instance:
        return self.record["instance"]

    @property
    def prediction(self) -> Prediction:
        return self.record["prediction"]

    @property
    def attribution(self) -> Attribution:
        return self.record["attribution"]

    @property
    def reasons(self) -> list[Reason]:
        """The features that hold the row away from the goal, strongest first."""
        return self.record["reasons"]

    @property
    def counterfactuals(self) -> list[Counterfactual]:
        """Changes that reach the goal, best first."""
        return self.record["counterfactuals"]

    @property
    def semifactual(self) -> Counterfactual | None:
        """A change that would leave the outcome as it is."""
        return self.record["semifactual"]

    @property
    def agreement(self) -> Agreement:
        return self.record["agreement"]

    @property
    def neighbours(self) -> list[Neighbour]:
        return self.record["neighbours"]

    @property
    def warnings(self) -> list[str]:
        return self.record["warnings"]

    @property
    def cost(self) -> Cost:
        return self.record["cost"]

    @property
    def history(self) -> list[Earlier]:
        return self.record["history"]

    def precedents(self) -> Similar:
        """The nearest decisions that were recorded before this one."""
        return Similar(*self._recall("precedents", self.record) or ())

    def told_before(self) -> list[Json]:
        """The ``history`` with each earlier record, what was followed and what was honoured."""
        return self._recall("history", self.record) or []

    def feedback(self) -> list[Json]:
        """What reviewers have said about this explanation, oldest first."""
        return list((self._recall("aftermath", self.id) or {}).get("feedback", []))

    def _recall(self, what: str, about: Record | int) -> Any:
        """An explanation can still be shown after its case base has gone."""
        with suppress(CaseBaseError):
            return self._memory and getattr(self._memory, what)(about)
        return None

    def to_dict(self) -> Record:
        """A copy of the record, as plain JSON data."""
        return copy.deepcopy(self.record)

    def compared(self) -> dict[int, Instance]:
        """The real rows that the grounded explainer used, by id; erased ones are left out."""
        return {
            row: dict(self._references[row])
            for explainer in self.attribution["explainers"]
            for row in explainer.get("compared", [])
            if row in self._references
        }

    def image(self, option: int | None = None) -> Any:
        """The image as the model saw it, channels last; or that of ``counterfactuals[option]``."""
        changes = {} if option is None else self.counterfactuals[option]["changes"]
        return self._scene().pixels(changes)

    def masks(self) -> dict[str, Any]:
        """Which of the image's pixels belong to each region."""
        return self._scene().masks()

    def compare_attention(self, heatmap: Any) -> Json:
        """How far the consensus agrees with a human attention heatmap, an array or a file."""
        from cbr_xai.images.sources import as_pixels
        from cbr_xai.metrics.regions import compare_maps

        masks, values = self.masks(), self.attribution["values"]
        spread = {name: values[name] / max(mask.sum(), 1) for name, mask in masks.items()}
        attention = as_pixels(heatmap, "the heatmap", ground="black")
        return compare_maps(self._scene().painted(spread), attention, masks)

    def _scene(self) -> "Scene":
        if self.scene is None:
            raise InputError("this explanation is about a row of a table, and has no image.")
        return self.scene

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """A self-contained page. With a path, it is also saved, readable by its owner only."""
        from cbr_xai.reports.files import write_private
        from cbr_xai.reports.html import explanations_page

        page = explanations_page([self])
        if path is not None:
            write_private(path, page)
        return page

    def plot(self) -> "Figure":
        """The leading contributions as a matplotlib figure, with each explainer's own values."""
        from cbr_xai.reports.figure import attribution_figure

        return attribution_figure(self.record, self.scene)

    def notice(self, wording: "Wording | None" = None) -> str:
        """A preview of the notice. ``Engine.issue`` gives the same text and puts it on record."""
        from cbr_xai.reports.notice import compose

        with suppress(CaseBaseError):
            return str(compose(self.record, wording, self._memory)["text"])
        return str(compose(self.record, wording, None)["text"])

    def _repr_html_(self) -> str:
        from cbr_xai.reports.html import notebook_view

        return notebook_view(self)

    def __str__(self) -> str:
        from cbr_xai.reports import past
        from cbr_xai.reports.terminal import explanation_text

        return explanation_text(self.record, past.lines(self))

    def __repr__(self) -> str:
        return (
            f"<Explanation {self.id}: subject={self.subject!r}, "
            f"outcome={self.prediction['outcome']!r}, score={self.prediction['score']!r}>"
        )


@dataclass(frozen=True)
class Failure:
    """Stands in a batch's results for a row that could not be explained."""

    row: int  # its position in the batch, from 1
    subject: str | None
    error: str

    def to_dict(self) -> Json:
        return asdict(self)


def record_id(explanation: object) -> int:
    """The id of an explanation, or an id as it was given."""
    if isinstance(explanation, Explanation):
        return explanation.id
    if isinstance(explanation, bool) or not isinstance(explanation, Integral):
        raise InputError(f"give an explanation or its id, not a {type(explanation).__name__}.")
    return int(explanation)
