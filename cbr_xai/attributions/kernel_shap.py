"""SHAP through the shap package's model-agnostic kernel explainer."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.errors import ModelError
from cbr_xai.models.containment import contained
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import repeats


def kernel_shap(query: Query) -> Estimate:
    """Values over the original columns, checked to add up against the real model."""
    import shap

    count = repeats(SAMPLING.population, len(query.x), least=4)
    background, unit = query.background[:count], query.problem.decision.spread
    samples = ATTRIBUTION.coalitions + ATTRIBUTION.coalitions_per_feature * len(query.x)
    with contained(query.rng("shap")):
        # In units of the model's spread, since shap rounds values below 1e-10 to zero.
        explainer = shap.KernelExplainer(
            lambda z: query.goal.score(query.predict(z)) / unit, background
        )
        values = unit * explainer.shap_values(query.x, nsamples=samples, l1_reg=False, silent=True)
    gap = query.score - query.goal.score(query.population.outputs[:count]).mean()
    if not np.isclose(values.sum(), gap, atol=1e-5 * unit):
        raise ModelError("its values do not add up to the prediction")
    return Estimate(values)
