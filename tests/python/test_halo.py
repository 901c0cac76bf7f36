"""Several steps or stages of a grid in one pass on a GPU, with the bits of a pass for each."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from bench.programs import grids
from bench.programs.program import Source, python_loop
from halo_programs import (
    colours,
    corners,
    count_steps,
    driven_backwards,
    edges,
    fields,
    filtered,
    heat,
    kinds,
    life,
    nested,
    ours,
    plate,
    react,
    red_black,
    relax,
    settle,
    snapshots,
    staggered,
    watched,
    yee_shapes,
)
from random_grids import random_grid
from support import whole_numbers
from test_random_groups import load

DEFAULT_COUNT = {"gpu": 15}


on_the_gpu = pytest.mark.parametrize(
    "backend", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


def noise(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.4, shape).astype(dtype)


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
@pytest.mark.parametrize("steps", [95, 96, 97])
def test_until_stops_between_two_rounds(backend, steps):
    u = np.zeros((2048, 2048), "float32")
    u[1000, 1000] = steps
    assert run(backend, count_steps, [u])[1] == steps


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
