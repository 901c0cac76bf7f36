"""A score for every pair of two sets of rows, which is then folded or multiplied."""

from functools import partial

import numpy as np

from bench.frameworks import Array
from bench.programs.program import Arrays, Loop, Namespace, Program, Source


def softmax(xp: Namespace, s: Array) -> Array:
    p = xp.exp(s - xp.max(s, axis=-1, keepdims=True))
    return p / xp.sum(p, axis=-1, keepdims=True)


def heads(batch: int, count: int, length: int, depth: int, source: Source) -> Arrays:
    return tuple(source.normal(batch, count, source.size(length, 2), depth) for _ in range(3))


def attention(xp: Namespace, _: Loop, q: Array, k: Array, v: Array) -> Array:
    return softmax(xp, q @ xp.permute_dims(k, (0, 1, 3, 2)) * q.shape[-1] ** -0.5) @ v


def distances(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.sum(x * x, axis=1)[:, None] + xp.sum(y * y, axis=1)[None, :] - 2 * (x @ y.T)


def weighted_points(source: Source) -> Arrays:
    n = source.size(16_000, 2)
    return source.normal(n, 64), source.normal(n, 64), source.normal(n, 8)


def kernel_product(xp: Namespace, _: Loop, x: Array, y: Array, v: Array) -> Array:
    return xp.exp(-distances(xp, x, y) / 128) @ v


def queries(source: Source) -> Arrays:
    return source.normal(source.size(200_000), 128), source.normal(1024, 128)


def nearest(xp: Namespace, _: Loop, x: Array, y: Array) -> Array:
    return xp.min(distances(xp, x, y), axis=1)


def vocabulary(source: Source) -> Arrays:
    tokens, words = source.size(4096, 2), source.size(50_257, 2)
    return source.normal(tokens, 768), source.normal(768, words) / 28


def log_sum_exp(xp: Namespace, _: Loop, x: Array, w: Array) -> Array:
    s = x @ w
    top = xp.max(s, axis=1, keepdims=True)
    return top[:, 0] + xp.log(xp.sum(xp.exp(s - top), axis=1))


def bodies(source: Source) -> Arrays:
    n = source.size(8192, 2)
    return source.normal(n, 3), 0.1 * source.normal(n, 3), source.uniform(n, low=0.5, high=1.5) / n


def nbody(xp: Namespace, loop: Loop, position: Array, velocity: Array, mass: Array) -> Array:
    def step(state: Arrays) -> Arrays:
        position, velocity = state
        d = position[None, :, :] - position[:, None, :]
        inverse = (xp.sum(d * d, axis=2) + 0.01) ** -1.5
        velocity = velocity + 0.01 * xp.sum(d * (inverse * mass[None, :])[:, :, None], axis=1)
        return position + 0.01 * velocity, velocity

    return loop(5, step, (position, velocity))[1]


def counts(source: Source) -> Arrays:
    n, m = source.size(16_384, 2, least=64), source.size(4096, 2, least=64)
    factor = partial(source.uniform, low=0.01, high=0.3)
    return source.uniform(n, m, low=0.01), factor(n, 32), factor(32, m)


def nmf(xp: Namespace, loop: Loop, v: Array, w: Array, h: Array) -> Array:
    """Multiplicative updates for the Kullback-Leibler loss, as in topic models and audio."""

    def step(state: Arrays) -> Arrays:
        w, h = state
        h = h * (w.T @ (v / (w @ h + 1e-9))) / xp.sum(w, axis=0)[:, None]
        return w * ((v / (w @ h + 1e-9)) @ h.T) / xp.sum(h, axis=1)[None, :], h

    return loop(8, step, (w, h))[0]


def blobs(source: Source) -> Arrays:
    n, k, d = source.size(500_000, least=1024), 256, 64
    centres = 1.5 * source.normal(k, d)
    points = centres[source.xp.arange(n) % k] + source.normal(n, d)
    return points, centres + 0.3 * source.normal(k, d), source.xp.arange(k)


def kmeans(xp: Namespace, loop: Loop, x: Array, centres: Array, ids: Array) -> Array:
    """Lloyd's algorithm, with a one-hot product for the scatter."""

    def step(c: Array) -> Array:
        d = xp.sum(x * x, axis=1)[:, None] - 2 * (x @ c.T) + xp.sum(c * c, axis=1)[None, :]
        hot = xp.astype(xp.argmin(d, axis=1)[:, None] == ids[None, :], x.dtype)
        return hot.T @ x / xp.maximum(xp.sum(hot, axis=0), 1.0)[:, None]

    return loop(10, step, centres)


def layer(source: Source) -> Arrays:
    b, t, d = source.size(8, least=2), source.size(1024, 2), 64 * source.size(12, 2, least=2)
    shapes = (d, 3 * d), (d, d), (d, 4 * d), (4 * d, d)
    weights = [source.normal(n, m) / n**0.5 for n, m in shapes]
    mask = source.given(np.triu(np.full((t, t), -1e9), 1))
    return source.normal(b, t, d), *weights, source.uniform(2, d, low=0.5, high=1.5), mask


def transformer_block(xp: Namespace, _: Loop, x: Array, *parameters: Array) -> Array:
    """One GPT-2 block: layer norm, causal attention with heads of 64, and a GELU network."""
    wqkv, wo, w1, w2, gain, mask = parameters
    b, t, d = x.shape

    def norm(x: Array, g: Array) -> Array:
        c = x - xp.mean(x, axis=-1, keepdims=True)
        return g * c / xp.sqrt(xp.mean(c * c, axis=-1, keepdims=True) + 1e-5)

    def by_head(x: Array) -> Array:
        return xp.permute_dims(xp.reshape(x, (b, t, d // 64, 64)), (0, 2, 1, 3))

    qkv = norm(x, gain[0]) @ wqkv
    q, k, v = (by_head(qkv[..., i * d : (i + 1) * d]) for i in range(3))
    mixed = softmax(xp, q @ xp.permute_dims(k, (0, 1, 3, 2)) / 8 + mask) @ v
    x = x + xp.reshape(xp.permute_dims(mixed, (0, 2, 1, 3)), (b, t, d)) @ wo
    h = norm(x, gain[1]) @ w1
    return x + (0.5 * h * (1 + xp.tanh(0.7978845608 * (h + 0.044715 * h**3)))) @ w2


PROGRAMS = {
    "attention/64": Program(attention, partial(heads, 4, 12, 2048, 64)),
    "attention/128": Program(attention, partial(heads, 1, 8, 4096, 128)),
    "kernel-product": Program(kernel_product, weighted_points),
    "nearest": Program(nearest, queries),
    "log-sum-exp": Program(log_sum_exp, vocabulary),
    "nbody": Program(nbody, bodies),
    "nmf-kl": Program(nmf, counts),
    "kmeans": Program(kmeans, blobs),
    "transformer-block": Program(transformer_block, layer),
}
