"""Work on independent items runs as one kernel, and gives what the plain function gives."""

import re

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly


def kalman(x, p, zs, f, h):
    for z in zs:
        x, p = f @ x, f @ p @ f.T + 0.1
        gain = p @ h.T / (h @ p @ h.T + 9)
        x, p = x + gain @ (z - h @ x), p - gain @ (h @ p)
    return x, p


def polar(x):
    for _ in range(8):
        x = 1.5 * x - 0.5 * x @ x.mT @ x
    return x


def power(a, v):
    for _ in range(9):
        v = (a * v[:, None, :]).sum(axis=2)
        v = v / np.sqrt((v * v).sum(axis=1, keepdims=True))
    return v


def viterbi(score, moves, seen):
    back = np.zeros(seen.shape, np.int64)
    for t in range(len(seen)):
        paths = score[:, :, None] + moves
        back[t] = paths.argmax(axis=1)
        score = paths.max(axis=1) + seen[t]
    return score, back


def state_space(x, a, b, us):
    ys = np.zeros((len(x), len(us)), x.dtype)
    for t in range(len(us)):
        x = np.tanh(x @ a + us[t] * b)
        ys[:, t] = x.mean(axis=1)
    return ys


def modes(h, decay, gains, us):
    energy = np.zeros_like(h[:, :3])
    for u in us:
        h = decay * h + u
        energy += np.tanh(h @ gains) ** 2 + h.max(axis=1, keepdims=True)
    return h, energy


def covariances(p, f):
    for _ in range(30):
        p = np.sin(f @ p @ f.T + 0.1) / 4
    return p


def lorenz(u):
    for _ in range(20):
        x, y, z = u[0], u[1], u[2]
        u = u + 0.01 * np.stack([10 * (y - x), x * (28 - z) - y, x * y - 2.5 * z])
    return u


def rods(u):
    u = u.copy()
    for _ in range(7):
        u[:, 1:-1] += 0.25 * (u[:, :-2] - 2 * u[:, 1:-1] + u[:, 2:])
        u[:, 0] = u[:, 1]
    return u


def waves(u, speed):
    before = u
    for t in range(11):
        bend = np.roll(u, 1, axis=1) - 2 * u + np.roll(u, -1, axis=1)
        before, u = u, 2 * u - before + speed * bend + t * u[:, 3:4] / 64
    return u, before


def queues(line, arrivals):
    for arrival in arrivals:
        line = np.concatenate([arrival, np.minimum(line[:, :-1] + 1, line[:, 1:])], axis=1)
    return line


def shuffles(table, order):
    for t in range(6):
        table = table[:, order % table.shape[1]] + table[:, t][:, None]
    return table


def warping(a, b):
    cost = np.cumsum(abs(a[:, :1] - b), axis=1)
    for i in range(1, a.shape[1]):
        above = cost.copy()
        cost[:, 0] += abs(a[:, i] - b[:, 0])
        for j in range(1, b.shape[1]):
            best = np.minimum(np.minimum(above[:, j], above[:, j - 1]), cost[:, j - 1])
            cost[:, j] = best + abs(a[:, i] - b[:, j])
    return cost


