"""The constants behind the attribution explainers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AttributionParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``.

    Each sample size shrinks under a budget of model rows; see ``Query.size``.
    """

    shapley_rows: int = 1_000  # with few fields, walks are repeated up to about so many rows
    enumerated_rows: int = 1_600  # Shapley values are exact if that takes no more rows
    curve_points: int = 8  # values on each partial dependence curve
    strata: int = 12  # a number with more distinct values than this is tried at this many
    gradient_starts: int = 24  # reference rows that integrated gradients start from
    gradient_steps: int = 3  # steps on each of their paths
    grounded_rows: int = 6  # real rows that the grounded explainer compares with
    grounded_steps: int = 2  # steps on each of its paths
    coalitions: int = 48  # that Kernel SHAP samples, at least
    coalitions_per_feature: int = 3  # and so many more for each feature
    lime_samples_per_feature: int = 16
    lime_samples: int = 256  # the fewest
    lime_replaced: float = 4.0  # features that a sample replaces, on average
    lime_width: float = 0.75  # of the kernel, times the root of the number of features
    lime_near: float = 0.1  # of the mean gap, within which a number differs only in part
    lime_ridge: float = 1e-3  # penalty on the slopes
    pixel_steps: int = 8  # of Gauss-Legendre quadrature, for each reference image


ATTRIBUTION = AttributionParameters()
