"""Write the maths; matfuse picks the algorithm, fuses the rest into it, and runs it.

    import matfuse as mf

    @mf.fuse
    def relax(a, b, c, n):
        for _ in range(n):
            a = (a @ b + c) ** 2
        return a

    x = relax(a, b, c, 100)  # CuPy in, CuPy out; likewise PyTorch, JAX and NumPy
    print(relax.explain(a, b, c, 100))

Names and meanings are the Python Array API's, else NumPy 2's.
"""

import sys as _sys
from math import e, inf, nan, pi

from numpy import (
    bool,
    broadcast_shapes,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    isdtype,
    newaxis,
    uint8,
    uint16,
    uint32,
    uint64,
)

from matfuse import _arguments, _core, _namespace, linalg, random
from matfuse._control import Neighbours, iterate, scan, stencil, sweep
from matfuse._core import Plan, Step, compile_report, gpu_count, system_report
from matfuse._fused import Fused, clear_cache, fuse
from matfuse._gradients import grad, stop_gradient, value_and_grad, vjp
from matfuse._inspection import NamespaceInfo as __array_namespace_info__  # noqa: F401
from matfuse._inspection import can_cast, finfo, from_dlpack, iinfo, result_type
from matfuse._libraries import ArraySpec
from matfuse._namespace import *  # noqa: F403
from matfuse._operation import Operation
from matfuse._refined import (
    asarray,
    astype,
    broadcast_arrays,
    histogram,
    imag,
    nonzero,
    ravel,
    real,
    repeat,
    reshape,
    take,
)
from matfuse._sets import bincount, unique_all, unique_counts, unique_inverse, unique_values
from matfuse._values.expr import Expr

__version__ = _core.version()
__array_api_version__ = "2024.12"

__all__ = [
    "ArraySpec", "Expr", "Fused", "Neighbours", "Operation", "Plan", "Step", "asarray", "astype",
    "bool", "broadcast_arrays", "broadcast_shapes", "can_cast", "clear_cache", "compile_report",
    "e", "finfo", "float32", "float64", "from_dlpack", "fuse", "gpu_count", "iinfo", "inf", "int16",
    "int32", "int64", "int8", "isdtype", "iterate", "nan", "newaxis", "nonzero", "pi", "ravel",
    "repeat", "reshape", "result_type", "scan", "stencil", "sweep", "system_report", "take",
    "uint16", "uint32", "uint64", "uint8",
    "complex128", "complex64", "fft", "float16", "histogram", "imag", "real",
    "grad", "stop_gradient", "value_and_grad", "vjp",
    "random",
    "bincount", "linalg", "unique_all", "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip
__all__.extend(_namespace._OPERATIONS)

# NumPy's spellings are written in terms of all that.
from matfuse import (  # noqa: E402, F401
    _numpy_composed,
    _numpy_creation,
    _numpy_einsum,
    _numpy_functions,
    _numpy_linalg,
    _numpy_sorting,
    fft,
)


def __getattr__(name: str) -> object:
    if name != "bfloat16":  # which is left until it is needed, since it imports ml_dtypes
        raise AttributeError(f"module 'matfuse' has no attribute {name!r}")
    return _arguments.numpy_dtype(name)


# Wheels put OpenBLAS, NVRTC and cuBLAS there. Nothing is loaded until it is needed.
_installed_in = __path__[0].removesuffix("/matfuse")  # noqa: F405
for _folder in _sys.path:
    if _folder.endswith(("site-packages", "dist-packages")) or _folder == _installed_in:
        _core.add_library_root(_folder)