def echoes(x):
    history = np.zeros((40, *x.shape), x.dtype)
    history[0] = x
    for t in range(1, 40):
        history[t] = np.cos(history[t - 1, :, ::-1] + history[t // 2])
    return history


def triangles(corners, turn):
    edges = (corners[:, 1:] - corners[:, :1]) @ turn
    metric = edges @ edges.mT
    return metric / (1 + metric.sum(axis=(1, 2), keepdims=True)), edges.max(axis=2)


def nested(x, w):
    for _ in range(5):
        y = x
        for _ in range(6):
            y = np.cos(y @ w)
        x = x / 2 + y
    return x


def images(x):
    for _ in range(6):
        x = np.sin(x @ x) + (x > 0).all(axis=-1, keepdims=True) + x.prod(axis=-2, keepdims=True)
    return x


def shared_decay(x, m):
    for _ in range(6):
        m = np.sin(m @ m)
        x = x @ m + 1
    return x, m


def counts(x):
    for _ in range(7):
        x = x @ x + x.max(axis=(1, 2), keepdims=True)
    return x


def principal_value(a):
    square, v = a.mT @ a, a[:, 0] + 1
    for _ in range(12):
        v = (square * v[:, None, :]).sum(axis=2)
        v = v / np.sqrt((v * v).sum(axis=1, keepdims=True))
    return (v[:, :, None] * square * v[:, None, :]).sum(axis=(1, 2))


def there_and_back(x, w):
    turn = np.cos(w @ w) / 4
    for _ in range(9):
        x = np.tanh(x @ turn)
    far = x / (1 + abs(x).max(axis=1, keepdims=True))
    for _ in range(7):
        x = np.sin(x @ turn.T + far)
    return far, x.argmax(axis=1)


def last_in_line(line, arrivals):
    return queues(line, arrivals)[:, -1]


def factor_then_step(a, x):
    factor = np.linalg.cholesky(a @ a.mT + np.eye(3, dtype=a.dtype))
    for _ in range(40):
        x = np.cos(factor @ x / 4)
    return x.sum(axis=1)


def coupled(x):
    for _ in range(6):
        x = np.sin(x) + x.mean(axis=0)
    return x


def shifted(x):
    for _ in range(6):
        x = np.sin(x) + np.roll(x.ravel(), 1).reshape(x.shape)
    return x


def overlapping(x):
    line = np.zeros(80 * len(x), x.dtype)
    for t in range(9):
        x = np.sin(x)
        line[t : t + len(x)] = x[:, 0]
    return line


def turned(x):
    for _ in range(6):
        x = np.sin(x) + x[::-1]
    return x


N = "n"
# The shapes of the arguments, with N items. Whole numbers are marked by their dtype.
INDEPENDENT = {
    kalman: [(N, 4, 1), (N, 4, 4), (7, N, 1, 1), (4, 4), (1, 4)],
    polar: [(N, 3, 3)],
    power: [(N, 19, 19), (N, 19)],
    viterbi: [("i8", N, 11), ("i8", 11, 11), ("i8", 9, N, 11)],
    state_space: [(N, 24), (24, 24), (24,), (70, N, 1)],
    modes: [(N, 61), (N, 61), (61, 3), (50, N, 1)],
    covariances: [(N, 10, 10), (10, 10)],
    lorenz: [(3, N)],
    rods: [(N, 37)],
    waves: [(N, 50), (50,)],
    queues: [("i4", N, 129), ("i4", 40, N, 1)],
    shuffles: [("i8", N, 13), ("i8", 13)],
    warping: [(N, 9), (N, 30)],
    echoes: [(N, 3)],
    triangles: [(N, 3, 3), (3, 3)],
    nested: [(N, 5), (5, 5)],
    images: [(3, N, 2, 2)],
    shared_decay: [(N, 3), (3, 3)],
    counts: [("i1", N, 6, 6)],
}
# These have work before or after a loop.
AROUND = {
    principal_value: [(N, 3, 3)],
    there_and_back: [(N, 4), (4, 4)],
    last_in_line: INDEPENDENT[queues],
    factor_then_step: [(N, 3, 3), (N, 3, 1)],
}
INDEPENDENT |= AROUND
ENTANGLED = {coupled: [(N, 3)], shifted: [(N, 3)], overlapping: [(N, 3)], turned: [(N, 3)]}
PROGRAMS = INDEPENDENT | ENTANGLED


def each(programs):
    return pytest.mark.parametrize("function", programs, ids=lambda function: function.__name__)


def arguments(function, n, dtype="f8"):
    rng = np.random.default_rng(n)
    arrays = []
    for spec in PROGRAMS[function]:
        shape = [n if size == N else size for size in spec if size == N or isinstance(size, int)]
        whole = len(shape) < len(spec)
        values = rng.integers(0, 99, shape) if whole else rng.uniform(-0.2, 0.4, shape)
        arrays.append(values.astype(spec[0] if whole else dtype))
    return arrays


def plan_for(function, n, dtype="f4"):
    return mf.fuse(function, whole=True).explain(*arguments(function, n, dtype), target="sm_90")


def team_in(plan):
    (step,) = (step for step in plan.steps if step.kind == "items")
    return re.fullmatch(
        r"(\S+), each through \d+ \w+(?:, \d+ steps)* by (.*)", step.detail
    ).groups()


@each(INDEPENDENT)
def test_the_work_is_one_kernel_without_spills(function):
    plan = plan_for(function, 20_011)
    assert "20011" in team_in(plan)[0]
    assert all(step.repeats == 1 for step in plan.steps)
    assert_compiles_cleanly(plan)


@each(AROUND)
def test_the_work_around_a_loop_stays_on_the_chip(function):
    plan = plan_for(function, 200_003)
    assert [step.kind for step in plan.steps] == ["items"]
    assert plan.workspace_bytes == 0


@each(ENTANGLED)
def test_items_that_touch_each_other_are_not_set_apart(function):
    assert all(step.kind != "items" for step in plan_for(function, 200_000).steps)


@pytest.mark.parametrize(
    ("function", "n", "items", "team"),
    [
        (polar, 100_000, "100000", "a thread in registers"),
        (queues, 20_000, "20000", r"\d+ threads in registers"),
        (state_space, 20_000, "20000", r"\d+ threads in registers"),
        (modes, 20_000, "20000", r"\d+ threads in registers"),
        (covariances, 20_000, "20000", r"\d+ threads in shared memory"),
        (coupled, 300, "3", r"\d\d\d+ threads in shared memory"),
        (shifted, 150, "1", r"\d\d\d+ threads in shared memory"),
    ],
)
def test_the_team_suits_the_item(function, n, items, team):
    found = team_in(plan_for(function, n))
    assert found[0] == items
    assert re.fullmatch(team, found[1])


def test_a_state_that_only_the_next_step_reads_is_never_stored():
    arrays = arguments(kalman, 100_000, "f4")
    plan = mf.fuse(lambda *arrays: kalman(*arrays)[0]).explain(*arrays, target="sm_90")
    assert plan.workspace_bytes == 0
    covariances = arrays[1].nbytes
    assert plan.steps[-1].bytes == plan_for(kalman, 100_000).steps[-1].bytes - covariances


def test_more_items_need_no_new_kernel():
    sources = [plan_for(kalman, n).steps[-1].sources for n in (100_000, 123_457)]
    assert sources[0] == sources[1]


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "dtype"), [(1, "f8"), (4, "f4"), (300, "f8"), (20_011, "f4")])
@each(PROGRAMS)
def test_results_are_the_plain_ones(function, n, dtype):
    import cupy

    arrays = arguments(function, n, dtype)
    results = mf.fuse(function, whole=True)(*map(cupy.asarray, arrays))
    expected = function(*(a.astype("f8") if a.dtype.kind == "f" else a for a in arrays))
    if not isinstance(expected, tuple):
        results, expected = [results], [expected]
    for result, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(result.get(), wanted, strict=True)
        else:
            bound = 200 * np.finfo(dtype).eps * abs(wanted).max()
            np.testing.assert_allclose(result.get(), wanted, rtol=0, atol=bound)


