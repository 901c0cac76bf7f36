"""One run of a fused function, from its real arguments to its real results."""

import contextlib
import operator
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from matfuse import _core
from matfuse._arguments import Array
from matfuse._python import escapes, hooks, kinds
from matfuse._tracing import Options, current
from matfuse._trees import leaves, replace_leaves
from matfuse._values import lifting, operations
from matfuse._values.cells import alive
from matfuse._values.dialects import USUAL, dialect_of
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number
from matfuse._values.programs import Programs
from matfuse._values.recording import Explained, Recording
from matfuse._values.value import Value, as_expr, as_node

if TYPE_CHECKING:
    from matfuse._replay import Witness


def outputs_in(out: Any, count: int) -> tuple[Array, ...]:
    arrays = tuple(out) if isinstance(out, (tuple, list)) else (out,)
    if len(arrays) != count:
        raise ValueError(
            f"out: the function has {count} result(s), but {len(arrays)} array(s) were given. "
            "Pass a tuple with an array for each."
        )
    for array in arrays:
        if not (isinstance(array, Value) or dialect_of(type(array))):
            raise TypeError(f"out: expected an array, but got {type(array).__name__}.")
    return arrays


def _copies_for_out(result: Any) -> list[Any]:
    values = result if isinstance(result, (tuple, list)) else [result]
    if any(value is None or isinstance(value, (tuple, list, dict, str)) for value in values):
        raise TypeError(
            f"out: the function must return an array or a flat tuple of them, but gave {result!r}."
        )
    return [operations.attempt(_copy, None, (value,), {}) for value in values]


def _copy(value: Any) -> Any:
    return Expr(as_node(value))


def write_out(result: Any, out: Any) -> Any:
    """`out=`, in a call from another fused function."""
    values = _copies_for_out(result)
    arrays = outputs_in(out, len(values))
    for value, target in zip(values, map(as_expr, arrays), strict=True):
        if (value.shape, value.dtype) != (target.shape, target.dtype):
            kind = ValueError if value.dtype == target.dtype else TypeError
            raise kind(f"out: the result is {value!r}, but the array for it is {target!r}.")
        target[...] = value
    return arrays if isinstance(result, (tuple, list)) else arrays[0]


def _lift(recording: Recording, value: Any, is_strict: bool) -> Any:
    """Lists and dicts stay as they are, since the function may change them."""
    if dialect_of(type(value)):
        return lifting.lift_argument(recording, value, is_strict)
    if isinstance(value, (tuple, list, dict)):
        for leaf in leaves(value):
            _lift(recording, leaf, is_strict)
    return value


_lift_each = _core.lifting_each(USUAL, _lift)


