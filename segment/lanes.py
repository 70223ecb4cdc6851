"""Eight floats as one SIMD value, for kernels.

Numba vectorises a loop over a long axis, but keeps a short running sum in memory. The solver's
blocks have short rows, so its kernels hold them in registers through this type.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 8


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Where array[row, column] lies, from the first three arguments."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + 8] of a C-ordered array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Lanes(array.dtype)(array, row, column), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """array[row, column : column + 8] = lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.void(array, row, column, lanes), emit


@intrinsic
def zeros(typing: Any, array: Any) -> Any:
    """Zero lanes of the array's type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Lanes(array.dtype)(array), emit


@intrinsic
def subtract(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fsub(*values)

    return left(left, right), emit


@intrinsic
def add_product(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor × lanes, where the factor is a number or lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = values[1]
        if not isinstance(factor, Lanes):
            number = context.cast(builder, spread, factor, total.dtype)
            spread = values[0].type(None)
            for lane in range(WIDTH):
                spread = builder.insert_element(spread, number, ir.IntType(32)(lane))
        product = builder.fmul(spread, values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return total(total, factor, lanes), emit
