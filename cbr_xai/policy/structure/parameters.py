"""The constants behind the learning of a table's structure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StructureParameters:
    """A change here changes answers, so it goes with a new ``records.METHOD``."""

    chance: float = 1e-3  # of inventing any rule of one kind in a table of independent columns
    cells: int = 3_000_000  # the most that are read; a larger table is sampled
    rows: tuple[int, int] = (2_000, 50_000)  # the least and most rows of that sample
    probe_rows: int = 1_000  # on which candidates are screened
    common: int = 10  # a category is named in a stored rule only if so many rows have it
    few_values: int = 12  # a number with no more than these is treated as a category too
    strays: float = 0.01  # the share of rows that may lie off a number's few fixed values

    code_gap: float = 1.0  # in ranges of the other values, for a code such as 999
    spike_gap: float = 3.0  # and for any other value that many rows share
    spike_share: float = 0.005

    unique_share: float = 0.5  # distinct values per row, from which a text is an identifier
    sentence_words: float = 5.0  # words per value, from which a varied text is free text
    counter_range: float = 1.5  # per row, for whole numbers that all differ to be a counter
    varied: int = 20  # distinct values that make a column varied

    group_chance: float = 0.05  # for columns whose names already say that they belong together
    group_rows: int = 200  # from so many rows, such columns need only never overlap
    blank_share: float = 0.15  # fewer rows without a level may be missing values

    exceptions: float = 0.01  # the share of rows that may break a formula
    declared_exceptions: float = 0.1  # and a declared rule
    contradiction: float = 0.01  # a row that is further off a formula, relatively, gets a warning
    precision: float = 1e-6  # the relative error that 32-bit numbers may bring to a formula
    terms: int = 16  # in a sum
    pair_columns: int = 320  # the most among which products and ratios are sought
    triple_columns: int = 40  # the most among which formulas such as (a + b) / c are sought
    bands: int = 64
    band_rows: int = 5  # the least in a band, where a value has several
    edge_digits: int = 3  # of a band's edge, which would otherwise be one person's exact value
    well_seen: int = 50  # rows of each level, from which combinations can do a lookup's work

    overlap: float = 0.002  # an excluded combination has at most this share of its expected rows
    filler: float = 3.0  # times as common as any other amount, for a value that fills the gaps
    states: int = 64  # of one field
    all_states: int = 4_000

    close_pair: float = 0.85  # the correlation of two numbers that go closely together
    close_triple: float = 0.97  # and that of a number with the best fit from two others
    close_ranks: float = 0.8  # the rank correlation that either needs too
    partners: int = 8  # the most for one number
    trimmed: float = 0.005  # the share of rows at each end that does not widen a band
    tighter: float = 0.25  # the most that a fit from two may leave of a single fit's variance
    positive: float = 0.98  # the share of a column's values above 0, for its logarithm to be tried
    crossings: float = 0.02  # the least share of rows in which two numbers would cross by chance
    slips: float = 0.05  # and the most of those in which they do, if one is never above the other
    passes: int = 6  # rounds of moving other fields along, before a change is undone
    attempts: int = 3  # at undoing part of a change, before all of it is undone
    along: float = 0.25  # a number that moves so much further than it must is a step of its own


STRUCTURE = StructureParameters()
