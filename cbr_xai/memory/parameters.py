"""The constants behind precedents and histories."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MemoryParameters:
    """Only ``history`` changes what a record holds. No answer depends on any of them."""

    history: int = 20  # the most earlier explanations that a record lists
    shown: int = 3  # precedents that are shown with an explanation
    category_axes: int = 6  # the most axes of a feature in the index; rarer categories share them
    shortlist: int = 64  # rows beyond those wanted whose true distance is measured at first
    worth_saving: int = 1_000  # rows read from the database before the index is saved


MEMORY = MemoryParameters()
