"""The constants behind how explainers are tested, chosen and joined."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReasonParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    # Screening.
    most_players: int = 40  # in a wider row, the minor fields count as one
    influence_pairs: tuple[int, int] = (8, 96)  # fewest and most swaps that show what is read
    influence_rows: int = 4_000  # within those, as many as make so many rows
    screen_rows: int = 24  # reference rows on which a row's unread fields are confirmed
    screen_strata: int = 3  # values that each field of a wide row is tried at
    noise: float = 1e-6  # a smaller relative change in an output is rounding

    # The tests behind the weights.
    test_rows: int = 12
    dear_test_rows: int = 4  # for images and very wide rows
    test_scale: float = 0.5  # of the usual sample sizes
    deletion_rows: int = 12  # reference rows that faithfulness is measured on
    anchor_rows: int = 1_000  # like rows among which a path's end is sought
    stops: tuple[float, ...] = (0.1, 0.5)  # how far towards the anchor the path is explained
    # An explainer's weight before its tests; 1 for any other. Shapley values alone add up and
    # share out interactions evenly. `shap` estimates them again, less closely, and `pdp` and
    # `grounded` compare with other rows than the baseline's.
    priors: dict[str, float] = field(
        default_factory=lambda: {"shapley": 8.0, "shap": 0.1, "pdp": 0.4, "grounded": 0.4}
    )
    # Weight fades in between these shares of the best explainer's faithfulness.
    faithful: tuple[float, float] = (0.5, 0.95)
    steadiest: float = 0.02  # added to 1 − robustness, whose inverse is a factor of the weight

    # Selection.
    fewest_cases: int = 3  # that every light explainer must have run on
    largest_panel: int = 7  # explainers among which subsets are formed
    principal: int = 4  # reasons that must be settled
    faint_region: float = 0.25  # of the strongest; images are too dear to settle fainter ones
    errors: float = 2.0  # by which they must lead the rest
    least_error: float = 0.5  # times the omitted weight and the spread of those that ran
    overhead: int = 150  # model rows that an explainer's own work is taken to be worth
    as_cheap: float = 1.05  # subsets within this factor of the cheapest compete on support
    sample_rows: int = 130  # for each field, that all the light explainers take at full size
    budget_share: float = 0.5  # of a budget of model rows, for the reasons

    # Labels.
    listed: int = 5  # the most reasons in a record
    negligible: float = 0.02  # of the strongest reason
    # A family contests a reason if it gives it less than this part of its share.
    doubt: float = 0.25
    tied: float = 0.1  # values further apart than this part of the larger are never a tie
    low_support: float = 0.5


REASONS = ReasonParameters()
