"""A graph that reads tracked arrays becomes one operation of their framework.

So the framework itself follows all that happens between graphs: breaks, views, writes, and arrays
that the function closes over. The operation's derivative is a fused function too. If that is given
tracked arrays it comes back here, which makes derivatives of any order.
"""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, dtype_name
from matfuse._fused import Fused
from matfuse._tracing import Options, build
from matfuse._values import foreign, tapes
from matfuse._values.cells import Cell
from matfuse._values.dialects import is_tracked
from matfuse._values.expr import Expr
from matfuse._values.recording import Recording
from matfuse._values.value import as_node

Arrays = tuple[Array, ...]
Floats = tuple[float, ...]
Wanted = tuple[bool, ...]  # for each array, whether its derivative is


class Piece:
    """A function of the arrays that its graph reads, in the order of their slots."""

    def __init__(self, results: tapes.Nodes, scope: int, options: Options) -> None:
        self.results, self.scope, self.options = results, scope, options
        self.inputs = _core.inputs_of(results)
        self.run: Fused[...] = Fused(self._run, options, is_operation=True)
        self._pull: Fused[...] = Fused(self._pulled, options, is_operation=True)
        self.known: dict[Any, Any] = {}  # what the framework's side has made of it

    def on(self, arrays: Sequence[_core.Node], floats: Sequence[_core.Node]) -> list[_core.Node]:
        return _core.rebind(self.results, self.scope, arrays, floats)

    def _run(self, arrays: Arrays, floats: Floats) -> Arrays:
        return tuple(map(Expr, self._on(tuple(map(_typed_node, arrays)), floats)))

    def _on(self, arrays: tapes.Nodes, floats: Floats) -> tapes.Nodes:
        return tuple(build(Piece.on, self, arrays, tuple(map(as_node, floats))))

    def _pulled(self, arrays: Arrays, floats: Floats, wanted: Wanted, seeds: Arrays) -> Arrays:
        nodes = list(map(_typed_node, arrays))
        chosen = [i for i, is_wanted in enumerate(wanted) if is_wanted]
        for i in chosen:
            nodes[i] = tapes.variable(nodes[i])
        variables = tuple(nodes[i] for i in chosen)
        pairs = [None if seed is None else (seed, None) for seed in seeds]
        found = tapes.pull_back(self._on(tuple(nodes), floats), pairs, variables)
        return tuple(
            pair[0] if pair else Expr(build(_core.zeros, x.shape, x.dtype))
            for pair, x in zip(found, variables, strict=True)
        )

    def pull(self, arrays: Arrays, floats: Floats, wanted: Wanted, seeds: Arrays) -> Arrays:
        """A cotangent for each array that is wanted, and None for the others."""
        found = iter(self._pull(arrays, floats, wanted, seeds))
        return tuple(next(found) if is_wanted else None for is_wanted in wanted)

    def have_derivatives(self, wanted: Wanted) -> list[bool]:
        """For each result."""
        if wanted not in self.known:
            pairs = zip(self.inputs.values(), wanted, strict=False)
            self.known[wanted] = _core.are_active(self.results, [x for x, is_so in pairs if is_so])
        return self.known[wanted]  # type: ignore[no-any-return]


def _typed_node(array: Array) -> _core.Node:
    """If it is one of JAX's untyped ones, the piece's graph has seen to that already."""
    return build(_core.astype, as_node(array), dtype_name(array.dtype))  # type: ignore[no-any-return]


