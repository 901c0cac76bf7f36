"""On a GPU, a map goes to the method that bids least, whole or in pieces."""

import pytest

import matfuse as mf
from support import assert_compiles_cleanly, assert_equals_numpy, fused, whole_numbers


def laplacian(xp, u):
    return sum(xp.roll(u, shift, axis) for axis in (0, 1) for shift in (1, -1)) - 4 * u


def box(u, side):
    rows, columns = (size - side + 1 for size in u.shape)
    cells = [(i, j) for i in range(side) for j in range(side)]
    return sum(u[i : i + rows, j : j + columns] * (i - j) for i, j in cells)


def cross(xp, a, b):
    turns = (1, 2), (2, 0), (0, 1)
    return xp.stack([a[:, i] * b[:, j] - a[:, j] * b[:, i] for i, j in turns], axis=-1)


GRID = 2048, 2048

# The function, the shapes of its arrays, and the start of what `explain` says of each step.
CASES = {
    "a narrow stencil gives way to a transpose": (
        lambda xp, u, v: u[1:] - u[:-1] + v.T,
        [(2049, 2048), GRID],
        ["map 2048x2048, transposed"],
    ),
    "a wide one does not": (
        lambda xp, u, v: box(u, 5) + v.T,
        [(2052, 2052), GRID],
        ["stencil 2048x2048, 25 reads"],
    ),
    "stacked stencils each get an interior": (
        lambda xp, u, v: xp.stack([laplacian(xp, u), laplacian(xp, v)]),
        [GRID, GRID],
        ["stencil 2048x2048"],
    ),
    "a few interleaved pieces are made by one thread": (
        cross,
        [(1 << 21, 3)] * 2,
        ["map 2097152x1"],
    ),
    "many are not, since each would write a part of a sector": (
        lambda xp, *arrays: xp.stack(arrays, axis=-1),
        [(512, 512)] * 12,
        ["map 512x512x12"],
    ),
    "a sum makes the loads of a narrow stencil": (
        lambda xp, u: (box(u, 3) % 2).sum(),
        [(2050, 2050)],
        ["reduce"],
    ),
    "and a wide one is stored for it": (
        lambda xp, u: (box(u, 6) % 2).sum(),
        [(2053, 2053)],
        ["stencil", "reduce"],
    ),
}


@pytest.fixture(autouse=True)
def _each_task_alone(monkeypatch):
    monkeypatch.setenv("MATFUSE_GROUPS", "0")


@pytest.mark.parametrize("name", CASES)
def test_the_choice(name):
    function, shapes, steps = CASES[name]
    plan = fused(function).explain(*map(mf.ArraySpec, shapes), target="sm_90")
    for step, start in zip(plan.steps, steps, strict=True):
        assert f"{step.kind} {step.detail}".startswith(start), plan
    assert_compiles_cleanly(plan)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
@pytest.mark.parametrize("name", CASES)
def test_the_result(backend, name):
    function, shapes, _ = CASES[name]
    arrays = [whole_numbers((n + 1, *shape))[n] for n, shape in enumerate(shapes)]
    assert_equals_numpy(backend, function, *arrays)


def test_a_store_with_a_stride_takes_no_vectors():
    """A warp's stores would each have a sector to themselves."""
    plan = mf.fuse(lambda x: mf.exp(1j * x)).explain(mf.ArraySpec(GRID), target="sm_90")
    assert [step.detail for step in plan.steps] == ["2048x2048x1"]
