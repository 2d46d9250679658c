"""The registry: every explainer and generator by name, ours and users' alike."""

import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.errors import InputError, suggest
from cbr_xai.methods.guard import guarded
from cbr_xai.models.tasks import Task, metered
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.problem.settings import Settings
from cbr_xai.records import Cost
from cbr_xai.records.spec import Panel

EXPLAINERS = {
    "shapley": "attributions.shapley:shapley",
    "shap": "attributions.kernel_shap:kernel_shap",
    "lime": "attributions.lime:lime",
    "occlusion": "attributions.occlusion:occlusion",
    "pdp": "attributions.dependence:local_dependence",
    "integrated-gradients": "attributions.gradients:integrated_gradients",
    "grounded": "attributions.grounded:grounded",
}
NETWORK_EXPLAINERS = {  # for images and a PyTorch module
    "grad-cam": "attributions.gradcam:gradcam",
    "pixel-integrated-gradients": "attributions.pixel_gradients:pixel_gradients",
}
GENERATORS = {
    "unlike": "counterfactuals.unlike:unlike_neighbours",
    "nice": "counterfactuals.nice:nice_sparsity",
    "nice-proximity": "counterfactuals.nice:nice_proximity",
    "nice-plausibility": "counterfactuals.nice:nice_plausibility",
    "discern": "counterfactuals.discern:discern",
    "keane-smyth": "counterfactuals.explanation_cases:keane_smyth",
    "smyth-keane": "counterfactuals.explanation_cases:smyth_keane",
    "wachter": "counterfactuals.wachter:wachter",
    "dice": "counterfactuals.dice:dice_random",
    "dice-genetic": "counterfactuals.dice:dice_genetic",
    "dice-kdtree": "counterfactuals.dice:dice_kdtree",
    "genetic-mcf": "consensus.genetic:genetic_mcf",
    "nsga-mcf": "consensus.nsga:nsga_mcf",
}
OWN_SEARCH = ("reused", "search", "guided")  # these work on the pool, inside the cycle
META = ("genetic-mcf", "nsga-mcf")  # these start from what the others found
# Slow to import, so left to the whole panel. Each shares the test results of the one it repeats.
PACKAGED = {"shap": "shapley"}
FAMILIES = {  # methods that work in nearly the same way; any other is a family of its own
    "shap": "shapley",
    "pdp": "occlusion",
    "grounded": "integrated-gradients",
    "pixel-integrated-gradients": "integrated-gradients",
}
ON_REQUEST = ("dice-genetic", "dice-kdtree", "nice-plausibility", "keane-smyth")
REGION_SEARCH = "regions"  # the one generator for images; it too works inside the cycle
BUILT_IN = {*EXPLAINERS, *NETWORK_EXPLAINERS, *GENERATORS, *OWN_SEARCH, REGION_SEARCH}
ENTRY_POINTS = {"attribute": "cbr_xai.explainers", "generate": "cbr_xai.generators"}
_LARGEST = 1e150  # beyond this, sums and squares overflow


def default_panel(plugins: Sequence[Any]) -> Panel:
    """The names that a new problem stores, so that installing a plugin later changes no replay."""
    for plugin in plugins:
        name = getattr(plugin, "name", None)
        if not isinstance(name, str) or not any(hasattr(plugin, verb) for verb in ENTRY_POINTS):
            raise InputError(
                f"the plugin {plugin!r} needs a 'name' and an 'attribute' or 'generate' method."
            )
        if name in BUILT_IN:
            raise InputError(f"{name!r} is the name of a built-in method. Rename the plugin.")
    generators = [*OWN_SEARCH, *(name for name in GENERATORS if name not in ON_REQUEST)]
    return {
        "explainers": [*EXPLAINERS, *_added("attribute", plugins)],
        "generators": [*generators, *_added("generate", plugins)],
    }


def image_panel(model: Any, plugins: Sequence[Any]) -> Panel:
    """The methods that suit regions and ask for few images, and the plugins given by name."""
    from cbr_xai.images.model import as_module, convolutions

    default_panel(plugins)  # checks them
    explainers = ["shapley", "lime", "occlusion", "grounded"]
    if as_module(model) is not None and find_spec("captum"):
        explainers += [n for n in NETWORK_EXPLAINERS if n != "grad-cam" or convolutions(model)]
    return {
        "explainers": [*explainers, *(p.name for p in plugins if hasattr(p, "attribute"))],
        "generators": [REGION_SEARCH, *(p.name for p in plugins if hasattr(p, "generate"))],
    }


def with_stored_plugins(panel: Panel, stored: Panel) -> Panel:
    """A fresh panel that keeps an older one's plugins, whether or not they are at hand now."""

    def joined(fresh: list[str], older: list[str]) -> list[str]:
        built_in = [name for name in fresh if name in BUILT_IN]
        return list(dict.fromkeys([*built_in, *(n for n in older if n not in BUILT_IN), *fresh]))

    return {
        "explainers": joined(panel["explainers"], stored["explainers"]),
        "generators": joined(panel["generators"], stored["generators"]),
    }


