"""The Array API's Fourier transforms, and NumPy's `fft2` and its like."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from matfuse import _core, _registry
from matfuse._operation import Operation
from matfuse._values.spellings import FUNCTIONS
from matfuse._values.value import as_expr

Function = Callable[..., Any]

# NumPy's ufuncs around pocketfft, with the types of their first two loops.
_UFUNCS = {
    "fft": ["Dd->D", "Ff->F"],
    "ifft": ["Dd->D", "Ff->F"],
    "rfft_n_even": ["dd->D", "ff->F"],
    "rfft_n_odd": ["dd->D", "ff->F"],
    "irfft": ["Dd->d", "Ff->f"],
}


def _lend_pocketfft() -> None:
    """The module is NumPy's own affair, so if anything in it has changed the CPU does without."""
    module, ufuncs = getattr(np.fft, "_pocketfft_umath", None), []
    for name, types in _UFUNCS.items():
        ufunc = getattr(module, name, None)
        if not isinstance(ufunc, np.ufunc) or ufunc.types[:2] != types:
            return
        if not re.fullmatch(r"\((\w)\),\(\)->\((?!\1)\w\)", ufunc.signature or ""):
            return
        ufuncs.append(ufunc)
    if np.__version__.startswith("2."):
        _core.lend_pocketfft(*ufuncs)


_lend_pocketfft()


def _as_spelled(name: str, traced: Function) -> Function:
    def function(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        x = as_expr(x)
        if x.itemsize == 2 and x.dtype.kind not in "iu":
            raise TypeError("each library has its own type for a transform of halves")
        if name.endswith("2") and kwargs.get("axes", args[1] if args[1:] else ()) is None:
            raise TypeError("the axes are None")
        return traced(x, *args, **kwargs)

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
