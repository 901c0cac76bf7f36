"""Mistakes in calling from Python: each error says what is wrong, and the next call works."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import matfuse as mf

X = np.arange(6, dtype=np.float32).reshape(2, 3)
increment = mf.fuse(lambda x: x + 1)
both = mf.fuse(lambda x: (x, -x))


def traced(function):
    return lambda: mf.fuse(function)(X)


def into(out):
    return lambda: increment(X, out=out)


def endless_list():
    items = []
    items.append(items)
    return items


MISTAKES = [
    (lambda: mf.fuse(3), TypeError, "expected a function"),
    (lambda: mf.fuse(precision="fast"), ValueError, "one of 'auto', 'plain', but is 'fast'"),
    (lambda: mf.gram(X, device="gpu"), ValueError, "one of 'auto', 'cpu', 'cuda'"),
    (lambda: mf.abs(X.astype(np.longdouble)), TypeError, "unsupported dtype"),
    (lambda: mf.abs(X.astype(object)), TypeError, "unsupported dtype object"),
    (lambda: increment(np.ma.masked_less(X, 2)), TypeError, "masked"),
    (lambda: mf.abs(np.ones((1,) * 7)), ValueError, "up to 6 dimensions"),
    (lambda: increment(endless_list()), ValueError, "contain itself"),
    (lambda: increment(mf.ArraySpec((2,))), TypeError, "Pass it to `explain`"),
    (lambda: increment.explain(X, target="h100"), ValueError, "h100"),
    (lambda: mf.matrices_close(X, X, atol=-1.0), ValueError, "cannot be negative"),
    (lambda: mf.process_matrices(X, X, X, 2.5), TypeError, "num_iterations must be an int"),
    (lambda: mf.matmul(X, X), ValueError, "inner sizes differ"),
    (into(np.broadcast_to(np.float32(0), (2, 3))), ValueError, "read-only"),
    (into(as_strided(X.copy(), (2, 3), (8, 4))), ValueError, "overlapping strides"),
    (into(as_strided(np.zeros(6, np.float32), (2, 3), (4, 4))), ValueError, "share memory"),
    (into(np.zeros((2, 3), X.dtype.newbyteorder())), ValueError, "native byte order"),
    (into(np.zeros((3, 2), np.float32)), ValueError, "2x3.*3x2"),
    (into(np.zeros((2, 3))), TypeError, "float32.*float64"),
    (into(1.0), TypeError, "expected an array"),
    (into(mf.ArraySpec((2, 3))), TypeError, "cannot write"),
    (lambda: both(X, out=X.copy()), ValueError, "2 result"),
    (lambda: mf.fuse(lambda x: None)(X, out=X), TypeError, "must return an array"),
    (lambda: both(X, out=(X.copy(),) * 2), ValueError, "results 0 and 1 share memory"),
    (lambda: mf.add(X, "1"), TypeError, "got str"),
    (lambda: mf.add(X, b"1"), TypeError, "got bytes"),
    (lambda: mf.astype(X, "clongdouble"), TypeError, "unsupported dtype"),
    (traced(lambda x: mf.stencil(lambda u: u[0, 0] or 1, x, boundary="pad")), ValueError, "`if`"),
    (traced(lambda x: (x + 1).resize(6)), TypeError, "Use `np.resize`"),
    (traced(lambda x: np.errstate(all="raise")), TypeError, "cannot raise floating-point"),
    (traced(lambda x: x.astype(int) + 2**64), OverflowError, "64 bits"),
    (traced(lambda x: x[2]), IndexError, "2"),
    (traced(lambda x: x.sum(axis=2**40)), ValueError, "32 bits"),
    (traced(lambda x: mf.stencil(lambda u: u[0, 0], x, boundary="zero")), ValueError, "'pad'"),
    (traced(lambda x: mf.iterate(2, lambda s: s[0], (x, x))), TypeError, "like the state"),
    (traced(lambda x: mf.iterate(2, lambda s: 1 / 0, x)), ZeroDivisionError, "division"),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
    np.testing.assert_array_equal(increment(X), X + 1)


def test_outputs_may_interleave():
    out = np.zeros((2, 3, 2), np.float32)
    both(X, out=(out[..., 0], out[..., 1]))
    np.testing.assert_array_equal(out, np.stack([X, -X], axis=-1))


@pytest.mark.parametrize(
    "use",
    [
        lambda kept: kept + 1,
        lambda kept: kept.sum(),
        lambda kept: kept.reshape(6)[::2],
        lambda kept: mf.fuse(lambda x: x + kept)(X),
        increment,
        mf.tanh,
        np.tanh,
        np.asarray,
    ],
)
def test_a_stand_in_that_is_out_of_reach_goes_on_standing_for_its_array(use):
    (kept,) = mf.fuse(lambda x: iter([x * 2]))(X)
    assert isinstance(kept, mf.Expr)
    np.testing.assert_array_equal(use(kept), use(X * 2), strict=True)


@pytest.mark.gpu
def test_arrays_must_share_a_device():
    import cupy

    with pytest.raises(ValueError, match="one device"):
        mf.add(X, cupy.asarray(X))
    with pytest.raises(ValueError, match="cuda:0"):
        increment(X, out=cupy.asarray(X))
