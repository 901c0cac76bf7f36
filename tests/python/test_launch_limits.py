"""Launches that the driver would refuse as planned: too wide, or with too much to carry."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import captured


@contextlib.contextmanager
def green_stream(cupy, is_current):
    """A stream with 32 multiprocessors, or the default stream of a current context with as many."""
    driver = pytest.importorskip("cuda.bindings.driver")

    def call(function, *arguments):
        status, *results = function(*arguments)
        assert status == driver.CUresult.CUDA_SUCCESS
        return results[0] if results else None

    cupy.cuda.Device().synchronize()
    device = call(driver.cuCtxGetDevice)
    whole = call(
        driver.cuDeviceGetDevResource, device, driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
    )
    parts = call(driver.cuDevSmResourceSplitByCount, 1, whole, 0, 32)
    description = call(driver.cuDevResourceGenerateDesc, parts, 1)
    green = call(driver.cuGreenCtxCreate, description, device, 1)
    if is_current:
        call(driver.cuCtxPushCurrent, call(driver.cuCtxFromGreenCtx, green))
        stream = cupy.cuda.Stream.null
    else:
        stream = cupy.cuda.ExternalStream(int(call(driver.cuGreenCtxStreamCreate, green, 1, 0)))
    try:
        with stream:
            yield stream
    finally:
        stream.synchronize()
        if is_current:
            call(driver.cuCtxPopCurrent)


def products(x, a):
    return mf.iterate(20, lambda x: mf.tanh(x @ a), x)


PROGRAMS = {
    "a loop in one kernel": products,
    "the same, under until": lambda x, a: mf.iterate(
        2, lambda x: products(x, a), x, until=lambda x: x[0, 0] > 9
    ),
    "a library's product": lambda x, a: mf.iterate(
        20, mf.tanh, x.astype(np.float64) @ a, until=lambda x: x[0, 0] > 9
    ),
    "a running sum": lambda x, a: mf.cumulative_sum(mf.reshape(x, (-1,))),
    "a check": lambda x, a: mf.take(a[0], (x * 1000).astype(np.int32)),
}


@pytest.mark.gpu
@pytest.mark.parametrize("where", ["stream", "capture", "context"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_part_of_the_gpu_runs_what_the_whole_does(name, where):
    import cupy

    rng = cupy.random.default_rng(0)
    x, a = rng.random((1024, 1024), np.float32), rng.random((1024, 1024), np.float32) / 400
    function = mf.fuse(PROGRAMS[name])
    expected = function(x, a)
    results = [cupy.zeros_like(expected) for _ in range(3)]
    with green_stream(cupy, where == "context") as stream:
        for result in results:
            if where == "capture":
                stream.begin_capture()
            function(x, a, out=result)
            if where == "capture":
                stream.end_capture().launch(stream)
    for result in [*results, function(x, a)]:
        assert_allclose(result.get(), expected.get(), rtol=1e-5)


def weighted(xp, x, first):
    """A sum of 300 views, each with strides of its own."""
    views = []
    for number in range(first, first + 300):
        steps = [2 + number // 3**axis % 3 for axis in range(6)]
        views.append(x[tuple(slice(0, step + 1, step) for step in steps)])
    return sum(views[1:], views[0])


def product_of_sums(xp, x, y, z):
    return weighted(xp, x, 0) @ weighted(xp, y, 300) + weighted(xp, z, 150)


def test_a_parameter_too_long_for_a_launch_is_passed_in_memory():
    x = np.ones((5,) * 6, np.float32)
    plan = mf.fuse(lambda *arrays: product_of_sums(mf, *arrays)).explain(x, x, x, target="sm_90")
    assert any("const Params* " in source for step in plan.steps for source in step.sources)


@pytest.mark.gpu
def test_a_parameter_of_any_length_runs():
    import cupy

    arrays = np.random.default_rng(0).integers(-3, 4, (3,) + (5,) * 6).astype(np.float32)
    x, y, z = map(cupy.asarray, arrays)
    function = mf.fuse(lambda *arrays: product_of_sums(mf, *arrays))
    result, replay = captured(cupy, lambda: function(x, y, z))
    for order in [[0, 1, 2], [2, 0, 1]] * 3:
        got = function(*[(x, y, z)[i] for i in order])
        assert_array_equal(got.get(), product_of_sums(np, *arrays[order]))
    replay()
    assert_array_equal(result.get(), product_of_sums(np, *arrays))
