"""Models that are saved as a folder. An MLflow folder stands for the model file in it."""

from pathlib import Path

from cbr_xai.errors import ModelError
from cbr_xai.models.formats import WRAP_IT, library

# For each flavour, the key that names the file, and the rest of its path.
_FLAVOURS = {
    "sklearn": ("pickled_model", ""),
    "xgboost": ("data", ""),
    "lightgbm": ("data", ""),
    "catboost": ("data", ""),
    "onnx": ("data", ""),
    "statsmodels": ("data", ""),
    "pytorch": ("model_data", "model.pth"),
    "keras": ("data", "model.keras"),
}
_OTHERS = {
    "saved_model.pb": "a TensorFlow SavedModel",
    "metadata/_SUCCESS": "a Spark model",
    "predictor.pkl": "an AutoGluon predictor",
    "model.safetensors": "a Hugging Face model",
}


def file_in(folder: Path) -> tuple[Path, Path | None]:
    """The model's file, and the folder of the code that was saved with it, if any."""
    if not (folder / "MLmodel").is_file():
        for member, name in _OTHERS.items():
            if (folder / member).exists():
                raise ModelError(f"{folder} holds {name}, which cbr-xai cannot load. {WRAP_IT}")
        raise ModelError(
            f"{folder} is a folder with no MLmodel file. Name a model file or an MLflow folder."
        )
    yaml = library("yaml", "PyYAML")
    try:
        flavours = dict(yaml.safe_load((folder / "MLmodel").read_bytes())["flavors"])
        for flavour, (key, rest) in _FLAVOURS.items():
            if key in (entry := flavours.get(flavour, {})):
                code = folder / entry["code"] if entry.get("code") else None
                return folder / entry[key] / rest, code
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        raise ModelError(
            f"cannot read {folder / 'MLmodel'} ({type(error).__name__}). Save the model again."
        ) from error
    raise ModelError(
        f"{folder} is an MLflow model of the flavour {', '.join(map(str, flavours))}, which "
        "cbr-xai cannot load. Write a function that calls mlflow.pyfunc.load_model(FOLDER).predict "
        "on a DataFrame, and name it as file.py:function."
    )
