"""The constants behind which rows are stored, compared with, retrieved and kept."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SamplingParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    # Fewest and most rows that are sampled from a large table.
    sample_rows: tuple[int, int] = (1_000, 5_000)
    sample_cells: int = 150_000  # within those, as many rows as hold so many cells
    screened: int = 5  # times as many rows are predicted, to find those of a rare outcome
    per_outcome: int = 200  # rows that are kept of each outcome, if there are so many
    borderline: float = 0.1  # the share of rows nearest a cut-off that count as borderline
    population: int = 48  # rows that stand for a population
    population_candidates: int = 1_000  # rows among which they are chosen
    # Of each number, which they must match.
    population_quantiles: tuple[float, ...] = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
    population_categories: int = 8  # the commonest, whose shares they must match
    embedded_features: int = 32  # the most important ones; the rest barely move the model
    shared_axes: int = 24  # axes that all categories and missing values share
    # Standard deviations beyond which a number counts as no further away.
    embedded_reach: float = 3.0
    clearance: float = 1e-4  # how far past the cut-off advice must land, so that it is never a tie
    default_shift: float = 0.5  # standard deviations that a regression's default goal lies away
    score_weight: float = 2.0  # rows about as far from the cut-off need about as much change
    images: tuple[int, int] = (64, 1_000)  # fewest and most images that are sampled from many
    image_values: int = 100_000_000  # in all the reference images together
    # Images that an attribution compares with; each costs a model row per region.
    image_population: int = 6
    # In retrieval, thumbnails a tenth apart weigh as much as 0.4 in probability.
    image_likeness: float = 8.0
    populate_candidates: int = 20_000  # rows to choose from, unless more cases than that are wanted
    # Picks per outcome that keep their distance; later ones are drawn at random.
    populate_spread: int = 1_000
    # Of support: an explainer this close to a case's best serves it as well.
    prune_tolerance: float = 0.05
    prune_neighbours: int = 5  # cases that may stand in for one
    still_faithful: float = 0.7  # of the faithfulness that the case's reasons had
    answer_seconds: float = 2.6  # that a slow model's budget of rows is chosen to stay within
    budgets: tuple[int, ...] = (400, 500, 700, 1_000, 1_500, 2_000, 3_000, 4_000)


SAMPLING = SamplingParameters()
