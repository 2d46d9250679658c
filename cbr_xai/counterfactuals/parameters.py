"""The constants behind the published counterfactual generators."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GeneratorParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    dice_wanted: int = 3  # counterfactuals asked of DiCE
    dice_features: int = 40  # the most that it is shown
    dice_levels: int = 32  # rows that span each feature's limits; no more categories are drawn from
    # For each neighbour; beyond half of these, several values are copied at once.
    discern_prefixes: int = 64
    population: int = 100  # of a genetic search
    generations: int = 30  # at most
    patience: int = 5  # generations without progress
    progress: float = 0.005  # the relative fall in loss, or in shortfall, that counts as progress
    pair_tolerance: float = 0.02  # of a number's range; a smaller gap is a match
    pair_rows: int = 1_000  # rows on each side of the goal among which pairs are sought
    pair_donors: int = 48  # other rows whose values are tried, for each case
    nice_neighbours: int = 3  # tried in turn when the policy leaves none of them valid
    nice_moves: int = 40  # with more differing features, the least rewarding are copied in groups
    nice_levels: int = 8  # of each category, the commonest that the autoencoder tells apart
    nice_components: int = 16  # of that autoencoder
    nice_fitted_rows: int = 1_000  # that it is fitted to
    semifactual_rows: int = 100  # like rows among which the most distant is sought
    semifactual_features: int = 12  # tried on the model
    results: int = 5  # rows that a generator gives
    # Rows tried at first, and if the policy blocks all of those.
    unlike_rows: tuple[int, int] = (32, 500)
    mcf_weights: tuple[float, ...] = (0.2, 0.35, 0.35)  # proximity, sparsity, disagreement
    mcf_overlap_weight: float = 0.1  # of the overlap with the row's own probabilities
    # A margin beyond this earns nothing, or wide tables would buy it with many changes.
    mcf_safe_margin: float = 0.1
    front_size: int = 12  # the most trade-offs that NSGA-II gives
    front_neighbours: int = 200  # the unlike rows that plausibility is measured against
    front_undo: float = 0.2  # the chance that a child's gene returns to the query's value


GENERATION = GeneratorParameters()
