"""A retained record, reduced to what a later query can learn from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.problem.problem import Problem
from cbr_xai.store.entries import StoredCase


@dataclass
class Case:
    id: int
    x: Vector
    sign: float  # of its goal; a regression's advice is turned round for the opposite goal
    advice: Matrix  # its counterfactuals, best first, then the trade-offs of its deep search
    options: int  # how many are the former
    changed: Mask  # by its first option
    explainers: dict[str, int]  # where each explainer that ran stands in the next two
    shares: Matrix  # L1-normalised values, turned towards the case's outcome
    model_rows: Vector
    _tables: dict[tuple[str, ...], tuple[Matrix, Vector] | None] = field(default_factory=dict)

    def table(self, names: tuple[str, ...]) -> tuple[Matrix, Vector] | None:
        """``shares`` and ``model_rows`` in the order of ``names``; None unless all of them ran."""
        if names not in self._tables:
            places = [self.explainers[name] for name in names if name in self.explainers]
            found = self.shares[places], self.model_rows[places]
            self._tables[names] = found if len(places) == len(names) else None
        return self._tables[names]


def case_from(problem: Problem, stored: StoredCase, infeasible: Collection[str] = ()) -> Case:
    """Options that change a feature which feedback marked as ``infeasible`` are not passed on."""
    schema, instance = problem.schema, stored.instance
    options = [c for c in stored.options if not any(n in c["changes"] for n in infeasible)]
    front = [c for c in stored.front if not any(n in c["changes"] for n in infeasible)]
    rows = schema.encode([instance, *(instance | c["changes"] for c in options + front)])
    sign = stored.attribution["direction"]
    ran = stored.attribution["explainers"]
    in_order = itemgetter(*schema.names)
    values = np.array([in_order(r["values"]) for r in ran], dtype=float).reshape(-1, len(schema))
    sizes = np.abs(values).sum(axis=1, keepdims=True)
    first: Sequence[str] = list(options[0]["changes"]) if options else []
    return Case(
        id=stored.id,
        x=rows[0],
        sign=sign,
        advice=rows[1:],
        options=len(options),
        changed=np.array([name in first for name in schema.names]),
        explainers={result["name"]: place for place, result in enumerate(ran)},
        shares=sign * values / np.where(sizes > 0, sizes, 1.0),
        model_rows=np.array([result["model_rows"] for result in ran], dtype=float),
    )
