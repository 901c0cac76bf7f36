"""Views, building functions, products and reductions: NumPy's shapes, dtypes and values.

Each case is an expression that both libraries can evaluate, as `xp`.
"""

import itertools
import warnings

import numpy as np
import pytest

import matfuse as mf

ARRAYS = {
    "s": np.array(7, np.int32),
    "v": np.array([3, -1, 4, 1, -5], np.int32),
    "m": np.arange(20, dtype=np.float32).reshape(4, 5) - 7,
    "t": (np.arange(60).reshape(3, 4, 5) * 37 % 101).astype(np.int8),
    "b": np.arange(20).reshape(4, 5) % 3 == 0,
    "e": np.zeros((0, 5), np.float32),
    "i": np.array([[2, 0], [-1, 1]], np.int16),
}

VIEWS = [
    "t.T", "t.mT", "s.T", "xp.permute_dims(t, (1, -1, 0))", "t[1]", "t[-1, ..., 2]", "t[..., None]",
    "t[None, 1:, ::-2, 3]", "t[::-1][1:][:, ::2].T[1]", "v[10:]", "v[:: 2**62]", "s[None, None]",
    "t.reshape(3, 2, 2, 5)", "t.reshape(-1)", "t.T.reshape(6, 10)",
    "t.reshape(-1).reshape(3, 4, 5)",
    "m[:, ::2].reshape(3, 1, 4)[1:]", "e.reshape(5, 0, 2)", "s.reshape(1, 1)",
    "xp.broadcast_to(v, (2, 3, 5))", "xp.broadcast_to(m[:, :1], (4, 3)).reshape(12)",
    "xp.broadcast_to(s, (0, 2))", "xp.flip(t)", "xp.flip(t, (0, -1))", "xp.flip(e)",
    "xp.diagonal(m)", "xp.diagonal(t, 1, 2, 0)", "xp.diagonal(m, -2)", "xp.diagonal(m, 9)",
]  # fmt: skip

BUILDING = [
    "xp.zeros((2, 3))", "xp.ones(3, dtype=np.uint8)", "xp.full((2, 2), 7)", "xp.full(2, True)",
    "xp.full((2, 5), v)", "xp.full(3, 2.7, dtype=np.int16)", "xp.zeros_like(t)", "xp.ones_like(b)",
    "xp.eye(3)", "xp.eye(3, 5, 1, dtype=np.int8)", "xp.eye(4, 2, -1, dtype=bool)", "xp.eye(2, k=9)",
    "xp.eye(0)", "xp.arange(5)", "xp.arange(9, -3, -4)", "xp.arange(3, 1)", "xp.arange(1, 2, 0.1)",
    "xp.arange(4, dtype=np.float32)", "xp.arange(-(2**63), 2**63 - 1, 2**62 + 1)[:1]", "xp.diag(v)",
    "xp.diag(v, 2)", "xp.diag(v, -1)", "xp.diag(m, 1)", "xp.diag(v[:0], 2)", "xp.tril(m)",
    "xp.triu(t, 1)", "xp.tril(m, -9)", "xp.triu(m, -9)", "xp.tril(v)", "xp.triu(xp.tril(b, 1), -1)",
    "xp.tril(e)", "xp.tril(m).T[1:, ::-1]",
]  # fmt: skip

JOINING = [
    "xp.pad(m, 1)", "xp.pad(t, ((0, 1), (2, 0), (1, 3)), constant_values=9)", "xp.pad(e, 2)",
    "xp.pad(m, (2, 7), 'edge')", "xp.pad(m, ((1, 4), (5, 0)), 'wrap')", "xp.pad(v, 13, 'wrap')",
    "xp.pad(xp.pad(m, 1)[::2], 2, constant_values=1)", "xp.pad(m[1:], ((1, 0), (0, 0)))",
    "xp.concat([m, e, t[0], m[:1]])", "xp.concat([t, t[..., :2], t], axis=-1)", "xp.concat([e, e])",
    "xp.concat([s, m, v], axis=None)", "xp.concat([v[k % 5 :] for k in range(37)])",
    "xp.stack([m, b, m * 2], axis=1)", "xp.stack([s, s + 1])", "xp.stack([v], axis=-1)",
    "xp.roll(v, 2)", "xp.roll(t, -7)", "xp.roll(t, (1, -6), (0, 2))", "xp.roll(m, 1, (0, 1))",
    "xp.roll(m, (1, 2), 1)", "xp.roll(e, 1, 0)", "xp.take(v, i)", "xp.take(t, i, axis=1)",
    "xp.take(m, i[0, 0], axis=-1)", "xp.take(t, i)", "xp.take(m, i[:0], axis=0)",
    "xp.take(m * 2, xp.arange(3, -1, -1), axis=0)",
]  # fmt: skip