def compute(recording: Recording, dirty: list[Cell], framework: str) -> None:
    """As `Recording.compute`, when some of the graph's arrays are tracked."""
    side = importlib.import_module(f"{__package__}.{framework}")
    recording.is_pure = False
    arrays = recording.arrays
    tracked = {slot for slot, array in enumerate(arrays) if is_tracked(array)}
    is_all = side.takes_all(arrays[min(tracked)])

    def is_followed(cell: Any) -> bool:
        is_written = cell.is_shared and is_tracked(cell.array)
        return is_all or is_written or not tracked.isdisjoint(_core.inputs_of([cell.node]))

    cells = dict.fromkeys(filter(is_followed, dirty))
    for cell in cells:
        if cell.out is not None or (cell.is_shared and not side.can_write(cell.array)):
            raise TypeError(
                f"a value that {side.NAME} tracks cannot be written to `out=`, or to an array that "
                "it cannot follow. Return the value instead."
            )
    nodes: Any = tuple(side.representable(cell.node) for cell in cells)
    is_staged = side.TRACKS_RESULTS and not is_all and len(cells) > 1
    if is_staged:
        shared = [cell for cell in cells if cell.is_shared]
        written = {id(x.array) for cell in shared for x in (cell, *recording.overlapping(cell))}
        arrays = recording.arrays = [
            side.operand(x, x, is_overwritten=True) if id(x) in written else x for x in arrays
        ]
        results = _staged(recording, side, nodes, list(cells), dirty)
    else:
        results = _computed(recording, side, nodes, dirty) if cells else ()

    # The others stay what they would have been, such as NumPy's arrays under `jax.jit`.
    if others := [cell for cell in dirty if cell not in cells]:
        nothing = recording.dialect.library.empty(((0,), np.dtype(bool)), recording.device)
        recording.arrays = [nothing if slot in tracked else x for slot, x in enumerate(arrays)]
        try:
            recording.compute(others)
        finally:
            recording.arrays = arrays

    for cell, node, result in zip(cells, nodes, results, strict=True):
        cell.spec, cell.is_weak, cell.is_dirty = (node.shape, node.dtype), cell.node.weak, False  # type: ignore[union-attr]
        if not cell.is_shared:
            cell.array, cell.strides, cell.is_on_host = result, None, False
        elif not is_staged:
            cell.array.copy_(result)


def _staged(
    recording: Recording, side: Any, nodes: tapes.Nodes, cells: list[Cell], dirty: list[Cell]
) -> Arrays:
    """A result that is made from another comes from a later operation, which reads that one. The
    framework may be asked for the derivative of the second by the first. So each of the
    caller's arrays is written as soon as it can be."""
    arrays, scope = recording.arrays, recording.scope
    tracked = [x for slot, x in _core.inputs_of(nodes).items() if is_tracked(arrays[slot])]
    pairs = zip(nodes, _core.are_active(nodes, tracked), strict=True)
    sources = {i for i, (node, is_active) in enumerate(pairs) if is_active and node not in tracked}
    pending = dict(enumerate(nodes))
    found: dict[int, Array] = {}
    recording.arrays = list(arrays)
    try:
        while pending:
            earlier = [node for i, node in pending.items() if i in sources]
            must_wait = _core.are_made_from(list(pending.values()), earlier)
            due = [i for i, waits in zip(pending, must_wait, strict=True) if not waits]
            stage, inputs = tuple(map(pending.pop, due)), []
            found.update(zip(due, _computed(recording, side, stage, dirty), strict=True))
            for i, node in zip(due, stage, strict=True):
                if cells[i].is_shared:
                    found[i] = cells[i].array.copy_(found[i])
                if pending and i in sources:
                    slot = len(recording.arrays)
                    inputs.append((node, _core.input(scope, slot, node.dtype, node.shape)))
                    recording.arrays.append(side.operand(found[i], found[i], is_overwritten=True))
            rest = _core.replaced(list(pending.values()), scope, inputs)
            pending = dict(zip(pending, rest, strict=True))
    finally:
        recording.arrays = arrays
    return tuple(found[i] for i in range(len(nodes)))


def _computed(recording: Recording, side: Any, nodes: tapes.Nodes, dirty: list[Cell]) -> Arrays:
    programs, options = recording.programs, recording.options
    key = programs.sketch(nodes), options
    piece = programs.pieces.find(key)
    if piece is None:
        programs.pieces.add(key, piece := Piece(nodes, programs.scope, options))
    model = next(filter(is_tracked, recording.arrays))
    overwritten = {id(cell.array) for cell in dirty}
    given = [recording.arrays[slot] for slot in piece.inputs] or [model]
    arrays = tuple(side.operand(x, model, is_overwritten=id(x) in overwritten) for x in given)
    floats = tuple(map(float, recording.floats))
    return foreign.unrecorded(side.apply, piece, arrays, floats)  # type: ignore[no-any-return]
