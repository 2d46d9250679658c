"""What an attribution explainer returns."""

from dataclasses import dataclass

from cbr_xai.arrays import Vector


@dataclass
class Estimate:
    """One value per feature, in score units: positive holds the row away from its goal."""

    values: Vector
    fit: float | None = None  # weighted R² of a surrogate model
    compared: list[int] | None = None  # ids of the reference rows it compared against
