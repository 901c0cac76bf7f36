"""What a derivative needs of a function's run, although a break throws the graph away.

At a break, the graph so far is kept as a segment, with copies of its arrays. The values that have
derivatives become the variables of the next graph. Going backwards, each segment joins the graph of
that time. What Python or a library would compute from such a value is out of sight, and is refused.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from matfuse import _core
from matfuse._arguments import Array
from matfuse._tracing import build, callers_line, current
from matfuse._values import operations
from matfuse._values.cells import Cell
from matfuse._values.dialects import copied, dialect_of
from matfuse._values.expr import Expr
from matfuse._values.recording import Recording
from matfuse._values.value import as_node

Nodes = tuple[_core.Node, ...]

# Its value, and a mask of the elements that have been used. None if no element has.
Cotangent = tuple[Any, Any] | None


def variable(node: _core.Node) -> _core.Node:
    current.recording.clock += 1
    return build(_core.variable, node, current.recording.clock)  # type: ignore[no-any-return]


def pull_back(results: Nodes, seeds: Sequence[Cotangent], variables: Nodes) -> list[Cotangent]:
    """Cotangents are held as stand-ins, which outlast a graph."""

    def converted(convert: Callable[[Any], Any], pairs: Sequence[Cotangent]) -> tuple[Any, ...]:
        return tuple(p and (convert(p[0]), None if p[1] is None else convert(p[1])) for p in pairs)

    found = build(_core.pull_back, results, converted(as_node, seeds), variables)
    return list(converted(Expr, found))


class _Segment(NamedTuple):
    results: Nodes
    variables: Nodes
    scope: int
    arrays: list[Array]
    floats: list[float]

    def pull(self, seeds: Sequence[Cotangent]) -> list[Cotangent]:
        arrays, floats = tuple(map(as_node, self.arrays)), tuple(map(as_node, self.floats))
        nodes = tuple(
            build(_core.rebind, self.results + self.variables, self.scope, arrays, floats)
        )
        return pull_back(nodes[: len(self.results)], seeds, nodes[len(self.results) :])


class Tape:
    """One run of a function that is differentiated. The function runs in a `with` block."""

    def __init__(self, variables: Nodes) -> None:
        self.recording: Recording | None = current.recording  # until all of it is in segments
        self.variables = variables  # of the present graph
        self.results: Nodes | None = None  # once the function has returned
        self.segments: list[_Segment] = []
        self.options = current.recording.options

    def __enter__(self) -> "Tape":
        recording = current.recording
        recording.needs_tracing = True
        if recording.tapes is None:
            recording.tapes = Tapes()
        recording.tapes.add(self)
        return self

    def __exit__(self, *error: Any) -> None:
        if self.results is None:
            self.recording = None

    def pull(self, seeds: Sequence[Any]) -> list[Any]:
        """From a cotangent or None for each result, to one or None for each variable."""
        if self.recording not in (None, current.recording):
            raise ValueError("vjp: its function is called while the call that made it is waiting.")
        recording = current.recording
        recording.options = recording.options.as_strict_as(self.options)
        found: list[Cotangent] = [None if seed is None else (seed, None) for seed in seeds]

        def start() -> tuple[list[Cotangent], list[_Segment]]:
            if self.recording is None:
                return found, self.segments
            return pull_back(self.results or (), found, self.variables), list(self.segments)

        found, segments = operations.attempt(start, None, (), {})
        for segment in reversed(segments):
            recording.pause()
            found = operations.attempt(segment.pull, None, (found,), {})
        return [pair and pair[0] for pair in found]


class Tapes:
    """Those of one recording, from the outermost. One that nothing can ask any more is dropped."""

    def __init__(self) -> None:
        self._tapes: list[weakref.ref[Tape]] = []
        self._copies: dict[int, Array] = {}  # the last of each array, by its identity

    def add(self, tape: Tape) -> None:
        self._tapes = list(map(weakref.ref, [*self._alive(), tape]))

    def _alive(self) -> list[Tape]:
        return [tape for reference in self._tapes if (tape := reference()) and tape.recording]

    def _open(self) -> list[Tape]:
        return [tape for tape in self._alive() if tape.results is None]

    def __bool__(self) -> bool:
        return bool(self._alive())

    def follow(self, cell: Cell) -> bool:
        """Whether a function that is running will need the derivative of this value."""
        variables = [node for tape in self._open() for node in tape.variables]
        return bool(cell.node and variables and _core.are_active([cell.node], variables)[0])

    def detached(self, value: Any) -> Any:
        if not (isinstance(value, Expr) and self.follow(value._cell)):
            return value
        copy = Expr(build(_core.stop_gradient, as_node(value)))
        return copy if value._is_scalar else copy._buffer(value._dialect)

    def require_constant(self, cell: Cell, cause: str) -> None:
        if self.follow(cell):
            raise _cut(
                cause or "a real array is needed",
                "Write that with operations that matfuse has, or pass `mf.stop_gradient(x)`.",
            )

    def refuse_switch(self) -> None:
        if self._open():
            raise TypeError(
                f"grad: at {callers_line()} PyTorch's autograd is switched on or off, which this "
                "derivative does not follow. Make constants with `mf.stop_gradient(x)`."
            )

    def cut(self, cells: list[Cell]) -> Callable[[], None]:
        """Before the graph of these cells is computed. Returns what is to be done afterwards."""
        cells = [cell for cell in dict.fromkeys(cells) if cell.node]
        nodes: Any = [cell.node for cell in cells]
        ends: list[tuple[Tape, _Segment, list[Cell]]] = []
        outer: list[_core.Node] = []
        for tape in self._alive():
            carried, results = [], tape.results
            if results is None:
                are_active = _core.are_active(nodes, tape.variables)
                carried = [cell for cell, is_so in zip(cells, are_active, strict=True) if is_so]
                results = tuple(cell.node for cell in carried if cell.node)
            if any(cell.is_shared for cell in carried):
                raise _cut(
                    "the graph is computed after a write to an array that other code can reach",
                    "Write to a copy, or to an array that the function makes.",
                )
            if outer and any(_core.are_active(results + tape.variables, outer)):
                raise _cut(
                    "the graph is computed inside a derivative of a derivative",
                    "Write conditions with `where`, and loops with `for` or `mf.iterate`.",
                )
            outer += tape.variables if tape.results is None else ()
            ends.append((tape, self._segment(tape, results), carried))

        def resume() -> None:
            for tape, segment, carried in ends:
                tape.segments.append(segment)
                tape.variables = tuple(map(_resumed, carried))
                if tape.results is not None:
                    tape.recording = None

        return resume

    def _segment(self, tape: Tape, results: Nodes) -> _Segment:
        recording: Any = tape.recording
        slots = _core.inputs_of(results + tape.variables)
        arrays = [self._copy(recording.arrays[slot]) for slot in slots]
        floats = list(map(float, recording.floats))
        return _Segment(results, tape.variables, recording.scope, arrays, floats)

    def _copy(self, array: Array) -> Array:
        """A loop with a break in each step mostly reads the same arrays again."""
        dialect: Any = dialect_of(type(array))
        if not dialect.is_mutable:
            return array
        spec, _, device = dialect.describe(array)
        last = self._copies.get(id(array))
        if last is None or dialect.describe(last)[::2] != (spec, device) or not _equal(last, array):
            last = self._copies[id(array)] = copied(array, dialect, device)
        return last


def _equal(copy: Array, array: Array) -> bool:
    is_plain = type(copy) is type(array) and not getattr(array, "requires_grad", False)
    if not (is_plain and (copy == array).all()):
        return False
    dialect: Any = dialect_of(type(array))
    (_, dtype), _, _ = dialect.describe(array)
    if "float" not in dtype:
        return "complex" not in dtype
    signs = dialect.module.signbit  # since -0.0 == 0.0
    return bool((signs(copy) == signs(array)).all())


def _resumed(cell: Cell) -> _core.Node:
    recording = cell.recording
    recording.clock += 1
    cell.node = _core.variable(recording.load(cell), recording.clock)
    return cell.node


def _cut(cause: str, remedy: str) -> TypeError:
    return TypeError(
        f"grad: the derivative would be cut at {callers_line()}, where {cause}. {remedy}"
    )
