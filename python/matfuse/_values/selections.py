"""`x[mask]`, whose shape depends on values. It is put off, in case it goes back under that mask."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._libraries import HOST
from matfuse._tracing import build, callers_line, current
from matfuse._values import expr, foreign, lifting, operations
from matfuse._values.cells import Cell
from matfuse._values.dialects import NUMPY, copied
from matfuse._values.value import Value, as_expr, as_node


class Selection(expr.Expr):
    """All of an array's elements, of which those under a mask count.

    Anything but element-wise code asks for its cell, and so turns it into an ordinary array.
    """

    __slots__ = ("_all", "_axis", "_line", "_mask", "_taken")

    def __init__(self, values: Any, mask: Any, axis: int, line: str) -> None:
        self._all, self._mask, self._axis, self._line = values, mask, axis, line
        self._taken: Any = None
        self._window = self._shift = None

    @property
    def _cell(self) -> Cell:  # type: ignore[override]
        if self._taken is None:
            key = (*[slice(None)] * self._axis, self._mask)
            recording = self._all._cell.recording
            is_followed = recording.tapes and recording.tapes.follow(self._all._cell)
            is_pending = (
                self._mask._cell.is_dirty
                if is_followed
                else self._all._cell.node or self._mask._cell.node
            )
            if recording is current.recording and is_pending:
                recording.stop("the shape of `x[mask]` depends on values", self._line)
            if is_followed:  # it must be taken in the graph, which alone has derivatives
                positions = np.nonzero(copied(lifting.view_of(self._mask), NUMPY, HOST))
                taken = self._all[(*key[:-1], *positions)]
            else:
                taken = foreign.call(_take, (self._all, key), {})
            self._taken = taken._cell if isinstance(taken, Value) else _closed(taken, recording)
            self._all = self._mask = None
        return self._taken  # type: ignore[no-any-return]

    @property
    def _is_put_off(self) -> bool:  # type: ignore[override]
        return self._taken is None and current.recording in (None, self._all._cell.recording)

    @property
    def _dtype_name(self) -> str:
        return self._all._dtype_name if self._taken is None else super()._dtype_name

    @property
    def _is_scalar(self) -> bool:
        return False

    @property
    def _dialect(self) -> Any:
        return self._all._dialect if self._taken is None else super()._dialect

    @property
    def _recording(self) -> Any:
        return (self._taken or self._all._cell).recording

    def _own(self) -> Any:
        return self if self._is_put_off else super()._own()

    def _is_under(self, mask: Any, axis: int, shape: tuple[int, ...]) -> bool:
        return (
            self._is_put_off
            and (self._axis, self._all.shape) == (axis, shape)
            and self._mask._read() is mask._read()
        )


def _take(values: Any, key: Any) -> Any:
    return values[key]


def _closed(array: Any, recording: Any) -> Cell:
    cell = Cell(None, recording)
    cell.array, cell.is_dirty = array, False
    cell.spec = tuple(array.shape), str(array.dtype).removeprefix("torch.")
    return cell


def select(x: Any, mask: Any, axis: int) -> Selection:
    """`mask` covers the axes of `x` from `axis` on."""
    if x.shape[axis : axis + mask.ndim] != mask.shape:
        raise IndexError(
            f"index: a mask of shape {mask.shape} does not match the axes of an array of shape "
            f"{x.shape} from axis {axis} on."
        )
    return Selection(x._copy(), mask._copy(), axis, callers_line())


def spread(operand: Any, model: Selection) -> Any:
    """What stands for an operand at every element, or None if the mask decides its shape."""
    if type(operand) is Selection and operand._taken is None:
        is_alike = operand._is_under(model._mask, model._axis, model._all.shape)
        return operand._all if is_alike else None
    if isinstance(operand, (int, float, complex, str, type(None), type(...))):
        return operand
    operand = as_expr(operand)
    return operand if operand.ndim <= model._all.ndim - model._axis - model._mask.ndim else None


def keep(function: Callable[..., Any], *operands: Any) -> Any:
    """An element-wise function of operands, some of which are selections."""
    model = next((x for x in operands if type(x) is Selection and x._is_put_off), None)
    if model is not None:
        full = [spread(x, model) for x in operands]
        is_complete = all(y is not None or x is None for x, y in zip(operands, full, strict=True))
        # An integer's power fails for exponents that the mask may be there to leave out.
        may_fail = operands[0] == "pow" if type(operands[0]) is str else False
        if is_complete and not (may_fail and isinstance(full[2], Value) and _are_ints(full[1:])):
            return Selection(
                function(*full)._buffer(model._dialect), model._mask, model._axis, model._line
            )
    return function(*(expr.Expr._of(x._cell) if type(x) is Selection else x for x in operands))


def _are_ints(operands: list[Any]) -> bool:
    return all(as_node(x).dtype.startswith(("bool", "int", "uint")) for x in operands)


def reduced(name: str, x: Selection, axis: int | None = None) -> Any:
    """Its sum or mean, of all its elements or along the axis that the mask makes."""
    values, mask, mf = x._all, x._mask, expr.mf
    axes = None if axis is None else tuple(range(x._axis, x._axis + mask.ndim))
    dtype = "float64" if name == "mean" and values.dtype.kind in "biu" else None
    total = mf.sum(mf.where(_aligned(mask, values, x._axis), values, False), axes, dtype)
    if name == "sum":
        return total
    repeats = math.prod(values.shape) // max(math.prod(mask.shape), 1) if axis is None else 1
    return total / mf.astype(mf.sum(mask) * repeats, total.real.dtype)


def _aligned(mask: Any, x: Any, axis: int) -> Any:
    trailing = (1,) * (x.ndim - axis - mask.ndim)
    return expr.Expr(build(_core.reshape, as_node(mask), (*mask.shape, *trailing)))


def assign(x: Any, mask: Any, axis: int, values: Any) -> None:
    """`x[mask] = values`"""
    full = spread(values, select(x, mask, axis))
    if full is None:
        raise TypeError("the number of values under a mask is known only from the mask")
    operations.write(x, full, where=_aligned(mask, x, axis))
