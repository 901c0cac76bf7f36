"""Python's own ints, floats and bools, where they change with the step of a rolled loop.

They keep Python's rules. Whatever their bounds cannot show to be the same, such as an int that may
pass 64 bits, raises TypeError, which ends with the loop being unrolled. A float may also be NumPy's
`float64`, whose comparisons give NumPy's bool.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._python import handlers
from matfuse._tracing import build, current, literal
from matfuse._values import courses, expr, foreign, operations
from matfuse._values.bounds import ANY_FLOAT, Bounds, over_corners
from matfuse._values.value import as_node
from matfuse._values.windows import Window

_INT64 = -(2**63), 2**63 - 1
_LARGEST_EXPONENT = math.log(sys.float_info.max)
_ORDERINGS = {"less", "less_equal", "greater", "greater_equal"}
_DIVISIONS = {"divide", "floor_divide", "remainder"}
_LOGICAL = {"bitwise_and", "bitwise_or", "bitwise_xor"}
_PLAIN = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod,
    "pow": operator.pow, "bitwise_and": operator.and_, "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor, "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift, "less": operator.lt, "less_equal": operator.le,
    "greater": operator.gt, "greater_equal": operator.ge, "equal": operator.eq,
    "not_equal": operator.ne,
}  # fmt: skip


def is_number(value: Any) -> bool:
    return type(value) in (int, float, bool, np.float64, Number)


def kind_of(value: Any) -> type:
    if type(value) is not Number:
        return float if isinstance(value, float) else type(value)
    return {"bool": bool, "int64": int, "float64": float}[value._cell.dtype]


def is_numpys(value: Any) -> bool:
    return value._is_numpys if type(value) is Number else type(value) is np.float64


def type_of(value: Any) -> Any:
    """What the plain function has in its place."""
    return np.dtype(kind_of(value)).type if is_numpys(value) else kind_of(value)


def _as_array(x: Any) -> Any:
    return expr.Expr(x._read()) if type(x) is Number else x


def _has_other_rules(name: str, x: Any, y: Any) -> bool:
    """Whether NumPy's numbers differ from Python's here."""
    if any(is_numpys(z) and kind_of(z) is bool for z in (x, y)):
        return not (name in _LOGICAL and kind_of(x) is kind_of(y) is bool)
    if name == "pow":
        return not bounds_of(x).span().low > 0
    return name in _DIVISIONS and bounds_of(y).may_be_zero()


def bounds_of(value: Any) -> Bounds:
    return value._bounds.at_present() if type(value) is Number else Bounds(value, value)


def simplified(value: Any) -> Any:
    return value._simplified() if type(value) is Number else value


def _operator(name: str, word: str, reflected: bool = False) -> Callable[..., Any]:
    of_arrays = getattr(expr.Expr, f"__{word}__")
    plain = _PLAIN[name]

    def traced(x: Any, y: Any) -> Any:
        return (
            _compare(name, x, y) if name in _ORDERINGS or "equal" in name else _compute(name, x, y)
        )

    def method(x: Any, y: Any) -> Any:
        x, y = map(simplified, (y, x) if reflected else (x, y))
        if type(x) is not Number and type(y) is not Number:
            return plain(x, y)
        if complex in (type(x), type(y)):
            return _with_complex(of_arrays, plain, x, y)
        if not (is_number(x) and is_number(y)):
            return of_arrays(x, y)
        has_numpys = is_numpys(x) or is_numpys(y)
        if has_numpys and _has_other_rules(name, x, y):
            return of_arrays(_as_array(x), _as_array(y))
        result = operations.attempt(traced, plain, (x, y), {})
        if has_numpys and type(result) is Number:
            result._is_numpys = True
        # NumPy neither raises on a zero divisor, nor rounds a power as Python does.
        is_exact = name != "pow" and not (name in _DIVISIONS and type(y) is Number)
        return _following(result, plain, x, y) if is_exact else result

    return method


def _with_complex(of_arrays: Callable[..., Any], plain: Callable[..., Any], x: Any, y: Any) -> Any:
    """No `Number` is complex. An untyped array does for one, for as long as its loop runs."""
    recording = current.recording
    if not (recording and recording.trials):
        return foreign.call(plain, (x, y), {})
    for trial in recording.trials:
        trial.has_complex = True
    return of_arrays(x, y)


def _following(result: Any, function: Callable[..., Any], *operands: Any) -> Any:
    if type(result) is Number and all(map(_fits_a_float, operands)):
        parts = (x._course if type(x) is Number else x for x in operands)
        result._course = courses.joined(function, *parts)
    return result


def _fits_a_float(x: Any) -> bool:
    return kind_of(x) is not int or bounds_of(x).within(-(2**53), 2**53)


def _arithmetic(name: str, word: str) -> tuple[Callable[..., Any], ...]:
    forward = _operator(name, word)
    return forward, _operator(name, word, reflected=True), forward


class Number(expr.Expr):
    __slots__ = ("_bounds", "_course", "_is_numpys")

    def __init__(self, node: _core.Node, bounds: Bounds) -> None:
        super().__init__(node)
        self._bounds, self._cell.is_number = bounds, True
        self._course: courses.Course | None = None
        self._is_numpys = False

    @property
    def _is_scalar(self) -> bool:
        return True

    def _simplified(self) -> Any:
        """The Python number, if that is known without a break."""
        bounds, cell = self._bounds.at_present(), self._cell
        if cell.dtype == "int64" and bounds.is_affine and not bounds.terms:
            return bounds.low
        is_at_hand = not cell.is_dirty and isinstance(cell.array, np.ndarray)
        return type_of(self)(cell.array.item()) if is_at_hand else self

    def _require_fit(self, dtype: np.dtype[Any]) -> None:
        if dtype.kind in "iu" and kind_of(self) is int:
            limits = np.iinfo(dtype)
            if not self._bounds.within(limits.min, limits.max):
                raise TypeError(f"a counter may not fit in {dtype}")

    __add__, __radd__, __iadd__ = _arithmetic("add", "add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract", "sub")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply", "mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide", "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide", "floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder", "mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow", "pow")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and", "and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or", "or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor", "xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("bitwise_left_shift", "lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("bitwise_right_shift", "rshift")
    __lt__ = _operator("less", "lt")
    __le__ = _operator("less_equal", "le")
    __gt__ = _operator("greater", "gt")
    __ge__ = _operator("greater_equal", "ge")
    __eq__ = _operator("equal", "eq")
    __ne__ = _operator("not_equal", "ne")
    __hash__ = expr.Expr.__hash__

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self * 1

    def __invert__(self) -> Any:
        return (True if self._is_numpys else -1) ^ self

    def __abs__(self) -> Any:
        span = bounds_of(self).span()
        if kind_of(self) is not float and span.low >= 0:
            return +self
        bounds = Bounds(max(span.low, -span.high, 0), max(-span.low, span.high))
        result = operations.attempt(lambda x: _applied("abs", bounds, +x), abs, (self,), {})
        if type(result) is Number:
            result._is_numpys = self._is_numpys
        return _following(result, abs, self)

    def __bool__(self) -> bool:
        if not bounds_of(self).may_be_zero():
            return True
        if self._course and not self._course.counter.has_ended:
            return courses.decided(self._course)
        return bool(super().__bool__())


def moved(x: Any, by: Any) -> Any:
    """`x + by`, where another value of `by` is to compile nothing."""
    if type(x) is not Number or type(by) is not int or not _fits_a_float(by):
        return x + by
    offset = build(_core.weakened, current.recording.float_node(float(by)), "int64")
    result = _applied("add", bounds_of(x).plus(bounds_of(by)), x, Number(offset, bounds_of(by)))
    return _following(result, operator.add, x, by)


def _applied(name: str, bounds: Bounds, *operands: Any) -> Any:
    nodes = [_widened(x) for x in operands]
    node = build(_core.unary if len(nodes) == 1 else _core.binary, name, *nodes)
    if node.dtype == "int64" and not bounds.within(*_INT64):
        raise TypeError("an int may not fit in 64 bits")
    return Number(node, bounds)._simplified()


def _widened(x: Any) -> _core.Node:
    if kind_of(x) is not bool:
        return as_node(x)
    return build(_core.weakened, as_node(x), "int64") if type(x) is Number else literal(int(x))


def _compare(name: str, x: Any, y: Any) -> Any:
    plain = _PLAIN[name]
    if float not in (kind_of(x), kind_of(y)):  # a float may be NaN
        low, high, _ = bounds_of(x).minus(bounds_of(y)).span()
        is_decided = name in _ORDERINGS or low == high or not low <= 0 <= high
        if is_decided and plain(low, 0) == plain(high, 0):
            return plain(low, 0)
    return Number(build(_core.binary, name, _widened(x), _widened(y)), Bounds(0, 1))


def _compute(name: str, x: Any, y: Any) -> Any:
    a, b = bounds_of(x), bounds_of(y)
    kinds = {kind_of(x), kind_of(y)}
    if name.startswith("bitwise"):
        return _bitwise(name, x, y, kinds)
    if name in _DIVISIONS and b.may_be_zero():
        if b.is_affine:
            raise TypeError("a divisor may be zero")
        y = _required(y, y != 0, "division by zero", _core.checked_divisor)
        if name == "divide" or float in kinds:
            return _applied(name, ANY_FLOAT, x, y)
        largest = max(map(abs, (a if name == "floor_divide" else b).span()[:2]))
        return _applied(name, Bounds(-largest, largest), x, y)
    if name == "remainder":
        low, high, _ = b.span()
        gap = int(float not in kinds)
        return _applied(name, Bounds(0, high - gap) if low > 0 else Bounds(low + gap, 0), x, y)
    if name == "pow":
        return _power(x, y)
    if float not in kinds:
        if name in ("add", "subtract"):
            return _applied(name, a.plus(b) if name == "add" else a.minus(b), x, y)
        if name == "multiply" and (type(x) is int or type(y) is int):
            return _applied(name, b.times(x) if type(x) is int else a.times(y), x, y)
    return _applied(name, over_corners(_PLAIN[name], a, b), x, y)


def _bitwise(name: str, x: Any, y: Any, kinds: set[type]) -> Any:
    a, b = bounds_of(x).span(), bounds_of(y).span()
    if float in kinds or ("shift" in name and not b.within(0, 63)):
        raise TypeError("the bits of a float, or a shift that may be out of range")
    if "shift" in name:
        return _applied(name, over_corners(_PLAIN[name], a, b), x, y)
    if kinds == {bool}:
        return Number(build(_core.binary, name, as_node(x), as_node(y)), Bounds(0, 1))
    if name == "bitwise_and" and max(a.low, b.low) >= 0:
        return _applied(name, Bounds(0, min(s.high for s in (a, b) if s.low >= 0)), x, y)
    limit = 1 << max(int(end).bit_length() for end in (*a[:2], *b[:2]))
    return _applied(name, Bounds(0 if min(a.low, b.low) >= 0 else -limit, limit - 1), x, y)


def _power(x: Any, y: Any) -> Any:
    base, exponent = bounds_of(x).span(), bounds_of(y).span()
    is_real = float in (kind_of(x), kind_of(y)) or exponent.high < 0
    if is_real and base.low > 0:
        return _applied("pow", over_corners(math.pow, base, exponent), x * 1.0, y)
    is_whole = kind_of(y) is not float or (type(y) is float and y.is_integer())
    if exponent.low < 0 or not (is_whole or base.low >= 0):
        raise TypeError("a power may be complex, or may divide by zero")
    if is_real:
        return _applied("pow", ANY_FLOAT, x, y)
    largest = max(-base.low, base.high, 1) ** min(exponent.high, 64)
    return _applied("pow", Bounds(0 if base.low >= 0 else -largest, largest), x, y)


def _required(x: Any, holds: Any, message: str, check: Callable[..., Any] = _core.checked) -> Any:
    node = build(check, as_node(x), as_node(holds), f"{message}, in a step of a loop.")
    return Number(node, x._bounds)


def from_math(name: str, x: Any) -> Any:
    """`math`'s function of that name, or `float`, of a number or an array's element."""
    if type(x) is not Number:
        wide = build(_core.astype, as_node(x), "float64")
        x = Number(build(_core.weakened, wide, "float64"), ANY_FLOAT)
    span = bounds_of(x).span()
    if x._is_numpys:
        course, x = x._course, Number(_widened(x), x._bounds)
        x._course = course
    x = x * 1.0
    if name == "float":
        return x
    if name in ("sqrt", "log") and not (span.low > 0 or (span.low == 0 and name == "sqrt")):
        x = _required(x, (x != x) | (x >= 0 if name == "sqrt" else x > 0), "math domain error")
    if name == "exp" and span.high > _LARGEST_EXPONENT:
        x = _required(x, (x != x) | (x <= _LARGEST_EXPONENT) | (x == math.inf), "math range error")
    bounds = Bounds(-1, 1) if name in ("sin", "cos") else over_corners(getattr(math, name), span)
    return _applied(name, bounds, x)


def extreme(plain: Callable[..., Any], x: Any, y: Any) -> Any:
    """Python's `min` or `max` of two numbers of one kind."""
    takes_y = y < x if plain is min else y > x
    if type(takes_y) is bool:
        return y if takes_y else x
    node = build(_core.where, as_node(takes_y), as_node(y), as_node(x))
    node = build(_core.weakened, node, node.dtype)
    result = Number(node, over_corners(plain, bounds_of(x), bounds_of(y)))
    result._is_numpys = is_numpys(x) or is_numpys(y)
    return result


