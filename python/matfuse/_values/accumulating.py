"""`np.add.at(x, key, values)` and its like, in which every repeat of an index counts."""

import math
from typing import Any

import numpy as np

from matfuse._values import expr, indexing, operations, routines
from matfuse._values.value import as_node

_WRAPPING = ("add", "subtract", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor")
_FAR = {"maximum": -math.inf, "minimum": math.inf}
_LOGICAL = {f"logical_{word}": f"bitwise_{word}" for word in ("and", "or", "xor")}


def _working_type(name: str, target: Any, values: Any) -> np.dtype[Any]:
    """NumPy casts back after each step. This is a type in which that makes no difference."""
    dtype: np.dtype[Any] = target.dtype
    is_number = values.dtype.kind in "if" and dtype.kind == "f" and as_node(values).weak
    common = dtype if is_number else np.result_type(dtype, values.dtype)
    if common == dtype or dtype.kind == "f":
        return common
    if dtype.kind in "iu" and common.kind in "iu" and name in _WRAPPING:
        return dtype
    raise TypeError(f"values of {values.dtype} go to an array of {dtype}")


def _neutral(name: str, dtype: np.dtype[Any]) -> Any:
    if name in ("add", "multiply"):
        return np.array({"add": -0.0, "multiply": 1}[name]).astype(dtype)[()]
    if dtype.kind not in "iu":
        return dtype.type(False if dtype.kind == "b" and name == "maximum" else _FAR[name])
    return dtype.type(np.iinfo(dtype).min if name == "maximum" else np.iinfo(dtype).max)


def combine(name: str, x: Any, subscripts: Any, values: Any, *, drops: bool = False) -> None:
    """With `drops`, an index that is out of range is left out, as in JAX."""
    mf, x, values = expr.mf, routines.real(x), routines.real(values)
    name = _LOGICAL.get(name, name) if x.dtype == values.dtype == bool else name
    if x._is_scalar or name not in (*_WRAPPING, *_FAR) or not x._extent().is_writeable:
        raise TypeError(f"it applies {name} to such an array")
    view, picks, are_adjacent, _ = indexing.parse(x, subscripts)
    if any(pick.indices.dtype == bool for pick in picks):
        raise TypeError("a subscript is a mask")
    dtype = _working_type(name, x, values)
    values = mf.astype(values, dtype)
    if name == "subtract":
        name, values = "add", -values
    if not picks:
        values = mf.broadcast_to(values, view.shape)
        return operations.write(view, operations.elementwise(name, view, values))

    # The axes that are picked from become one.
    axes = [pick.axis for pick in picks]
    if not are_adjacent:
        view = mf.moveaxis(view, axes, range(len(axes)))
    first = axes[0] if are_adjacent else 0
    before, after = view.shape[:first], view.shape[first + len(axes) :]
    sizes = view.shape[first : first + len(axes)]
    position: Any = 0
    for (indices, _, source), size in zip(picks, sizes, strict=True):
        if drops:
            indices = mf.astype(indices, np.int64)
            is_inside = ((indices >= -size) & (indices < size))[(..., *[None] * len(after))]
            values, indices = mf.where(is_inside, values, _neutral(name, dtype)), indices % size
        position = position * size + expr.Expr(indexing.checked(indices, source, size)[0])
    merged = mf.astype(view, dtype).reshape(*before, math.prod(sizes), *after)
    result = mf.combine_at(name, merged, position, values, first, mode="clip")
    return operations.write(view, result.reshape(view.shape))
