"""An image's explanation drawn on the image, for the page and for the plot."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cbr_xai.images.regions import stretched
from cbr_xai.images.scene import Scene
from cbr_xai.images.sources import Pixels
from cbr_xai.records import Counterfactual
from cbr_xai.reports import sentences

_SIDE = 320
_UP, _DOWN, _TAKEN = np.array([[224, 84, 40], [40, 116, 200], [20, 200, 120]])
_OPACITY = 0.6


@dataclass
class Overlay:
    """``marks`` are the numbers of the main reasons, each with its x and y as shares of a side."""

    title: str
    caption: str
    pixels: Pixels
    marks: list[tuple[int, float, float]]

    @property
    def address(self) -> str:
        """The image itself, as the source of an ``img`` element."""
        file = io.BytesIO()
        Image.fromarray(self.pixels).save(file, "PNG")
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def overlays(scene: Scene) -> list[Overlay]:
    """The image, its regions tinted by their contributions, and the image of each option."""
    record = scene.record
    image, layout = _enlarged(scene.form.shown(scene.pixels({}))), _enlarged(scene.layout({}))
    values = _enlarged(scene.painted(record["attribution"]["values"]))[..., None]
    strength = _OPACITY * np.abs(values) / (np.abs(values).max() or 1.0)
    tinted = image * (1 - strength) + np.where(values > 0, _UP, _DOWN) * strength
    tinted[_edges(layout, 1)] = tinted[_edges(layout, 1)] / 2 + 127
    reasons = {n: reason["feature"] for n, reason in enumerate(record["reasons"], 1)}
    areas = {n: layout == scene.names.index(name) for n, name in reasons.items()}
    marks = [(n, *_middle(inside)) for n, inside in areas.items() if inside.any()]
    key = "".join(f" ({n}) {name}" for n, name in reasons.items())
    caption = f"Orange {sentences.direction(record)}, blue away.{key}"
    return [
        Overlay("The image", sentences.result(record, record["prediction"]), image, []),
        Overlay("Why", caption, tinted.astype(np.uint8), marks),
        *(_option(scene, n, option) for n, option in enumerate(record["counterfactuals"], 1)),
    ]


def _option(scene: Scene, number: int, option: Counterfactual) -> Overlay:
    changes = option["changes"]
    image = _enlarged(scene.form.shown(scene.pixels(changes)))
    taken = np.isin(_enlarged(scene.layout(changes)), [scene.names.index(n) for n in changes])
    image[_edges(taken, 3)] = _TAKEN
    gives = sentences.result(scene.record, option["prediction"])
    return Overlay(f"Option {number}", f"{sentences.taking(option)}: gives {gives}", image, [])


def _enlarged(values: Pixels) -> Pixels:
    """At the size shown, without blending, so that a small image's pixels stay what they are."""
    sides = values.shape[:2]
    return values[np.ix_(*(stretched(max(1, _SIDE * n // max(sides)), 0, n) for n in sides))]


def _edges(layout: Pixels, width: int) -> Pixels:
    edges = np.zeros(layout.shape, dtype=bool)
    edges[width:] = layout[width:] != layout[:-width]
    edges[:, width:] |= layout[:, width:] != layout[:, :-width]
    return edges


def _middle(inside: Pixels) -> tuple[float, float]:
    """The point deepest inside a region; a ring's centre would lie outside it."""
    from scipy.ndimage import distance_transform_edt

    depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    y, x = deepest[len(deepest) // 2] / inside.shape
    return round(float(x), 3), round(float(y), 3)
