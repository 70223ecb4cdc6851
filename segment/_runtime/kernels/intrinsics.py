"""The functions of the `simd` module, as LLVM vector instructions."""

from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class Lanes(types.Type):
    """The Numba type of a SIMD vector."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    """Return a vector pointer to array[row, column], given as the first three arguments."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@cache
def _loader(width: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
        lanes = Lanes(array.dtype, width)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, lanes), align=4)

        return lanes(array, row, column), emit

    return load


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values, lanes), align=4)
        return context.get_dummy_value()

    return types.void(array, row, column, lanes), emit


@cache
def _zeros(width: int) -> Any:
    @intrinsic
    def zeros(typing: Any, array: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.get_constant_null(signature.return_type)

        return Lanes(array.dtype, width)(array), emit

    return zeros


@intrinsic
def like(typing: Any, array: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if array.dtype == lanes.dtype:
            return values[1]
        return builder.fpext(values[1], context.get_value_type(signature.return_type))

    return Lanes(array.dtype, lanes.width)(array, lanes), emit


@intrinsic
def subtract(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fsub(*values)

    return left(left, right), emit


@intrinsic
def add_product(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = values[1]
        if not isinstance(factor, Lanes):
            number = context.cast(builder, spread, factor, total.dtype)
            spread = values[0].type(None)
            for lane in range(total.width):
                spread = builder.insert_element(spread, number, ir.IntType(32)(lane))
        product = builder.fmul(spread, values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return total(total, factor, lanes), emit


def named(name: str, width: int) -> Any:
    """Return the intrinsic for the `simd` function `name`, with `width` lanes."""
    sized = {"load": _loader(width), "zeros": _zeros(width)}
    return sized.get(name) or globals()[name]


@cache
def array_at(kind: Any) -> Any:
    """Return an intrinsic that builds an array from 64-bit slots: its address, then its shape."""

    @intrinsic
    def make(typing: Any, slots: Any, first: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start = builder.gep(values[0], [values[1]])
            address, *shape = (
                builder.load(cgutils.gep(builder, start, index)) for index in range(kind.ndim + 1)
            )
            strides = [context.get_constant(types.intp, getattr(kind.dtype, "bitwidth", 8) // 8)]
            for side in reversed(shape[1:]):
                strides.insert(0, builder.mul(strides[0], side))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(address, array.data.type)
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return kind(slots, types.intp), emit

    return make
