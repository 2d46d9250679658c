"""The audit's results on the terminal."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table

from cbr_xai.records import Json
from cbr_xai.reports import audit_words as words
from cbr_xai.reports import consistency
from cbr_xai.reports.sentences import amount, class_score
from cbr_xai.reports.text import Plain, clean, count, exact, listing, percent, table

Blocks = Iterator[RenderableType]
_WIDTH = 100
_SHOWN = 10
_COLOURS = {"good": "bold green", "bad": "bold red", "": "bold yellow"}
_LIST = ("ID", "Created (UTC)", "Subject", "Origin", "Outcome", "Score", "Options", "Support")


def show(check: str, result: Any, console: Console) -> None:
    """Print the result of one of the audit's methods."""
    console.print(Group(*_VIEWS[check](result)), width=min(console.width, _WIDTH))
    ledger = result.get("verify", result)
    if "checkpoint" in ledger and ledger.get("ok", True):
        console.print(Plain(("Checkpoint  ", "bold"), ledger["checkpoint"]), soft_wrap=True)


def list_lines(headlines: Iterator[Json]) -> Iterator[str]:
    """A table that streams: its first rows decide how wide the columns are."""
    rows = map(_headline, headlines)
    if first := list(islice(rows, 200)):
        widths = [max(map(len, column)) for column in zip(_LIST, *first, strict=True)]
        for row in chain([_LIST], first, rows):
            yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _headline(line: Json) -> Sequence[str]:
    outcome, score = line["outcome"], line["score"]
    regression = isinstance(outcome, float) and outcome == score
    support = "" if line["support"] is None else percent(line["support"])
    marks = {
        "low agreement": line["low"],
        "disputed": line.get("disputed"),
        "rejected": line.get("review") == "rejected",
        "broken advice": line.get("broken"),
    }
    return (
        *(str(line["id"]), words.when(line["created"]), clean(line["subject"] or "-")),
        clean(line["origin"]),
        amount(score) if regression else exact(outcome),
        amount(score) if regression else class_score(score),
        str(line["options"]),
        f"{support:4} {', '.join(filter(marks.get, marks))}",
    )


def _grid(lines: Iterable[Sequence[object]]) -> Table:
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(no_wrap=True, min_width=10)
    for heading, *cells in lines:
        grid.add_row(Plain((heading, "bold")), *map(Plain, cells))
    return grid


def _verdict(check: str, result: Json) -> Plain:
    word, tone, text = words.verdict(check, result)
    word = {"none": "No drift found", "found": "Drift"}.get(word, word.capitalize())
    return Plain((f"{word}. ", _COLOURS[tone]), text)


