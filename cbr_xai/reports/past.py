"""Precedents, history and review in words that the terminal and the pages share."""

from collections.abc import Iterator, Sequence
from typing import Any

from cbr_xai.records import IMAGE_KEY, Json, Prediction, Record
from cbr_xai.reports import sentences
from cbr_xai.reports.text import clean, count, exact, listing, shorten

_TOLD = 3  # earlier explanations that the terminal tells of


def who(precedent: Json) -> str:
    """Such as "#12 for A-7", with a mark on a populated case."""
    subject = "" if precedent["subject"] is None else f" for {_short(precedent['subject'])}"
    return f"#{precedent['id']}{subject}{'' if precedent['given'] else ' (populated)'}"


def outcome(prediction: Prediction | None) -> str:
    """A label or a predicted number, when its record is not at hand."""
    if prediction is None:
        return "the model fails"
    said = prediction["outcome"]
    predicts_number = isinstance(said, float) and said == prediction["score"]
    return sentences.amount(prediction["score"]) if predicts_number else exact(said)


def differences(precedent: Json, limit: int) -> str:
    """The precedent's values where they are not this row's, the largest difference first."""
    parts = [
        f"{_short(name)} {_short(pair['precedent'])} (here {_short(pair['this'])})"
        for name, pair in precedent["differences"].items()
    ]
    if parts:
        return listing(parts, limit)
    return f"distance {precedent['distance']:.2g}" if precedent["distance"] else "the same values"


def reasons(precedent: Json) -> str:
    return listing([reason["feature"] for reason in precedent["reasons"][:4]]) or "none"


def advice(precedent: Json) -> str:
    """Where the first option led each field, and to what outcome."""
    for option in precedent["counterfactuals"][:1]:
        steps = {step["feature"]: step["after"] for step in option.get("steps", [])}
        return f"{changes(steps or option['changes'])}, for {outcome(option['prediction'])}"
    return "none"


def changes(values: Json) -> str:
    """The regions of an image are only named."""
    ends = ("" if str(v).startswith(IMAGE_KEY) else f" to {_short(v)}" for v in values.values())
    return listing([_short(name) + end for name, end in zip(values, ends, strict=True)])


def review(said: Json) -> str:
    """One piece of feedback."""
    parts = [
        said["verdict"],
        said["disputed"] and f"disputes the reason {listing(said['disputed'], 20)}",
        said["infeasible"] and f"cannot change {listing(said['infeasible'], 20)}",
        said["note"],
    ]
    by = "" if said["reviewer"] is None else f", {said['reviewer']}"
    return clean(f"{when(said['created'])}{by}: {'; '.join(filter(None, parts))}")


def when(created: str) -> str:
    return created[:16].replace("T", " ")


def told(entry: Json) -> str:
    """What the subject was told once, whether they followed it, and whether it was honoured."""
    earlier: Record = entry["record"]
    said = sentences.outcome(earlier, earlier["prediction"])
    start, option = f"#{entry['id']} on {earlier['created'][:10]}: {said}.", entry["option"]
    if option is None:
        return start
    moves = [f"{name} {old} -> {new}" for name, old, new in sentences.changes(earlier, option)]
    if sentences.is_image(earlier):
        moves = list(option["changes"])
    start += f" Option {entry['followed'] or 1} was {listing(moves)}."
    if not entry["followed"]:
        return f"{start} No option was followed."
    if entry["honoured"]:
        return f"{start} It was followed and honoured."
    causes = ["the model or policy was updated"] if entry["updated"] else []
    if entry["also_changed"]:
        causes.append(f"{listing(entry['also_changed'], 4)} changed too")
    since = f" Since then, {', and '.join(causes)}." if causes else ""
    return f"{start} It was followed and NOT honoured.{since}"


def shown(similar: Any) -> list[Json]:
    """The nearest decisions, and after them the nearest with another outcome if it is further."""
    other = similar.other_outcome
    return [*similar, *([other] if other and other not in similar else [])]


def lines(explanation: Any) -> Iterator[tuple[str, str]]:
    """Headed lines for the foot of an explanation on the terminal."""
    history, similar = explanation.told_before(), explanation.precedents()
    listed = [e for n, e in enumerate(history) if n < _TOLD or e["honoured"] is False]
    more = len(history) - len(listed)
    rest = [f"{count(more, 'earlier explanation')} not shown."] if more else []
    yield from _headed("Told before", [*map(told, listed), *rest])
    nearest = {p["id"]: p for p in [*similar[:1], similar.other_outcome or {}, *similar] if p}
    yield from _headed("Precedents", [_precedent(p) for p in list(nearest.values())[:2]])
    yield from _headed("Feedback", [review(said) for said in explanation.feedback()])


def _precedent(precedent: Json) -> str:
    status = "" if precedent["review"] == "unreviewed" else f" ({precedent['review']} in review)"
    said = outcome(precedent["prediction"])
    return f"{who(precedent)}: {said}{status}, with {differences(precedent, 2)}."


def _headed(heading: str, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    return (("" if place else heading, text) for place, text in enumerate(texts))


def _short(value: object) -> str:
    return shorten(exact(value), 40)
