"""Compiled kernels.

Numba compiles each on first use, and its machine code is kept on disk. Later runs load that
through LLVM alone, as importing Numba would take longer than cutting a photo. So a kernel takes
only numbers and arrays, returns at most a whole number, and neither allocates nor raises. An array
that is not in C order costs a copy.
"""

import ctypes
import hashlib
import os
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.kernels.simd import WIDTH

Entry = Callable[[bytes, bytes], int]

ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_char_p)  # which releases the GIL
DIGEST_BYTES = 32

before_compiling: list[Callable[[], None]] = []
_lock = threading.RLock()


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


@cache
def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@cache
def has_wide_registers() -> bool:
    """Whether the processor has 32 registers of `simd.WIDE` floats."""
    return "+avx512f" in _processor()[1].split(",")


def _machine() -> Any:
    import llvmlite.binding as llvm

    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, 3, reloc, "jitdefault", jit=True)


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


@cache
def _stamp(source: str) -> bytes:
    """All that the code of a file's kernels depends on."""
    import llvmlite

    files = [Path(source), *sorted(Path(__file__).parent.glob("*.py"))]
    return repr((_processor(), llvmlite.__version__)).encode() + b"".join(
        map(Path.read_bytes, files)
    )


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "segment")]
    own = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).with_name("__pycache__"), Path(own, "segment")]


def _cached(name: str) -> bytes:
    """The machine code, if some folder holds it undamaged."""
    for folder in _folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if hashlib.sha256(code := content[DIGEST_BYTES:]).digest() == content[:DIGEST_BYTES]:
                return code
    return b""


def _keep(name: str, code: bytes) -> None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (draft := folder / f"{name}.{os.getpid()}").write_bytes(
                hashlib.sha256(code).digest() + code
            )
            os.replace(draft, folder / name)
            return


@cache
def _entry(function: Any, kinds: tuple[Any, ...], width: int) -> Entry:
    with _lock:
        return _loaded(function, kinds, width)


@cache
def _loaded(function: Any, kinds: tuple[Any, ...], width: int) -> Entry:
    import llvmlite.binding as llvm

    digest = hashlib.sha256(_stamp(function.__code__.co_filename) + repr((kinds, width)).encode())
    name = f"kernel{function.__name__}_{digest.hexdigest()[:24]}"
    if not (code := _cached(name)):
        for announce in before_compiling:
            announce()
        from segment._runtime.kernels.compiler import compile_kernel

        _keep(name, code := compile_kernel(function, kinds, width, _machine(), name))
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return ENTRY(_engine().get_function_address(name))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, compiled for each set of argument types that it is called with.

    A call's `width` is that of its lanes, and stands for `simd.WIDTH` within it.
    """

    @wraps(function)
    def call(*arguments: Any, width: int = WIDTH) -> int:
        kinds: list[Any] = []
        slots, form, copies = list[Any](), "", []
        for value in arguments:
            if isinstance(value, np.ndarray):
                if not value.flags.c_contiguous or not value.dtype.isnative:
                    copies.append(
                        (value, np.array(value, value.dtype.newbyteorder("="), order="C"))
                    )
                    value = copies[-1][1]
                kinds.append((value.dtype, value.ndim))
                slots += (value.ctypes.data, *value.shape)
                form += "Q" * (1 + value.ndim)
            else:
                is_real = isinstance(value, float | np.floating)
                kinds.append(float if is_real else bool if isinstance(value, bool) else int)
                slots.append(value)
                form += "d" if is_real else "q"
        packed = struct.pack(form, *slots)
        result = _entry(function, tuple(kinds), width)(packed, packed)
        for given, copy in copies:
            if given.flags.writeable and not np.array_equal(given, copy, equal_nan=True):
                given[...] = copy
        return result

    call.kernel_function = function  # type: ignore[attr-defined]
    return call
