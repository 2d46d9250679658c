"""Arithmetic on columns. A formula is parsed into numpy calls and is never run as code."""

import ast
import keyword
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbr_xai.arrays import Vector
from cbr_xai.errors import InputError

Columns = Mapping[str, Vector]

_LONGEST = 2000  # characters
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "floor", "ceil")
} | {"min": np.minimum, "max": np.maximum}


def quoted(name: str) -> str:
    """A column's name as a formula spells it."""
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else "`" + name.replace("`", "``") + "`"


class Formula:
    """``inputs`` names the columns that it reads. Call it with their values."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.inputs: list[str] = []
        self._quoted: dict[str, str] = {}
        if len(text) > _LONGEST:
            raise self._refusal(f"is longer than {_LONGEST} characters")
        try:
            tree = ast.parse(re.sub(r"`((?:[^`]|``)+)`", self._stand_in, text).strip(), mode="eval")
            self._compute = self._build(tree.body)
        except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
            raise self._refusal("cannot be read") from None
        if not self.inputs:
            raise self._refusal("names no column")

    def __call__(self, columns: Columns) -> Vector:
        with np.errstate(all="ignore"):
            values: Vector = self._compute(columns)
        return values

    def _stand_in(self, match: re.Match[str]) -> str:
        name = f"_quoted_{len(self._quoted)}_"
        self._quoted[name] = match[1].replace("``", "`")
        return f" {name} "

    def _build(self, node: ast.expr) -> Callable[[Columns], Any]:
        match node:
            case ast.Constant(value=int() | float() as value):
                number = float(value)
                return lambda columns: number
            case ast.Name(id=name):
                name = self._quoted.get(name, name)
                self.inputs += [name] * (name not in self.inputs)
                return lambda columns: columns[name]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [operand]
            case ast.Call(ast.Name(id=name), operands, []) if name in _FUNCTIONS:
                function = _FUNCTIONS[name]
            case _:
                raise self._refusal("is not plain arithmetic")
        if len(operands) != function.nin:
            raise self._refusal("gives a function the wrong number of arguments")
        parts = [self._build(operand) for operand in operands]
        return lambda columns: function(*[part(columns) for part in parts])

    def _refusal(self, fault: str) -> InputError:
        return InputError(
            f"policy: the formula {self.text[:80]!r} {fault}. Use columns, numbers, brackets, "
            f"+ - * / ** // % and {', '.join(_FUNCTIONS)}. Put a name with spaces in `backticks`."
        )
