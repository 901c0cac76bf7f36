"""The pieces of a concatenation are written into their own parts of the result."""

import functools

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly, assert_equals_numpy, fused, whole_numbers


def one_by_one(xp, *arrays):
    return functools.reduce(lambda whole, more: xp.concat([whole, more]), arrays)


def blocks(xp, *arrays):
    rows = [xp.concat(arrays[i : i + 10], axis=1) for i in range(0, len(arrays), 10)]
    return xp.concat(rows, axis=0)


SPELLINGS = {
    "stack": lambda xp, *arrays: xp.stack(arrays),
    "last axis": lambda xp, *arrays: xp.stack(arrays, axis=-1),
    "ragged": lambda xp, *arrays: xp.concat([x[i % 7 :] for i, x in enumerate(arrays)]),
    "computed": lambda xp, *arrays: xp.stack([x[::-1] * x + 1 for x in arrays], axis=1),
    "one by one": one_by_one,
    "blocks": blocks,
}


def specs(count, *shape):
    return [mf.ArraySpec(shape, "float32") for _ in range(count)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_many_pieces(backend, name):
    assert_equals_numpy(backend, SPELLINGS[name], *whole_numbers((300, 9, 33)))


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_few_large_pieces(backend, name):
    assert_equals_numpy(backend, SPELLINGS[name], *whole_numbers((10, 1001, 700), "int32"))


@pytest.mark.parametrize(
    "read",
    [
        lambda xp, x: x.sum(-1),
        lambda xp, x: x - x.max(-1, keepdims=True),
        lambda xp, x: x.T[1:] * 2,
        lambda xp, x: x.reshape(20, -1)[::-1],
        lambda xp, x: xp.roll(x, 1, axis=0) @ x[0, :],
    ],
)
def test_readers_of_many_pieces(backend, read):
    fn = lambda xp, *arrays: read(xp, xp.stack(arrays))
    arrays = whole_numbers((400, 48))
    assert_equals_numpy(backend, fn, *arrays)
    plan = fused(fn).explain(*arrays, target="sm_90")
    assert max(len(source) for step in plan.steps for source in step.sources) < 300_000


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_each_element_is_moved_once(name, target):
    plan = fused(SPELLINGS[name]).explain(*specs(1000, 40, 50), target=target)
    assert plan.workspace_bytes == 0
    assert sum(step.bytes for step in plan.steps) <= 2 * 1000 * 40 * 50 * 4


@pytest.mark.parametrize("name", SPELLINGS)
def test_small_pieces_share_kernels(name):
    plan = fused(SPELLINGS[name]).explain(*specs(1000, 8, 10), target="sm_90")
    assert len(plan.steps) <= 8


def test_large_pieces_of_one_shape_share_a_kernel():
    plan = fused(SPELLINGS["stack"]).explain(*specs(12, 2048, 2048), target="sm_90")
    assert [step.detail for step in plan.steps] == ["1x2048x2048, vectors of 2"]
    assert_compiles_cleanly(plan)


@pytest.mark.heavy
def test_ten_thousand_pieces():
    arrays = whole_numbers((10_000, 5))
    fn = mf.fuse(lambda *arrays: mf.stack(arrays), device="cpu")
    np.testing.assert_array_equal(fn(*arrays), arrays)
