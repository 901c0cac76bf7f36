"""The factorisations of NumPy, SciPy, CuPy and JAX."""

import functools
import math
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array
from matfuse._python.handlers import refuse_if_awaited
from matfuse._registry import TRACED
from matfuse._tracing import current
from matfuse._trees import map_leaves
from matfuse._values import operations
from matfuse._values.dialects import NUMPY
from matfuse._values.expr import mf
from matfuse._values.routines import (
    Function,
    in_plan,
    is_cupy,
    is_numpy,
    prefer_library,
    real,
    spells,
)
from matfuse._values.selections import select
from matfuse._values.spellings import FUNCTIONS
from matfuse._values.value import as_expr, as_node

_LARGEST_QUICK, _LARGEST_UNROLLED, _FEWEST_IN_BATCH = 8, 32, 1024
_LARGEST_ON_ONE_THREAD = 256
_LARGEST_UNDIVIDED = 25  # beyond which LAPACK divides and conquers


def _numbers(x: Array) -> Any:
    x = as_expr(x)
    return x if x.dtype.kind == "c" else real(x)


def _operand(x: Array) -> Any:
    """NumPy works in double precision, whatever it is given."""
    x = _numbers(x)
    if not is_numpy() and x.dtype.kind not in "fc":
        raise TypeError(f"the array is of {x.dtype}")
    return mf.astype(x, np.promote_types(x.dtype, np.float64)) if is_numpy() else x


def _matrices(x: Array, *, may_fail: bool = True) -> Any:
    x = _operand(x)
    if may_fail and is_numpy():
        refuse_if_awaited()
    is_batch = math.prod(x.shape[:-2]) >= _FEWEST_IN_BATCH
    is_slow_to_compile = _LARGEST_QUICK < max(x.shape[-2:], default=0) <= _LARGEST_UNROLLED
    if is_slow_to_compile and not is_batch and current.recording.runs_on_gpu():
        prefer_library("so few matrices would not repay the time to compile a kernel for them")
    return x


def _for_lapack(x: Array, *, hermitian: bool = False, has_signs: bool = False) -> Any:
    """For the spectral routines. Only the same one of LAPACK gives vectors with the same signs."""
    if current.recording.runs_on_gpu() and not hermitian:
        if has_signs:
            prefer_library("only the library's own routine gives vectors with the same signs")
        if is_numpy():
            refuse_if_awaited()
        return _operand(x)
    x = _matrices(x)
    if hermitian or not is_numpy() or not _core.has_lapack():
        raise TypeError("only the library's own LAPACK gives the same signs")
    if x.ndim == 2 and x.size * min(x.shape) > _LARGEST_ON_ONE_THREAD**3:
        prefer_library("NumPy shares one large matrix among its threads")
    return x


def _typed(results: Any, *operands: Array) -> Any:
    if is_cupy() and isinstance(results, tuple):
        results = tuple(results)  # with no names
    if not all(_numbers(x).dtype in (np.float32, np.complex64) for x in operands):
        return results
    return map_leaves(
        lambda x: mf.astype(x, np.complex64 if x.dtype.kind == "c" else np.float32), results
    )


@spells("linalg.cholesky", "numpy cupy jax")
def _cholesky(a: Array, /, *, upper: bool = False) -> Array:
    x = _matrices(a)
    x = x if x._dialect.is_mutable else (x + mf.conj(x).mT) / 2
    return _typed(mf.linalg.cholesky(x, upper=upper, check=is_numpy()), a)


@spells("linalg.solve", "numpy cupy jax")
def _solve(a: Array, b: Array) -> Array:
    if _numbers(b).size == 0 < _numbers(a).size:
        raise TypeError("no element of its result could carry its error")
    return _typed(mf.linalg.solve(_matrices(a), _operand(b), check=is_numpy()), a, b)


@spells("linalg.inv", "numpy cupy jax")
def _inv(a: Array) -> Array:
    return _typed(mf.linalg.inv(_matrices(a), check=is_numpy()), a)


