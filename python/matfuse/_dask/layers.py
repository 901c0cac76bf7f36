"""A graph's stages as layers of a Dask graph."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from matfuse import _core
from matfuse._arguments import Array
from matfuse._dask.workers import Block, Join, Kernel, Total
from matfuse._tracing import Options

WHOLE = -1
_FAN_IN = 8
_MOST_TRIES = 32

Chunks = tuple[int, ...]
Cut = tuple[int, Chunks]  # an axis, and its chunks
Value = tuple[int, _core.Node]

_UNCUT: Cut = WHOLE, (0,)


def lazy_results(
    results: Sequence[_core.Node],
    scope: int,
    inputs: dict[int, Array],
    floats: Sequence[float],
    options: Options,
) -> list[da.Array]:
    """`inputs` are by slot. Those that are not Dask's must never change."""
    arrays = {
        slot: x if isinstance(x, da.Array) else da.from_array(x, chunks=-1)
        for slot, x in inputs.items()
    }
    refusal = None
    for cuts in itertools.islice(_ways_to_cut(arrays), _MOST_TRIES):
        spreads = [cuts.get(slot, _UNCUT) for slot in range(max(arrays, default=0) + 1)]
        try:
            given, stages, values = _core.plan_stages(
                results,
                scope,
                [(axis, sum(rows), max(rows)) for axis, rows in spreads],
                len(floats),
            )
        except ValueError as error:
            refusal = refusal or error
            continue
        layers = _Layers(tuple(map(float, floats)), options)
        layers.arrays = {key: _chunked(arrays[slot], *spreads[slot]) for (key, _), slot in given}
        for stage in stages:
            layers.add_pass(stage) if isinstance(stage, _core.Pass) else layers.add_move(stage)
        return [layers.arrays[key].copy() for key, _ in values]
    raise ValueError(f"dask: {refusal}")


def _ways_to_cut(arrays: dict[int, da.Array]) -> Iterator[dict[int, Cut]]:
    """Each array is cut along one of its chunked axes, or is made whole if it is no larger than
    another's block. So a worker holds about as much as it would for any operation of Dask's."""
    largest = max((math.prod(x.chunksize) * x.itemsize for x in arrays.values()), default=0)
    limit = max(largest, dask.utils.parse_bytes(dask.config.get("array.chunk-size")))
    ways = {slot: _cuts_of(x, limit) or [_UNCUT] for slot, x in arrays.items()}
    small = {slot: _UNCUT for slot, x in arrays.items() if x.nbytes <= largest}
    usual = {slot: cuts[0] for slot, cuts in ways.items()}
    yield usual
    yield usual | small
    for slot in small:
        ways[slot] = list(dict.fromkeys([*ways[slot], _UNCUT]))
    for choice in itertools.product(*ways.values()):
        yield dict(zip(ways, choice, strict=True))


