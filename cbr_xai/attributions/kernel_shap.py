"""SHAP through the shap package's model-agnostic kernel explainer."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.errors import ModelError
from cbr_xai.problem.containment import contained
from cbr_xai.problem.query import Query

_BACKGROUND = 16
_COALITIONS_PER_FEATURE = 4
_COALITIONS = 64


def kernel_shap(query: Query) -> Estimate:
    """Values over the original columns, checked to add up against the real model."""
    import shap

    background = query.background[:_BACKGROUND]
    samples = _COALITIONS + _COALITIONS_PER_FEATURE * len(query.x)
    with contained(query.rng("shap")):
        explainer = shap.KernelExplainer(lambda z: query.goal.score(query.predict(z)), background)
        values = explainer.shap_values(query.x, nsamples=samples, l1_reg=False, silent=True)
    gap = query.score - query.goal.score(query.population.outputs[:_BACKGROUND]).mean()
    if not np.isclose(values.sum(), gap, atol=1e-5 * query.problem.decision.spread):
        raise ModelError("its values do not add up to the prediction")
    return Estimate(values)
