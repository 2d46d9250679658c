"""A cheap way to notice that a model was refitted in place."""

from typing import Any


def fitted_state(model: Any) -> list[Any]:
    """The model, its attributes and those of its pipeline steps. Fitting replaces some of them."""
    steps = getattr(model, "steps", None)
    parts = [step[-1] for step in steps] if isinstance(steps, list) else []
    attributes = getattr(model, "__dict__", {}).items()
    fitted = [value for name, value in attributes if name.endswith("_")]
    return [model, *fitted, *(value for part in parts for value in fitted_state(part))]