def _cuts_of(x: da.Array, limit: int) -> list[Cut]:
    """The longest axis first. Its chunks shrink as those of the other axes merge."""
    cuts: list[Cut] = []
    for axis in sorted(range(x.ndim if x.size else 0), key=lambda axis: -x.shape[axis]):
        most = limit // (x.nbytes // x.shape[axis])
        if np.count_nonzero(x.chunks[axis]) > 1 and (most or not cuts):
            parts = [(rows, -(-rows // max(most, 1))) for rows in x.chunks[axis]]
            cuts.append((axis, tuple((rows + i) // n for rows, n in parts for i in range(n))))
    return cuts


def _chunked(x: da.Array, axis: int, rows: Chunks) -> da.Array:
    return x.rechunk(_chunks(x.shape, axis, rows))


def _chunks(shape: Sequence[int], axis: int, rows: Chunks) -> tuple[Chunks, ...]:
    return tuple(rows if i == axis else (size,) for i, size in enumerate(shape))


def _key(name: str, rank: int, axis: int, block: int) -> tuple[Any, ...]:
    return name, *(block if i == axis else 0 for i in range(rank))


class _Layers:
    def __init__(self, floats: tuple[float, ...], options: Options) -> None:
        self._kernel = functools.partial(Kernel, floats=floats, options=options)
        self._settings = floats, repr(options)
        self.arrays: dict[int, da.Array] = {}  # by the planner's number for a value

    def add_move(self, move: _core.Move) -> None:
        (key, node), x = move.value, self.arrays[move.source[0]]
        if move.slice is None:
            self.arrays[key] = x.reshape(-1).reshape(node.shape)
            return
        axis, start, step, count = move.slice
        end = start + step * count
        self.arrays[key] = x[(*[slice(None)] * axis, slice(start, end if end >= 0 else None, step))]

    def add_pass(self, stage: _core.Pass) -> None:
        given = [(self.arrays[key], axis) for (key, _), axis in stage.given]
        rows = self._rows_for(stage.length, given)
        given = [(_chunked(x, axis, rows), axis) for x, axis in given]
        blocks = {count: self._block(stage, given, count) for count in set(rows)}
        token = dask.base.tokenize(
            blocks[rows[0]].kernel.graph, len(stage.made), stage.finish, rows, self._settings,
            [(x.name, axis) for x, axis in given],
        )  # fmt: skip

        name, tasks = f"matfuse-{token}", {}
        for n, first in enumerate(itertools.accumulate(rows[:-1], initial=0)):
            pieces = (_key(x.name, x.ndim, axis, n) for x, axis in given)
            tasks[name, n] = blocks[rows[n]], first, *pieces
        graph = HighLevelGraph.from_collections(name, tasks, [x for x, _ in given])
        for number, (value, axis) in enumerate(stage.made):
            self._add_array(value, graph, name, number, axis, rows)
        if stage.totals:
            graph, name = self._add_tree(stage, graph, token, len(rows))
            for number, value in enumerate(stage.totals):
                self._add_array(value, graph, name, number, *_UNCUT)

    def _rows_for(self, length: int, given: list[tuple[da.Array, int]]) -> Chunks:
        """The largest array stays where it is, and the others take its chunks."""
        for candidates in given, [(x, i) for x in self.arrays.values() for i in range(x.ndim)]:
            chunked = [
                (x.nbytes, x.chunks[axis])
                for x, axis in candidates
                if axis != WHOLE and x.shape[axis] == length and x.numblocks[axis] > 1
            ]
            if chunked and length:
                return tuple(filter(None, max(chunked, key=operator.itemgetter(0))[1]))
        return (length,)

    def _block(self, stage: _core.Pass, given: list[tuple[da.Array, int]], rows: int) -> Block:
        shapes = [tuple(size for (size,) in _chunks(x.shape, axis, (rows,))) for x, axis in given]
        declared = tuple(zip(shapes, (x.dtype.name for x, _ in given), strict=True))
        return Block(self._kernel(stage.block(rows)), declared, len(stage.made))

    def _add_tree(
        self, stage: _core.Pass, graph: HighLevelGraph, token: str, count: int
    ) -> tuple[HighLevelGraph, str]:
        name, join = f"matfuse-total-{token}", Join(self._kernel(stage.join))
        tasks: dict[Any, Any] = {
            (f"matfuse-state-{token}", n): (operator.getitem, (f"matfuse-{token}", n), -1)
            for n in range(count)
        }
        keys = list(tasks)
        while len(keys) > 1:
            level = {
                (f"matfuse-join-{token}", len(keys), n): (join, *keys[n : n + _FAN_IN])
                for n in range(0, len(keys), _FAN_IN)
            }
            tasks |= level
            keys = list(level)
        tasks[name, 0] = Total(self._kernel(stage.finish)), keys[0]
        return _with_layer(graph, name, tasks, f"matfuse-{token}"), name

    def _add_array(
        self, value: Value, graph: HighLevelGraph, source: str, item: int, axis: int, rows: Chunks
    ) -> None:
        (key, node), name = value, f"matfuse-result-{dask.base.tokenize(source, item)}"
        tasks = {
            _key(name, len(node.shape), axis, n): (operator.getitem, (source, n), item)
            for n in range(len(rows))
        }
        meta = np.empty((0,) * len(node.shape), node.dtype)
        chunks = _chunks(node.shape, axis, rows)
        self.arrays[key] = da.Array(
            _with_layer(graph, name, tasks, source), name, chunks, meta=meta
        )


def _with_layer(graph: HighLevelGraph, name: str, tasks: Any, source: str) -> HighLevelGraph:
    return HighLevelGraph({**graph.layers, name: tasks}, {**graph.dependencies, name: {source}})
