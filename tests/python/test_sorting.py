"""Sorts, searches, order statistics and distinct values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from plain_oracle import HOST, assert_same_as_plain, mixed, whole
from routines import (
    DTYPES,
    assert_same_bits,
    assert_sorts,
    awkward,
    breaks,
    calls_in,
    each_way,
    run,
)


@each_way
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_sort_is_stable_to_the_bit(way, dtype):
    assert_sorts(way, awkward((3, 101), dtype))


@each_way
def test_any_length_and_axis(way):
    for length in 0, 1, 2, 3, 8, 9, 25:
        assert_sorts(way, awkward((length,)))
    for axis in range(3):
        assert_sorts(way, awkward((4, 5, 6))[::-1].T, axis)
    assert_sorts(way, np.empty((0, 4)))


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
def test_a_long_sort_and_many_short_ones_share_threads(dtype):
    assert_sorts(HOST, awkward((70_001,), dtype))
    assert_sorts(HOST, awkward((700, 50), dtype))


@each_way
def test_descending_keeps_ties_in_order(way):
    x = np.array([1, np.nan, -0.0, 3, 0.0, 1])
    sorts = lambda x: (mf.sort(x, descending=True), mf.argsort(x, descending=True))
    values, order = run(way, sorts, x)
    assert order.tolist() == [1, 3, 0, 5, 2, 4]
    assert_same_bits(values, x[order])


@each_way
def test_partition(way):
    x, kth = awkward((4, 60)), [30, 0, -1, 7, 8, 30]
    parted, ordered = run(way, lambda x: mf.partition(x, kth), x), np.sort(x)
    for k in kth:
        assert_array_equal(parted[:, k], ordered[:, k])
        assert_array_equal(np.sort(parted[:, :k]), ordered[:, :k])
    with pytest.raises(IndexError, match="partition: index 60 is out of range"):
        run(way, lambda x: mf.partition(x, 60), x)


@whole(awkward((5, 7)), mixed(6, dtype="int32"))
def test_numpys_sorts(a, b):
    a[1:, ::2].sort(axis=0)
    b.sort()
    return np.sort(a, axis=None), a.argsort(kind="stable"), np.argsort(b, stable=True), np.sort(b)


DEFAULT_ARGSORTS = {
    "function": lambda x: np.argsort(x + 1),
    "method": lambda x: (x + 1).argsort(),
    "quicksort": lambda x: np.argsort(x + 1, None, "quicksort"),
    "not stable": lambda x: x.argsort(stable=False),
}


@pytest.mark.parametrize("name", DEFAULT_ARGSORTS)
def test_ties_come_in_numpys_order_unless_no_break_is_allowed(name):
    function, x = DEFAULT_ARGSORTS[name], mixed(500)
    assert breaks(function, x)
    assert_same_as_plain(HOST, function, x)
    assert_array_equal(mf.fuse(function, whole=True)(x), np.argsort(x, stable=True))
    weights = np.arange(500.0)
    slopes = mf.grad(lambda x: x[function(x)] @ weights)(x)
    assert_array_equal(slopes[function(x)], weights)


@whole(mixed(4, 9))
def test_a_sort_in_a_loop_leaves_the_state_that_it_read(x):
    total = np.zeros_like(x)
    for _ in range(7):
        before = x
        x = np.sort(x % 5 - x[::-1], axis=1)
        total += np.sort(before, axis=1) * before
    return x, total


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_searches(backend, dtype):
    def searches(known, x):
        return (
            np.searchsorted(known, x),
            known.searchsorted(x, "right"),
            np.searchsorted(known, 0.1),
        )

    for length in 0, 1, 2, 7, 16:
        known = np.sort(awkward((length,), dtype))
        x = np.concat([known, awkward((9,), dtype)])[None]
        for found, wanted in zip(run(backend, searches, known, x), searches(known, x), strict=True):
            assert_same_bits(found, wanted)


@whole(awkward((5, 8)), awkward((9,), "float32"), mixed(30, dtype="int8"), gpu=False)
def test_isin(x, members, k):
    return np.isin(x, members), np.isin(k, [[300, 2], [-9, 2]], invert=True), np.isin(k, k[:0])


@pytest.mark.parametrize("bins", [[], [1], [-3, 0, 0, 2.5], [4, 4, 1, -2], [2, 2]])
def test_digitize(bins):
    both = lambda x, bins: (np.digitize(x, bins), np.digitize(x, bins, right=True))
    x = np.append(mixed(40), np.nan)
    assert_same_as_plain(HOST, both, x, np.array(bins), whole=True)


@each_way
@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_order_statistics_are_numpys(way, dtype):
    def statistics(xp, x):
        return (
            xp.median(x, -1),
            xp.median(x[1:], (0, 2), keepdims=True),
            xp.quantile(x, 0.3, 1),
            xp.quantile(x[1:], 1.0),
            xp.percentile(x, [0, 25, 99], axis=2, keepdims=True),
        )

    x = (np.random.default_rng(0).normal(size=(3, 5, 8)) * 20).astype(dtype)
    if dtype != "int8":
        x[0, 0, 0], x[0, 1, 1] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = statistics(np, x)
    for xp in [mf] if way.is_gpu else [mf, np]:
        for found, wanted in zip(run(way, lambda x: statistics(xp, x), x), expected, strict=True):  # noqa: B023
            assert_array_equal(found, wanted, strict=True)


LEFT_TO_NUMPY = {
    "a whole share": lambda x: np.quantile(x, 1),
    "another method": lambda x: np.percentile(x, 30, method="nearest"),
    "a sorter": lambda x: np.searchsorted(x, 2, sorter=np.argsort(x)),
    "partition": lambda x: np.partition(x, 3),
    "a number": lambda x: np.argsort(x[0]),
}


@pytest.mark.parametrize("name", LEFT_TO_NUMPY)
def test_what_is_left_to_numpy(name):
    assert_same_as_plain(HOST, LEFT_TO_NUMPY[name], mixed(9, dtype="int32"))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: np.sort(x, axis=1), np.exceptions.AxisError),
        (lambda x: np.sort(x, descending=True, order="a"), (TypeError, ValueError)),
        (lambda x: np.quantile(x, x[0] * 0 + 1.5), ValueError),
        (lambda x: np.percentile(x, np.nan), ValueError),
        (lambda x: np.digitize(x, x), ValueError),
        (lambda x: np.searchsorted(x[None], x), ValueError),
    ],
)
def test_numpys_errors(function, error):
    assert_same_as_plain(HOST, function, mixed(9), raises=error)


@each_way
def test_distinct_values(way):
    for x in awkward((4, 6)) + 0.0, mixed(30, dtype="int16"), np.empty(0):
        for name in "unique_all", "unique_counts", "unique_inverse":
            found = mf.fuse(getattr(mf, name))(way.array(x))
            expected = np.unique_all(x)
            for field in found._fields:
                assert_array_equal(
                    way.numpy(getattr(found, field)), getattr(expected, field), strict=True
                )
    assert way.numpy(mf.unique_values(way.array([3, 1, 3]))).tolist() == [1, 3]


def test_either_device_can_sort():
    x = mf.ArraySpec((100, 1000))
    assert len(calls_in(lambda x: mf.sort(x * 2), x)) == 1
    assert not breaks(lambda x: np.argsort(x, stable=True), x, target="sm_90")
    assert not breaks(lambda x: np.argsort(x, stable=True), x, target="cpu")
    assert any("on a GPU with" in note for note in mf.sort.explain(x).notes)


@each_way
@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_order_statistics_without_nan(way, dtype):
    def statistics(xp, x):
        return (
            xp.nanmedian(x, 1),
            xp.nanquantile(x, 0.3),
            xp.nanpercentile(x, [10.0, 100.0], -1, keepdims=True),
        )

    x = np.random.default_rng(0).normal(size=(8, 7)).astype(dtype)
    x[np.tri(8, 7, -1, bool)] = np.nan
    for found, wanted in zip(
        run(way, lambda x: statistics(mf, x), x), statistics(np, x), strict=True
    ):
        np.testing.assert_allclose(found, wanted, 4 * np.finfo(dtype).eps, strict=True)
    assert not breaks(lambda x: statistics(np, x), x)
