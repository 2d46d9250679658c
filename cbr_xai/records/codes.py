"""The codes that records hold. Logic reads the codes; people read these words."""

from typing import Literal, TypeAlias

Widening: TypeAlias = Literal[
    "rejected", "few_cases", "far", "no_advice", "unstable", "unsupported", "unfaithful"
]
WIDENINGS: dict[Widening, str] = {
    "rejected": "An earlier answer for this row was rejected.",
    "few_cases": "There are too few similar cases to learn from.",
    "far": "The row is unlike any case.",
    "no_advice": "The quick search found no advice.",
    "unstable": "The first advice was unstable.",
    "unsupported": "The first reasons did not support the advice.",
    "unfaithful": "The first reasons were not faithful.",
}

Exclusion: TypeAlias = Literal[
    "distrusted", "uniform", "unfaithful", "unrelated", "fails_nearby", "constant", "erratic"
]
EXCLUSIONS: dict[Exclusion, str] = {
    "distrusted": "it was below the faithfulness floor, or erratic, on similar cases",
    "uniform": "it gave every feature the same value",
    "unfaithful": "it was below the faithfulness floor on this row",
    "unrelated": "its values do not follow the model from row to row",
    "fails_nearby": "it failed on rows near this one",
    "constant": "its values ignore the row",
    "erratic": "its values were erratic on rows near this one",
}
