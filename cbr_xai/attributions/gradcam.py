"""Grad-CAM from Captum, on the module's last convolution."""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.pixels import Network
from cbr_xai.errors import InputError
from cbr_xai.images.form import resized
from cbr_xai.images.model import convolutions
from cbr_xai.metrics.regions import pool_map
from cbr_xai.problem.query import Query


def gradcam_map(network: Network) -> Matrix:
    """Where the evidence for the predicted class lies; never negative."""
    if not (layers := convolutions(network.module)):
        raise InputError("the module has no convolution")
    with network.running():
        method = network.captum.LayerGradCam(network.log_odds, layers[-1])
        coarse = method.attribute(network.image, relu_attributions=True)
    return resized(coarse.detach().cpu().double().numpy()[0, 0], network.problem.gallery.form.size)


def gradcam(query: Query) -> Estimate:
    """The map has no units, so the regions' means share out the score's gap to the baseline."""
    network = Network(query)
    shares = pool_map(gradcam_map(network), [network.layout == n for n in range(len(query.x))])
    baseline = query.goal.score(query.population.outputs).mean()
    return Estimate(shares * np.abs(query.score - baseline))
