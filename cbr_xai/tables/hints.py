"""What a fitted model reveals about the table it was trained on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from cbr_xai.records import Value


@dataclass
class Hints:
    """Whatever is unknown stays empty."""

    features: list[str] | None = None  # the input columns, in the model's order
    categories: dict[str, list[Value]] = field(default_factory=dict)  # as its encoders saw them
    numbers: set[str] = field(default_factory=set)  # columns that it treats as numbers
    levels: dict[str, list[Value]] = field(default_factory=dict)  # wanted as pandas "category"

    def spelt_as(self, columns: Collection[Any]) -> "Hints":
        """The same hints, under the names that a table gives these features."""
        if self.features is None:
            return self
        name = respelt(self.features, columns)
        return Hints(
            list(name.values()),
            {name[key]: values for key, values in self.categories.items() if key in name},
            {name[key] for key in self.numbers if key in name},
            {name[key]: values for key, values in self.levels.items() if key in name},
        )


def underscored(name: object) -> str:
    return re.sub(r"\W", "_", str(name))


def respelt(names: Sequence[str], columns: Collection[Any]) -> dict[str, str]:
    """The table's spelling of each name. LightGBM and ONNX store "loan size" as "loan_size"."""
    spellings = {underscored(column): str(column) for column in columns}
    spellings |= {str(column).replace(" ", "_"): str(column) for column in columns}
    spellings |= {str(column): str(column) for column in columns}
    return {name: spellings.get(name, name) for name in names}
