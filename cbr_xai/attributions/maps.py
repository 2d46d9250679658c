"""The pixel maps behind the explainers that look inside a network."""

from collections.abc import Sequence

from cbr_xai.arrays import Matrix
from cbr_xai.attributions.gradcam import gradcam_map
from cbr_xai.attributions.pixel_gradients import gradient_map
from cbr_xai.attributions.pixels import Network
from cbr_xai.errors import InputError
from cbr_xai.images.model import as_module, convolutions
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.tables.rows import Row


def pixel_maps(problem: Problem, rows: Sequence[Row]) -> dict[str, Matrix]:
    if not problem.images or as_module(problem.model) is None or len(rows) != 1:
        raise InputError("pixel maps need one image, and a model that is a PyTorch module.")
    if rows[0].error:
        raise rows[0].error
    instance = rows[0].instance or {}
    (output,) = problem.outputs_for(problem.schema.encode([instance]))
    network = Network(Query(problem, instance, output))
    maps = {"grad-cam": gradcam_map(network)} if convolutions(problem.model) else {}
    return maps | {"pixel-integrated-gradients": gradient_map(network)}
