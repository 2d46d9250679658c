"""The choices that shape an explanation. They are stored with the problem."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, get_args, get_origin

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Json

_RANGES = {
    "options": (1, 3),
    "neighbours": (1, 200),
    "diversity": (0.0, 1.0),
    "refits": (0, 30),
    "budget": (0, 10**9),
}


@dataclass(frozen=True)
class Settings:
    """See docs/settings.md. An empty ``explainers`` or ``generators`` is the default panel."""

    explainers: tuple[str, ...] = ()
    generators: tuple[str, ...] = ()
    options: int = 3
    diversity: float = 0.5
    neighbours: int = 16
    refits: int = 6
    budget: int = 0
    selection: Literal["retrieval", "all"] = "retrieval"
    aggregation: Literal["weighted", "mean", "median", "max"] = "weighted"
    weighting: Literal["robustness", "alignment"] = "robustness"
    anchor: Literal["mdn", "boundary"] = "mdn"

    def changed(self, overrides: Mapping[str, Any]) -> "Settings":
        """These settings with some replaced. Values may be text, as on the command line."""
        if not overrides:
            return self
        kinds = {field.name: field.type for field in fields(self)}
        values = asdict(self)
        for name, value in overrides.items():
            if name not in kinds:
                raise InputError(f"there is no setting {name!r}. {suggest(name, kinds)}")
            values[name] = _checked(name, kinds[name], value)
        return Settings(**values)

    def to_dict(self) -> Json:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    def since(self, other: "Settings") -> Json:
        """The settings that differ from ``other``."""
        if self is other:
            return {}
        before = other.to_dict()
        return {name: value for name, value in self.to_dict().items() if value != before[name]}


def _checked(name: str, kind: Any, value: Any) -> Any:
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} cannot be {value!r}. {suggest(value, get_args(kind))}")
        return value
    if name in _RANGES:
        low, high = _RANGES[name]
        try:
            if low <= kind(value) == float(value) <= high:
                return kind(value)
        except (TypeError, ValueError, OverflowError):
            pass
        noun = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {noun} from {low} to {high}, not {value!r}.")
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
        raise InputError(f"{name} must be a list of names, not {value!r}.")
    return tuple(dict.fromkeys(n.strip() for n in names if n.strip()))
