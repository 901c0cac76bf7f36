"""Python's spellings of dtypes, shapes, axes and choices, checked and put in the core's form."""

import enum
import functools
import importlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from matfuse import _core

# A traced value, a number, or an array of NumPy, CuPy, PyTorch or JAX.
Array: TypeAlias = Any
DTypeLike: TypeAlias = Any
Ints: TypeAlias = int | Sequence[int]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Choice = TypeVar("_Choice", bound=enum.Enum)

# What stands for bfloat16, which is PyTorch's too, if there is no ml_dtypes to give NumPy one.
_BARE_BFLOAT16 = np.dtype([("bfloat16", np.uint16)])

IN_32_BITS = {
    "int64": "int32",
    "uint64": "uint32",
    "float64": "float32",
    "complex128": "complex64",
}


def by_type(function: _Function) -> _Function:
    """Remembers what a function of a type gives."""
    return functools.lru_cache(maxsize=4096)(function)  # type: ignore[return-value]


def dtype_name(dtype: DTypeLike) -> str:
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype == "bfloat16":
        name = dtype
    else:
        name = "bfloat16" if (known := np.dtype(dtype)) == _BARE_BFLOAT16 else known.name
    if name not in _core.dtypes:
        raise TypeError(
            f"unsupported dtype {name}: arrays hold {', '.join(_core.dtypes)}. Convert it first."
        )
    return name


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(
            importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name
        )
    except ImportError:
        return _BARE_BFLOAT16


def _seen(value: Any) -> Any:
    """A real array inside a stored shape or slice has passed through no hook."""
    if _core.current.recording is None:
        return value
    from matfuse._python import hooks  # late, since it imports this module

    return hooks.see(value)


def index(value: Any) -> int:
    return value if type(value) is int else operator.index(_seen(value))


def integer(what: str, value: Any, bits: int = 64) -> int:
    """`what` names the operation and the parameter, as in "eye: k"."""
    try:
        number = index(value)
    except TypeError:
        raise TypeError(f"{what} must be an int, but is {value!r}.") from None
    if abs(number) >= 2 ** (bits - 1):
        raise ValueError(f"{what} must fit in {bits} bits, but is {number}.")
    return number


def integers(what: str, values: Ints, bits: int = 64) -> tuple[int, ...]:
    items: Any = values
    if not isinstance(values, (tuple, list, range)):
        items = _seen(values) if getattr(values, "ndim", 0) > 0 else [values]
    return tuple([integer(what, item, bits) for item in items])


def one_axis(name: str, axis: int) -> int:
    return integer(f"{name}: axis", axis, bits=32)


def optional_axis(name: str, axis: int | None) -> int | None:
    return None if axis is None else one_axis(name, axis)


def choice(what: str, value: str, choices: type[_Choice]) -> _Choice:
    if not isinstance(value, str) or value not in choices.__members__:
        known = ", ".join(map(repr, choices.__members__))
        raise ValueError(f"{what} must be one of {known}, but is {value!r}.")
    return choices[value]
