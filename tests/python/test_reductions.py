"""Reductions against NumPy, in each regime that has a method of its own."""

import math

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly, assert_equals_numpy, whole_numbers, without_portable

# name: (shape, axis)
REGIMES = {
    "tiny": ((3001, 3), 1),
    "tiny even": ((2500, 2, 3), (1, 2)),
    "short": ((301, 81), -1),
    "rows": ((37, 1089), 1),
    "one": ((1000,), None),
    "one huge": ((100_003,), None),
    "few huge": ((3, 40_000), 1),
    "columns": ((70, 1028), 0),
    "few columns": ((20_001, 3), 0),
    "tall columns": ((1500, 72), 0),
    "middle": ((7, 33, 10), 1),
    "apart": ((9, 5, 12), (0, 2)),
    "six axes": ((2, 3, 2, 3, 4, 5), (1, 3, 4)),
}
ONE_FOR_EACH_METHOD = ["tiny", "one huge", "tall columns"]

LAYOUTS = {
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, ::3],
    "misaligned": lambda x: x[1:, 1:-2],
    "short rows": lambda x: x[:, :6],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
}


@pytest.mark.parametrize("name", ["sum", "argmax"])
@pytest.mark.parametrize("regime", REGIMES)
@without_portable
def test_each_regime(backend, regime, name):
    shape, axis = REGIMES[regime]
    x = whole_numbers(shape)
    if name == "argmax" and isinstance(axis, tuple):
        axis = axis[-1]
    assert_equals_numpy(backend, lambda xp, x: getattr(xp, name)(x, axis=axis), x)


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("layout", LAYOUTS)
@without_portable
def test_any_layout(backend, layout, axis):
    x = LAYOUTS[layout](whole_numbers((130, 204)))
    assert_equals_numpy(backend, lambda xp, x: xp.sum(x, axis=axis, keepdims=True), x)


@pytest.mark.parametrize("layout", ["transposed", "reversed"])
@without_portable
def test_argmin_counts_in_row_major_order_whatever_the_layout(backend, layout):
    assert_equals_numpy(
        backend, lambda xp, x: xp.argmin(x), LAYOUTS[layout](whole_numbers((130, 204)))
    )


@pytest.mark.parametrize(
    ("name", "dtype", "regime"),
    [
        ("sum", "bool", "one huge"),
        ("sum", "uint8", "tiny"),
        ("sum", "int16", "tall columns"),
        ("sum", "float64", "few huge"),
        ("prod", "int64", "tiny"),
        ("prod", "uint32", "one huge"),
        ("max", "int8", "short"),
        ("max", "uint64", "tall columns"),
        ("max", "bool", "tiny"),
        ("min", "uint16", "one huge"),
        ("min", "int32", "rows"),
        ("argmin", "uint8", "short"),
        ("argmin", "float64", "tall columns"),
        ("argmax", "bool", "one huge"),
    ],
)
@without_portable
def test_types(backend, name, dtype, regime):
    shape, axis = REGIMES[regime]
    numbers = whole_numbers(shape, "int64")
    x = numbers > 50 if dtype == "bool" else (numbers | 1).astype(dtype)  # odd: no product is 0
    assert_equals_numpy(backend, lambda xp, x: getattr(xp, name)(x, axis=axis), x)


