"""Stencils, written with `stencil` or with slices, against padded NumPy arrays.

A GPU runs small grids as plain maps, so most of these make a few million reads.
"""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import assert_compiles_cleanly

BOUNDARIES = ["pad", "edge", "wrap", "keep", "clear"]


class Shifted:
    """`u[offsets]` is every cell's neighbour, taken from a padded copy."""

    def __init__(self, grid, mode):
        self.grid, self.mode = grid, mode

    def __getitem__(self, offsets):
        offsets = np.atleast_1d(offsets)
        padded = np.pad(self.grid, [(abs(d), abs(d)) for d in offsets], self.mode)
        starts = np.abs(offsets) + offsets
        return padded[tuple(map(slice, starts, starts + self.grid.shape))]


def reference(rule, *grids, boundary):
    mode = boundary if boundary in ("edge", "wrap") else "constant"
    result = rule(*(Shifted(grid, mode) for grid in grids))
    if boundary not in ("keep", "clear"):
        return result

    complete = np.ones(result.shape, bool)

    class Watched(Shifted):
        def __getitem__(self, offsets):
            complete[~Shifted(np.ones_like(complete), mode)[offsets]] = False
            return super().__getitem__(offsets)

    rule(*(Watched(grid, mode) for grid in grids))
    return np.where(complete, result, grids[0] if boundary == "keep" else np.zeros_like(result))


def weighted(offsets):
    """Each neighbour has its own weight, so that no two can be confused."""
    return lambda u: sum(u[offset] * (i + 1) for i, offset in enumerate(offsets))


def star(rank, radius):
    steps = [step for step in range(-radius, radius + 1) if step]
    arms = [(0,) * a + (step,) + (0,) * (rank - 1 - a) for a in range(rank) for step in steps]
    return weighted([(0,) * rank, *arms])


def box(rank, radius):
    return weighted(list(itertools.product(range(-radius, radius + 1), repeat=rank)))


def values(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).uniform(0, 100, shape).astype(dtype)


def check(backend, rule, *grids, boundary):
    fused = mf.fuse(lambda *grids: mf.stencil(rule, *grids, boundary=boundary))
    result = backend.numpy(fused(*map(backend.array, grids)))
    assert_array_equal(result, reference(rule, *grids, boundary=boundary), strict=True)


def laplacian(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(
    ("shape", "rule"),
    [((400_001,), star(1, 3)), ((467, 532), box(2, 1)), ((59, 61, 100), star(3, 1))],
    ids=["1-D", "2-D", "3-D"],
)
def test_every_boundary(backend, shape, rule, boundary):
    check(backend, rule, values(shape), boundary=boundary)


@pytest.mark.parametrize(
    ("shape", "rule", "boundary"),
    [
        ((1101, 1024), star(2, 2), "wrap"),
        ((141, 66, 256), star(3, 1), "clear"),
        ((70, 90, 191), star(3, 4), "pad"),
    ],
    ids=["2-D", "3-D", "odd rows"],
)
def test_grids_large_enough_to_march_through(backend, shape, rule, boundary):
    check(backend, rule, values(shape), boundary=boundary)


@pytest.mark.parametrize(
    ("shape", "rule", "boundary"),
    [
        ((40, 38, 64), box(3, 1), "edge"),
        ((250, 296), star(2, 9), "pad"),
        ((780, 696), weighted([(0, 0), (0, 5), (1, 6), (30, -1), (3, 0)]), "keep"),
        ((3, 450, 564), weighted([(0, -1, 0), (0, 1, 0), (0, 0, 1)]), "wrap"),
        ((460, 450, 3), weighted([(-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0)]), "edge"),
        ((17, 18, 19, 48), star(4, 1), "pad"),
    ],
    ids=["27 points", "wide", "lopsided", "batch", "channels", "4-D"],
)
def test_shapes_of_neighbourhood(backend, shape, rule, boundary):
    check(backend, rule, values(shape), boundary=boundary)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float64"])
def test_dtypes(backend, dtype):
    check(backend, box(2, 1), values((470, 528), dtype), boundary="pad")


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, :-4],
        lambda x: x[:, 1:-3],
        lambda x: x[:, :-1],
        lambda x: x[::-1],
        lambda x: x[::2, ::-1],
        lambda x: x.T,
        lambda x: np.broadcast_to(x[0], x.shape),
    ],
    ids=["gaps", "misaligned", "odd", "upside down", "mirrored", "transposed", "broadcast"],
)
def test_layouts(backend, view):
    check(backend, box(2, 1), view(values((1000, 504))), boundary="pad")


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (3, 100_000)])
def test_grids_with_no_interior(backend, shape, boundary):
    check(backend, star(2, 2), values(shape), boundary=boundary)


