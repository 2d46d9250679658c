"""The constants behind the search for advice."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    # The objective. A term of 0.1 is worth about a tenth more effort.
    least_effort: float = 0.06  # added before the logarithm, so that tiny efforts count alike
    per_change: float = 0.25  # for each field that must change
    unsupported: float = 1.8  # for advice with no support from the reasons
    disagreement: float = 0.05  # for each field that it moves otherwise than the bases
    broken: float = 6.0  # times the chance that a retrain breaks it
    durable: float = 0.9  # the durability below which that chance counts for more
    shortfall: float = 5.0  # how much more
    unstable: float = 4.0  # times the share of overshoots that fail
    needless: float = 3.0  # for a change that it does not need
    nudge: float = 0.5  # for each negligible change, which most likely exploits noise in the fit
    # A change below this effort, and this share of the whole, is negligible. It earns no support.
    negligible: tuple[float, float] = (0.03, 0.15)
    aim: float = 0.96  # the durability that combinations are built to reach

    # A value is rounded to a unit of at most these shares of its change, or else of its range.
    rounding: tuple[float, float] = (1 / 6, 1 / 200)
    grid: int = 64  # equal steps of effort over a number's range
    strides: tuple[int, ...] = (1, 2, 4, 7, 11, 17, 26, 40, 64)  # that a sweep takes each way
    categories: int = 16  # the commonest ones; others arrive through real rows and past cases
    reused: int = 4  # of each neighbour's options and front, the most that are adapted
    reused_scales: tuple[float, ...] = (0.6, 1.0, 1.7)  # times a neighbour's change in a number
    guiding: int = 4  # the top-attributed features that guided candidates may change
    moves: int = 48  # single moves that are combined
    beam: int = 16  # combinations that are grown further
    sizes: int = 4  # the most moves in one
    # Gains seldom add exactly, so combinations aim at these shares of the margin needed.
    reaches: tuple[float, ...] = (0.6, 0.8, 1.0, 1.3)
    quick_each: int = 4  # combinations of each size and reach
    deep_each: int = 12
    quick_rounds: int = 2  # of polishing
    deep_rounds: int = 4
    seeds: int = 4  # leading candidates that are polished in a round
    # Multiples of a change that polishing tries first, and then.
    coarse: tuple[float, ...] = (0.0, 0.25, 0.45, 0.62, 0.8, 1.25, 1.7, 3.0)
    fine: tuple[float, ...] = (0.0, 0.7, 0.84, 0.93, 1.08, 1.2)
    # One change shrinks by the first multiple while another grows by the second.
    trades: tuple[tuple[float, float], ...] = (
        (0, 1.4),
        (0, 2),
        (0, 4),
        (0.5, 1.3),
        (0.5, 2),
        (0.8, 1.2),
    )
    paired: int = 4  # with more changes than this, each is traded against all the others at once
    swaps: int = 10  # other moves that may join or replace a change
    climbs: int = 4  # sweeps from the best candidate, while none is durable
    shortlist: int = 24  # sets of fields that compete to be an option
    overshoot: float = 0.02  # of each changed number's range
    overshoot_trials: int = 10  # for each candidate
    test_rounds: int = 3  # in which options that fail a test are replaced
    least_stability: float = 0.9  # an option with less must compete again
    worth_keeping: float = 0.1  # the fall in the objective that makes a widened answer a case
    # Under a budget of model rows: its shares for a sweep, and for each other round.
    sweep_share: float = 0.2
    round_share: float = 0.06
    front: int = 6  # trade-offs that a case keeps

    similar_images: int = 24  # images with the wanted outcome that may be donors
    donors: int = 3  # of them are searched, and the one that has that outcome most clearly
    region_sets: int = 10  # per donor and size; with up to five regions, that is all of them
    remembered_sets: int = 3  # of regions that similar cases took


SEARCH = SearchParameters()
