"""The error of a float sum or scan does not grow with its length, whichever way it runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import matfuse as mf
from support import assert_compiles_cleanly, run_python, without_portable

TERM = 0.7  # adding it to a large total rounds the same way each time

# (shape, axis)
LAYOUTS = [
    ((100_000, 16), 0),
    ((100_000, 3), 0),
    ((20_000, 100), 0),
    ((3000, 1100), 0),
    ((2, 30_000, 40), 1),
    ((5_000_000,), 0),
    ((100, 2000), 1),
]
layouts = pytest.mark.parametrize(("shape", "axis"), LAYOUTS)


def assert_counts_terms(result, axis, first=1):
    counts = np.arange(first, first + result.shape[axis], dtype=np.longdouble)
    exact = (counts * result.dtype.type(TERM)).astype(float)
    lines = np.moveaxis(result, axis, -1)
    assert_allclose(lines, np.broadcast_to(exact, lines.shape), rtol=8 * np.finfo(result.dtype).eps)


@without_portable
@layouts
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_and_running_sums(backend, shape, axis, dtype):
    fn = mf.fuse(lambda x: (x.sum(axis, keepdims=True), np.cumsum(x, axis)))
    total, running = backend.numpy(fn(backend.xp.full(shape, TERM, dtype)))
    assert_counts_terms(total, axis, first=shape[axis])
    assert_counts_terms(running, axis)


@without_portable
@layouts
def test_an_exclusive_scan_with_its_own_rule(backend, shape, axis):
    rule = lambda a, b: (a[0] + b[0], a[1] + b[1])
    fn = mf.fuse(lambda x: mf.scan(rule, (x, x > 0), (0, False), axis=axis, exclusive=True)[0])
    assert_counts_terms(backend.numpy(fn(backend.xp.full(shape, TERM, "float32"))), axis, first=0)


def test_a_scan_that_threads_share():
    script = """
        import numpy as np, matfuse as mf
        x = np.full((100_000, 16), 0.7, "f4")
        fn = mf.fuse(lambda x: np.cumsum(x, 0), device="cpu")
        assert "parts" in str(fn.explain(x))
        np.testing.assert_allclose(fn(x), np.cumsum(x, 0, "f8"), rtol=1e-6)
    """
    run_python(script, MATFUSE_THREADS="5")


@pytest.mark.gpu
@pytest.mark.parametrize("initial", [False, True])
def test_a_thread_down_each_long_column(initial):
    import cupy as cp

    fn = mf.fuse(lambda x: mf.cumulative_sum(x, axis=0, include_initial=initial))
    x = cp.full((3001, 40_000), TERM, "float32")
    assert "a thread down each column" in str(fn.explain(x))
    assert_counts_terms(fn(x)[:, ::999].get(), 0, first=1 - initial)


def test_long_columns_compile():
    fn = mf.fuse(lambda x: np.cumsum(x, 0))
    assert_compiles_cleanly(fn.explain(mf.ArraySpec((3001, 10**6)), target="sm_90"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("pairs", [2, 100, 300_000])
def test_on_the_cpu_terms_that_cancel_in_order_do_not_overflow_in_groups(dtype, pairs):
    huge = 2.0 ** (np.finfo(dtype).maxexp - 1)
    column = np.tile(np.array([huge, -huge], dtype), pairs)
    x = np.stack([column, np.ones_like(column), column, abs(column)], axis=1)
    x[-1, 2] = -np.inf
    total = mf.fuse(lambda x, axis: x.sum(axis), device="cpu")
    assert total(column, 0) == 0
    assert total(x, 0).tolist() == total(x.T.copy(), 1).tolist() == [0, 2 * pairs, -np.inf, np.inf]


@pytest.mark.parametrize("length", [2, 100])
def test_a_sum_of_negative_zeros_is_positive(backend, length):
    zeros = backend.array(np.full((3, length), -0.0))
    assert not np.signbit(backend.numpy(mf.sum(zeros, axis=1))).any()


def test_a_running_sum_that_many_threads_share():
    script = f"""
        import numpy as np, matfuse as mf
        x = np.full(5_000_000, {TERM}, np.float32)
        function = mf.fuse(lambda x: np.cumsum(x), device="cpu")
        assert "16 parts" in str(function.explain(x))
        exact = np.arange(1, len(x) + 1) * float(x[0])
        np.testing.assert_allclose(function(x), exact, rtol=8 * np.finfo(np.float32).eps)
    """
    run_python(script, MATFUSE_THREADS="16")