def test_several_grids(backend):
    def rule(u, conductivity, mask):
        flux = conductivity[0, 1] * (u[0, 1] - u[0, 0]) + conductivity[1, 0] * (u[1, 0] - u[-1, 0])
        return np.where(mask[0, 0] > 50, flux, u[0, -1])

    shape = (570, 588)
    grids = values(shape), values(shape, "float64", seed=1), values(shape, "uint8", seed=2)
    check(backend, rule, *grids, boundary="edge")


@pytest.mark.parametrize("shape", [(690, 700), (690, 702), (691, 699)])
def test_shifted_slices(backend, shape):
    def program(u, source):
        return laplacian(u * u) + source[1:-1, None]

    u, source = values(shape), values(shape[0])
    result = mf.fuse(program)(backend.array(u), backend.array(source))
    assert_array_equal(backend.numpy(result), program(u, source), strict=True)


def test_cells_that_are_not_read_reach_no_result(backend):
    u = values((680, 684))
    u[[0, 0, -1, -1], [0, -1, 0, -1]] = np.nan
    result = backend.numpy(mf.fuse(lambda u: mf.pad(laplacian(u), 1))(backend.array(u)))
    assert_array_equal(result, np.pad(laplacian(u), 1), strict=True)
    assert not np.isnan(result).any()


def test_jacobi_steps_in_a_loop(backend):
    def step(u, f):
        return 0.25 * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - f[0, 0])

    u, f = values((672, 680)), values((672, 680), seed=1)
    solve = mf.fuse(
        lambda u, f: mf.iterate(3, lambda u: mf.stencil(step, u, f, boundary="keep"), u)
    )
    result = backend.numpy(solve(backend.array(u), backend.array(f)))
    for _ in range(3):
        u = reference(step, u, f, boundary="keep")
    assert_array_equal(result, u, strict=True)


@pytest.mark.parametrize("shape", [(18, 20, 24), (3, 3, 3), (2, 9, 9), (0, 4, 4)])
def test_stencil6(backend, shape):
    x = values(shape)
    expected = np.zeros_like(x)
    for i, j, k in itertools.product(*(range(1, size - 1) for size in shape)):
        faces = x[i - 1, j, k] + x[i + 1, j, k] + x[i, j - 1, k] + x[i, j + 1, k]
        expected[i, j, k] = 0.8 * (faces + x[i, j, k - 1] + x[i, j, k + 1])
    assert_array_equal(backend.numpy(mf.stencil6(backend.array(x))), expected, strict=True)


@pytest.mark.parametrize(
    ("program", "shape", "dtype"),
    [
        (mf.stencil6, (512, 512, 512), "float32"),
        (laplacian, (70_000, 70_000), "float32"),
        (lambda u: mf.stencil(star(3, 4), u, boundary="pad"), (300, 300, 300), "float64"),
        (lambda u: mf.stencil(star(1, 2), u, boundary="wrap"), (10_000_001,), "int16"),
    ],
    ids=["stencil6", "huge slices", "radius 4", "1-D"],
)
def test_is_one_clean_kernel_with_no_workspace(program, shape, dtype):
    plan = mf.fuse(program).explain(mf.ArraySpec(shape, dtype), target="sm_90")
    assert [step.kind for step in plan.steps] == ["stencil"]
    assert plan.workspace_bytes == 0
    assert_compiles_cleanly(plan)


def large_box(u):
    offsets = itertools.product(range(-2, 3), repeat=3)
    return sum(u[offset] * (n % 7 + 1) for n, offset in enumerate(offsets))


def test_a_large_box_at_the_edge(backend):
    grid = np.random.default_rng(0).integers(0, 100, (2, 9, 11)).astype("float32")
    function = mf.fuse(lambda x: mf.stencil(large_box, x, boundary="edge"))
    padded = np.pad(grid, 2, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5, 5)).reshape(*grid.shape, -1)
    expected = windows @ (np.arange(125) % 7 + 1)
    np.testing.assert_array_equal(backend.numpy(function(backend.array(grid))), expected)


def test_a_large_box_at_the_edge_does_not_spill():
    function = mf.fuse(lambda x: mf.stencil(large_box, x, boundary="edge"))
    plan = function.explain(mf.ArraySpec((301, 303, 305), "float32"), target="sm_90")
    assert [step.kind for step in plan.steps].count("stencil") == 1
    assert_compiles_cleanly(plan)
