"""Compiles a kernel with numba, to code that needs nothing from numba when it runs."""

import inspect
import sys
from collections import namedtuple
from dataclasses import asdict, is_dataclass
from functools import cache
from types import FunctionType
from typing import Any
from unittest.mock import patch

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from cbr_xai.kernels.helpers import lowest_bit
from cbr_xai.kernels.machine import Kinds, Layout, globals_of

# Without numba's runtime nothing counts references, and nothing can be allocated.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "boundscheck": True, "forceinline": True}
_OPTIONS |= {"no_rewrites": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# Where an array object holds these two pointers, in words, as numpy's C interface fixes it.
_DATA_AND_SHAPE = object.__basicsize__ // 8, object.__basicsize__ // 8 + 2
_WORD = ir.IntType(64)


def compile_kernel(function: Any, kinds: Kinds, name: str, machine: Any) -> Any:
    """An LLVM module whose one entry has the ``name`` and takes the arguments' words.

    An array for a parameter with no annotation arrives as a bare pointer, which is not checked.
    """
    bare = [own not in function.__annotations__ for own in inspect.signature(function).parameters]
    typed = [_type(kind) for kind in kinds]
    given = tuple(
        types.CPointer(own.dtype) if pointer and isinstance(own, types.Array) else own
        for own, pointer in zip(typed, bare, strict=True)
    )
    _announce()
    with patch.object(numba.config, "DISABLE_JIT", 0):  # the user's switch is for their own code
        body = _jitted(function)
        body.compile(given)
    module = llvm.parse_assembly(body.inspect_llvm(given))
    entry = _entry(name, body.overloads[given], typed, function.__annotations__.get("return"))
    module.link_in(llvm.parse_assembly(entry))
    for own in module.functions:
        if not own.is_declaration and own.name != name:
            own.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    return module


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("Compiling for this processor. That is done once.", file=sys.stderr)


def _entry(name: str, compiled: Any, typed: list[Any], returned: Any) -> str:
    """A function of two pointers, to the result and to the words. It gives 0 unless that raised."""
    context, signature = compiled.target_context, compiled.signature
    module, pointer = context.create_module(name), _WORD.as_pointer()
    entry = ir.Function(module, ir.FunctionType(ir.IntType(32), [pointer, pointer]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    values = _read_all(context, builder, typed, entry.args[1])
    for n, own in enumerate(signature.args):
        if isinstance(own, types.CPointer):
            values[n] = context.make_array(typed[n])(context, builder, values[n]).data
    status, result = context.call_conv.call_function(
        builder,
        context.declare_function(module, compiled.fndesc),
        signature.return_type,
        signature.args,
        values,
    )
    if returned:
        result = context.cast(builder, result, signature.return_type, _type(returned))
        builder.store(result, builder.bitcast(entry.args[0], result.type.as_pointer()))
    builder.ret(builder.zext(status.is_error, ir.IntType(32)))
    return str(module)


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
    return numba.njit(**_OPTIONS)(copy)


@cache
def _record(names: tuple[str, ...]) -> Any:
    return namedtuple("Record", names)


def _type(kind: Any) -> Any:
    if isinstance(kind, Layout):
        return types.BaseTuple.from_types(list(map(_type, kind.kinds)), _record(kind.names))
    if isinstance(kind, str):
        return types.Array(numba.from_dtype(np.dtype(kind[0])), len(kind), "C")
    return types.float64 if kind is float else types.int64


def _read_all(context: Any, builder: Any, kinds: Any, words: Any) -> list[Any]:
    """Code that makes values of some types from a pointer to their words."""
    return [_read(context, builder, kind, _word(builder, words, n)) for n, kind in enumerate(kinds)]


def _read(context: Any, builder: Any, kind: Any, word: Any) -> Any:
    if not isinstance(kind, types.Array | types.BaseTuple):
        return builder.bitcast(word, context.get_value_type(kind))
    pointer = _WORD.as_pointer()
    header = builder.inttoptr(word, pointer)
    data, lengths = (builder.inttoptr(_word(builder, header, n), pointer) for n in _DATA_AND_SHAPE)
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, _read_all(context, builder, kind, data))
    array = context.make_array(kind)(context, builder)
    shape = [_word(builder, lengths, n) for n in range(kind.ndim)]
    strides = [context.get_constant(types.intp, np.dtype(kind.dtype.name).itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, strides[-1], None)
    return array._getvalue()


def _word(builder: Any, words: Any, place: int) -> Any:
    return builder.load(builder.gep(words, [ir.Constant(_WORD, place)]))


@intrinsic
def _lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        place = builder.cttz(arguments[0], context.get_constant(types.boolean, False))
        return context.cast(builder, place, word, types.intp)

    return types.intp(word), emit
