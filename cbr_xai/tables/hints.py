"""What a fitted model reveals about the table it was trained on."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from cbr_xai.records import Value

# Takes the names of the table's unread columns, and a function from a model's name for a column
# to its cells: an array if they are as a file spells them, and a Series if they are from a frame.
Inquiry: TypeAlias = Callable[[list[str], Callable[[str], Any]], "Hints"]


@dataclass
class Hints:
    """Whatever is unknown stays empty."""

    features: list[str] | None = None  # the input columns, in the model's order
    categories: dict[str, list[Value]] = field(default_factory=dict)  # as its encoders saw them
    numbers: set[str] = field(default_factory=set)  # columns that it treats as numbers
    levels: dict[str, list[Value]] = field(default_factory=dict)  # wanted as pandas "category"
    # What the model can only tell once it is shown the table.
    inquiries: list[Inquiry] = field(default_factory=list, compare=False, repr=False)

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
            self.inquiries,
        )

    def settled(self, names: Collection[str], cells: Mapping[str, Any]) -> "Hints":
        """The hints once the model has seen the cells that were read from a table's columns."""
        hints, read = replace(self, inquiries=[]), {_bare(name).lower() for name in cells}
        unread = [name for name in names if _bare(name).lower() not in read]

        def own(name: str, names: Collection[str] = self.features or ()) -> str:
            """A model without names gives positions, as in "#0"."""
            if self.features is None:
                return dict(enumerate(cells)).get(int(name[1:]), name)
            return respelt([name], names)[name]

        for inquiry in self.inquiries:
            found = inquiry(unread, lambda name: cells.get(own(name, cells)))
            levels = {own(name): values for name, values in found.levels.items()}
            texts = {own(name): values for name, values in found.categories.items()}
            hints = replace(
                hints,
                categories=hints.categories | texts | levels,
                numbers=hints.numbers - {*texts, *levels},
                levels=hints.levels | levels,
            )
        return hints

    def settled_on(self, frame: Any) -> "Hints":
        """The hints for a frame of features."""
        return self.settled([], {str(name): column for name, column in frame.items()})


def underscored(name: object) -> str:
    return re.sub(r"\W", "_", str(name))


def _bare(name: object) -> str:
    return underscored(name).strip("_")


def respelt(names: Sequence[str], columns: Collection[Any]) -> dict[str, str]:
    """The table's spelling of each name. LightGBM and ONNX store "loan size" as "loan_size"."""
    spellings = {underscored(column): str(column) for column in columns}
    spellings |= {str(column).replace(" ", "_"): str(column) for column in columns}
    spellings |= {str(column): str(column) for column in columns}
    trimmed = {_bare(column): str(column) for column in columns}  # a file's " age" is read as "age"
    lost = set(spellings.values()) - {spellings.get(name) for name in names}
    spellings |= {
        name: trimmed[_bare(name)]
        for name in names
        if name not in spellings and trimmed.get(_bare(name)) in lost
    }
    return {name: spellings.get(name, name) for name in names}
