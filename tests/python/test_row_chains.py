"""Reductions of rows, and the maps around them, that a GPU runs as one kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from random_programs import LAYOUTS, laid_out
from support import (
    assert_compiles_cleanly,
    assert_equals_numpy,
    fused,
    whole_numbers,
    without_portable,
)


def softmax(xp, x):
    powers = xp.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def layer_norm(xp, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / xp.sqrt(x.var(-1, keepdims=True) + 1e-5) * x[0] + x[1]


def two_stages(xp, x, axis=-1):
    """Exact for whole numbers, and each stage needs the one before."""
    below = x - x.max(axis, keepdims=True)
    return below + below.sum(axis, keepdims=True)


def plan_of(function, *arrays, target="sm_90"):
    return fused(function).explain(*arrays, target=target)


def check(backend, function, *arrays, kernels):
    assert_equals_numpy(backend, function, *arrays)
    assert len(plan_of(function, *arrays).steps) == kernels


# Teams of one thread, of part of a warp, of several warps and of a whole block.
@pytest.mark.parametrize(
    "shape",
    [(70_001, 2), (40_001, 3), (9001, 100), (2003, 509), (301, 4100), (5, 20_000), (1, 777), (33,)],
)
def test_rows_of_any_length_take_one_kernel(backend, shape):
    check(backend, two_stages, whole_numbers(shape), kernels=1)


@pytest.mark.parametrize("shape", [(300, 8193), (70, 50_000), (9, 50_001), (262_144,)])
def test_long_rows_are_held_by_a_cluster(backend, shape):
    x = whole_numbers(shape) % 10
    assert_equals_numpy(backend, two_stages, x)
    plan = plan_of(two_stages, x)
    is_clustered = any("__cluster_dims__" in step.sources[0] for step in plan.steps)
    assert is_clustered == (backend.name != "portable")
    assert not is_clustered or [step.bytes for step in plan.steps] == [2 * x.nbytes]


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float64"])
@without_portable
def test_a_cluster_passes_totals_of_any_size(backend, dtype):
    def function(xp, x):
        sign = xp.astype(xp.where(x > 98, -1, 1), "float64").prod(1, keepdims=True)
        return sign, (x == x.max(1, keepdims=True)).sum(1, keepdims=True) * sign + x

    check(backend, function, whole_numbers((20, 30_001), dtype), kernels=1)


@without_portable
def test_rows_too_long_for_the_registers_take_a_kernel_for_each_pass(backend):
    check(backend, two_stages, whole_numbers((3, 300_000)) % 10, kernels=3)
    assert len(plan_of(two_stages, mf.ArraySpec((3, 50_000)), target="sm_80").steps) == 3


@pytest.mark.parametrize("shape", [(500, 1000), (10, 50_000)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", [softmax, layer_norm])
@without_portable
def test_accuracy(backend, function, dtype, shape):
    x = np.random.default_rng(0).normal(0, 2, shape).astype(dtype)
    exact = function(np, x.astype(np.longdouble))
    result = backend.numpy(fused(function)(backend.array(x)))
    scale = np.abs(exact).max(-1, keepdims=True)
    assert_allclose(result / scale, exact / scale, rtol=0, atol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("axis", [0, (1, 2), (0, 2)])
@pytest.mark.parametrize("layout", LAYOUTS)
@without_portable
def test_any_layout(backend, layout, axis):
    x = laid_out(whole_numbers((12, 7, 20)), layout)
    assert_equals_numpy(backend, lambda xp, x: two_stages(xp, x, axis), x)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float64"])
@without_portable
def test_every_kind_of_total_at_once(backend, dtype):
    def totals(xp, x):
        return x.sum(1), x.max(1), x.min(1), x.all(1), (x > 98).any(1), xp.where(x, -1, 1).prod(1)

    check(backend, totals, whole_numbers((301, 48), dtype), kernels=1)


def in_groups(xp, x):
    rows = x.reshape(len(x), 4, -1)
    return two_stages(xp, rows).reshape(x.shape) * x[0, :, :1]


SPELLINGS = {
    "transposed": lambda xp, x: two_stages(xp, x[:, 0].T, 0).T,
    "flattened": lambda xp, x: two_stages(xp, x).reshape(-1),
    "in groups": in_groups,
    "a product with a vector": lambda xp, x: x - (x @ x[0, 0])[..., None] * x[0, 0],
    "a product of rows": lambda xp, x: x * xp.vecdot(x, x)[..., None],
}


@pytest.mark.parametrize("name", SPELLINGS)
@without_portable
def test_any_spelling(backend, name):
    check(backend, SPELLINGS[name], whole_numbers((301, 12, 50)) % 10, kernels=1)


@without_portable
def test_nan_and_inf_stay_in_their_rows(backend):
    x = whole_numbers((40, 300))
    x[0, 0], x[2, -1], x[5, 7], x[7], x[-1, -1] = np.nan, np.inf, -np.inf, -np.inf, np.nan
    check(backend, two_stages, x, kernels=1)


@pytest.mark.parametrize("length", [8, 200])
@without_portable
def test_a_whole_row_sees_the_zero_that_is_stored(backend, length):
    def function(xp, x):
        largest = x.max(1, keepdims=True)
        return largest, 1 / largest + x

    x = np.copysign(np.float32(0), whole_numbers((50, length)))
    largest, spread = backend.numpy(fused(function)(backend.array(x)))
    assert_array_equal(spread, np.copysign(np.inf, largest) + x)


@without_portable
def test_a_mask_a_gather_and_a_float(backend):
    def function(xp, x, order, scale):
        return two_stages(xp, xp.tril(x) * scale + xp.take(x, order, axis=1))

    x = whole_numbers((90, 90))
    order = np.random.default_rng(0).permutation(90)
    result = fused(function)(backend.array(x), backend.array(order), 0.5)
    assert_array_equal(backend.numpy(result), function(np, x, order, 0.5))


@pytest.mark.parametrize(
    "rest",
    [
        lambda xp, x, sums: x - sums.T,
        lambda xp, x, sums: x - sums[::-1],
        lambda xp, x, sums: x - xp.roll(sums, 1),
        lambda xp, x, sums: x - xp.take(sums, xp.astype(abs(x[0]), "int64") % 64, axis=0),
        lambda xp, x, sums: (x - sums).max(0),
    ],
    ids=["transposed", "reversed", "rolled", "gathered", "columns"],
)
@without_portable
def test_work_that_needs_other_rows_waits_for_them(backend, rest):
    function = lambda xp, x: rest(xp, x, x.sum(1, keepdims=True))
    x = whole_numbers((64, 64))
    assert_equals_numpy(backend, function, x)
    assert len(plan_of(function, x).steps) > 1


@without_portable
def test_a_costly_value_is_stored_only_for_readers_outside_the_kernel(backend):
    def inside(xp, x):
        costly = x % 7 % 5
        return costly - costly.sum(1, keepdims=True)

    x = whole_numbers((64, 64), "int32")
    check(backend, inside, x, kernels=1)
    assert plan_of(inside, x).workspace_bytes == 0
    check(backend, lambda xp, x: (inside(xp, x), (x % 7 % 5).sum(0)), x, kernels=2)


def test_long_code_after_a_reduction_stays_in_kernels_of_its_own():
    def function(xp, x, v):
        sums = x.sum(1)
        for step in range(2, 2200):
            sums = sums + v[::step][:1000]
        return sums

    plan = plan_of(function, mf.ArraySpec((1000, 64)), mf.ArraySpec((3_000_000,)))
    assert plan.steps[0].kind == "reduce"
    assert {step.kind for step in plan.steps[1:]} == {"map"}


def test_columns_are_not_held_even_when_gathered():
    def function(xp, x, order):
        picked = xp.take(x, order, axis=0)
        return (picked - picked.max(0)).sum(0)

    x, order = mf.ArraySpec((4096, 8192)), mf.ArraySpec((4096,), "int32")
    assert len(plan_of(function, x, order).steps) == 2


@pytest.mark.parametrize("shape", [(100, 36), (4, 30_000)])
@pytest.mark.parametrize("until", [None, lambda x: x.max(1).min() > 10_000])
@without_portable
def test_in_a_loop(backend, until, shape):
    x = expected = whole_numbers(shape, "int32")
    for _ in range(5):
        expected = two_stages(np, expected).astype("int32") % 101
    step = lambda x: mf.astype(two_stages(mf, x), "int32") % 101
    result = mf.fuse(lambda x: mf.iterate(5, step, x, until=until))(backend.array(x))
    assert_array_equal(backend.numpy(result), expected)


@pytest.mark.gpu
def test_more_than_2_to_the_32_elements():
    import cupy

    x = cupy.ones((2**22 + 1, 1024), "uint8")
    x[-1, -2] = 3
    result = mf.fuse(lambda x: x.max(1, keepdims=True) - x)(x)
    assert int(mf.sum(result)) == 2 * 1023
    assert result[-1, -3:].tolist() == [2, 0, 2]


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize(
    ("function", "dtype", "length"),
    [(softmax, "float32", 20_479), (softmax, "float64", 4096), (layer_norm, "float32", 10_240)],
)
def test_the_longest_rows_compile_cleanly(function, dtype, length, target):
    plan = plan_of(function, mf.ArraySpec((1000, length), dtype), target=target)
    assert len(plan.steps) == 1
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize(
    ("function", "dtype", "length"),
    [(softmax, "float32", 262_143), (softmax, "float64", 65_536), (layer_norm, "float32", 65_536)],
)
def test_clusters_compile_cleanly(function, dtype, length):
    plan = plan_of(function, mf.ArraySpec((1000, length), dtype))
    assert len(plan.steps) == 1
    assert_compiles_cleanly(plan)
