"""Two peers whose advice is meant to survive retraining, each at several strengths.

RobX follows Dutta and others (2022). ElliCE (Turbal, Voitsitska and Semenova, 2025) is the
authors' `ellice` package. Answers are rounded to each column's precision, as ours are, except
where that would undo one of ElliCE's.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from benchmarks.bench import Bench
from benchmarks.peers import Peer, capped
from cbr_xai.arrays import Matrix, Vector

THRESHOLDS = (0.4, 0.5, 0.6, 0.7, 0.8)  # RobX's tau: the least stability that it accepts
EPSILONS = (0.0001, 0.001, 0.005, 0.02, 0.1)  # ElliCE's epsilon: the loss that a rival may add
_DRAWS = 100  # the paper draws 1,000; here the same 100 serve every point, to bound the cost
_SIGMA = 0.1  # of each number's range
_ALPHA = 0.1  # each step covers this share of the way that is left
_STEPS = 30
_ANCHORS = 3  # the paper's c
_SCANNED = 200  # the most training rows that are tried as anchors for one question
_AT_ONCE = 5


class RobX:
    """Moves a counterfactual towards stable training rows until it is stable itself.

    Stability is the mean less the deviation of the wanted outcome's probability under Gaussian
    noise. The paper has only numbers, so categories get no noise and switch half way.
    """

    def __init__(self, bench: Bench, adverse: int) -> None:
        self._bench, self._adverse = bench, adverse
        schema = bench.schema
        noise = np.random.default_rng(bench.seed).normal(0, _SIGMA, (_DRAWS, len(schema)))
        self._noise = noise * schema.span * ~schema.categorical
        self._chances = 1 - bench.chances(bench.rows)[:, adverse]
        self._known: dict[bytes, float] = {}

    def stability(self, rows: Matrix) -> Vector:
        """It is minus infinity for a row that has the adverse outcome itself."""
        if new := [row for row in rows if row.tobytes() not in self._known]:
            around = np.array(new)[:, None] + np.vstack([np.zeros(rows.shape[1]), self._noise])
            chances = self._bench.chances(around.reshape(-1, rows.shape[1]))
            chances = chances.reshape(len(new), _DRAWS + 1, -1)
            wanted = 1 - chances[:, 1:, self._adverse]
            valid = chances[:, 0].argmax(axis=1) != self._adverse
            scores = np.where(valid, wanted.mean(axis=1) - wanted.std(axis=1), -np.inf)
            self._known.update(zip((row.tobytes() for row in new), scores, strict=True))
        return np.array([self._known[row.tobytes()] for row in rows])

    def _first_stable(self, rows: Matrix, threshold: float, count: int) -> list[Vector]:
        found: list[Vector] = []
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            found += list(some[self.stability(some) >= threshold])
            if len(found) >= count:
                break
        return found[:count]

    def improve(self, x: Vector, base: Vector | None, threshold: float) -> Vector | None:
        if base is None or self.stability(base[None])[0] >= threshold:
            return base
        schema, likely = self._bench.schema, self._bench.rows[self._chances >= threshold]
        nearest = likely[schema.distance(base, likely).argsort()[:_SCANNED]]
        shares = np.append(1 - (1 - _ALPHA) ** np.arange(1, _STEPS), 1.0)[:, None]
        shares = np.where(schema.categorical, shares > 0.5, shares)
        ends = []
        for anchor in self._first_stable(nearest, threshold, _ANCHORS):
            path = schema.snap(base + shares * (anchor - base))
            ends += self._first_stable(path, threshold, 1) or [anchor]
        return ends[int(schema.distance(x, np.array(ends)).argmin())] if ends else None


def suits_ellice(bench: Bench) -> bool:
    """The package takes linear models and networks that have two classes."""
    last = bench.model[-1]
    return isinstance(last, LogisticRegression | MLPClassifier) and len(last.classes_) == 2


def _network(estimator: Any, sign: int) -> Any:
    """The estimator in PyTorch, with its output multiplied by ``sign``."""
    import torch

    if isinstance(estimator, LogisticRegression):
        weights, biases = [estimator.coef_.T], [estimator.intercept_]
    else:
        weights, biases = estimator.coefs_, estimator.intercepts_
    layers: list[Any] = []
    for number, (weight, bias) in enumerate(zip(weights, biases, strict=True), start=1):
        layer, factor = torch.nn.Linear(*weight.shape), sign if number == len(weights) else 1
        layer.weight.data = torch.tensor(factor * weight.T, dtype=torch.float32)
        layer.bias.data = torch.tensor(factor * bias, dtype=torch.float32)
        layers += [layer, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def ellice(bench: Bench, adverse: int, epsilon: float) -> Peer:
    """The package's gradient search, on the scaled and one-hot columns that the network sees.

    It changes categories at random, which costs it much effort. So it is given the numbers alone
    first, and the categories too only for the rows that it did not turn round.
    """
    import ellice as package
    import torch

    torch.manual_seed(bench.seed)
    columns, schema = bench.model[0], bench.schema
    numbers, others = columns.transformers_[0][2], columns.transformers_[1][2]

    def coded(own: Matrix) -> pd.DataFrame:
        return pd.DataFrame(columns.transform(schema.decode(own))).rename(columns=str)

    levels = columns.named_transformers_["categories"][-1].categories_ if others else []
    edges = np.cumsum([len(numbers), *map(len, levels)])
    groups = [list(map(str, range(low, high))) for low, high in pairwise(edges)]
    wanted = bench.labels != bench.model.classes_[adverse]
    data = package.Data(coded(bench.rows).assign(wanted=wanted.astype(int)), "wanted")
    explainer = package.Explainer(_network(bench.model[-1], 1 - 2 * adverse), data, device="cpu")

    def search(x: Vector, free: list[str] | str) -> Vector | None:
        answer = explainer.generate_counterfactuals(
            coded(x[None]),
            features_to_vary=free,
            robustness_epsilon=epsilon,
            one_hot_groups=groups or None,
            progress_bar=False,
        ).iloc[0]
        row, scaled = x.copy(), answer.iloc[: len(numbers)].to_numpy(dtype=float)[None]
        values = columns.named_transformers_["numbers"][-1].inverse_transform(scaled)[0]
        row[[schema.position(name) for name in numbers]] = values
        for name, own, group in zip(others, levels, groups, strict=True):
            feature = schema.features[schema.position(name)]
            row[schema.position(name)] = feature.code(own[answer[group].to_numpy().argmax()])
        kept = (own for own in (schema.snap(row), row) if bench.outcome(own) != adverse)
        return next(kept, None)

    def explain(x: Vector, outcome: int) -> Vector | None:
        found = search(x, list(map(str, range(len(numbers)))))
        return search(x, "all") if found is None and others else found

    return capped(explain)
