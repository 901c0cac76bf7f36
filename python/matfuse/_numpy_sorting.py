"""NumPy's sorts, searches, order statistics and counts."""

import functools
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, Ints, integer
from matfuse._python.handlers import refuse_if_awaited
from matfuse._registry import TRACED
from matfuse._tracing import build, current
from matfuse._values import operations, spellings
from matfuse._values.dialects import NUMPY
from matfuse._values.expr import Expr, mf
from matfuse._values.routines import (
    Function,
    in_plan,
    is_cupy,
    is_jax,
    is_numpy,
    prefer_library,
    real,
    spells,
)
from matfuse._values.spellings import CREATORS
from matfuse._values.value import as_expr, as_node

_LONG_SORT = 1 << 16  # elements, beside which a break costs nothing


def _sortable(x: Array) -> Any:
    """Other libraries put complex numbers with NaN in another order."""
    x = as_expr(x)
    return x if x.dtype == np.float16 or (x.dtype.kind == "c" and is_numpy()) else real(x)


def _ordered(
    name: str,
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    **jax_options: bool,
) -> Array:
    is_known = kind is None or (kind in ("quicksort", "mergesort", "stable") and stable is None)
    if not is_known or (jax_options and current.recording.dialect.is_mutable):
        raise TypeError("its arguments are unusual")
    a, axis = (_sortable(a).reshape(-1), 0) if axis is None else (_sortable(a), axis)
    is_quicksort = is_numpy() and kind in (None, "quicksort") and not stable
    if is_quicksort and name == "argsort" and not current.recording.options.whole:
        raise TypeError('NumPy puts ties in an order of its own, unless kind="stable"')
    is_long = a.itemsize > 2 and a.size >= _LONG_SORT and a.shape[axis] > 64
    if is_quicksort and is_long and not current.recording.runs_on_gpu():
        prefer_library("NumPy sorts a long array with vector instructions")
    return TRACED[name](a, axis, **jax_options)


