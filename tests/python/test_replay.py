"""Calls that are replayed as graphs, on several streams, and inside the caller's own graph."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import captured

pytestmark = pytest.mark.gpu
gpu_backends = pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)

X = np.arange(1000.0)


@mf.fuse
def drift(x, by, steps):
    """Each step needs a launch of its own, and all of the step before."""
    return mf.iterate(steps, lambda y: mf.roll(y, 1) + by, x)


def drifted(x, by, steps):
    return np.roll(x, steps) + by * steps


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@gpu_backends
@pytest.mark.parametrize("steps", [1, 2, 7, 100, 1024, 1153])
def test_any_count_on_first_and_later_calls(backend, steps):
    x, out = backend.array(X), backend.array(X)
    for _ in range(3):
        out.fill(0)
        assert_array_equal(backend.numpy(drift(x, 0.5, steps, out=out)), drifted(X, 0.5, steps))


@gpu_backends
def test_new_buffers_and_numbers_are_heeded(backend):
    # There are more of them than a plan keeps graphs for, and each comes often enough to get one.
    cases = [(backend.array(X + i), backend.array(X), float(i % 3)) for i in range(20)]
    for _ in range(2):
        for i, (x, out, by) in enumerate(cases):
            for extra in (0.0, 0.0, 0.0, 1.0):
                drift(x, by + extra, 9, out=out)
                assert_array_equal(backend.numpy(out), drifted(X + i, by + extra, 9))


@gpu_backends
@pytest.mark.parametrize("steps", [5, 1100])
def test_a_loop_over_slices(backend, steps):
    add_up = mf.fuse(lambda x, rows: mf.iterate(steps, lambda y, r: y[::-1] + r, x, over=rows))
    rows = np.random.default_rng(0).integers(0, 100, (steps, 6))
    wanted = rows[0]
    for row in rows:
        wanted = wanted[::-1] + row
    arrays, out = (backend.array(rows[0]), backend.array(rows)), backend.array(rows[0])
    for _ in range(3):
        assert_array_equal(backend.numpy(add_up(*arrays, out=out)), wanted)


@gpu_backends
def test_long_loops_nest(backend):
    nest = mf.fuse(lambda x: mf.iterate(3, lambda y: -drift(y, 1.0, 1031), x))
    wanted = X
    for _ in range(3):
        wanted = -drifted(wanted, 1.0, 1031)
    assert_array_equal(backend.numpy(nest(backend.array(X))), wanted)


@gpu_backends
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_loop_of_products(backend, dtype):
    shift = np.roll(np.eye(300, dtype=dtype), 1, axis=1)
    start = np.random.default_rng(0).integers(0, 9, (300, 300)).astype(dtype)
    turn = mf.fuse(lambda x, w: mf.iterate(21, lambda y: y @ w + 1, x))
    x, w, out = backend.array(start), backend.array(shift), backend.array(start)
    for _ in range(3):
        out.fill(0)
        assert_array_equal(backend.numpy(turn(x, w, out=out)), np.roll(start, 21, axis=1) + 21)


def test_plans_share_a_streams_workspace_as_it_grows(cupy):
    hosts = [np.arange(size, dtype=np.float64) for size in (10, 300_000, 1000, 700_000)]
    arrays = [cupy.asarray(host) for host in hosts]
    results = [drift(x, 1.0, 5) for _ in range(3) for x in arrays]
    for result, host in zip(results, hosts * 3, strict=True):
        assert_array_equal(result.get(), drifted(host, 1.0, 5))


def test_more_streams_than_a_plan_remembers(cupy):
    results = []
    for i in range(80):
        with cupy.cuda.Stream(non_blocking=True):
            results.append(drift(cupy.full(1000, float(i)), 1.0, 4))
    cupy.cuda.Device().synchronize()
    for i, result in enumerate(results):
        assert_array_equal(result.get(), np.full(1000, i + 4.0))


@gpu_backends
@pytest.mark.parametrize("steps", [1, 10, 1153])
def test_the_callers_graph_outlives_the_plan(cupy, backend, steps):
    x, out = backend.array(X), backend.array(X)
    drift(x, 2.0, steps, out=out)
    _, replay = captured(cupy, lambda: drift(drift(x, 2.0, steps, out=out), 1.0, steps, out=out))
    mf.clear_cache()
    drift(x, 0.0, 3)
    for i in range(2):
        x.set(X + i)
        replay()
        assert_array_equal(out.get(), drifted(drifted(X + i, 2.0, steps), 1.0, steps))


@gpu_backends
def test_every_kind_of_step_can_be_captured(cupy, backend):
    @mf.fuse
    def mixed(x, w):
        def step(y):
            return mf.cumulative_sum((y @ w).reshape(-1)).reshape(y.shape) % 5 + y[0, 0] + 1

        y = mf.iterate(9, step, x, until=lambda y: y[0, 0] > 6)
        return y - y.sum()

    rng = np.random.default_rng(0)
    hosts = rng.integers(0, 3, (3, 200, 200)).astype(np.float64)
    x, w, out = map(backend.array, hosts)
    mixed(x, w, out=out)
    _, replay = captured(cupy, lambda: [mixed(x, w, out=out) for _ in range(2)])
    for start in (hosts[0], hosts[2], hosts[2] + 7):
        x.set(start)
        replay()
        assert_array_equal(out.get(), mf.fuse(mixed, device="cpu")(start, hosts[1]))


def test_a_first_call_can_be_captured(cupy):
    x, out = cupy.asarray(X), cupy.asarray(X)
    fresh = mf.fuse(lambda x: mf.cumulative_sum(x * 17 + 4) - x.max())
    _, replay = captured(cupy, lambda: fresh(x, out=out))
    replay()
    assert_array_equal(out.get(), np.cumsum(X * 17 + 4) - X.max())


def test_a_plan_may_die_during_a_capture(cupy):
    x, out = cupy.asarray(X), cupy.asarray(X)
    doomed = mf.fuse(lambda x: drift(x, 1.0, 3))
    doomed(cupy.zeros(10_000_000))

    def work():
        drift(x, 1.0, 3, out=out)
        doomed.clear_cache()
        drift(out, 1.0, 3, out=out)

    _, replay = captured(cupy, work)
    replay()
    assert_array_equal(out.get(), drifted(X, 1.0, 6))
