"""What a record says, in words that the terminal, the pages and the plot share."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Decimal

from cbr_xai.records import IMAGE_KEY, Counterfactual, Prediction, Reason, Record
from cbr_xai.records.advice import Step
from cbr_xai.reports.text import clean, count, exact, listing, number, percent, signed

NO_REASONS = "No feature holds this row away from the goal."
REDACTED = "A part of this record was removed because it held an erased person's value."
NO_ADVICE = "No option is on record."


def is_regression(record: Record) -> bool:
    return record["task"] == "regression"


def is_image(record: Record) -> bool:
    """Then its values are the keys of stored images, which mean nothing to a reader."""
    return all(str(value).startswith(IMAGE_KEY) for value in record["instance"].values())


def value(record: Record, name: str) -> str:
    """A feature's value in this row, or a one-hot field's level; nothing for an image's region."""
    levels = {r["feature"]: r["value"] for r in record["reasons"] if "value" in r}
    return "" if is_image(record) else exact((record["instance"] | levels).get(name))


def taking(option: Counterfactual) -> str:
    """Such as "take eyes and mouth from reference image cat/12.png"."""
    donors = option["donors"]
    each = {donor: [n for n in donors if donors[n] == donor] for donor in donors.values()}
    parts = [f"{listing(own, len(own))} from reference image {exact(d)}" for d, own in each.items()]
    return f"take {'; '.join(parts)}"


def title(record: Record) -> str:
    subject = "" if record["subject"] is None else f" for {clean(record['subject'])}"
    return f"Explanation {record['id']}{subject}"


def score(record: Record, prediction: Prediction) -> str:
    """A score, rounded so that it stays on its side of the cut-off or of the goal's ends."""
    if is_regression(record):
        return amount(prediction["score"], [e for e in record["goal_range"] or () if e is not None])
    return class_score(prediction["score"])


def amount(value: float, ends: Sequence[float] = ()) -> str:
    """A predicted number to four digits, or as many as keep it on its side of each end."""
    for digits in range(4, 17):
        shown = float(number(value, digits))
        if all((shown < end, shown > end) == (value < end, value > end) for end in ends):
            return exact(shown)
    return exact(value)


def class_score(value: float) -> str:
    """An outcome's probability is at or above its cut-off, whatever that is, so it rounds up."""
    step = Decimal("0.001")
    while (up := Decimal(str(value)).quantize(step, ROUND_CEILING)) == 1 and value < 1:
        step /= 10
    return f"{up.normalize():f}"


def scored(record: Record, prediction: Prediction) -> str:
    """Such as "probability 0.71". A decision score or a vote is not called a probability.

    The row's own score comes with the cut-off from which its outcome is given, unless that is 0.5.
    """
    word = "probability" if record["attribution"]["scale"] == "probability" else "score"
    words, cutoff = f"{word} {score(record, prediction)}", record["cutoff"]
    if cutoff in (None, 0.5) or prediction != record["prediction"]:
        return words
    return f"{words}, cut-off {exact(cutoff)}"


def outcome(record: Record, prediction: Prediction) -> str:
    """The label, or for regression the number."""
    return score(record, prediction) if is_regression(record) else exact(prediction["outcome"])


def result(record: Record, prediction: Prediction) -> str:
    """Such as "bad (probability 0.71)", or for regression the number."""
    if is_regression(record):
        return outcome(record, prediction)
    return f"{outcome(record, prediction)} ({scored(record, prediction)})"


def steps(record: Record, option: Counterfactual) -> list[Step]:
    """An option's changes by field."""
    return option.get("steps") or [
        {"feature": name, "before": record["instance"].get(name), "after": value}
        for name, value in option["changes"].items()
    ]


def changes(record: Record, option: Counterfactual) -> list[tuple[str, str, str]]:
    """Each changed field with its present and its new value."""
    return [
        (clean(step["feature"]), exact(step["before"]), exact(step["after"]))
        for step in steps(record, option)
    ]


def status(record: Record, reason: Reason) -> str:
    """Agreed, contested or unchecked. One explainer alone has nobody to agree with."""
    return "unchecked" if record["agreement"]["explainers"] is None else reason["status"]


def remarks(reason: Reason) -> list[str]:
    """What a reviewer should know of a reason, beside its status."""
    tied = [f"ties with {listing(reason['tied_with'], 2)}"] if "tied_with" in reason else []
    return ["protected"] * reason.get("protected", False) + tied


