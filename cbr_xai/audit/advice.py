"""Before a model is deployed: whose advice would it break?"""

from typing import Any

from cbr_xai.audit.models import Models
from cbr_xai.errors import CbrXaiError, ModelError
from cbr_xai.maintenance.register import changed_problem, named_model
from cbr_xai.memory.advice import check_advice
from cbr_xai.models.inspect import hints
from cbr_xai.records import Json


def advice(models: Models, candidate: Any) -> Json:
    """The candidate is read as ``update`` would read it. Without one, the current model is."""
    number = models.store.snapshot().problem
    if candidate is None:
        problem = models.problem(number)
        if isinstance(problem, CbrXaiError):
            raise problem
        return check_advice(models.store, problem)
    current, (model, source) = models.workspace.problem(number), named_model(candidate)
    names = current.schema.names
    taken = [] if current.images else hints(model, names, current.spec.calling).features or []
    if absent := [name for name in taken if name not in names]:
        raise ModelError(
            f"the candidate takes {absent[0]!r}, which the recorded rows do not have, so their "
            "advice cannot be put to it. Give a model of the same features, or of fewer."
        )
    problem = changed_problem(current, model, None, {"source": source})
    before, after = current.decision.labels, problem.decision.labels
    if set(before or []) != set(after or []):
        raise ModelError(
            f"the candidate predicts {after or 'a number'}, but the advice was about "
            f"{before or 'a number'}. Give a model with the same outcomes."
        )
    return check_advice(models.store, problem)
