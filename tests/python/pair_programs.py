"""Programs over all pairs of two sets of rows. Each takes NumPy or matfuse, and then its arrays."""

import numpy as np
import scipy.special


def blank(*shapes, dtype="float32"):
    return [np.zeros(shape, dtype) for shape in shapes]


def normal(*shapes, dtype="float32"):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


def softmax(xp, s, axis=-1):
    p = xp.exp(s - xp.max(s, axis=axis, keepdims=True))
    return p / xp.sum(p, axis=axis, keepdims=True)


def logsumexp(xp, s, axis):
    return (scipy.special if xp is np else xp).logsumexp(s, axis=axis, keepdims=True)


def squares(xp, x, y):
    return xp.sum((x[..., :, None, :] - y[..., None, :, :]) ** 2, axis=-1)


def distances(xp, x, y):
    return xp.sum(x * x, axis=-1)[..., None] + xp.sum(y * y, axis=-1)[..., None, :] - 2 * x @ y.mT


def diagonals(xp, s):
    """j - i"""
    return xp.arange(s.shape[-1]) - xp.arange(s.shape[-2])[:, None]


def attention(xp, q, k, v):
    return softmax(xp, q @ k.mT / 4) @ v


def causal_attention(xp, q, k, v):
    s = q @ k.mT / 4
    return softmax(xp, xp.where(diagonals(xp, s) <= 0, s, -np.inf)) @ v


def regression(xp, x, y, v):
    weights = xp.exp(-squares(xp, x, y))
    return weights / xp.sum(weights, axis=1, keepdims=True) @ v


def in_halves(program, half):
    return lambda xp, *x: xp.astype(program(xp, *(xp.astype(a, half) for a in x)), "float32")


def bare_attention(is_causal, xp, q, k, v):
    """NumPy's `@` would make float32 of bfloat16."""
    s = xp.matmul(q, k.mT)
    if is_causal:
        s = xp.where(diagonals(xp, s) <= 0, s, -np.inf)
    return xp.matmul(softmax(xp, s), v)


def follow_the_nearest(xp, x, y, v, loop):
    s = x @ y.T
    links = xp.astype(s == xp.max(s, axis=1, keepdims=True), "float32")
    return loop(2, lambda v: links @ v, v)


def _normalised_last(xp, q, k, v):
    s = q @ k.mT
    p = xp.exp((s - xp.max(s, axis=-1, keepdims=True)) * 0.3)
    return p @ v / xp.sum(p, axis=-1, keepdims=True)


def _by_logsumexp(xp, q, k, v):
    s = q @ k.mT / 4
    return xp.exp(s - logsumexp(xp, s, -1)) @ v


def _from_the_nearest(xp, q, k, v):
    d = distances(xp, q, k)
    p = xp.exp2(-(d - xp.min(d, axis=-1, keepdims=True)) / 16)
    return p / xp.sum(p, axis=-1, keepdims=True) @ v


def _with_a_safe_shift(xp, q, k, v):
    s = q @ k.mT / 4
    top = xp.max(s, axis=-1, keepdims=True)
    p = xp.exp(s - xp.where(xp.isfinite(top), top, 0))
    return p * (1 / xp.sum(p, axis=-1, keepdims=True)) @ v


def _in_a_window(xp, q, k, v):
    s = q @ k.mT / 4
    return softmax(xp, xp.where((diagonals(xp, s) > -70) & (diagonals(xp, s) < 9), s, -np.inf)) @ v


# These take one pass over the pairs.
ATTENTIONS = {
    "plain": attention,
    "causal": causal_attention,
    "in a window": _in_a_window,
    "transposed": lambda xp, q, k, v: (v.mT @ softmax(xp, k @ q.mT / 4, axis=-2)).mT,
    "normalised last": _normalised_last,
    "by logsumexp": _by_logsumexp,
    "from the nearest": _from_the_nearest,
    "with a safe shift": _with_a_safe_shift,
    "linear": lambda xp, q, k, v: xp.tril(q @ k.mT) @ v,
}

SCORES = [
    lambda xp, x, y: x @ y.mT / 4,
    lambda xp, x, y: (y @ x.mT).mT * 0.2,
    lambda xp, x, y: -distances(xp, x, y) / 16,
    lambda xp, x, y: -squares(xp, x, y) / 16,
    lambda xp, x, y: -xp.sum(abs(x[..., :, None, :] - y[..., None, :, :]), axis=-1) / 8,
    lambda xp, x, y: -xp.max(abs(x[..., :, None, :] - y[..., None, :, :]), axis=-1),
    lambda xp, x, y: xp.tanh(x[..., :1] - y.mT[..., :1, :]) * 3,
    lambda xp, x, y: xp.tanh(x @ y.mT / 4) + (x * x) @ y.mT / 16,
]

MASKS = [
    lambda xp, s, bias: s,
    lambda xp, s, bias: s + bias,
    lambda xp, s, bias: xp.where(diagonals(xp, s) <= 3, s, -50),
    lambda xp, s, bias: xp.tril(s, 5) - abs(diagonals(xp, s)).astype(s.dtype) / 64,
]

READERS = [
    lambda xp, s, v: softmax(xp, s) @ v,
    lambda xp, s, v: xp.exp(s) @ v / xp.sum(xp.exp(s), axis=-1, keepdims=True),
    lambda xp, s, v: xp.triu(s, -2) @ v,
    lambda xp, s, v: logsumexp(xp, s, -1),
    lambda xp, s, v: logsumexp(xp, s, -2),
    lambda xp, s, v: xp.sum(softmax(xp, s) * s, axis=-1),
    lambda xp, s, v: xp.sum(softmax(xp, s) ** 2, axis=-2),
    lambda xp, s, v: xp.max(s, axis=-1) - xp.min(s, axis=-1),
    lambda xp, s, v: xp.var(s, axis=-1),
    lambda xp, s, v: xp.mean(s * s),
    lambda xp, s, v: xp.sum(s == xp.max(s, axis=-2, keepdims=True), axis=-2) > 0,
]


def random_pairs(seed):
    """A program that gives a tuple, and its arrays."""
    rng = np.random.default_rng(seed)
    score, mask = SCORES[rng.integers(len(SCORES))], MASKS[rng.integers(len(MASKS))]
    readers = [READERS[i] for i in rng.choice(len(READERS), rng.integers(1, 4), replace=False)]
    depth = rng.choice([1, 3, 9, 16, 37, 64, 70])
    n, m = depth + rng.integers(8, 150, 2)
    batch = [(), (), (3,), (2, 2)][rng.integers(4)]
    shared = (*batch[:-1], 1) if batch and rng.random() < 0.4 else batch
    width = rng.choice([1, 3, 8, 9, 33, 64, 100, 150])
    dtype = "float64" if rng.random() < 0.25 else "float32"
    shapes = (*batch, n, depth), (*shared, m, depth), (*shared, m, width), (n, m)
    arrays = [rng.standard_normal(shape).astype(dtype, rng.choice(["C", "F"])) for shape in shapes]

    def program(xp, x, y, v, bias):
        s = mask(xp, score(xp, x, y), bias)
        return tuple(reader(xp, s, v) for reader in readers)

    return program, arrays
