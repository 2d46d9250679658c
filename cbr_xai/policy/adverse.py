"""The unwelcome outcome that a policy names."""

from collections.abc import Callable

from cbr_xai.errors import InputError
from cbr_xai.records import Value

_SIDES = ("low", "high")  # a regression's two outcomes: up to its median prediction, and above


def adverse_outcome(adverse: Value, find_label: Callable[[Value], int] | None) -> int | None:
    """Its position among the outcomes, or None while it is undeclared.

    ``find_label`` gives a label's position, and is None for a model that predicts a number.
    """
    if adverse is None:
        return None
    if find_label is None:
        if (side := str(adverse).lower()) not in _SIDES:
            raise InputError(
                f'policy: the model predicts a number, so adverse must be "high" or "low", '
                f"not {adverse!r}."
            )
        return _SIDES.index(side)
    try:
        return find_label(adverse)
    except InputError as error:
        raise InputError(f"policy: in adverse, {error}") from None
