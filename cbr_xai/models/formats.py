"""Model file formats: significant them apart, and reading each from bytes."""

import importlib
import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

from cbr_xai.errors import MissingExtraError, ModelError, require
from cbr_xai.models.onnx_graphs import Graph

# Fitted state that skops does not trust by itself. None of it calls what a file names.
_SKLEARN_TYPES = {
    "calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "compose._column_transformer": "make_column_selector _RemainderColsList",
    "ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "metrics._classification": "accuracy_score balanced_accuracy_score f1_score log_loss",
    "metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64",
    "metrics._ranking": "average_precision_score roc_auc_score",
    "metrics._regression": "mean_absolute_error mean_squared_error r2_score",
    "metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "model_selection._split": "KFold StratifiedKFold",
    "neighbors._ball_tree": "BallTree",
    "neighbors._kd_tree": "KDTree",
    "neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "tree._tree": "Tree",
    "utils._bunch": "Bunch",
    "utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
}
SKOPS_TYPES = ["numpy.dtype", "numpy.number"] + [
    f"sklearn.{module}.{name}" for module, names in _SKLEARN_TYPES.items() for name in names.split()
]
_ARCHIVES = {  # a member that marks each kind of zip archive
    "schema.json": "skops",
    "archive_format": "torch-export",
    "serialized_exported_program.json": "torch-export",
    "constants.pkl": "torchscript",
    "data.pkl": "torch",
}


def kind_of(content: bytes, suffix: str) -> str:
    """The format of a model file. Only ONNX has no signature of its own."""
    if suffix.lower() == ".onnx":
        return "onnx"
    if content.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content)):
        members = {
            name.rpartition("/")[2] for name in zipfile.ZipFile(io.BytesIO(content)).namelist()
        }
        return next((kind for member, kind in _ARCHIVES.items() if member in members), "pickle")
    signatures = {b"tree": "lightgbm", b"{": "xgboost", b"CBM1": "catboost"}
    return next((kind for start, kind in signatures.items() if content.startswith(start)), "pickle")


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingExtraError(f"This model needs {name}. Run: pip install {name}") from error


def _skops(content: bytes) -> Any:
    import skops.io

    if unknown := sorted(set(skops.io.get_untrusted_types(data=content)) - set(SKOPS_TYPES)):
        raise ModelError(
            f"the skops file holds types that could run code: {', '.join(unknown[:6])}. "
            "If you trust the model, save it with joblib and name that file."
        )
    return skops.io.loads(content, trusted=SKOPS_TYPES)


def _lightgbm(content: bytes) -> Any:
    text = content.decode()
    if "end of parameters" not in text:
        raise ValueError("it is cut short")
    # With these byte offsets, LightGBM aborts the process if an editor has changed the line ends.
    return _library("lightgbm").Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))


def _xgboost(content: bytes) -> Any:
    return _library("xgboost").Booster(model_file=bytearray(content))


def _catboost(content: bytes) -> Any:
    return require("catboost", "catboost", "A CatBoost model").CatBoost().load_model(blob=content)


def _pickle(content: bytes) -> Any:
    import joblib

    return joblib.load(io.BytesIO(content))


def _torch() -> Any:
    return require("torch", "images", "A PyTorch model")


RUN_NO_CODE: dict[str, Callable[[bytes], Any]] = {
    "skops": _skops,
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "catboost": _catboost,
    "onnx": Graph,
}
READERS: dict[str, Callable[[bytes], Any]] = RUN_NO_CODE | {
    "pickle": _pickle,
    "torch": lambda content: _torch().load(io.BytesIO(content), "cpu", weights_only=False),
    "torchscript": lambda content: _torch().jit.load(io.BytesIO(content), "cpu"),
    "torch-export": lambda content: _torch().export.load(io.BytesIO(content)),
}
