"""A GPU's scatters that accumulate: by integer atomics, as exact sums, and in sorted runs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from routines import assert_same_bits, awkward, breaks, run
from support import Backend, assert_compiles_cleanly

gpu = pytest.mark.gpu
GPU = Backend("gpu")
RNG = np.random.default_rng(0)


def plan_of(function, target, count, dtype="float32"):
    specs = (target, dtype), ((count,), "int64"), ((count, *target[1:]), dtype)
    fused = mf.fuse(lambda t, i, v: mf.combine_at(function, t, i, v, 0))
    return fused.explain(*(mf.ArraySpec(*spec) for spec in specs), target="sm_90")


def assert_combines(function, target, places, values, axis=0):
    found = run(GPU, lambda t, i, v: mf.combine_at(function, t, i, v, axis), target, places, values)
    with np.errstate(all="ignore"):
        getattr(np, function).at(target, (*[slice(None)] * axis, places), values)
    assert_array_equal(found, target, strict=True)


@pytest.mark.parametrize(
    ("function", "target", "dtype", "method"),
    [
        ("add", (4096,), "float32", "exactly"),
        ("add", (1 << 20,), "float32", "a bucket to a block"),
        ("add", (256, 64), "float64", "exactly"),
        ("add", (1 << 24,), "int64", "by atomics"),
        ("maximum", (1000, 64), "float32", "by atomics"),
        ("add", (100_000, 64), "float32", "in sorted runs"),
        ("add", (1 << 24,), "float32", "a bucket to a block"),
        ("add", (1 << 28,), "float32", "in sorted runs"),
        ("multiply", (10,), "int32", "in sorted runs"),
    ],
)
def test_traffic_follows_the_terms(function, target, dtype, method):
    count = 1 << 24
    plan = plan_of(function, target, count, dtype)
    values = count * math.prod(target[1:]) * np.dtype(dtype).itemsize
    assert method in str(plan)
    assert plan.workspace_bytes <= 32 * count
    assert sum(step.bytes for step in plan.steps) < 2 * values + 128 * count + 16 * math.prod(
        target
    )


def test_a_small_table_takes_no_more_memory_than_its_limbs():
    plan = plan_of("add", (4096,), 1 << 24)
    assert (len(plan.steps), plan.workspace_bytes // 4096) == (4, 80)
    x, i = mf.ArraySpec((1000, 64)), mf.ArraySpec((5000,), "int64")
    assert not breaks(lambda x, i: np.add.at(x, i, 1), x, i, target="sm_90")


@pytest.mark.parametrize(
    ("target", "count"),
    [((4096,), 1 << 24), ((1 << 20,), 1 << 24), pytest.param((5000, 64), 20, marks=gpu)],
)
def test_the_kernels_compile(target, count):
    assert_compiles_cleanly(plan_of("add", target, count))


@gpu
@pytest.mark.parametrize(
    ("function", "dtype", "bins"),
    [
        ("add", "int64", 3),
        ("add", "uint32", 30_000),
        ("add", "int8", 100),
        ("add", "bool", 9000),
        ("bitwise_and", "int32", 9000),
        ("bitwise_xor", "uint64", 100),
        ("maximum", "float32", 9000),
        ("minimum", "float64", 9000),
        ("minimum", "uint32", 100),
        ("maximum", "int64", 9000),
        ("multiply", "int64", 5),
        ("add", "int16", 50_000),
    ],
)
def test_exact_functions(function, dtype, bins):
    values = awkward((20_011,), dtype)
    values = values | 1 if function == "multiply" else values
    assert_combines(function, awkward((bins,), dtype), RNG.integers(0, bins, len(values)), values)


@gpu
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bins", [7, 3000])
def test_each_sum_is_exact_whatever_the_others_are(dtype, bins):
    limits = np.finfo(dtype)
    places = RNG.integers(0, bins, 20_011)
    exponents = np.linspace(limits.minexp - 20, limits.maxexp - 20, bins).astype(int)[places]
    values = np.ldexp(
        RNG.normal(size=len(places)), exponents - places % 3 * RNG.integers(0, 30, 20_011)
    )
    values = values.astype(dtype)
    found = run(GPU, mf.add_at, np.zeros(bins, dtype), places, values)
    exact = np.array([math.fsum(values[places == i]) for i in range(bins)])
    assert_allclose(found, exact.astype(dtype), 4 * np.finfo(float).eps)
    order = RNG.permutation(len(places))
    if dtype == "float32":
        assert_same_bits(run(GPU, mf.add_at, found * 0, places[order], values[order]), found)


@gpu
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_at_the_ends_of_the_range(dtype):
    big, tiny, inf = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal, np.inf
    rows = [
        [-big, big, big],
        [big, big, 0],
        [1, inf, inf],
        [1, -inf, 2],
        [1, inf, -inf],
        [inf, -inf, 1],
        [1, np.nan, 1],
        [np.nan, 1, 1],
        [tiny, tiny, -5 * tiny],
        [3, 0, -0.0],
    ]
    rows = np.array(rows, dtype)
    assert_combines("add", rows[:, 0].copy(), np.arange(20) // 2, rows[:, 1:].ravel())


@gpu
@pytest.mark.parametrize(("bins", "dtype"), [(30_001, "float64"), (1_000_003, "float32")])
def test_buckets(bins, dtype):
    count = (1 << 20) + 5
    places = np.where(RNG.random(count) < 0.01, bins - 1, RNG.integers(0, bins, count))
    values = np.ldexp(RNG.integers(-99, 99, count), places % 200 - 100).astype(dtype)
    values[:3] = np.inf, np.nan, -np.inf
    assert "bucket" in str(plan_of("add", (bins,), count, dtype))
    assert_combines("add", np.ldexp(1.0, np.arange(bins) % 200 - 100).astype(dtype), places, values)


@gpu
@pytest.mark.parametrize(
    ("target", "count", "axis"),
    [((500, 64), 3000, 0), ((900, 33), 1100, 0), ((3, 400, 34), 70, 1), ((4, 50, 3), 999, 1)],
)
def test_rows(target, count, axis):
    places = np.where(RNG.random(count) < 0.6, 5, RNG.integers(0, target[axis], count))
    values = RNG.integers(-99, 99, (*target[:axis], count, *target[axis + 1 :]))
    assert_combines("add", np.ones(target, "f4"), places, values.astype("f4"), axis)


@gpu
@pytest.mark.parametrize(("shape", "dtype"), [((300,), "f4"), ((300,), "i4"), ((900, 32), "f4")])
def test_a_loop_in_place_reads_its_values_first(shape, dtype):
    def spread(x, i):
        for t in range(4):
            np.add.at(x, (i + t) % len(x), x[i])
        return x

    x, i = RNG.integers(0, 9, shape).astype(dtype), RNG.integers(0, 300, 200)
    assert_array_equal(run(GPU, spread, x, i), spread(x, i))
