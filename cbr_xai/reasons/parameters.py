"""The constants behind how explainers are chosen, tested and joined."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReasonParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    deletion_rows: int = 16  # reference rows that faithfulness is measured on
    aligned_cases: int = 10  # with fewer, a random explainer can align by chance
    path_steps: int = 4  # points on the path, the row itself included
    anchor_rows: int = 1_000  # like rows among which the path's end is sought
    # Of the panel's median correlation between the row's values and the path's.
    erratic: float = 0.5
    # Of the best explainer's faithfulness on a row, to count in its consensus.
    row_floor: float = 0.85
    member_floor: float = 0.55  # of the best explainer's faithfulness, for each explainer chosen
    subset_floor: float = 0.9  # and for their mean
    per_thousand_rows: float = 0.03  # the support that an explainer must add to be worth its cost
    adapted: float = 0.6  # how far a neighbour's values are adapted to the row
    fewest_cases: int = 3  # that an explainer must have run on to be judged
    largest_panel: int = 10  # explainers among which subsets are formed
    low_agreement: float = 0.5  # for support, and for the explainers among themselves
    listed: int = 5  # the most reasons in a record
    negligible: float = 0.02  # of the strongest reason
    # An explainer contests a reason if it gives it less than this part of its share.
    doubt: float = 0.25
    least_faithfulness: float = 0.9  # of the best explainer that ran


REASONS = ReasonParameters()
