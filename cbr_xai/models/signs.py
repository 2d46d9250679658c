"""Signs that a saved model was called otherwise than plainly. Each stops to ask the user."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.models import catboost_models, lightgbm_models, xgboost_models
from cbr_xai.models.calling import Calling
from cbr_xai.models.columns import arranger_beside_offset
from cbr_xai.models.kinds import is_a, unwrapped
from cbr_xai.models.predictor import Predictor
from cbr_xai.models.statsmodels_models import has_offset, is_statsmodels
from cbr_xai.records import Value
from cbr_xai.tables.hints import Hints

_OFFSET = re.compile(r"((log|ln)[\W_]?)?(offset|exposure)|base.?margin|init.?score|baseline", re.I)
_CLEAR = 4.0  # standard errors by which a difference in fit counts as proof
_ROWS = 2_000


def _ask(sign: str, yes: str, no: str, example: str) -> InputError:
    return InputError(
        f"{sign} If that is so, pass {yes}; if not, {no}. In Python: calling={{{example}}}."
    )


def _ask_offset(sign: str, column: str = "COL") -> InputError:
    yes = f"--offset {column} or --offset 'log({column})'"
    return _ask(sign, yes, "--offset none", f'"offset": "{column}"')


def unread_offset(unread: list[str], cells: Callable[[str], Any]) -> Hints:
    """An inquiry for boosters: a column that they do not read may be their offset."""
    for name in unread:
        if _OFFSET.fullmatch(name.strip()):
            raise _ask_offset(
                f"the table has a column {name!r} that the model does not read. The model may "
                "have been trained with it as an offset, which a saved booster forgets.",
                name,
            )
    return Hints()


def check_calling(predictor: Predictor, frame: pd.DataFrame, ideal: Matrix) -> None:
    """Raise an ``InputError`` that asks, if the table or the fit shows an unanswered sign."""
    model, how = unwrapped(predictor.source), predictor.calling
    if is_statsmodels(model) and how.offset is None and has_offset(model):
        raise _ask_offset("the model was fitted with an offset or exposure, which new rows need.")
    if is_a(model, "lightgbm", "Booster", "LGBMModel") and how.offset is None:
        _check_lightgbm_start(getattr(model, "booster_", model))
    if is_a(model, "catboost", "CatBoost") and how.missing is None:
        _check_catboost_filler(model, frame, how)
    if is_a(model, "xgboost", "Booster", "XGBModel"):
        wrapper = is_a(model, "xgboost", "XGBModel")
        booster = model.get_booster() if wrapper else model
        if not wrapper and how.rounds is None:
            _check_rounds(booster)
        _check_codes(booster, predictor, frame, ideal, wrapper)
        if how.offset is None:
            _check_xgboost_start(booster, np.asarray(predictor.predict(frame)), ideal)


def ideal_outputs(predictor: Predictor, truth: Sequence[Value] | None, count: int) -> Matrix:
    """The outputs that a perfect model would give; NaN for a row whose target is unknown."""
    values = pd.Series(truth or [None] * count, dtype=object)
    if predictor.labels is None:
        return np.array(pd.to_numeric(values, errors="coerce"), dtype=float)[:, None]
    places = pd.Index(predictor.labels, dtype=object).get_indexer(values)[:, None]
    return np.where(places < 0, np.nan, places == np.arange(len(predictor.labels)))


def standard_errors(differences: Vector) -> float:
    """How many standard errors the mean of the known differences lies above zero."""
    known = differences[np.isfinite(differences)]
    return float(known.mean() / known.std() * len(known) ** 0.5) if len(set(known)) > 1 else 0.0


def _check_rounds(booster: Any) -> None:
    if booster.attr("scikit_learn") is None and (best := xgboost_models.best_round(booster)):
        raise _ask(
            f"this XGBoost booster has {booster.num_boosted_rounds()} rounds, and early stopping "
            f"chose {best}. You may be predicting with those only, as XGBClassifier and "
            "XGBRegressor do.",
            "--rounds best",
            "--rounds all",
            '"rounds": "best"',
        )


def _check_lightgbm_start(booster: Any) -> None:
    """LightGBM folds the mean target into its first tree, unless it was given an offset.

    It also leaves a mean of exactly zero out, as with two classes of equal size. Then the root
    has the value zero, or else the rows were sampled.
    """
    text, loss = lightgbm_models.head(booster), lightgbm_models.objective(booster)
    averaged = ("regression", "binary", "cross_entropy", *lightgbm_models.LOG_LINK)
    if loss not in averaged or "[boost_from_average: 1]" not in text:
        return
    root = lightgbm_models.field(text, "internal_value=").split()[:1]
    plain = "[boosting: gbdt]" in text and lightgbm_models.field(text, "shrinkage=") != "1"
    sampled = "[bagging_freq: 0]" not in text or "strategy: goss]" in text
    if plain and root and abs(float(root[0])) > 1e-6 and not (sampled and loss == "binary"):
        raise _ask_offset(
            "this LightGBM model seems to have been trained with an init_score, "
            "which its predictions leave out."
        )


def _check_xgboost_start(booster: Any, outputs: Matrix, ideal: Matrix) -> None:
    """The booster recalls its mean target. If the table has that mean, so should its outputs."""
    settings = xgboost_models.config(booster)
    loss, known = settings["objective"], np.isfinite(ideal[:, -1])
    of_means = ("reg:squarederror", "binary:logistic", "count:poisson", "reg:gamma", "reg:tweedie")
    weighted = float(loss.get("reg_loss_param", {}).get("scale_pos_weight", 1)) != 1
    if loss["name"] not in of_means or weighted or not known.any():
        return
    start = float(settings["learner_model_param"]["base_score"].strip("[]"))
    given, wanted = outputs[known, -1], ideal[known, -1]
    gap = abs(given.mean() - wanted.mean())
    clear = abs(standard_errors(given - wanted)) > _CLEAR and gap > 0.1 * wanted.std()
    if clear and abs(start - wanted.mean()) < gap / 3:
        raise _ask_offset(
            f"the model predicts {given.mean():.4g} on average, but was trained on a target that "
            f"averages {start:.4g}, as the table's does. It may have been given a base_margin."
        )


def _check_codes(
    booster: Any, predictor: Predictor, frame: pd.DataFrame, ideal: Matrix, wrapper: bool
) -> None:
    """Ask about a number that changes the outputs when it is taken for missing.

    Either that makes the fit clearly better, or the trees met missing values in a column that has
    none in the table, and the fit does not speak against it.
    """
    how = predictor.calling
    frame, ideal = frame[:_ROWS], ideal[:_ROWS]
    arrange = arranger_beside_offset(
        xgboost_models.xgboost_hints(booster), frame, booster.num_features(), how
    )
    seen = arrange(replace(how, missing=predictor.missing).masked(frame))
    suspects = dict(_suspects(booster, seen))
    before = np.asarray(predictor.predict(frame))
    for code, by_trees in sorted(suspects.items(), key=lambda item: (item[0] == 0, item[0])):
        if (how.sparse is not None) if code == 0 else (wrapper or how.missing is not None):
            continue
        after = np.asarray(predictor.predict(replace(how, missing=code).masked(frame)))
        gain = standard_errors(((before - ideal) ** 2 - (after - ideal) ** 2).sum(axis=1))
        if np.array_equal(before, after) or gain < (-_CLEAR / 2 if by_trees else _CLEAR):
            continue
        if code == 0:
            sign = "this XGBoost model seems to have been trained on a sparse matrix, in which "
            raise _ask(sign + "a zero is missing.", "--sparse", "--dense", '"sparse": True')
        sign = f"this XGBoost model seems to have been trained with missing={code:.10g}, which "
        raise _ask(
            sign + "a saved booster forgets.",
            f"--missing {code:.10g}",
            "--missing none",
            f'"missing": {code:.10g}',
        )


def _suspects(booster: Any, frame: pd.DataFrame) -> Iterator[tuple[float, bool]]:
    """Each number that could be a code for missing, and whether the trees point to it."""
    keys = ("split_indices", "default_left", "split_conditions", "left_children")
    trees = xgboost_models.forest(booster).get("trees", [])
    nodes = {key: np.array([value for tree in trees for value in tree[key]]) for key in keys}
    codes: dict[float, bool] = {}
    dense = False
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biuf" or column.nunique() < 2:
            continue
        values = column.dropna().to_numpy(dtype=float)
        own = (nodes["split_indices"] == place) & (nodes["left_children"] >= 0)
        cuts = nodes["split_conditions"][own]
        # Trees that met no missing value send it the same way at every split, and never split
        # the missing from all the rest, which takes a cut beyond the values.
        flag = set(np.unique(values)) == {0, 1}
        met = len(set(nodes["default_left"][own])) > 1
        met |= flag and bool(((cuts <= 0) | (cuts > 1)).any())
        dense |= flag and bool(((cuts > 0) & (cuts <= 1)).any())
        for code in _codes(values):
            codes[code] = codes.get(code, False) or (met and not column.hasnans)
    yield from ((code, met) for code, met in codes.items() if code or not dense)


def _codes(values: Vector) -> list[float]:
    """Zero, and an extreme value that recurs and is like -1 or 999, or far from all others."""
    levels, counts = np.unique(values, return_counts=True)
    codes = [0.0] * (0 in levels)
    for end, beside in ((0, 1), (-1, -2)):
        code, rest = float(levels[end]), np.delete(levels, end)
        typical = (end == 0 and code < 0 and code.is_integer()) or f"{code:g}".startswith("99")
        far = len(rest) > 1 and abs(code - levels[beside]) > np.ptp(rest)
        codes += [code] * bool(counts[end] > 1 and (typical or far))
    return codes


def _check_catboost_filler(model: Any, frame: pd.DataFrame, how: Calling) -> None:
    """CatBoost refuses a missing category, so its user filled them in with something."""
    rows = catboost_models.catboost_rows(model, frame, replace(how, missing="\x02"))(frame)
    for place in model.get_cat_feature_indices():
        column = rows.iloc[:, place]
        if (column == "\x02").any() and not model.get_embedding_feature_indices():
            known = catboost_models.knows(model, place, ["nan", *column.unique()[:200]])
            if not known[0] and known.any():
                raise _ask(
                    f"column {column.name!r} has empty cells, which CatBoost cannot take. You "
                    "seem to have filled them with a word for training.",
                    "--missing WORD",
                    "--missing none",
                    '"missing": "WORD"',
                )
