"""What a user may say about a file that cannot be read with certainty.

The options hold for every table that is read during one call or command, however deep inside it.
"""

import functools
import inspect
import io
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar, cast

from cbr_xai.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None  # of a text file without a byte-order mark; UTF-8 if None
    decimal: str | None = None  # "." or ","; if None, the cells must prove it
    errors_as_missing: bool = False  # whether a workbook's error cells are missing values

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"there is no encoding {self.encoding!r}. Name one such as cp1252 or utf-16."
            ) from None


_IN_FORCE: ContextVar[ReadOptions | None] = ContextVar("read_options", default=None)
_DEFAULTS = ReadOptions()


def read_options() -> ReadOptions:
    """The options of the call that is running."""
    return _IN_FORCE.get() or _DEFAULTS


def reads_tables(function: Function, annotations: Mapping[str, Any] | None = None) -> Function:
    """Give a function the fields of ``ReadOptions`` as keyword arguments."""
    added = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=annotations[field.name] if annotations else field.type,
        )
        for field in fields(ReadOptions)
    ]

    @functools.wraps(function)
    def with_options(*arguments: Any, **keywords: Any) -> Any:
        given = {p.name: keywords.pop(p.name) for p in added if p.name in keywords}
        token = _IN_FORCE.set(replace(read_options(), **given) if given else read_options())
        try:
            return function(*arguments, **keywords)
        finally:
            _IN_FORCE.reset(token)

    signature = inspect.signature(function)
    parameters = sorted([*signature.parameters.values(), *added], key=lambda p: p.kind)
    vars(with_options)["__signature__"] = signature.replace(parameters=parameters)
    with_options.__annotations__ = function.__annotations__ | {p.name: p.annotation for p in added}
    return cast(Function, with_options)
