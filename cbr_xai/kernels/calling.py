"""Calling a kernel: each argument travels as one 64-bit word."""

import inspect
from collections.abc import Callable
from functools import cache, update_wrapper
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from cbr_xai.kernels.machine import Kinds, Layout, load, packer

P = ParamSpec("P")
R = TypeVar("R")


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
        self._kinds, self._words, self._owners = _described(fixed)
        self._loaded: dict[Kinds, Callable[..., R]] = {}

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> R:
        if named:
            raise TypeError("a kernel takes its arguments by position")
        kinds, words, _owners = _described(arguments)
        if (run := self._loaded.get(kinds)) is None:
            run = self._loaded[kinds] = load(self.function, self._kinds + kinds)
        return run(*self._words, *words)

    def bound(self, *fixed: Any) -> "Kernel[..., R]":
        """The kernel with its first arguments given."""
        return Kernel(self.function, fixed)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebound, (self.function.__module__, self.function.__name__, self._fixed)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    return Kernel(function)


def _rebound(module: str, name: str, fixed: tuple[Any, ...]) -> Any:
    return getattr(import_module(module), name).bound(*fixed)


def _described(values: Any) -> tuple[Kinds, list[Any], list[Any]]:
    """The kinds, the words, and what must live as long as the words are in use.

    An array that is not contiguous, or has its bytes swapped, is copied, so it can take no results.
    """
    kinds, words, owners = [], [], []
    for value in values:
        kind: Any
        word: Any
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.dtype.isnative):
                owners.append(value := value.astype(value.dtype.newbyteorder("="), "C"))
            kind, word = value.dtype.char * value.ndim, id(value)
        elif isinstance(value, Passed):
            kind, word, _ = value.__dict__.get("_packed") or _packed(value)
        elif isinstance(value, float):
            kind, word = float, value
        else:
            kind, word = int, value
        kinds.append(kind)
        words.append(word)
    return tuple(kinds), words, owners


def _packed(passed: Passed) -> tuple[Layout, int, Any]:
    """An object's word is an array of its attributes' words."""
    owner: Any = type(passed)
    values = [getattr(passed, name) for name in _annotated(owner)]
    kinds, words, owners = _described(values)
    layout = _layout(owner, kinds)
    array = np.frombuffer(layout.pack(*words), np.int64)
    packed = layout, id(array), (array, values, owners)
    known: tuple[Layout, int, Any] = passed.__dict__.setdefault("_packed", packed)
    return known


@cache
def _annotated(owner: type) -> tuple[str, ...]:
    return tuple(name for base in reversed(owner.__mro__) for name in inspect.get_annotations(base))


@cache
def _layout(owner: type, kinds: Kinds) -> Layout:
    return Layout(_annotated(owner), kinds, packer(kinds))
