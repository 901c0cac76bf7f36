"""From real arrays to stand-ins, and back."""

import threading
import weakref
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array
from matfuse._libraries import HOST
from matfuse._tracing import current
from matfuse._values import windows
from matfuse._values.cells import Cell, alive
from matfuse._values.dialects import NUMPY, copied, dialect_of, is_tracked
from matfuse._values.recording import Recording
from matfuse._values.value import Value, as_expr


def lift(array: Array, *, is_constant: bool = False) -> Any:
    """The one stand-in for a real array. Raises TypeError if the graph cannot hold it."""
    recording = current.recording
    reference = recording.lifted.get(id(array))
    cell = reference() if reference else None
    if cell is None or cell.array is not array:
        whole = _new_stand_in(recording, array, is_constant)
        cell = whole._cell
    elif cell.whole and (known := cell.whole()) is not None:
        return known
    else:
        whole = expr.Expr._of(cell)
    cell.whole = weakref.ref(whole)
    if cell.is_shared:
        recording.pinned.append(whole)
    return whole


def _new_stand_in(recording: Recording, array: Array, is_constant: bool) -> Any:
    dialect: Any = dialect_of(type(array))
    spec, strides, device = dialect.describe(array)
    if len(spec[0]) > windows.MOST_AXES:
        raise _TooManyAxes(f"arrays can have up to {windows.MOST_AXES} dimensions: got {spec[0]}.")
    if dialect.is_lazy:
        recording.dask, recording.is_usual, recording.is_pure = dialect, False, False
    elif device != recording.device or not (
        recording.has_home or (is_constant and dialect is NUMPY)
    ):
        recording.settle_home(dialect, device)

    whole = _core.new_expr(recording)
    cell = whole._cell
    cell.array, cell.spec, cell.dialect, cell.is_dirty = array, spec, dialect, False
    cell.is_weak = dialect.is_weak(array)
    if strides and strides != windows.dense_strides(spec[0]):
        cell.strides = strides
        recording.has_transposed_input |= windows.is_transposed(strides)
    if device != recording.device and device == HOST:
        cell.is_on_host, recording.is_usual = True, False
    if is_constant and not cell.strides and dialect.is_writeable(array) == dialect.is_mutable:
        cell.is_constant = True
    else:
        cell.born, cell.is_shared = 0, True
        recording.lifted[id(array)] = weakref.ref(cell)
        if recording.watch is not None:
            recording.watch.lifted.append(array)
    return whole


class _TooManyAxes(TypeError, ValueError):
    pass


def lift_argument(recording: Recording, array: Array, is_strict: bool) -> Any:
    """It is nearly always read. One that the graph cannot hold stays real, unless `is_strict`."""
    try:
        whole = lift(array)
        cell = whole._cell
        cell.is_argument = True
        if cell.node is None and recording.is_usual:
            recording.load(cell)
    except TypeError:
        if is_strict:
            raise
        return lift_or_leave(array)
    return whole


def lift_or_leave(array: Array, *, is_volatile: bool = False) -> Any:
    """One that the graph cannot hold stays real. Its library works on it unseen, and at once."""
    try:
        return lift_operand(array) if is_volatile else lift(array)
    except TypeError as error:
        current.recording.catch_up(f"an array stays real ({error})")
        return array


def lift_operand(array: Array) -> Any:
    """For an array that is still real when it reaches an operation."""
    recording = current.recording
    reference = recording.lifted.get(id(array))
    is_new = not (reference and reference())
    value = lift(array)
    if is_new and recording.has_unseen_code:
        value._cell.is_volatile = True
    return value


def make_volatile(array: Array) -> None:
    """Code that matfuse does not follow may read or write it at any moment from now on."""
    try:
        cell = lift(array)._cell
    except TypeError:
        return
    if not cell.is_volatile and cell.node:
        cell.recording.catch_up("code that matfuse cannot follow may use an array")
    cell.is_volatile = True
    cell.recording.exposed[id(cell)] = cell  # so that it stays so


def adopt(value: Value) -> Any:
    array = real(value)
    current.recording.effect("it uses a stand-in of another call")
    return as_expr(array)


