"""Which of a cell's elements a view shows. NumPy itself works that out, on arrays of no bytes."""

import functools
import math
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Sizes = tuple[int, ...]

_ORIGIN = 1 << 61  # any address will do, since no element is ever read
MOST_AXES = 6

# In place of a part, for a view that was made while autograd was off. No gradient goes through it.
FROZEN = "frozen"


class Window(NamedTuple):
    offset: int  # with `strides`, in the cell's row-major order
    shape: Sizes
    strides: Sizes
    laid_out: Sizes  # the strides in memory, which decide whether a reshape is a view
    is_writeable: bool = True
    part: str = ""  # what it shows of complex elements: "real", "imag", "conj" or them


def dense_strides(shape: Sizes) -> Sizes:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@functools.lru_cache(maxsize=1024)
def whole(shape: Sizes, laid_out: Sizes | None) -> Window:
    return Window(0, shape, dense_strides(shape), laid_out or dense_strides(shape))


def _ghost(window: Window, strides: Sizes, itemsize: int = 0) -> np.ndarray[Any, Any]:
    interface = {
        "data": (_ORIGIN + window.offset, not window.is_writeable),
        "shape": window.shape,
        "strides": strides,
        "typestr": f"|V{itemsize}",
        "version": 3,
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))


@functools.lru_cache(maxsize=8192)
def moved(window: Window, function: Callable[..., Any], *arguments: Any) -> Window:
    """The window of `function(array, *arguments)`, which NumPy must make as a view."""
    view = function(_ghost(window, window.strides), *arguments)
    if view.ndim > MOST_AXES:
        raise ValueError(f"an array has at most {MOST_AXES} dimensions: this needs {view.ndim}.")
    laid_out = view.strides
    if window.laid_out != window.strides:
        laid_out = function(_ghost(window, window.laid_out), *arguments).strides
    offset = view.__array_interface__["data"][0] - _ORIGIN
    shown = tidy(offset, view.shape, view.strides, laid_out, view.flags.writeable)
    return shown._replace(part=window.part)


def tidy(
    offset: int, shape: Sizes, strides: Sequence[int], laid_out: Sequence[int], is_writeable: bool
) -> Window:
    """An axis of size 1 has no stride, so that equal windows compare equal."""

    def in_use(steps: Sequence[int]) -> Sizes:
        return tuple(step * (size > 1) for size, step in zip(shape, steps, strict=True))

    return Window(offset, shape, in_use(strides), in_use(laid_out), is_writeable)


def subscript(array: Any, *items: Any) -> Any:
    """For `moved`. A slice is given as a tuple, which can be hashed."""
    key = [slice(*item) if type(item) is tuple else item for item in items]
    return array[(*key, ...)] if ... not in key else array[tuple(key)]


def reshaped(array: Any, shape: Sizes) -> Any:
    return array.reshape(shape, copy=False)


@functools.lru_cache(maxsize=8192)
def reshapes_in_place(shape: Sizes, strides: Sizes, to: Sizes) -> bool:
    try:
        reshaped(_ghost(Window(0, shape, strides, strides), strides), to)
    except ValueError:
        return False
    return True


def may_meet(x: Window, y: Window, distances: range) -> bool:
    """Whether they have an element in common, if `x` starts at one of the distances after `y`."""
    swept = Window(distances.start, (len(distances), *x.shape), (distances.step, *x.strides), ())
    fixed = y._replace(offset=0)
    return np.shares_memory(_ghost(swept, swept.strides, 1), _ghost(fixed, fixed.strides, 1))


def is_transposed(strides: Sizes | None) -> bool:
    steps = [abs(stride) for stride in strides or () if stride != 0]
    return steps != sorted(steps, reverse=True)


def shown(array: Any, laid_out: Sizes | None, window: Window, dialect: Any) -> Any:
    """A window on a real array, whose strides are `laid_out` unless it is row-major."""
    if window.part:
        view = shown(array, laid_out, window._replace(part=""), dialect)
        if window.part == FROZEN:
            return view
        return view.conj() if window.part == "conj" else getattr(view, window.part)
    offset = window.offset if 0 not in window.shape else 0
    start = offset
    if laid_out and offset:
        start = int(np.dot(np.unravel_index(offset, tuple(array.shape)), laid_out))
    view = dialect.view(array, start, window.shape, window.laid_out)
    if view is None:
        steps = zip(np.indices(window.shape, sparse=True), window.strides, strict=True)
        return array.reshape(-1)[np.asarray(sum((i * stride for i, stride in steps), offset))]
    if isinstance(view, np.ndarray) and not window.is_writeable:
        view.flags.writeable = False
    return view
