"""A small vocabulary for writing vector code that numba kernels can call.

A function marked `emitted` runs once, while its caller is compiled, and its arithmetic writes
LLVM instructions. So a loop over `range` is unrolled, and a list of `Register` is a block of
machine registers; a loop over `span` is a loop at run time. Nothing is left to fast-math: the
order of every sum is written out, and no result depends on where an array lies in memory.
"""

import inspect
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, cast

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _vector_unit() -> tuple[int, int]:
    """Return the float64 lanes in a register of numba's target, and the number of registers."""
    features = getattr(numba.config, "CPU_FEATURES", None)
    if platform.machine().lower() not in {"x86_64", "amd64"}:
        return 2, 32
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    if "+avx512f" in features:
        return 8, 32
    return (4, 16) if "+avx" in features else (2, 16)


LANES, REGISTERS = _vector_unit()
# LLVM splits a wide vector over several registers, whose independent work hides latency.
WIDE = LANES * REGISTERS // 8
CHAINS = 4 * LANES  # Four registers, for long chains of steps that need few others.

_DOUBLE, _INT64, _INT32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_BUILDER: ContextVar[Any] = ContextVar("builder")


class Index:
    """An integer that is known only at run time."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __add__(self, other: "Offset") -> "Index":
        return Index(_BUILDER.get().add(self.value, _integer(other)))

    def __sub__(self, other: "Offset") -> "Index":
        return Index(_BUILDER.get().sub(self.value, _integer(other)))

    def __mul__(self, other: "Offset") -> "Index":
        return Index(_BUILDER.get().mul(self.value, _integer(other)))

    def __floordiv__(self, other: "Offset") -> "Index":
        return Index(_BUILDER.get().udiv(self.value, _integer(other)))

    def __mod__(self, other: int) -> "Index":
        return Index(_BUILDER.get().urem(self.value, _integer(other)))

    __radd__, __rmul__ = __add__, __mul__


Offset = Index | int


class Vector:
    """Some lanes of float64. A vector of one lane, or a float, is spread to fit its partner."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @property
    def value(self) -> Any:
        """The LLVM value."""
        return self._value

    def __add__(self, other: "Operand") -> "Vector":
        return Vector(_BUILDER.get().fadd(*_matched(self, other)))

    def __sub__(self, other: "Operand") -> "Vector":
        return Vector(_BUILDER.get().fsub(*_matched(self, other)))

    def __mul__(self, other: "Operand") -> "Vector":
        return Vector(_BUILDER.get().fmul(*_matched(self, other)))

    def __truediv__(self, other: "Operand") -> "Vector":
        return Vector(_BUILDER.get().fdiv(*_matched(self, other)))

    def sum(self, lanes: int = 1) -> "Vector":
        """Add half to half until so many lanes are left."""
        count = self.value.type.count
        if count == lanes:
            return self
        low = Vector(_pick(self.value, range(count // 2)))
        return (low + Vector(_pick(self.value, range(count // 2, count)))).sum(lanes)

    def bits(self, operation: str, other: "Operand | int") -> "Vector":
        """Apply an LLVM integer operation to the bit patterns; an int is taken as it stands."""
        builder, value = _BUILDER.get(), self.value
        whole = ir.VectorType(_INT64, value.type.count)
        if isinstance(other, int):
            right = ir.Constant(whole, [other] * whole.count)
        else:
            right = builder.bitcast(_spread(other, whole.count), whole)
        result = getattr(builder, operation)(builder.bitcast(value, whole), right)
        return Vector(builder.bitcast(result, value.type))


Operand = Vector | float


class Register(Vector):
    """A vector that can change inside a `span`."""

    def __init__(self, initial: Operand, lanes: int) -> None:
        self._lanes = lanes
        self._slot = cgutils.alloca_once(_BUILDER.get(), ir.VectorType(_DOUBLE, lanes))
        self.set(initial)

    @property
    def value(self) -> Any:
        """The LLVM value at this point of the code."""
        return _BUILDER.get().load(self._slot)

    def set(self, value: Operand) -> None:
        """Replace the contents."""
        _BUILDER.get().store(_spread(value, self._lanes), self._slot)

    def add_product(self, left: Operand, right: Operand) -> None:
        """Add left * right to the contents."""
        self.set(fma(left, right, self))


class Memory:
    """A C-ordered float64 array, addressed as if it were flat. Bounds are the caller's duty."""

    def __init__(self, array: Any) -> None:
        self._data = array.data
        self.shape = [Index(n) for n in cgutils.unpack_tuple(_BUILDER.get(), array.shape)]

    def __getitem__(self, offset: Offset) -> Vector:
        return self.load(offset, 1)

    def load(self, offset: Offset, lanes: int) -> Vector:
        """Read consecutive values."""
        return Vector(_BUILDER.get().load(self._address(offset, lanes), align=8))

    def store(self, offset: Offset, vector: Vector) -> None:
        """Write consecutive values."""
        value = vector.value
        _BUILDER.get().store(value, self._address(offset, value.type.count), align=8)

    def prefetch(self, offset: Offset) -> None:
        """Ask for a cache line. This one address may lie outside the array."""
        builder, byte = _BUILDER.get(), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(self._data, [_integer(offset)]), byte)
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])

    def _address(self, offset: Offset, lanes: int) -> Any:
        """Point at a vector."""
        builder = _BUILDER.get()
        first = builder.gep(self._data, [_integer(offset)], inbounds=True)
        return builder.bitcast(first, ir.VectorType(_DOUBLE, lanes).as_pointer())


class Indices:
    """A C-ordered int64 array, addressed as if it were flat."""

    def __init__(self, array: Any) -> None:
        self._data = array.data
        self.shape = [Index(n) for n in cgutils.unpack_tuple(_BUILDER.get(), array.shape)]

    def __getitem__(self, offset: Offset) -> Index:
        builder = _BUILDER.get()
        return Index(builder.load(builder.gep(self._data, [_integer(offset)], inbounds=True)))


def fma(left: Operand, right: Operand, addend: Operand) -> Vector:
    """Return left * right + addend, in one instruction where the processor has one."""
    builder, values = _BUILDER.get(), _matched(left, right, addend)
    kind = values[0].type
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.v{kind.count}f64"
    )
    return Vector(builder.call(function, values))


def if_less(left: Operand, right: Operand, then: Operand, otherwise: Operand) -> Vector:
    """Choose lane by lane. A comparison with NaN gives `otherwise`."""
    builder, (a, b, yes, no) = _BUILDER.get(), _matched(left, right, then, otherwise)
    return Vector(builder.select(builder.fcmp_ordered("<", a, b), yes, no))


def span(start: Offset, stop: Offset, step: int = 1) -> Iterator[Index]:
    """Loop at run time. The body is written once, and must not `break`."""
    bounds = map(_integer, (start, stop, step))
    with cgutils.for_range_slice(_BUILDER.get(), *bounds) as (index, _):
        yield Index(index)


def branches(index: Index, values: Iterable[int]) -> Iterator[int]:
    """Write the body once for each value, to be run only if `index` has that value."""
    builder = _BUILDER.get()
    for value in values:
        with builder.if_then(builder.icmp_signed("==", index.value, _integer(value))):
            yield value


def either(index: Index, value: int) -> Iterator[bool]:
    """Write the body twice: with True for when `index` has the value, and with False."""
    builder = _BUILDER.get()
    with builder.if_else(builder.icmp_signed("==", index.value, _integer(value))) as blocks:
        for answer, block in zip((True, False), blocks, strict=True):
            with block:
                yield answer


def known(index: Index, values: Sequence[int]) -> Iterator[Offset]:
    """Write the body with each value in the place of `index`, and once more for any other."""
    if not values:
        yield index
        return
    for is_first in either(index, values[0]):
        yield from values[:1] if is_first else known(index, values[1:])


def emitted(function: Callable[..., Vector | None]) -> Callable[..., Any]:
    """Let kernels call `function`: its arguments arrive as instances of this module's classes."""
    signature = inspect.signature(function)
    returns = types.void if signature.return_annotation is None else types.float64

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        token = _BUILDER.set(builder)
        try:
            parts = zip(call.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
            result = function(*(_argument(context, kind, value) for kind, value in parts))
        finally:
            _BUILDER.reset(token)
        if result is None:
            return context.get_dummy_value()
        return builder.extract_element(result.value, _INT32(0))

    def declare(_context: Any, *arguments: Any) -> Any:
        return returns(types.StarArgTuple.from_types(arguments)), generate

    declare.__name__, declare.__doc__ = function.__name__, function.__doc__
    return cast(Callable[..., Any], intrinsic(declare))


def _argument(context: Any, kind: Any, value: Any) -> Memory | Indices | Index | Vector:
    """Wrap one argument of an emitted function."""
    builder = _BUILDER.get()
    if isinstance(kind, types.Integer):
        return Index(context.cast(builder, value, kind, types.int64))
    if not isinstance(kind, types.Array):
        number = context.cast(builder, value, kind, types.float64)
        return Vector(builder.insert_element(_spread(0.0, 1), number, _INT32(0)))
    wrapper = {types.float64: Memory, types.int64: Indices}.get(kind.dtype)
    if kind.layout != "C" or wrapper is None:
        raise TypeError(f"Vector code needs a C-ordered array of float64 or int64, not {kind}.")
    return cast(Memory | Indices, wrapper(context.make_array(kind)(context, builder, value)))


def _integer(offset: Offset) -> Any:
    """Return the LLVM value of an integer."""
    return offset.value if isinstance(offset, Index) else _INT64(offset)


def _pick(value: Any, lanes: Iterable[int]) -> Any:
    """Return the LLVM vector made of the given lanes of another."""
    chosen = list(lanes)
    mask = ir.Constant(ir.VectorType(_INT32, len(chosen)), chosen)
    return _BUILDER.get().shuffle_vector(value, value, mask)


def _spread(operand: Operand, lanes: int) -> Any:
    """Return the LLVM value of an operand, at the given width."""
    if not isinstance(operand, Vector):
        return ir.Constant(ir.VectorType(_DOUBLE, lanes), [float(operand)] * lanes)
    value = operand.value
    return _pick(value, [0] * lanes) if value.type.count == 1 < lanes else value


def _matched(*operands: Operand) -> list[Any]:
    """Return the LLVM values of operands, all at the width of the widest."""
    lanes = max(each.value.type.count for each in operands if isinstance(each, Vector))
    return [_spread(each, lanes) for each in operands]
