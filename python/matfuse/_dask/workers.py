"""What a worker runs. It gets graphs and numbers, and never the user's function."""

import dataclasses
import functools
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array
from matfuse._libraries import HOST
from matfuse._tracing import Options
from matfuse._values.dialects import NUMPY, call_on
from matfuse._values.programs import Programs

State = tuple[Array, ...]

_programs = Programs()


@functools.lru_cache(maxsize=256)
def _nodes_in(graph: bytes) -> tuple[_core.Node, ...]:
    return tuple(_core.read_graph(graph, _programs.scope))


@dataclasses.dataclass(frozen=True)
class Kernel:
    graph: bytes
    floats: tuple[float, ...]
    options: Options

    def run(self, arrays: Any, first_row: int = 0) -> State:
        inputs, floats = call_on(*arrays), [*self.floats, first_row]
        planned = _programs.find(_nodes_in(self.graph), (), inputs, len(floats), HOST, self.options)
        return inputs.run(planned.program, floats, tuple(planned.layouts), NUMPY.library, HOST)


@dataclasses.dataclass(frozen=True)
class Block:
    """Gives a block of each array that a pass makes, and then the state of its totals."""

    kernel: Kernel
    declared: tuple[tuple[tuple[int, ...], str], ...]
    made: int

    def __call__(self, first_row: int, *blocks: Any) -> tuple[Any, ...]:
        arrays = list(map(np.asanyarray, blocks))
        for array, (shape, dtype) in zip(arrays, self.declared, strict=True):
            if (array.shape, array.dtype.name) != (shape, dtype):
                raise ValueError(
                    f"a Dask array declares a block of shape {shape} and dtype {dtype}, but it has "
                    f"{array.shape} and {array.dtype}. Correct the `chunks` or `dtype` that it was "
                    "made with."
                )
        results = self.kernel.run(arrays, first_row)
        return *results[: self.made], results[self.made :]


@dataclasses.dataclass(frozen=True)
class Join:
    """Joins neighbouring states in pairs, so that the order is the same wherever they ran."""

    kernel: Kernel

    def __call__(self, *states: State) -> State:
        if len(states) == 1:
            return states[0]
        middle = len(states) // 2
        return self.kernel.run((*self(*states[:middle]), *self(*states[middle:])))


@dataclasses.dataclass(frozen=True)
class Total:
    kernel: Kernel

    def __call__(self, state: State) -> State:
        return self.kernel.run(state)
