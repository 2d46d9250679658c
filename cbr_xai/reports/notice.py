"""A plain notice for the person concerned. It reads nothing that holds another person's data."""

import warnings
from collections.abc import Collection, Iterator

from cbr_xai.errors import InputError
from cbr_xai.memory.recall import Memory
from cbr_xai.memory.review import disputed, verdict
from cbr_xai.records import Counterfactual, Json, Reason, Record
from cbr_xai.records.advice import Step
from cbr_xai.reports import sentences
from cbr_xai.reports.text import clean, exact, listing
from cbr_xai.reports.text import number as rounded
from cbr_xai.reports.wording import Entries, Wording, entry_for
from cbr_xai.reports.wording import read_wording as read_wording

_REASONS = 4
_FRAGILE = "This option is uncertain: it may stop working when we next update how we decide."


class NoAdviceWarning(UserWarning):
    """A notice left its advice out, because nobody has said which outcome is the unwelcome one."""


def issue_notice(memory: Memory, number: int, wording: Wording | None) -> str:
    """Write the stored record's notice, and keep it in the ledger as it was sent.

    If feedback or an erasure arrives meanwhile, the record is read and checked again.
    """
    store = memory.store
    while True:
        seen = store.snapshot()
        record, feedback = store.get(number), memory.aftermath(number)["feedback"]
        if verdict(feedback) == "reject":
            raise InputError(
                f"explanation {number} was rejected, so it cannot be issued. "
                "Explain the row again and issue the new answer, or accept this one."
            )
        notice = compose(record, wording, memory) | {"disputed": disputed(feedback)}
        if store.log_unless_changed(seen, "notice", notice, number):
            return str(notice["text"])


def compose(record: Record, wording: Wording | None, memory: Memory | None) -> Json:
    """A notice's ``text``, its ``reasons`` and ``codes``, and the ``wording`` that it used."""
    entries = {} if wording is None else read_wording(wording, _fields(record, memory))
    adverse = memory.adverse(record) if memory and record["adverse"] is None else record["adverse"]
    if adverse is None and record["counterfactuals"]:
        warnings.warn(
            "The notice gives reasons only, because the unwelcome outcome is not declared and "
            "advice could tell a person how to be refused. Set `adverse` in the policy: "
            "`cbr-xai update --adverse LABEL`, or Policy(adverse=...).",
            NoAdviceWarning,
            stacklevel=4,
        )
    reasons = _reasons(record, entries)
    withdrawn = memory.withdrawn(record) if memory and adverse else ()
    # The others keep their numbers, by which the history says which one was followed.
    options = {n: own for n, own in enumerate(record["counterfactuals"], 1) if n not in withdrawn}
    advice = ["", "What would change the result", *_advice(record, options, entries)]
    nothing = "counted against you" if adverse else "stood out"
    subject = "" if record["subject"] is None else f" for {clean(record['subject'])}"
    lines = [
        f"Notice{subject}",
        f"Reference {record['id']}, {record['created'][:10]}",
        "",
        f"Result: {sentences.outcome(record, record['prediction'])}",
        "",
        "Main reasons for this result, strongest first",
        *(f"  {rank}. {_coded(reason)}" for rank, reason in enumerate(reasons, 1)),
        *([] if reasons else [f"  No single item of your information {nothing}."]),
        *(advice if adverse else []),
    ]
    used = {entry_for(record, reason, entries) for reason in record["reasons"]}
    used |= {step["feature"] for step in _all_steps(record)} if adverse else set()
    return {
        "text": "\n".join(lines) + "\n",
        "reasons": reasons,
        "codes": [reason["code"] for reason in reasons if reason["code"] is not None],
        "wording": {name: entry for name, entry in entries.items() if name in used},
        "advice": bool(adverse and options),
    }


def _fields(record: Record, memory: Memory | None) -> Collection[str]:
    named = [each["feature"] for each in (*record["reasons"], *_all_steps(record))]
    known = memory.fields(record["problem"]) if memory else []
    return dict.fromkeys([*record["attribution"]["values"], *named, *known])


def _all_steps(record: Record) -> Iterator[Step]:
    for option in record["counterfactuals"]:
        for step in sentences.steps(record, option):
            yield from (step, *step.get("follows", []))


def _label(feature: str, entries: Entries) -> str:
    entry = entries.get(feature, {})
    return str(entry.get("label", clean(feature)))


def _value(record: Record, reason: Reason) -> str:
    if "value" in reason:
        return exact(reason["value"])
    own = record["instance"].get(reason["feature"])
    if isinstance(own, float) and float(f"{own:.12g}") != own:  # computed, such as a ratio
        return rounded(own, 4)
    return sentences.value(record, reason["feature"])


def _coded(reason: Json) -> str:
    return str(reason["text"] if reason["code"] is None else f"[{reason['code']}] {reason['text']}")


def _reasons(record: Record, entries: Entries) -> list[Json]:
    """A feature without wording is still named: leaving it out would hide a true reason."""
    groups: dict[str, list[Reason]] = {}
    for reason in record["reasons"]:
        groups.setdefault(entry_for(record, reason, entries), []).append(reason)
    said: dict[str, Json] = {}
    for name, own in sorted(groups.items(), key=lambda group: -_weight(group[1])):
        entry, value = entries.get(name, {}), listing([_value(record, r) for r in own], len(own))
        plain = f"{clean(name)}: {value}".removesuffix(": ")
        text = entry["text"].replace("{value}", value) if entry else plain
        worded: Json = {"features": [], "code": entry.get("code"), "text": text}
        said.setdefault(_coded(worded), worded)["features"] += [r["feature"] for r in own]
    return list(said.values())[:_REASONS]


def _weight(reasons: list[Reason]) -> float:
    return sum(abs(reason["contribution"]) for reason in reasons)


def _advice(record: Record, options: dict[int, Counterfactual], entries: Entries) -> Iterator[str]:
    if not options:
        yield "  We have no change to suggest."
        return
    for rank, option in options.items():
        yield f"  Option {rank}, for the result {sentences.outcome(record, option['prediction'])}:"
        for step in sentences.steps(record, option):
            change = "as in another image" if "donors" in option else _move(step)
            follows = [
                f"{_label(each['feature'], entries)} goes {_move(each)}"
                for each in step.get("follows", [])
            ]
            then = f" (so {listing(follows, len(follows))})" if follows else ""
            yield f"    - {_label(step['feature'], entries)}: {change}{then}"
        if option.get("fragile"):
            yield f"    {_FRAGILE}"
    yield "  Each option assumes that all else stays the same. It is no promise of a later result."


def _move(step: Step) -> str:
    return f"from {exact(step['before'])} to {exact(step['after'])}"
