"""What every stand-in is: a view of a cell, which can be read, written and viewed again."""

import math
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from matfuse import _core
from matfuse._arguments import dtype_name, numpy_dtype
from matfuse._tracing import build, current, literal
from matfuse._values import windows
from matfuse._values.cells import Cell
from matfuse._values.dialects import NUMPY, Dialect, dialect_of, kind_of
from matfuse._values.windows import Sizes, Window

_PARTS = {"complex64": "float32", "complex128": "float64"}
_make_complex = _core.rows["make_complex"]


class Value:
    """The elements that `_window` shows once it is moved by `_shift`, or with no window, all."""

    __slots__ = ("__weakref__", "_cell", "_shift", "_window")

    _is_put_off = False  # see selections.py
    _cell: Cell
    _window: Window | None
    _shift: Any  # an integer stand-in with no axes, or None

    def __init__(self, node: _core.Node) -> None:
        self._cell = Cell(node, current.recording)
        self._window = self._shift = None

    @classmethod
    def _of(cls, cell: Cell, window: Window | None = None, shift: Any = None) -> Self:
        if window and not window.part and _is_frozen(cell):
            window = window._replace(part=windows.FROZEN)
        value = cls.__new__(cls)
        value._cell, value._window, value._shift = cell, window, shift
        return value

    @property
    def shape(self) -> Sizes:
        return self._window.shape if self._window else self._cell.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        array = lifting.real(self, "`shape` is assigned to")
        if self._window is None:  # other views still take the cell's array to have its old shape
            self._cell.array, self._cell.whole = array.view(), None
        array.shape = shape
        self._cell, self._window, self._shift = lifting.lift(array)._cell, None, None

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._dtype_name)

    @property
    def _dtype_name(self) -> str:
        name = self._cell.dtype
        return _PARTS[name] if self._window and self._window.part in ("real", "imag") else name

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def _dialect(self) -> Dialect:
        return self._cell.dialect or self._cell.recording.dialect

    @property
    def _is_scalar(self) -> bool:
        """Whether it is a number that cannot change, as NumPy's results with no axes are."""
        cell = self._cell
        if self._window or cell.dialect or cell.shape:
            return False
        is_weak = cell.node.weak if cell.node else cell.is_weak
        return is_weak or cell.is_on_host or cell.recording.dialect.has_scalars

    @property
    def _recording(self) -> Any:
        return self._cell.recording

    @property
    def _is_contiguous(self) -> bool:
        _, shape, _, laid_out, _, part = self._extent()
        if part in ("real", "imag"):
            return math.prod(shape) <= 1
        steps = zip(shape, laid_out, windows.dense_strides(shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in steps)

    @property
    def _is_in_doubt(self) -> bool:
        return self._cell.may_be_transposed()

    def _own(self) -> Self:
        """Itself, or for one that an earlier call left behind, the stand-in for its array."""
        is_ours = self._cell.recording is current.recording
        return self if is_ours else lifting.adopt(self)

    def _extent(self) -> Window:
        return self._window or windows.whole(self._cell.shape, self._cell.strides)

    def _read(self) -> _core.Node:
        cell, recording, window = self._cell, current.recording, self._window
        if cell.recording is not recording:
            return self._own()._read()
        node = cell.node or recording.load(cell)
        if window is None:
            return node
        if window.part == windows.FROZEN:
            node = node if _is_frozen(cell) else lifting.frozen(cell)._read()
        elif window.part:
            node = build(_core.rows[window.part], node)
        if self._shift is not None:
            return numbers.read_shifted(node, window, self._shift)  # type: ignore[no-any-return]
        return build(_core.extract, node, *window[:3], None)  # type: ignore[no-any-return]

    def _write(self, values: _core.Node, shift: Any = None, repeats: bool = False) -> None:
        """`shift` is a node that moves each element further."""
        cell, window, recording = self._cell, self._extent(), current.recording
        self._require_writeable(window)
        if window.part == windows.FROZEN:
            window = window._replace(part="")
        if self._shift is not None:
            own = as_node(self._shift)
            shift = build(_core.binary, "add", shift, own) if shift else own
        node = cell.node or recording.load(cell)
        if node.weak:  # it has met its first operand
            adopts = values.dtype == "float32" and node.dtype == "float64"
            node = build(_core.astype, node, values.dtype if adopts else node.dtype)
        shown = build(_core.rows[window.part], node) if window.part else node
        changed = build(_core.assign, shown, *window[:3], shift, repeats, values)
        recording.store(cell, _with_part(node, window.part, changed) if window.part else changed)

    def _write_again(self, node: _core.Node) -> None:
        """For a write whose node shortcuts/repeats.cpp knows from an earlier run."""
        cell = self._cell
        self._require_writeable(self._extent())
        if cell.is_shared and not cell.is_dirty and cell.recording.overlapping(cell):
            raise TypeError("the arrays of that run may not have overlapped")  # see overlaps.py
        cell.recording.store(cell, node)

    def _require_writeable(self, window: Window) -> None:
        cell, dialect = self._cell, self._dialect
        if dialect.is_lazy:
            raise TypeError("only Dask itself assigns to its arrays")
        if not dialect.is_mutable:
            raise TypeError("JAX arrays are immutable. Use `x = x.at[index].set(value)`.")
        is_locked = cell.is_shared and not dialect.is_writeable(cell.array)
        if is_locked or not window.is_writeable:
            raise ValueError("assignment: the destination is read-only. Assign to a copy.")
        if cell.is_shared and not dialect.is_addressable(cell.array):
            raise TypeError("its bytes are swapped, or its strides are not whole elements")
        if window.part == windows.FROZEN and not _is_frozen(cell):
            raise RuntimeError(
                "assignment: a view was made under `torch.no_grad()`, and is changed outside it. "
                "Do both inside the block, or both outside."
            )
        if not cell.is_shared and _is_frozen(cell):  # a new tensor would not have its history
            cell.dialect, cell.is_shared = dialect, True
            cell.recording.lifted[id(cell.array)] = weakref.ref(cell)
            lifting.lift(cell.array)
        if cell.twins and any(twin() for twin in cell.twins):
            raise ValueError(
                "assignment: an array and its reshaped form are both in use, and whether they "
                "share memory depends on the order of a transposed operand. Reshape a `.copy()`."
            )

    def _copy(self) -> Any:
        return expr.Expr(self._read())._buffer(self._dialect)

    def _buffer(self, dialect: Dialect) -> Self:
        """Marks a new value as a row-major array of that library."""
        self._cell.dialect = dialect
        return self

    def _view(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(array, *arguments)`, for one of NumPy's that gives a view."""
        base = self._own()
        window = windows.moved(base._extent(), function, *arguments)
        cell = base._copy()._cell if base._is_scalar else base._cell
        return expr.Expr._of(cell, window, base._shift)

    def _part(self, part: str) -> Any:
        """`real` or `imag` as NumPy gives them, or `conj` as PyTorch does."""
        base = self._own()
        if base._extent().part == "conj":
            raise TypeError("the tensor is a conjugated view")
        if base._dtype_name not in _PARTS and part == "real":
            return base
        is_frozen = base._extent().part == windows.FROZEN or _is_frozen(base._cell)
        if is_frozen and base._recording.epoch:  # before that, autograd has not been switched
            raise TypeError("a view is made with autograd off")
        if base._is_scalar or not base._dialect.is_mutable:
            return expr.Expr(build(_core.rows[part], base._read()))
        if base._dtype_name in _PARTS:
            return expr.Expr._of(base._cell, base._extent()._replace(part=part), base._shift)
        if base._dialect.module.__name__ == "torch":
            raise TypeError("the tensor is real")
        zeros = expr.Expr(build(_core.rows[part], base._read()))._buffer(base._dialect)
        locked = zeros._extent()._replace(is_writeable=False)
        return expr.Expr._of(zeros._cell, locked) if base._dialect is NUMPY else zeros

    def _reshaped(self, shape: Sizes) -> Any:
        """A view where NumPy would give one, and otherwise a copy."""
        base = self._own()
        window = base._extent()
        is_view = windows.reshapes_in_place(window.shape, window.laid_out, shape)
        is_doubtful = is_view and not windows.reshapes_in_place(window.shape, window.strides, shape)
        is_doubtful |= _merges_axes(window.shape, shape) and base._is_in_doubt
        if is_view and not is_doubtful:
            return base._view(windows.reshaped, shape)
        copy = expr.Expr(build(_core.reshape, base._read(), shape))._buffer(base._dialect)
        return base._twinned(copy) if is_doubtful else copy

    def _packed(self) -> Any:
        """Itself if it is row-major, and otherwise a copy."""
        if self._is_in_doubt and math.prod(self.shape) > 1:
            return self._twinned(self._copy())
        return self if self._is_contiguous else self._copy()

    def _twinned(self, copy: Any) -> Any:
        """A copy where NumPy may have a view."""
        cell = self._cell
        cell.twins = (*(twin for twin in cell.twins if twin()), weakref.ref(copy._cell))
        copy._cell.twins = (weakref.ref(cell),)
        return copy


def _is_frozen(cell: Cell) -> bool:
    recording = cell.recording
    if not recording.dialect.has_history:
        return False
    recording.misgivings += 1
    return recording.dialect.is_frozen(cell.array)


def _with_part(whole: _core.Node, part: str, values: _core.Node) -> Any:
    if part == "conj":
        return build(_core.rows[part], values)
    parts = [
        values if name == part else build(_core.rows[name], whole) for name in ("real", "imag")
    ]
    return build(_make_complex, *parts)


def _merges_axes(shape: Sizes, to: Sizes) -> bool:
    apart = windows.dense_strides(tuple(size + 1 for size in shape))
    return not windows.reshapes_in_place(shape, apart, to)


def as_node(value: Any) -> _core.Node:
    if isinstance(value, Value):
        return value._read()
    if isinstance(value, float):
        return current.recording.float_node(value)
    if isinstance(value, int):
        return literal(value)
    if isinstance(value, np.generic):
        name, number = dtype_name(value.dtype), value.item()
        if isinstance(number, float):
            node = current.recording.float_node(value)
        else:
            node = as_node(number) if isinstance(number, complex) else literal(number)
        return build(_core.astype, node, name)  # type: ignore[no-any-return]
    if isinstance(value, complex):
        return build(_make_complex, as_node(value.real), as_node(value.imag))  # type: ignore[no-any-return]
    return as_expr(value)._read()  # type: ignore[no-any-return]


def as_expr(value: Any) -> Any:
    """The stand-in for an array, and a new one for a number or a nested list."""
    if isinstance(value, Value):
        return value._own()
    if isinstance(value, (int, float, complex, np.generic)):
        return expr.Expr(as_node(value))
    if dialect_of(type(value)):
        return lifting.lift_operand(value)
    if not isinstance(value, (list, tuple, range)):
        kind_of(type(value))  # it has the message for a subclass of arrays
        raise TypeError(f"expected an array or a number, but got {type(value).__name__}.")
    if holds_arrays(value):
        return expr.Expr(build(_core.stack, tuple(map(as_node, value)), 0))
    return lifting.lift(np.array(value), is_constant=True)


def holds_arrays(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(holds_arrays, value))
    return isinstance(value, Value) or dialect_of(type(value)) is not None


# Stand-ins make stand-ins, so these import this module in turn.
from matfuse._values import expr, lifting, numbers  # noqa: E402
