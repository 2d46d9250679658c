"""How far the advice for a linear model is from the exact optimum."""

import tempfile

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.linear_model import LogisticRegression

from benchmarks import scoring
from benchmarks.bench import Bench
from benchmarks.common import parser, show
from benchmarks.tasks import Table, load_tables
from cbr_xai import Engine
from cbr_xai.arrays import Mask, Vector, edited
from cbr_xai.data.pipelines import pipeline
from cbr_xai.tables.distance import differs

_CASES = 50


def least_distance(bench: Bench, x: Vector, among: Mask) -> float:
    """The nearest counterfactual on some features, in their precision, by integer programming.

    Each variable counts steps of one move: a number's tick up or down, or one other category.
    """
    schema, moves = bench.schema, []
    for n in np.flatnonzero(among):
        tick = 1 / schema.ticks[n]
        if schema.categorical[n]:
            moves += [(n, code, 1, 1.0) for code in range(schema.features[n].known)]
        else:
            for step, room in ((tick, schema.high[n] - x[n]), (-tick, x[n] - schema.low[n])):
                moves.append((n, x[n] + step, max(0, round(room / tick)), tick / schema.span[n]))
    features, values, most, costs = map(np.array, zip(*moves, strict=True))
    rows = schema.decode(np.vstack([x, edited(x, features, values)]))
    own, *moved = bench.model.decision_function(rows)
    gains = (own - np.array(moved)) * np.sign(own)
    one_each = features == np.flatnonzero(schema.categorical)[:, None]
    rules = [LinearConstraint(gains, abs(own)), LinearConstraint(one_each.astype(float), ub=1)]
    return float(milp(costs, integrality=1, bounds=Bounds(0, most), constraints=rules).fun)


def measure(table: Table, count: int) -> list[float]:
    """Our mean distance, the least on the features that we change, and the least on any."""
    model = pipeline(table.features, LogisticRegression(max_iter=1000))
    bench = Bench(table, model.fit(table.features, table.train[table.target]))
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.create(folder, model=model, data=table.train, target=table.target) as engine,
    ):
        engine.populate(count=_CASES)
        questions = table.questions(count).to_dict("records")
        records = [engine.explain(row).record for row in questions]
    rows = bench.encode(questions)
    found = scoring.confirmed(bench, rows, scoring.answers(bench, records)[1])
    distances = [
        [
            bench.schema.distance(x, c[None])[0],
            least_distance(bench, x, differs(x, c)),
            least_distance(bench, x, np.ones(len(x), dtype=bool)),
        ]
        for x, c in zip(rows, found, strict=True)
        if c is not None
    ]
    return list(np.mean(distances, axis=0))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=25)
    given = options.parse_args()
    lines = []
    for table in load_tables(given.folder, given.tables, given.seed):
        if not table.regression and table.train[table.target].nunique() == 2:
            ours, same, free = measure(table, given.rows)
            lines.append([table.name, *(f"{v:.3f}" for v in (ours, ours / same, ours / free))])
    headers = ["Table", "Our distance", "÷ optimum on the same features", "÷ optimum on any"]
    show("Logistic regression", headers, lines)


if __name__ == "__main__":
    main()
