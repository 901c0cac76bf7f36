"""Code that looks at the order of an array in memory.

NumPy and PyTorch lay a result out as its operands are, but a plan's results are all row-major.
Where the two may differ a value is in doubt, and such code is refused.
"""

from collections.abc import Callable
from typing import Any

from matfuse._trees import leaves
from matfuse._values.value import Value

_SHOWING = frozenset(
    "as_strided ctypes flags is_contiguous isfortran nditer stride strides".split()
)
_ORDERED = frozenset("flatten ravel reshape tobytes".split())
_ARRANGING = frozenset("ascontiguousarray asfortranarray contiguous".split())


def _orders(args: Any, kwargs: dict[str, Any]) -> set[str]:
    return {x.upper() for x in (*args, kwargs.get("order")) if type(x) is str}


def require_known(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
    name = args[1] if function is getattr else getattr(function, "__name__", "")
    is_ordered = name in _ORDERED and not _orders(args, kwargs).isdisjoint("AK")
    if not (is_ordered or name in _SHOWING):
        return
    for value in leaves((args, kwargs)):
        if isinstance(value, Value) and value.ndim > is_ordered and value._is_in_doubt:
            raise ValueError(
                f"{name}: the answer depends on an array's order in memory, which is not kept for "
                'one that is made from a transposed array. Use order "C" or "F", or settle the '
                "array's order first, with `np.ascontiguousarray(x)` or `x.contiguous()`."
            )


def pass_on_doubt(
    function: Any, args: Any, kwargs: dict[str, Any], given: list[Value], result: Any
) -> None:
    """From the arguments of a library's function to what it has made of them."""
    made = [x for x in leaves(result) if isinstance(x, Value) and x.ndim > 1]
    if not made or getattr(function, "__name__", "") in _ARRANGING or "memory_format" in kwargs:
        return
    if any(x._is_in_doubt for x in given) and _orders(args, kwargs).isdisjoint("CF"):
        for cell in {x._cell for x in made} - {x._cell for x in given}:
            cell.is_in_doubt = True
