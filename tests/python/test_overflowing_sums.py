"""A sum stays finite wherever the running sum of its terms does, however they are grouped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import assert_compiles_cleanly, without_portable
from test_range import LAYOUTS

floats = pytest.mark.parametrize("dtype", ["float32", "float64"])


def swings(shape, axis, dtype):
    """Terms whose running sum goes to and from half the range, and ends at a quarter of it."""
    half = 2.0 ** (np.finfo(dtype).maxexp - 1)
    signs = np.random.default_rng(0).choice([-1, 1], shape[axis])
    prefixes = np.arange(len(signs)) % 2 * signs * half
    prefixes[:2], prefixes[-2:] = 0, (0, half / 2)
    line = np.diff(prefixes, prepend=0).astype(dtype)
    return np.broadcast_to(np.expand_dims(line, tuple(range(1, len(shape) - axis))), shape).copy()


def running(x, axis, keepdims=False):
    return np.cumsum(x, axis).take([-1] if keepdims else -1, axis)


def run(backend, fn, *arrays, kind=None):
    fused, arrays = mf.fuse(fn), [backend.array(x) for x in arrays]
    assert kind is None or any(kind in f"{s.kind} {s.detail}" for s in fused.explain(*arrays).steps)
    return backend.numpy(fused(*arrays))


@without_portable
@floats
@pytest.mark.parametrize(("shape", "axis"), [*LAYOUTS, ((130, 34_000), 0)])
@pytest.mark.parametrize("include_initial", [False, True])
def test_running_sums(backend, shape, axis, dtype, include_initial):
    x = swings(shape, axis, dtype)
    lines, tiny = np.moveaxis(x, axis, 0), 3 * np.finfo(dtype).smallest_subnormal
    lines[0], lines[1], lines[-2] = tiny, -tiny, np.nan
    fn = lambda x: np.cumulative_sum(x, axis=axis, include_initial=include_initial)
    result, expected = run(backend, fn, x), fn(x)
    assert_allclose(result, expected, rtol=0, atol=tiny)  # which a huge term may absorb
    assert_array_equal(result.take([0, 1], axis), expected.take([0, 1], axis))


@without_portable
def test_a_complex_running_sum(backend):
    x = swings((20_001,), 0, "float32") * np.complex64(1 - 0.5j)
    assert_array_equal(run(backend, lambda x: x.cumsum(), x), x.cumsum())


@without_portable
@floats
@pytest.mark.parametrize(("shape", "axis"), [*LAYOUTS, ((9, 70_001), 1), ((40_000, 8), 0)])
def test_sums_alone_and_in_a_fold(backend, shape, axis, dtype):
    x = swings(shape, axis, dtype)
    lines = np.moveaxis(x, axis, -1)[(0,) * (x.ndim - 2)]
    if x.ndim > 1:
        lines[0], lines[1, 5] = np.finfo(dtype).smallest_subnormal, np.nan
    assert_array_equal(run(backend, lambda x: x.sum(axis), x), running(x, axis))
    several = lambda x: (x.sum(axis), x.argmax(axis), (-x).sum(axis))
    expected = running(x, axis), x.argmax(axis), running(-x, axis)
    assert_array_equal(run(backend, several, x), expected)


@without_portable
@floats
@pytest.mark.parametrize("length", [12, 700, 20_000])
def test_rows_that_are_held(backend, length, dtype):
    x = swings((5, length), 1, dtype)
    result = run(backend, lambda x: x / x.sum(1, keepdims=True), x)
    assert_array_equal(result, x / running(x, 1, keepdims=True))


def rescaled(x, total):
    for _ in range(40):
        x = x * np.sign(total(x))
    return x


@without_portable
@floats
@pytest.mark.parametrize("shape", [(50, 24), (3, 600)])
def test_items(backend, shape, dtype):
    x = swings(shape, 1, dtype)
    fn = lambda x: rescaled(x, lambda x: x.sum(1, keepdims=True) - 2.0**100)
    assert_array_equal(run(backend, fn, -x, kind="items" if backend.is_gpu else None), x)
    ends = lambda x: mf.iterate(40, lambda s: (-s[0], s[0].sum(1)), (x, x[:, 0]))[1]
    assert_array_equal(run(backend, ends, x), -running(x, 1))


@pytest.mark.gpu
@floats
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_a_resident_loop(backend, dtype):
    def sums(a, x):
        def step(state):
            y = (a * state[0]).sum(1)
            return y / y, (y * x).sum()

        return mf.iterate(30, step, (np.ones_like(x), x[0]))[1]

    a = swings((600, 600), 1, dtype)
    x = a[0] / a[0, -1]
    assert run(backend, sums, a, x, kind="resident") == a[0, -1]


@without_portable
@floats
def test_the_sum_of_a_chain(backend, dtype):
    def fn(x):
        y = sum(x[:, i : i + 2048] * (i == 0) for i in range(20))
        return y.sum(1)

    x = np.pad(swings((64, 2048), 1, dtype), ((0, 0), (0, 19)))
    assert_array_equal(run(backend, fn, x), running(x, 1))


def test_a_total_of_strips():
    def fn(x):
        y = x / np.abs(np.sign(x)).max(1, keepdims=True).clip(1, None)
        return y.sum(0)

    x = swings((20_002, 64), 0, "float32")
    fused = mf.fuse(fn, device="cpu")
    assert "rows" in [step.kind for step in fused.explain(x).steps]
    for first in 0, 1:
        assert_array_equal(fused(x[first:]), running(x, 0))


def test_a_total_of_blocks():
    dask_array = pytest.importorskip("dask.array")
    x = swings((200, 3), 0, "float32")
    total = mf.fuse(lambda x: x.sum(0))(dask_array.from_array(x, (14, 3)))
    assert_array_equal(total.compute(scheduler="synchronous"), running(x, 0))


def test_mending_needs_no_local_memory():
    fn = mf.fuse(lambda x, y: (x.cumsum(), y.sum(), y.max()))
    specs = mf.ArraySpec((10**7,), "float32"), mf.ArraySpec((10**7,), "float64")
    assert_compiles_cleanly(fn.explain(*specs, target="sm_90"), local_memory=False)
