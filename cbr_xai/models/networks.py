"""PyTorch and Keras networks. The functions on arrays serve tables and images alike."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.models import outputs
from cbr_xai.models.columns import arranger, numbers
from cbr_xai.models.kinds import is_a
from cbr_xai.models.outputs import Call, Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.tables.hints import Hints

_MODE = threading.RLock()  # one thread must not restore training mode under another


def as_tensor(module: Any, batch: Any) -> Any:
    """An array with the type, and on the device, of the module's weights."""
    import torch

    weight = next((p for p in module.parameters() if p.is_floating_point()), torch.zeros(0))
    return torch.tensor(np.ascontiguousarray(batch), dtype=weight.dtype, device=weight.device)


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Put a module in eval mode, and restore its mode afterwards."""
    with _MODE:
        training = [part for part in module.modules() if getattr(part, "training", False)]
        try:
            for part in training:
                part.training = False
            yield
        finally:
            for part in training:
                part.training = True


def torch_outputs(module: Any, batch: Any) -> Matrix:
    """A module's raw outputs for an array, shape (n, k)."""
    import torch

    with evaluating(module), torch.no_grad():
        answer = module(as_tensor(module, batch))
    answer = getattr(answer, "logits", answer)
    if not torch.is_tensor(answer):
        raise outputs.several_outputs()
    array = answer.cpu().double().numpy()
    # A module that ends in squeeze() drops the batch axis of a single row.
    raw: Matrix = outputs.table(array.reshape(1, -1) if len(batch) == 1 else array, len(batch))
    return raw


def is_keras(model: object) -> bool:
    return any(is_a(model, library, "Model") for library in ("keras", "tf_keras"))


def keras_outputs(model: Any, batch: Any) -> Matrix:
    """A Keras model's outputs for an array. Its ``predict`` would print a progress bar."""
    answer = model.predict_on_batch(batch)
    if isinstance(answer, dict | list | tuple):
        raise outputs.several_outputs()
    raw: Matrix = outputs.table(answer, len(batch)).astype(float)
    return raw


def torch_probabilities(module: Any, sample: Any) -> Callable[[Any], Matrix]:
    """A function from arrays shaped like ``sample`` to one probability per class."""
    return as_probabilities(lambda batch: torch_outputs(module, batch), sample)


def as_probabilities(network: Call, sample: Any) -> Callable[[Any], Matrix]:
    """The network, followed by a softmax or sigmoid unless it ends in one already."""
    finish = outputs.both_sides if _gives_probabilities(network, sample) else outputs.softmax
    return lambda batch: finish(network(batch))


def _gives_probabilities(network: Call, sample: Any) -> bool:
    """Small logits can pass for probabilities, so the network is also tried on extreme inputs."""
    finished = outputs.are_probabilities(outputs.trial(network, sample))
    if finished:
        extreme = np.random.default_rng(0).normal(0, 1000, sample.shape)
        try:
            finished = outputs.are_probabilities(np.vstack([network(extreme), network(-extreme)]))
        except Exception:  # such as an embedding, which takes only its own codes
            finished = True
    return finished


def adapt_network(network: Call, source: object, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """A function from an array of numbers to logits, probabilities or a predicted number."""
    arrange = arranger(Hints(), sample)
    rows = numbers(sample)
    width = outputs.trial(network, rows).shape[1]
    if width > 1:
        shares = as_probabilities(network, rows)
        return outputs.classifier(lambda f: shares(numbers(arrange(f))), source, sample, naming)
    kind = outputs.share if _gives_probabilities(network, rows) else outputs.raw_scores
    return kind(lambda frame: network(numbers(arrange(frame))), source, sample, naming)
