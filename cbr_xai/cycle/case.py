"""A retained record, reduced to what a later query can learn from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from cbr_xai.metrics.agreement import normalise
from cbr_xai.problem.arrays import Mask, Matrix, Vector
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Record

FAITHFULNESS, ROBUSTNESS, TRUSTED, ROWS = range(4)  # the columns of ``Case.results``


@dataclass
class Case:
    id: int
    x: Vector
    sign: float  # of its goal; a regression's advice is turned round for the opposite goal
    options: Matrix  # its counterfactuals, best first
    changed: Mask  # by the first of them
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


def case_from(problem: Problem, record: Record, infeasible: Collection[str] = ()) -> Case:
    """Options that change a feature which feedback marked as ``infeasible`` are not passed on."""
    schema, instance = problem.schema, record["instance"]
    options = [
        c for c in record["counterfactuals"] if not any(n in c["changes"] for n in infeasible)
    ]
    rows = schema.encode([instance, *(instance | option["changes"] for option in options)])
    sign = record["attribution"]["direction"]
    ran = record["attribution"]["explainers"]
    values = [[result["values"][name] for name in schema.names] for result in ran]
    results = [[r["faithfulness"], r["robustness"], r["weight"] > 0, r["model_rows"]] for r in ran]
    first: Sequence[str] = list(options[0]["changes"]) if options else []
    return Case(
        id=record["id"],
        x=rows[0],
        sign=sign,
        options=rows[1:],
        changed=np.array([name in first for name in schema.names]),
        explainers={result["name"]: place for place, result in enumerate(ran)},
        values=sign * normalise([*values, [0.0] * len(schema)]),
        results=np.array([*results, [None] * 4], dtype=float),
    )
