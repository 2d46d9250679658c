"""The options of ``init`` and ``update`` that say how a saved model must be called."""

from typing import Annotated, Any

from typer import Option

_PANEL = "How the model was called (you are asked if it matters)"

Missing = Annotated[
    str | None,
    Option(
        "--missing",
        metavar="CODE",
        rich_help_panel=_PANEL,
        help="The code that meant 'missing' in training, such as -999, or none.",
    ),
]
Sparse = Annotated[
    bool | None,
    Option(
        "--sparse/--dense",
        rich_help_panel=_PANEL,
        help="Whether XGBoost was trained on a sparse matrix, where a zero is missing.",
    ),
]
Offset = Annotated[
    str | None,
    Option(
        "--offset",
        metavar="COL",
        rich_help_panel=_PANEL,
        help="What is added to the raw score: COL, log(COL) or none.",
    ),
]
Rounds = Annotated[
    str | None,
    Option(
        "--rounds",
        metavar="best|all",
        rich_help_panel=_PANEL,
        help="The rounds that an XGBoost booster uses after early stopping.",
    ),
]


def read_calling(**options: Any) -> dict[str, Any] | None:
    """Those of the options that were given."""
    return {name: value for name, value in options.items() if value is not None} or None
