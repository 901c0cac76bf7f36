"""The Array API's Fourier transforms, and NumPy's `fft2` and its like."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from matfuse import _core, _registry
from matfuse._operation import Operation
from matfuse._tracing import current
from matfuse._values.routines import prefer_library
from matfuse._values.spellings import FUNCTIONS
from matfuse._values.value import as_expr

Function = Callable[..., Any]

# Each stage of ours is a pass over memory, where a library's stay in cache. So its spelling is left
# to it, unless the array is so small that a break would cost more, or one stage does it all.
_SMALL = 1 << 12
_ONE_STAGE = 16


def _as_spelled(name: str, traced: Function) -> Function:
    def function(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        x = as_expr(x)
        if x.itemsize == 2 and x.dtype.kind not in "iu":
            raise TypeError("each library has its own type for a transform of halves")
        if name.endswith("2") and kwargs.get("axes", args[1] if args[1:] else ()) is None:
            raise TypeError("the axes are None")
        result = traced(x, *args, **kwargs)
        shape = max(x.shape, result.shape, key=math.prod)
        axis = kwargs.get("axis", args[1] if args[1:] else -1)
        longest = shape[axis] if name.endswith("fft") else max(shape)
        if (
            math.prod(shape) > _SMALL
            and longest > _ONE_STAGE
            and not current.recording.runs_on_gpu()
        ):
            prefer_library("the library's own transform is quicker at this size")
        return result

    return function


FUNCTIONS |= {
    spelling: _as_spelled(name, _registry.TRACED[name])
    for name in _core.families["Fourier transforms"]
    for spelling in _core.rows[name].spellings
    if not name.endswith("shift")
}

_OPERATIONS = _registry.namespace("fft")
globals().update(_OPERATIONS)
__all__ = list(_OPERATIONS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Operation[...]:
        return _OPERATIONS[name]
