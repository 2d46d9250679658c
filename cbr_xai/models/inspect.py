"""What a fitted model reveals about its columns, found by following them through its steps."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from cbr_xai.models.boosters import booster_hints
from cbr_xai.models.calling import Calling
from cbr_xai.models.kinds import is_a, library_of, unwrapped
from cbr_xai.models.networks import is_keras
from cbr_xai.models.onnx_graphs import is_onnx, onnx_hints
from cbr_xai.models.signs import unread_offset
from cbr_xai.models.statsmodels_models import is_statsmodels, statsmodels_hints
from cbr_xai.records import Json
from cbr_xai.tables.feature import plain
from cbr_xai.tables.hints import Hints, respelt

# For each input of a step, the raw column that reaches it unchanged, or "" if none does.
Sources: TypeAlias = list[str]

_ARITHMETIC = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer", "Binarizer"),
    *("PowerTransformer", "QuantileTransformer", "KBinsDiscretizer", "PolynomialFeatures"),
    *("SplineTransformer", "KNNImputer", "IterativeImputer", "PCA", "TruncatedSVD"),
    *("ClassifierMixin", "RegressorMixin", "OutlierMixin"),
)


def hints(model: Any, columns: Collection[Any] = (), calling: Json | None = None) -> Hints:
    """The hints of any model. The table's ``columns`` restore names that a library has altered."""
    found = _native(model)
    if found is None:
        found = Hints(_feature_names(model))
        if found.features:
            _follow(model, found.features, found)
    if found.features is None:
        return Hints(inquiries=found.inquiries)
    how = Calling.of(calling)
    if how.offset is None and library_of(unwrapped(model)) in ("lightgbm", "xgboost", "catboost"):
        found.inquiries.append(unread_offset)
    if (offset := how.offset_column) and offset not in respelt(found.features, [offset]).values():
        found.features = [*found.features, offset]
        found.numbers.add(offset)
    return found.spelt_as(columns)


def takes_positions(model: Any) -> bool:
    """Whether a library's model has no column names. A function picks its own columns."""
    network = is_a(model, "torch", "Module", "ExportedProgram") or is_keras(model)
    fitted_on_array = hasattr(model, "n_features_in_") or _native(model) is not None
    return (network or fitted_on_array) and hints(model).features is None


def _native(model: Any, names: Sources | None = None) -> Hints | None:
    """The hints of a model that is not made of scikit-learn steps."""
    model = unwrapped(model)
    if (found := booster_hints(model, names)) is not None:
        return found
    if is_statsmodels(model):
        return statsmodels_hints(model)
    return onnx_hints(model) if is_onnx(model) else None


def _feature_names(model: Any) -> list[str] | None:
    model = unwrapped(model)
    if is_a(model, "sklearn", "Pipeline"):
        steps = (step for _, step in model.steps if step not in (None, "passthrough"))
        return _feature_names(next(steps, None))
    if (native := _native(model)) is not None:
        return native.features
    names = None if isinstance(model, type) else getattr(model, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


def _follow(step: Any, sources: Sources, found: Hints) -> Sources:
    """Note what a step does with its inputs. Gives its outputs' sources; none if they are lost."""
    step = unwrapped(step)
    if not any(sources):
        return []
    if step is None or step == "passthrough":
        return sources
    if is_a(step, "sklearn", "Pipeline"):
        for _, part in step.steps:
            sources = _follow(part, sources, found)
        return sources
    if (native := _native(step, sources)) is not None:
        found.categories |= native.categories
        found.numbers |= native.numbers
        found.levels |= native.levels
        found.inquiries += native.inquiries
    elif is_a(step, "sklearn", "ColumnTransformer") and hasattr(step, "transformers_"):
        return _follow_branches(step, sources, found)
    elif is_a(step, "sklearn", "FunctionTransformer") and step.func is None:
        return sources
    elif is_a(step, "sklearn", "SimpleImputer") and hasattr(step, "statistics_"):
        if step.strategy in ("mean", "median"):
            found.numbers.update(sources)
        width = len(step.get_feature_names_out())
        kept = all(plain(value) is not None for value in step.statistics_)
        return sources + [""] * (width - len(sources)) if kept else []
    elif hasattr(step, "categories_") and len(step.categories_) == len(sources):
        for name, values in zip(sources, step.categories_, strict=True):
            found.categories[name] = [v for v in map(plain, values) if v is not None]
    elif parts := _parts(step):
        for part in parts:
            _follow(part, sources, found)
    elif getattr(step, "is_categorical_", None) is not None:  # histogram gradient boosting
        _follow(step._preprocessor, sources, found)
        found.numbers.update(np.array(sources)[~step.is_categorical_].tolist())
    elif is_a(step, "sklearn", *_ARITHMETIC) and type(step).__module__.startswith("sklearn."):
        found.numbers.update([] if type(step).__name__.startswith("Dummy") else sources)
    return []


def _follow_branches(step: Any, sources: Sources, found: Hints) -> Sources:
    outputs = [""] * max(place.stop for place in step.output_indices_.values())
    for name, branch, _ in step.transformers_:
        inputs = [sources[n] for n in step._transformer_to_input_indices[name]]
        place = step.output_indices_[name]
        passed = [] if branch == "drop" else _follow(branch, inputs, found)
        if len(passed) == place.stop - place.start:
            outputs[place] = passed
    return outputs


def _parts(step: Any) -> list[Any]:
    """The fitted estimators inside a wrapper that are given the same columns as it is."""
    if is_a(step, "sklearn", "FeatureUnion"):
        return [part for _, part in step.transformer_list]
    if is_a(step, "sklearn", "_BaseHeterogeneousEnsemble", "OneVsRestClassifier"):
        return list(getattr(step, "estimators_", []))
    if is_a(step, "sklearn", "CalibratedClassifierCV"):
        return [fold.estimator for fold in getattr(step, "calibrated_classifiers_", [])]
    if is_a(step, "sklearn", "BaseThresholdClassifier"):
        return [getattr(step, "estimator_", step.estimator)]
    if is_a(step, "sklearn", "TransformedTargetRegressor"):
        return [getattr(step, "regressor_", step.regressor)]
    return []
