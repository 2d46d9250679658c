"""A case base in a few lines: what it understood, and whether its ledger holds."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.console import Console
from rich.table import Table

from cbr_xai.records import Json
from cbr_xai.reports.text import Plain, count, exact, listing, number, percent
from cbr_xai.store.entries import Verification

_RULES_SHOWN = 10
_NO_RULES = "none, so advice may change any feature; see --immutable and --policy"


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
    rules = overview["rules"] or [_NO_RULES]
    if len(rules) > _RULES_SHOWN:
        rules = [*rules[:_RULES_SHOWN], f"and {len(rules) - _RULES_SHOWN} more"]
    yield from zip_longest(["Rules"], rules, fillvalue="")
