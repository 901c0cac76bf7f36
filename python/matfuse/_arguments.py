"""Python's spellings of dtypes, shapes, axes and choices, checked and put in the core's form."""

import enum
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

# A traced value, a number, or an array of NumPy, CuPy, PyTorch or JAX.
Array: TypeAlias = Any
DTypeLike: TypeAlias = Any
Ints: TypeAlias = int | Sequence[int]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Choice = TypeVar("_Choice", bound=enum.Enum)

_DTYPE_NAMES = frozenset(
    ["bool", "float32", "float64"]
    + [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
)


def by_type(function: _Function) -> _Function:
    """Remembers what a function of a type gives."""
    return functools.lru_cache(maxsize=4096)(function)  # type: ignore[return-value]


def dtype_name(dtype: DTypeLike) -> str:
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    else:
        name = np.dtype(dtype).name
    if name not in _DTYPE_NAMES:
        raise TypeError(
            f"unsupported dtype {name}: arrays hold bool, integers, float32 or float64. "
            "Convert it first."
        )
    return name


def integer(what: str, value: Any, bits: int = 64) -> int:
    """`what` names the operation and the parameter, as in "eye: k"."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an int, but is {value!r}.") from None
    if abs(number) >= 2 ** (bits - 1):
        raise ValueError(f"{what} must fit in {bits} bits, but is {number}.")
    return number


def integers(what: str, values: Ints, bits: int = 64) -> tuple[int, ...]:
    is_sequence = isinstance(values, (tuple, list, range)) or getattr(values, "ndim", 0) > 0
    items: Any = values if is_sequence else [values]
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
