"""One explanation on one screen."""

import io
from collections.abc import Iterable, Iterator

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table

from cbr_xai.records import Record
from cbr_xai.reports import options as words
from cbr_xai.reports import sentences
from cbr_xai.reports.text import Plain, clean, listing, shorten, signed

_WIDTH = 100
_BAR = 10
_ADVICE_LINES = 7  # up to this many changes each get a line of their own
Past = Iterable[tuple[str, str]]  # headed lines about history, precedents and feedback


def show_explanation(record: Record, console: Console, past: Past = ()) -> None:
    """Print the outcome, its reasons, what to change, and how far to trust all that."""
    blocks = _blocks(record, "#" if console.options.ascii_only else "■", past)
    console.print(Group(*blocks), width=min(console.width, _WIDTH))


def explanation_text(record: Record, past: Past = ()) -> str:
    """The same screen without colour."""
    screen = io.StringIO()
    console = Console(file=screen, width=88, color_system=None, force_jupyter=False)
    show_explanation(record, console, past)
    return "\n".join(line.rstrip() for line in screen.getvalue().splitlines())


def _blocks(record: Record, block: str, past: Past) -> Iterator[RenderableType]:
    yield Plain(
        (f"{shorten(sentences.title(record), 60)}: ", "bold"),
        "predicted ",
        (sentences.result(record, record["prediction"]), "bold yellow"),
    )
    yield from _section(
        Plain(("Main reasons", "bold"), (f" (+ {sentences.direction(record)})", "dim")),
        _reasons(record, block) if record["reasons"] else Plain(sentences.NO_REASONS),
    )
    yield from _section(
        Plain(("What to change", "bold"), (f" (goal: {record['goal']})", "dim")), _advice(record)
    )
    yield ""
    yield _footing(record, past)


def _section(heading: Plain, body: RenderableType) -> list[RenderableType]:
    return ["", heading, Padding(body, (0, 0, 0, 2), expand=False)]


def _grid(columns: int) -> Table:
    grid = Table.grid(padding=(0, 2, 0, 0))
    for _ in range(columns):
        grid.add_column(overflow="fold")
    return grid


def _reasons(record: Record, block: str) -> Table:
    grid = _grid(5)
    for column in grid.columns[2:4]:
        column.no_wrap = True
    largest = max(abs(reason["contribution"]) for reason in record["reasons"]) or 1
    for reason in record["reasons"]:
        length = max(1, round(_BAR * abs(reason["contribution"]) / largest))
        doubters = f" by {listing(reason['contested_by'], 2)}" if reason["contested_by"] else ""
        notes = [sentences.status(record, reason) + doubters, *sentences.remarks(reason)]
        grid.add_row(
            Plain(shorten(clean(reason["feature"]), 40)),
            Plain((shorten(sentences.value(record, reason["feature"]), 40), "cyan")),
            Plain((block * length, "yellow")),
            Plain(signed(reason["contribution"])),
            Plain(("; ".join(notes), "red" if doubters or reason.get("protected") else "dim")),
        )
    return grid


def _advice(record: Record) -> Group:
    options = record["counterfactuals"]
    roomy = sum(len(sentences.steps(record, option)) for option in options) <= _ADVICE_LINES
    grid = _grid(3)
    for rank, option in enumerate(options, 1):
        changes = [
            [f"{name}: ", (old, "cyan"), " -> ", (new, "bold green"), (words.follows(step), "dim")]
            for (name, old, new), step in zip(
                sentences.changes(record, option), sentences.steps(record, option), strict=True
            )
        ]
        if sentences.is_image(record):
            changes = [[(sentences.taking(option), "bold green")]]
        said = f"gives {sentences.result(record, option['prediction'])}", words.lasts(option)
        gives = (", ".join(filter(None, said)), "red" if option.get("fragile") else "dim")
        if roomy:
            grid.add_row(f"{rank}.", Group(*(Plain(*parts) for parts in changes)), Plain(gives))
        else:
            run_on = [part for parts in changes for part in (*parts, "; ")]
            grid.add_row(f"{rank}.", Plain(*run_on, gives))
    none = Plain(record["no_counterfactual_reason"] or sentences.NO_ADVICE)
    lines: list[RenderableType] = [grid if options else none]
    if options and options[0].get("fragile"):
        lines.append(Plain((words.FRAGILE, "bold red")))
    if even_if := sentences.even_if(record):
        lines.append(Plain(even_if))
    return Group(*lines)


def _footing(record: Record, past: Past) -> Table:
    grid = _grid(2)
    grid.columns[0].no_wrap = True
    low = [("Low. ", "bold red")] if record["agreement"]["low"] else []
    grid.add_row(Plain(("Agreement", "bold")), Plain(*low, sentences.agreement(record)))
    grid.add_row(Plain(("Scale", "bold")), Plain(sentences.scale(record)))
    for heading, text in past:
        grid.add_row(Plain((heading, "bold")), Plain(text))
    if record["widened"]:
        grid.add_row(Plain(("Widened", "bold")), Plain(" ".join(record["widened"])))
    for caution in sentences.cautions(record):
        grid.add_row(Plain(("Warning", "bold red")), Plain(caution))
    return grid
