"""On the CPU, strips of rows, bands of a grid and small items go through many stages at a time."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from bench.jobs.arrays import JOBS, in_python


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def compare(function, arrays, kind, tolerance=0):
    """With the plain function, after making sure that the plan has a step of this kind."""
    fused = mf.fuse(function, device="cpu")
    plan = fused.explain(*arrays)
    assert kind in [step.kind for step in plan.steps] or kind is None, plan
    actual, expected = fused(*arrays), function(*arrays)
    for left, right in zip(
        *((x if isinstance(x, tuple) else (x,)) for x in (actual, expected)), strict=True
    ):
        assert left.dtype == right.dtype
        assert_allclose(
            left, right, rtol=0, atol=tolerance * np.abs(right).max(), err_msg=str(plan)
        )
    return plan


# Rows


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def attention(q, k, v):
    return softmax(q @ k.mT) @ v


def causal_attention(q, k, v):
    places = np.arange(q.shape[-2])
    return softmax(np.where(places[:, None] >= places, np.tril(q @ k.mT), -np.inf)) @ v


def kernel_sums(x, y, v):
    weights = np.exp(2 * x @ y.T - (x * x).sum(axis=1)[:, None] - (y * y).sum(axis=1))
    return weights @ v, weights.argmax(axis=1), weights.max(axis=0)


def slope(x, y, w):
    error = np.tanh(x @ w) - y
    return w - x.T @ error, error


def test_a_strip_keeps_the_guard_of_a_load_from_before_its_buffer():
    def delayed(x):
        totals, delay = np.cumsum(x / np.abs(x).sum(axis=0), axis=0), 90 * x.shape[1]
        late = np.concatenate([np.zeros(delay), totals.ravel()[:-delay]]).reshape(x.shape)
        return totals, late.sum(axis=0)

    plan = compare(delayed, [normal(100, 4000)], "rows", 1e-12)
    assert plan.steps[-1].kind == "reduce"


def running_shares(x):
    totals = np.cumsum(x * x, axis=1)
    return totals / totals[:, -1:], totals[:, ::-7].sum(axis=1)


ROWS = [
    (softmax, [(1031, 1009)]),
    (softmax, [(7, 131, 1009)]),
    (attention, [(3, 2, 601, 8), (3, 2, 523, 8), (3, 2, 523, 5)]),
    (causal_attention, [(2, 901, 8)] * 3),
    (kernel_sums, [(2003, 9), (701, 9), (701, 2)]),
    (slope, [(30_011, 33), (30_011,), (33,)]),
    (running_shares, [(1201, 701)]),
]


@pytest.mark.parametrize(("function", "shapes"), ROWS, ids=[row[0].__name__ for row in ROWS])
def test_strips_of_rows(function, shapes):
    compare(function, [normal(*shape) / 2 for shape in shapes], "rows", 1e-12)


def test_a_strip_may_read_any_layout_and_fail():
    x = normal(1009, 1031).T[::-1]
    compare(softmax, [x], None, 1e-13)
    shifted = mf.fuse(lambda x, table, at: softmax(x) + table[at][:, None], device="cpu")
    places = np.arange(len(x)) % 5
    assert_allclose(shifted(x, np.arange(5.0), places), softmax(x) + places[:, None])
    places[-1] = 5
    with pytest.raises(IndexError):
        shifted(x, np.arange(5.0), places)


def transport(x, y, v):
    """Each pass needs the totals of the one before, along the other axis."""
    costs = -2 * x @ y.T

    def step(g):
        f = -mf.logsumexp(g - costs, axis=1, keepdims=True)
        return -mf.logsumexp(f - costs, axis=0, keepdims=True)

    return mf.iterate(2, step, v[:, :1].T)


def mixture(x, y, v):
    shares = softmax(x @ y.T)
    return shares.T @ v / shares.sum(axis=0)[:, None]


def diffusion(x, y, v):
    weights = np.exp(x @ x.T)
    scales = weights.sum(axis=1) ** -0.5
    return (weights * scales[:, None] * scales) @ v


@pytest.mark.parametrize("function", [attention, kernel_sums, transport, mixture, diffusion])
def test_a_million_points_by_a_million_need_little_memory(function):
    points = mf.ArraySpec((10**6, 8), "float32")
    assert (
        mf.fuse(function).explain(points, points, points, target="cpu").workspace_bytes < 512 << 20
    )


def mutual(x, y, v):
    s = x @ y.T
    return ((s == s.max(axis=0)) & (s == s.max(axis=1, keepdims=True))) * 1.0 @ v


@pytest.mark.parametrize("function", [transport, mixture, diffusion, mutual])
def test_each_reader_may_make_the_pairs_again(function, monkeypatch):
    arrays = [normal(3, 700, 5)[n] / 2 for n in range(3)]
    stored = mf.fuse(function, device="cpu")
    expected, flops = stored(*arrays), stored.explain(*arrays).flops
    monkeypatch.setenv("MATFUSE_PAIRS", "always")
    again = mf.fuse(function, device="cpu")
    assert again.explain(*arrays).flops > flops
    assert_allclose(again(*arrays), expected, rtol=1e-10)


def test_strips_of_columns_are_wider_than_a_cache_line():
    plan = compare(lambda x: (x - x.mean(0)) / x.std(0), [normal(8000, 500)], None, 1e-13)
    widths = [int(step.detail.split()[1]) for step in plan.steps if step.kind == "rows"]
    assert min(widths, default=500) > 16, plan


def kinds_in(function, *shapes):
    specs = [mf.ArraySpec(shape, "float64") for shape in shapes]
    return [step.kind for step in mf.fuse(function).explain(*specs, target="cpu").steps]


def test_a_fold_outbids_strips_of_long_columns():
    def standardised(axis):
        return lambda x: (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)

    assert kinds_in(standardised(0), (4000, 1000)) == ["reduce", "map"]
    assert kinds_in(standardised(1), (4000, 1000)) == ["rows"]


@pytest.mark.parametrize("shape", [(6, 6), (100, 6)])
@pytest.mark.parametrize("first", [0, 1])
def test_a_counter_picks_a_column_of_a_state_that_changes(shape, first):
    def gather(a):
        a = a.copy()
        for i in range(first, 6):
            a[:, 0] = a[:, i] * 2 + a[:, 0]
        return a

    compare(gather, [normal(*shape)], None)


@pytest.mark.parametrize("counts", [False, True])
def test_a_column_that_a_counter_picks_is_no_counter(counts):
    def step(state):
        x, total, t = state
        x = x.copy()
        if counts:
            x[:, 1] += 1
        total = total + x[:, 1]
        x[:, 0 * t + 1] = total % 5 if counts else x[:, 0] + 1
        return x, total, t + 1

    def start(total):
        return np.zeros((100, 3), "int64"), total, np.int64(0)

    fused = mf.fuse(lambda total: mf.iterate(40, step, start(total))[1], device="cpu")
    state = start(np.arange(100))
    for _ in range(40):
        state = step(state)
    assert "items" in [step.kind for step in fused.explain(np.arange(100)).steps]
    assert_array_equal(fused(np.arange(100)), state[1])


def test_slices_at_a_counter_outside_any_group():
    def waves(h):
        h = h.copy()
        for t in range(1, len(h) - 1):
            h[t + 1, 1:-1] = h[t, :1:-1] - h[t - 1, 1:-1] + np.pad(h[t, 3:], (0, 1)) + h[t].max()
        return h

    compare(waves, [normal(20, 3001)], "update")


@pytest.mark.heavy
def test_strips_add_up_their_totals_down_the_columns():
    def columns(x, y, v):
        d = x @ y.T
        return (d * d).sum(axis=0), d.max(axis=0), (d > 3).any(axis=0), d.T @ v, d.sum()

    x, y, v = normal(7, 2), normal(400_000, 2), normal(7, 3)
    many = np.tile(x, (201, 1)), y, np.tile(v, (201, 1))
    function = mf.fuse(columns, device="cpu")
    assert function.explain(*many).workspace_bytes < 400 << 20
    for actual, expected, times in zip(
        function(*many), columns(x, y, v), [201, 1, 1, 201, 201], strict=True
    ):
        assert_allclose(actual, times * expected, rtol=1e-9, atol=1e-9)


# Grids


def jacobi(u):
    u = u.copy()
    for _ in range(37):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def insulated(u):
    u = u.copy()
    for _ in range(23):
        u[1:-1] += 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])
        u[0], u[-1] = u[1], u[-2]
        u[:, 0] = 1
    return u


def waves(u, speed):
    before = u
    for _ in range(41):
        bend = (
            sum(np.roll(u, by, axis) for by in (-1, 1) for axis in range(u.ndim)) - 2 * u.ndim * u
        )
        before, u = u, 2 * u - before + 0.01 * speed * bend
    return u, before


def staggered(e, h):
    e, h = e.copy(), h.copy()
    for _ in range(30):
        h[:-1] += 0.5 * (e[1:] - e[:-1])
        e[1:] += 0.5 * (h[1:] - h[:-1])
    return e, h


def streaming(f):
    for _ in range(19):
        mean = (f[0] + f[1] + f[2]) / 3
        f = np.stack([np.roll((f[i] + mean) / 2, (i - 1, 1 - i), (0, 1)) for i in range(3)])
    return f


GRIDS = [
    (jacobi, [(403, 517)]),
    (jacobi, [(71, 127)]),
    (insulated, [(1603, 301)]),
    (waves, [(100_003,)] * 2),
    (waves, [(401, 203)] * 2),
    (waves, [(97, 21, 33)] * 2),
    (staggered, [(60_001,)] * 2),
    (streaming, [(3, 2401, 129)]),
]


@pytest.mark.parametrize(("function", "shapes"), GRIDS, ids=[row[0].__name__ for row in GRIDS])
def test_bands_of_a_grid(function, shapes):
    compare(function, [normal(*shape) + i for i, shape in enumerate(shapes)], "halo")


def test_a_tiny_grid_does_not_repay_its_wedges():
    assert "halo" not in kinds_in(jacobi, (7, 12))
    assert "halo" in kinds_in(jacobi, (71, 127))


def test_items_outbid_bands_where_both_could_run():
    def logistic_map(x):
        for _ in range(100):
            x = 3.7 * x * (1 - x)
        return x

    assert "items" in kinds_in(logistic_map, (10**6,))


def random_grid_program(dice):
    def read():
        field, (down, across) = dice.choice("uvw"), (dice.randint(-3, 3) for _ in "12")
        if dice.random() < 0.5:
            return f"np.roll({field}, ({down}, {across}), (0, 1))"
        rows, columns = (f"{3 + by}:{by - 3 or ''}" for by in (down, across))
        return f"np.pad({field}, 3)[{rows}, {columns}]" if dice.random() < 0.9 else f"{field}[::-1]"

    def statement():
        target, other = dice.sample("uvw", 2)
        place = dice.choice(["1:-1", "2:, :-1", ":, 3", "0", "-2:", "::2", ":9"])
        return dice.choice([
            f"{target} = ({read()} + {read()}) / 2",
            f"{target}[{place}] = ({read()} - {read()})[{place}] / 2",
            f"{target}[{place}] += {other}[{place}] / 8",
            f"{target}[{dice.choice([0, -1, 40])}] = {target}[{dice.choice([1, -2])}]",
            f"{target}, {other} = {other}, {target}",
        ])  # fmt: skip

    body = "".join(f"        {statement()}\n" for _ in range(dice.randint(1, 4)))
    return (
        "def program(u, v, w):\n    u, v, w = u.copy(), v.copy(), w.copy()\n"
        f"    for _ in range({dice.randint(5, 30)}):\n{body}    return u, v, w\n"
    )


def test_random_grids(tmp_path, request):
    kinds = []
    for seed in range(max(request.config.getoption("programs") or 0, 60)):
        dice, path = random.Random(seed), tmp_path / f"grid{seed}.py"
        path.write_text(random_grid_program(dice))
        namespace = {"np": np}
        exec(compile(path.read_text(), path, "exec"), namespace)
        arrays = list(normal(3, dice.randint(700, 1500), dice.randint(8, 24)))
        fused = mf.fuse(namespace["program"], device="cpu")
        assert_array_equal(fused(*arrays), namespace["program"](*arrays), path.read_text())
        kinds += [step.kind for step in fused.explain(*arrays).steps]
    assert min(kinds.count("halo"), kinds.count("items")) >= 10


# Items


def pendulum(start):
    angle, speed = start[0], start[1]
    path = np.zeros((500, 2))
    for t in range(500):
        speed = speed - 0.01 * (angle - angle**2 * angle / 6 + 0.001 * t)
        angle = angle + 0.01 * speed
        path[t] = np.array([angle, speed])
    return path


def recursive_filter(x):
    y = np.zeros_like(x)
    for t in range(2, len(x)):
        y[t] = x[t] + 0.5 * y[t - 1] - 0.25 * y[t - 2]
    return y


def backwards(x):
    y = x.copy()
    for t in range(len(x) - 2, -1, -1):
        y[t] = np.maximum(y[t], y[t + 1] - 0.125)
    return y


def walk(x):
    position, total = (x[0] > 0).astype(np.int64), x[0]
    for _ in range(300):
        position = (5 * position + 3) % len(x)
        total = total / 2 + x[position]
    return total, position


def shift_register(x):
    a, b, c = x[0], x[1], x[2]
    for value in x:
        a, b, c = value - c / 2, a, b
    return a, b, c


def overwritten_history(x):
    history = np.zeros((len(x), 301))
    for t in range(300):
        x = x / 2 + 1
        history[:, t] = x
        history[:, t + 1] = -x
    return history


ITEMS = [
    (overwritten_history, (5,)),
    (pendulum, (2,)),
    (recursive_filter, (5001,)),
    (recursive_filter, (301, 1037)),
    (backwards, (5001,)),
    (backwards, (301, 3)),
    (walk, (1001,)),
    (shift_register, (5001,)),
    (shift_register, (70, 3001)),
    (shift_register, (70, 33, 5)),
]


@pytest.mark.parametrize("native", ["0", "1"])
@pytest.mark.parametrize(("function", "shape"), ITEMS, ids=[row[0].__name__ for row in ITEMS])
def test_steps_of_small_items(function, shape, native, monkeypatch):
    monkeypatch.setenv("MATFUSE_NATIVE", native)
    compare(function, [normal(*shape)], "items")
    compare(function, [np.asfortranarray(normal(*shape))], "items")


def test_a_loop_may_have_more_steps_than_an_array_has_elements():
    def for_ever(x):
        for _ in range(2**60):
            x = x / 2 + 1
        return x

    assert len(mf.fuse(for_ever, device="cpu").explain(np.ones(5)).steps) < 5


@pytest.mark.parametrize("native", ["0", "1"])
@pytest.mark.parametrize(("start", "limit"), [(1, 50), (6, 50), (27, 50), (27, 111), (27, 10**12)])
def test_a_small_loop_ends_at_its_condition(start, limit, native, monkeypatch):
    monkeypatch.setenv("MATFUSE_NATIVE", native)

    def step(state):
        n, peaks, steps = state
        return np.where(n % 2, 3 * n + 1, n // 2), np.maximum(peaks, n * np.arange(3.0)), steps + 1

    expected = first = np.array(start), np.zeros(3), np.array(0)
    while expected[0] != 1 and expected[2] < limit:
        expected = step(expected)
    fused = mf.fuse(
        lambda *state: mf.iterate(limit, step, state, until=lambda it: it[0] == 1), device="cpu"
    )
    assert "items" in str(fused.explain(*first))
    assert [x.tolist() for x in fused(*first)] == [x.tolist() for x in expected]


@pytest.mark.heavy
@pytest.mark.parametrize("name", JOBS)
def test_the_benchmarks_jobs(name):
    job = JOBS[name]
    shapes = [tuple(size // 10 if size > 1000 else size for size in shape) for shape in job.shapes]
    arrays = [abs(normal(*shape)).astype(job.dtype) for shape in shapes]
    compare(lambda *given: job.function(np, in_python, *given), arrays, None, job.tolerance)