def _sort_in_place(a: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    operations.write(a._own(), _ordered("sort", a, integer("sort: axis", axis), *args, **kwargs))


@spells("searchsorted", "numpy cupy")
def _searchsorted(a: Array, v: Array, side: str = "left", sorter: Array = None) -> Array:
    if sorter is not None:
        raise TypeError("it has a sorter")
    return mf.searchsorted(_sortable(a), _sortable(v), side)


@spells("isin", "numpy cupy")
def _isin(element: Array, test_elements: Array, *, invert: bool = False) -> Array:
    x, members = _sortable(element), _sortable(test_elements)
    if 0 in (x.ndim, members.ndim) or np.uint64 in (x.dtype, members.dtype):
        raise TypeError("NumPy compares such arrays in more ways than one")
    return mf.isin(x, members, invert=invert)


@spells("digitize", "numpy cupy")
def _digitize(x: Array, bins: Array, right: bool = False) -> Array:
    refuse_if_awaited()
    return mf.digitize(real(x), real(bins), right)


def _median(name: str, a: Array, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    if not is_numpy() and real(a).dtype.kind not in ("fiu" if is_cupy() else "f"):
        raise TypeError("the library has its own rule for the dtype")
    return getattr(mf, name)(_sortable(a), axis, keepdims=keepdims)


def _quantile(
    name: str,
    a: Array,
    q: Array,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    refuse_if_awaited()
    a, given = real(a), real(q)
    # NumPy gives whole shares the array's own dtype, and rounds float32 ones in its own way.
    is_usual = given.dtype == np.float64 or (
        name.endswith("percentile") and given.dtype.kind == "i"
    )
    if method != "linear" or not is_usual or a.dtype == bool:
        raise TypeError("its arguments are unusual")
    if is_cupy():
        return _cupys_quantile(a, given / 100 if name == "percentile" else given, axis, keepdims)
    if a.dtype == np.float32 and given.ndim > 0 and np.lib.NumpyVersion(np.__version__) < "2.4.0":
        raise TypeError("this NumPy has another rule for the dtype")
    return getattr(mf, name)(a, q, axis, keepdims=keepdims)


def _cupys_quantile(a: Any, q: Any, axis: Any, keepdims: bool) -> Array:
    """To CuPy a NaN is only the largest number."""
    if a.size == 0 or q.ndim > 1 or isinstance(axis, tuple) or (keepdims and q.ndim):
        raise TypeError("its arguments are unusual")
    dtype = a.dtype if a.dtype.kind == "f" and as_node(q).weak else np.float64
    rows = mf.sort(a.reshape(-1) if axis is None else mf.moveaxis(a, axis, 0), axis=0)
    is_share = as_node((q >= 0) & (q <= 1))
    share = operations.make(_core.checked, as_node(q), is_share, "quantile: q is out of range.")
    place = mf.astype(share, np.float64) * (len(rows) - 1)
    below = mf.astype(place, np.int64)
    low, high = (mf.take(rows, index, axis=0, mode="clip") for index in (below, below + 1))
    weight = mf.astype(place - below, dtype).reshape(*q.shape, *[1] * (rows.ndim - 1))
    gap = mf.astype(high - low, dtype)
    result = mf.where(weight < 0.5, low + gap * weight, high - gap * (1 - weight))
    return (
        mf.expand_dims(result, tuple(range(a.ndim)) if axis is None else axis)
        if keepdims
        else result
    )


@spells("bincount", "numpy cupy jax")
def _bincount(
    x: Array, /, weights: Array = None, minlength: int = 0, *, length: Any = None
) -> Array:
    refuse_if_awaited()
    x = real(x)
    if x.dtype == np.uint64 or x.size == 0:
        raise TypeError("the array is unusual")
    if not is_jax() and length is None:
        if build(_core.bounds, as_node(x))[1] >= integer("bincount: minlength", minlength):
            raise TypeError("the length of its result depends on values")
        weights = None if weights is None else mf.astype(real(weights), np.float64)
        return mf.bincount(x, weights, length=minlength)
    if not is_jax() or length is None:
        raise TypeError("the length of its result depends on values")
    return mf.bincount(mf.maximum(x, 0), weights, length=length)


@spells("histogram", "numpy cupy")
def _histogram(
    a: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> tuple[Array, Array]:
    refuse_if_awaited()
    a, given = real(a), real(bins)
    has_plain_range = range is None or all(type(end) in (int, float) for end in range)
    if a.dtype == bool or not has_plain_range or (given.ndim == 0 and type(bins) is not int):
        raise TypeError("its arguments are unusual")
    is_cumulative = given.ndim > 0 and is_numpy()
    if weights is not None and (is_cumulative or real(weights).dtype.kind != "f"):
        raise TypeError("NumPy adds such weights up in another way")
    if is_cupy() and (given.ndim == 0 or a.dtype.kind != "f"):
        prefer_library("CuPy rounds the edges in another way")
    wide = None if weights is None else mf.astype(weights, np.float64)
    counts, edges = mf.histogram(a, bins, range, weights=wide)
    counts = counts if weights is None or is_cupy() else mf.astype(counts, real(weights).dtype)
    if density:
        counts = counts / mf.astype(mf.diff(edges), np.float64) / mf.sum(counts)
    return counts, given if given.ndim else edges


def _as_method(traced: Function, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    return traced(NUMPY if is_numpy() else x._dialect, x, *args, **kwargs)


for _name in "sort", "argsort":
    spells(_name, "numpy cupy jax")(functools.partial(_ordered, _name))
for _name in "median", "nanmedian":
    spells(_name, "numpy cupy jax")(functools.partial(_median, _name))
for _name in "quantile", "percentile", "nanquantile", "nanpercentile":
    _libraries = "numpy" if _name.startswith("nan") else "numpy cupy"
    spells(_name, _libraries)(functools.partial(_quantile, _name))

for _name, _traced in {
    "sort": in_plan(_sort_in_place, "numpy", "cupy"),
    "argsort": CREATORS["argsort"],
    "searchsorted": CREATORS["searchsorted"],
}.items():
    setattr(Expr, _name, spellings.method(_name, functools.partial(_as_method, _traced)))
