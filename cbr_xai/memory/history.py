"""What a returning subject was told before, and whether they followed it."""

from collections.abc import Iterator, Sequence

from cbr_xai.memory.parameters import MEMORY
from cbr_xai.records import Counterfactual, Earlier, Instance, Json, Prediction, Record, Value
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
    given = store.decisions.given_to(subject for subject, _ in rows)
    ids = {subject: [each.id for each in own[: MEMORY.history]] for subject, own in given.items()}
    records = store.get_many(number for own in ids.values() for number in own) if ids else {}
    return [
        [
            {"id": number, "followed": followed(records[number], instance)}
            for number in ids.get(subject, [])
            if number in records
        ]
        for subject, instance in rows
    ]


def followed(earlier: Record, instance: Instance) -> int | None:
    """The first option, from 1, all of whose changes the new row makes or goes beyond."""
    if earlier.get("redacted"):  # the options that are left have lost their numbers
        return None
    for rank, option in enumerate(earlier["counterfactuals"], 1):
        before = earlier["instance"]
        if all(_meets(before[n], v, instance.get(n)) for n, v in _asked(option).items()):
            return rank
    return None


def _asked(option: Counterfactual) -> Instance:
    """The columns that an option changes, apart from those that only follow from others."""
    following = {f["feature"] for step in option.get("steps", []) for f in step.get("follows", [])}
    return {name: value for name, value in option["changes"].items() if name not in following}


def _meets(before: Value, advised: Value, now: Value) -> bool:
    if isinstance(before, int | float) and isinstance(advised, int | float):
        return isinstance(now, int | float) and (now - advised) * (advised - before) >= 0
    return now == advised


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
        options = [] if earlier.get("redacted") else earlier["counterfactuals"]
        advised = options[rank - 1]["changes"] if rank and options else {}
        moved = [n for n, v in record["instance"].items() if before.get(n) != v]
        found.append(
            {
                "id": number,
                "followed": rank,
                "honoured": reaches_goal(earlier, record["prediction"]) if rank else None,
                "also_changed": [name for name in moved if name not in advised],
                "updated": earlier["problem"] != record["problem"],
                "record": earlier,
            }
        )
    return found
