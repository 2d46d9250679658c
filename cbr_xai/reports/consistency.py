"""The consistency check in words, the same on the terminal and on the page."""

from collections.abc import Iterator

from cbr_xai.records import Json
from cbr_xai.reports.text import count, exact

Section = tuple[str, list[str], list[list[str]]]  # a title, its columns and its rows


def sentence(result: Json) -> str:
    kinds = {"whole_panel": "as the whole panel", "twins": "as a twin"}
    shares = [
        f"{words} in {result[kind]['same']:,} of {result[kind]['compared']:,}"
        for kind, words in kinds.items()
        if result[kind]["compared"]
    ]
    found = f"The same principal reasons {', and '.join(shares)}." if shares else ""
    found = found or "No record could be compared with the whole panel or a twin."
    if not (alike := result["alike"])["compared"]:
        return f"{found} No two people on record are nearly identical."
    pairs = count(alike["compared"], "pair")
    return f"{found} Of {pairs} of nearly identical people, {len(alike['differing']):,} differ."


def sections(result: Json) -> Iterator[Section]:
    yield (
        "Where the whole panel gives other reasons",
        ["Record", "Only in the answer", "Only from the whole panel"],
        [
            [f"#{each['id']}", *_apart(each["reasons"], each["other"])]
            for each in _of(result, "whole_panel")
        ],
    )
    twins = [
        [f"#{each['id']}", f"{name} = {exact(value)}", *_apart(each["reasons"], each["other"])]
        for each in _of(result, "twins")
        for name, value in each["changes"].items()
    ]
    yield (
        "Where a twin gets other reasons",
        ["Record", "Twin", "Only the row", "Only the twin"],
        twins,
    )
    alike = [
        [" and ".join(f"#{number}" for number in each["ids"]), part, *_apart(*each[part])]
        for each in _of(result, "alike")
        for part in ("reasons", "advice")
        if set(each[part][0]) != set(each[part][1])
    ]
    columns = ["Records", "Their", "Only the first", "Only the second"]
    yield "Nearly identical people who were told different things", columns, alike
    skipped = [[f"#{each['id']}", each["reason"]] for each in result["skipped"]]
    yield "Drawn, but not checked", ["Record", "Why"], skipped


def _of(result: Json, kind: str) -> list[Json]:
    differing: list[Json] = result[kind]["differing"]
    return differing


def _apart(first: list[str], second: list[str]) -> list[str]:
    """The names that only the first list has, and those that only the second has."""
    pairs = (first, second), (second, first)
    return [", ".join(n for n in own if n not in other) or "nothing" for own, other in pairs]
