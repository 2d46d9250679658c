"""SHAP through the shap package's model-agnostic kernel explainer."""

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.shapley import coalition_rows
from cbr_xai.errors import ModelError
from cbr_xai.models.containment import contained
from cbr_xai.problem.query import Query


def kernel_shap(query: Query) -> Estimate:
    """Values over the original columns, checked to add up against the real model.

    shap sees only which players are present. Given the values themselves, it would skip a feature
    whose reference values are all close to the row's, however much the model makes of the gap.
    """
    import shap

    count, width = query.size(len(query.background), least=2), len(query.players)
    background, unit = query.background[:count], query.problem.decision.spread

    def worth(present: Matrix) -> Vector:
        """In units of the model's spread, since shap rounds values below 1e-10 to zero."""
        scores = query.goal.score(query.predict(coalition_rows(query, present > 0, background)))
        return scores.reshape(len(present), -1).mean(axis=1) / unit

    samples = ATTRIBUTION.coalitions + ATTRIBUTION.coalitions_per_feature * width
    with contained(np.random.default_rng(0)):
        explainer = shap.KernelExplainer(worth, np.zeros((1, width)))
        found = explainer.shap_values(np.ones(width), nsamples=samples, l1_reg=False, silent=True)
    gap = query.score - query.goal.score(query.population.outputs[:count]).mean()
    if not np.isclose(unit * found.sum(), gap, atol=1e-5 * unit):
        raise ModelError("its values do not add up to the prediction")
    return Estimate(query.players.by_column(unit * found))
