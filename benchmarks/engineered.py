"""A raw table engineered as people do it, with a way to recompute every column from its inputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class Engineering:
    """Dummies for every category, and a ratio, a product, a sum, a logarithm and bands.

    Every other field drops its first level. The inputs are the positive columns with most values.
    """

    raw: pd.DataFrame

    def __post_init__(self) -> None:
        numbers = self.raw.select_dtypes("number")
        varied = numbers.loc[:, numbers.min() > 0].nunique().sort_values(kind="stable")
        self.inputs: list[str] = list(varied.index[::-1][:3])
        self.numbers: list[str] = list(numbers)
        self.levels = {n: sorted(self.raw[n].unique()) for n in self.raw if n not in numbers}
        self.dropped = set(list(self.levels)[::2])
        self.edges = np.unique(self.raw[self.inputs[0]].quantile([0.25, 0.5, 0.75]))

    def __call__(self, raw: pd.DataFrame) -> pd.DataFrame:
        a, b, c = (raw[name] for name in (self.inputs * 3)[:3])
        made = {
            "made_1": (a / b).round(4),
            "made_2": b * c,
            "made_3": a + c,
            "made_4": np.log1p(b),
            "made_5": np.digitize(a, self.edges),
        }
        dummies = {
            f"{name}_{level}": (raw[name] == level).astype(int)
            for name, levels in self.levels.items()
            for level in levels[name in self.dropped :]
        }
        return pd.concat([raw[self.numbers], pd.DataFrame(made | dummies, index=raw.index)], axis=1)

    def undo(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The raw inputs of engineered rows. A field with no column on has its first level."""
        raw = rows[self.numbers].copy()
        for name, levels in self.levels.items():
            raw[name] = levels[0]
            for level in levels[name in self.dropped :]:
                raw.loc[rows[f"{name}_{level}"] == 1, name] = level
        return raw[list(self.raw)]

    def consistent(self, rows: pd.DataFrame) -> pd.Series:
        """Whether recomputing every column from the raw inputs gives the same row."""
        again = self(self.undo(rows))[list(rows)].astype(float)
        same = np.isclose(again, rows.astype(float), rtol=1e-5, atol=1e-9).all(axis=1)
        return pd.Series(same, index=rows.index)
