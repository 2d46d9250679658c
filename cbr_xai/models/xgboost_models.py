"""XGBoost boosters."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError
from cbr_xai.models import outputs
from cbr_xai.models.calling import Calling
from cbr_xai.models.columns import arranger_beside_offset, distinct_cells
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Json, Value
from cbr_xai.tables.hints import Hints


def config(booster: Any) -> Json:
    settings: Json = json.loads(booster.save_config())["learner"]
    return settings


def forest(booster: Any) -> Json:
    """The booster's trees and categories. A linear booster has neither."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    model: Json = trees.get("gbtree", trees)["model"]
    return model


def best_round(booster: Any) -> int | None:
    """The number of rounds that early stopping chose, if the booster has more than those."""
    best = booster.attr("best_iteration")
    if best is None or config(booster)["gradient_booster"]["name"] == "gblinear":
        return None
    return int(best) + 1 if int(best) + 1 < booster.num_boosted_rounds() else None


def applies_sigmoid(wrapper: Any) -> bool:
    """Whether ``predict_proba`` transforms the raw score, as newer versions do for a raw loss."""
    row = np.zeros((1, wrapper.n_features_in_))
    raw = wrapper.predict(row, output_margin=True, validate_features=False)
    share = wrapper.predict_proba(row, validate_features=False)
    return bool(share[0, 1] != raw[0])


def xgboost_hints(booster: Any, names: list[str] | None = None) -> Hints:
    """``names`` stand in for the booster's own where a pipeline feeds it."""
    if (names := names or booster.feature_names) is None:
        return Hints()
    coded = [n for n, kind in enumerate(booster.feature_types or []) if kind == "c"]
    known = Hints(list(names), {names[n]: [] for n in coded})
    known.numbers = set(names) - set(known.categories)
    stored = forest(booster).get("cats", {}).get("enc") if coded else None
    for n in coded:
        entry = stored[n] if stored else {"values": []}
        if levels := _levels(entry):
            known.levels[names[n]] = known.categories[names[n]] = levels
        else:
            known.inquiries.append(partial(_levels_by_cells, names[n], entry))
    return known


def _text(entry: Json) -> bytes:
    return bytes(value % 256 for value in entry.get("utf8_bytes") or entry.get("values", []))


def _levels(entry: Json) -> list[Value]:
    if "offsets" not in entry:
        return list(entry["values"])
    # Older versions count these offsets in characters, and so cut any text but ASCII short.
    intact = "utf8_bytes" in entry or _text(entry).isascii()
    return [_text(entry)[a:b].decode() for a, b in pairwise(entry["offsets"])] if intact else []


def _levels_by_cells(
    name: str, entry: Json, unread: list[str], cells: Callable[[str], Any]
) -> Hints:
    """The levels of a column for which the booster has none, or only the start of their text."""
    column = cells(name)
    if column is None or isinstance(column.dtype, pd.CategoricalDtype):
        return Hints()
    held = [cell for cell in distinct_cells(column) if cell != ""]
    if lengths := np.diff(entry.get("offsets", [])).tolist():
        orders = list(islice(_orders(_text(entry), lengths, {str(cell) for cell in held}), 2))
        if len(orders) == 1:
            return Hints(levels={name: orders[0]})
    elif pd.to_numeric(pd.Series(held), errors="coerce").min() == 0:  # they are the codes
        return Hints()
    raise InputError(
        f"the XGBoost model has not kept the categories of {name!r}. Give a frame or a Parquet "
        "file in which that column has the category dtype that it had in training."
    )


def _orders(text: bytes, lengths: list[int], words: set[str]) -> Iterator[list[Value]]:
    """Each order of words with these lengths that begins with ``text`` when it is joined."""
    pending: list[tuple[list[Any], bytes]] = [([], text)]
    for _ in range(10_000):
        if not pending:
            return
        order, rest = pending.pop()
        if len(order) == len(lengths):
            yield order
            continue
        for word in words.difference(order):
            spelt = word.encode()
            if len(word) == lengths[len(order)] and spelt.startswith(rest[: len(spelt)]):
                pending.append(([*order, word], rest[len(spelt) :]))
    yield from ([], [])  # too many to try, which is as unclear as several


def adapt_xgboost(
    booster: Any, sample: pd.DataFrame, naming: Naming, how: Calling, wrapper: Any = None
) -> Predictor:
    """A booster predicts as its scikit-learn ``wrapper`` does, also if that only saved it."""
    known = xgboost_hints(booster)
    arrange = arranger_beside_offset(known, sample, booster.num_features(), how)
    loss = config(booster)["objective"]["name"]
    wrapped = wrapper is not None or booster.attr("scikit_learn") is not None
    best = best_round(booster) if how.rounds == "best" or (wrapped and not how.rounds) else None
    missing = np.nan if wrapper is None else wrapper.missing

    def predict(frame: pd.DataFrame) -> Any:
        from xgboost import DMatrix

        offsets = how.offsets(frame)
        rows = DMatrix(
            arrange(frame), enable_categorical=True, missing=missing, base_margin=offsets
        )
        raw = loss == "multi:softmax"
        answer = booster.predict(rows, output_margin=raw, iteration_range=(0, best or 0))
        if answer.ndim > 1 and not loss.startswith("multi:"):
            raise outputs.several_outputs()
        return outputs.softmax(answer) if raw else answer

    if "regressor" in (booster.attr("scikit_learn") or "") and loss.startswith("binary:"):
        loss = "reg:logistic" if loss == "binary:logistic" else "reg:"
    if loss == "binary:logitraw":  # the wrapper compares this raw score with 0.5
        return outputs.past_cut_off(predict, 0.5 if wrapped else 0.0, booster, sample, naming)
    if loss.startswith(("binary:", "multi:")):
        scale = outputs.VOTE if loss == "binary:hinge" else outputs.PROBABILITY
        return outputs.classifier(predict, booster, sample, naming, None, scale)
    kind = outputs.share if loss == "reg:logistic" else outputs.regression
    return kind(predict, booster, sample, naming)
