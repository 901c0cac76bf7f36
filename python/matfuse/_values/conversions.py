"""Single numbers that go into an array of integers. NumPy casts an array whatever it holds, but
raises for a number that does not fit."""

from typing import Any

import numpy as np

from matfuse import _core
from matfuse._python import handlers
from matfuse._tracing import build, current, literal
from matfuse._values import expr, numbers
from matfuse._values.dialects import NUMPY
from matfuse._values.value import as_node


def fitting(value: Any, dtype: np.dtype[Any], *, casts_scalars: bool = False) -> Any:
    """`value`, with a check on each number in it. With `casts_scalars`, NumPy's have none."""
    if dtype.kind not in "iu":
        return value
    current.recording.misgivings += 1
    if type(value) in (list, tuple):
        return type(value)(_cast(fitting(item, dtype), dtype) for item in value)
    limits = np.iinfo(dtype)
    if isinstance(value, (float, int, np.floating, np.integer)):
        number = int(value) if isinstance(value, (int, np.integer)) else float(value)
        if not limits.min - 1 < number < limits.max + 1:
            raise TypeError(f"{value} does not fit in {dtype}")
    if not (isinstance(value, expr.Expr) and current.recording.dialect is NUMPY):
        return value
    if value._is_put_off or not value._is_scalar or value.dtype.kind not in "iuf":
        return value
    is_pythons = type(value) is numbers.Number and not numbers.is_numpys(value)
    is_cast = not is_pythons and (casts_scalars or dtype.kind == "u")
    is_counter = type(value) is numbers.Number and value.dtype.kind == "i"  # its bounds decide
    if is_cast or is_counter or np.can_cast(value.dtype, dtype):
        return value
    handlers.refuse_if_awaited()
    node = value._read()
    message = f"cannot convert a number to {dtype}: it is NaN, or out of that type's range."
    return expr.Expr(build(_core.checked, node, _is_within(node, limits), message))


def _cast(item: Any, dtype: np.dtype[Any]) -> Any:
    """A list's items are cast one by one. A type that they have in common may round them."""
    if type(item) is numbers.Number:
        item._require_fit(dtype)
    if isinstance(item, (expr.Expr, np.ndarray)):
        return expr.Expr(build(_core.astype, as_node(item), dtype.name))
    return dtype.type(item) if isinstance(item, (int, np.integer, float)) else item


def _is_within(node: _core.Node, limits: "np.iinfo[Any]") -> Any:
    low: float = limits.min
    high: float = limits.max
    if "float" in node.dtype:
        node = build(_core.unary, "trunc", build(_core.astype, node, "float64"))
        low, high = float(low), float(np.nextafter(float(high + 1), 0))
    else:
        low = max(low, np.iinfo(node.dtype).min)
    is_above = build(_core.binary, "greater_equal", node, literal(low))
    is_below = build(_core.binary, "less_equal", node, literal(high))
    return build(_core.binary, "bitwise_and", is_above, is_below)
