"""On a GPU, a batch of small factorisations is one kernel, with the work around it."""

import re

import numpy as np
import pytest

import matfuse as mf
from routines import breaks
from support import assert_compiles_cleanly


def cholesky(xp, a, p, b):
    return xp.linalg.cholesky(p)


def solve(xp, a, p, b):
    return xp.linalg.solve(a, b)


def inv(xp, a, p, b):
    return xp.linalg.inv(a)


def det(xp, a, p, b):
    return xp.linalg.det(a)


def triangular(xp, a, p, b):
    return mf.linalg.solve_triangular(p, b) if xp is mf else np.linalg.solve(np.triu(p), b)


def cho_solve(xp, a, p, b):
    return mf.linalg.cho_solve(mf.linalg.cholesky(p), b) if xp is mf else np.linalg.solve(p, b)


def likelihood(xp, a, p, b):
    wider = p + xp.eye(p.shape[-1])
    return xp.linalg.slogdet(wider)[1] + (b * xp.linalg.solve(wider, b)).sum(axis=(-2, -1))


def ridge(xp, a, p, b):
    return xp.tanh(a @ xp.linalg.solve(a.mT @ a + xp.eye(a.shape[-1]), a.mT @ b) / 8)


def sandwich(xp, a, p, b):
    return xp.linalg.solve(a, (p + a.mT) / 2).mT


def kalman(xp, x, p, zs, f, h):
    history = xp.zeros((len(zs), *x.shape), x.dtype)
    for t in range(len(zs)):
        x, p = f @ x, f @ p @ f.T + xp.eye(len(f)) / 8
        gain = xp.linalg.solve(h @ p @ h.T + xp.eye(len(h)), h @ p).mT
        x, p = x + gain @ (zs[t] - h @ x), p - gain @ (h @ p)
        history[t] = x
    return history


ALONE = [cholesky, solve, inv, det, triangular]
JOINED = [cho_solve, likelihood, ridge, sandwich]


def systems(batch, n, dtype):
    """Well conditioned matrices that need pivots, positive definite ones, and right sides."""
    rng = np.random.default_rng(n)
    a = np.linalg.qr(rng.normal(size=(*batch, n, n)))[0] * rng.uniform(0.8, 1.25, (*batch, 1, n))
    return [x.astype(dtype) for x in (a, a @ a.mT, rng.normal(size=(*batch, n, 1)))]


