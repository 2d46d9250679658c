"""``cbr-xai importance``."""

from typing import Annotated

from typer import Option

from cbr_xai.cli import output
from cbr_xai.cli.options import AsJson, Casebase, Html, Model, opened


def importance(
    regions: Annotated[
        bool, Option("--regions", help="Also find regions in which the methods agree.")
    ] = False,
    use_regions: Annotated[
        bool, Option("--use-regions", help="From now on, explain rows against their own region.")
    ] = False,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            metavar="NAME",
            help="pdp, pfi, shap, permutation or loco; repeatable. Default: all.",
        ),
    ] = None,
    seeds: Annotated[int, Option("--seeds", metavar="N", help="Judges for each method.")] = 3,
    rows: Annotated[
        int | None, Option("--rows", metavar="N", help="Reference rows to measure on.")
    ] = None,
    as_json: AsJson = False,
    html: Html = None,
    casebase: Casebase = None,
    model: Model = None,
) -> None:
    """Rank the features of the model as a whole."""
    from cbr_xai.reports.importance import importance_page, show_importance

    with opened(casebase, model) as engine:
        result = engine.importance(
            regions=regions, use_regions=use_regions, methods=methods, seeds=seeds, rows=rows
        )
    if as_json:
        output.print_json(result)
    else:
        show_importance(result, output.console())
    if use_regions:
        output.tell("Rows are now explained against their own region.")
    if html:
        output.save(html, importance_page(result))
