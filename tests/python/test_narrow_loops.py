"""Small loops whose rows never mix, which a GPU runs in one kernel, and loops that only look so."""

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly

STEPS = 5

# The portable path has the same kernel, so one test is enough for it.
on_cpu_and_gpu = pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


def inputs(shape, n, dtype, w_batch=()):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        arrays = rng.random(shape), rng.random((*w_batch, n, n)) / n, rng.random(shape) / 4
    else:
        arrays = (rng.integers(0, 100, size) for size in (shape, (*w_batch, n, n), shape))
    return [array.astype(dtype) for array in arrays]


def is_narrow_loop(plan):
    return "on the chip" in str(plan)


def assert_matches(result, expected):
    if result.dtype.kind == "f":
        np.testing.assert_allclose(result, expected, rtol=200 * np.finfo(result.dtype).eps)
    else:
        np.testing.assert_array_equal(result, expected, strict=True)


def check(backend, step, *arrays):
    """Compares the fused loop with NumPy's, and returns its plan for a GPU."""
    loop = mf.fuse(lambda x, w, c: mf.iterate(STEPS, lambda x: step(mf, x, w, c), x))
    x, w, c = (a.astype(np.float64) if a.dtype.kind == "f" else a for a in arrays)
    for _ in range(STEPS):
        x = step(np, x, w, c)
    assert_matches(backend.numpy(loop(*map(backend.array, arrays))), x)
    return loop.explain(*arrays, target="sm_90")


def pipeline(xp, x, w, c):
    return xp.square(x @ w + c)


@pytest.mark.parametrize(
    ("m", "n", "dtype"),
    [
        (1, 2, "float32"),
        (9, 3, "float64"),
        (70_001, 30, "float32"),
        (5, 16, "uint8"),
        (33, 31, "int32"),
        (2, 33, "int64"),
        (128, 128, "float32"),
        (3, 129, "float64"),
        (270, 250, "float32"),
    ],
)
@on_cpu_and_gpu
def test_sizes_and_types(backend, m, n, dtype):
    assert is_narrow_loop(check(backend, pipeline, *inputs((m, n), n, dtype)))


ROWS_APART = {
    "code_before": lambda xp, x, w, c: xp.tanh(x + c) @ w,
    "state_after": lambda xp, x, w, c: x / 2 + xp.tanh(x @ w.T) * c[0],
    "code_on_the_matrix": lambda xp, x, w, c: x @ (w * w + w) + c,
    "matrix_on_the_left": lambda xp, x, w, c: xp.square(w @ xp.sqrt(x) / 2 + c[:, :1]) + x / 4,
}

ROWS_MIXED = {
    "transposed_before": lambda xp, x, w, c: x.T @ w + c,
    "transposed_after": lambda xp, x, w, c: x @ w + x.T,
    "reversed": lambda xp, x, w, c: (x @ w + c)[::-1],
    "first_row": lambda xp, x, w, c: x @ w + x[0],
    "both_operands": lambda xp, x, w, c: x @ x / 40 + c,
    "both_sides": lambda xp, x, w, c: w @ xp.tanh(x @ w) + c,
}


@pytest.mark.parametrize("name", ROWS_APART)
@on_cpu_and_gpu
def test_loops_that_stay_on_the_chip(backend, name):
    assert is_narrow_loop(check(backend, ROWS_APART[name], *inputs((40, 40), 40, "float32")))


@pytest.mark.parametrize("name", ROWS_MIXED)
@on_cpu_and_gpu
def test_loops_whose_rows_mix(backend, name):
    assert not is_narrow_loop(check(backend, ROWS_MIXED[name], *inputs((40, 40), 40, "float32")))


@on_cpu_and_gpu
def test_a_vector(backend):
    assert is_narrow_loop(
        check(backend, lambda xp, x, w, c: w @ x + c, *inputs((50,), 50, "float64"))
    )


@pytest.mark.parametrize("w_batch", [(), (7,)])
@on_cpu_and_gpu
def test_batches(backend, w_batch):
    assert is_narrow_loop(check(backend, pipeline, *inputs((7, 3, 6), 6, "float32", w_batch)))


def test_a_recurrent_network_with_two_states(backend):
    def cell(xp, w):
        def step(state, x):
            hidden, total = state
            hidden = xp.tanh(hidden @ w + x)
            return hidden, total + hidden

        return step

    h, w, _ = inputs((6, 20), 20, "float64")
    xs = np.random.default_rng(1).random((9, 6, 20))
    network = mf.fuse(lambda h, w, xs: mf.iterate(9, cell(mf, w), (h, h * 2), over=xs))
    expected = h, h * 2
    for x in xs:
        expected = cell(np, w)(expected, x)
    for result, value in zip(network(*map(backend.array, (h, w, xs))), expected, strict=True):
        assert_matches(backend.numpy(result), value)
    assert is_narrow_loop(network.explain(h, w, xs, target="sm_90"))


@on_cpu_and_gpu
def test_infinity_stays_in_its_row(backend):
    x, w, c = inputs((4, 21), 21, "float32")
    x[2, -1] = np.inf
    check(backend, pipeline, x, w, c)


def explain_pipeline(m, n, dtype, steps=100, target="sm_90"):
    x, w = mf.ArraySpec((m, n), dtype), mf.ArraySpec((n, n), dtype)
    return mf.fuse(mf.process_matrices).explain(x, w, x, steps, target=target)


@pytest.mark.parametrize(
    ("m", "n", "dtype", "target"),
    [
        (128, 128, "float32", "sm_90"),
        (512, 256, "float32", "sm_90"),
        (1024, 192, "float64", "sm_90"),
        (1 << 20, 30, "int16", "sm_75"),
    ],
)
def test_kernels_compile(m, n, dtype, target):
    plan = explain_pipeline(m, n, dtype, target=target)
    assert is_narrow_loop(plan)
    assert plan.flops >= 100 * 2 * m * n * n
    assert_compiles_cleanly(plan)


def test_a_new_count_needs_no_new_kernel():
    plans = [explain_pipeline(128, 128, "float32", steps) for steps in (2, 7, 100_000)]
    assert len({tuple(plan.steps[0].sources) for plan in plans}) == 1


def test_many_tiny_rows_are_left_to_a_thread_each():
    assert [step.kind for step in explain_pipeline(10**6, 4, "float32").steps] == ["items"]


def test_large_loops_are_left_to_tensor_cores():
    assert not is_narrow_loop(explain_pipeline(1000, 1000, "float32"))
    assert not is_narrow_loop(explain_pipeline(100_000, 128, "float32"))
