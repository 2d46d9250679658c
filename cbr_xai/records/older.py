"""Records of 0.1.0 hold sentences where later ones hold codes. They get their codes here, as
they are read. What is stored never changes, and neither may these sentences.
"""

import re

from cbr_xai.records.values import Json

_WIDENINGS = {
    "An earlier answer for this row was rejected.": "rejected",
    "There are too few similar cases to learn from.": "few_cases",
    "The row is unlike any case.": "far",
    "The quick search found no advice.": "no_advice",
    "The first advice was unstable.": "unstable",
    "The first reasons did not support the advice.": "unsupported",
    "The first reasons were not faithful.": "unfaithful",
}
_EXCLUSIONS = {
    "it was below the faithfulness floor, or erratic, on similar cases": "distrusted",
    "it gave every feature the same value": "uniform",
    "it was below the faithfulness floor on this row": "unfaithful",
    "its values do not follow the model from row to row": "unrelated",
    "it failed on rows near this one": "fails_nearby",
    "its values ignore the row": "constant",
    "its values were erratic on rows near this one": "erratic",
}
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]\d+)?")


def complete(record: Json) -> None:
    """Add the keys that a record of 0.1.0 lacks. Any other is left as it is."""
    if "method" in record:
        return
    complete_attribution(record["attribution"])
    regression = record["attribution"]["scale"] == "model output"
    causes = [_WIDENINGS[words] for words in record["widened"] if words in _WIDENINGS]
    full = record["question"]["full"] or {"rejected", "few_cases"} & set(causes)
    record.update(
        goal_range=_range(record["goal"]) if regression else None,
        task="regression" if regression else "classification",
        cutoff=None,
        adverse=None,
        history=[],
        run="full" if full else "widened" if causes else "quick",
        widened_by=causes,
        method=1,
    )


def complete_attribution(attribution: Json) -> None:
    """The same for an attribution that is read alone."""
    for result in attribution["explainers"]:
        if result.get("left_out") in _EXCLUSIONS:
            result.setdefault("excluded", _EXCLUSIONS[result["left_out"]])


def _range(goal: str) -> list[float | None]:
    ends: list[float | None] = [float(end) for end in _NUMBER.findall(goal)]
    if len(ends) == 2:
        return ends
    return [None, *ends] if goal.startswith("at most") else [*ends, None]
