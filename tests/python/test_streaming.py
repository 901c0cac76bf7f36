"""Host arrays with device="cuda", which go through the GPU in chunks of rows where they can."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf

ROWS = 200_003  # of 32 int64 values, so several chunks and a ragged end
W = np.random.default_rng(1).integers(-3, 4, (32, 32))
ORDER = np.arange(32)[::-1].copy()

ROW_BY_ROW = {
    "element-wise": lambda x: x * 3 + W[0],
    "reduction": lambda x: (x.reshape(-1, 4, 8) > 0).all(axis=(1, 2)),
    "column sums": lambda x: x.sum(axis=0),
    "product": lambda x: x[:, :4] @ W[:4],
    "transposed product": lambda x: (W[:2] @ x.T).T,
    "scan": lambda x: mf.cumulative_sum(x, axis=1),
    "sweep": lambda x: mf.sweep(lambda a, b, c: a + b - c, x, axis=1),
    "sort": lambda x: mf.argsort(x, axis=1) + mf.sort(x, axis=1),
    "take": lambda x: mf.take(x, ORDER, axis=1),
    "loop": lambda x: mf.iterate(3, lambda y: mf.roll(y, 1, axis=1) + x, x),
    "two results": lambda x: (x.max(axis=1), mf.concat([x[:, 1:], x[:, :1]], axis=1)),
}

ACROSS_ROWS = {
    "total": lambda x: x.sum(),
    "neighbours": lambda x: x[1:] - x[:-1],
    "reversal": lambda x: x[::-1] + x,
    "row numbers": lambda x: x + mf.arange(x.shape[0])[:, None],
    "triangle": lambda x: mf.tril(x),
    "scan": lambda x: mf.cumulative_sum(x, axis=0),
    "sweep": lambda x: mf.sweep(lambda a, b, c: a + b - c, x),
    "loop": lambda x: mf.iterate(2, lambda y: y - y.max(axis=0), x),
    "sort": lambda x: mf.sort(x, axis=0),
    "scatter": lambda x: mf.add_at(x, [0, 0], 1, axis=0),
    "loop that ends": lambda x: mf.iterate(9, lambda y: y + 1, x, until=lambda y: y[0, 0] > 5),
}


def streams(fn, *arrays):
    return "in chunks" in str(mf.fuse(fn, device="cuda").explain(*arrays, target="sm_90"))


@pytest.fixture(scope="module")
def x():
    return np.random.default_rng(0).integers(-1, 100, (ROWS, 32))


@pytest.mark.parametrize("name", ROW_BY_ROW)
def test_independent_rows_are_streamed(x, name):
    assert streams(ROW_BY_ROW[name], x)


@pytest.mark.parametrize("name", ACROSS_ROWS)
def test_dependent_rows_are_not(x, name):
    assert not streams(ACROSS_ROWS[name], x)


def test_small_arrays_are_not(x):
    assert not streams(ROW_BY_ROW["element-wise"], x[:1000])


@pytest.mark.gpu
@pytest.mark.parametrize("name", ROW_BY_ROW)
def test_chunks_give_what_the_cpu_does(x, name):
    got, wanted = (mf.fuse(ROW_BY_ROW[name], device=device)(x) for device in ("cuda", "cpu"))
    np.testing.assert_equal(got, wanted)


@pytest.mark.gpu
def test_an_array_may_be_both_streamed_and_whole(x):
    fn = mf.fuse(lambda x: x - x[-1], device="cuda")
    assert "in chunks" in str(fn.explain(x))
    assert_array_equal(fn(x), x - x[-1])


@pytest.mark.gpu
def test_strided_arrays_and_an_out_that_overlaps(x):
    fn = mf.fuse(lambda x: x + 1, device="cuda")
    out = np.zeros((32, ROWS), x.dtype).T
    assert_array_equal(fn(x[::-1], out=out), x[::-1] + 1)
    shared = x.copy()
    fn(shared[:-1], out=shared[1:])
    assert_array_equal(shared[1:], x[:-1] + 1)


@pytest.mark.gpu
def test_comparing_stacks_of_matrices():
    a = np.random.default_rng(0).random((3_000_001, 2, 2), np.float32)
    b = a.copy()
    differing = [0, 491_519, 491_520, 3_000_000]
    b[differing, 1, 0] += 1
    assert np.flatnonzero(~mf.matrices_close(a, b, device="cuda")).tolist() == differing
