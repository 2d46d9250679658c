"""Calling a kernel: its arguments travel as one run of 64-bit words."""

import ctypes
import inspect
import struct
from collections.abc import Callable
from functools import cache, update_wrapper
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from cbr_xai.kernels.machine import Kinds, Layout, load

P = ParamSpec("P")
R = TypeVar("R")

_address = ctypes.addressof
_first_byte: Any = ctypes.c_char.from_buffer
_WORDS = [struct.Struct(f"{count}q").pack for count in range(8)]
_REAL = struct.Struct("d").pack


class Passed:
    """An object that kernels take whole. They read the attributes that its class annotates.

    Those are fixed when it is first passed, though the cells of its arrays may still change.
    """

    def __getstate__(self) -> dict[str, Any]:
        """A copy's arrays have other addresses."""
        return {name: value for name, value in vars(self).items() if name != "_packed"}


class Kernel(Generic[P, R]):
    """A function that is compiled for the types of its arguments. It returns a number or None."""

    def __init__(self, function: Callable[P, R], fixed: tuple[Any, ...] = ()) -> None:
        update_wrapper(self, function)
        self.function, self._fixed = function, fixed
        self._kinds, self._words, self._arrays = _pack(fixed)
        self._loaded: dict[Kinds, Callable[[bytes], R]] = {}

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        kinds, words, _arrays = _pack(arguments)
        if (run := self._loaded.get(kinds)) is None:
            run = self._loaded[kinds] = load(self.function, self._kinds + kinds)
        return run(self._words + words)

    def bound(self, *fixed: Any) -> "Kernel[..., R]":
        """The kernel with its first arguments given."""
        return Kernel(self.function, fixed)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebound, (self.function.__module__, self.function.__name__, self._fixed)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    return Kernel(function)


def _rebound(module: str, name: str, fixed: tuple[Any, ...]) -> Any:
    return getattr(import_module(module), name).bound(*fixed)


def _pack(values: Any) -> tuple[Kinds, bytes, list[Any]]:
    """The kinds, the words, and the arrays that must live as long as the words are in use.

    An array is its address and shape. One that is not contiguous is copied, so takes no results.
    """
    kinds, words, arrays = [], b"", []
    for value in values:
        kind: Any
        if isinstance(value, np.ndarray):
            try:
                address = _address(_first_byte(value))
            except (TypeError, ValueError):  # the slower way also takes empty or read-only arrays
                value = np.ascontiguousarray(value)
                address = value.ctypes.data
            shape = value.shape
            kind = value.dtype.char * len(shape)
            words += _WORDS[len(shape) + 1](address, *shape)
            arrays.append(value)
        elif isinstance(value, Passed):
            if (known := value.__dict__.get("_packed")) is None:
                owner: Any = type(value)
                own, *rest = _pack([getattr(value, name) for name in _annotated(owner)])
                known = value.__dict__["_packed"] = _layout(owner, own), *rest
            kind = known[0]
            words += known[1]
            arrays.append(known)
        elif isinstance(value, float):
            kind = float
            words += _REAL(value)
        else:
            kind = int
            words += _WORDS[1](value)
        kinds.append(kind)
    return tuple(kinds), words, arrays


@cache
def _annotated(owner: type) -> tuple[str, ...]:
    return tuple(name for base in reversed(owner.__mro__) for name in inspect.get_annotations(base))


@cache
def _layout(owner: type, kinds: Kinds) -> Layout:
    return Layout(_annotated(owner), kinds)
