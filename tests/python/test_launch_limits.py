"""Launches that the driver would refuse as planned: too wide, or with too much to carry."""

import contextlib
import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import assert_equals_numpy, captured, fused, whole_numbers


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
@pytest.mark.filterwarnings("ignore:ExternalStream is deprecated")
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


def sum_of_views(x, first):
    """300 of them, each with strides of its own."""
    views = []
    for number in range(first, first + 300):
        steps = [2 + number // 3**axis % 3 for axis in range(6)]
        views.append(x[tuple(slice(0, step + 1, step) for step in steps)])
    return sum(views[1:], views[0])


def product_of_sums(xp, x):
    return sum_of_views(x, 0) @ sum_of_views(x, 300) + sum_of_views(x, 150)


def sum_of_guarded(xp, x):
    """One map with 12 limits for each of its terms."""
    total = x
    for place in itertools.islice(itertools.product([1, 2, 3], repeat=6), 360):
        total = total + xp.pad(xp.ones((1,) * 6, dtype=np.float32), [(i, 4 - i) for i in place])
    return total


X = whole_numbers((5,) * 6) % 7 - 3


@pytest.mark.parametrize(
    ("function", "is_stored"), [(product_of_sums, False), (sum_of_guarded, True)]
)
def test_no_launch_carries_more_than_the_driver_allows(function, is_stored):
    plan = fused(function).explain(X, target="sm_90")
    sources = [source for step in plan.steps for source in step.sources]
    assert any("const Params* " in source for source in sources) == is_stored
    for source in sources:
        size = int(re.search(r"sizeof\(Params\) == (\d+)", source)[1])
        assert size <= 32_764 or "const Params* " in source


@pytest.mark.gpu
@pytest.mark.parametrize("function", [product_of_sums, sum_of_guarded])
def test_any_number_of_addresses_and_guards_runs(function):
    import cupy

    run, x = fused(function), cupy.asarray(X)
    result, replay = captured(cupy, lambda: run(x))
    for values in (X, -X, X):
        assert_array_equal(run(cupy.asarray(values)).get(), function(np, values))
    replay()
    assert_array_equal(result.get(), function(np, X))


@pytest.mark.parametrize("name", ["left", "right", "both"])
def test_a_long_operand_that_a_batch_repeats(backend, name):
    def product(xp, x, stack):
        long = sum(x[i : i + 9] for i in range(70))
        return {"left": long @ stack, "right": stack @ long, "both": long.T @ long}[name]

    assert_equals_numpy(backend, product, whole_numbers((80, 9)) % 5, whole_numbers((4, 9, 9)))
