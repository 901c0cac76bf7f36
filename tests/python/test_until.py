"""Loops that the device ends: `iterate(..., until=)`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import delay_stream


@mf.fuse
def count_up(x, goal, limit):
    return mf.iterate(limit, lambda y: y + 1, x, until=lambda y: y[0] >= goal[0])


@pytest.mark.parametrize(
    ("goal", "limit", "steps"),
    [(0, 9, 0), (1, 9, 1), (4, 9, 4), (9, 9, 9), (50, 9, 9), (3, 10**12, 3)],
)
def test_a_loop_ends_at_its_condition_or_its_limit(backend, goal, limit, steps):
    x = backend.array(np.arange(5))
    for _ in range(2):
        result = count_up(x, backend.array([goal]), limit)
        assert_array_equal(backend.numpy(result), np.arange(5) + steps)


def test_until_with_slices(backend):
    def spend(costs):
        start = mf.zeros(3, dtype=costs.dtype)
        return mf.iterate(20, mf.add, start, over=costs, until=lambda spent: spent[0] > 100)

    costs = np.arange(60).reshape(20, 3)
    assert_array_equal(backend.numpy(mf.fuse(spend)(backend.array(costs))), costs[:9].sum(axis=0))


def test_loops_nest(backend):
    def shuffled(x, steps):
        return mf.iterate(steps, lambda y: mf.roll(y, 1) + 1, x)

    def doubled(x):
        return mf.iterate(50, lambda y: shuffled(y, 3) * 2, x, until=lambda y: y[0] % 7 == 0)

    def nest(x):
        x = mf.iterate(3, lambda y: doubled(y + 1) % 1000, x)
        return mf.iterate(4, lambda y: shuffled(doubled(y), 1101), x, until=lambda y: y[1] < 0)

    x = np.arange(1, 9)

    def serial_doubled(y):
        for _ in range(50):
            if y[0] % 7 == 0:
                break
            y = (np.roll(y, 3) + 3) * 2
        return y

    wanted = x
    for _ in range(3):
        wanted = serial_doubled(wanted + 1) % 1000
    for _ in range(4):
        if wanted[1] >= 0:
            wanted = np.roll(serial_doubled(wanted), 1101) + 1101
    assert_array_equal(backend.numpy(mf.fuse(nest)(backend.array(x))), wanted)


@mf.fuse
def conjugate_gradients(a, b, tolerance):
    def step(state):
        x, r, p, rr, count = state
        ap = a @ p
        alpha = rr / (p @ ap)
        r = r - alpha * ap
        rr_next = r @ r
        return x + alpha * p, r, r + rr_next / rr * p, rr_next, count + 1

    start = mf.zeros_like(b), b, b, b @ b, mf.zeros((), dtype=mf.int32)
    x, *_, count = mf.iterate(1000, step, start, until=lambda state: state[3] < tolerance**2)
    return x, count


def test_conjugate_gradients(backend):
    rng = np.random.default_rng(0)
    root, b = rng.standard_normal((96, 96)), rng.standard_normal(96)
    a = root @ root.T / 96 + np.eye(96)
    counts = []
    for tolerance in (1e-3, 1e-11):
        x, count = backend.numpy(conjugate_gradients(backend.array(a), backend.array(b), tolerance))
        assert np.linalg.norm(a @ x - b) < 2 * tolerance
        counts.append(count)
    assert 0 < counts[0] < counts[1] < 96


def k_means_step(points, centres, xp):
    distances = ((points[:, None] - centres) ** 2).sum(axis=2)
    chosen = distances.argmin(axis=1)[:, None] == xp.arange(centres.shape[0])
    members = chosen.astype(points.dtype)
    return members.T @ points / members.sum(axis=0)[:, None]


def test_k_means(backend):
    @mf.fuse
    def k_means(points, centres):
        def step(state):
            moved = k_means_step(points, state[0], mf)
            return moved, (moved == state[0]).all()

        start = centres, mf.zeros((), dtype=mf.bool)
        return mf.iterate(100, step, start, until=lambda state: state[1])

    rng = np.random.default_rng(0)
    points = rng.standard_normal((300, 2)) + rng.integers(0, 2, (300, 2)) * 3
    wanted = points[:4]
    for _ in range(100):
        wanted = k_means_step(points, wanted, np)
    centres, settled = backend.numpy(k_means(backend.array(points), backend.array(points[:4])))
    assert settled
    assert_allclose(centres, wanted, rtol=1e-12, atol=1e-12)


def test_jacobi_with_a_source(backend):
    @mf.fuse
    def jacobi(u, source, tolerance):
        def average(u, f):
            return (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] + f[0, 0]) / 4

        def step(state):
            new = mf.stencil(average, state[0], source, boundary="keep")
            return new, mf.max(mf.abs(new - state[0]))

        start = u, mf.full((), mf.inf, dtype=u.dtype)
        return mf.iterate(10_000, step, start, until=lambda state: state[1] < tolerance)[0]

    source = np.random.default_rng(0).random((10, 13))
    u = np.zeros_like(source)
    u[0] = 1
    got = backend.numpy(jacobi(backend.array(u), backend.array(source), 1e-4))

    change = np.inf
    while change >= 1e-4:
        new = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + source[1:-1, 1:-1]) / 4
        change = np.abs(new - u[1:-1, 1:-1]).max()
        u[1:-1, 1:-1] = new
    assert_array_equal(got, u)


@pytest.mark.gpu
def test_the_host_does_not_wait_for_the_condition():
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, goal = cupy.arange(5), cupy.asarray([300])
        count_up(x, goal, 1000)
        delay_stream(stream, 1000)
        results = [count_up(x, goal, 1000) for _ in range(12)]
        assert not stream.done
        for result in results:
            assert_array_equal(result.get(), np.arange(5) + 300)


def test_a_total_of_the_state_is_taken_before_the_state_changes(backend):
    """Its only reader comes late in the step, and it used to move there."""

    def run(x, pushes):
        def step(state):
            x, total, t = state
            return x * pushes[t], total + x.sum() * pushes[t], t + 1

        def record(state):
            x, rows, t = state
            return 2 * x, mf.where(mf.arange(3) == t, x.sum(), rows), t + 1

        has_ended = lambda state: state[2] >= 3
        totals = mf.iterate(9, step, (x, 0.0, 0), until=has_ended)[1]
        return totals, mf.iterate(9, record, (x, mf.zeros(3), 0), until=has_ended)[1]

    total, rows = backend.numpy(mf.fuse(run)(*map(backend.array, (np.ones(4), np.arange(1.0, 4)))))
    assert total == 4 + 8 + 24 and rows.tolist() == [4, 8, 16]
