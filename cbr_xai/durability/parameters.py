"""The constants behind the estimate of durability."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DurabilityParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    fragile: float = 0.8  # an option with less durability is marked as fragile
    grain: float = 0.004  # added to both sides of the odds, since a forest's probability may be 0
    at_cutoff: float = 0.45  # the durability of a row just past the cut-off, before any evidence
    at_margin: float = 0.95  # and that of a row with the margin which the score's variation asks
    variation_rows: int = 128  # near the cut-off, on which that variation is measured
    variation_step: float = 0.1  # of the gap between two rows, for measuring roughness
    # The margin asked is a constant, plus multiples of the roughness and of the interactions.
    class_margin: tuple[float, float, float] = (0.4, 1.0, 2.2)  # in log-odds
    number_margin: tuple[float, float, float] = (0.04, 0.3, 0.7)  # in deviations of the output
    copy_share: float = 0.8  # of the reference rows that each refitted copy is fitted on
    larger_table: float = 1.2  # times the reference rows: past this they count as only a sample
    most_bias: float = 0.08  # copies whose mean output is further from the model's are not used
    study_rows: int = 100  # reference rows whose advice is tried on the copies
    study_candidates: int = 10  # for each, from the nearest to the safest
    prior_weight: float = 2.0  # trials that the score's variation counts for, beside real ones
    move_deviation: float = 0.7  # in log-odds: how much one kind of move is expected to differ
    fewest_moves: int = 3  # rows that must have made a move before it gets a term of its own
    local_prior: float = 6.0  # information that the neighbours need to move the estimate halfway
    case_weight: float = 0.5  # trials that one case counts for on one copy
    tested_cases: int = 2_000  # the most cases whose advice is tried on the copies
    retrain_weight: float = 1.0  # trials that a real retrain counts for


DURABILITY = DurabilityParameters()
