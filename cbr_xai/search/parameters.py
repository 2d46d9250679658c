"""The constants behind the search for advice."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    per_change: float = 0.04  # added to the objective for each changed feature
    unsupported: float = 0.8  # added for advice with no support from the reasons
    unstable: float = 0.5  # added for advice that no overshoot survives
    least_scale: float = 0.6  # or a tiny change would win, however little the reasons back it
    rivals: int = 12  # the nearest feature sets, which others are checked for containing
    shortlist: int = 24  # feature sets that compete to be an option
    guiding: int = 4  # the top-attributed features that guided candidates may change
    quick_rounds: int = 3  # rounds of polishing
    quick_rows: int = 90  # in each, for the leading candidate
    deep_rounds: int = 5  # the same for the deep search
    deep_rows: int = 240
    climbs: int = 4  # sweeps from the nearest miss
    moves: int = 48  # single moves that are combined
    beam: int = 16  # combinations that are grown further
    sizes: int = 4  # the most moves in one
    # Shares of a change that are tried first.
    coarse: tuple[float, ...] = (0.0, 0.15, 0.3, 0.45, 0.6, 0.72, 0.84, 0.93)
    fine: tuple[float, ...] = (0.0, 0.5, 0.75, 0.85, 0.9, 0.94, 0.97, 0.99)  # and then
    paired: int = 5  # with more changes than this, each is traded against all the others at once
    swaps: int = 12  # other moves that may replace a change
    worthwhile: float = 1e-3  # the least fall in objective that is worth a model row
    overshoot: float = 0.02  # of each changed number's range
    overshoot_trials: int = 10  # for each candidate
    categories: int = 16  # the commonest ones; others arrive through real rows and past cases
    similar_images: int = 24  # images with the wanted outcome that may be donors
    donors: int = 3  # of them are searched, and the one that has that outcome most clearly
    region_sets: int = 10  # per donor and size; with up to five regions, that is all of them
    remembered_sets: int = 3  # of regions that similar cases took
    least_stability: float = 0.9  # below this the search is widened
    least_support: float = 0.3  # and below this
    # The fall in objective that makes a widened answer worth keeping as a case.
    worth_keeping: float = 0.03


SEARCH = SearchParameters()
