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
from typing import TYPE_CHECKING as _TYPE_CHECKING

from numpy import (
    bool,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    newaxis,
    uint8,
    uint16,
    uint32,
    uint64,
)

from matfuse import _core, _elementwise
from matfuse._control import Neighbours, iterate, scan, stencil, sweep
from matfuse._core import Plan, Step, compile_report, gpu_count, system_report
from matfuse._elementwise import asarray, astype, clip, isclose, where
from matfuse._fused import Fused, clear_cache, fuse
from matfuse._gradients import grad, stop_gradient, value_and_grad, vjp
from matfuse._libraries import ArraySpec
from matfuse._operation import Operation
from matfuse._pipelines import (
    chain_product,
    column_sweep,
    exclusive_scan,
    gram,
    matmul,
    matrices_close,
    process_matrices,
    stencil6,
    triangular_reduce,
)
from matfuse._reductions import (
    all,
    any,
    argmax,
    argmin,
    cumulative_prod,
    cumulative_sum,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from matfuse._shaping import (
    arange,
    broadcast_to,
    concat,
    diag,
    diagonal,
    eye,
    flip,
    full,
    full_like,
    matrix_transpose,
    ones,
    ones_like,
    pad,
    permute_dims,
    reshape,
    roll,
    stack,
    take,
    tril,
    triu,
    zeros,
    zeros_like,
)
from matfuse._values.expr import Expr

__version__ = _core.version()

__all__ = [
    "ArraySpec", "Expr", "Fused", "Neighbours", "Operation", "Plan", "Step", "all", "any", "arange",
    "argmax", "argmin", "asarray", "astype", "bool", "broadcast_to", "chain_product", "clear_cache",
    "clip", "column_sweep", "compile_report", "concat", "cumulative_prod", "cumulative_sum", "diag",
    "diagonal", "e", "exclusive_scan", "eye", "flip", "float32", "float64", "full", "full_like",
    "fuse", "gpu_count", "gram", "inf", "int16", "int32", "int64", "int8", "isclose", "iterate",
    "matmul", "matrices_close", "matrix_transpose", "max", "mean", "min", "nan", "newaxis", "ones",
    "ones_like", "pad", "permute_dims", "pi", "process_matrices", "prod", "reshape", "roll", "scan",
    "stack", "std", "stencil", "stencil6", "sum", "sweep", "system_report", "take",
    "triangular_reduce", "tril", "triu", "uint16", "uint32", "uint64", "uint8", "var", "where",
    "zeros", "zeros_like",
    "grad", "stop_gradient", "value_and_grad", "vjp",
]  # fmt: skip

# add, tanh, less and the rest of the core's table.
globals().update(_elementwise.TABLE)
__all__.extend(_elementwise.TABLE)

# NumPy's spellings are written in terms of all that.
from matfuse import _numpy_creation, _numpy_functions  # noqa: E402, F401

if _TYPE_CHECKING:

    def __getattr__(name: str) -> Operation[...]:
        return _elementwise.TABLE[name]


# Wheels put OpenBLAS, NVRTC and cuBLAS there. Nothing is loaded until it is needed.
_installed_in = __path__[0].removesuffix("/matfuse")
for _folder in _sys.path:
    if _folder.endswith(("site-packages", "dist-packages")) or _folder == _installed_in:
        _core.add_library_root(_folder)