class Run:
    def __init__(
        self,
        programs: Programs,
        options: Options,
        is_operation: bool,
        witness: "Witness | None",
        target: str | None,
    ) -> None:
        recording: Recording
        self._recording = recording = _core.new_recording(programs, options)
        self._is_operation = is_operation  # whose results are always new arrays
        self._witness = witness
        if witness is not None:
            recording.watch, recording.target = witness.watch, target
            recording.floats_steer = not is_operation

    def start(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        recording = current.recording = self._recording
        kinds.review_classes()
        recording.roots[0] = args, kwargs, function
        try:
            is_strict = self._is_operation or recording.options.whole
            given = _lift_each(recording, args, is_strict)
            if kwargs:
                _lift(recording, kwargs, is_strict)
            self._result = hooks.callee(function)(*given, **kwargs)
        except BaseException as error:
            self._abandon(error)
            raise

    def finish(self, out: Any, check: Callable[[], None] | None = None) -> Any:
        recording = self._recording
        try:
            if check:
                check()
            is_plain = out is None and not self._is_operation
            result = _core.finish(recording, self._result) if is_plain else NotImplemented
            if result is NotImplemented:
                self._separate_results(out)
                recording.flush(is_last=True)
        except BaseException as error:
            self._abandon(error, has_failed=True)
            raise
        current.recording = None  # type: ignore[assignment]
        if self._witness:
            self._witness.note_end(recording, self._result)
        if result is NotImplemented:
            result = self._real_result()
        self._result = None
        return self._close(result)

    def explain(self, function: Callable[..., Any], args: Any, kwargs: Any) -> _core.Plan:
        try:
            self.start(function, args, kwargs)
            self.finish(None)
        except Explained as explained:
            return explained.plan
        raise AssertionError("a run that is being explained ends where it would compute")

    def _separate_results(self, out: Any) -> None:
        result = self._result
        if out is not None:
            values = _copies_for_out(result)
            for value, array in zip(values, outputs_in(out, len(values)), strict=True):
                value._cell.out = array
                self._forget_writes_to(array)
            self._result = tuple(values) if isinstance(result, (tuple, list)) else values[0]
        elif self._is_operation:
            self._result = replace_leaves(_copy, result)
        else:
            for value in leaves(result):
                if isinstance(value, Value) and value._recording is self._recording:
                    self._separate(value)

    def _forget_writes_to(self, array: Array) -> None:
        reference = self._recording.lifted.get(id(array))
        if (cell := reference and reference()) and cell.is_dirty:
            cell.is_dirty = self._recording.is_pure = False

    def _separate(self, value: Any) -> None:
        """Of an array that is otherwise dead, only the part that is returned is computed."""
        if value._cell.is_constant and self._witness:  # a replay must not give the same one twice
            self._recording.store(value._cell, Expr._of(value._cell)._read())
        is_mutable = value._dialect.is_mutable
        if value._window is None or (is_mutable and not value._cell.is_dirty):
            return
        if 0 in value.shape and value._dialect.has_history:
            return  # a copy would have none
        cell, window, shift = weakref.ref(value._cell), value._window, value._shift
        copy = Expr(value._read())._cell
        copy.is_on_host, copy.dialect = value._cell.is_on_host, value._cell.dialect
        value._cell, value._window, value._shift = copy, None, None
        if is_mutable and (base := cell()):
            value._cell, value._window, value._shift = base, window, shift

    def _real_result(self) -> Any:
        arrays: dict[int, tuple[Any, Array]] = {}

        def real(value: Any) -> Any:
            if not isinstance(value, Value):
                return value
            if id(value) not in arrays:
                is_number = type(value) is Number
                arrays[id(value)] = value, (lifting.real if is_number else lifting.view_of)(value)
            return arrays[id(value)][1]

        return replace_leaves(real, self._result)

    def _close(self, result: Any) -> Any:
        recording = self._recording
        recording.is_open = False
        recording.exposed.clear()
        if any(map(operator.call, recording.computed.values())):
            left, held = list(recording.computed.values()), [result]
            del result  # it may be replaced, as a frozenset is
            escapes.replace_stand_ins(recording, [*recording.roots.values(), held], left)
            (result,) = held
        recording.roots.clear()
        recording.watch = recording.launch = None
        return result

    def _abandon(self, error: BaseException, has_failed: bool = False) -> None:
        """What the plain function would have done before the error is done, if it can be."""
        recording = self._recording
        recording.trials.clear()
        recording.is_building = False
        current.recording = None  # type: ignore[assignment]
        if recording.target is not None:
            self._witness.undo()  # type: ignore[union-attr]
            recording.is_open = False
            return
        # The traceback keeps every local variable alive, but these are not needed.
        stored = escapes.stand_ins_within(recording, list(recording.roots.values()))
        cells = [cell for cell in alive(recording.cells) if cell.is_shared or cell in stored]
        recording.cells = list(map(weakref.ref, cells))
        if isinstance(error, Exception) and not has_failed:
            with contextlib.suppress(Exception):
                recording.flush()
        for cell in cells:
            if cell.array is not None and (cell.is_shared or not cell.is_dirty):
                cell.node, cell.is_dirty = None, False
        recording.computed |= {id(cell): weakref.ref(cell) for cell in cells}
        self._close(None)
