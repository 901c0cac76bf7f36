"""`x[key]` and `x[key] = values`, by NumPy's rules."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from matfuse import _core
from matfuse._arguments import index
from matfuse._tracing import build, literal
from matfuse._values import expr, lifting, numbers, operations, overlaps, selections, windows
from matfuse._values.dialects import NUMPY
from matfuse._values.value import Value, as_expr, as_node

_STATIC_BOUNDS = {int, type(None)}


class _Picked(NamedTuple):
    """An array among the subscripts."""

    indices: Any
    axis: int  # of the view that the other subscripts make
    source: int  # of the array that is indexed


class _Key(NamedTuple):
    view: Any  # with the whole of each axis that an array picks from
    picks: list[_Picked]
    are_adjacent: bool  # the arrays and ints, whose axes otherwise go first in the result
    is_element: bool


def _is_static(item: Any) -> bool:
    if type(item) is slice:
        return {type(item.start), type(item.stop), type(item.step)} <= _STATIC_BOUNDS
    return type(item) is int or item is None or item is ...


def _subscripts(key: Any) -> list[Any]:
    items = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, (bool, np.bool_)):
            raise TypeError("a subscript is True or False")
        if isinstance(item, slice):
            item = slice(*map(_position, (item.start, item.stop, item.step)))
        elif isinstance(item, (int, np.integer, numbers.Number)):
            item = _position(item)
        elif item is not None and item is not ...:
            item = as_expr(np.array([], int) if isinstance(item, list) and not item else item)
            if item.dtype.kind not in "biu" or (item.dtype == bool and item.ndim == 0):
                raise TypeError(f"a subscript is an array of {item.dtype}")
        items.append(item)
    return items


def _position(item: Any) -> Any:
    if type(item) is numbers.Number and item.dtype.kind == "i":
        return item._simplified()
    return None if item is None else index(item)


def _axes_used(item: Any) -> int:
    if isinstance(item, Value) and item.dtype == bool:
        return item.ndim
    return int(item is not None and item is not ...)


def _viewed(x: Any, items: list[Any]) -> Any:
    plain = [(i.start, i.stop, i.step) if type(i) is slice else i for i in items]
    try:
        return x._view(windows.subscript, *plain)
    except (IndexError, ValueError):
        x._read().index(tuple(items))  # for its message
        raise


def parse(x: Any, key: Any) -> _Key:
    items = list(key) if type(key) is tuple else [key]
    if all(map(_is_static, items)):
        view = _viewed(x, items)
        return _Key(view, [], True, not view.shape and ... not in items)

    items = _subscripts(key)
    spare = x.ndim - sum(map(_axes_used, items))
    if spare < 0:
        raise IndexError(f"index: too many indices for an array of shape {x.shape}.")
    strides, shift = x._extent().strides, x._shift
    basic: list[Any] = []
    picks = []
    source = axis = 0
    for item in items:
        used = spare if item is ... else _axes_used(item)
        moves = None
        if isinstance(item, Value) and item.ndim > 0:
            picks.append(_Picked(item, axis, source))
            basic += [slice(None)] * used
            axis += used
        elif isinstance(item, Value):
            moves = numbers.position_in(item, source, x.shape[source])
            basic.append(0)
        else:
            if type(item) is slice and not _is_static(item):
                moves, item = numbers.slice_in(item, x.shape[source])
            basic.append(item)
            axis += used if item is ... else int(type(item) is not int)
        if moves is not None:
            shift = moves * strides[source] + (0 if shift is None else shift)
        source += used

    view = _viewed(x, basic)
    if type(shift) is int:
        view._window, shift = view._window._replace(offset=view._window.offset + shift), None
    view._shift = shift
    advanced = [i for i, item in enumerate(items) if isinstance(item, (int, Value))]
    are_adjacent = not advanced or advanced[-1] - advanced[0] < len(advanced)
    return _Key(view, picks, are_adjacent, not view.shape and not any(i is ... for i in items))


def _mask_in(key: _Key) -> _Picked | None:
    masks = [pick for pick in key.picks if pick.indices.dtype == bool]
    if masks and (len(key.picks) > 1 or not (key.are_adjacent or masks[0].axis == 0)):
        raise TypeError("a mask stands beside other arrays or ints in a subscript")
    return masks[0] if masks else None


def checked(indices: Any, axis: int, size: int, op: str = "index") -> tuple[_core.Node, bool]:
    """int64 indices from 0 to `size` - 1, and whether two of them may be equal."""
    cell = indices._cell
    if not (cell.is_constant and cell.dialect is NUMPY):
        return numbers.in_range(indices, axis, size), True
    values = lifting.view_of(indices)
    if (wrong := values[(values < -size) | (values >= size)]).size:
        raise IndexError(
            f"{op}: index {wrong[0]} is out of range for axis {axis}, whose size is {size}."
        )
    values = values.astype(np.int64) % max(size, 1)
    node = lifting.lift(np.asarray(values), is_constant=True)._read()
    # The planner sees from this that the GPU has no error to report.
    node = build(_core.clip, node, literal(0), literal(max(size - 1, 0)))
    return node, np.unique(values).size < values.size


def _gathered(key: _Key) -> tuple[Any, _core.Node, bool]:
    """A view of the result's shape, the shift of each of its elements, and whether any coincide."""
    window = key.view._window
    try:
        common = np.broadcast_shapes(*(pick.indices.shape for pick in key.picks))
    except ValueError:
        shapes = " and ".join(str(pick.indices.shape) for pick in key.picks)
        raise IndexError(f"index: arrays of shapes {shapes} do not broadcast together.") from None
    rest = [a for a in range(len(window.shape)) if a not in {pick.axis for pick in key.picks}]
    first = key.picks[0].axis if key.are_adjacent else 0

    shift: Any = 0
    repeats = True
    for indices, axis, source in key.picks:
        node, may_repeat = checked(indices, source, window.shape[axis])
        repeats &= may_repeat or math.prod(indices.shape) < math.prod(common)
        node = build(_core.reshape, node, (*node.shape, *[1] * (len(rest) - first)))
        shift = expr.Expr(node) * window.strides[axis] + shift

    def arranged(own: tuple[int, ...], inserted: tuple[int, ...]) -> tuple[int, ...]:
        kept = [own[axis] for axis in rest]
        return (*kept[:first], *inserted, *kept[first:])

    shape, strides = arranged(window.shape, common), arranged(window.strides, (0,) * len(common))
    if len(shape) > windows.MOST_AXES:
        raise TypeError(f"the result would have {len(shape)} axes")
    region = window._replace(shape=shape, strides=strides, laid_out=strides)
    return expr.Expr._of(key.view._cell, region, key.view._shift), as_node(shift), repeats


