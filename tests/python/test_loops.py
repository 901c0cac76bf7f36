"""`iterate`, and what it shares with `scan`, `stencil` and `sweep`: a function that is traced."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf


def run(backend, fn, *arrays):
    return backend.numpy(mf.fuse(fn)(*map(backend.array, arrays)))


@pytest.mark.parametrize("n", [0, 1, 2, 7])
def test_a_tuple_state_is_replaced_all_at_once(backend, n):
    a, b = np.arange(5), np.ones(5, np.int64)
    result = run(backend, lambda a, b: mf.iterate(n, lambda s: (s[1], s[0] + s[1]), (a, b)), a, b)
    for _ in range(n):
        a, b = b, a + b
    assert_array_equal(result, (a, b))


@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_body_may_move_elements(backend, n):
    x = np.arange(9).reshape(3, 3)
    step = lambda x: np.roll(x.T, 1, 0) - x[::-1]
    result = run(backend, lambda x: mf.iterate(n, step, x), x)
    for _ in range(n):
        x = step(x)
    assert_array_equal(result, x)


@pytest.mark.parametrize("n", [0, 3, 6])
def test_over(backend, n):
    rng = np.random.default_rng(0)
    xs, w = rng.integers(-3, 4, (4, 6)).T[::-1], rng.integers(-2, 3, (4, 4))
    fn = lambda xs, w: mf.iterate(n, lambda h, x: w @ h + x, mf.zeros_like(xs[0]), over=xs)
    h = np.zeros(4, np.int64)
    for x in xs[:n]:
        h = w @ h + x
    assert_array_equal(run(backend, fn, xs, w), h)


def test_nested_loops(backend):
    xs = np.arange(24).reshape(2, 3, 4)

    def fn(xs):
        inner = lambda total, rows: mf.iterate(
            3, lambda t, row: 2 * t + row - total, total, over=rows
        )
        return mf.iterate(2, inner, xs[0, 0], over=xs)

    total = xs[0, 0]
    for rows in xs:
        t = total
        for row in rows:
            t = 2 * t + row - total
        total = t
    assert_array_equal(run(backend, fn, xs), total)


@pytest.mark.parametrize(("start", "steps"), [(100, 0), (50, 1), (1, 7), (0, 20)])
def test_until_is_tested_before_each_step(backend, start, steps):
    def fn(x):
        step = lambda s: (s[0] * 2, s[1] + 1)
        return mf.iterate(20, step, (x, 0), until=lambda s: s[0].max() >= 100)

    x = np.array([0, start], np.int32)
    result, count = run(backend, fn, x)
    assert count == steps
    assert_array_equal(result, x * 2**steps)


def test_until_is_not_tested_after_the_last_step(backend):
    def first_negative(x):
        return mf.iterate(len(x), lambda i: i + 1, 0, until=lambda i: mf.take(x, i) < 0)

    assert run(backend, first_negative, np.array([3, 1, -4, 1])) == 2
    assert run(backend, first_negative, np.array([3, 1, 4, 1])) == 4


def test_until_updates_a_copy_of_what_the_step_needs(backend):
    def is_done(x):
        others = (x * 2 + 1) % 11
        others[::2] = x[0]
        return others.sum() < 0

    def fn(x):
        return mf.iterate(3, lambda x: (x * 2 + 1) % 11, x, until=is_done)

    x = np.arange(64.0)
    assert_array_equal(run(backend, fn, x), (x * 8 + 7) % 11)


def test_a_state_that_is_an_updated_copy_of_another(backend):
    def fn(u, v, total):
        for t in range(7):
            w = np.where(True, u, np.exp(np.sin(u)) ** 1.3 + np.tanh(np.cos(u)))
            total = total + w[::-1].sum(0) + w.max(1) + (w @ w)[0] + (w.T @ w).sum(1)
            w[t] = 1
            u, v = (u + v + w[::-1]) % 11, w
        return u, v, total

    arrays = list(np.random.default_rng(0).integers(0, 11, (3, 300, 300)).astype("float64"))
    for result, expected in zip(run(backend, fn, *arrays), fn(*arrays), strict=True):
        assert_array_equal(result, expected)


def test_until_with_over(backend):
    xs = np.arange(1.0, 11.0)
    fn = lambda xs: mf.iterate(10, lambda s, x: s + x, 0.0, over=xs, until=lambda s: s > 12)
    assert run(backend, fn, xs) == 1 + 2 + 3 + 4 + 5


@pytest.mark.parametrize("n", [0, 3])
def test_a_weak_state_takes_the_bodys_type(n):
    def fn(x):
        step = lambda s: (s[0] + x, s[1] + s[0].sum(), s[2] + 0.5, s[3] + 1)
        return mf.iterate(n, step, (mf.zeros(4), 0, 0, 0))

    results = mf.fuse(fn)(np.ones(4, np.float32))
    assert [r.dtype for r in results] == [np.float32, np.float32, np.float64, np.int64]
    assert [r.max() for r in results] == [n, 2 * n * (n - 1), n / 2, n]


def test_a_counter_leaves_float32_alone():
    fn = lambda x: mf.iterate(4, lambda s: (s[0] + x * s[1], s[1] + 1), (x, 0))[0]
    assert_array_equal(mf.fuse(fn)(np.ones(2, np.float32)), np.float32([7, 7]), strict=True)


def test_a_next_value_broadcasts():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    first, second = mf.iterate(2, lambda s: (s[0].sum(0), 1), (x, x))
    assert_array_equal(first, np.tile(2 * x.sum(0), (2, 1)), strict=True)
    assert_array_equal(second, np.ones_like(x), strict=True)


def test_conjugate_gradients(backend):
    rng = np.random.default_rng(1)
    root = rng.normal(size=(60, 40))
    a, b = root.T @ root + np.eye(40), rng.normal(size=40)

    def solve(a, b):
        def step(state):
            x, r, p, norm, count = state
            ap = a @ p
            alpha = norm / (p @ ap)
            r = r - alpha * ap
            return x + alpha * p, r, r + (r @ r) / norm * p, r @ r, count + 1

        start = (mf.zeros(40), b, b, b @ b, 0)
        x, *_, count = mf.iterate(1000, step, start, until=lambda state: state[3] < 1e-24)
        return x, count

    x, count = run(backend, solve, a, b)
    assert_allclose(x, np.linalg.solve(a, b), atol=1e-11)
    assert 10 < count < 100


def test_k_means(backend):
    rng = np.random.default_rng(2)
    points = np.concat([rng.normal(centre, 1, (50, 2)) for centre in (0, 4, 8)])

    def step(points, centres):
        nearest = np.argmin(((points[:, None] - centres) ** 2).sum(-1), axis=1)
        members = np.stack([nearest == cluster for cluster in range(3)])
        return members @ points / members.sum(1, keepdims=True)

    def fit(points):
        body = lambda s: (step(points, s[0]), s[0])
        start = (points[:3], points[:3] + 1)
        return mf.iterate(100, body, start, until=lambda s: (s[0] == s[1]).all())[0]

    centres = points[:3]
    for _ in range(100):
        centres = step(points, centres)
    assert_allclose(run(backend, fit, points), centres, atol=1e-12)


def test_jacobi_with_a_source_term(backend):
    source = np.random.default_rng(3).random((12, 17)).astype(np.float32)

    def solve(source):
        rule = lambda u: 0.25 * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] + source)
        step = lambda s: (mf.stencil(rule, s[0], boundary="keep"), s[0])
        start = (mf.zeros(source.shape), mf.ones(source.shape))
        return mf.iterate(5000, step, start, until=lambda s: abs(s[0] - s[1]).max() < 1e-3)[0]

    u, before = np.zeros_like(source), np.ones_like(source)
    while abs(u - before).max() >= 1e-3:
        u, before = u.copy(), u
        u[1:-1, 1:-1] = 0.25 * (
            u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + source[1:-1, 1:-1]
        )
    assert_array_equal(run(backend, solve, source), u, strict=True)


@pytest.mark.parametrize("boundary", ["pad", "edge", "wrap", "keep", "clear"])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (2, 9), (3, 4), (6, 7)])
def test_stencil_boundaries(boundary, shape):
    rng = np.random.default_rng(4)
    grid, other, fixed = rng.integers(1, 9, (3, *shape))
    rule = lambda u, v, fixed: 10 * u[-2, 0] + u[0, 3] * v[0, 1] + fixed

    class Cell:
        def __init__(self, values, index):
            self.values, self.index, self.left_grid = values, index, False

        def __getitem__(self, offsets):
            place = np.add(self.index, offsets)
            nearest = np.clip(place, 0, np.subtract(shape, 1))
            if (place == nearest).all():
                return self.values[*place]
            self.left_grid = True
            return {"edge": self.values[*nearest], "wrap": self.values[*place % shape]}.get(
                boundary, 0
            )

    expected = np.empty_like(grid)
    for index in np.ndindex(shape):
        u, v = Cell(grid, index), Cell(other, index)
        expected[index] = rule(u, v, fixed[index])
        if (u.left_grid or v.left_grid) and boundary in ("keep", "clear"):
            expected[index] = grid[index] if boundary == "keep" else 0
    result = mf.stencil(lambda u, v: rule(u, v, fixed), grid, other, boundary=boundary)
    assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("length", [0, 2, 3, 8])
def test_a_sweep_closes_over_a_row_and_broadcasts_the_others(length):
    rng = np.random.default_rng(5)
    x, row, other = rng.random((3, length)).astype(np.float32), rng.random(3), rng.random(length)
    rule = lambda before, here, after, other: before * row + here - after * other
    expected = x.copy()
    for i in range(1, length - 1):
        expected[:, i] = rule(expected[:, i - 1], x[:, i], x[:, i + 1], other[i])
    assert_array_equal(mf.sweep(rule, x, other, axis=1), expected, strict=True)


def test_a_scan_of_a_tuple_broadcasts_and_stays_float32():
    combine = lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1])
    fn = mf.fuse(lambda decay, x: mf.scan(combine, (decay, x), (1, 0))[1])
    assert_array_equal(fn(0.5, np.float32([8, 0, 1])), np.float32([8, 4, 3]), strict=True)


@pytest.mark.parametrize(
    ("fn", "error", "message"),
    [
        (lambda x: mf.iterate(-1, abs, x), ValueError, "count cannot be negative: got -1"),
        (lambda x: mf.iterate(5, mf.add, x, over=x), ValueError, "it is 4x3, and the count is 5"),
        (lambda x: mf.iterate(2, lambda x: x.T, x), ValueError, "it turns 4x3 into 3x4"),
        (lambda x: mf.iterate(2, lambda x: x / 2, x), TypeError, "turns int32 into float64"),
        (lambda x: mf.iterate(2, lambda x: 0.5, x), TypeError, "turns int32 into float64"),
        (lambda x: mf.iterate(2, abs, x, until=lambda x: x > 0), ValueError, "one bool: got 4x3"),
        (lambda x: mf.iterate(2, abs, x, until=mf.sum), ValueError, "got scalar of int64"),
        (lambda x: mf.scan(lambda a, b: a + x, x, 0), ValueError, "scan: .* its result is 4x3"),
        (lambda x: mf.scan(lambda a, b: (a + x).sum(), x, 0), ValueError, "scan: .* element-wise"),
        (lambda x: mf.scan(mf.add, x, x), ValueError, "an identity must be one number"),
        (lambda x: mf.scan(mf.maximum, x, -np.inf), ValueError, "-inf does not fit in int32"),
        (lambda x: mf.scan(mf.add, x, 0, axis=2), IndexError, "scan: axis 2 is out of range"),
        (lambda x: mf.sweep(lambda a, b, c: a[::-1], x), ValueError, "sweep: .* element-wise"),
        (lambda x: mf.sweep(lambda a, b, c: a - b.max(), x), ValueError, "sweep: .* element-wise"),
        (lambda x: mf.sweep(lambda a, b, c, d: d, x, x.T), ValueError, "broadcast 3x4 to 4x3"),
        (lambda x: mf.stencil(lambda u: u[1], x, boundary="pad"), IndexError, "got 1 for 4x3"),
        (
            lambda x: mf.stencil(lambda u: u[1, 0].sum(), x, boundary="pad"),
            ValueError,
            "element-wise",
        ),
        (lambda x: mf.stencil(max, x, x.T, boundary="pad"), ValueError, "got 4x3 and 3x4"),
    ],
)
def test_errors(fn, error, message):
    with pytest.raises(error, match=message):
        mf.fuse(fn)(np.ones((4, 3), np.int32))
