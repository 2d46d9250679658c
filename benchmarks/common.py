"""What the benchmark commands share: arguments, tables in Markdown, intervals and problems."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments `folder`, `tables` and `seed`, as `load_tables` takes them."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("folder", type=Path, help="a folder of CSV files")
    made.add_argument("--tables", nargs="+", default=[], metavar="NAME", help="use only these")
    made.add_argument("--seed", type=int, default=0)
    return made


def markdown(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def show(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"## {title}\n\n{markdown(headers, rows)}\n", flush=True)


def interval(values: ArrayLike) -> tuple[float, float]:
    """The mean and the half width of its 95% t interval. NaN values are left out."""
    from scipy.stats import t

    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return float(known[0]) if len(known) else np.nan, np.nan
    error = known.std(ddof=1) / np.sqrt(len(known))
    return float(known.mean()), float(t.ppf(0.975, len(known) - 1) * error)


def estimate(values: ArrayLike, form: str = ".3f") -> str:
    """A mean and its interval as the text of one cell."""
    mean, half_width = interval(values)
    return f"{mean:{form}} ± {half_width:{form.lstrip('+')}}"