@pytest.mark.gpu
@pytest.mark.parametrize(("size", "limit"), [(3, 1000), (40, 1000), (700, 90)])
def test_a_small_solver_tests_its_condition_in_the_kernel(size, limit):
    """With a higher limit, the largest is quicker in rounds of a halo."""
    import cupy

    def solve(b):
        def step(state):
            x, steps = state
            return (b + mf.roll(x, 1)) / 2, steps + 1

        def is_done(state):
            return mf.max(abs(2 * state[0] - mf.roll(state[0], 1) - b)) < 1e-9

        return mf.iterate(limit, step, (0 * b, mf.zeros((), "int64")), until=is_done)

    b = np.random.default_rng(0).random(size)
    assert team_in(mf.fuse(solve).explain(b, target="sm_90"))[0] == "1"
    x, steps = mf.fuse(solve)(cupy.asarray(b))
    expected_x, expected_steps = mf.fuse(solve, device="cpu")(b)
    assert steps.get() == expected_steps < limit
    np.testing.assert_array_equal(x.get(), expected_x)


@pytest.mark.gpu
@pytest.mark.parametrize("width", [2, 77])
def test_an_index_out_of_range_in_one_item_is_raised(width):
    import cupy

    @mf.fuse
    def follow(links, place):
        for _ in range(9):
            place = links[place]
        return place

    links, place = cupy.arange(1, 101), cupy.zeros((1001, width), np.int64)
    assert (follow(links, place) == 9).all()
    place[1000, 1] = 95
    with pytest.raises(IndexError, match="100"):
        follow(links, place)
