"""Scans against NumPy and plain loops, in each regime that has a method of its own."""

import itertools

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly, without_portable

# name: (shape, axis)
REGIMES = {
    "one tile": ((1001,), 0),
    "many tiles": ((150_001,), 0),
    "tiny rows": ((9001, 3), 1),
    "short rows": ((300, 100), 1),
    "rows that tile evenly": ((200, 128), 1),
    "long rows": ((3, 40_001), 1),
    "few columns": ((20_001, 3), 0),
    "strips": ((3, 700, 20), 1),
    "many columns": ((3, 13, 100), 1),
}

LAYOUTS = {
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, ::3],
    "misaligned": lambda x: x[1:, 1:-2],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
}


def integers(shape, dtype="int32", seed=0):
    return np.random.default_rng(seed).integers(-100, 100, shape).astype(dtype)


def add(earlier, later):
    return earlier + later


def compose(earlier, later):
    """Of the maps h -> a * h + b. It does not commute."""
    return later[0] * earlier[0], later[0] * earlier[1] + later[1]


def shifted(inclusive, identity, axis):
    exclusive = np.roll(inclusive, 1, axis)
    np.moveaxis(exclusive, axis, 0)[:1] = identity
    return exclusive


def recurrence(a, b, axis):
    """h = a * h + b, a step at a time."""
    h = b.copy()
    steps, factors = np.moveaxis(h, axis, 0), np.moveaxis(a, axis, 0)
    with np.errstate(all="ignore"):
        for i in range(1, len(steps)):
            steps[i] += factors[i] * steps[i - 1]
    return h


def check_sum(backend, x, axis, exclusive=False):
    result = mf.scan(add, backend.array(x), 0, axis=axis, exclusive=exclusive)
    expected = np.cumsum(x, axis, x.dtype)
    expected = shifted(expected, 0, axis) if exclusive else expected
    np.testing.assert_array_equal(backend.numpy(result), expected, strict=True)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("regime", REGIMES)
@without_portable
def test_sums(backend, regime, exclusive):
    shape, axis = REGIMES[regime]
    for seed in range(2):  # the second launch must not believe what the first one left
        check_sum(backend, integers(shape, seed=seed), axis, exclusive)


@pytest.mark.parametrize("regime", REGIMES)
def test_a_tuple_and_an_operator_that_does_not_commute(backend, regime):
    shape, axis = REGIMES[regime]
    a, b = integers(shape) | 1, integers(shape, seed=1)  # odd factors forget nothing
    result = mf.scan(compose, (backend.array(a), backend.array(b)), (1, 0), axis=axis)
    products, h = backend.numpy(result)
    np.testing.assert_array_equal(products, np.cumprod(a, axis, a.dtype))
    np.testing.assert_array_equal(h, recurrence(a, b, axis))


@pytest.mark.parametrize("length", [0, 1, 2, 255, 8191, 8192, 8193, 65_536, 2_200_003])
@without_portable
def test_exclusive_scan_of_any_length(backend, length):
    x = integers(length)
    result = backend.numpy(mf.exclusive_scan(backend.array(x)))
    np.testing.assert_array_equal(result, np.cumsum(x, dtype=x.dtype) - x, strict=True)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("layout", LAYOUTS)
@without_portable
def test_any_layout(backend, layout, axis):
    check_sum(backend, LAYOUTS[layout](integers((260, 140))), axis)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint64", "float64"])
@without_portable
def test_types(backend, dtype):
    x = integers(40_003, dtype)
    if dtype == "bool":
        x[:30_000] = False
    check_sum(backend, x, 0, exclusive=True)


@without_portable
def test_cumulative_sum_and_prod_widen_as_numpy_does(backend):
    x = integers((40, 50), "int8") | 1
    for name in ("cumulative_sum", "cumulative_prod"):
        result = backend.numpy(getattr(mf, name)(backend.array(x), axis=1))
        np.testing.assert_array_equal(result, getattr(np, name)(x, axis=1), strict=True)


@without_portable
def test_a_running_maximum_starts_from_its_identity(backend):
    x = np.cumsum(integers((3, 9000)), axis=1).astype("float32")
    x[1, 5000] = np.nan
    result = mf.scan(mf.maximum, backend.array(x), -np.inf, exclusive=True)
    expected = shifted(np.maximum.accumulate(x, axis=1), -np.inf, 1)
    np.testing.assert_array_equal(backend.numpy(result), expected)


@without_portable
def test_a_tuple_of_different_types(backend):
    def restarting_sum(earlier, later):
        return earlier[0] | later[0], mf.where(later[0], later[1], earlier[1] + later[1])

    starts, x = integers(30_000, seed=1) > 98, integers(30_000, "float64")
    _, result = mf.scan(restarting_sum, (backend.array(starts), backend.array(x)), (False, 0))
    expected = np.concatenate([part.cumsum() for part in np.split(x, np.flatnonzero(starts))])
    np.testing.assert_array_equal(backend.numpy(result), expected)


