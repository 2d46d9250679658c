"""Runs the functions of the ``*kernels.py`` files as machine code, which is kept on disk.

Importing numba and loading from its own cache takes longer than a whole one-row command may. So
numba only compiles, once for each processor and version, and llvmlite loads the result.
"""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cbr_xai.atomic import write_atomically
from cbr_xai.models.fast.kinds import Unsupported

_HERE = Path(__file__)
_ENTRY = "cbr_xai_kernel"
_C_LIBRARY = {"exp", "expf", "floor", "log", "log1p", "sqrt"}  # which Python has loaded already
_first_byte: Any = ctypes.c_char.from_buffer
_LOCK = threading.Lock()  # LLVM is not safe for threads


class Kernel:
    """A compiled function with its first arguments bound. Arguments are arrays or integers."""

    def __init__(self, name: str, *fixed: Any) -> None:
        self._name = name
        self._fixed = [np.ascontiguousarray(a) if isinstance(a, np.ndarray) else a for a in fixed]
        self._types, self._words = _described(self._fixed)

    def __call__(self, *arguments: Any) -> None:
        types, words = _described(arguments)
        _function(self._name, self._types + types)(*self._words, *words)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._name, *self._fixed)  # a copy's arrays have other addresses


def _described(arguments: Any) -> tuple[str, list[int]]:
    """A letter for each argument's type, and the integer or address that is passed."""
    types, words = "", []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            types += argument.dtype.char
            try:
                words.append(ctypes.addressof(_first_byte(argument)))
            except (TypeError, ValueError):  # the slower way also takes empty or read-only arrays
                if not argument.flags.c_contiguous:
                    raise
                words.append(argument.ctypes.data)
        else:
            types += "_"
            words.append(int(argument))
    return types, words


def cache_folders() -> list[Path]:
    """Where machine code is looked for. It is saved in the first that can be written to."""
    from platformdirs import user_cache_path

    return [_HERE.parent / "__pycache__", user_cache_path("cbr-xai") / "kernels"]


@cache
def _source_hash() -> str:
    files = [_HERE, *sorted(_HERE.parent.glob("*kernels.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _function(name: str, types: str) -> Callable[..., None]:
    import llvmlite
    import llvmlite.binding as llvm

    with _LOCK:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(*processor, opt=3, jit=True)
        key = repr((_source_hash(), types, processor, target.triple, llvmlite.__version__))
        file = f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.bin"
        code = _cached(file, lambda: machine.emit_object(_compile(name, types, machine)))
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * len(types))
        function: Any = prototype(engine.get_function_address(_ENTRY))
    function.owners = engine, code  # the function lives as long as these do
    return function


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


def _compile(name: str, types: str, machine: Any) -> Any:
    """The kernel as an LLVM module that needs nothing from numba when it runs."""
    import llvmlite.binding as llvm
    import numba

    from cbr_xai.models.fast import kernels, shapley_kernels, tree_kernels

    arguments = [
        numba.intp if letter == "_" else numba.types.CPointer(numba.from_dtype(np.dtype(letter)))
        for letter in types
    ]
    source = (vars(kernels) | vars(tree_kernels) | vars(shapley_kernels))[name]
    compiled = numba.cfunc(numba.void(*arguments), error_model="numpy")(source)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = _ENTRY
    # No kernel raises. Once LLVM knows that nothing else calls it, the error handling drops out.
    for function in module.functions:
        if not function.is_declaration and function.name != _ENTRY:
            function.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    needed = {function.name for function in module.functions if function.is_declaration}
    if any(not symbol.startswith("llvm.") for symbol in needed - _C_LIBRARY):
        raise Unsupported(needed)
    return module