def tracks(count, n, dtype):
    rng = np.random.default_rng(n)
    _, p, x = systems((count,), n, dtype)
    f, h = np.linalg.qr(rng.normal(size=(n, n)))[0], rng.normal(size=(n // 2, n)) / n**0.5
    return [x, p, *(y.astype(dtype) for y in (rng.normal(size=(40, count, n // 2, 1)), f, h))]


def fused(function):
    return mf.fuse(lambda *arrays: function(mf, *arrays), whole=True)


def plan_for(function, n, count=100_003, dtype="float32"):
    shapes = [(count, n, n), (count, n, n), (count, n, 1)]
    if function is kalman:
        shapes = [shapes[2], shapes[0], (40, count, n // 2, 1), (n, n), (n // 2, n)]
    return fused(function).explain(*(mf.ArraySpec(s, dtype) for s in shapes), target="sm_90")


def name_of(value):
    return getattr(value, "__name__", None)


@pytest.mark.parametrize("n", [2, 7, 32])
@pytest.mark.parametrize("function", ALONE + JOINED, ids=name_of)
def test_it_is_one_kernel_that_stores_only_the_result(function, n):
    plan = plan_for(function, n)
    (step,) = plan.steps
    assert step.detail.endswith("in registers")
    assert n > 8 or "by a thread" in step.detail
    assert plan.workspace_bytes == 0


def test_a_chain_too_long_for_one_kernel_is_cut_between_factorisations():
    def continued(xp, a, p, b):
        return xp.linalg.inv(p + xp.linalg.inv(p + xp.linalg.inv(a)))

    steps = plan_for(continued, 32).steps
    assert 1 < len(steps) <= 3
    assert all(step.detail.endswith("in registers") for step in steps)


@pytest.mark.parametrize("n", [4, 12])
def test_a_filter_with_a_solve_is_one_kernel(n):
    step = plan_for(kalman, n).steps[-1]
    assert re.fullmatch(r"100003, each through 40 steps by .* in registers", step.detail)


@pytest.mark.parametrize(
    ("function", "n", "dtype"),
    [(inv, 8, "float32"), (solve, 8, "float64"), (solve, 16, "float32"), (kalman, 6, "float32")],
    ids=name_of,
)
def test_no_local_memory_is_used(function, n, dtype):
    plan = plan_for(function, n, dtype=dtype)
    assert_compiles_cleanly(plan, local_memory=False)


def test_more_matrices_need_no_new_kernel():
    first, second = (plan_for(solve, 5, count).steps[0].sources for count in (20_000, 123_457))
    assert first == second


def test_numpys_spelling_stays_in_the_plan_for_a_batch():
    a = mf.ArraySpec((5000, 16, 16), "float32")
    assert not breaks(lambda a: np.linalg.inv(a), a, target="sm_90")
    assert breaks(lambda a: np.linalg.inv(a[0]), a, target="sm_90")


def assert_close(result, function, arrays):
    expected = function(np, *(x.astype("float64") for x in arrays))
    bound = 200 * np.finfo(arrays[0].dtype).eps * abs(expected).max()
    np.testing.assert_allclose(result.get(), expected, rtol=0, atol=bound)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("batch", "n", "dtype"),
    [((1,), 2, "f8"), ((3, 67), 3, "f4"), ((131,), 8, "f4"), ((301,), 13, "f8"), ((7,), 32, "f4")],
)
@pytest.mark.parametrize("function", ALONE + JOINED, ids=name_of)
def test_results_are_numpys(function, batch, n, dtype):
    import cupy

    arrays = systems(batch, n, dtype)
    assert_close(fused(function)(*map(cupy.asarray, arrays)), function, arrays)


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "dtype"), [(2, "f8"), (6, "f4"), (12, "f4")])
def test_a_filter_gives_numpys_result(n, dtype):
    import cupy

    arrays = tracks(75, n, dtype)
    assert_close(fused(kalman)(*map(cupy.asarray, arrays)), kalman, arrays)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [4, 14])
def test_the_bits_are_those_of_separate_kernels(n, monkeypatch):
    import cupy

    arrays = [cupy.asarray(x) for x in systems((70,), n, "f4")]
    together = [fused(function)(*arrays).get() for function in (cholesky, solve)]
    monkeypatch.setenv("MATFUSE_GROUPS", "0")
    for function, result in zip((cholesky, solve), together, strict=True):
        np.testing.assert_array_equal(fused(function)(*arrays).get(), result)


def newton(xp, p, x):
    for _ in range(12):
        x -= xp.linalg.solve(p + xp.eye(p.shape[-1]) * 3 * x * x, p @ x + x**3 - 1)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [3, 11])
def test_a_state_in_the_callers_array(n):
    import cupy

    _, p, x = systems((77,), n, "f8")
    on_gpu = cupy.asarray(x)
    fused(newton)(cupy.asarray(p), on_gpu)
    newton(np, p, x)
    np.testing.assert_allclose(on_gpu.get(), x, rtol=0, atol=1e-13)


LAYOUTS = {
    "transposed": lambda x: x.mT.copy().mT,
    "batch last": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "corner": lambda x: np.pad(x, [(0, 0), (0, 1), (0, 2)])[:, :-1, :-2],
    "misaligned": lambda x: np.append(x.dtype.type(0), x)[1:].reshape(x.shape),
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
}


@pytest.mark.parametrize("backend", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("n", [4, 12])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(backend, layout, n):
    arrays = [LAYOUTS[layout](x) for x in systems((45,), n, "f4")]
    assert_close(fused(solve)(*map(backend.array, arrays)), solve, arrays)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [3, 13])
@pytest.mark.parametrize("function", [cholesky, solve, triangular], ids=name_of)
def test_one_bad_matrix_is_raised(function, n):
    import cupy

    a, p, b = systems((67,), n, "f4")
    a[66, :, -1] = p[66, -1] = 0
    with pytest.raises(np.linalg.LinAlgError):
        fused(function)(*map(cupy.asarray, (a, p, b)))
