"""Compiles a kernel with numba, to code that needs nothing from numba when it runs."""

import inspect
from collections import namedtuple
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from functools import cache
from itertools import count
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from cbr_xai.kernels.helpers import lowest_bit
from cbr_xai.kernels.machine import ENTRY, Kinds, Layout, globals_of

# Without numba's runtime nothing counts references, and nothing can be allocated.
_OPTIONS = {"error_model": "numpy", "boundscheck": True, "_nrt": False}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compile_kernel(function: Any, kinds: Kinds, machine: Any) -> Any:
    """An LLVM module whose one entry takes the arguments' words.

    An array for a parameter with no annotation arrives as a bare pointer, which is not checked.
    """
    bare = [name not in function.__annotations__ for name in inspect.signature(function).parameters]
    typed = [_type(kind) for kind in kinds]
    given = types.Tuple(
        [
            types.CPointer(own.dtype) if pointer and isinstance(own, types.Array) else own
            for own, pointer in zip(typed, bare, strict=True)
        ]
    )

    @intrinsic
    def arguments(_: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, pointer: Any) -> Any:
            places = (
                builder.gep(pointer[0], [context.get_constant(types.intp, n)]) for n in count()
            )
            values = [_read(context, builder, own, map(builder.load, places)) for own in typed]
            for n, own in enumerate(given):
                if isinstance(own, types.CPointer):
                    values[n] = context.make_array(typed[n])(context, builder, values[n]).data
            return context.make_tuple(builder, given, values)

        return given(words), emit

    body, signature = _jitted(function), (types.CPointer(types.int64),)
    entry = numba.njit(**_OPTIONS, **_NO_WRAPPERS)(lambda words: body(*arguments(words)))
    entry.compile(signature)
    module = llvm.parse_assembly(entry.inspect_llvm(signature))
    module.get_function(entry.overloads[signature].fndesc.llvm_func_name).name = ENTRY
    for own in module.functions:
        if not own.is_declaration and own.name != ENTRY:
            own.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    return module


@cache
def _jitted(function: Any) -> Any:
    """The function for numba, with its helpers compiled and its parameter objects frozen."""
    if function is lowest_bit:
        return _lowest_bit
    names = {"__name__": function.__module__}
    for name, value in globals_of(function).items():
        if isinstance(value, FunctionType):
            value = _jitted(value)
        elif is_dataclass(value) and not isinstance(value, type):
            used = {n: v for n, v in asdict(value).items() if n in function.__code__.co_names}
            value = _record(tuple(used))(*used.values())
        names[name] = value
    copy = FunctionType(function.__code__, names)
    return numba.njit(forceinline=True, **_OPTIONS, **_NO_WRAPPERS)(copy)


@cache
def _record(names: tuple[str, ...]) -> Any:

    return namedtuple("Record", names)


def _type(kind: Any) -> Any:
    if isinstance(kind, Layout):
        return types.BaseTuple.from_types(list(map(_type, kind.kinds)), _record(kind.names))
    if isinstance(kind, str):
        return types.Array(numba.from_dtype(np.dtype(kind[0])), len(kind), "C")
    return types.float64 if kind is float else types.int64


def _read(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """Code that makes a value of some type from the next words."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(context, builder, k, words) for k in kind])
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    strides = [context.get_constant(types.intp, np.dtype(kind.dtype.name).itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@intrinsic
def _lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        place = builder.cttz(arguments[0], context.get_constant(types.boolean, False))
        return context.cast(builder, place, word, types.intp)

    return types.intp(word), emit
