"""Global importance against the published results: python -m benchmarks.importance TABLES_FOLDER"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from benchmarks.common import estimate, parser, show
from benchmarks.tasks import KINDS, Table, fit, load_tables
from cbr_xai import Engine
from cbr_xai.consensus.panel import judge
from cbr_xai.consensus.ranks.clusters import LEVEL

# From the vignette "When XAI methods disagree" of agostinognasso/rankimp.
VIGNETTE = {
    "permutation #1": [0.629, 0.635, 0.726, 0.252, 0.270],
    "loco #1": [0.025, 0.036, 0.158, -0.003, -0.001],
    "permutation #2": [0.646, 0.564, 0.751, 0.246, 0.266],
    "loco #2": [0.025, 0.045, 0.168, -0.014, 0.003],
    "permutation #3": [0.588, 0.637, 0.662, 0.249, 0.256],
    "loco #3": [0.031, 0.038, 0.154, -0.005, -0.001],
}
BIKES = "bike_sharing"
DATA_SETS = 100
QUESTIONS = 12


def create(folder: Path, model: Any, data: pd.DataFrame, target: str) -> Engine:
    return Engine.create(Path(tempfile.mkdtemp(dir=folder)), model=model, data=data, target=target)


def six_judges() -> None:
    panel = judge(VIGNETTE, ["x1", "x2", "x3", "x4", "x5"], seed=0)
    camps = panel["camps"]
    rows = [
        ("tau", "0.9667", f"{panel['tau']:.4f}"),
        ("silhouette", "0.8333", f"{camps['silhouette']:.4f}"),
        ("p (simulated)", "0.07", camps["p_value"]),
        ("populations", 1, camps["count"]),
    ]
    show("The six-judge panel", ["Measure", "Published", "Here"], rows)


def correlated(rng: np.random.Generator) -> pd.DataFrame:
    """The vignette's design: x1 and x2 are two noisy readings of one cause."""
    cause, noise = rng.normal(size=200), rng.normal(size=(6, 200))
    frame = pd.DataFrame({f"x{n + 1}": noise[n] for n in range(5)})
    frame[["x1", "x2"]] = frame[["x1", "x2"]] / 3 + cause[:, None]
    return frame.assign(y=1.5 * cause + 0.8 * frame["x3"] + noise[5])


def camps(folder: Path) -> None:
    """A homogeneous panel is 16 repeats of one method, presented as if they were two methods."""
    both = ("permutation", "loco")
    panels = {
        "2 methods × 3 seeds": (both, 3, "about 25%"),
        "2 methods × 8 seeds": (both, 8, "about 80%"),
        "homogeneous: permutation × 16 seeds": (both[:1], 16, "8%"),
        "homogeneous: loco × 16 seeds": (both[1:], 16, "8%"),
    }
    counts = np.zeros((len(panels), 2))
    for number in range(DATA_SETS):
        frame = correlated(np.random.default_rng(number))
        model = RandomForestRegressor(30, max_features=2, min_samples_leaf=5, random_state=number)
        model.fit(frame.drop(columns="y"), frame["y"])
        result = create(folder, model, frame, "y").importance(methods=both, seeds=16)
        scores = {each["name"]: list(each["scores"].values()) for each in result["judges"]}
        for count, (methods, seeds, _) in zip(counts, panels.values(), strict=True):
            names = [f"{method} #{n + 1}" for method in methods for n in range(seeds)]
            halves = {name: both[2 * n // len(names)] for n, name in enumerate(names)}
            panel = judge({name: scores[name] for name in names}, list("12345"), number, halves)
            count += panel["camps"]["count"] == 2, (panel["camps"]["p_value"] or 1) < LEVEL
    rows = [
        (name, panels[name][2], *(f"{share:.0%}" for share in count / DATA_SETS))
        for name, count in zip(panels, counts, strict=True)
    ]
    title = f"Panels that divide, on {DATA_SETS} data sets with correlated features"
    show(title, ["Panel", "Published", "Here", "By the silhouette test alone"], rows)


def bikes(folder: Path, table: Table) -> None:
    rows = []
    for kind in KINDS:
        result = create(folder, fit(table, kind), table.train, table.target).importance(
            regions=True
        )
        orders = {m: sorted(s, key=s.get, reverse=True) for m, s in result["scores"].items()}
        regions = result["regions"]
        before, after = regions["disagreement_before"], regions["disagreement_after"]
        disputed = regions["by_feature"]["workingday"]
        rows.append(
            (
                kind,
                f"{sum(order[0] == 'hr' for order in orders.values())} of {len(orders)}",
                *(orders[method].index("workingday") + 1 for method in ("pfi", "pdp")),
                len(regions["rules"]),
                f"{disputed['before']:.2f} → {disputed['after']:.2f}",
                f"{before:.3f} → {after:.3f} ({before / after:.1f}-fold)",
            )
        )
    columns = ["Model", "Methods with hr first", "Rank of workingday by pfi", "By pdp", "Regions"]
    show("Bike sharing", [*columns, "Disagreement over workingday", "Over all features"], rows)


def local_agreement(folder: Path, tables: Sequence[Table]) -> None:
    rows = []
    for table in tables:
        engine = create(folder, fit(table, "boosting"), table.train, table.target)
        before = agreements(engine, table)
        result = engine.importance(regions=True, use_regions=True, methods=["shap"])
        change = agreements(engine, table) - before
        means = (f"{mean:.3f}" for mean in (before.mean(), (before + change).mean()))
        regions = len(result["regions"]["rules"])
        rows.append((table.name, regions, *means, estimate(change, "+.3f")))
    title = f"Agreement between local explainers (boosting, {QUESTIONS} unseen rows a table)"
    show(title, ["Table", "Regions", "Before", "After", "Change (95% interval)"], rows)


def agreements(engine: Engine, table: Table) -> Any:
    answers = (engine.explain(row, full=True) for _, row in table.questions(QUESTIONS).iterrows())
    return np.array([answer.to_dict()["agreement"]["explainers"] for answer in answers])


def timing(folder: Path, table: Table) -> None:
    """shap takes no text, so both sides get a model of number codes. Imports are not timed."""
    import shap

    coded = table.train.apply(lambda c: c if c.dtype.kind in "if" else c.factorize()[0]) * 1.0
    table = Table(table.name, table.target, True, coded, coded)
    model = fit(table, "boosting")[-1].fit(table.features, coded[table.target])
    engine = create(folder, model, coded, table.target)
    started = time.perf_counter()
    count = engine.importance(regions=True)["rows"]
    rows = [("importance with regions, all five methods", f"{time.perf_counter() - started:.2f}")]
    sample = table.features.head(count)
    started = time.perf_counter()
    shap.Explainer(model, sample)(sample, check_additivity=False)
    rows.append(("shap.Explainer, which picks TreeSHAP", f"{time.perf_counter() - started:.2f}"))
    show(f"Time on {count} rows of bike sharing", ["Run", "Seconds"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--timing", action="store_true", help="only compare the time with shap's")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, (bike_table,) = Path(name), load_tables(arguments.folder, [BIKES], arguments.seed)
        if arguments.timing:
            timing(folder, bike_table)
            return
        six_judges()
        camps(folder)
        bikes(folder, bike_table)
        local_agreement(folder, load_tables(arguments.folder, arguments.tables, arguments.seed))


if __name__ == "__main__":
    main()
