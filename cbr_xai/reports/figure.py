"""An explanation as a matplotlib figure, made without pyplot and its global state."""

import io
import textwrap

from matplotlib.figure import Figure, SubFigure

from cbr_xai.images.scene import Scene
from cbr_xai.records import Record
from cbr_xai.reports import sentences
from cbr_xai.reports.overlays import overlays
from cbr_xai.reports.text import clean, shorten

_FEATURES = 10
_PICTURES = 3.2  # inches
_UP, _DOWN, _INK = "#d1603d", "#2f74b5", "#1c2530"
_MARKERS = "osD^vPX<>*"


class NotebookFigure(Figure):
    """Notebooks only display figures by themselves once pyplot has been loaded."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def attribution_figure(record: Record, scene: Scene | None = None) -> Figure:
    """Bars for the consensus, and a mark for each explainer's own value, under any images."""
    attribution = record["attribution"]
    names = sentences.leading(record, _FEATURES)
    consensus = sentences.by_field(record)
    values = [consensus[name] for name in names]
    labels = [
        f"{shorten(clean(name), 28)} = {shorten(sentences.value(record, name), 22)}".removesuffix(
            " = "
        )
        for name in names
    ]
    if len(names) < len(consensus):
        label, rest = sentences.remainder(record, names)
        labels.append(label)
        values.append(rest)

    height = 2.2 + 0.33 * len(labels)
    figure = NotebookFigure(figsize=(9, height + (_PICTURES if scene else 0)), layout="constrained")
    if scene:
        places = figure.add_gridspec(2, height_ratios=[_PICTURES, height - 1])
        above, below = figure.add_subfigure(places[0]), figure.add_subfigure(places[1])
        _pictures(above, scene)
    axes = (below if scene else figure).subplots()
    axes.barh(range(len(labels)), values, 0.65, color=[_UP if v > 0 else _DOWN for v in values])
    axes.axvline(0, color=_INK, linewidth=0.8)
    marks = [
        axes.scatter(
            [sentences.by_field(record, explainer["values"]).get(name, 0.0) for name in names],
            range(len(names)),
            s=18,
            marker=_MARKERS[position % len(_MARKERS)],
            facecolor="white",
            edgecolor=_INK,
            linewidth=0.7,
        )
        for position, explainer in enumerate(attribution["explainers"])
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    result = sentences.result(record, record["prediction"])
    unit = f"Contribution in {clean(attribution['scale'])}; + {sentences.direction(record)}"
    explainers = [shorten(clean(each["name"]), 18) for each in attribution["explainers"]]
    legend = figure.legend(marks, explainers, loc="outside lower center", ncols=5, frameon=False)
    heading = figure.suptitle(shorten(f"{sentences.title(record)}: {result}", 80), weight="bold")
    caption = axes.set_xlabel(shorten(unit, 70))
    for words in (heading, caption, *axes.get_yticklabels(), *legend.get_texts()):
        words.set(parse_math=False, usetex=False)  # a dollar sign is money here
    return figure


def _pictures(figure: SubFigure, scene: Scene) -> None:
    shown = overlays(scene)
    for axes, each in zip(figure.subplots(1, len(shown)), shown, strict=True):
        axes.imshow(each.pixels)
        axes.set(xticks=[], yticks=[], anchor="N")
        axes.set_title(each.title, fontsize=10, weight="bold")
        caption = textwrap.fill(clean(each.caption), 130 // len(shown), max_lines=6)
        axes.set_xlabel(caption, fontsize=8, parse_math=False, usetex=False)
        disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0}
        for number, x, y in each.marks:
            where = {"transform": axes.transAxes, "ha": "center", "va": "center"}
            axes.text(x, 1 - y, str(number), fontsize=8, bbox=disc, **where)
