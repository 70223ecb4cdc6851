"""Turns a kernel into machine code that needs nothing of Numba to run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types

from segment._runtime.kernels import intrinsics, simd

NUMBERS = {int: "whole[{}]", bool: "whole[{}] != 0", float: "real[{}]"}
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def _jitted(function: Any, width: int) -> Any:
    """Wrap a kernel for Numba, with its `simd` calls as intrinsics and other kernels inlined."""
    names = {"WIDTH": width}
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if getattr(value, "__module__", "") == simd.__name__:
            names[name] = intrinsics.named(value.__name__, width)
        elif hasattr(value, "kernel_function"):
            names[name] = _jitted(value.kernel_function, width)
    copy = FunctionType(function.__code__, function.__globals__ | names, function.__name__)
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **OPTIONS)(
        copy
    )


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Override `NUMBA_DISABLE_JIT` for one compilation, as kernels are too slow as Python."""
    config: Any = numba.config
    config.reload_config()  # or Numba could read the environment again midway
    was_disabled = config.DISABLE_JIT
    config.DISABLE_JIT = False
    try:
        yield
    finally:
        config.DISABLE_JIT = was_disabled


@_jit_enabled()
def compile_kernel(
    function: Any, kinds: Sequence[Any], width: int, machine: Any, entry_name: str
) -> bytes:
    """Compile a kernel to an object file whose entry takes arguments packed in 64-bit slots.

    A kind is a number's type, or an array's type and its number of axes. An array takes one slot
    for its address, and one for each side.
    """
    names = {"inner": _jitted(function, width)}
    arguments = []
    slot = 0
    for kind in kinds:
        if isinstance(kind, tuple):
            array = types.Array(numba.from_dtype(kind[0]), kind[1], "C")
            names[f"array_{slot}"] = intrinsics.array_at(array)
            arguments.append(f"array_{slot}(whole, {slot})")
            slot += kind[1]
        else:
            arguments.append(NUMBERS[kind].format(slot))
        slot += 1
    call = f"inner({', '.join(arguments)})"
    body = f"return {call}" if function.__annotations__.get("return") else f"{call}; return 0"
    exec(f"def entry(whole, real): {body}", names)
    signature = types.int64(types.CPointer(types.int64), types.CPointer(types.float64))
    entry = numba.cfunc(signature, **OPTIONS)(names["entry"])

    module = llvm.parse_assembly(entry.inspect_llvm())
    module.link_in(llvm.parse_assembly(_stand_ins(module)))
    for value in (*module.functions, *module.global_variables):
        if value.name == entry.native_name:
            value.name = entry_name
        elif not value.is_declaration:
            value.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


def _stand_ins(module: Any) -> str:
    """Return LLVM definitions that trap, in place of Numba's routines for exceptions."""

    def wanted(values: Any) -> list[str]:
        names = (each.name for each in values if each.is_declaration)
        return [name for name in names if name.startswith(("numba", "Py", "_Py"))]

    lines = [
        f'target triple = "{module.triple}"',
        f'target datalayout = "{module.data_layout}"',
        "declare void @llvm.trap()",
    ]
    lines += [f"@{name} = global i8 0" for name in wanted(module.global_variables)]
    for name in wanted(module.functions):
        lines.append(f"define void @{name}() noinline {{\ncall void @llvm.trap()\nunreachable\n}}")
    return "\n".join(lines)