@spells("linalg.det", "numpy cupy")
def _det(a: Array) -> Array:
    return _typed(mf.linalg.det(_matrices(a, may_fail=False)), a)


@spells("linalg.slogdet", "numpy cupy")
def _slogdet(a: Array) -> Any:
    return _typed(mf.linalg.slogdet(_matrices(a, may_fail=False)), a)


@spells("linalg.qr", "numpy cupy")
def _qr(a: Array, mode: str = "reduced") -> Any:
    factors = mf.linalg.qr(_for_lapack(a), mode="reduced" if mode == "r" else mode)
    return _typed(factors.R if mode == "r" else factors, a)


def _triangle(a: Array, half: str, *, has_signs: bool = False) -> Any:
    x = _for_lapack(a, has_signs=has_signs)
    if half == "U" and (not has_signs or current.recording.runs_on_gpu()):
        return mf.conj(x).mT
    if half != "L":
        raise TypeError("it reads the upper triangle")
    return x


@spells("linalg.eigh", "numpy cupy")
def _eigh(a: Array, UPLO: str = "L") -> Any:
    return _typed(mf.linalg.eigh(_triangle(a, UPLO, has_signs=True)), a)


@spells("linalg.eigvalsh", "numpy cupy")
def _eigvalsh(a: Array, UPLO: str = "L") -> Array:
    return _typed(mf.linalg.eigvalsh(_triangle(a, UPLO)), a)


@spells("linalg.svd", "numpy cupy")
def _svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    x = _for_lapack(a, hermitian=hermitian, has_signs=compute_uv)
    if compute_uv and min(x.shape[-2:], default=0) > _LARGEST_UNDIVIDED:
        prefer_library("another build of LAPACK may give such vectors other signs")
    return _typed(mf.linalg.svd(x, full_matrices=full_matrices), a) if compute_uv else _svdvals(a)


@spells("linalg.svdvals")
def _svdvals(x: Array, /) -> Array:
    return _typed(mf.linalg.svdvals(_for_lapack(x)), x)


@spells("linalg.cond", "numpy cupy")
def _cond(x: Array, p: Any = None) -> Array:
    if is_cupy() and p not in (None, 2, -2) and _numbers(x).dtype.kind == "c":
        raise TypeError("CuPy makes that a complex number")
    matrices = _for_lapack(x) if p in (None, 2, -2, "nuc") else _matrices(x, may_fail=False)
    return _typed(mf.linalg.cond(matrices, 2 if p is None else p), x)


def _default_rtol(a: Array) -> float:
    a = _numbers(a)
    return float(max(a.shape[-2:]) * np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps)


@spells("linalg.pinv", "numpy cupy")
def _pinv(a: Array, rcond: Array = None, hermitian: bool = False, **options: Array) -> Array:
    x, rtol = _for_lapack(a, hermitian=hermitian), 1e-15 if rcond is None else rcond
    is_known = options.keys() <= {"rtol"} and rcond is None and is_numpy()
    if (options and not is_known) or x.size == 0:
        raise TypeError("its arguments are unusual")
    rtol = options.get("rtol", rtol)
    return _typed(mf.linalg.pinv(x, rtol=_default_rtol(a) if rtol is None else rtol), a)


@spells("linalg.matrix_rank", "numpy cupy")
def _matrix_rank(
    A: Array, tol: Array = None, hermitian: bool = False, *, rtol: Array = None
) -> Array:
    x = _for_lapack(A, hermitian=hermitian)
    is_unlike = is_cupy() and (rtol is not None or (tol is not None and as_expr(tol).ndim > 0))
    if x.size == 0 or is_unlike or (tol is not None and rtol is not None):
        raise TypeError("its arguments are unusual")
    if tol is not None:
        return mf.sum(_svdvals(A) > mf.astype(tol, np.float64)[..., None], -1)
    return mf.linalg.matrix_rank(x, rtol=_default_rtol(A) if rtol is None else rtol)


