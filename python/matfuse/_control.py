"""Operations that take a function: scans, stencils, sweeps and loops."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matfuse import _core
from matfuse._arguments import Array, Ints, choice, integer, integers, one_axis
from matfuse._operation import CallingOperation
from matfuse._python import hooks
from matfuse._python.watch import Watch
from matfuse._tracing import Unroll, current
from matfuse._trees import leaves, map_leaves, matching
from matfuse._values import operations
from matfuse._values.cells import Cell
from matfuse._values.expr import Expr, mf
from matfuse._values.trials import Rule, Trial
from matfuse._values.value import as_expr, as_node


def _nodes(values: Sequence[Any]) -> list[_core.Node]:
    return operations.attempt(lambda: list(map(as_node, values)), None, (), {})  # type: ignore[no-any-return]


class _Group:
    """An array or a tuple of them. The core sees a list; the user's function sees this form."""

    def __init__(self, what: str, values: Any) -> None:
        self._what = what
        self._form = map_leaves(lambda _: "array", values)

    def dress(self, nodes: Sequence[_core.Node]) -> Any:
        remaining = iter(nodes)
        return map_leaves(lambda _: Expr(next(remaining)), self._form)

    def values_in(self, values: Any) -> list[Any]:
        found = matching(self._form, values)
        if found is None or any(value is None for value in found):
            raise TypeError(f"{self._what} must have the form {self._form}, but is {values!r}.")
        return found

    def undress(self, values: Any) -> list[_core.Node]:
        return _nodes(self.values_in(values))


@contextlib.contextmanager
def _as_rule() -> Iterator[None]:
    rule = Rule(Watch())
    try:
        yield
    finally:
        rule.leave()


@CallingOperation
def scan(
    op: Callable[[Any, Any], Any],
    x: Array,
    identity: Array,
    *,
    axis: int = -1,
    exclusive: bool = False,
) -> Array:
    """Running `op(earlier, later)`, for any associative element-wise function, in `x`'s dtype.

    `x` and `identity` may be tuples, as the recurrence `h = a * h + b` needs.
    """
    group = _Group("scan: the identity, and what `op` returns,", x)

    def combine(earlier: list[_core.Node], later: list[_core.Node]) -> list[_core.Node]:
        return group.undress(hooks.callee(op)(group.dress(earlier), group.dress(later)))

    along, count = one_axis("scan", axis), len(leaves(x))
    nodes = _nodes([*leaves(x), *group.values_in(identity)])
    with _as_rule():
        results = _core.scan(combine, nodes[:count], nodes[count:], along, bool(exclusive))
    return group.dress(results)


class Neighbours:
    """A grid as each of its cells sees it: `u[-1, 0]` is the cell in the row before."""

    def __init__(self, grid: _core.Neighbours) -> None:
        self._grid = grid

    def __getitem__(self, offsets: Ints) -> Expr:
        return Expr(self._grid.at(integers("stencil: an offset", offsets)))

    # Every offset is valid, so iterating by index would never end.
    __iter__ = None


@CallingOperation
def stencil(fn: Callable[..., Array], *grids: Array, boundary: str) -> Array:
    """`fn(u, ...)` at every cell, where `u[-1, 0, 1]` is a neighbour in the first grid.

    A neighbour outside the grid is 0 ("pad"), the nearest cell ("edge") or periodic ("wrap"). Or
    a cell that has such a neighbour keeps the first grid's value ("keep") or becomes 0 ("clear").
    """

    def rule(seen: list[_core.Neighbours]) -> _core.Node:
        return as_node(hooks.callee(fn)(*map(Neighbours, seen)))

    edges, nodes = choice("stencil: boundary", boundary, _core.Boundary), _nodes(grids)
    with _as_rule():
        result = _core.stencil(rule, nodes, edges)
    return Expr(result)


@CallingOperation
def sweep(fn: Callable[..., Array], x: Array, *others: Array, axis: int = 0) -> Array:
    """On a copy, for i from 1 to n-2 in order, `x[i] = fn(x[i-1], x[i], x[i+1], other[i], ...)`.

    `x[i-1]` is already updated. `fn` is element-wise.
    """

    def rule(rows: list[_core.Node]) -> _core.Node:
        return as_node(hooks.callee(fn)(*map(Expr, rows)))

    along, nodes = one_axis("sweep", axis), _nodes([x, *others])
    with _as_rule():
        result = _core.sweep(rule, nodes[0], nodes[1:], along)
    return Expr(result)


