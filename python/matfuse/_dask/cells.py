"""Stand-ins for Dask's arrays. Where others are computed, these get arrays that are still lazy."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from matfuse import _core
from matfuse._libraries import HOST
from matfuse._trees import leaves
from matfuse._values.cells import Cell
from matfuse._values.dialects import NUMPY, Dialect, copied, dialect_of

if TYPE_CHECKING:
    from matfuse._values.recording import Recording


def _is_lazy(array: Any) -> bool:
    dialect = dialect_of(type(array))
    return dialect is not None and dialect.is_lazy


def mark_results(dask: Dialect, results: list[Any], operands: list[Any], name: str) -> None:
    """What an operation makes of a Dask array is one too, and so shares memory with nothing. But
    `np.array` and its like make NumPy's."""
    if not any(getattr(x, "_dialect", None) is dask or _is_lazy(x) for x in operands):
        return
    for value in results:
        if value._is_put_off or any(value is x for x in operands):
            continue
        cell = value._cell
        if cell.dialect is dask and value._window:
            value._cell = Cell(value._read(), value._recording, dialect=dask)
            value._window = value._shift = None
        elif cell.is_dirty and not value._window and (not cell.dialect or name.endswith("_like")):
            cell.dialect = dask


def defer(recording: "Recording", dirty: list[Cell]) -> list[Cell]:
    """Deals with the cells that need Dask, and returns the others."""
    from matfuse._dask.layers import lazy_results

    arrays, scope = recording.arrays, recording.scope
    slots = {slot for slot, array in enumerate(arrays) if _is_lazy(array)}
    lazy = [
        cell
        for cell in dirty
        if cell.dialect is recording.dask
        or not slots.isdisjoint(_core.inputs_of(leaves(cell.node)))
    ]
    if recording.device != HOST:
        raise TypeError("dask: Dask arrays cannot meet arrays on a GPU. Move those to the host.")
    if any(cell.out is not None for cell in lazy):
        raise TypeError("out: the result is a lazy Dask array. Write it with `dask.array.store`.")

    nodes: list[Any] = [cell.node for cell in lazy]
    inputs = {
        slot: arrays[slot] if slot in slots else copied(arrays[slot], NUMPY, HOST)
        for slot in _core.inputs_of(nodes)
    }
    results = lazy_results(nodes, scope, inputs, recording.floats, recording.options)
    made = dict(zip(lazy, results, strict=True))

    # As in the plain function, to put Dask's values into another library's array computes them.
    needed = {cell: x for cell, x in made.items() if cell.dialect not in (None, recording.dask)}
    values = sys.modules["dask"].compute(*needed.values())
    recording.arrays = [np.empty(0) if slot in slots else x for slot, x in enumerate(arrays)]
    for cell, value in zip(needed, values, strict=True):
        cell.node, cell.slot = _core.input(scope, len(recording.arrays), cell.dtype, cell.shape), -1
        recording.arrays.append(np.asarray(value))
        del made[cell]
    for cell, array in made.items():
        cell.spec, cell.is_weak = (cell.shape, cell.dtype), bool(cell.node and cell.node.weak)
        cell.array, cell.dialect, cell.strides, cell.is_dirty = array, recording.dask, None, False
    return [cell for cell in dirty if cell.is_dirty]
