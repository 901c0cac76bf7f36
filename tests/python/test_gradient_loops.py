"""Gradients of loops, and the memory that gradients take."""

import numpy as np
import pytest

import matfuse as mf
from slopes import assert_has_slopes
from support import Backend, without_portable

Spec = mf.ArraySpec


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) / 2 for shape in shapes]


def network(h, w, b, inputs):
    def step(h, x):
        h = np.tanh(h @ w + b + x)
        return h, h.sum(0)

    return mf.iterate(6, step, h, over=inputs, collect=True)[1]


def history(start, rate):
    rows = np.zeros((9, 3))
    rows[0] = start
    for t in range(1, 9):
        rows[t] = np.sin(rows[t - 1]) * rate + t * 0.1
    return rows


def filling(x):
    """In columns, and then in windows that overlap."""
    columns, line = np.zeros((2, 6)), np.zeros(8)
    for t in range(6):
        columns[:, t] = np.sin(x + columns.sum())
        line[t : t + 2] = columns[:, t] * x
    return columns * line[1:-1]


def leapfrog(x, v, stiffness):
    for _ in range(7):
        x, v = x + 0.2 * v, v - 0.2 * stiffness * np.sin(x)
    return x


def heat(u, rate):
    u = u.copy()
    for _ in range(5):
        u[1:-1] += rate * (u[:-2] - 2 * u[1:-1] + u[2:])
    return u


def nested(x, rows):
    for row in rows:
        for k in range(5):
            x = np.cos(x * row[k])
    return x


def total(w, rows):
    loss = 0.0
    for row in rows[1:]:
        loss = loss + np.tanh(row @ w)
    return loss


def settling(x, rows):
    step = lambda s, row: ((np.cos(s[0] * row) * x, s[1] + 1), s[0])
    (last, _), seen = mf.iterate(
        8, step, (x, 0), over=rows, until=lambda s: s[1] >= 5, collect=True
    )
    return last + seen


CASES = {
    network: [(2, 5), (5, 5), (5,), (7, 2, 5)],
    history: [(3,), ()],
    filling: [(2,)],
    leapfrog: [(3,), (3,), (3,)],
    heat: [(6,), ()],
    nested: [(2,), (6, 5)],
    total: [(3,), (8, 3)],
    settling: [(3,), (8, 3)],
}


@without_portable
@pytest.mark.parametrize("function", CASES)
def test_first_and_second_derivatives(backend, function):
    assert_has_slopes(backend, function, *normal(*CASES[function]), order=2)


def drift(x, pushes, n, stop=None):
    step = lambda s, push: (s[0] + 0.01 * np.sin(s[0]) * push, s[1] + 1)
    until = None if stop is None else lambda s: s[1] >= stop
    return mf.iterate(n, step, (x, 0), over=pushes, until=until)[0].sum()