PRODUCTS = [
    "v @ v", "m @ v", "v @ m.T", "t @ v", "v @ t.mT", "t @ m.T", "t[:, None] @ t.mT", "b @ b.T",
    "b[1] @ b[2]", "b @ v", "e @ v", "e.T @ e", "t[:0] @ m.T", "m[:, :1] @ m[:1]",
]  # fmt: skip

REDUCTIONS = [
    "xp.sum(t)", "xp.sum(b, axis=0)", "xp.sum(t.astype(np.uint8), axis=(2, 0), keepdims=True)",
    "xp.sum(t, axis=())", "xp.sum(s)", "xp.sum(e, axis=0)", "xp.sum(e, axis=1)", "xp.prod(e)",
    "xp.prod(t, axis=-1)", "xp.mean(t, axis=1)", "xp.mean(m)", "xp.mean(e, axis=0)", "xp.var(t)",
    "xp.var(m, axis=1, correction=1)", "xp.std(m, axis=0, keepdims=True)", "xp.max(t, axis=1)",
    "xp.var(m[:1], axis=0, correction=1)", "xp.max(e, axis=1)", "xp.min(b)", "xp.argmax(t)",
    "xp.argmin(t, axis=1, keepdims=True)", "xp.argmax(m[:1], axis=0)", "xp.all(m, axis=1)",
    "xp.any(t > 99, axis=(0, 1))", "xp.all(e)", "xp.any(e, axis=0)", "xp.cumulative_sum(v)",
    "xp.cumulative_sum(s)", "xp.cumulative_sum(b, axis=0, include_initial=True)",
    "xp.cumulative_prod(t, axis=1, include_initial=True)", "xp.cumulative_sum(e, axis=0)",
    "xp.cumulative_prod(e, axis=0, include_initial=True)",
]  # fmt: skip


def evaluate(expression, xp, arrays):
    return eval(expression, {"xp": xp, "np": np, **arrays})


def fused(*expressions):
    return mf.fuse(lambda arrays: tuple(evaluate(text, mf, arrays) for text in expressions))


def assert_as_numpy(expression, result):
    with warnings.catch_warnings(action="ignore"):
        expected = np.asarray(evaluate(expression, np, ARRAYS))
    if expected.dtype.kind == "f" and ("var" in expression or "std" in expression):
        tolerance = 8 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(result, expected, tolerance, err_msg=expression, strict=True)
    else:
        np.testing.assert_array_equal(result, expected, err_msg=expression, strict=True)


@pytest.mark.parametrize("expression", VIEWS + BUILDING + JOINING + PRODUCTS + REDUCTIONS)
def test_as_numpy(expression):
    assert_as_numpy(expression, *fused(expression)(ARRAYS))


@pytest.mark.parametrize("group", [VIEWS, BUILDING, JOINING, PRODUCTS, REDUCTIONS])
def test_many_results_of_one_function(backend, group):
    expressions = group[::3]
    arrays = {name: backend.array(array) for name, array in ARRAYS.items()}
    results = backend.numpy(fused(*expressions)(arrays))
    for expression, result in zip(expressions, results, strict=True):
        assert_as_numpy(expression, result)


@pytest.mark.parametrize("size", [0, 1, 4])
def test_every_slice(size):
    x = np.arange(size)
    bounds = [None, -6, -4, -1, 0, 1, 3, 4, 6]
    slices = [slice(*s) for s in itertools.product(bounds, bounds, [1, 2, 5, -1, -3])]
    results = mf.fuse(lambda x: tuple(x[s] for s in slices))(x)
    assert [r.tolist() for r in results] == [x[s].tolist() for s in slices]


def test_what_a_mask_or_a_slice_discards_is_gone():
    x = np.array([[1, np.nan], [2, 3]])
    lower, column = mf.fuse(lambda x: (mf.tril(x * 2), mf.pad(x[:, :1], 1).sum()))(x)
    assert lower.tolist() == [[2, 0], [4, 6]]
    assert column == 3


