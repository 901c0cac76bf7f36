"""Scatters that accumulate, and the counts that are made of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from plain_oracle import HOST, assert_plan_does_not_grow, assert_same_as_plain, mixed, same, whole
from routines import assert_same_bits, each_way, run

INDICES = np.array([3, 0, 3, -1, 1, 3, 0])
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=2000)


@each_way
@pytest.mark.parametrize(
    ("function", "dtype"),
    [(name, "int8") for name in "add multiply minimum bitwise_and bitwise_or bitwise_xor".split()]
    + [
        ("add", "bool"),
        ("add", "float32"),
        ("add", "float16"),
        ("add", "complex64"),
        ("maximum", "float64"),
        ("maximum", "uint64"),
    ],
)
def test_each_repeat_counts(way, function, dtype):
    x, values = (
        mixed(2, 5, 3, dtype="int8").astype(dtype),
        mixed(2, 7, 3, dtype="int8").astype(dtype),
    )
    if function == "maximum" and dtype == "float64":
        values[0, 2, 0] = np.nan
    if dtype == "complex64":
        values *= 1 + 2j
    found = run(way, lambda x, i, v: mf.combine_at(function, x, i, v, 1), x, INDICES, values)
    with np.errstate(invalid="ignore"):
        getattr(np, function).at(x, (slice(None), INDICES), values)
    assert_array_equal(found, x, strict=True)


def test_the_cpu_adds_in_numpys_order():
    x, indices = np.zeros((5, 600), np.float32), RNG.integers(0, 5, 200)
    values = RNG.normal(size=(200, 600)).astype(np.float32)
    found = mf.add_at(x, indices, values, 0)
    np.add.at(x, indices, values)
    assert_same_bits(found, x)


@each_way
def test_indices_out_of_range(way):
    add = lambda mode: run(way, lambda x, i: mf.add_at(x, i, 1, mode=mode), np.zeros(3), INDICES)
    assert (add("clip").tolist(), add("wrap").tolist()) == ([3, 1, 3], [5, 1, 1])
    with pytest.raises(IndexError, match=r"add\.at: index 3 is out of range"):
        add("raise")


@whole(mixed(4, 5, 6), INDICES, mixed(7))
def test_every_kind_of_subscript(a, i, v):
    np.add.at(a, i, 1)
    np.add.at(a, (i, i), v[:, None])
    np.subtract.at(a, (i, slice(1, 4), i[::-1]), v[:, None])
    np.maximum.at(a, (..., i[:, None], i[:3]), v[:, None])
    np.add.at(a.T[::2], (1, i), v[:, None])
    np.minimum.at(a, (slice(None), 2, [0, 0]), -20)
    np.multiply.at(a, 2, 2)
    np.add.at(a, i[:0], 1)


@whole(mixed(6), INDICES)
def test_values_and_indices_are_read_first(a, i):
    np.add.at(a, i[:6], a + 0)
    np.add.at(i, i + 0, 1)
    return a * 2


@pytest.mark.parametrize(
    ("function", "target", "values"),
    [
        (np.add, "uint8", "int64"),
        (np.add, "int32", "float64"),
        (np.add, "float32", "float64"),
        (np.maximum, "int8", "int64"),
        (np.add, "uint64", "int64"),
        (np.logical_or, "bool", "bool"),
        (np.logical_xor, "int8", "int8"),
        (np.floor_divide, "int64", "int64"),
    ],
)
def test_mixed_dtypes_follow_numpy(function, target, values):
    given = (abs(mixed(7)) * 37.5 + 1).astype(values)
    x = (abs(mixed(5)) + 1).astype(target)
    assert_same_as_plain(HOST, lambda x, i, v: function.at(x, i, v), x * x * x * x, INDICES, given)


def test_a_loop_of_scatters_is_one_loop_in_place():
    def spread(x, i, steps):
        for t in range(steps):
            np.add.at(x, (i + t) % len(x), x[i])

    x = mixed(5000)
    assert_same_as_plain(HOST, spread, x, INDICES, 9, whole=True)
    assert_plan_does_not_grow(HOST, spread, (x, INDICES, 9), (x, INDICES, 90))
    assert mf.fuse(spread).explain(x, INDICES, 9).workspace_bytes < x.nbytes


def test_jax_drops_what_is_out_of_range():
    jnp = pytest.importorskip("jax.numpy")

    def updates(a, i):
        counts = jnp.bincount(i, length=3), jnp.bincount(i, a[0, 0] * i, length=5)
        return a.at[i + 1].add(2), a.at[i, i * 2].max(5), a.at[:, i - 3].multiply(3), *counts

    a, i = jnp.asarray(mixed(4, 3, dtype="float32")), jnp.asarray(INDICES)
    for found, wanted in zip(mf.fuse(updates, whole=True)(a, i), updates(a, i), strict=True):
        assert_array_equal(found, wanted, strict=True)


@whole(mixed(20, 4), gpu=False)
def test_bincount_is_planned_where_its_length_is_known(x):
    labels = x.argmin(1)
    return np.bincount(labels, minlength=4), np.bincount(labels, x[:, 0] > 0, 6)


@each_way
def test_bincount(way):
    x = abs(INDICES)
    assert way.numpy(mf.fuse(mf.bincount)(way.array(x))).tolist() == [2, 2, 0, 3]
    assert run(way, lambda x: mf.bincount(x, x * 0.5, length=3), x).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="cannot be negative: got -1"):
        run(way, lambda x: mf.bincount(x, length=4), INDICES)
    assert_same_as_plain(HOST, lambda x: np.bincount(x, minlength=2), x)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_histograms_are_numpys(dtype):
    def histograms(x, edges):
        return (
            np.histogram(x),
            np.histogram(x, 30, (-1.5, 1.5)),
            np.histogram(x, edges),
            np.histogram(x[:1], 3),
            np.histogram(x[:0], 2),
            np.histogram(x.reshape(2, -1), 7, density=True),
            np.histogram(x, 4, (0, 2), weights=(x > 0) * 0.5),
        )

    x = (NOISE * (1 if dtype != "int16" else 3)).round(1).astype(dtype)  # many are on an edge
    assert_same_as_plain(HOST, histograms, x, np.array([-1, 0, 0, 0.1, 1]), whole=True)


@each_way
def test_a_histogram_leaves_out_nan_but_needs_a_finite_range(way):
    x = np.append(NOISE[:50], np.nan)
    counts, edges = run(way, lambda x: mf.histogram(x, 5, (-1, 1)), x)
    assert_array_equal(counts, np.histogram(x, 5, (-1, 1))[0], strict=True)
    assert_allclose(edges, [-1, -0.6, -0.2, 0.2, 0.6, 1])
    with pytest.raises(ValueError, match="must be finite"):
        run(way, lambda x: mf.histogram(x)[0], x)


@same(np.array([1, np.nan]), gpu=False)
def test_a_histograms_error_can_be_caught_inside(x):
    try:
        return np.histogram(x)[0]
    except ValueError:
        return x


def test_a_histogram_of_a_plain_range_does_not_wait():
    x = np.linspace(0, 1, 50, dtype=np.float32)
    counted = mf.fuse(lambda x, high: np.histogram(x, 8, (1, high))[0])
    assert "waits" not in str(counted.explain(x, 2.5, target="sm_90"))
    for function in counted, lambda x, high: mf.histogram(x, 8, (1, high))[0]:
        for high in 2.5, 3.5:
            assert function(x, high).tolist() == [1, 0, 0, 0, 0, 0, 0, 0]
        for high in 0.5, np.inf, np.nan, 1 + 1e-7, 1e39:
            with pytest.raises(ValueError, match="range"):
                function(x, high)
