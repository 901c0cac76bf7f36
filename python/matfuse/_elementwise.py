"""Element-wise functions. Most come from the core's table, so a new row there appears here."""

from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, DTypeLike, dtype_name
from matfuse._operation import Operation
from matfuse._tracing import current, literal
from matfuse._values.operations import elementwise, make, operand_node
from matfuse._values.selections import Selection, keep
from matfuse._values.value import as_expr, as_node


def _from_table(name: str, arity: int) -> Operation[...]:
    def unary(x: Array, /) -> Array:
        return elementwise(name, x)

    def binary(x1: Array, x2: Array, /) -> Array:
        return elementwise(name, x1, x2)

    function: Any = unary if arity == 1 else binary
    function.__module__ = "matfuse"
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Element-wise `{name}`, with NumPy's broadcasting and promotion."
    return Operation(function)


TABLE = {name: _from_table(name, arity) for name, arity in _core.elementwise_functions().items()}


@Operation
def asarray(x: Array, /, dtype: DTypeLike | None = None) -> Array:
    """A number, a nested list or a real array as a traced value."""
    return as_expr(x) if dtype is None else astype(x, dtype, copy=False)


@Operation
def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True) -> Array:
    """`x` converted to `dtype`. Unless `copy`, that is `x` itself if it has the dtype already."""
    if type(x) is Selection:
        return keep(astype, x, np.dtype(dtype).name)
    node, name = as_node(x), dtype_name(dtype)
    is_kept = not copy and node.dtype == name and not node.weak
    return as_expr(x) if is_kept else make(_core.astype, node, name)


@Operation
def where(condition: Array, x1: Array, x2: Array, /) -> Array:
    """`x1` where `condition` holds, and `x2` elsewhere."""
    if Selection in (type(condition), type(x1), type(x2)):
        return keep(where, condition, x1, x2)
    return make(_core.where, as_node(condition), operand_node(x1, x2), operand_node(x2, x1))


@Operation
def clip(x: Array, /, min: Array | None = None, max: Array | None = None) -> Array:
    """`x` limited to the bounds that are given."""
    if Selection in (type(x), type(min), type(max)):
        return keep(clip, x, min, max)
    low, high = (None if bound is None else operand_node(bound, x) for bound in (min, max))
    return make(_core.clip, as_node(x), low, high)


def tolerance(value: Array) -> _core.Node:
    """The core refuses a negative one, but only if it is a constant."""
    current.recording.floats_steer = True
    is_wrong = isinstance(value, (float, np.floating)) and not value >= 0
    return literal(float(value)) if is_wrong else as_node(value)


@Operation
def isclose(
    a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False
) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. Equal infinities are close."""
    bounds = tolerance(rtol), tolerance(atol)
    return make(_core.isclose, as_node(a), as_node(b), *bounds, bool(equal_nan))
