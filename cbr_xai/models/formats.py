"""Model file formats: telling them apart, and reading each."""

import importlib
import io
import re
import zipfile
from collections.abc import Callable
from typing import Any, TypeAlias

from cbr_xai.errors import MissingExtraError, ModelError, require
from cbr_xai.models.onnx_graphs import Graph
from cbr_xai.models.skops_types import is_harmless

Reader: TypeAlias = Callable[[bytes, str], Any]  # takes a file's content and its path

WRAP_IT = (
    "Export it as ONNX, or write a function that calls it on a DataFrame and name that as "
    "file.py:function."
)
_FOREIGN = {  # by what the start of the file matches
    rb"(?s)\s*<.*PMML": ("a PMML model", WRAP_IT),
    rb"(?s).{4}TFL3": ("a TensorFlow Lite model", WRAP_IT),
    rb'(?s).{8}\{".*"(dtype|__metadata__)"': ("a safetensors file, with weights only", WRAP_IT),
    rb"binf": ("in XGBoost's old binary format", "Save it as .json with XGBoost 2."),
    rb'\{\s*"name":\s*"tree"': ("a LightGBM dump", "Save the booster with save_model."),
    rb'\[\s*\{\s*"nodeid"|booster\[0\]': ("an XGBoost dump", "Save it with save_model."),
}
_FOREIGN_SUFFIXES = {".rds": "an R model", ".rdata": "an R model", ".pb": "a TensorFlow graph"}
_ARCHIVES = {  # a member that marks each kind of zip archive
    "schema.json": "skops",
    "archive_format": "torch-export",
    "serialized_exported_program.json": "torch-export",
    "constants.pkl": "torchscript",
    "data.pkl": "torch",
    "model.weights.h5": "keras",
    "model.ini": "h2o",
}


def kind_of(content: bytes, path: str) -> str:
    """The format of a model file. Only ONNX has no signature of its own."""
    suffix = "." + path.lower().rpartition(".")[2]
    if suffix == ".onnx":
        return "onnx"
    for start, (name, remedy) in _FOREIGN.items():
        if re.match(start, content[:500]):
            raise ModelError(f"{path} is {name}, which cbr-xai cannot load. {remedy}")
    kind = "pickle"
    if content.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content)):
        names = zipfile.ZipFile(io.BytesIO(content)).namelist()
        members = {name.rpartition("/")[2] for name in names}
        kind = next((kind for member, kind in _ARCHIVES.items() if member in members), kind)
    if foreign := "an H2O model" if kind == "h2o" else _FOREIGN_SUFFIXES.get(suffix):
        raise ModelError(f"{path} is {foreign}, which cbr-xai cannot load. {WRAP_IT}")
    if content.startswith(b"{") and b'"features_info"' in content and b'"model_info"' in content:
        return "catboost-json"
    signatures = {b"tree": "lightgbm", b"{": "xgboost", b"CBM1": "catboost", b"\x89HDF": "keras"}
    return next((kind for start, kind in signatures.items() if content.startswith(start)), kind)


def library(name: str, package: str | None = None) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        needed = package or name
        raise MissingExtraError(f"This model needs {needed}. Run: pip install {needed}") from error


def _skops(content: bytes, path: str) -> Any:
    import skops.io

    extra = skops.io.get_untrusted_types(data=content)
    if unknown := sorted(name for name in extra if not is_harmless(name)):
        raise ModelError(
            f"the skops file holds types that could run code: {', '.join(unknown[:6])}. "
            "If you trust the model, save it with joblib and name that file."
        )
    return skops.io.loads(content, trusted=extra)


def _lightgbm(content: bytes, path: str) -> Any:
    text = content.decode()
    if "end of parameters" not in text:
        raise ValueError("it is cut short")
    # With these byte offsets, LightGBM aborts the process if an editor has changed the line ends.
    return library("lightgbm").Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))


def _xgboost(content: bytes, path: str) -> Any:
    return library("xgboost").Booster(model_file=bytearray(content))


def _catboost(content: bytes, path: str) -> Any:
    model = require("catboost", "catboost", "A CatBoost model").CatBoost()
    return model.load_model(path, "json") if content[:1] == b"{" else model.load_model(blob=content)


def _pickle(content: bytes, path: str) -> Any:
    import joblib

    return joblib.load(io.BytesIO(content))


def _torch() -> Any:
    return require("torch", "images", "A PyTorch model")


RUN_NO_CODE: dict[str, Reader] = {
    "skops": _skops,
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "catboost": _catboost,
    "catboost-json": _catboost,
    "onnx": Graph,
}
READERS: dict[str, Reader] = RUN_NO_CODE | {
    "pickle": _pickle,
    "keras": lambda content, path: library("keras").models.load_model(path, compile=False),
    "torch": lambda content, path: _torch().load(io.BytesIO(content), "cpu", weights_only=False),
    "torchscript": lambda content, path: _torch().jit.load(io.BytesIO(content), "cpu"),
    "torch-export": lambda content, path: _torch().export.load(io.BytesIO(content)),
}
