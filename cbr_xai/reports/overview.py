"""A case base in a few lines: what it understood, and whether its ledger holds."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.console import Console
from rich.table import Table

from cbr_xai.records import Json
from cbr_xai.reports.text import Plain, count, exact, listing, number, percent
from cbr_xai.store.entries import Verification

_KEPT_AS_SEEN = "combinations", "closeness", "values"
_RULES_SHOWN = 10
_NAMES_SHOWN = 40
_NO_RULES = "none declared; see --immutable and --policy"
_NO_ADVERSE = "not declared, so notices give reasons only; see --adverse"
_CHECK = (
    "Check this list. Past history and coded names cannot be recognised: "
    "freeze them with --immutable."
)
_ALL_RULES = "`cbr-xai policy` lists them all"


def show_overview(overview: Json, console: Console) -> None:
    """Print the result of ``Engine.describe``."""
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, words in _lines(overview):
        grid.add_row(Plain((heading, "bold")), Plain(words))
    console.print(grid, width=min(console.width, 100))


def verification_text(result: Verification) -> str:
    if not result.ok:
        return f"The ledger does not verify: {result.problem}"
    records = count(result.records, "record")
    return f"The ledger verifies, with {records}.\nCheckpoint: {result.checkpoint}"


def _lines(overview: Json) -> Iterator[tuple[str, str]]:
    kinds: dict[str, list[str]] = {}
    for name, kind in overview["features"].items():
        kinds.setdefault(kind, []).append(name)
    groups = [f"{kind} ({len(names)}): {listing(names, 8)}" for kind, names in kinds.items()]
    yield from zip_longest(["Features"], groups, fillvalue="")
    if overview["id_column"]:
        yield "Subjects", overview["id_column"]
    if overview["range"]:
        yield "Predicts", "a number, from {} to {}".format(*map(number, overview["range"]))
    else:
        shares = [f"{exact(o['outcome'])} for {percent(o['share'])}" for o in overview["outcomes"]]
        yield "Predicts", f"{listing(shares, 12)} of the rows"
        cutoffs = [f"{exact(c['outcome'])} from {c['from']:g} up" for c in overview["threshold"]]
        yield "Cut-off", listing(cutoffs) or "none, so the likeliest outcome wins"
    if (fit := overview["fit"]) is not None:
        measure = f"R2 {fit:.2f}" if overview["range"] else f"accuracy {percent(fit)}"
        yield "Fit", f"{measure} on these rows; if that surprises you, check the columns"
    yield "Compared with", f"{listing(overview['reference'])} ({overview['rows']:,} rows stored)"
    yield "Adverse", _NO_ADVERSE if overview["adverse"] is None else exact(overview["adverse"])
    yield from _block("Rules", overview["rules"] or [_NO_RULES])
    yield from _learnt(overview["learnt"])
    yield "May change", listing(overview["changeable"], _NAMES_SHOWN) or "nothing"
    if overview["changeable"]:
        yield "", _CHECK


def _learnt(rules: list[Json]) -> Iterator[tuple[str, str]]:
    def details(*kinds: str) -> list[Any]:
        return [rule["detail"] for rule in rules if rule["kind"] in kinds]

    def entries(*kinds: str) -> list[tuple[str, Any]]:
        return [entry for detail in details(*kinds) for entry in detail.items()]

    if protected := details("protected"):
        yield "Protected", f"{listing(protected, _NAMES_SHOWN)} (frozen; --mutable lifts that)"
    if identifiers := details("identifier"):
        yield "Text or ids", f"{listing(identifiers, _NAMES_SHOWN)} (frozen)"
    if offsets := details("offset"):
        yield "Offset", f"{listing(offsets)} (frozen)"
    if groups := [f"{name} ({len(columns)})" for name, columns in entries("groups")]:
        yield "One-hot", listing(groups, _NAMES_SHOWN)
    formulas = [f"{name} = {formula}" for name, formula in entries("derived")]
    yield from _block("Derived", formulas + [f"{name}: {how}" for name, how in entries("mapped")])
    codes = [
        f"{' or '.join(f'{c:.12g}' for c in codes)} in {name}" for name, codes in entries("unknown")
    ]
    codes += [f"a level of {name}" for name in details("blank")]
    if codes:
        yield "Unknown", listing(codes, _RULES_SHOWN)
    tied = [rule["name"] for rule in rules if rule["kind"] in _KEPT_AS_SEEN]
    yield from _block("Kept as seen", tied)


def _block(heading: str, lines: list[str]) -> Iterator[tuple[str, str]]:
    if len(lines) > _RULES_SHOWN:
        lines = [*lines[:_RULES_SHOWN], f"and {len(lines) - _RULES_SHOWN} more; {_ALL_RULES}"]
    if lines:
        yield from zip_longest([heading], lines, fillvalue="")