@spells("linalg.lstsq", "numpy cupy")
def _lstsq(a: Array, b: Array, rcond: float | None = None) -> tuple[Array, ...]:
    x, y = _for_lapack(a), _operand(b)
    is_usual = rcond is None or (type(rcond) is float and 0 < rcond < 1)
    is_usual &= is_numpy() or x.dtype == y.dtype
    if x.ndim != 2 or y.ndim > 2 or 0 in (x.size, y.size) or not is_usual:
        raise TypeError("its arguments are unusual")
    solution, residuals, rank, values = mf.linalg.lstsq(x, y, rtol=rcond)
    solution, residuals, values = _typed((solution, residuals, values), a, b)
    # There are residuals only at full rank. Few callers look, so that break is put off.
    rows, columns = x.shape
    has_residuals = mf.broadcast_to(rank == (columns if rows > columns else -1), residuals.shape)
    return solution, select(residuals, has_residuals, 0), mf.astype(rank, np.int32), values


def _spectral_norm(x: Array, *options: Any) -> Array:
    return _typed(TRACED["linalg.norm"](_for_lapack(x), *options), x)


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    is_of_matrices = (as_expr(x).ndim if axis is None else np.size(axis)) == 2
    if not (is_of_matrices and ord in (2, -2, "nuc")):
        return TRACED["linalg.norm"](x, ord, axis, keepdims)
    return in_plan(_spectral_norm, "numpy", "cupy")(NUMPY, x, ord, axis, keepdims)


_natural_power = FUNCTIONS["linalg.matrix_power"]


def _matrix_power(a: Array, n: int) -> Array:
    if n < 0 and not (is_numpy() or is_cupy()):
        raise TypeError("the power is negative")
    return _natural_power(_inv(a), -n) if n < 0 else _natural_power(a, n)


FUNCTIONS |= {
    "linalg.norm": _norm,
    "linalg.matrix_norm": lambda x, /, *, keepdims=False, ord="fro": _norm(
        x, ord, (-2, -1), keepdims
    ),
    "linalg.matrix_power": _matrix_power,
}

# SciPy works in the dtype that it is given, and first refuses NaN and Inf.


def _finite(x: Array, check_finite: bool) -> Any:
    x = real(x)
    if x.dtype.kind != "f" or x.ndim > 2 or x.size == 0:
        raise TypeError("its arguments are unusual")
    refuse_if_awaited()
    if not check_finite:
        return x
    holds = as_node(mf.all(mf.isfinite(x)))
    return operations.make(_core.checked, as_node(x), holds, "array must not contain infs or NaNs")


def _scipy_cholesky(a: Array, lower: bool = False, *, check_finite: bool = True) -> Array:
    return mf.linalg.cholesky(_finite(a, check_finite), upper=not lower)


def _cho_factor(a: Array, lower: bool = False, *, check_finite: bool = True) -> tuple[Array, bool]:
    factor, index = _scipy_cholesky(a, lower, check_finite=check_finite), mf.arange(len(a))
    is_factor = index[:, None] >= index if lower else index[:, None] <= index
    return mf.where(is_factor, factor, a), lower


def _cho_solve(c_and_lower: Any, b: Array, *, check_finite: bool = True) -> Array:
    factor, lower = c_and_lower
    factor, b = _finite(factor, check_finite), _finite(b, check_finite)
    return mf.linalg.cho_solve(factor, b, upper=not lower)


def _solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Array:
    if trans not in (0, 1, "N", "T"):
        raise TypeError(f"trans is {trans!r}")
    a, b = _finite(a, check_finite), _finite(b, check_finite)
    a, lower = (a.T, not lower) if trans in (1, "T") else (a, lower)
    return mf.linalg.solve_triangular(a, b, lower=lower, unit_diagonal=unit_diagonal)


_SCIPY: dict[str, Function] = {
    "cholesky": _scipy_cholesky,
    "cho_factor": _cho_factor,
    "cho_solve": _cho_solve,
    "solve_triangular": _solve_triangular,
}
FUNCTIONS |= {
    f"scipy.linalg.{name}": functools.partial(in_plan(traced, "numpy"), NUMPY)
    for name, traced in _SCIPY.items()
}
