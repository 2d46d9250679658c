"""A problem: one model with its columns, rules and reference rows, ready to be asked."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import ChangedModelError, ErasedError, InputError, ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.calling import Calling
from cbr_xai.models.fast.attach import attach_fast_path
from cbr_xai.models.state import fitted_state
from cbr_xai.models.tasks import ask_each, run
from cbr_xai.models.wrapper import FastPathError, ModelWrapper
from cbr_xai.policy.adverse import adverse_outcome
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.policy.structure.learn import structure_of
from cbr_xai.problem.conditions import meets
from cbr_xai.problem.decision import Decision
from cbr_xai.problem.embedding import Embedding
from cbr_xai.problem.population import Population
from cbr_xai.problem.settings import Settings
from cbr_xai.records import Instance, Json, Prediction, Record, ReferenceRow
from cbr_xai.records.spec import Spec, StoredPopulation
from cbr_xai.tables.rows import Row, read_rows
from cbr_xai.tables.schema import Schema

T = TypeVar("T")
_WATCHED = 2
_REFILL = "Register a table: `cbr-xai update FILE`, or `engine.update(data=...)`."
_CHANGED = (
    "this is not the model that the case base was built with: it gives other outputs for {}. "
    "Pass the original, or register the new one with `cbr-xai update --model FILE` or "
    "`Engine.open(...).update(model=...)`."
)
_NOISE = 2e-5  # of the largest output: what 32-bit arithmetic may vary by between batches


class Problem:
    """Built from what the case base stores (``spec`` and ``references``) and the user's model.

    Without a model everything but ``wrapper`` works, which is enough for reading and auditing.
    """

    images = False  # ``ImageProblem`` is the other kind
    probes = 256  # reference rows by which a model is recognised

    def __init__(
        self,
        number: int,
        spec: Spec,
        references: Sequence[ReferenceRow],
        model: Any = None,
        plugins: Sequence[Any] = (),
    ) -> None:
        self.id, self.spec, self.references = number, spec, references
        self.model, self.plugins = model, plugins
        self.schema = self._schema([row["instance"] for row in references])
        self.rows: Matrix = self.schema.rows
        self.outputs: Matrix = np.array([row["output"] for row in references], dtype=float)
        if not references:  # all were erased
            self.outputs = np.empty((0, len(spec.labels or [None])))
        self.ids: Indices = np.array([row["id"] for row in references])
        self.sampled: Mask = np.array([row["sampled"] for row in references], dtype=bool)
        self.decision = Decision(spec.labels, dict(spec.threshold), *spec.output)
        self.outcomes: Indices = self.decision.outcomes(self.outputs)
        self.policy = Policy.from_dict(spec.policy)
        self.settings = Settings().changed(spec.settings)
        self.seed: int = spec.seed
        self.fast_path_dropped = False
        self._kept: dict[Any, Any] = {}
        self._state: list[Any] = []
        self._tolerance = _NOISE * np.abs(self.outputs).max(initial=0.0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets what the problem was built from, and none of its caches."""
        built_from = self.id, self.spec, self.references, self.model, self.plugins
        return type(self), built_from, {"fast_path_dropped": self.fast_path_dropped}

    def use(self, model: Any) -> None:
        """Ask this model from now on. It must prove to be the registered one when it is asked."""
        if model is not self.model:
            self.model, self._state = model, []
            self.__dict__.pop("wrapper", None)

    def measured(self, **fields: Any) -> Self:
        """Add what was measured on the model to the spec, before it is stored."""
        self.spec = replace(self.spec, **fields)
        return self

    def drop_fast_path(self) -> None:
        """From now on ask the model itself, and forget all that was computed the other way."""
        self.fast_path_dropped, self._kept = True, {}
        self.__dict__.pop("wrapper", None)

    def _schema(self, rows: Sequence[Instance]) -> Schema:
        return Schema(self.spec.columns, rows)

    def read(self, data: Any, overrides: Mapping[str, Any], regions: Any = None) -> Iterator[Row]:
        """The rows that a user asks about."""
        if regions is not None:
            raise InputError("regions are for images, and this case base is about a table.")
        return read_rows(data, self.schema, self.spec.id_column, overrides=overrides)

    def picture(self, instance: Instance, sent: Any = None) -> Any:
        """The image that an instance stands for, if any. One that is ``sent`` along is taken in."""
        return None

    def blobs(self) -> dict[str, bytes]:
        """What is stored beside the reference rows."""
        return {}

    def scene(self, record: Record) -> Any:
        """The images that a record is shown with, if any."""
        return None

    @cached_property
    def wrapper(self) -> ModelWrapper:
        sample = self.schema.decode(self.rows[:8])
        predictor = adapt(self.model, sample, labels=self.spec.labels, calling=self.spec.calling)
        wrapper = ModelWrapper(predictor, self.schema)
        if not self.fast_path_dropped:
            attach_fast_path(wrapper)
        return wrapper

    @cached_property
    def rules(self) -> Rules:
        offset = Calling.of(self.spec.calling).offset_column
        return Rules(self.policy, self.schema, strict=False, learnt=self.structure, offset=offset)

    @cached_property
    def structure(self) -> Json | None:
        """What was learnt of the table. A spec of 0.1.0 lacks it, and images have none."""
        return self.spec.structure or (None if self.images else structure_of(self.schema))

    @cached_property
    def embed(self) -> Callable[[Matrix], Matrix]:
        """Coded rows as vectors for retrieval."""
        return Embedding(self.schema, self.spec.embedding or {})

    @cached_property
    def deviation(self) -> Vector:
        """Each column's standard deviation."""
        deviation: Vector = np.ma.masked_invalid(self.rows).std(axis=0).filled(0.0)
        return deviation

    def keep(self, key: Any, compute: Callable[[], T]) -> T:
        """Compute something once for the whole problem. It must not depend on the row asked."""
        if key not in self._kept:
            self._kept[key] = compute()
        kept: T = self._kept[key]
        return kept

    def adverse(self, output: Vector) -> bool | None:
        """Whether a row's outcome is the unwelcome one; None while that is undeclared."""
        decision = self.decision
        unwelcome = adverse_outcome(
            self.policy.adverse, decision.index if decision.labels else None
        )
        return None if unwelcome is None else bool(decision.outcomes(output[None])[0] == unwelcome)

    def population(self, x: Vector) -> Population:
        """The reference population for a row: the first that it belongs to and has rows left."""
        for number, entry in enumerate(self.spec.populations):
            if meets(self.schema, x, entry.get("when", [])):
                found = self.keep(("population", number), partial(self._population, entry))
                if len(found.rows):
                    return found
        raise ErasedError(f"the rows that explanations compare against were erased. {_REFILL}")

    def require_references(self) -> None:
        """Without reference rows nothing can be explained, and no model recognised."""
        if not self.references:
            raise ErasedError(f"all reference rows were erased. {_REFILL}")

    def _population(self, stored: StoredPopulation) -> Population:
        places = {number: place for place, number in enumerate(self.ids.tolist())}
        members = [places[number] for number in stored["ids"] if number in places]
        everyone = self.spec.reference is None and not stored.get("when")
        rows = self.rows[members]
        return Population(
            stored["name"], rows, self.outputs[members], self.rows if everyone else rows
        )

    def outputs_for(self, rows: Matrix) -> Matrix:
        """The model's outputs, once it is sure that this is still the model that was registered.

        A few reference rows ride along in the call. Refitting the user's object in place would go
        unseen behind a fast path, so any new attribute on it opens the wrapper afresh.
        """
        self.require_references()
        state = fitted_state(self.model)
        same = len(state) == len(self._state) and all(map(operator.is_, state, self._state))
        if not same:
            self.__dict__.pop("wrapper", None)
        count = _WATCHED if same else self.probes
        probes = np.arange(0, len(self.rows), max(1, len(self.rows) // count))
        outputs = self.wrapper(np.concatenate([self.rows[probes], rows]))
        if np.abs(outputs[: len(probes)] - self.outputs[probes]).max() > self._tolerance:
            if not self.wrapper.fast_path:
                raise ChangedModelError(_CHANGED.format("the stored reference rows"))
            own = self.wrapper.direct(self.rows[probes])
            if np.abs(own - self.outputs[probes]).max() > self._tolerance:
                raise ChangedModelError(_CHANGED.format("the stored reference rows"))
            self.drop_fast_path()
            return self.outputs_for(rows)
        self._state = state
        return outputs[len(probes) :]

    def outputs_each(self, instances: Sequence[Instance]) -> list[Vector | ModelError]:
        """Each instance's outputs, from one call, or else the model's failure on that row alone."""
        rows = self.schema.encode(instances)
        try:
            return list(self.outputs_for(rows))
        except ChangedModelError:
            raise
        except ModelError:
            self.outputs_for(rows[:0])  # a model that fails on any row is no row's fault
        replies = run(ask_each(list(rows[:, None])), self.wrapper)
        return [
            self._with_suspects(instance, reply) if isinstance(reply, ModelError) else reply[0]
            for instance, reply in zip(instances, replies, strict=True)
        ]

    def _with_suspects(self, instance: Instance, error: ModelError) -> ModelError:
        """A model's own message names its inner columns, if any. This names the user's."""
        suspects = []
        for feature in () if self.images else self.schema.features:
            value = instance[feature.name]
            if value is None and not feature.has_missing:
                suspects.append(f"column {feature.name!r} is empty")
            elif feature.kind == "category" and feature.code(value) >= feature.known:
                suspects.append(f"column {feature.name!r} holds {value!r}")
        if not suspects:
            return error
        return ModelError(f"{' and '.join(suspects[:3])}, unlike any reference row, and {error}")

    def gives(self, claimed: Sequence[Prediction], outputs: Matrix) -> bool:
        """Whether outputs are those of the predictions: the same outcomes, and the same scores."""
        labels, scores = self.decision.labels, np.array([each["score"] for each in claimed])
        own = self.decision.outcomes(outputs) if labels else np.zeros(len(outputs), dtype=np.intp)
        if labels and any(labels[n] != c["outcome"] for n, c in zip(own, claimed, strict=True)):
            return False
        errors = np.abs(outputs[np.arange(len(own)), own] - scores)
        return bool((errors <= self._tolerance + _NOISE * np.abs(scores)).all())

    def confirm(self, recorded: Prediction, output: Vector) -> None:
        """Before an answer is given again: the model must still say the same of its row."""
        if not self.gives([recorded], output[None]):
            if self.wrapper.fast_path:
                raise FastPathError
            raise ChangedModelError(_CHANGED.format("a row that was explained before"))
