"""Where the array libraries treat halves and complex numbers otherwise than the core does."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._trees import leaves, map_leaves
from matfuse._values import operations
from matfuse._values.dialects import NUMPY, Dialect, dialect_of
from matfuse._values.recording import Recording
from matfuse._values.value import Value, as_expr, as_node

Function = Callable[..., Any]

HALVES = ("float16", "bfloat16")
NAMES = (*HALVES, "complex64", "complex128")
_PRODUCTS = {"dot", "einsum", "inner", "matmul", "matrix_power", "multi_dot", "tensordot"}

# In multiply-adds: in all, and for each element that is read or written.
_LARGE_PRODUCT, _DENSE_PRODUCT = 1 << 24, 16


def require_same_as_library(
    recording: Recording, plain: Function, args: Any, kwargs: Any, result: Any
) -> None:
    """Raises TypeError if a call that has been traced is better left to the library."""
    if type(result) in (tuple, list) and result:
        result = result[0]
    if not isinstance(result, Value) or result._window or result._is_put_off:
        return
    node, dialect = result._cell.node, recording.dialect
    if node is None or not (dialect.keeps_float32 or node.dtype in HALVES):
        return
    given = leaves((args, kwargs))
    if any(x is result for x in given):  # it has been written to
        return
    arrays = [as_expr(x) for x in given if isinstance(x, Value) or dialect_of(type(x))]
    if dialect is NUMPY:
        is_foreign = result.dtype.name == "bfloat16"  # and so of ml_dtypes
        is_same = not is_foreign or _dtype_in_numpy(plain, args, kwargs) == result.dtype
    else:
        is_same = not (dialect.keeps_float32 and _is_widened(arrays, node.dtype, dialect))
    if not is_same:
        raise TypeError("the library promotes these types by rules of its own")
    is_product = getattr(plain, "__name__", "") in _PRODUCTS
    if is_product and _is_torch(dialect):
        recording.misgivings += 1
        if dialect.module._C._is_any_autocast_enabled():
            raise TypeError("autocast chooses its type")
    is_slow = (
        is_product
        and node.dtype in HALVES
        and dialect is not NUMPY
        and _is_dense_work(arrays, result)
    )
    if is_slow and not (
        recording.runs_on_gpu() or recording.options.whole or recording.is_captured()
    ):
        raise TypeError("the library multiplies large halves without widening them")


def _dtype_in_numpy(plain: Function, args: Any, kwargs: Any) -> Any:
    """NumPy works in float32 wherever ml_dtypes has no loop. A tiny call shows where."""

    def least(x: Any) -> Any:
        is_array = isinstance(x, (Value, np.ndarray))
        if is_array and as_expr(x)._is_scalar and as_expr(x)._read().weak:
            return x.dtype.type().item()
        return np.zeros([min(size, 3) for size in x.shape], x.dtype) if is_array else x

    args, kwargs = map_leaves(least, (args, kwargs))
    try:
        with np.errstate(all="ignore"):
            return leaves(plain(*args, **kwargs))[0].dtype
    except (IndexError, ValueError):  # its sizes matter, as those of a reshape do
        return np.dtype("bfloat16")


def _is_widened(arrays: list[Any], dtype: str, dialect: Dialect) -> bool:
    """To JAX and PyTorch no integer makes a type wider, nor to PyTorch a tensor with no axes."""
    if len(arrays) < 2 or dtype.startswith(("bool", "int", "uint")):
        return False
    is_involved = dtype in NAMES or any(x._dtype_name in NAMES for x in arrays)
    if dialect.ranks_by_axes and any(x.ndim for x in arrays):
        arrays = [x for x in arrays if x.ndim]
    return is_involved and all(x._dtype_name != dtype for x in arrays)


def _is_torch(dialect: Dialect) -> bool:
    return bool(dialect.module.__name__ == "torch")


def elementwise(dialect: Dialect, name: str, operands: tuple[Any, ...]) -> Any:
    """For JAX and PyTorch, when an operand is of one of these types."""
    nodes = [as_node(x) for x in operands]
    place = next(i for i, node in enumerate(nodes) if node.dtype in NAMES and not node.weak)
    dtype, other = nodes[place].dtype, nodes[-1 - place]
    working, given = dtype, list(operands)
    if other.weak and _is_torch(dialect) and name in ("multiply", "divide") and dtype in HALVES:
        working = "float32"  # so that a Python number is not rounded first
        given[place] = operations.make(_core.astype, nodes[place], working)
    elif not other.weak and other.dtype.startswith(("int", "uint")):
        given[-1 - place] = operations.make(_core.astype, other, dtype)
    result = operations.elementwise(name, *given)
    is_wide = working != dtype and result.dtype == working
    return operations.make(_core.astype, as_node(result), dtype) if is_wide else result


def _is_dense_work(operands: list[Any], result: Any) -> bool:
    sizes = [math.prod(x.shape) for x in (*operands[:1], *operands[-1:], result)]
    return math.sqrt(math.prod(sizes)) > max(_LARGE_PRODUCT, _DENSE_PRODUCT * sum(sizes))
