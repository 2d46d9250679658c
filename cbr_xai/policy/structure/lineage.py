"""Which column is derived from which, so that no column comes to depend on itself."""

from collections.abc import Iterable, Sequence

from cbr_xai.policy.structure.table import Column, words

_MADE_WORDS = {
    "log",
    "ln",
    "sqrt",
    "sq",
    "squared",
    "ratio",
    "diff",
    "sum",
    "band",
    "bin",
    "bucket",
}


class Lineage:
    """The inputs of each derived field, by name."""

    def __init__(self) -> None:
        self.inputs: dict[str, Sequence[str]] = {}

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """The fields themselves and all that they are computed from."""
        found, waiting = set[str](), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.inputs.get(name, ())
        return found

    def allows(self, target: str, inputs: Iterable[str]) -> bool:
        return target not in self.inputs and target not in self.ancestors(inputs)

    def add(self, target: str, inputs: Sequence[str]) -> None:
        self.inputs[target] = inputs


def raw_first(columns: Sequence[Column]) -> list[Column]:
    """The columns, from the one that looks most like raw data to the one that looks most derived.

    An exact relation holds whichever way it is solved. People derive columns without rounding
    them, name them after their inputs, and append them to the table.
    """
    names = [" ".join(["", *words(column.name), ""]) for column in columns]

    def signs(n: int) -> tuple[bool, bool, int]:
        column, name = columns[n], names[n]
        borrowed = any(other in name for other in names if other != name and other.strip())
        unrounded = column.labels is None and column.decimals is None
        return unrounded, borrowed or not _MADE_WORDS.isdisjoint(name.split()), column.position

    return [columns[n] for n in sorted(range(len(columns)), key=signs)]
