"""Writes in which NumPy or PyTorch overlooks that it overwrites what it has yet to read.

A plan reads first, as NumPy does in all other cases. So each check here raises TypeError, which
leaves the write to the library.
"""

import math
from typing import Any, NoReturn

import numpy as np

from matfuse._arguments import numpy_dtype
from matfuse._trees import leaves
from matfuse._values import expr, lifting, numbers, windows
from matfuse._values.bounds import Bounds
from matfuse._values.dialects import NUMPY
from matfuse._values.value import as_expr, as_node

_MOST_DISTANCES = 1 << 20

# They write to `out` before they have read all of their operand.
_EARLY_WRITERS = frozenset("argmax argmin nanargmax nanargmin ptp".split())


def check_copy(target: Any, values: Any, *, is_in_order: bool = False) -> None:
    """`target[...] = values`. Along one axis, NumPy buffers only if the strides differ in sign.

    Otherwise it just picks a direction, which is enough for equal strides. With `is_in_order` it
    does neither.
    """
    if target.ndim != 1 or (source := _in_same_array(target, values)) is None:
        return
    (count,) = target.shape
    if count < 2 or source.shape[-1:] != (count,):
        return
    step, pace = _bytes_apart(target), _bytes_apart(source)
    if not (step and pace) or (not is_in_order and (step == pace or step * pace < 0)):
        return
    distances = _distances(target, source)
    if distances is None:
        return _check_apart(target, source, minds_layout=True)
    is_early, is_late = _crossings(distances, step, pace, count)
    is_wrong = is_early if is_in_order else is_early | is_late
    if not np.count_nonzero(is_wrong):
        return
    target._recording.misgivings += 1  # the same nodes may be in doubt at another time
    if not (is_in_order or target._is_in_doubt):
        lowest = distances if step > 0 else distances + (count - 1) * (step - pace)
        is_downwards = (lowest > 0) & (lowest < count * abs(pace))
        is_wrong = np.where(is_downwards == (step > 0), is_late, is_early)
    if np.count_nonzero(is_wrong):
        _refuse(target, minds_layout=not is_in_order)


def check_assignment(target: Any, values: Any) -> None:
    """As `check_copy`, but the values may be a list, whose items are assigned in turn."""
    if not isinstance(values, (list, tuple)):
        return check_copy(target, values)
    first, *rest = leaves(values) or [None]
    if _in_same_array(target, first) is not None and target.ndim > 1 and target.size:
        check_copy(target[(0,) * (target.ndim - 1)], first)
    for item in rest:
        _check_apart(target, item)


def check_mask(target: Any, mask: Any) -> None:
    """For one that NumPy reads as it goes."""
    mask = _in_same_array(target, mask)
    if mask is not None and not is_same_view(target, mask):
        _check_apart(target, mask, minds_layout=True)


