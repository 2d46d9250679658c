"""The codes that records hold. Logic reads the codes; people read these words."""

from typing import Literal, TypeAlias

Widening: TypeAlias = Literal[
    "rejected", "few_cases", "far", "no_advice", "fragile", "unstable", "unsupported", "unfaithful"
]
WIDENINGS: dict[Widening, str] = {
    "rejected": "An earlier answer for this row was rejected.",
    "few_cases": "There are too few similar cases to learn from.",
    "far": "The row is unlike any case.",
    "no_advice": "The quick search found no advice.",
    "fragile": "The quick search found no durable advice.",
    "unstable": "The first advice was unstable.",
    "unsupported": "The first reasons did not support the advice.",
    "unfaithful": "The first reasons were not faithful.",
}

Exclusion: TypeAlias = Literal[
    "uniform",
    "unfaithful",
    "unrelated",
    "fails_nearby",
    "constant",
    "untested",
    "distrusted",
    "erratic",  # these two are in records of 0.1.0 only
]
EXCLUSIONS: dict[Exclusion, str] = {
    "distrusted": "it was below the faithfulness floor, or erratic, on similar cases",
    "uniform": "it gave every feature the same value",
    "unfaithful": "it was much less faithful than the best explainer",
    "unrelated": "its values do not follow the model from row to row",
    "fails_nearby": "it failed on the way from one real row to another",
    "constant": "its values ignore the row",
    "untested": "it failed on all the rows that explainers are tested on",
    "erratic": "its values were erratic between rows that are alike",
}