def _added(verb: str, plugins: Sequence[Any]) -> list[str]:
    given = [plugin.name for plugin in plugins if hasattr(plugin, verb)]
    installed = metadata.entry_points(group=ENTRY_POINTS[verb]).names - BUILT_IN
    return list(dict.fromkeys([*given, *sorted(installed)]))


def check_names(settings: Settings, panel: Panel, plugins: Sequence[Any]) -> None:
    """Refuse settings that name a method which does not exist."""
    for kind, verb, listed, built_in in (
        ("explainers", "attribute", panel["explainers"], EXPLAINERS),
        (
            "generators",
            "generate",
            panel["generators"],
            () if REGION_SEARCH in panel["generators"] else GENERATORS,
        ),
    ):
        known: Iterable[str] = dict.fromkeys([*listed, *built_in])
        for name in getattr(settings, kind):
            if name not in known and name not in (known := [*known, *_added(verb, plugins)]):
                raise InputError(f"{name!r} is not one of the {kind}. {suggest(name, known)}")


def names(query: Query, kind: Literal["explainers", "generators"]) -> tuple[str, ...]:
    """The "explainers" or "generators" that may run for a query."""
    return getattr(query.settings, kind) or tuple(query.problem.spec.panel[kind])


def method(problem: Problem, verb: str, name: str) -> Callable[..., Any]:
    """The function behind a name; ``verb`` is "attribute" or "generate"."""
    built_in = (EXPLAINERS | NETWORK_EXPLAINERS if verb == "attribute" else GENERATORS).get(name)
    if built_in:
        return _imported(built_in)
    return partial(
        guarded, problem.keep((verb, name), lambda: _plugin(problem.plugins, verb, name))
    )


@cache
def _imported(place: str) -> Callable[..., Any]:
    module, function = place.split(":")
    found: Callable[..., Any] = getattr(import_module(f"cbr_xai.{module}"), function)
    return found


def _plugin(plugins: Sequence[Any], verb: str, name: str) -> Callable[..., Any]:
    installed = (
        point.load() for point in metadata.entry_points(group=ENTRY_POINTS[verb], name=name)
    )
    given = (plugin for plugin in plugins if plugin.name == name and hasattr(plugin, verb))
    plugin = next(given, None) or next(installed, None)
    if plugin is None:
        raise InputError("it is not installed. Pass it to Engine.open in plugins")
    found: Callable[..., Any] = getattr(plugin() if isinstance(plugin, type) else plugin, verb)
    return found


def estimate(query: Query, name: str) -> Task[tuple[Estimate, int]]:
    """One explainer's checked answer, and the model rows it took."""
    before = query.cost["model_rows"]
    answer = method(query.problem, "attribute", name)(query)
    cost: Cost = {"model_calls": 0, "model_rows": query.cost["model_rows"] - before}
    if isinstance(answer, Generator):
        answer = yield from metered(answer, cost)
    return as_estimate(query, answer), cost["model_rows"]


def as_estimate(query: Query, answer: Any) -> Estimate:
    """An explainer's answer, checked: an Estimate, an array, or values by feature name."""
    if isinstance(answer, Mapping | pd.Series):
        answer = [answer[name] for name in query.schema.names]
    given = answer if isinstance(answer, Estimate) else Estimate(answer)
    values, fit, compared = np.array(given.values, dtype=float), given.fit, given.compared
    if values.shape != query.x.shape or not np.abs(values).max() < _LARGEST:
        raise InputError(f"it must give {len(query.x)} finite numbers, one per feature")
    fit = float(fit) if fit is not None and math.isfinite(fit) else None
    return Estimate(values, fit, None if compared is None else list(map(int, compared)))


def as_rows(query: Query, answer: Any) -> Matrix:
    """A generator's answer, checked: coded rows, a frame, or changes by feature name."""
    schema = query.schema
    if isinstance(answer, pd.DataFrame):
        answer = answer.to_dict("records")
    if len(answer) and isinstance(answer[0], Mapping):
        named = [{schema.names[schema.position(n)]: v for n, v in c.items()} for c in answer]
        return schema.encode([schema.parse(query.instance | changes) for changes in named])
    rows = np.array(answer, dtype=float) if len(answer) else np.empty((0, len(schema)))
    if rows.shape[1:] != query.x.shape or np.isinf(rows).any():
        raise InputError(f"it must give rows of {len(schema)} values, none of them infinite")
    return rows


def failure(error: Exception) -> str:
    """Why a method failed, in one line."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"failed: {kind}{' '.join(str(error).split())[:200]}"
