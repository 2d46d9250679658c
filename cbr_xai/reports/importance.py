"""Which features matter to the model as a whole, on the terminal and as a page."""

from collections.abc import Iterator, Mapping

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table

from cbr_xai.records import Json
from cbr_xai.reports.html import render
from cbr_xai.reports.text import Plain, count, listing, number, percent, table

_SHOWN = 20
_BAR = 10
_METHODS = {
    "pdp": "Partial dependence: the feature's effect on its own, without interactions.",
    "shap": "Shapley values: its own effect, plus a fair part of its interactions.",
    "pfi": "Permutation without labels: its own effect, plus all its interactions.",
    "permutation": "Permutation with labels: how much the error grows when it is shuffled.",
    "loco": "Leave one covariate out: how much the error grows after a refit without it.",
}


def importance_page(result: Json) -> str:
    """A self-contained page with plots."""
    return render("importance.html", result=result, methods=_METHODS, columns=_columns(result))


def show_importance(result: Json, console: Console) -> None:
    """Print the ranking beside the scores, then where the judges part, then the regions."""
    console.print(Group(*_blocks(result, "#" if console.options.ascii_only else "■")))


def _columns(result: Json) -> dict[str, Json]:
    """The main model's scores, in the order of the methods."""
    return {method: result["scores"][method] for method in _METHODS if method in result["scores"]}


def _blocks(result: Json, block: str) -> Iterator[RenderableType]:
    judges, rows = count(len(result["judges"]), "judge"), count(result["rows"], "row")
    yield Plain(("Feature importance", "bold"), f": {judges} on {rows}, tau {result['tau']:.2f}")
    yield ""
    yield _ranking(result, block)
    if (more := len(result["features"]) - _SHOWN) > 0:
        yield Plain((f"and {count(more, 'more feature')}; --json gives them all", "dim"))
    yield Plain((f"Scores are in units of: {result['scale']}. Bars show shap.", "dim"))
    yield ""
    yield Plain(result["camps"]["text"])
    for camp in result["camps"]["groups"]:
        yield Padding(Plain((listing(camp["judges"], 15), "cyan")), (0, 0, 0, 2), expand=False)
        yield Padding(Plain(_order(camp["consensus"])), (0, 0, 0, 4), expand=False)
    for note in result["notes"]:
        yield Plain(note["text"])
    for each in result["skipped"]:
        yield Plain((f"Skipped {each['name']}: {each['reason']}", "dim"))
    if result["regions"]:
        yield ""
        yield from _regions(result["regions"])


def _ranking(result: Json, block: str) -> Table:
    columns, shap = _columns(result), result["scores"]["shap"]
    rows = []
    for name in result["features"][:_SHOWN]:
        low, high = (result["confidence"][name][end] for end in ("low", "high"))
        bar = block * round(_BAR * shap[name] / (max(shap.values()) or 1))
        scores = [number(column[name]) for column in columns.values()]
        ranks = low if low == high else f"{low}-{high}"
        rows.append([result["consensus"][name], ranks, name, Plain((bar, "yellow")), *scores])
    return table(["Rank", "95%", "Feature", "", *columns], rows, right=["Rank", *columns])


def _order(ranks: Mapping[str, int]) -> str:
    leading = sorted(ranks, key=ranks.__getitem__)[:10]
    return ", ".join(f"{name}({ranks[name]})" for name in leading)


def _regions(regions: Json) -> Iterator[RenderableType]:
    before, after = (number(regions[f"disagreement_{when}"]) for when in ("before", "after"))
    if len(regions["each"]) == 1:
        yield Plain(("Regions", "bold"), f": no split is worthwhile; disagreement is {before}")
        return
    yield Plain(("Regions", "bold"), f": disagreement goes from {before} to {after}")
    rows = []
    for region in regions["each"]:
        shap = region["scores"]["shap"]
        leading = sorted(filter(shap.get, shap), key=shap.get, reverse=True)[:3]
        words = ", ".join(f"{name} {number(shap[name])}" for name in leading)
        rows.append([region["rule"], percent(region["share"]), words or "none"])
    yield table(["Rule", "Rows", "Leading features (shap)"], rows, right=["Rows"])
