"""Precedents, broken advice and a record's aftermath on the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table

from cbr_xai.records import Json
from cbr_xai.reports import past
from cbr_xai.reports.text import Plain, clean, count, listing, shorten

_WIDTH = 100
_BROKEN = ("ID", "Subject", "Promised", "Now", "Options left", "Notice", "First option")


def show_similar(title: str, similar: Any, console: Console) -> None:
    """Each precedent with how it differs, its outcome, reasons, advice and review."""
    blocks: list[RenderableType] = [Plain((title, "bold"))]
    if not similar:
        blocks.append(Plain("No other decision is on record."))
    for place, each in enumerate(past.shown(similar)):
        rank = f"{place + 1}." if place < len(similar) else "Nearest with another outcome:"
        heading = Plain(
            (f"{rank} {past.who(each)}: ", "bold"),
            (past.outcome(each["prediction"]), "bold yellow"),
            (f" on {each['created'][:10]}, at distance {each['distance']:.2g}", "dim"),
        )
        facts = [
            ("Has", past.differences(each, 6)),
            ("Reasons", past.reasons(each)),
            ("Advice", past.advice(each)),
            *(("Review", past.review(said)) for said in each["feedback"]),
        ]
        blocks += ["", heading, Padding(_grid(facts), (0, 0, 0, 3), expand=False)]
    _print(blocks, console)


def show_advice(result: Json, console: Console) -> None:
    """Everybody whose advice no longer works: the list is what the reader has to act on."""
    broken, people = result["broken"], count(result["checked"], "subject")
    if broken:
        verdict = f"The first option no longer works for {len(broken):,} of {people}."
        _print([Plain(("Broken. ", "bold red"), verdict), ""], console)
        rows = [_BROKEN, *map(_broken, broken)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:  # a drawn table takes minutes for a long list
            print("  ".join(map(str.ljust, row, widths)).rstrip(), file=console.file)
    elif result["checked"]:
        verdict = f"The latest advice of {people} still works."
        _print([Plain(("Holds. ", "bold green"), verdict)], console)
    elif not result["unchecked"]:
        _print([Plain("Nobody has been given advice, so there is none to check.")], console)
    if ids := listing([f"#{number}" for number in result["unchecked"]]):
        words = f"Not checked, since the features or outcomes differ: {ids}."
        _print([Plain((words, "yellow"))], console)


def _broken(each: Json) -> Sequence[str]:
    return (
        *(str(each["id"]), shorten(clean(each["subject"] or "-"), 60)),
        *(past.outcome(each["promised"]), past.outcome(each["now"])),
        *(listing(each["working_options"]) or "none", "yes" if each["notified"] else "no"),
        past.changes(each["changes"]),
    )


def show_aftermath(shown: Json, console: Console) -> None:
    """When a record was made, asked for again and issued, with each notice as it was sent."""
    how = "populated" if shown["origin"] == "populate" else "asked for"
    facts = [("Recorded", f"{past.when(shown['created'])} UTC, {how}, problem {shown['problem']}")]
    if repeats := shown["repeats"]:
        facts.append(("Repeats", f"{len(repeats):,}, the latest at {past.when(repeats[-1])}"))
    _print([_grid(facts)], console)
    for notice in shown["notices"]:
        console.print(Group("", Plain((f"Issued {past.when(notice['created'])} UTC", "bold"))))
        for line in notice["text"].splitlines():
            console.print(Plain(line), soft_wrap=True)


def _grid(facts: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(no_wrap=True)
    for heading, text in facts:
        grid.add_row(Plain((heading, "bold")), Plain(text))
    return grid


def _print(blocks: Iterable[RenderableType], console: Console) -> None:
    console.print(Group(*blocks), width=min(console.width, _WIDTH))