def position_in(index: Any, axis: int, size: int) -> Any:
    """An index with no axes, from 0 to `size` - 1."""
    if type(index) is Number:
        if index._bounds.within(0, size - 1):
            return index
        if index._bounds.within(-size, -1):
            return index + size
        if index._bounds.within(-size, size - 1):
            return index % size
        if index._bounds.is_affine:
            raise TypeError("a step's index is out of range")
    return expr.Expr(in_range(index, axis, size))


def in_range(indices: Any, axis: int, size: int) -> _core.Node:
    if handlers.awaits_index_error():
        raise TypeError(handlers.AWAITED)
    return build(_core.in_range, as_node(indices), axis, size)  # type: ignore[no-any-return]


def slice_in(part: slice, size: int) -> tuple[Any, slice]:
    """A slice of a fixed length that moves: where it starts, and the same slice from 0."""
    step = 1 if part.step is None else operator.index(part.step)
    length = None if part.start is None or part.stop is None else part.stop - part.start
    if type(length) is not int or length * step < 0 or step == 0:
        raise TypeError("the length of a slice changes from step to step")
    lowest = part.start if step > 0 else part.stop
    if not bounds_of(lowest).within(0, size - abs(length) - (step < 0)):
        raise TypeError("a slice may reach past its axis")
    return lowest, slice(0, length, step) if step > 0 else slice(-length, 0, step)


def read_shifted(node: _core.Node, window: Window, shift: Any) -> Any:
    """What a loop reads at its counter, of an array that it does not change, it takes as slices."""
    offset, shape, strides = window[:3]
    bounds = bounds_of(shift) if type(shift) is Number else ANY_FLOAT
    loops = [symbol.loop for symbol, _ in bounds.terms]
    if not bounds.is_affine or not all(loop and node.innermost < loop.scope for loop in loops):
        return build(_core.extract, node, offset, shape, strides, as_node(shift))
    terms = sorted(bounds.terms, key=lambda term: term[0].loop.scope)
    counts = [symbol.loop.count for symbol, _ in terms]
    steps = [factor for _, factor in terms]
    node = build(
        _core.extract, node, offset + bounds.low, (*counts, *shape), (*steps, *strides), None
    )
    for symbol, _ in terms:
        node = symbol.loop.slice_of(node)
    return node
