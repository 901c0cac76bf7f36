"""The Array API's linear algebra, on stacks of matrices in the last two axes."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.linalg import LinAlgError

from matfuse import _core
from matfuse._operation import Operation, P
from matfuse._python import callees
from matfuse._python.handlers import AWAITED, awaits_error
from matfuse._registry import TRACED
from matfuse._tracing import current
from matfuse._values import foreign

_RESULTS = {"eigh": "EighResult", "qr": "QRResult", "slogdet": "SlogdetResult", "svd": "SVDResult"}


class _Factorisation(Operation[P]):
    """Code that waits for its error gets it at once."""

    def _traced(self, /, *args: Any, **kwargs: Any) -> Any:
        if current.recording is not None and not current.recording.is_building and awaits_error():
            return foreign.call(self, args, kwargs, AWAITED)
        return super()._traced(*args, **kwargs)


def _with_names(traced: Callable[..., Any], result: str) -> Callable[..., Any]:
    kind = getattr(np.linalg._linalg, result)
    return functools.wraps(traced)(lambda *args, **kwargs: kind(*traced(*args, **kwargs)))


def _operation(name: str, row: str) -> Operation[...]:
    traced = _with_names(TRACED[row], _RESULTS[name]) if name in _RESULTS else TRACED[row]
    may_fail = row in _core.families["Factorisations"] and name not in _NEVER_FAIL
    return (_Factorisation if may_fail else Operation)(traced)


_NEVER_FAIL = ("cho_solve", "det", "qr", "slogdet")
_OPERATIONS = {
    name.removeprefix("linalg."): _operation(name.removeprefix("linalg."), row.name)
    for row in _core.rows.values()
    for name in (row.name, *row.spellings)
    if name.startswith("linalg.")
}
globals().update(_OPERATIONS)
__all__ = ["LinAlgError"]
__all__.extend(_OPERATIONS)
callees.DIRECT_TYPES.add(_Factorisation)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Operation[...]:
        return _OPERATIONS[name]
