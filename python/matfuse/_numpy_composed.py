"""NumPy's conveniences that are a line or two of its other functions, and that matfuse has no name
for. Only their usual forms are here. The rest raise TypeError, and so are left to the library."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from matfuse import _core
from matfuse._arguments import Array, Ints, integers
from matfuse._numpy_functions import spells, split_as
from matfuse._python import contents, hooks
from matfuse._python.handlers import refuse_if_awaited
from matfuse._values import operations
from matfuse._values.expr import mf
from matfuse._values.routines import is_numpy
from matfuse._values.spellings import FUNCTIONS
from matfuse._values.value import as_expr, as_node, holds_arrays


def _of_kind(x: Array, kinds: str) -> Any:
    if as_expr(x).dtype.kind not in kinds:
        raise TypeError(f"the array is of {as_expr(x).dtype}")
    return as_expr(x)


FUNCTIONS |= {
    "fabs": lambda x, /: mf.abs(_of_kind(x, "f")),
    "fix": lambda x: mf.trunc(_of_kind(x, "f")),
    "float_power": lambda x, y, /: mf.pow(
        *(mf.astype(_of_kind(z, "iuf"), "float64") for z in (x, y))
    ),
    "diagflat": lambda v, k=0: mf.diag(mf.reshape(v, -1), k),
    "ediff1d": lambda ary: mf.diff(mf.reshape(_of_kind(ary, "iuf"), -1)),
    "scipy.special.ndtr": lambda x: 0.5 * mf.erfc(x * -math.sqrt(0.5)),
}


@spells
def _array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    return split_as(np.array_split, ary, indices_or_sections, axis)


@spells
def _hsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return split_as(np.split, ary, indices_or_sections, int(as_expr(ary).ndim != 1))


@spells
def _vsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    if as_expr(ary).ndim < 2:
        raise TypeError("it is not a matrix")
    return split_as(np.split, ary, indices_or_sections, 0)


@spells
def _block(arrays: list[list[Array]]) -> Array:
    if not (type(arrays) is list and all(type(row) is list for row in arrays)):
        raise TypeError("it is not given rows of blocks")
    blocks = [x for row in arrays for x in row]
    if any(type(x) in (list, tuple) for x in blocks) or len({as_expr(x).dtype for x in blocks}) > 1:
        raise TypeError("its blocks are nested, or differ in type")
    matrix = FUNCTIONS["atleast_2d"]
    return mf.concat([mf.concat(list(map(matrix, row)), axis=-1) for row in arrays], axis=-2)


def _around(arr: Array, place: Any, axis: int | None, gap: int) -> tuple[Any, Any, int]:
    """What comes before a position, what comes `gap` after it, and the axis."""
    arr = mf.reshape(arr, -1) if axis is None else as_expr(arr)
    axis = normalize_axis_index(axis or 0, arr.ndim)
    size, before = arr.shape[axis], (slice(None),) * axis
    if type(place) is not int or not -size <= place <= size - gap:
        raise TypeError("it is not given one position in the array")
    place += size * (place < 0)
    return arr[(*before, slice(place))], arr[(*before, slice(place + gap, None))], axis


@spells
def _delete(arr: Array, obj: int, axis: int | None = None) -> Array:
    *parts, axis = _around(arr, obj, axis, 1)
    return mf.concat(parts, axis=axis)


@spells
def _insert(arr: Array, obj: int, values: Array, axis: int | None = None) -> Array:
    first, last, axis = _around(_of_kind(arr, "f"), obj, axis, 0)
    if _of_kind(values, "iuf").ndim > 0:
        raise TypeError("the value is an array")
    shape = (*first.shape[:axis], 1, *first.shape[axis + 1 :])
    return mf.concat([first, mf.full(shape, values, first.dtype), last], axis=axis)


@spells
def _unravel_index(indices: Array, shape: Ints) -> tuple[Array, ...]:
    refuse_if_awaited()
    flat, sizes = _of_kind(indices, "i"), integers("unravel_index: shape", shape)
    if flat._dialect.has_own_types or min(sizes, default=0) < 1:
        raise TypeError("the library has rules of its own for such indices")
    flat = mf.astype(flat, "int64")
    is_inside = (flat >= 0) & (flat < math.prod(sizes))
    message = f"unravel_index: index {{}} is out of range for a shape of {tuple(sizes)}."
    flat = operations.make(_core.checked, as_node(flat), as_node(is_inside), message)
    return tuple(flat // math.prod(sizes[i + 1 :]) % size for i, size in enumerate(sizes))


def _joined(joiner: Any, key: Any) -> Array:
    items = key if type(key) is tuple else (key,)
    if not is_numpy() or any(isinstance(x, (str, slice, list, tuple)) for x in items):
        raise TypeError("it is given more than NumPy's arrays and numbers")
    parts = [x if x.ndim else mf.reshape(x, 1) for x in map(as_expr, items)]
    if joiner is np.c_:
        parts = [x if x.ndim > 1 else x[:, None] for x in parts]
    joined = mf.concat(parts, axis=-(joiner is np.c_))
    return mf.astype(joined, joined.dtype)


class _Joiner:
    def __init__(self, plain: Any) -> None:
        self._plain = plain

    def __getitem__(self, key: Any) -> Array:
        if self._plain not in (np.r_, np.c_) or not holds_arrays(key):
            contents.reveal(key)
            return self._plain[key]
        return operations.attempt(_joined, operator.getitem, (self._plain, key), {})


hooks.JOINERS |= {id(plain): _Joiner(plain) for plain in (np.r_, np.c_, np.mgrid, np.ogrid)}
