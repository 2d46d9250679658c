"""A retained record, reduced to what a later query can learn from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.metrics.agreement import normalise
from cbr_xai.problem.problem import Problem
from cbr_xai.records import ExplainerResult
from cbr_xai.store.entries import StoredCase

FAITHFULNESS, ROBUSTNESS, TRUSTED, ROWS = range(4)  # the columns of ``Case.results``


@dataclass
class Case:
    id: int
    x: Vector
    sign: float  # of its goal; a regression's advice is turned round for the opposite goal
    options: Matrix  # its counterfactuals, best first
    front: Matrix  # the trade-offs of its deep search
    changed: Mask  # by its first option
    explainers: dict[str, int]  # where each explainer that ran stands in the next two
    values: Matrix  # L1-normalised, turned towards the case's outcome
    results: Matrix
    _tables: dict[tuple[str, ...], tuple[Matrix, Matrix]] = field(default_factory=dict)

    def table(self, names: tuple[str, ...]) -> tuple[Matrix, Matrix]:
        """``values`` and ``results`` in the order of ``names``; zeros and NaN where none ran."""
        if names not in self._tables:
            places = [self.explainers.get(name, -1) for name in names]
            self._tables[names] = self.values[places], self.results[places]
        return self._tables[names]


def trusted(result: ExplainerResult) -> bool | None:
    """Whether an explainer passed this row's own tests; None if it did not take them all.

    Its weight would not do: ``max`` gives all to one, and distrust would be handed on for ever.
    """
    if result.get("excluded") == "distrusted":
        return None if result["robustness"] is None else True
    return "excluded" not in result


def case_from(problem: Problem, stored: StoredCase, infeasible: Collection[str] = ()) -> Case:
    """Options that change a feature which feedback marked as ``infeasible`` are not passed on."""
    schema, instance = problem.schema, stored.instance
    options = [c for c in stored.options if not any(n in c["changes"] for n in infeasible)]
    front = [c for c in stored.front if not any(n in c["changes"] for n in infeasible)]
    rows = schema.encode([instance, *(instance | c["changes"] for c in options + front)])
    sign = stored.attribution["direction"]
    ran = stored.attribution["explainers"]
    in_order = itemgetter(*schema.names)
    values = np.zeros((len(ran) + 1, len(schema)))  # the last row stands for those that did not run
    for own, result in zip(values, ran, strict=False):
        own[:] = in_order(result["values"])
    results = [[r["faithfulness"], r["robustness"], trusted(r), r["model_rows"]] for r in ran]
    first: Sequence[str] = list(options[0]["changes"]) if options else []
    return Case(
        id=stored.id,
        x=rows[0],
        sign=sign,
        options=rows[1 : 1 + len(options)],
        front=rows[1 + len(options) :],
        changed=np.array([name in first for name in schema.names]),
        explainers={result["name"]: place for place, result in enumerate(ran)},
        values=sign * normalise(values),
        results=np.array([*results, [None] * 4], dtype=float),
    )
