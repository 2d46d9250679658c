"""The spec: all that a case base stores about one problem, apart from its reference rows."""

from dataclasses import dataclass, fields
from typing import Any, NotRequired, Self, TypedDict

from cbr_xai.records import TaskType
from cbr_xai.records.reasons import Calibration
from cbr_xai.records.values import Json, Value


class Panel(TypedDict):
    """The names of the methods that run unless the settings name others."""

    explainers: list[str]
    generators: list[str]


class StoredPopulation(TypedDict):
    name: str
    ids: list[int]  # of the reference rows that stand for it
    when: NotRequired[list[Json]]  # the conditions that a row must meet to be compared with it


@dataclass(frozen=True)
class Spec:
    """Every field is JSON data. One with a default may be absent from an older case base."""

    columns: list[Json]  # the stored fields of each ``Feature``, in the model's order
    target: str | None
    id_column: str | None
    categorical: list[str]  # the columns that the user declared to hold codes
    model: Json | None  # where the model came from; None if it was given in memory
    labels: list[Value] | None  # the classes in the model's order; None for a regression
    own_labels: list[Value] | None  # as the user gave them, if they did
    scale: str  # the units of the score, in words
    threshold: list[list[Any]]  # pairs of a label and its cut-off
    own_threshold: bool  # whether the user set them, and not the model
    output: list[float]  # the median and the deviation of a regression's predictions
    policy: Json
    settings: Json
    panel: Panel
    seed: int
    reference: Value  # the reference population that the user chose
    populations: list[StoredPopulation]
    embedding: Json | None  # feature -> its centre, scale and weight in retrieval
    far: float  # a row further than this from every case is unlike them all
    table_rows: int = 0  # in the whole table that the reference rows were taken from
    budget: Json | None = None  # for a slow model: ``row_seconds``, and ``rows`` for an answer
    images: Json | None = None  # the form and regions of the images, if it is about images
    calling: Json | None = None  # how the model must be called, as far as the user has said
    fingerprint: str | None = None  # tells the model from others, by its file and its outputs
    calibration: Calibration | None = None  # how the explainers fared on this model
    structure: Json | None = None  # the rules that were learnt from the table

    @property
    def task(self) -> TaskType:
        return "regression" if self.labels is None else "classification"

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def to_json(self) -> Json:
        return dict(vars(self))
