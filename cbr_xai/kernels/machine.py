"""A kernel's machine code, which is kept on disk.

Importing numba and loading from its own cache takes longer than a whole one-row command may. So
numba only compiles, once for each processor and version, and llvmlite loads the result.
"""

import ctypes
import hashlib
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAlias

from cbr_xai.atomic import write_atomically

_HERE = Path(__file__).parent
_COMPILER = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_HERE.glob("*.py"))))).digest()
_LOCK = threading.Lock()  # LLVM is not safe for threads
_LOADED: dict[str, bytes] = {}  # code by name; the engine reads it for as long as it lives
_RESULTS: dict[Any, Any] = {float: ctypes.c_double * 1, int: ctypes.c_int64 * 1}

# For each argument: int, float, a Layout, or an array's type letter once for each dimension.
Kinds: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """The attributes of an object that is passed whole."""

    names: tuple[str, ...]
    kinds: Kinds
    pack: Callable[..., bytes] = field(repr=False)


def packer(kinds: Kinds) -> Callable[..., bytes]:
    return struct.Struct("".join("d" if kind is float else "q" for kind in kinds)).pack


def load(function: Any, kinds: Kinds) -> Callable[..., Any]:
    """The compiled function, which takes its arguments' words."""
    import llvmlite
    import llvmlite.binding as llvm

    def compiled() -> bytes:
        from cbr_xai.kernels.compiler import compile_kernel

        return bytes(machine.emit_object(compile_kernel(function, kinds, name, machine)))

    with _LOCK:
        machine, engine, processor = _engine()
        versions = _COMPILER, llvmlite.__version__, sys.implementation.cache_tag
        key = repr((_sources(function), kinds, processor, versions, object.__basicsize__))
        name = f"{function.__name__.strip('_')}_{hashlib.sha256(key.encode()).hexdigest()[:24]}"
        if name not in _LOADED:
            _LOADED[name] = _cached(f"{name}.bin", compiled)
            engine.add_object_file(llvm.ObjectFileRef.from_data(_LOADED[name]))
            engine.finalize_object()
        address = engine.get_function_address(name)
    entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)(address)
    result, pack = _RESULTS.get(function.__annotations__.get("return")), packer(kinds)

    def run(*words: Any) -> Any:
        if entry(out := result and result(), pack(*words)):
            raise IndexError(f"{function.__name__} was given arrays that do not fit together")
        return out and out[0]

    return run


@cache
def _engine() -> tuple[Any, Any, tuple[str, ...]]:
    """What makes code for this processor, what runs it, and what the processor is."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(*processor, opt=3, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    return machine, engine, (target.triple, *processor)


def globals_of(function: Any) -> dict[str, Any]:
    """What a function names in its module. Another kernel stands as its own function."""
    found = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {n: getattr(own, "__wrapped__", own) for n, own in found.items() if own is not None}


@cache
def _sources(function: Any) -> str:
    """A digest of all that goes into a function's code: its own, its constants and its helpers.

    It is taken from what was imported, since the file may have been replaced since.
    """
    code, returned = function.__code__, function.__annotations__.get("return")
    parts = [code.co_code, code.co_consts, code.co_names, list(function.__annotations__), returned]
    for value in globals_of(function).values():
        if isinstance(value, FunctionType):
            parts.append(_sources(value))
        elif isinstance(value, int | float | tuple) or is_dataclass(value):
            parts.append(value)
    return hashlib.sha256(repr([*parts, code.co_argcount]).encode()).hexdigest()


def cache_folders() -> list[Path]:
    """Where machine code is looked for. It is saved in the first that can be written to."""
    from platformdirs import user_cache_path

    return [_HERE / "__pycache__", user_cache_path("cbr-xai") / "kernels"]


def _cached(file: str, make: Callable[[], bytes]) -> bytes:
    """A file's code. It is stored after its checksum, since damaged code would crash Python."""
    for folder in cache_folders():
        with suppress(OSError):
            saved = (folder / file).read_bytes()
            if hashlib.sha256(saved[32:]).digest() == saved[:32]:
                return saved[32:]
    code = make()
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / file, [hashlib.sha256(code).digest(), code])
            break
    return code
