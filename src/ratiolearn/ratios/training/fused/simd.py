"""A float32 vector type for numba, so that the kernels keep their sums in registers.

On matrices as small as ours BLAS spends half of its time repacking them, and it cannot apply an
activation on the way out. These types lower to LLVM vectors, which compile for any CPU.

Vectors take + − * / with vectors or numbers. Loads and stores run along the last axis of a 2-D
array and check no bounds: make the array with `buffer`. Numba's cache watches only the file that a
kernel is defined in, so delete ``__pycache__`` after editing anything that a kernel imports.
"""

import itertools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Floats = NDArray[np.float32]

REGISTER = 16 if binding.get_host_cpu_features().get("avx512f") else 8
# Two registers at a time give the multipliers enough independent work.
LANES = 2 * REGISTER
# A matrix product keeps four sums of this length, which fill half of the registers. Its last
# vector may run LANES past the padding, into the room that `buffer` leaves.
TILE = 2 * LANES if REGISTER == 16 else LANES

helper = njit(error_model="numpy", forceinline=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, and cached beside the source or else in the user's cache folder."""
    compile_with = partial(njit, function, nogil=True, error_model="numpy")
    try:
        return compile_with(cache=True)
    except RuntimeError:  # numba can write to neither, so each process compiles anew
        return compile_with(cache=False)


def padded(n_columns: int) -> int:
    """The number of columns that whole vectors cover."""
    return -(-n_columns // LANES) * LANES


def buffer(n_rows: int, n_columns: int) -> Floats:
    """Zeros aligned to cache lines, with room for a vector to start in any of the columns.

    Rows are an odd number of cache lines long, so that a column spreads over all cache sets.
    """
    stride = 16 * ((padded(n_columns) + LANES) // 16 | 1)
    memory = np.zeros(n_rows * stride + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + n_rows * stride].reshape(n_rows, stride)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _llvm(vector.lanes))


def _llvm(lanes: int, element: Any = ir.FloatType()) -> Any:  # noqa: B008
    return ir.VectorType(element, lanes)


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_llvm(lanes)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _llvm(lanes, ir.IntType(32))(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    indices = [context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(pointer, _llvm(lanes).as_pointer())


def _is_buffer(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, row: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, lanes), align=4)

        return (Vector(lanes)(array, row, column), emit) if _is_buffer(array) else None

    return load


def _filler(lanes: int) -> Any:
    @intrinsic
    def fill(_: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _broadcast(context, builder, args[0], number, lanes)

        return Vector(lanes)(number), emit

    return fill


load, load_register, load_tile = map(_loader, (LANES, REGISTER, TILE))
fill, fill_register, fill_tile = map(_filler, (LANES, REGISTER, TILE))


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args, vector.lanes), align=4)

    return (types.void(array, row, column, vector), emit) if _is_buffer(array) else None


@intrinsic
def at(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column], without the test for negative indices that would slow an inner loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _address(context, builder, signature, args, 1)
        return builder.load(builder.bitcast(pointer, ir.FloatType().as_pointer()))

    return (types.float32(array, row, column), emit) if array.dtype == types.float32 else None


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to bring array[row, column] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(_address(context, builder, signature, args, 1), cgutils.voidptr_t)
        read, locality, data = (cgutils.int32_t(flag) for flag in (0, 2, 1))
        shape = ir.FunctionType(ir.VoidType(), [pointer.type] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, read, locality, data])

    return types.void(array, row, column), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f32"
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), args[0].type])
        reduce = cgutils.get_or_insert_function(builder.module, shape, name)
        return builder.call(reduce, [ir.FloatType()(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(vector), emit


@intrinsic
def greatest(_: Any, vector: Any) -> Any:
    """The largest of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{vector.lanes}f32"
        shape = ir.FunctionType(ir.FloatType(), [args[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)

    return types.float32(vector), emit


@intrinsic
def lane_numbers(_: Any) -> Any:
    return Vector(LANES)(), lambda *_: _llvm(LANES)([float(k) for k in range(LANES)])


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> Any:
    """Make ``function`` act on each lane of its vector arguments; numbers are broadcast."""

    def result(*kinds: Any) -> Any:
        vectors = {kind for kind in kinds if isinstance(kind, Vector)}
        return vectors.pop() if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type.lanes
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

    typers = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])
    for kinds in itertools.product((Vector, types.Number), repeat=arity):
        if Vector in kinds:
            lower_builtin(function, *kinds)(lower)
    return function


def _operation(arity: int, emit: Callable[..., Any]) -> Any:
    def compiled_only(*args: Any) -> Any:
        raise TypeError("Vector operations exist only inside a kernel.")

    return _lanewise(compiled_only, arity, emit)


def _call(builder: Any, name: str, *args: Any) -> Any:
    shape = ir.FunctionType(args[0].type, [arg.type for arg in args])
    name = f"llvm.{name}.v{args[0].type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-adds and nothing else: NaN and infinity still propagate.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _constant(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = _call(builder, "fmuladd", value, x, _constant(x, coefficient))
    return value


def _where_positive(builder: Any, test: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _constant(test, 0.0)), a, b)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _exp(builder: Any, x: Any) -> Any:
    """2^k times a Taylor series, for x < 88. It stops at exp(−60), clear of slow subnormals."""
    x = _maximum(builder, _constant(x, -60.0), x)
    k = _call(builder, "rint", builder.fmul(x, _constant(x, 1 / math.log(2))))
    rest = _call(builder, "fmuladd", k, _constant(x, -math.log(2)), x)
    integer = builder.fptosi(k, _llvm(x.type.count, ir.IntType(32)))
    power = builder.shl(builder.add(integer, _constant(integer, 127)), _constant(integer, 23))
    series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(8)])
    return builder.fmul(series, builder.bitcast(power, x.type))


def _log1p(builder: Any, x: Any) -> Any:
    """log(1 + x) for x ≥ 0: take out a power of two, then the series of 2 artanh."""
    one = _constant(x, 1.0)
    bits = builder.bitcast(builder.fadd(one, x), _llvm(x.type.count, ir.IntType(32)))
    root_half = int(np.float32(0.5**0.5).view(np.int32))
    k = builder.ashr(builder.sub(bits, _constant(bits, root_half)), _constant(bits, 23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(k, _constant(bits, 23))), x.type)
    power = builder.sitofp(k, x.type)
    excess = _where_positive(builder, power, builder.fsub(mantissa, one), x)
    z = builder.fdiv(excess, builder.fadd(excess, _constant(x, 2.0)))
    # The floor keeps the square of a tiny z from becoming subnormal.
    floored = _maximum(builder, _call(builder, "fabs", z), _constant(x, 1e-10))
    series = _polynomial(builder, builder.fmul(floored, floored), [2 / n for n in (1, 3, 5, 7, 9)])
    return _call(builder, "fmuladd", power, _constant(x, math.log(2)), builder.fmul(z, series))


for _operators, _instruction in [
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
]:
    for _operator in _operators:
        _lanewise(_operator, 2, _arithmetic(_instruction))
_lanewise(operator.neg, 1, lambda builder, x: builder.fneg(x))

absolute = _operation(1, lambda builder, x: _call(builder, "fabs", x))
sqrt = _operation(1, lambda builder, x: _call(builder, "sqrt", x))
exp = _operation(1, _exp)
log1p = _operation(1, _log1p)
maximum = _operation(2, _maximum)
where_positive = _operation(3, _where_positive)


@helper
def sign(x: Any) -> Any:
    return where_positive(x, 1, where_positive(-x, -1, 0))


@helper
def first_lanes(count: int, x: Any, otherwise: Any) -> Any:
    """x in the first ``count`` lanes. It masks the padding at the end of a row."""
    return where_positive(count - lane_numbers(), x, otherwise)


@helper
def add_to(array: Floats, row: int, column: int, x: Any) -> None:
    store(array, row, column, load(array, row, column) + x)
