"""What the explainers that look inside a PyTorch module share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import InputError, require
from cbr_xai.images.model import as_module, torch_batch
from cbr_xai.images.problem import ImageProblem
from cbr_xai.models.networks import as_tensor, evaluating
from cbr_xai.models.outputs import both_sides
from cbr_xai.problem.query import Query


class Network:
    """One query's module, with the evidence for the predicted class as a function of pixels."""

    def __init__(self, query: Query) -> None:
        self.problem = cast(ImageProblem, query.problem)
        self.query, self.module = query, as_module(self.problem.model)
        if self.module is None:
            raise InputError("it needs a PyTorch module")
        self.captum = require("captum.attr", "images", "Explaining a network by its gradients")
        self.layout = self.problem.gallery.host(self.problem.schema.keys(query.x)).layout
        self.image = self.tensor(query.x[None])
        self._finished = False  # whether the module ends in a softmax or a sigmoid

    def tensor(self, rows: Matrix) -> Any:
        gallery, schema = self.problem.gallery, self.problem.schema
        images = np.stack([gallery.compose(schema.keys(row)) for row in rows])
        return as_tensor(self.module, torch_batch(images, gallery.form)).requires_grad_()

    @contextmanager
    def running(self) -> Iterator[None]:
        import torch

        with evaluating(self.module), torch.enable_grad():
            raw = both_sides(self._raw(self.image).detach().cpu().numpy())
            self._finished = np.allclose(raw, self.query.output, atol=1e-4)
            yield

    def log_odds(self, batch: Any) -> Any:
        """Of the predicted class. Unlike a probability, they do not flatten out when it is sure."""
        import torch

        raw, own = self._raw(batch), self.query.goal.column
        if raw.shape[1] == 1:
            raw = torch.cat([1 - raw if self._finished else torch.zeros_like(raw), raw], dim=1)
        logits = raw.clamp_min(1e-30).log() if self._finished else raw
        return logits[:, own] - torch.cat([logits[:, :own], logits[:, own + 1 :]], 1).logsumexp(1)

    def _raw(self, batch: Any) -> Any:
        self.query.cost["model_calls"] += 1
        self.query.cost["model_rows"] += len(batch)
        answer = self.module(batch.clone())  # a module may normalise its input in place
        return getattr(answer, "logits", answer).reshape(len(batch), -1)