@pytest.mark.parametrize("side", [2, 3, 4])
@without_portable
def test_running_products_of_small_matrices(backend, side):
    def multiply(a, b):
        cells = np.ndindex(side, side)
        return tuple(sum(a[i * side + k] * b[k * side + j] for k in range(side)) for i, j in cells)

    identity = np.eye(side, dtype="int64")
    matrices = 2 * integers((2500, side, side), "int64") + identity  # invertible: none is forgotten
    entries = tuple(map(backend.array, matrices.reshape(-1, side * side).T))
    result = backend.numpy(mf.scan(multiply, entries, tuple(identity.ravel().tolist())))
    expected = np.array(list(itertools.accumulate(matrices, np.matmul)))
    np.testing.assert_array_equal(np.stack(result, axis=1).reshape(expected.shape), expected)


@without_portable
def test_nan_stays_in_its_row_and_after_its_place(backend):
    x = integers((40, 1001), "float32")
    x[::3, 500], x[1::3, -1] = np.nan, np.inf
    check_sum(backend, x, 1)


@pytest.mark.parametrize("regime", ["many tiles", "strips", "many columns"])
def test_fused_code_before_and_after(backend, regime):
    shape, axis = REGIMES[regime]
    x, y = integers(shape, "float32"), integers(shape[-1], "float32", seed=1)

    def function(x, y):
        return np.cumulative_sum(np.minimum(x, y + 70), axis=axis) / 2 - x

    fused = mf.fuse(function)
    result = backend.numpy(fused(backend.array(x), backend.array(y)))
    np.testing.assert_array_equal(result, function(x, y))
    assert len(fused.explain(x, y, target="sm_90").steps) == 1


def test_a_scan_in_a_loop(backend):
    x = expected = integers(30_000)
    for _ in range(5):
        expected = np.cumsum(expected, dtype=x.dtype) - expected
    result = mf.fuse(lambda x: mf.iterate(5, mf.exclusive_scan, x))(backend.array(x))
    np.testing.assert_array_equal(backend.numpy(result), expected)


def harmonics():
    return (1 / (1 + np.arange(2**20 + 7) % 97)).astype("float32")


def test_floats_give_the_same_bits_every_run(backend):
    x = backend.array(harmonics())
    runs = (backend.numpy(mf.cumulative_sum(x)) for _ in range(100))
    first = next(runs)
    assert all(np.array_equal(run, first) for run in runs)


@pytest.mark.gpu
def test_floats_are_accurate_and_the_same_under_graph_replay():
    import cupy

    x = cupy.asarray(harmonics())
    stream = cupy.cuda.Stream()
    with stream:
        first = mf.cumulative_sum(x)
        replayed = cupy.empty_like(x)
        mf.cumulative_sum(x, out=replayed)
        stream.begin_capture()
        mf.cumulative_sum(x, out=replayed)
        graph = stream.end_capture()
        for _ in range(10):
            replayed.fill(0)
            graph.launch()
            assert np.array_equal(replayed.get(), first.get())
    np.testing.assert_allclose(first.get(), np.cumsum(harmonics(), dtype="float64"), rtol=1e-6)


@pytest.mark.gpu
def test_scans_on_several_streams_at_once():
    import cupy

    x = cupy.ones(1 << 23, "int32")
    cupy.cuda.Device().synchronize()
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(3)]
    results = []
    for stream in streams * 3:
        with stream:
            results.append(mf.exclusive_scan(x))
    cupy.cuda.Device().synchronize()
    assert all(np.array_equal(result.get(), np.arange(x.size)) for result in results)


@pytest.mark.gpu
def test_more_than_2_to_the_32_elements():
    import cupy

    result = mf.scan(add, cupy.ones(2**32 + 5, "uint8"), 0)
    assert result[-6:].tolist() == [0, 1, 2, 3, 4, 5]
    assert (result[250 :: 256 * 1001].get() == 251).all()


def test_a_bad_axis_is_an_error():
    with pytest.raises((ValueError, IndexError), match="axis"):
        mf.scan(add, np.zeros((3, 4)), 0, axis=2)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((1 << 28,), 0), ((4096, 4096), 0), ((10**6, 10), 1), ((16, 1 << 20), 0)]
)
def test_kernels_compile_cleanly(shape, axis, target):
    def both(a, b):
        return mf.scan(add, a, 0, axis=axis, exclusive=True), *mf.scan(
            compose, (a, b), (1, 0), axis=axis
        )

    spec = mf.ArraySpec(shape, "float32")
    plan = mf.fuse(both).explain(spec, spec, target=target)
    assert_compiles_cleanly(plan)
    assert plan.workspace_bytes < np.prod(shape) * 4 / 16


@pytest.mark.heavy
def test_a_tile_of_the_largest_items_fits_in_shared_memory():
    def sums(*arrays):
        return mf.scan(lambda a, b: tuple(map(add, a, b)), arrays, (0,) * len(arrays), axis=0)

    plan = mf.fuse(sums).explain(*[mf.ArraySpec((100_000, 20), "float64")] * 10, target="sm_90")
    (step,) = plan.steps
    assert "tiles" in step.detail
    assert "bytes smem" in mf.compile_report(step.sources[0], "sm_90")