@without_portable
@pytest.mark.parametrize(("n", "stop"), [(96, None), (101, None), (101, 70), (101, 0), (101, 200)])
def test_checkpoints(backend, n, stop):
    """The state is so large that the tape holds 32 steps."""
    x, pushes = normal((1 << 14,), (n,))
    steps, states = n if stop is None else min(n, stop), [x]
    for push in pushes[:steps]:
        states.append(states[-1] + 0.01 * np.sin(states[-1]) * push)
    dx, dpushes = np.ones_like(x), np.zeros(n)
    for t in reversed(range(steps)):
        dpushes[t] = 0.01 * dx @ np.sin(states[t])
        dx = dx * (1 + 0.01 * np.cos(states[t]) * pushes[t])

    found = backend.numpy(mf.grad(drift, (0, 1))(*map(backend.array, (x, pushes)), n, stop))
    np.testing.assert_allclose(found[0], dx, rtol=1e-12)
    np.testing.assert_allclose(found[1], dpushes, atol=1e-12)


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
@pytest.mark.parametrize("stop", [None, 5])
def test_memory_grows_as_the_root_of_the_length(target, stop):
    state = 4 << 20
    for n in (10_000, 1_000_003):
        plan = mf.grad(drift).explain(Spec((state // 4,)), Spec((n,)), n, stop, target=target)
        assert 1.9 * n**0.5 < plan.workspace_bytes / state < 2.2 * n**0.5


def test_a_history_is_not_kept_for_each_step():
    def loss(start):
        rows = mf.zeros((4000, 1000), "float32")
        rows[0] = start
        for t in range(1, 4000):
            rows[t] = np.sin(rows[t - 1])
        return (rows * rows).sum()

    plan, size = mf.grad(loss).explain(Spec((1000,)), target="cpu"), 4 * 4000 * 1000
    assert plan.workspace_bytes < 5 * size
    assert sum(step.bytes for step in plan.steps) < 50 * size


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_the_pairs_of_a_kernel_sum_are_not_stored(target):
    def loss(x, y, v):
        squared = ((x[:, None] - y[None]) ** 2).sum(-1)
        return ((np.exp(-squared) @ v) ** 2).sum()

    n = 8192
    plan = mf.grad(loss, (0, 1, 2)).explain(Spec((n, 3)), Spec((n, 3)), Spec((n,)), target=target)
    assert plan.workspace_bytes < n * n / 8


def scaling(x, y, steps=6):
    """Sinkhorn's iterations, whose pairs are made before the loop."""
    kernel = np.exp(2 * x @ y.T - (x * x).sum(1)[:, None] - (y * y).sum(1))
    b = np.ones_like(y[:, 0])
    for _ in range(steps):
        b = 1 / (1 / (kernel @ b) @ kernel)
    return b


def shifting(x, y, steps=6):
    """The same with logarithms."""
    costs = ((x[:, None] - y) ** 2).sum(-1) + x @ y.T
    g = np.zeros_like(y[:, 0])
    for _ in range(steps):
        g = -mf.logsumexp(-mf.logsumexp(g - costs, 1)[:, None] - costs, 0)
    return g


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
@pytest.mark.parametrize("function", [scaling, shifting])
def test_a_loop_totals_no_cotangent_for_each_pair(function, target):
    n, gradient = 1 << 16, mf.grad(lambda x, y: function(x, y, 100).sum(), (0, 1))
    assert gradient.explain(Spec((n, 3)), Spec((n, 3)), target=target).workspace_bytes < n * n / 8


@pytest.mark.parametrize("function", [scaling, shifting])
def test_each_step_goes_back_through_the_pairs(function, monkeypatch):
    monkeypatch.setenv("MATFUSE_PAIRS", "always")
    assert_has_slopes(Backend("cpu"), function, *normal((120, 2), (90, 2)), order=2)


def large_steps(h, w, bias, steps):
    for _ in range(steps):
        h = np.tanh(h @ w + bias)
    return h.sum()


def test_steps_of_large_products_need_no_tape():
    square = Spec((1000, 1000))
    gradient = mf.grad(large_steps, (0, 1))
    plan = gradient.explain(square, square, Spec((1000,)), 20, target="sm_90")
    kinds = [step.kind for step in plan.steps for _ in range(step.repeats)]
    assert kinds.count("matmul") == 60 and "update" not in kinds
    assert len({source for step in plan.steps for source in step.sources}) <= 16


@pytest.mark.heavy
def test_steps_of_large_products(backend):
    h, w, bias = normal((1100, 512), (512, 512), (512,))
    w /= 16
    states = [h]
    for _ in range(5):
        states.append(np.tanh(states[-1] @ w + bias))
    expected = [np.ones_like(h), np.zeros_like(w), np.zeros_like(bias)]
    for t in reversed(range(5)):
        slope = expected[0] * (1 - states[t + 1] ** 2)
        expected[0] = slope @ w.T
        expected[1] += states[t].T @ slope
        expected[2] += slope.sum(0)
    found = mf.grad(large_steps, (0, 1, 2))(*map(backend.array, (h, w, bias)), 5)
    for ours, theirs in zip(backend.numpy(found), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_a_network_takes_the_products_that_one_would_write():
    def loss(weights, x):
        for w in weights:
            x = np.tanh(x @ w)
        return x.sum()

    plan = mf.grad(loss).explain([Spec((256, 256))] * 3, Spec((8, 64, 256)), target="cpu")
    assert plan.flops == pytest.approx((3 + 3 + 2) * 2 * 512 * 256 * 256, rel=0.05)
    assert plan.workspace_bytes < 8 * 4 * 512 * 256


@without_portable
def test_steps_that_run_again_draw_the_same_numbers(backend):
    def grown(x, rng):
        for _ in range(9):
            x = x * (2 + rng.standard_normal(x.shape))
        return x.sum(), x

    ones, rng = backend.array(np.ones(4)), mf.random.default_rng(0)
    gradient = mf.grad(grown, has_aux=True)
    (first, x), (second, _) = (backend.numpy(gradient(ones, rng)) for _ in range(2))
    np.testing.assert_allclose(first, x, rtol=1e-13)
    assert (first != second).all()
