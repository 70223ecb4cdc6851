"""The `kernel` decorator, which compiles a function and caches its machine code.

Numba compiles each on first use, and its machine code is kept on disk. Later runs load that
through LLVM alone, as importing Numba would take longer than cutting a photo. So a kernel takes
only numbers and arrays, returns at most a whole number, and neither allocates nor raises. An array
that is not in C order costs a copy.
"""

import ctypes
import hashlib
import os
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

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
    """Tell whether the processor has AVX-512: 32 registers of `simd.WIDE` floats."""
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
    """Return the cache key of a source file's kernels: the system, the processor and the code."""
    import llvmlite
    import llvmlite.binding as llvm

    host = sys.platform, llvm.get_process_triple(), _processor(), llvmlite.__version__
    files = [Path(source), *sorted(Path(__file__).parent.glob("*.py"))]
    return repr(host).encode() + b"".join(map(Path.read_bytes, files))


def _cache_path(name: str) -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, "segment", name)
    return platformdirs.user_cache_path("segment", appauthor=False) / name


def _read_cache(name: str) -> bytes:
    """Return a kernel's cached machine code, or no bytes if it is absent or damaged."""
    with suppress(OSError, RuntimeError):  # the latter for a user with no home folder
        content = _cache_path(name).read_bytes()
        if hashlib.sha256(code := content[DIGEST_BYTES:]).digest() == content[:DIGEST_BYTES]:
            return code
    return b""


def _write_cache(name: str, code: bytes) -> None:
    """Cache a kernel's machine code if possible. The digest exposes a partial write."""
    with suppress(OSError, RuntimeError):
        path = _cache_path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)


@cache
def _entry(function: Any, kinds: tuple[Any, ...], width: int) -> Entry:
    """Return a kernel's entry point, taking the lock only on its first call."""
    with _lock:
        return _loaded(function, kinds, width)


@cache
def _loaded(function: Any, kinds: tuple[Any, ...], width: int) -> Entry:
    """Load a kernel's machine code from the cache, or else compile it."""
    import llvmlite.binding as llvm

    digest = hashlib.sha256(_stamp(function.__code__.co_filename) + repr((kinds, width)).encode())
    name = f"kernel{function.__name__}_{digest.hexdigest()[:24]}"
    if not (code := _read_cache(name)):
        for announce in before_compiling:
            announce()
        from segment._runtime.kernels.compiler import compile_kernel

        code = compile_kernel(function, kinds, width, _machine(), name)
        _write_cache(name, code)
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return ENTRY(_engine().get_function_address(name))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function for each set of argument types that it is called with.

    A call's `width` is the number of SIMD lanes, and stands for `simd.WIDTH` within the kernel.
    """

    @wraps(function)
    def call(*arguments: Any, width: int = WIDTH) -> int:
        kinds: list[Any] = []
        slots: list[Any] = []
        form = ""
        copies = []
        for value in arguments:
            if isinstance(value, np.ndarray):
                if not value.flags.c_contiguous or not value.dtype.isnative:
                    copy = np.array(value, value.dtype.newbyteorder("="), order="C")
                    copies.append((value, copy))
                    value = copy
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
