"""Pairs that no memory could hold stay out of it, in awkward programs and in their gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from pair_programs import attention, distances, squares
from support import assert_compiles_cleanly


def lennard_jones(x, y, v):
    r = squares(np, x, x) + 1
    np.fill_diagonal(r, 1)
    return r**-6 - r**-3


def transport_cost(x, y, v):
    """Product scores that are read in a loop, and after it."""
    costs, g = distances(np, x, y) / 64, y[:, 0] * 0
    for _ in range(80):
        f = -np.log(np.exp(g - costs).sum(1))
        g = -np.log(np.exp(f[:, None] - costs).sum(0))
    return (np.exp(f[:, None] + g - costs) * costs).sum() + f


def gaussian(x, y):
    return np.exp(-squares(np, x, y) / 64)


PROGRAMS = {
    "a new diagonal": lambda *x: lennard_jones(*x).sum(1),
    "both axes": lambda x, y, v: (d := squares(np, x, y)).min(0).sum() + d.min(1),
    "two sets of pairs": lambda x, y, v: gaussian(x, y).mean() + gaussian(x, x).mean(),
    "a bandwidth": lambda x, y, v: np.exp(-squares(np, x, y) / (64 + v[0, 0])) @ v,
    "a triangle": lambda x, y, v: np.tril(x @ y.T) @ v,
    "some rows": lambda *x: attention(np, *x)[::2],
    "a loop": transport_cost,
}


def gradient_of(program, **options):
    return mf.grad(mf.fuse(lambda *x: (program(*x) ** 2).sum(), **options), (0, 1, 2))


def specs(depth=64):
    return [mf.ArraySpec((count, depth), "float32") for count in (200_000, 150_000, 150_000)]


@pytest.mark.parametrize("target", ["sm_90", "cpu"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_they_are_not_stored(name, target):
    assert mf.fuse(PROGRAMS[name]).explain(*specs(), target=target).workspace_bytes < 256 << 20
    assert gradient_of(PROGRAMS[name]).explain(*specs(), target=target).workspace_bytes < 1 << 30


def test_copies_for_each_reader_compile():
    gradient = gradient_of(PROGRAMS["two sets of pairs"])
    assert_compiles_cleanly(gradient.explain(*specs(), target="sm_90"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_copies_give_what_stored_pairs_do(name, monkeypatch):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(count, 12)) for count in (200, 150, 150)]
    expected = gradient_of(PROGRAMS[name], device="cpu")(*arrays)
    monkeypatch.setenv("MATFUSE_PAIRS", "always")
    actual = gradient_of(PROGRAMS[name], device="cpu")(*arrays)
    for left, right in zip(actual, expected, strict=True):
        assert_allclose(left, right, atol=1e-10 * abs(right).max())
    assert_allclose(mf.fuse(PROGRAMS[name], device="cpu")(*arrays), PROGRAMS[name](*arrays))


@pytest.mark.parametrize("target", ["sm_90", "cpu"])
@pytest.mark.parametrize(
    "program", [lambda *x: attention(np, *x), lambda x, y, v: gaussian(x, y) @ v]
)
def test_only_the_rows_that_are_read_are_computed(program, target):
    whole = mf.fuse(program).explain(*specs(), target=target)
    part = mf.fuse(lambda *x: program(*x)[1::4]).explain(*specs(), target=target)
    assert part.flops < 0.26 * whole.flops
    assert part.workspace_bytes < 256 << 20


@pytest.mark.parametrize("reduction", [np.sum, np.max, np.argmin])
def test_parts_of_a_large_reduction(backend, reduction):
    def parts(x):
        rows = reduction(x * 2, axis=1)
        return rows[::-3, 5:40], rows[7], np.diagonal(reduction(x, axis=2))[::9]

    x = np.random.default_rng(0).integers(0, 1000, (100, 110, 120))
    actual = backend.numpy(mf.fuse(parts)(backend.array(x)))
    for left, right in zip(actual, parts(x), strict=True):
        assert_array_equal(left, right, strict=True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "product",
    [
        lambda s, v: np.tril(s, -1) @ v,
        lambda s, v: (v.T @ np.triu(s.T, 1)).T,
        lambda s, v: np.triu(s, 1).T @ v,
    ],
    ids=["rows", "columns", "terms"],
)
def test_strips_of_a_triangle_add_none_of_its_zeros(product):
    x, v = np.random.default_rng(0).integers(1, 4, (2, 9001, 3)).astype("float32")
    v[6000, 1] = np.inf
    function = mf.fuse(lambda x, v: product(x @ (x + 0).T, v), device="cpu", reorder=False)
    assert function.explain(x, v).workspace_bytes < 100 << 20
    earlier = np.cumulative_sum(x[:, :, None] * v[:, None], axis=0, include_initial=True)[:-1]
    assert_array_equal(function(x, v), (x[:, :, None] * earlier).sum(axis=1))