def check_out(name: str, target: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """For a call of NumPy's function of that name."""
    operand: Any = args[0] if args else kwargs.get("a", kwargs.get("arrays"))
    if name in _EARLY_WRITERS:
        _check_apart(target, operand)
    elif name in ("round", "around") and as_expr(operand).dtype.kind in "iu":
        check_copy(target, operand)
    elif name in ("concat", "concatenate", "stack"):  # each part is assigned in turn
        parts, axis = list(operand), args[1] if args[1:] else kwargs.get("axis", 0)
        if axis is not None and (first := _in_same_array(target, parts.pop(0))) is not None:
            check_copy(target[: first.size], first)
        for part in parts:
            _check_apart(target, part)


def check_tensors(target: Any, values: Any, *, allows_element: bool = False) -> None:
    """PyTorch buffers nothing. It refuses some overlaps, and overlooks the others."""
    if not (type(target) is type(values) is expr.Expr) or (allows_element and not values.ndim):
        return
    target, source = target._own(), values._own()
    cell, other, recording = target._cell, source._cell, target._recording
    if cell is other:
        overlaps = not is_same_view(target, source) and _may_meet(target, source, may_coincide=True)
    elif overlaps := cell.is_shared and other.is_shared:
        recording.follow_overlapping_writes(cell)
        recording.follow_overlapping_writes(other)
        overlaps = other in recording.overlapping(cell)
    if overlaps:
        raise TypeError("PyTorch may overwrite a part of the source before it reads that")


def is_same_view(view: Any, other: Any) -> bool:
    if type(other) is not expr.Expr or other._cell is not view._cell:
        return False
    return view._extent() == other._extent() and _move_together(view, other)


def _move_together(x: Any, y: Any) -> bool:
    if x._shift is None or y._shift is None:
        return x._shift is y._shift
    return as_node(x._shift) is as_node(y._shift)


def _check_apart(target: Any, values: Any, *, minds_layout: bool = False) -> None:
    source = _in_same_array(target, values)
    if source is not None and _may_meet(target, source):
        _refuse(target, minds_layout=minds_layout)


def _refuse(target: Any, *, minds_layout: bool) -> NoReturn:
    if minds_layout and target._is_in_doubt and not target._recording.trials:
        raise ValueError(
            "assignment: the source overlaps the target, and what NumPy then does depends on an "
            "order in memory that is not kept for an array made from a transposed one. Assign a "
            "`.copy()`."
        )
    raise TypeError("NumPy may overwrite a part of the source before it reads that")


def _in_same_array(target: Any, values: Any) -> Any:
    """The stand-in for `values`, if both are NumPy's and may be views of one array."""
    source = as_expr(values) if isinstance(values, np.ndarray) else values
    if type(source) is not expr.Expr:
        return None
    source = source._own()
    own, other = target._cell, source._cell
    if own is other:
        return source if target._dialect is NUMPY else None
    are_real = own.is_shared and other.is_shared and own.dialect is other.dialect is NUMPY
    return source if are_real and np.may_share_memory(own.array, other.array) else None


def _bytes_apart(x: Any) -> int:
    """The stride of its last axis."""
    return int(x._extent().laid_out[-1] * numpy_dtype(x._cell.dtype).itemsize)


def _offsets_apart(x: Any, y: Any) -> Bounds | None:
    """How far `x` starts after `y` in their one cell, unless that depends on an array."""
    distance = x._extent().offset - y._extent().offset
    fixed = Bounds(distance, distance)
    if _move_together(x, y):
        return fixed
    shifts = [0 if z._shift is None else z._shift for z in (x, y)]
    if not all(map(numbers.is_number, shifts)):
        return None
    return fixed.plus(numbers.bounds_of(shifts[0])).minus(numbers.bounds_of(shifts[1]))


def _may_meet(x: Any, y: Any, *, may_coincide: bool = False) -> bool:
    if x._cell is not y._cell:
        is_fixed = x._shift is y._shift is None
        return not is_fixed or np.shares_memory(lifting.view_of(x), lifting.view_of(y))
    if (bounds := _offsets_apart(x, y)) is None:
        return True
    low, high, _ = bounds.span()
    step = math.gcd(*(factor for _, factor in bounds.terms), not bounds.is_affine) or 1
    parts = [range(low, high + 1, step)]
    if may_coincide and 0 in parts[0] and x._extent()[1:3] == y._extent()[1:3]:
        parts = [range(low, 0, step), range(step, high + 1, step)]
    return any(windows.may_meet(x._extent(), y._extent(), part) for part in parts)


def _distances(x: Any, y: Any) -> Any:
    """All the bytes by which `x` may start after `y`, if they are known and are whole elements."""
    if x._cell is not y._cell or x._cell.strides or x._extent().part or y._extent().part:
        if not (x._shift is y._shift is None and x._cell.is_shared):
            return None
        x, y = map(lifting.view_of, (x, y))
        distance = x.ctypes.data - y.ctypes.data
        is_whole = (
            x.itemsize == y.itemsize == math.gcd(x.itemsize, distance, *x.strides, *y.strides)
        )
        return distance if is_whole else None
    if (bounds := _offsets_apart(x, y)) is None:
        return None
    if bounds.is_affine and not bounds.terms:
        return bounds.low * x.itemsize
    terms = [(bounds.low, bounds.high, 1), *((s.low, s.high, factor) for s, factor in bounds.terms)]
    if math.prod(high - low + 1 for low, high, _ in terms) > _MOST_DISTANCES:
        return None
    axes = (np.arange(low, high + 1) * factor for low, high, factor in terms)
    return sum(np.ix_(*axes)) * x.itemsize


def _crossings(distances: Any, step: int, pace: int, count: int) -> tuple[Any, Any]:
    """Whether `distance + i * step == j * pace` for some `i < j`, and for some `i > j`."""
    unit = math.gcd(step, pace) * (1 if pace > 0 else -1)
    (distances, rest), step, pace = divmod(distances, unit), step // unit, pace // unit
    # The solutions are `i + t * pace` and `j + t * step`, for `t` from `low` to `high`.
    i = -distances % pace * pow(step, -1, pace) % pace
    j = (distances + i * step) // pace
    first, last = (0, count - 1) if step > 0 else (count - 1, 0)
    low = np.maximum(0, -((j - first) // step))
    high = np.minimum((count - 1 - i) // pace, (last - j) // step)
    leads = [j - i + t * (step - pace) for t in (low, high)]
    exists = (rest == 0) & (low <= high)
    return exists & (np.maximum(*leads) > 0), exists & (np.minimum(*leads) < 0)
