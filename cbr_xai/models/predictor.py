"""The one shape that every user's model is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cbr_xai.models.calling import Calling
from cbr_xai.records import Value


@dataclass
class Predictor:
    """A model, and what it says about itself.

    ``predict`` takes a frame of raw, named columns. It returns one probability per label, shape
    (n, k), or for a model without labels one number a row, shape (n, 1).
    """

    predict: Callable[[pd.DataFrame], Any]
    labels: list[Value] | None
    source: Any  # the user's own object
    scale: str = "probability"  # what the outputs are, in words
    threshold: dict[Value, float] = field(default_factory=dict)  # a cut-off built into the model
    guessed: bool = False  # the labels are only the target's values, sorted
    missing: float | None = None  # the number that the model takes for a missing value
    calling: Calling = field(default_factory=Calling)  # ``predict`` applies it around ``source``
    # Set if the model's own ``predict`` may overrule its likeliest class. It says where it does.
    overruled: Callable[[pd.DataFrame], Any] | None = None
