"""The Array API's questions about types and devices. Nothing here is computed."""

from typing import Any

import numpy as np

from matfuse._arguments import Array, DTypeLike, dtype_name, numpy_dtype
from matfuse._values.dialects import Dialect, dialect_of
from matfuse._values.value import Value
from matfuse._values.windows import MOST_AXES


def _dtype(x: Any) -> Any:
    is_array = isinstance(x, Value) or dialect_of(type(x))
    return numpy_dtype(dtype_name(x.dtype)) if is_array else x


def finfo(type: Array | DTypeLike, /) -> Any:
    """The limits of a float type, or of an array's."""
    return np.finfo(_dtype(type))


def iinfo(type: Array | DTypeLike, /) -> Any:
    """The limits of an integer type, or of an array's."""
    return np.iinfo(_dtype(type))


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether promotion may take the first type to the second."""
    return bool(np.can_cast(_dtype(from_), to))


def result_type(*arrays_and_dtypes: Array | DTypeLike) -> np.dtype[Any]:
    """The dtype of their sum. Numbers take the type of what they meet."""

    def is_number(x: Any) -> bool:
        return isinstance(x, Value) and x._is_scalar and x._read().weak

    return np.result_type(
        *(x.dtype.type().item() if is_number(x) else _dtype(x) for x in arrays_and_dtypes)
    )


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """`x` itself if it is an array of CuPy, PyTorch, JAX or NumPy, and otherwise NumPy's."""
    is_known = isinstance(x, Value) or type(dialect_of(type(x))) not in (Dialect, type(None))
    return x if is_known and not (copy or device) else np.from_dlpack(x, device=device, copy=copy)


class NamespaceInfo:
    """What `__array_namespace_info__()` gives. Arrays that are made from nothing are NumPy's."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np.__array_namespace_info__(), name)

    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MOST_AXES,
        }
