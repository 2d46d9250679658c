"""An image model as a ``Predictor`` of rows of keys."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.errors import CbrXaiError, ModelError
from cbr_xai.images.form import Form
from cbr_xai.images.gallery import Gallery
from cbr_xai.images.sources import Pixels
from cbr_xai.models import outputs
from cbr_xai.models.kinds import is_a
from cbr_xai.models.networks import is_keras, keras_outputs, torch_probabilities
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Value

_VALUES_PER_CALL = 2_500_000  # 16 colour images of 224 × 224; a network needs far more inside


def as_module(model: Any) -> Any:
    """The PyTorch module that a model is, or None."""
    if is_a(model, "torch", "ExportedProgram"):
        return model.module()
    return model if is_a(model, "torch", "Module") and not is_keras(model) else None


def torch_batch(images: Pixels, form: Form) -> Pixels:
    """As PyTorch has it: (n, channels, height, width), and whole numbers scaled to 0 to 1."""
    batch = np.moveaxis(images.reshape(*images.shape[:3], -1), -1, 1)
    return batch if batch.dtype.kind == "f" else batch / np.float32(form.white)


def per_call(form: Form) -> int:
    """How many images the model is given at once."""
    return int(np.clip(_VALUES_PER_CALL // np.prod(form.shape), 1, 512))


def adapt_images(
    model: Any, gallery: Gallery, sample: pd.DataFrame, labels: Sequence[Value] | None
) -> Predictor:
    """Try the model on the sample's images, and wrap it."""
    form, module = gallery.form, as_module(model)
    function = getattr(model, "predict_proba", model)
    if is_keras(model):
        function = partial(keras_outputs, model)
    if not callable(function):
        raise ModelError(
            f"an object of type {type(model).__name__} is not an image model. Pass a PyTorch "
            "module, or a function from an array of images to class probabilities."
        )

    def images(rows: Any) -> Pixels:
        batch = np.stack([gallery.compose(keys) for keys in rows.tolist()])
        if module is not None:
            return torch_batch(batch, form)
        return np.ascontiguousarray(np.moveaxis(batch, -1, 1)) if form.channels_first else batch

    if module is not None:
        function = _guarded(lambda b: torch_probabilities(module, b), images(sample.to_numpy()[:2]))

    def predict(frame: pd.DataFrame) -> Matrix:
        rows, step = frame.to_numpy(), per_call(form)
        batches = (images(rows[start : start + step]) for start in range(0, len(rows), step))
        return np.concatenate([_shares(_guarded(function, b), len(b)) for b in batches])

    return outputs.classifier(predict, model, sample[:2], outputs.Naming.of(labels, None))


def _guarded(call: Callable[[Pixels], Any], batch: Pixels) -> Any:
    try:
        return call(batch)
    except Exception as error:
        cause = error.__cause__ or error if isinstance(error, CbrXaiError) else error
        raise ModelError(
            f"the model failed with {type(cause).__name__}: {str(cause).strip()[:300]}. It was "
            f"given {batch.dtype} images of shape {batch.shape}. Set the image size that it "
            "takes, or wrap it in a function that prepares them."
        ) from error


def _shares(answer: Any, count: int) -> Matrix:
    shares: Matrix = outputs.table(answer, count)
    if shares.dtype.kind not in "biuf" or not outputs.are_probabilities(shares):
        raise ModelError(
            "the model must return class probabilities that add up to 1 for each image. "
            "If it returns logits, apply a softmax."
        )
    return shares


def convolutions(model: Any) -> list[Any]:
    """A module's two-dimensional convolutions, in the order in which it declares them."""
    parts = model.modules() if is_a(model, "torch", "Module") else ()
    return [part for part in parts if is_a(part, "torch", "Conv2d")]
