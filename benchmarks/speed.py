"""The speed of cbr-xai on scikit-learn pipelines beside that of its peers, and its start-up."""

import json
from pathlib import Path

from benchmarks import commands, runs
from benchmarks.common import show
from benchmarks.contest import TIMED_ROWS, contest, ms_of, speed_measures
from benchmarks.peers import ATTRIBUTORS, GENERATORS
from benchmarks.tasks import KINDS, load_tasks

_POPULATE = runs.Measure(
    "(SHAP + LIME + DiCE) ÷ `populate`",
    "≥ 1",
    "lowest",
    ms_of("SHAP", "LIME", "DiCE"),
    ms_of("populate"),
)


def _show_start_up(path: Path) -> None:
    seconds = json.loads(path.read_text())
    lines = [
        [
            f"`{words}`",
            f"{seconds[words]:.2f}",
            f"{seconds[words] / seconds[commands.IMPORT]:.2f}",
            target,
        ]
        for words, target in commands.START_UP_TARGETS.items()
    ]
    show("Start-up", ["Command", "Seconds", f"÷ `{commands.IMPORT}`", "Target"], lines)


def main() -> None:
    options = runs.run_parser(__doc__, KINDS, TIMED_ROWS)
    options.add_argument(
        "--start-up", action="store_true", help="time only the commands' start, on the first task"
    )
    given = options.parse_args()
    start_up = given.out / "start-up.json"
    if not given.report:
        tasks = load_tasks(runs.chosen_tables(given), given.kinds, given.seed, given.cache)
        if given.start_up:
            task = next(tasks)
            given.out.mkdir(parents=True, exist_ok=True)
            start_up.write_text(json.dumps(commands.start_up(task.table, task.model)))
        else:
            rest = ATTRIBUTORS | GENERATORS, given.rows, given.out, given.cases
            runs.run(tasks, given.out / "speed", lambda task: contest(task, *rest))
    if results := runs.results_in(given.out / "speed"):
        measures = [*speed_measures("≥ 5", "≥ 15"), _POPULATE]
        runs.summarise("Speed on pipelines", measures, results, given.tuning)
    if start_up.exists():
        _show_start_up(start_up)


if __name__ == "__main__":
    main()
