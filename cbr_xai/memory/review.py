"""What became of a record: its repeats, its review and its notices."""

from collections.abc import Iterable, Sequence

from cbr_xai.records import Json
from cbr_xai.store.entries import Event

STATUSES = ("unreviewed", "accepted", "rejected", "disputed")


def aftermath(events: Iterable[Event]) -> Json:
    """The ``repeats``, ``feedback`` and ``notices`` among one record's events, oldest first."""
    found: Json = {"repeats": [], "feedback": [], "notices": []}
    for event in events:
        said, created = event.payload, {"created": event.created}
        if event.kind == "repeat":
            found["repeats"].append(event.created)
        elif event.kind == "notice":
            found["notices"].append(created | said)
        elif event.kind == "feedback":
            entry = {key: said[key] for key in ("verdict", "infeasible", "note")}
            later = {"reviewer": said.get("reviewer"), "disputed": said.get("disputed", [])}
            found["feedback"].append(created | entry | later)
    return found


def verdict(feedback: Sequence[Json]) -> str | None:
    """The latest verdict, which replaces any earlier one."""
    return next((said["verdict"] for said in reversed(feedback) if said["verdict"]), None)


def disputed(feedback: Sequence[Json]) -> list[str]:
    """The reasons that anybody disputed. No later verdict takes a dispute away."""
    return list(dict.fromkeys(name for said in feedback for name in said["disputed"]))


def broken_advice(updates: Iterable[Event]) -> set[int]:
    """The records whose first option the latest of these updates broke."""
    found = set[int]()
    for update in updates:
        found = set(update.payload.get("broken_advice", []))
    return found


def review_status(feedback: Sequence[Json]) -> str:
    """One of ``STATUSES``. A dispute shows unless the whole explanation was rejected."""
    latest = verdict(feedback)
    if latest == "reject":
        return "rejected"
    return "disputed" if disputed(feedback) else "accepted" if latest else "unreviewed"
