"""Several steps or stages of a grid in one pass on a GPU, with the bits of a pass for each."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from bench.programs import grids
from bench.programs.program import Source, python_loop
from random_grids import random_grid
from support import assert_compiles_cleanly, whole_numbers
from test_random_groups import load

DEFAULT_COUNT = {"gpu": 15}

on_the_gpu = pytest.mark.parametrize(
    "backend", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


def noise(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.4, shape).astype(dtype)


def plan_of(function, *shapes, dtype="float32"):
    return mf.fuse(function).explain(*(mf.ArraySpec(s, dtype) for s in shapes), target="sm_90")


def kinds(plan):
    return [step.kind for step in plan.steps]


def ours(program, *first):
    return partial(program, *first, mf, mf.iterate)


def heat(u, steps):
    for _ in range(steps):
        around = sum(np.roll(u, by, axis) for axis in range(u.ndim) for by in (1, -1))
        u = u + 0.1 * (around - 2 * u.ndim * u)
    return u


def plate(u):
    for t in range(37):
        u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
        u[0], u[:, -1] = 0, 0.01 * t
        u[:, 0] = u[:, 1]
    return u


def fields(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0] = source[t]
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


def staggered(ez, hx, hy):
    for t in range(29):
        hx -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy += 0.5 * (ez[1:] - ez[:-1])
        ez[1:-1, 1:-1] += 0.5 * (hy[1:, 1:-1] - hy[:-1, 1:-1] - hx[1:-1, 1:] + hx[1:-1, :-1])
        ez[40, 100] += t
    return ez, hx, hy


def yee_shapes(rows, columns):
    return (rows, columns), (rows, columns - 1), (rows - 1, columns)


def red_black(u, f):
    for _ in range(21):
        for i, j in (1, 1), (2, 2), (1, 2), (2, 1):
            rows, columns = slice(i, -1, 2), slice(j, -1, 2)
            around = u[i - 1 : -2 : 2, columns] + u[i + 1 :: 2, columns]
            around += u[rows, j - 1 : -2 : 2] + u[rows, j + 1 :: 2]
            u[rows, columns] = (around - f[rows, columns]) / 4
    return u


def react(u, v, feed):
    for _ in range(23):
        met = u * v * v
        u, v = heat(u, 1) - met + feed * (1 - u), heat(v, 1) + met - 0.1 * v
    return u, v


def driven_backwards(u, forces):
    for t in range(len(forces) - 1, -1, -1):
        u = heat(u, 1) + t * np.roll(forces[t], 1, 1)
    return u


def snapshots(u):
    history = np.zeros((5, *u.shape), u.dtype)
    for i in range(5):
        u = heat(u, 19)
        history[i] = u
    return history


def life(board):
    for _ in range(30):
        count = sum(np.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))
        board = ((count == 3) | (count - board == 3)).astype(board.dtype)
    return board


def colours(image):
    for _ in range(20):
        brightest = image.max(axis=2, keepdims=True)
        image = 0.5 * np.roll(image, 1, 0) + np.roll(brightest - image[..., ::-1], -1, 1)
    return image


def nested(u):
    for _ in range(3):
        u = heat(u, 25)
        u = u - u.max()
    return u


def watched(u):
    changes = np.zeros(41, u.dtype)
    for t in range(41):
        u, old = heat(u, 1), u
        changes[t] = np.abs(u - old)[2:, :-3].max()
    return u, changes


def edges(image):
    for axis in (0, 1):
        image = (np.roll(image, 1, axis) + 2 * image + np.roll(image, -1, axis)) / 4
    p = np.pad(image, 1, "edge")
    slope = np.sqrt((p[2:, 1:-1] - p[:-2, 1:-1]) ** 2 + (p[1:-1, 2:] - p[1:-1, :-2]) ** 2)
    p = np.pad(slope, 1)
    highest = np.maximum(
        np.maximum(p[2:, 1:-1], p[:-2, 1:-1]), np.maximum(p[1:-1, 2:], p[1:-1, :-2])
    )
    return np.where(slope >= highest, slope, 0)


def corners(image):
    def box(p):
        return sum(
            p[i : len(p) - 2 + i, j : p.shape[1] - 2 + j] for i in range(3) for j in range(3)
        )

    gray = 0.3 * image[..., 0] + 0.59 * image[..., 1] + 0.11 * image[..., 2]
    dx, dy = (gray[1:-1, 2:] - gray[1:-1, :-2]) / 3, (gray[2:, 1:-1] - gray[:-2, 1:-1]) / 3
    a, b, c = box(dx * dx), box(dy * dy), box(dx * dy)
    return a * b - c * c - 0.04 * (a + b) * (a + b)


def filtered(x, taps):
    n = x.shape[-1] - len(taps) + 1
    return sum(taps[i] * x[..., i : i + n] for i in range(len(taps)))


def settle(u, tolerance, limit):
    def step(state):
        u, _, count = state
        new = mf.stencil(
            lambda n: (n[1, 0] + n[-1, 0] + n[0, 1] + n[0, -1] + n[0, 0]) / 5, u, boundary="keep"
        )
        return new, mf.max(abs(new - u)), count + 1

    start = u, mf.ones((), dtype=u.dtype), mf.zeros((), dtype="int32")
    return mf.iterate(limit, step, start, until=lambda state: state[1] < tolerance)


def relax(u):
    def step(state):
        old, _ = state
        u = old.copy()
        u[1:-1, 1:-1] = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] + u[1:-1, 1:-1]
        ) / 5
        return u, np.all(np.abs(u - old) < 1e-3)

    return mf.iterate(1000, step, (u, mf.zeros((), dtype="bool")), until=lambda state: state[1])


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def run(backend, function, arrays, *, is_grouped=True):
    fused = mf.fuse(function, device="cuda")
    arrays = [backend.array(x) for x in arrays]
    assert ("halo" in kinds(fused.explain(*arrays))) == is_grouped
    return [backend.xp.asarray(x).get() for x in as_tuple(fused(*arrays))]


def assert_same_bits(results, expected):
    for result, wanted in zip(results, as_tuple(expected), strict=True):
        assert_array_equal(result, wanted)


def check(backend, function, *arrays):
    assert_same_bits(run(backend, function, arrays), function(*(x.copy() for x in arrays)))


def check_beside_ungrouped(backend, function, arrays, monkeypatch):
    results = run(backend, function, arrays)
    monkeypatch.setenv("MATFUSE_GROUPS", "0")
    assert_same_bits(results, tuple(run(backend, function, arrays, is_grouped=False)))


@pytest.mark.parametrize(
    ("program", "shapes", "steps", "grids_moved", "grids_kept"),
    [
        (ours(grids.heat, 96), [(8192, 8192)], 96, 24, 1),
        (ours(grids.heat, 96), [(8191, 8193)], 96, 24, 1),
        (ours(grids.heat, 48), [(384, 384, 384)], 48, 24, 1),
        (ours(grids.wave), [(4096, 4096)] * 3, 40, 25, 3),
        (ours(grids.boltzmann), [(9, 2048, 2048), *[(9, 1, 1)] * 3], 20, 14, 1),
    ],
    ids=["heat", "odd", "3-D", "wave", "lattice"],
)
def test_a_loop_is_a_few_passes(program, shapes, steps, grids_moved, grids_kept):
    plan, grid_bytes = plan_of(program, *shapes), 4 * np.prod(shapes[0])
    assert kinds(plan) == ["halo", "halo"]
    assert sum(step.repeats for step in plan.steps) <= steps / 3
    assert sum(step.bytes for step in plan.steps) <= grids_moved * grid_bytes
    assert plan.workspace_bytes <= grids_kept * (grid_bytes + 256)


@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (ours(grids.heat, 96), [(8192, 8192)]),
        (ours(grids.heat, 48), [(384, 384, 384)]),
        (ours(grids.fir), [(64, 256 * 2048 + 47), (48,)]),
        (staggered, yee_shapes(2001, 3001)),
    ],
    ids=["2-D", "3-D", "window", "many edges"],
)
def test_compiles_cleanly(program, shapes):
    assert_compiles_cleanly(plan_of(program, *shapes))


def test_a_plan_does_not_grow_with_its_steps():
    plan = plan_of(ours(grids.heat, 10**9 + 7), (2000, 2000))
    assert kinds(plan) == ["halo", "halo"]
    assert plan.workspace_bytes == 2000 * 2000 * 4


def test_huge_fields_of_different_shapes():
    specs = [mf.ArraySpec(shape, "float32") for shape in yee_shapes(50_000, 65_537)]
    assert "halo" in kinds(mf.fuse(staggered).explain(*specs, target="sm_90"))
    assert mf.fuse(staggered).explain(*specs, target="cpu").steps


def test_a_count_that_few_depths_divide_keeps_its_group():
    assert "halo" in kinds(plan_of(red_black, (4095, 4098), (4095, 4098)))


def test_a_pipeline_is_one_pass():
    plan = plan_of(edges, (4000, 6000))
    assert kinds(plan) == ["halo"]
    assert (plan.steps[0].bytes, plan.workspace_bytes) == (2 * 4000 * 6000 * 4, 0)


def test_a_reduction_is_left_a_total_from_each_thread():
    plan = plan_of(ours(grids.fir), (64, 256 * 2048 + 47), (48,))
    assert kinds(plan) == ["halo", "reduce"]
    assert plan.workspace_bytes <= 64 * 256 * 2048 * 4 / 8


def test_until_runs_ahead_unless_its_terms_may_cancel():
    def until(measure):
        def step(state):
            new = heat(state[0], 1)
            return new, measure(abs(new - state[0]))

        def program(u):
            return mf.iterate(5000, step, (u, measure(u)), until=lambda state: state[1] < 1e-4)

        return kinds(plan_of(program, (2000, 2000)))

    assert until(mf.max).count("halo") >= 1
    assert "halo" in until(mf.sum)
    assert "halo" not in until(lambda change: mf.sum(change - 1e-3))


@pytest.mark.parametrize(
    "program",
    [
        lambda u: heat(u, 1),
        lambda u: mf.iterate(50, lambda u: heat(u, 1) + u.T, u),
        lambda u: mf.iterate(50, lambda u: heat(u, 1) + mf.roll(u, 1000, axis=0), u),
        lambda u: mf.iterate(50, lambda u: heat(u, 1) / mf.max(u), u),
    ],
    ids=["one step", "transposed", "far", "needs its total"],
)
def test_what_is_declined(program):
    assert "halo" not in kinds(plan_of(program, (2048, 2048)))


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
@pytest.mark.parametrize(
    ("shape", "dtype", "steps"),
    [
        ((100_003,), "float32", 70),
        ((200, 1024), "float32", 48),
        ((1031, 1033), "float32", 23),
        ((301, 20), "float64", 41),
        ((2, 50_000), "float32", 37),
        ((50_000, 3), "float32", 37),
        ((160, 200, 224), "float32", 8),
        ((181, 165, 217), "float64", 6),
    ],
)
def test_periodic_grids(backend, shape, dtype, steps):
    check(backend, lambda u: heat(u, steps), noise(*shape, dtype=dtype))


@on_the_gpu
@pytest.mark.parametrize("shape", [(260, 512), (257, 515)])
@pytest.mark.parametrize("function", [plate, nested, watched, snapshots])
def test_loops(backend, function, shape):
    check(backend, function, noise(*shape))


@on_the_gpu
def test_several_fields_and_a_source(backend):
    check(backend, fields, *(noise(300, 500, seed=i) for i in range(3)), noise(31))


@on_the_gpu
@pytest.mark.parametrize("shape", [(300, 512), (301, 513)])
def test_fields_of_different_shapes(backend, shape):
    check(backend, staggered, *(noise(*it, seed=i) for i, it in enumerate(yee_shapes(*shape))))


@on_the_gpu
@pytest.mark.parametrize("shape", [(4096, 4096), (4095, 4098)])
def test_every_other_cell(backend, shape):
    check(backend, red_black, noise(*shape), noise(*shape, seed=1))


@on_the_gpu
def test_a_float_argument(backend):
    u, v = noise(300, 401), noise(300, 401, seed=1)
    fused, arrays = mf.fuse(react, device="cuda"), [backend.array(u), backend.array(v)]
    assert "halo" in kinds(fused.explain(*arrays, 0.035))
    for feed in (0.035, 0.06):
        assert_same_bits(backend.numpy(fused(*arrays, feed)), react(u, v, feed))


@on_the_gpu
def test_slices_from_the_last_to_the_first(backend):
    check(backend, driven_backwards, noise(260, 512), noise(29, 260, 512, seed=1))


@on_the_gpu
def test_a_pipeline_that_overwrites_its_argument(backend):
    def sharpen(image):
        image += edges(image)

    image = noise(1500, 2048)
    fused, on_device = mf.fuse(sharpen, device="cuda"), backend.array(image)
    assert "halo" in kinds(fused.explain(on_device))
    fused(on_device)
    assert_array_equal(on_device.get(), image + edges(image))


@on_the_gpu
def test_bytes(backend):
    check(backend, life, (noise(300, 404) > 0.3).astype("uint8"))


@on_the_gpu
def test_components_that_interleave(backend):
    check(backend, colours, noise(200, 301, 3))


@on_the_gpu
@pytest.mark.parametrize("view", [np.s_[1:, 1:], np.s_[::-1, ::2], np.s_[:, 4:]])
def test_arguments_that_are_views(backend, view):
    u, c2 = noise(301, 516)[view], noise(301, 516, seed=1)[view]
    results = run(backend, ours(grids.wave), [u, u / 2, c2])
    assert_same_bits(results, grids.wave(np, python_loop, u, u / 2, c2))


@on_the_gpu
def test_sums_along_a_component_axis(backend):
    f, *constants = grids.lattice(Source(scale=0.005))
    results = run(backend, ours(grids.boltzmann), [f, *constants])
    assert_same_bits(results, grids.boltzmann(np, python_loop, f, *constants))


@on_the_gpu
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (edges, (1500, 2048)),
        (corners, (1501, 1999, 3)),
        (lambda x: edges(x).max(axis=1), (1500, 2048)),
    ],
    ids=["edges", "corners", "reduced"],
)
def test_pipelines(backend, function, shape):
    check(backend, function, noise(*shape))


@on_the_gpu
@pytest.mark.parametrize(("shape", "taps"), [((9, 400_001), 48), ((3, 1_000_003), 101)])
def test_wide_windows(backend, shape, taps):
    check(backend, filtered, noise(*shape), noise(taps))


@on_the_gpu
def test_a_window_and_a_sum_of_frames(backend):
    x, taps = whole_numbers((7, 256 * 1500 + 47)), noise(48)
    [result] = run(backend, ours(grids.fir), [x, taps])
    assert_allclose(result, grids.fir(np, None, x, taps), rtol=1e-6)


@on_the_gpu
@pytest.mark.parametrize(("tolerance", "limit"), [(2, 500), (0.05, 500), (1e-3, 10**12), (0, 101)])
def test_until_stops_at_the_same_step(backend, tolerance, limit, monkeypatch):
    arrays = [noise(300, 401), np.float32(tolerance)]
    check_beside_ungrouped(backend, partial(settle, limit=limit), arrays, monkeypatch)


@on_the_gpu
@pytest.mark.parametrize(("tolerance", "limit"), [(1.5, 10**9), (0, 101)])
def test_until_a_norm_is_small(backend, tolerance, limit, monkeypatch):
    def program(u):
        def step(state):
            new = heat(state[0], 1)
            return new, np.sqrt(np.sum((new - state[0]) ** 2))

        start = u, mf.ones((), dtype=u.dtype) * 9
        return mf.iterate(limit, step, start, until=lambda state: state[1] < tolerance / 10)[0]

    check_beside_ungrouped(backend, program, [noise(300, 401)], monkeypatch)


@on_the_gpu
def test_a_loop_records_sums_of_its_grid(backend):
    def program(u):
        norms, counts = np.zeros(41, u.dtype), np.zeros(41, "int64")
        for t in range(41):
            u = heat(u, 1)
            norms[t], counts[t] = np.sum(u * u), np.sum(u > 0.5)
        return norms, counts

    u = noise(300, 401)
    (norms, counts), expected = run(backend, program, [u]), program(u)
    np.testing.assert_allclose(norms, expected[0], rtol=4 * np.finfo(u.dtype).eps)
    assert_array_equal(counts, expected[1])


@on_the_gpu
def test_until_all_cells_agree(backend, monkeypatch):
    check_beside_ungrouped(backend, relax, [noise(300, 400)], monkeypatch)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_random_programs(backend, seeds, tmp_path, monkeypatch):
    for seed in seeds:
        text, arrays = random_grid(seed)
        program = load(text, tmp_path / f"grid{seed}.py")
        for setting in "01":
            monkeypatch.setenv("MATFUSE_GROUPS", setting)
            fused = mf.fuse(program, whole=True, device="cuda")
            results = backend.numpy(fused(*map(backend.array, arrays)))
            for result, wanted in zip(results, program(*arrays), strict=True):
                assert_array_equal(
                    result, wanted, f"seed {seed}, groups {setting}:\n{text}", strict=True
                )


def test_most_random_programs_are_passes(tmp_path):
    def is_taken(seed):
        text, arrays = random_grid(seed)
        program = mf.fuse(load(text, tmp_path / f"grid{seed}.py"))
        return "halo" in kinds(program.explain(*arrays, target="sm_90"))

    assert sum(map(is_taken, range(15))) >= 10


def test_a_long_loop_prefers_one_kernel():
    def diffuse(u):
        for _ in range(30_000):
            u = u + 0.1 * (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) - 3 * u)
        return u

    plan = mf.fuse(diffuse).explain(mf.ArraySpec((300, 500), "float32"), target="sm_90")
    assert {step.kind for step in plan.steps} == {"halo"}
    assert len({source for step in plan.steps for source in step.sources}) == 1