@pytest.mark.parametrize("regime", ONE_FOR_EACH_METHOD)
def test_all_and_any_see_one_odd_element(backend, regime):
    shape, axis = REGIMES[regime]
    for position in (0, math.prod(shape) // 2, -1):
        x = np.zeros(shape, bool)
        x.flat[position] = True
        assert_equals_numpy(backend, lambda xp, x: xp.any(x, axis=axis), x)
        assert_equals_numpy(backend, lambda xp, x: xp.all(x, axis=axis), ~x)


@pytest.mark.parametrize("name", ["sum", "max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("regime", ONE_FOR_EACH_METHOD)
@without_portable
def test_nan_and_inf(backend, regime, name):
    shape, axis = REGIMES[regime]
    for specials in ([np.nan], [np.inf], [np.inf, -np.inf], [np.inf, np.nan, -np.inf]):
        x = whole_numbers(shape)
        x.flat[5::53] = np.resize(specials, x.flat[5::53].size)
        assert_equals_numpy(backend, lambda xp, x: getattr(xp, name)(x, axis=axis), x)
    for value in (-np.inf, np.inf, np.nan):
        x = np.full(shape, value, "float32")
        assert_equals_numpy(backend, lambda xp, x: getattr(xp, name)(x, axis=axis), x)


@pytest.mark.parametrize("regime", ONE_FOR_EACH_METHOD)
def test_fused_code_before_and_after(backend, regime):
    shape, axis = REGIMES[regime]
    x, scale = whole_numbers(shape), whole_numbers(shape[-1])
    offset = x.max(axis=axis)

    def function(xp, x, scale, offset):
        return xp.sum(xp.where(x > scale, x, scale / 4), axis=axis) * 2 - offset

    assert_equals_numpy(backend, function, x, scale, offset)
    fused = mf.fuse(lambda *arrays: function(mf, *arrays))
    assert len(fused.explain(x, scale, offset, target="sm_90").steps) == 1


@without_portable
def test_distances_to_centres(backend):
    def nearest(xp, points, centres):
        return xp.argmin(xp.sum(xp.square(points[:, None] - centres), axis=-1), axis=1)

    assert_equals_numpy(backend, nearest, whole_numbers((500, 3)), whole_numbers((7, 3)) / 2)


@without_portable
def test_what_tril_discards_is_not_summed(backend):
    x = whole_numbers((70, 72))
    x[np.triu_indices_from(x, 1)] = np.nan
    assert_equals_numpy(backend, lambda xp, x: xp.sum(xp.tril(x), axis=1), x)


@pytest.mark.parametrize("name", ["sum", "prod", "all", "any"])
@without_portable
def test_a_reduction_of_nothing_gives_the_identity(backend, name):
    assert_equals_numpy(
        backend, lambda xp, x: getattr(xp, name)(x, axis=1), np.zeros((3, 0), "float32")
    )


@pytest.mark.parametrize("name", ["max", "argmin"])
@without_portable
def test_no_segments_and_segments_of_one(backend, name):
    for shape in ((0, 4), (5, 1)):
        assert_equals_numpy(
            backend, lambda xp, x: getattr(xp, name)(x, axis=1), whole_numbers(shape)
        )


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_an_extreme_of_nothing_is_an_error(name):
    with pytest.raises(ValueError, match=name):
        getattr(mf, name)(np.zeros((3, 0)), axis=1)


@pytest.mark.parametrize("axis", [2, -3, (0, 0)])
def test_a_bad_axis_is_an_error(axis):
    with pytest.raises((ValueError, IndexError), match="axis"):
        mf.sum(np.zeros((3, 4)), axis=axis)


@pytest.mark.parametrize(("shape", "axis"), [((1 << 21,), None), ((1 << 19, 4), 0)])
def test_float_sums_are_accurate_and_repeatable(backend, shape, axis):
    x = np.random.default_rng(0).uniform(0.1, 0.11, shape).astype("float32")
    there = backend.array(x)
    first = backend.numpy(mf.sum(there, axis=axis))
    np.testing.assert_allclose(first, x.sum(axis, "float64"), rtol=4 * 2**-23)
    for _ in range(3):
        np.testing.assert_array_equal(backend.numpy(mf.sum(there, axis=axis)), first)


@pytest.mark.parametrize("axis", [0, 1])
@without_portable
def test_moments(backend, axis):
    x = np.random.default_rng(0).normal(1000, 1, (300, 200))
    moments = mf.fuse(lambda x: (x.mean(axis), x.var(axis), x.std(axis)))
    expected = (x.mean(axis), x.var(axis), x.std(axis))
    np.testing.assert_allclose(backend.numpy(moments(backend.array(x))), expected, rtol=1e-12)


def test_a_split_reduction_in_a_loop(backend):
    def step(x):
        return (x + x.sum()) % 1009

    x = expected = whole_numbers(50_000, "int64")
    for _ in range(5):
        expected = step(expected)
    result = mf.fuse(lambda x: mf.iterate(5, step, x))(backend.array(x))
    np.testing.assert_array_equal(backend.numpy(result), expected)


@pytest.mark.gpu
def test_more_than_2_to_the_32_elements():
    import cupy

    x = cupy.ones(2**32 + 5, "uint8")
    x[-2] = 2
    assert int(mf.sum(x)) == 2**32 + 6
    assert int(mf.argmax(x)) == 2**32 + 3
    assert mf.sum(x[2:].reshape(-1, 7), axis=1)[-2:].tolist() == [7, 8]


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize(("name", "dtype"), [("sum", "float32"), ("argmax", "float64")])
@pytest.mark.parametrize("regime", ONE_FOR_EACH_METHOD)
def test_kernels_compile_cleanly(regime, name, dtype, target):
    shape, axis = REGIMES[regime]
    fused = mf.fuse(lambda x: getattr(mf, name)(x, axis=axis))
    assert_compiles_cleanly(fused.explain(mf.ArraySpec(shape, dtype), target=target))
