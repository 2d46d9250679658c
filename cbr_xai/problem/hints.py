"""What a fitted model reveals about the table it was trained on."""

from dataclasses import dataclass, field

from cbr_xai.records import Value


@dataclass
class Hints:
    """Whatever is unknown stays empty."""

    features: list[str] | None = None  # the input columns, in the model's order
    categories: dict[str, list[Value]] = field(default_factory=dict)  # as its encoders saw them
    numbers: set[str] = field(default_factory=set)  # columns that it treats as numbers
    levels: dict[str, list[Value]] = field(default_factory=dict)  # wanted as pandas "category"
