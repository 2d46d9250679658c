"""What a returning subject was told before, and whether they followed it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from cbr_xai.memory.parameters import MEMORY
from cbr_xai.records import Counterfactual, Earlier, Instance, Json, Prediction, Record
from cbr_xai.store.casebase import CaseBase


def turns(subjects: Sequence[str | None]) -> Iterator[slice]:
    """Runs in which no subject comes twice. A record needs an id before a history can list it."""
    start, seen = 0, set[str | None]()
    for place, subject in enumerate(subjects):
        if subject is not None and subject in seen:
            yield slice(start, place)
            start, seen = place, set()
        seen.add(subject)
    yield slice(start, None)


def histories(store: CaseBase, rows: Sequence[tuple[str | None, Instance]]) -> list[list[Earlier]]:
    """The record's ``history`` for each subject and their new row."""
    ids = store.decisions.newest_given((subject for subject, _ in rows), MEMORY.history)
    records = store.get_many(number for own in ids.values() for number in own) if ids else {}
    categories = {
        problem: {c["name"] for c in store.spec(problem).columns if c["kind"] == "category"}
        for problem in {record["problem"] for record in records.values()}
    }
    return [
        [
            {"id": number, "followed": followed(earlier, row, categories[earlier["problem"]])}
            for number in ([] if subject is None else ids.get(subject, []))
            if (earlier := records.get(number))
        ]
        for subject, row in rows
    ]


def followed(earlier: Record, row: Instance, categories: Collection[str]) -> int | None:
    """The first option, from 1, all of whose changes the new row makes or goes beyond."""
    if earlier.get("redacted"):  # the options that are left have lost their numbers
        return None
    for rank, option in enumerate(earlier["counterfactuals"], 1):
        if all(
            row.get(name) == advised
            or (
                name not in categories
                and _beyond(earlier["instance"][name], advised, row.get(name))
            )
            for name, advised in _asked(option).items()
        ):
            return rank
    return None


def is_advice(record: Record, adverse: bool | None) -> bool:
    """The ways out of a welcome outcome are no advice, unless another outcome was asked for."""
    wanted = adverse is not False or record["question"]["desired"] is not None
    return wanted and bool(record["counterfactuals"])


def _asked(option: Counterfactual) -> Instance:
    """The columns that an option changes, apart from those that only follow from others."""
    following = {f["feature"] for step in option.get("steps", []) for f in step.get("follows", [])}
    return {name: value for name, value in option["changes"].items() if name not in following}


def _beyond(before: Any, advised: Any, now: Any) -> bool:
    """For numbers, and for dates, whose text is in the order of time."""
    try:
        return bool(before < advised < now or now < advised < before)
    except TypeError:  # a missing value lies in no direction
        return False


def reaches_goal(record: Record, prediction: Prediction) -> bool:
    """Whether a prediction is what the record's advice was meant to bring about."""
    if ends := record["goal_range"]:
        (low, high), number = ends, prediction["score"]
        return (low is None or number >= low) and (high is None or number <= high)
    if (wanted := record["question"]["desired"]) is not None:
        return prediction["outcome"] == wanted
    return prediction["outcome"] != record["prediction"]["outcome"]


def recalled(store: CaseBase, record: Record) -> list[Json]:
    """A record's history with what was said each time. Erased explanations are left out."""
    entries = {entry["id"]: entry["followed"] for entry in record["history"]}
    found = []
    for number, earlier in (store.get_many(entries) if entries else {}).items():
        rank, before = entries[number], earlier["instance"]
        advice = is_advice(earlier, earlier["adverse"]) and not earlier.get("redacted")
        option = earlier["counterfactuals"][(rank or 1) - 1] if advice else None
        advised = option["changes"] if option and rank else {}
        moved = [n for n, v in record["instance"].items() if before.get(n) != v]
        found.append(
            {
                "id": number,
                "followed": rank,
                "honoured": reaches_goal(earlier, record["prediction"]) if advised else None,
                "option": option,
                "also_changed": [name for name in moved if name not in advised],
                "updated": earlier["problem"] != record["problem"],
                "record": earlier,
            }
        )
    return found
