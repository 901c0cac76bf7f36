"""A function's programs, found by the graph that a run of it records."""

import collections
import contextlib
from collections.abc import Hashable
from typing import Any, NamedTuple

from matfuse import _core
from matfuse._arguments import numpy_dtype
from matfuse._libraries import Layout
from matfuse._tracing import Options

# For each function. A program keeps its workspace, so the least recently used ones are let go.
MAX_PROGRAMS = 64
_FEWEST_NODES, _MOST_NODES = 1 << 9, 1 << 15


class Recent(collections.OrderedDict[Hashable, Any]):
    """Threads share it with no lock, so an entry may go at any moment."""

    def find(self, key: Hashable) -> Any:
        found = self.get(key)
        if found is not None:
            try:  # noqa: SIM105 (it is a tenth of a warm call)
                self.move_to_end(key)
            except KeyError:
                pass
        return found

    def add(self, key: Hashable, value: Any) -> None:
        self[key] = value
        if len(self) > MAX_PROGRAMS:
            with contextlib.suppress(KeyError):
                self.popitem(last=False)


class Planned(NamedTuple):
    program: _core.Program
    layouts: list[Layout]
    types: list[Any]  # each result's shape and dtype, and whether it is weak
    overwrites: list[int]
    sketch: _core.Sketch


class Programs:
    def __init__(self) -> None:
        self.scope = _core.new_scope()
        self._memo: dict[Hashable, Any] = {}
        self._memo_limit = 0
        self._planned = Recent()
        self.pieces = Recent()  # see _frameworks
        self._last: tuple[Any, Planned] = None, None  # type: ignore[assignment]

    def memo(self) -> dict[Hashable, Any]:
        """The nodes of earlier runs, by what they were made of. A loop makes new ones at each run,
        so it holds only a few times as many as one run needs."""
        if len(self._memo) > self._memo_limit:
            if self._memo_limit:
                self._memo, self._memo_limit = {}, 0
            else:
                self._memo_limit = min(max(4 * len(self._memo), _FEWEST_NODES), _MOST_NODES)
        return self._memo

    def sketch(self, results: tuple[_core.Node, ...]) -> _core.Sketch:
        sketch: _core.Sketch | None = self._memo.get(results)
        if sketch is None:
            sketch = self._memo[results] = _core.Sketch(results, self.scope)
        return sketch

    def find(
        self,
        results: tuple[_core.Node, ...],
        updates: tuple[int, ...],
        inputs: _core.Call,
        scalars: int,
        device: int,
        options: Options,
    ) -> Planned:
        call = results, updates, inputs.key(), scalars, device, options
        last_call, planned = self._last
        if call == last_call:
            return planned
        sketch = self.sketch(results)
        precision, reorder, placement = options.precision, options.reorder, options.device
        key = sketch, *call[1:5], precision, reorder, placement
        planned = self._planned.find(key)
        if planned is None:
            choices = _core.Precision[precision], bool(reorder), _core.Placement[placement]
            program = sketch.plan(inputs.specs(), scalars, device, *choices, updates)
            layouts = [(tuple(spec.shape), numpy_dtype(spec.dtype)) for spec in program.results]
            types = [((node.shape, node.dtype), node.weak) for node in results]
            planned = Planned(program, layouts, types, program.overwrites, sketch)
            self._planned.add(key, planned)
        self._last = call, planned
        return planned
