"""Loading a model that the user names now, or that a case base describes.

A case base may come from anyone, so its description alone never makes code run.
"""

import contextlib
import hashlib
import importlib
import importlib.util
import re
import sys
from importlib.machinery import PathFinder
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from cbr_xai.errors import CbrXaiError, ModelError, suggest
from cbr_xai.models.consent import consented_folder, remember
from cbr_xai.models.folders import file_in
from cbr_xai.models.formats import READERS, RUN_NO_CODE, kind_of
from cbr_xai.records import Json

_IMPORT = re.compile(r"(.+\.py|\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")
_REMEDY = "Pass the model with --model, or run `cbr-xai update --model FILE` to register it anew."


def load_named(name: str | PathLike[str]) -> tuple[Any, Json]:
    """The model in a file or at ``module:function``, and its description. Naming is consent."""
    path, folder = Path(name).expanduser(), Path.cwd()
    target = None if path.exists() else _IMPORT.fullmatch(str(path))
    if target and target[1].endswith(".py"):
        path = Path(target[1])
        folder, module = path.resolve().parent, path.stem
    elif target:
        path, module = _module_file(target[1], folder), target[1]
    elif re.match(r"(models|runs|s3|gs|https?):/", str(name)):
        raise ModelError(f"{name} is not on this machine. Download the model, and name its folder.")
    elif path.is_dir():
        path, code = file_in(path)
        folder = code.resolve() if code else folder
    content = _read(path, "Check the path; a function is named as module:function.")
    source = {"path": str(path.resolve()), "sha256": hashlib.sha256(content).hexdigest()}
    if target:
        source |= {"kind": "import", "name": f"{module}:{target[2]}"}
    elif not content:
        raise ModelError(f"the model file {path} is empty. Save the model again.")
    elif path.suffix == ".py":
        raise ModelError(f"{path} is Python source. Name the model in it: {path}:FUNCTION.")
    elif path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"):
        raise ModelError(f"{path} is a table, not a model. Name the file that holds the model.")
    else:
        source["kind"] = kind_of(content, str(path))
    model = _load(source, content, folder)
    if source["kind"] not in RUN_NO_CODE:
        remember(source, folder)
    return model, source


def load_stored(source: Json) -> Any:
    """The model that a case base describes, if it runs no code or this user has named it."""
    kind, path = source.get("kind"), source.get("path")
    if kind not in (*READERS, "import") or not isinstance(path, str):
        raise ModelError(f"the case base does not say which file its model is in. {_REMEDY}")
    folder = None if kind in RUN_NO_CODE else consented_folder(source)
    if kind not in RUN_NO_CODE and folder is None:
        raise ModelError(
            f"loading the case base's model, {source.get('name', path)!r}, would run code, and "
            "you have not named it on this machine. If you trust it, pass it once with --model."
        )
    content = _read(Path(path), _REMEDY)
    if hashlib.sha256(content).hexdigest() != source.get("sha256"):
        raise ModelError(f"the model file {path!r} has changed since it was registered. {_REMEDY}")
    return _load(source, content, folder)


def _read(path: Path, remedy: str) -> bytes:
    try:
        if path.is_file():
            return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {str(path)!r}: {error.strerror}. {remedy}") from error
    raise ModelError(f"there is no model file {str(path)!r}. {remedy}")


def _load(source: Json, content: bytes, folder: Path | None) -> Any:
    """The model in ``content``. Code may import from ``folder``, as it could when it was named."""
    kind = source["kind"]
    try:
        if kind in RUN_NO_CODE:
            return RUN_NO_CODE[kind](content, source["path"])
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        if kind != "import":
            return READERS[kind](content, source["path"])
        with contextlib.chdir(str(folder)):  # modules often read their weights by a relative path
            return _import(source["name"], source["path"], content)
    except CbrXaiError:
        raise
    except (Exception, SystemExit) as error:
        if kind == "import":
            remedy = "Check that Python can import it."
        elif isinstance(error, ImportError | AttributeError):
            remedy = (
                "Install the library versions it was saved with. Your own functions and classes "
                "must be in a module that can be imported from here, not in the training script."
            )
        else:
            remedy = (
                "It must be a whole joblib, pickle, skops, LightGBM, XGBoost, CatBoost (.cbm), "
                ".onnx, .keras or PyTorch file. Save the model again."
            )
        reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
        raise ModelError(f"cannot load {source['path']!r} ({reason}). {remedy}") from error


def _module_file(module: str, folder: Path) -> Path:
    """Where a module's source is, found without running anything."""
    importlib.invalidate_caches()
    places, spec = [str(folder), *sys.path], None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, places)
        places = list(spec.submodule_search_locations or []) if spec else []
    if spec is None or not str(spec.origin).endswith(".py"):
        raise ModelError(
            f"there is no module {module!r} in {folder} or among the installed packages. "
            "Run the command in the module's folder, or name it as path/to/file.py:function."
        )
    return Path(str(spec.origin))


def _import(name: str, path: str, content: bytes) -> Any:
    """Run exactly the bytes that were hashed, never a cached or already imported copy."""
    module_name, _, attribute = name.partition(":")
    spec: Any = importlib.util.spec_from_file_location(module_name, path)
    module = importlib.util.module_from_spec(spec)
    if parent := module_name.rpartition(".")[0]:
        importlib.import_module(parent)
    earlier = sys.modules.get(module_name)
    sys.modules[module_name] = module
    try:
        exec(compile(content, path, "exec"), vars(module))
    finally:  # unregistered, its functions are sent to workers by value
        del sys.modules[module_name]
        sys.modules.update({module_name: earlier} if earlier else {})
    try:
        return attrgetter(attribute)(module)
    except AttributeError:
        public = [key for key in vars(module) if not key.startswith("_")]
        raise ModelError(f"{path} has no {attribute!r}. {suggest(attribute, public)}") from None