def even_if(record: Record) -> str | None:
    if not (option := record["semifactual"]):
        return None
    parts = [f"{name} were {new} instead of {old}" for name, old, new in changes(record, option)]
    if is_image(record):
        parts = [f"you {taking(option)}"]
    then = result(record, option["prediction"])
    verb = "would miss the goal, at" if is_regression(record) else "would still be"
    return f"Even if {listing(parts)}, the prediction {verb} {then}."


def by_field(record: Record, values: Mapping[str, float] | None = None) -> dict[str, float]:
    """The consensus, or these values, with a one-hot field that is a reason under its own name."""
    summed = dict(record["attribution"]["values"] if values is None else values)
    for reason in record["reasons"]:
        if "columns" in reason:
            summed[reason["feature"]] = sum([summed.pop(name, 0.0) for name in reason["columns"]])
    return summed


def leading(record: Record, limit: int) -> list[str]:
    """The reasons, and then whichever other features weigh most in either direction."""
    values = by_field(record)
    ranked = sorted(filter(values.get, values), key=lambda name: -abs(values[name]))
    names = dict.fromkeys([reason["feature"] for reason in record["reasons"]] + ranked)
    return sorted(list(names)[:limit], key=lambda name: -abs(values[name]))


def leading_columns(record: Record, limit: int) -> list[str]:
    """The leading features as the table has them: a one-hot field by the column of its level."""
    values = record["attribution"]["values"]
    groups = {reason["feature"]: reason.get("columns") for reason in record["reasons"]}
    return [
        max(groups.get(name) or [name], key=lambda column: abs(values[column]))
        for name in leading(record, limit)
    ]


def remainder(record: Record, shown: list[str]) -> tuple[str, float]:
    """A label for the features that a plot leaves out, and their sum."""
    rest = [value for name, value in by_field(record).items() if name not in shown]
    return count(len(rest), "other feature"), sum(rest)


def direction(record: Record) -> str:
    """What a positive contribution means."""
    if is_regression(record):
        return "raises the prediction"
    return f"pushes towards {outcome(record, record['prediction'])}"


def scale(record: Record) -> str:
    """The sum that leads from the reference population to this row's score."""
    attribution = record["attribution"]
    reference, total = attribution["reference"], sum(attribution["values"].values())
    # What is left of a sum that adds up is floating-point noise.
    noise = abs(attribution["residual"]) <= 1e-9 * (abs(attribution["baseline"]) + abs(total))
    return (
        f"Baseline {number(attribution['baseline'])}, features {signed(total)}, "
        f"residual {signed(0 if noise else attribution['residual'])}, "
        f"in {clean(attribution['scale'])}. "
        f"Reference: {clean(reference['name'])} (a sample of {reference['rows']:,})."
    )


def agreed(record: Record) -> str:
    """How many of the reasons are agreed, such as "4 of 5"."""
    statuses = [status(record, reason) for reason in record["reasons"]]
    return f"{statuses.count('agreed')} of {len(statuses)}"


def agreement(record: Record) -> str:
    """How far the explainers agree with each other and with the advice, and where they do not."""
    found, reasons = record["agreement"], record["reasons"]
    names = [each["name"] for each in record["attribution"]["explainers"] if each["weight"]]
    who = listing(names) if len(names) <= 3 else count(len(names), "explainer")
    contested = [reason for reason in reasons if reason["contested_by"]]
    if found["explainers"] is None:
        words = f"Only {who} ran, so no other explainer checked the reasons."
    elif reasons and contested[:1] == reasons[:1]:
        words = f"The strongest reason is contested by {listing(reasons[0]['contested_by'], 3)}."
    elif any(reason["status"] == "unchecked" for reason in reasons):
        words = f"Only {who} had weight, so no method of another kind checked the reasons."
    else:
        words = f"{agreed(record)} reasons are agreed by {who}." if reasons else f"{who} ran."
    if found["support"] is None:
        return words
    backing = f"The first option has {percent(found['support'])} support from the reasons."
    weak = found["low"] and not (reasons and reasons[0]["contested_by"])
    return f"{backing} {words}" if weak else f"{words} {backing}"  # the cause of "low" leads


def cautions(record: Record) -> list[str]:
    """Everything that a reader must not miss."""
    protected = [reason["feature"] for reason in record["reasons"] if reason.get("protected")]
    review = f"Among the reasons, and protected: {listing(protected, 5)}. Review this decision."
    redacted = [REDACTED] if record.get("redacted") else []
    return [*record["warnings"], *([review] if protected else []), *redacted]
