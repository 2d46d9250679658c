"""Integrated gradients from Captum, from the reference population's images to this one."""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.pixels import Network
from cbr_xai.images.model import per_call
from cbr_xai.problem.query import Query


def gradient_map(network: Network) -> Matrix:
    """Signed, in probability: it sums to about the score less the population's mean score.

    The gradients are those of the log-odds, which few steps integrate well. Each path is then
    scaled by its change in probability over its change in log-odds.
    """
    query, starts = network.query, network.tensor(network.query.background)
    batch = max(per_call(network.problem.gallery.form) // 2, len(starts))
    with network.running():
        maps = network.captum.IntegratedGradients(network.log_odds).attribute(
            network.image.expand_as(starts),
            starts,
            n_steps=ATTRIBUTION.pixel_steps,
            internal_batch_size=batch,
        )
        rises = (network.log_odds(network.image) - network.log_odds(starts)).detach().cpu().numpy()
    gaps = query.score - query.goal.score(query.population.outputs)
    slopes = np.full(len(gaps), query.score * (1 - query.score))
    np.divide(gaps, rises, out=slopes, where=np.abs(rises) > 1e-3)
    return np.tensordot(slopes / len(slopes), maps.detach().cpu().double().numpy().sum(axis=1), 1)


def pixel_gradients(query: Query) -> Estimate:
    """Signed sums, so that the regions add up as the pixels do."""
    network = Network(query)
    values = gradient_map(network)
    return Estimate(np.array([values[network.layout == n].sum() for n in range(len(query.x))]))
