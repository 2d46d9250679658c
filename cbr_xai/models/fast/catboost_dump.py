"""CatBoost's symmetric trees, read from its JSON export.

Every node on a level of such a tree makes the same test. A test on categories looks up the hash
of a combination, which is one or more categories and yes-or-no conditions, in a table of counts.
"""

import json
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbr_xai.arrays import Mask, Matrix
from cbr_xai.models.fast.encoder import dense
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.links import Link
from cbr_xai.records import Json

MULTIPLIER = np.uint64(0x4906BA494954CB65)  # of the hash that CatBoost gives a combination
_MOST_BYTES = 16_000_000  # a larger model takes seconds to export


class Part(NamedTuple):
    """One column's share in a test: its hash, or whether it is above or equal to a value."""

    column: int
    above: float | None = None
    missing_above: bool = False
    equal: int | None = None

    def words(self, values: Any) -> Any:
        """What goes into the hash, for some of the column's values."""
        if self.above is not None:
            return np.where(np.isnan(values), self.missing_above, values > self.above).astype("u8")
        hashes = values.astype(np.int64)
        return (hashes if self.equal is None else hashes == self.equal).astype(np.uint64)


class Split(NamedTuple):
    """With no ``keys``, one condition. Else a row goes right if ``right`` says so for its hash."""

    parts: tuple[Part, ...]
    keys: Any = None  # sorted
    right: Any = None  # for each key, and last for any other hash

    def of_hashes(self, hashes: Any) -> Mask:
        """The sides for some combinations' hashes."""
        places = self.keys.searchsorted(hashes).clip(max=len(self.keys) - 1)
        return np.asarray(self.right[np.where(self.keys[places] == hashes, places, -1)])


def first_hash(words: Any) -> Any:
    """The hashes of combinations of one part."""
    return MULTIPLIER * (MULTIPLIER * words)


@dataclass
class Symmetric:
    """A model's trees. Level n's test gives bit n of the leaf's number."""

    tests: list[Split]
    trees: list[list[int]]  # each tree's tests
    worth: Matrix  # (leaves of all trees, margins)
    link: Link
    numbers: Callable[[Any], Matrix]  # the model's input, with hashes for its categories


def read_catboost(model: Any, sample: Any) -> Symmetric:
    """``sample`` is an input for the model that holds every category."""
    from catboost import Pool

    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported
    if len(pickle.dumps(model)) > _MOST_BYTES:
        raise Unsupported
    coded = model.get_cat_feature_indices()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.json")
        pool = Pool(sample, cat_features=coded, thread_count=1) if coded else None
        model.save_model(str(file), format="json", pool=pool)
        saved = json.loads(file.read_bytes())
    features, (scale, bias) = saved["features_info"], saved["scale_and_bias"]
    tests, trees = _all_tests(features, saved.get("ctr_data", {})), saved["oblivious_trees"]
    splits = [[split["split_index"] for split in tree["splits"] or []] for tree in trees]
    places = {index: n for n, index in enumerate(sorted({n for own in splits for n in own}))}
    worth = np.concatenate([tree["leaf_values"] for tree in trees]).astype(float)
    hashes = {own["value"]: _signed(own["hash"]) for own in features.get("cat_features_hash", [])}
    return Symmetric(
        [tests[index] for index in places],
        [[places[index] for index in own] for own in splits],
        worth.reshape(sum(2 ** len(own) for own in splits), -1),
        Link(scale=scale, offset=np.array(bias, float) if np.any(bias) else None),
        partial(with_hashes, coded, hashes),
    )


def _signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def with_hashes(coded: list[int], hashes: dict[str, int], data: Any) -> Matrix:
    """Data as numbers, with the given number for each text in the ``coded`` columns."""
    if not coded:
        return dense(data)
    frame = pd.DataFrame(data).set_axis(range(data.shape[1]), axis=1)
    for n in coded:
        frame[n] = [hashes[str(cell)] for cell in frame[n]]
    return np.asarray(frame.to_numpy(dtype=float, na_value=np.nan))


def _all_tests(features: Json, tables: Json) -> list[Split]:
    """Every test, in the order of ``split_index``."""
    floats = {own["feature_index"]: own for own in features.get("float_features") or []}
    coded = {own["feature_index"]: own for own in features.get("categorical_features") or []}

    def above(feature: Json, border: float) -> Part:
        missing = feature["nan_value_treatment"] == "AsTrue"
        return Part(feature["flat_feature_index"], float(np.float32(border)), missing)

    def part(element: Json) -> Part:
        if "float_feature_index" in element:
            return above(floats[element["float_feature_index"]], element["border"])
        column = coded[element["cat_feature_index"]]["flat_feature_index"]
        return Part(column, equal=_signed(element["value"]) if "value" in element else None)

    tests: list[Split] = []
    for feature in floats.values():
        tests += [Split((above(feature, b),)) for b in feature["borders"] or []]
    for feature in coded.values():
        for value in feature.get("values", []):
            condition = Part(feature["flat_feature_index"], equal=_signed(value))
            keys = first_hash(np.ones(1, np.uint64))
            tests.append(Split((condition,), keys, np.array([True, False])))
    counts = {name: _counts(table) for name, table in tables.items()}
    for counter in features.get("ctrs", []):
        keys, table, total = counts[counter["identifier"]]
        parts, values = tuple(map(part, counter["elements"])), _counter(counter, table, total)
        tests += [Split(parts, keys, values > np.float32(b)) for b in counter["borders"]]
    return tests


def _counts(table: Json) -> tuple[Any, Matrix, int]:
    """A table's sorted hashes, their counts followed by zeros for any other, and its total."""
    cells, stride = table["hash_map"], table["hash_stride"]
    keys = np.array(list(map(int, cells[::stride])), np.uint64)
    counts, order = np.array([cells[n::stride] for n in range(1, stride)], float).T, keys.argsort()
    counts = np.vstack([counts[order], np.zeros(stride - 1)])
    return keys[order], counts, table["counter_denominator"]


def _counter(counter: Json, counts: Matrix, denominator: int) -> Any:
    """A counter's value for each line of counts, in single precision as CatBoost has it."""
    name, border = counter["ctr_type"], counter["target_border_idx"]
    if name in ("Counter", "FeatureFreq"):
        good, total = counts[:, 0], np.full(len(counts), denominator)
    elif name in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, total = counts.T
    elif name in ("Borders", "Buckets"):
        good = counts[:, border] if name == "Buckets" else counts[:, border + 1 :].sum(axis=1)
        total = counts.sum(axis=1)
    else:
        raise Unsupported
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")
    prior_good, prior_total, shift, scale = (np.float32(counter[name]) for name in names)
    share = (good.astype(np.float32) + prior_good) / (total.astype(np.float32) + prior_total)
    return (share + shift) * scale
