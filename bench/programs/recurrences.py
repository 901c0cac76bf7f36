"""More loops over independent items. They are not among the whole programs whose mean is quoted."""

import numpy as np

from bench.frameworks import Array
from bench.programs.program import Arrays, Loop, Namespace, Program, Source


def driven_systems(source: Source) -> Arrays:
    count, n = source.size(20_000), 32
    model = source.normal(n, n) * (0.9 / n**0.5), source.normal(n, 4), source.normal(2, n)
    return source.normal(200, count, 4), source.normal(count, n), *model


def state_space(xp: Namespace, loop: Loop, inputs: Array, x: Array, *model: Array) -> Array:
    """The energy in the outputs of a linear system of 32 states, for each run of inputs."""
    a, b, c = model

    def step(state: Arrays, u: Array) -> Arrays:
        x = state[0] @ a.T + u @ b.T
        y = x @ c.T
        return x, state[1] + xp.sum(y * y, axis=1)

    return loop(inputs.shape[0], step, (x, xp.zeros_like(x[:, 0])), over=inputs)[1]


def channels(source: Source) -> Arrays:
    count, n = source.size(32_768), 64
    decays = source.uniform(count, n, low=0.5, high=0.99)
    return source.normal(256, count), decays, source.normal(count, n), source.normal(n)


def modes(xp: Namespace, loop: Loop, inputs: Array, a: Array, b: Array, c: Array) -> Array:
    """A diagonal state-space layer, in which each channel has 64 modes of its own."""

    def step(state: Arrays, u: Array) -> Arrays:
        h = a * state[0] + b * u[:, None]
        return h, state[1] + xp.tanh(xp.sum(h * c, axis=-1))

    start = xp.zeros_like(a), xp.zeros_like(a[:, 0])
    return loop(inputs.shape[0], step, start, over=inputs)[1]


def sequences(source: Source) -> Arrays:
    count, n = source.size(10_000), 32
    return source.uniform(100, count, n, low=0.1), source.uniform(n, n), source.uniform(count, n)


def forward(xp: Namespace, loop: Loop, emissions: Array, moves: Array, belief: Array) -> Array:
    """Log-likelihoods under a hidden Markov model."""

    def step(state: Arrays, emission: Array) -> Arrays:
        joint = (state[0] @ moves) * emission
        evidence = xp.sum(joint, axis=1, keepdims=True)
        return joint / evidence, state[1] + xp.log(evidence)

    start = belief, xp.zeros_like(belief[:, :1])
    return loop(emissions.shape[0], step, start, over=emissions)[1]


def viterbi(xp: Namespace, loop: Loop, emissions: Array, moves: Array, scores: Array) -> Array:
    """The score of each sequence's best path: a max-plus recurrence."""

    def step(scores: Array, emission: Array) -> Array:
        return xp.max(scores[:, :, None] + moves, axis=1) + emission

    return xp.max(loop(emissions.shape[0], step, scores, over=emissions), axis=1)


def deformations(source: Source) -> Arrays:
    return (source.given(np.eye(3)) + 0.1 * source.normal(source.size(4_000_000), 3, 3),)


def polar(xp: Namespace, loop: Loop, a: Array) -> Array:
    """The nearest rotation to each 3x3 matrix, by Newton and Schulz's iteration."""
    x = a / xp.sqrt(xp.sum(a * a, axis=(1, 2), keepdims=True))
    return loop(12, lambda x: 1.5 * x - 0.5 * x @ xp.permute_dims(x, (0, 2, 1)) @ x, x)


def stretch(xp: Namespace, loop: Loop, a: Array) -> Array:
    """Its largest singular value, squared, by power iteration with no product operator."""
    square = xp.sum(a[:, :, :, None] * a[:, :, None, :], axis=1)

    def step(v: Array) -> Array:
        w = xp.sum(square * v[:, None, :], axis=-1)
        return w / xp.sqrt(xp.sum(w * w, axis=-1, keepdims=True))

    v = loop(20, step, xp.ones_like(a[:, 0]))
    return xp.sum(v[:, :, None] * square * v[:, None, :], axis=(1, 2))


RECURRENCES = {
    "state-space": Program(state_space, driven_systems),
    "modes": Program(modes, channels),
    "forward": Program(forward, sequences),
    "viterbi": Program(viterbi, sequences),
    "polar": Program(polar, deformations),
    "stretch": Program(stretch, deformations),
}
