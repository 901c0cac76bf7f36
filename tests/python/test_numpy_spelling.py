"""A function written for NumPy needs only the decorator."""

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import mixed, same, whole

SPELLINGS = """
    np.tanh(x) + np.absolute(x) ** 2 - np.power(x, 3)
    np.maximum(x, 0) @ np.ones((4, 2))
    np.ones((2, 3)) @ x + np.float64(2) * x[:2]
    np.invert(np.left_shift(x.astype(np.int32), 2)) >> 1
    np.where(x > 0, +x, np.zeros_like(x)) + np.full_like(x, 2)
    np.clip(x, -1, 2) + np.clip(x, min=0) + x.clip(None, 1)
    np.sum(x, axis=0, keepdims=True) + x.mean(1)[:, None] + np.amax(x) - x.min()
    np.sum(x > 0, dtype=np.int8) + np.count_nonzero(x, axis=0)
    x.var(ddof=1) + np.std(x, axis=0) + np.linalg.norm(x, axis=0)
    x.argmax() + np.argmin(x, axis=1)
    np.cumsum(x) + x.cumprod(axis=1).ravel()
    np.add.reduce(x) + np.maximum.reduce(x, axis=None) + np.multiply.accumulate(x)
    np.subtract.outer(x[0], x[:, 0]) + np.outer(x[1], x[:, 1])
    np.dot(x, x.T).trace() + x.dot(x[0]) + np.dot(2, x[:, 0])
    np.concatenate([x, np.vstack([x[0], x]), np.hstack([x[:, :1], x[:, 1:]])])
    np.stack([x, x], axis=-1).transpose(2, 0, 1).reshape(2, -1).swapaxes(0, 1)
    np.moveaxis(np.expand_dims(x, (0, 2)), [0, 1], [-1, 0]).squeeze()
    np.transpose(x) + x.transpose() + x.mT + np.reshape(x, (4, 3))
    np.pad(x, 1) + np.pad(x, ((2, 0), (1, 1)), mode="edge") + np.pad(x, (0, 2), "wrap")
    np.diff(x, 2) + np.roll(np.flip(x, 0), 1, axis=1)[:, ::2]
    np.tril(x) @ np.diag(x[0]) + np.take(x, [0, 2, -1], axis=0) + x[[2, 1, 0]]
    np.allclose(x, x + 1e-12) & np.isclose(x, 1).any()
    sum(row for row in x) * len(x) * x.size * np.ndim(x) * np.shape(x)[1]
    x.__array_namespace__().tanh(x * x.__array_namespace__().pi)
"""


@pytest.mark.parametrize("spelling", [line.strip() for line in SPELLINGS.strip().splitlines()])
def test_numpy_spelling(spelling):
    function = eval(f"lambda x: {spelling}")
    x = np.arange(12.0).reshape(3, 4) / 2 - 2
    np.testing.assert_allclose(mf.fuse(function)(x), function(x), rtol=1e-13, strict=True)


@whole(mixed(3, 4, dtype="float32"), mixed(5, dtype="int8"), gpu=False, tolerance=1e-7)
def test_conveniences(x, n):
    np.array_split(x, 3, axis=1)[1][0] = 7
    np.hsplit(x, [1])[0][1] = np.vsplit(x, 3)[2][0, 3]
    return (
        np.fabs(x) + np.fix(x / 2),
        np.float_power(x, n[0] % 3),
        np.diagflat(x[:2, :2], 1),
        np.ediff1d(x),
        np.block([[x, x[:, :1]], [x[0], x[0, 0]]]),
        [np.delete(x, -1), np.delete(x, 0, 1), np.delete(n, 4)],
        [np.insert(x, 3, 0.5, 0), np.insert(x, -1, n[0]), np.insert(x[0], 0, 2)],
        np.unravel_index(x.argmax(), x.shape) + np.unravel_index(n % 6, (1, 2, 3)),
        [np.r_[0, x[0], x[1, 1]], np.r_[n, 0.5], np.r_[n, 1], np.r_[x, x], np.r_[n, x[0]]],
        [np.c_[x, x[:, 0]], np.c_[np.ones(5), n], np.c_[n[0], 2]],
    )


@same(mixed(3, 4), mixed(5, dtype="int8"), gpu=False)
def test_unusual_forms_of_conveniences(x, n):
    return (
        [
            np.fabs(n).astype(float),
            np.ediff1d(n, to_end=n[0]),
            np.block([x, x]),
            np.block([[n, 1.5]]),
        ],
        [np.delete(x, [0, 2], 1), np.insert(n, 1, 2.5), np.insert(x, 1, x[0], 0)],
        [np.r_["1", x, x], np.r_[n, 1:4], np.c_[n, [1, 2, 3, 4, 5]], np.r_[1:3, 7]],
    )


@same(np.array([5, 6]), gpu=False, raises=ValueError)
def test_a_position_beyond_a_shape_is_refused(flat):
    return np.unravel_index(flat, (2, 3))