@CallingOperation
def iterate(
    n: int,
    body: Callable[..., Any],
    state: Any,
    *,
    over: Any = None,
    until: Callable[[Any], Array] | None = None,
    collect: bool = False,
) -> Any:
    """`state = body(state)`, `n` times. `state` is an array or a tuple, and is never changed.

    With `over`, step t is `body(state, over[t])`. `until(state)` is tested on the device before
    each step, and ends the loop early. With `collect`, the body returns `(state, output)`, and the
    loop gives the last state and the outputs, stacked. Steps that `until` prevents give zeros.
    """
    loop = _Iteration(integer("iterate: n", n), body, state, over, until, collect)
    last, outputs = loop.rolled() or loop.unrolled()
    return (last, outputs) if collect else last


class _Iteration:
    """Each way gives the last state and the outputs."""

    def __init__(self, n: int, body: Any, state: Any, over: Any, until: Any, collect: bool) -> None:
        self._n, self._body, self._until, self._collect = n, body, until, collect
        self._state, self._over = state, () if over is None else (over,)
        self._carried = _Group("iterate: like the state, what the body returns", state)
        self._outputs = _Group("", ())

    def _step(self, state: Any, slices: Any) -> tuple[list[Any], list[Any]]:
        result = hooks.callee(self._body)(state, *slices)
        if not self._collect:
            return self._carried.values_in(result), []
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError(f"iterate: the body must return (state, output), but gave {result!r}.")
        self._outputs = _Group("iterate: the output", result[1])
        return self._carried.values_in(result[0]), self._outputs.values_in(result[1])

    def rolled(self, written: Sequence[Cell] = ()) -> tuple[Any, Any] | None:
        """None if the body does more than compute and write to arrays, as one that prints does.

        The first attempt finds the arrays that are `written`, and the second carries them.
        """
        carried, sliced, recording = self._carried, _Group("", self._over), current.recording
        count = len(leaves(self._state))
        total = count + len(written)

        def enter(values: Sequence[_core.Node]) -> Any:
            for cell, node in zip(written, values[count:], strict=True):
                recording.store(cell, node)
            return carried.dress(values)

        def contents() -> list[_core.Node]:
            return _nodes([Expr._of(cell) for cell in written])

        def step(values: list[_core.Node], slices: list[_core.Node]) -> list[_core.Node]:
            state, outputs = self._step(enter(values), sliced.dress(slices))
            return _nodes(state) + contents() + _nodes(outputs)

        def test(values: list[_core.Node]) -> _core.Node:
            ends = as_node(hooks.callee(self._until)(enter(values)))
            if contents() != values[count:]:
                raise Unroll
            return ends

        nodes = _nodes([*leaves(self._state), *map(Expr._of, written), *leaves(self._over)])
        states, arrays = nodes[:total], nodes[total:]
        # A weak array takes its type in the first step, and slices are taken before any.
        if any(node.weak for node in states[count:]) or (
            written and any(as_expr(x)._cell in written for x in leaves(self._over))
        ):
            return None
        watch = Watch()
        watch.add((self._body, self._until))
        trial, missed = Trial(watch), False
        try:
            results = _core.iterate(self._n, step, states, arrays, self._until and test)
            if trial.failure or watch.changes() != []:
                raise Unroll
            if missed := not trial.written.keys() <= set(written):
                raise Unroll
        except BaseException as error:
            trial.undo()
            if type(error) is not Unroll or any(other.failure for other in recording.trials):
                raise
            return self.rolled(list(trial.written)) if missed and not written else None
        trial.leave()
        return enter(results[:total]), self._outputs.dress(results[total:])

    def unrolled(self) -> tuple[Any, Any]:
        def copy(value: Any, like: Any) -> Any:
            return +mf.broadcast_to(value, as_expr(like).shape)

        state = [copy(value, value) for value in leaves(self._state)]
        rows = []
        for t in range(self._n):
            dressed = self._carried.dress(_nodes(state))
            if self._until and hooks.callee(self._until)(dressed):
                break
            slices = map_leaves(lambda array: +as_expr(array)[t], self._over)  # noqa: B023
            following, outputs = self._step(dressed, slices)
            state = [copy(*pair) for pair in zip(following, state, strict=True)]
            rows.append([+as_expr(output) for output in outputs])
            current.recording.pause()
        missing = [(0, self._n - len(rows))]
        stacks = [mf.stack(column) for column in zip(*rows, strict=True)]
        stacks = [mf.pad(x, missing + [(0, 0)] * (x.ndim - 1)) for x in stacks]
        return self._carried.dress(_nodes(state)), self._outputs.dress(_nodes(stacks))