def real(value: Any, cause: str = "", *, goes_unseen: bool = False) -> Any:
    """The array or number that the plain function would have here, for other code to keep."""
    cell = value._cell
    recording = cell.recording
    if type(value) is numbers.Number:
        return numbers.type_of(value)(elements(value, cause or "a number is needed").item())
    if recording.tapes:
        recording.tapes.require_constant(cell, cause)
    if recording is not current.recording:
        _catch_up_from_outside(cell)
    elif cell.is_dirty or cell.is_argument or value._shift is not None:
        recording.stop(cause)
    else:
        recording.catch_up(cause)
    if value._is_scalar and (value._dialect.has_scalars or cell.is_on_host):
        return cell.array[()]
    if not cell.is_shared:
        cell.dialect, cell.is_shared, cell.is_constant = dialect_of(type(cell.array)), True, False
        recording.lifted[id(cell.array)] = weakref.ref(cell)
        if value._window is None:
            cell.whole = weakref.ref(value)
    cell.is_volatile |= goes_unseen and recording is current.recording
    return view_of(value)


def _catch_up_from_outside(cell: Cell) -> None:
    recording = cell.recording
    if not (cell.is_dirty or cell.node):
        return
    if recording.is_open and recording.thread != threading.get_ident():
        raise ValueError(
            "a traced value was used by another thread while its fused function was still running. "
            "Return it from that function instead."
        )
    if recording.target is not None or recording.trials:
        raise ValueError("a traced value was used outside the call of the fused function.")
    if cell in alive(recording.cells):
        recording.flush()
    elif cell.is_dirty:
        raise ValueError("a traced value was used after the fused function that made it failed.")


def view_of(value: Any) -> Array:
    """Its elements in the real array of its cell, which must be up to date."""
    cell, window = value._cell, value._window
    if window is None:
        return cell.array
    if value._shift is not None:
        window = window._replace(offset=window.offset + int(elements(value._shift, "")))
    dialect: Any = dialect_of(type(cell.array))
    if dialect.has_history and window.part in ("", windows.FROZEN):
        with dialect.following(cell.array, not window.part):  # as when the view was made
            return windows.shown(cell.array, cell.strides, window, dialect)
    return windows.shown(cell.array, cell.strides, window, dialect)


def frozen(cell: Cell) -> Any:
    """A view of it, made with autograd off. That requires gradients, but passes none on."""
    if cell.is_dirty:
        raise RuntimeError(
            "a view was made under `torch.no_grad()`, and is used after its tensor has changed "
            "outside it. Make the view again, or use a `.clone()`."
        )
    lifted, key = cell.recording.lifted, ~id(cell.array)  # which is no object's identity
    if key in lifted and (known := lifted[key]()):
        return expr.Expr._of(known)
    whole = windows.whole(cell.shape, cell.strides)._replace(part=windows.FROZEN)
    view = lift(view_of(expr.Expr._of(cell, whole)))
    lifted[key] = weakref.ref(view._cell)
    return view


def known(value: Any) -> Array | None:
    """Its elements on the host, if no argument has a part in them and they cost next to nothing."""
    cell = value._cell
    recording = cell.recording
    if recording is not current.recording or cell.is_argument:
        return None
    if recording.tapes and recording.tapes.follow(cell):
        return None
    if cell.is_dirty or value._shift is not None:
        return recording.compute_aside(value._read())
    if dialect_of(type(cell.array)) is not NUMPY:
        return None
    if cell.is_shared:
        recording.follow_overlapping_writes(cell)
    recording.is_pure &= cell.is_constant
    return view_of(value)


def elements(value: Any, cause: str, *, is_discrete: bool = False) -> Array:
    """Its elements as a NumPy array, only to be looked at. What `is_discrete` has no derivative."""
    if type(value) is numbers.Number and (number := value._simplified()) is not value:
        return np.array(number)
    found = known(value)
    if found is not None:
        return found
    cell, recording = value._cell, value._cell.recording
    if recording.tapes and not is_discrete:
        recording.tapes.require_constant(cell, cause)
    if recording is not current.recording:
        _catch_up_from_outside(cell)
    elif cell.is_dirty or not (recording.is_building and recording.has_waited):
        recording.stop(cause)
    array = view_of(value)
    if value._dialect.is_lazy:
        return np.asarray(array)
    is_as_good = isinstance(array, np.ndarray) or is_tracked(array)  # its framework decides
    return array if is_as_good else copied(array, NUMPY, HOST)


from matfuse._values import expr, numbers  # noqa: E402
