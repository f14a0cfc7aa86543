"""A vector of 64 floats for Numba. LLVM maps it to the registers that the processor has.

Numba's own vectoriser cannot hold a row's sum in registers across a loop of gathers, and has no prefetch.
Offsets count elements from the start of a C-contiguous array.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64
_LINE = 16
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="dglgcl_vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_vector = _Vector()


class _Bfloat(ir.Type):
    """llvmlite has no class for it."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bfloat)

    def __hash__(self) -> int:
        return hash(_Bfloat)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, LANES)(None))


def _prefetch(builder: Any, address: Any) -> None:
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))


def _first_lanes(builder: Any, count: Any) -> Any:
    lanes = ir.VectorType(_I32, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", lanes, _splat(builder, builder.trunc(count, _I32)))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """The next `count` floats, at most LANES; further lanes are zero and their memory is not touched."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        result = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(builder.icmp_signed(">=", arguments[2], _I64(LANES))) as (whole, partial):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with partial:
                mask = _first_lanes(builder, arguments[2])
                name = f"llvm.masked.load.v{LANES}f32.p0"
                builder.store(_call(builder, name, _FLOATS, address, _I32(4), mask, _FLOATS(None)), result)
        return builder.load(result)

    return _vector(array, types.int64, types.int64), build


@intrinsic
def store(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        with builder.if_else(builder.icmp_signed(">=", arguments[2], _I64(LANES))) as (whole, partial):
            with whole:
                builder.store(arguments[3], address, align=4)
            with partial:
                mask = _first_lanes(builder, arguments[2])
                name = f"llvm.masked.store.v{LANES}f32.p0"
                _call(builder, name, ir.VoidType(), arguments[3], address, _I32(4), mask)

    return types.void(array, types.int64, types.int64, _vector), build


@intrinsic
def prefetch(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Ask for the cache lines that `load` will read with the same arguments."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        last = builder.sub(arguments[2], _I64(1))
        for step in (*range(0, LANES, _LINE), LANES - 1):  # A row may start in the middle of a line.
            skip = builder.select(builder.icmp_signed("<", last, _I64(step)), last, _I64(step))
            address = _address(context, builder, signature, [arguments[0], builder.add(arguments[1], skip)])
            _prefetch(builder, address)

    return types.void(array, types.int64, types.int64), build


@intrinsic
def prefetch_line(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch(builder, _address(context, builder, signature, arguments))

    return types.void(array, types.int64), build


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _vector(_vector, _vector), build


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _vector(types.float32), lambda context, builder, signature, arguments: _splat(builder, arguments[0])


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *arguments)

    return _vector(_vector, _vector, _vector), build


@intrinsic
def paired(_: Any, low: Any, high: Any) -> Any:
    """Two vectors rounded to bfloat16, in the room of one."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(_I32, LANES)
        low, high = (builder.add(builder.bitcast(one, words), words([0x8000] * LANES)) for one in arguments)
        both = builder.or_(builder.lshr(low, words([16] * LANES)), builder.and_(high, words([-0x10000] * LANES)))
        return builder.bitcast(both, _FLOATS)

    return _vector(_vector, _vector), build


@intrinsic
def multiply_add_pairs(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """For vectors from `paired`: both products of a lane go to its sum. Without the instruction it gives NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if "+avx512bf16" not in context.codegen().magic_tuple()[2]:
            return _FLOATS([float("nan")] * LANES)

        def lanes(first: int, count: int) -> Any:
            return ir.VectorType(_I32, count)(list(range(first, first + count)))

        sums, halves = [], ir.VectorType(_Bfloat(), 2 * _LINE)
        for first in range(0, LANES, _LINE):
            a, b, c = (builder.shuffle_vector(one, one, lanes(first, _LINE)) for one in arguments)
            pairs = builder.bitcast(a, halves), builder.bitcast(b, halves)
            sums.append(_call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", c.type, c, *pairs))
        low, high = (builder.shuffle_vector(*sums[at : at + 2], lanes(0, LANES // 2)) for at in (0, 2))
        return builder.shuffle_vector(low, high, lanes(0, LANES))

    return _vector(_vector, _vector, _vector), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), arguments[0], fastmath=("reassoc",))

    return types.float32(_vector), build


@intrinsic
def lanes_at_least(_: Any, vector: Any, bound: Any) -> Any:
    """One bit for each lane, set where the lane reaches the bound."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">=", arguments[0], _splat(builder, arguments[1])), _I64)

    return types.int64(_vector, types.float32), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), build


@intrinsic
def float_from_bits(_: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return types.float32(types.int32), build