def _has_array(subscripts: Any) -> bool:
    """One with no axes picks as an int does, but gives a copy."""
    items = subscripts if isinstance(subscripts, tuple) else (subscripts,)
    return any(
        isinstance(x, np.ndarray) or (type(x) is expr.Expr and not x._is_scalar) for x in items
    )


def get(x: Any, subscripts: Any) -> Any:
    key = parse(x._own(), subscripts)
    view = key.view
    if not key.picks:
        if not key.is_element and view._shift is None:
            return view
        is_numpys = view._dialect.has_scalars or view._cell.is_on_host
        if is_numpys and not key.is_element and _has_array(subscripts):
            return view._copy()
        return expr.Expr(view._read()) if key.is_element and is_numpys else view
    if mask := _mask_in(key):
        return selections.select(view, mask.indices, mask.axis)
    if len(key.picks) == 1 and key.are_adjacent:
        indices, axis, source = key.picks[0]
        node, _ = checked(indices, source, view.shape[axis])
        taken = operations.make(_core.take, view._read(), node, axis, "clip")
        taken._cell.is_in_doubt = axis > 0 and view._dialect is NUMPY  # it puts that axis outermost
        return taken
    region, shift, _ = _gathered(key)
    if region._shift is not None:
        shift = as_node(expr.Expr(shift) + region._shift)
    whole = windows.whole(view._cell.shape, None)._replace(part=view._window.part)
    node = expr.Expr._of(view._cell, whole)._read()
    return operations.make(_core.extract, node, *region._window[:3], shift)


def put(x: Any, subscripts: Any, values: Any) -> None:
    if x._is_scalar:
        raise TypeError("a number cannot be assigned to")
    key = parse(x._own(), subscripts)
    view = key.view
    if not view._dialect.buffers_overlaps:
        overlaps.check_tensors(view, values, allows_element=True)
    elif not key.picks:
        overlaps.check_assignment(view, values)
    values = conversions.fitting(values, view.dtype, casts_scalars=bool(key.picks))
    if mask := _mask_in(key):
        if mask.indices.ndim == view.ndim:
            overlaps.check_mask(view, mask.indices)
        selections.assign(view, mask.indices, mask.axis, values)
    elif key.picks:
        region, shift, repeats = _gathered(key)
        region._write(operations.fitted(view, values, region.shape), shift, repeats)
    elif overlaps.is_same_view(view, values):  # as at the end of `x[key] += y`
        view._require_writeable(view._extent())
    else:
        operations.write(view, values)


class At:
    """JAX's `x.at[key].set(values)` and its like, which give a changed copy."""

    def __init__(self, x: Any, key: Any = ()) -> None:
        self._x, self._key = x, key

    def __getitem__(self, key: Any) -> "At":
        return At(self._x, key)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def plain(x: Any, key: Any, *args: Any, **kwargs: Any) -> Any:
            return getattr(x.at[key], name)(*args, **kwargs)

        def traced(x: Any, key: Any, values: Any = None) -> Any:
            if name == "get":
                return get(x, key)
            copy = operations.make(_core.astype, x._read(), x._dtype_name)._buffer(NUMPY)
            if name != "set":
                parsed = parse(copy, key)
                if name not in _UPDATES:
                    raise TypeError(f"it is `at[].{name}`")
                if parsed.picks and not _mask_in(parsed) and _gathered(parsed)[2]:
                    accumulating.combine(_UPDATES[name], copy, key, values, drops=True)
                    return expr.Expr(copy._read())
                values = operations.elementwise(_UPDATES[name], get(copy, key), values)
            put(copy, key, values)
            return expr.Expr(copy._read())

        plain.__module__, plain.__name__ = "jax.numpy.ndarray.at", name
        return lambda *args, **kwargs: operations.attempt(
            traced, plain, (self._x, self._key, *args), kwargs
        )


_UPDATES = {name: name for name in ("add", "subtract", "multiply", "divide")}
_UPDATES |= {"mul": "multiply", "power": "pow", "min": "minimum", "max": "maximum"}

from matfuse._values import accumulating, conversions  # noqa: E402
