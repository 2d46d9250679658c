"""Players: the sets of columns that an explainer replaces together and gives one value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr_xai.arrays import Indices, Mask, Vector


@dataclass(frozen=True)
class Players:
    """A player is a field: one column, or all the one-hot columns of one category.

    A field that the model does not read is no player. In a very wide row, the minor fields
    together are the last player.
    """

    fields: Indices  # each player's place among the problem's fields
    of: Indices  # each column's player; ``len(self)`` for a column that keeps the row's value
    carriers: Indices  # the column that holds each column's value: for a group, the row's level
    minor: Vector | None = None  # by column, the screened effects of the last player's fields

    def __post_init__(self) -> None:
        for shared in (self.fields, self.of, self.carriers):  # by many rows, and with plugins
            shared.flags.writeable = False

    @classmethod
    def among(
        cls, fields: Indices, on: Mask, chosen: Mask | None = None, effects: Vector | None = None
    ) -> "Players":
        """The ``chosen`` fields, or all. With each field's ``effects``, the rest are one player.

        ``fields`` has each column's field, and ``on`` marks the row's level in each one-hot group.
        """
        count = int(fields.max()) + 1
        chosen = np.ones(count, dtype=bool) if chosen is None else chosen
        own = np.flatnonzero(chosen)
        places = np.full(count, len(own))
        places[own] = np.arange(len(own))
        carriers = np.arange(len(on))
        if count < len(on):
            order = np.lexsort((~on, fields))
            carriers = order[np.searchsorted(fields[order], fields)]
        if effects is None:
            return cls(own, places[fields], carriers)
        minor = np.where(~chosen[fields] & (carriers == np.arange(len(on))), effects[fields], 0.0)
        return cls(np.append(own, chosen.argmin()), places[fields], carriers, minor)

    def __len__(self) -> int:
        return len(self.fields)

    def columns(self, by_player: NDArray[Any]) -> NDArray[Any]:
        """Flags or numbers, shape (n, players), for each column. Other columns get 0."""
        padded = np.zeros((len(by_player), len(self) + 1), dtype=by_player.dtype)
        padded[:, :-1] = by_player
        return padded[:, self.of]

    def by_column(self, values: Vector) -> Vector:
        """One value for each player, as one for each column."""
        spread: Vector = np.append(values, 0.0)[self.of] * (
            self.carriers == np.arange(len(self.of))
        )
        if self.minor is None:
            return spread
        return np.where(self.of == len(self) - 1, adding_up(self.minor, values[-1]), spread)

    def gathered(self, values: Vector) -> Vector:
        """Values by column, with each group's sum on one column and 0 for unread fields."""
        return np.bincount(self.carriers, values * (self.of < len(self)), len(values)).astype(float)


def adding_up(values: Vector, total: float) -> Vector:
    """The values, made to sum to ``total`` without changing a sign, a zero or their order.

    The positive ones are multiplied by some factor, and the negative ones divided by it. If no
    value has the sign of ``total``, that cannot be done, and they stay as they are.
    """
    up, down = float(np.maximum(values, 0.0).sum()), float(np.maximum(-values, 0.0).sum())
    if total < 0:
        return -adding_up(-values, -total)
    if not up or not (total or down):
        return values
    factor = (total + np.hypot(total, 2 * np.sqrt(up) * np.sqrt(down))) / (2 * up)
    return np.where(values > 0, values * factor, values / factor)