def test_variance_does_not_cancel():
    x = np.float32(1e4) + np.array([0, 1, 2, 3], np.float32)
    assert mf.var(x) == 1.25


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("m[4]", IndexError, "index: 4 is out of range for axis 0, whose size is 4"),
        ("m[0, 0, 0]", IndexError, "too many indices: got 3 for an array of shape 4x5"),
        ("m[..., ...]", IndexError, "only one ellipsis"),
        ("m[::0]", ValueError, "step cannot be (0|zero)"),
        ("xp.expand_dims(t, range(4))", ValueError, "at most 6 dimensions: this needs 7"),
        ("v.mT", ValueError, "mT: needs at least 2 dimensions: got 5"),
        ("xp.permute_dims(t, (0, 1))", ValueError, "every axis must be named once"),
        ("xp.permute_dims(m, (1, -1))", ValueError, "axis 1 is repeated"),
        ("m.reshape(3, -1)", ValueError, "4x5 has 20 elements, which do not make 3x-1"),
        ("m.reshape(-1, -1)", ValueError, "only one size may be -1"),
        ("e.reshape(0, -1)", ValueError, "reshape: the size cannot change"),
        ("xp.broadcast_to(m, (5,))", ValueError, "cannot broadcast 4x5 to 5"),
        ("xp.diagonal(v)", ValueError, "diagonal: needs at least 2 dimensions"),
        ("xp.zeros((2, -1))", ValueError, "zeros: sizes cannot be negative"),
        ("xp.ones((2**40, 2**40))", MemoryError, "would not fit in any memory"),
        ("xp.full(2, 300, dtype=np.int8)", ValueError, "full: 300 does not fit in int8"),
        ("xp.arange(0, 5, 0)", ValueError, "the step cannot be 0"),
        ("xp.arange(np.inf)", ValueError, "the length would be inf"),
        ("xp.diag(t)", ValueError, "diag: needs a vector or a matrix: got 3x4x5"),
        ("xp.tril(s)", ValueError, "tril: needs a matrix or a vector"),
        ("xp.pad(m, -1)", ValueError, "To crop, use a slice"),
        ("xp.pad(t, ((1, 1), (1, 1)))", ValueError, "one for each axis: got 2 for 3x4x5"),
        ("xp.pad(e, 1, 'edge')", ValueError, "axis 0 of 0x5 is empty"),
        ("xp.pad(v, 1, constant_values=np.nan)", ValueError, "nan does not fit in int32"),
        ("xp.concat([])", ValueError, "concat: needs at least one array"),
        ("xp.concat([m, m.T])", ValueError, "every axis but 0: got 4x5 and 5x4"),
        ("xp.concat([m, v])", ValueError, "every axis but 0: got 4x5 and 5"),
        ("xp.stack([m, e])", ValueError, "all shapes must be equal: got 4x5 and 0x5"),
        ("xp.roll(t, (1, 2), (0, 1, 2))", ValueError, "roll: needs one shift"),
        ("xp.take(v, m)", TypeError, "indices must be integers: got float32"),
        ("xp.take(v, np.array([0, 5]))", IndexError, "take: index 5 is out of range"),
        ("xp.take(v, xp.arange(-6, 0))", IndexError, "take: index -6 is out of range"),
        ("xp.take(e, i, axis=0)", IndexError, "take: axis 0 is empty"),
        ("m @ m", ValueError, "left is 4x5, right is 4x5. Did you mean to transpose the right"),
        ("m @ s", ValueError, "matmul: an operand cannot be a scalar"),
        ("t @ t[:2].mT", ValueError, "left is 3x4x5, right is 2x5x4, whose batches differ"),
        ("xp.sum(m, axis=2)", IndexError, "sum: axis 2 is out of range for 2 dimensions"),
        ("xp.std(m, axis=(0, -2))", ValueError, "std: axis 0 is repeated"),
        ("xp.max(e, axis=0)", ValueError, "max: a reduction of nothing has no result"),
        ("xp.argmin(e)", ValueError, "argmin: a reduction of nothing has no result"),
        ("xp.cumulative_sum(m)", ValueError, "cumulative_sum: needs an axis"),
    ],
)
def test_errors(expression, error, message):
    with pytest.raises(error, match=message):
        fused(expression)(ARRAYS)