def _section(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Blocks:
    if rows := list(rows):
        yield from ("", Plain((title, "bold")), table(columns, rows[:_SHOWN]))
        if len(rows) > _SHOWN:
            yield Plain((f"and {len(rows) - _SHOWN:,} more; --json gives them all", "dim"))


def _summary(result: Json) -> Blocks:
    agreement, feedback, erased = result["agreement"], result["feedback"], result["erasures"]
    made = f"{result['queries']:,} asked for, {result['populated']:,} populated"
    lines = [
        ("Case base", result["location"]),
        ("Records", f"{result['records']:,}: {made}; {count(result['repeats'], 'repeat')}"),
        ("Cases", f"{result['cases']:,} can be retrieved"),
    ]
    for place, each in enumerate(result["problems"][-3:]):
        about = f"{words.model(each)}, since {words.when(each['created'])}, {words.settings(each)}"
        lines.append(("" if place else "Models", f"{each['id']}. {about}"))
    if result["records"]:
        span = f"{words.when(result['first'])} to {words.when(result['latest'])} UTC"
        lines += [("Period", span), ("Given", f"{count(result['given'], 'answer')} to people")]
    if result["given"]:
        backed = f"reasons support the advice by {percent(agreement['support'])}"
        among = f"explainers {percent(agreement['explainers'])}"
        lines += [
            ("Outcomes", listing([f"{name} ({n:,})" for name, n in result["outcomes"].items()])),
            ("Coverage", f"{percent(result['coverage'])} have advice"),
            ("Agreement", f"{backed}; {among}; {agreement['low']:,} low"),
        ]
    for place, (name, outcome, named, _) in enumerate(words.protected(result)):
        lines.append(("" if place else "Protected", f"{name} is a reason for {outcome} in {named}"))
    if result["queries"]:
        lines.append(("Widened", f"{percent(result['widened']['share'])} of the queries"))
        lines += [("", f"{n:,}: {cause}") for cause, n in result["widened"]["causes"].items()]
    said = "{accept:,} accepted, {reject:,} rejected, {infeasible:,} with infeasible changes"
    lines.append(("Feedback", said.format(**feedback) if any(feedback.values()) else "none"))
    lines.append(
        ("Erasures", f"{erased['count']:,}: {_gone(erased)}" if erased["count"] else "none")
    )
    yield _grid(lines)


def _gone(erased: Json) -> str:
    return (
        f"{count(erased['records'], 'record')} and {count(erased['references'], 'reference row')}"
    )


def _replay(result: Json) -> Blocks:
    yield _verdict("replay", result)
    for numbers, each in words.findings(result):
        status = each["status"].replace("_", " ")
        yield from ("", Plain((f"{words.ids(numbers)}: {status}. ", "bold"), words.cause(each)))
        rows = [
            [f["field"], json.dumps(f["recorded"]), json.dumps(f["replayed"])]
            for f in each["fields"]
        ]
        if rows:
            yield table(["Field", "Recorded", "Replayed"], rows)


def _cherry_pick(result: Json) -> Blocks:
    yield _verdict("cherry_pick", result)
    yield from _section(
        "Named by a faithful explainer, and left out of the answer",
        ["Feature", "Kind", "Left out of", "Hidden in", "Named by"],
        words.left_out(result),
    )
    yield from _section(
        "Where the main reasons would differ",
        ["Record", "Given", "Whole panel"],
        words.differing(result),
    )
    yield from _section(
        "Explained more than once", ["Subject", "Records", "What changed"], words.repeated(result)
    )
    yield from _section(
        "Under changed settings", ["Record", "Subject", "Settings"], words.own_settings(result)
    )
    skipped = ([f"#{each['id']}", each["reason"]] for each in result["skipped"])
    yield from _section("Drawn, but not checked", ["Record", "Why"], skipped)


def _consistency(result: Json) -> Blocks:
    yield _verdict("consistency", result)
    for section in consistency.sections(result):
        yield from _section(*section)


def _interval(measure: Json, spell: Callable[[float], str]) -> Plain:
    if measure["value"] is None:
        return Plain("-")
    ends = (
        "" if measure["low"] is None else f" ({spell(measure['low'])} to {spell(measure['high'])})"
    )
    return Plain(spell(measure["value"]), (ends, "dim"))


def _recourse(result: Json) -> Blocks:
    size = count(result["records"], "record")
    yield Plain((f"Recourse by {result['by']}", "bold"), f": {size}, with 95% intervals")
    for outcome in result["outcomes"]:
        rows = [
            [
                *(words.group(row["group"]), row["records"], _interval(row["coverage"], percent)),
                *(_interval(row["cost"], "{:.2f}".format), _interval(row["agreement"], percent)),
            ]
            for row in outcome["groups"]
        ]
        columns = [result["by"], "Records", "Coverage", "Cost", "Agreement"]
        yield from ("", Plain((words.heading(outcome), "bold")), table(columns, rows))
        yield from (Plain((words.gap(gap), "yellow")) for gap in outcome["gaps"])
    legend = " ".join(f"{name.capitalize()}: {text}." for name, text in words.MEASURES.items())
    yield from ("", Plain((legend, "dim")))


def _reconcile(result: Json) -> Blocks:
    yield _verdict("reconcile", result)
    if unexplained := result["unexplained"]:
        yield from ("", Plain((f"Never explained: {len(unexplained):,}", "bold")))
        yield Plain(", ".join(unexplained))
        if erased := result["erased_records"]:
            yield Plain((f"Some may be among the {count(erased, 'erased record')}.", "dim"))
    rows = [
        [
            each["subject"],
            each["decided"],
            listing([f"{t['outcome']} (#{t['id']})" for t in each["explained"]]),
        ]
        for each in result["other_outcome"]
    ]
    yield from _section("Explained with another outcome", ["Subject", "Decided", "Explained"], rows)
    if unnotified := result["without_notice"]:
        yield from ("", Plain((f"Never sent a notice: {len(unnotified):,}", "bold")))
        yield Plain(", ".join(unnotified) if result["notices"] else "--notices lists them.")
    if result["without_id"]:
        yield from ("", Plain(f"No id, so not checked: {count(result['without_id'], 'row')}."))


def _drift(result: Json) -> Blocks:
    yield _verdict("drift", result)
    columns = ["Feature", "Outcome", "Largest difference", "Recent", "Reference", "p"]
    yield from _section(
        f"Tests (drift if the adjusted p is under {result['alpha']})", columns, words.shifts(result)
    )


def _report(result: Json) -> Blocks:
    rows = words.verdicts(result)
    yield _grid((title, (word, _COLOURS[tone]), text) for title, (word, tone, text) in rows)


def _backup(result: Json) -> Blocks:
    yield Plain(f"Copied to {result['location']}.")
    yield _verdict("verify", result)


def _erase(result: Json) -> Blocks:
    yield Plain(f"Erased {_gone(result)}. Backups, exports and saved pages are not reached.")
    if result["redacted"]:
        yield Plain(f"Removed borrowed values from {count(result['redacted'], 'other record')}.")
    if names := result["still_named"]:
        kept = f"The model's definition still lists a category of {listing(names)}"
        yield Plain((f"{kept} that only the erased rows had.", "yellow"))
    if not result["references_left"]:
        advice = "No reference rows are left. To explain again: cbr-xai update FILE"
        yield Plain((advice, "yellow"))


_VIEWS: dict[str, Callable[[Json], Iterable[RenderableType]]] = {
    "summary": _summary,
    "verify": lambda result: [_verdict("verify", result)],
    "replay": _replay,
    "cherry_pick": _cherry_pick,
    "consistency": _consistency,
    "recourse": _recourse,
    "reconcile": _reconcile,
    "drift": _drift,
    "report": _report,
    "backup": _backup,
    "erase": _erase,
}
