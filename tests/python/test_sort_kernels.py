"""A GPU's sorts: rows merged on the chip, and long ones a digit at a time."""

import numpy as np
import pytest

import matfuse as mf
from routines import DTYPES, assert_same_bits, assert_sorts, awkward, run
from support import Backend, assert_compiles_cleanly

GPU = Backend("gpu")
LONG = 1 << 24
SHORTEST_LONG = 512 * 17 + 1


def plan_of(function, *arrays, target="sm_90"):
    return mf.fuse(function, whole=True).explain(*arrays, target=target)


def digits_in(plan):
    return sum("dealing" in step.detail for step in plan.steps)


@pytest.mark.parametrize("length", [2, 100, SHORTEST_LONG - 1])
def test_rows_that_fit_a_block_take_one_pass_with_their_code(length):
    x, y = (mf.ArraySpec((10, 100, length)) for _ in range(2))
    plan = plan_of(lambda x, y: mf.sort(abs(x - y)), x, y)
    assert [(step.kind, step.bytes) for step in plan.steps] == [("sort", 3 * 4000 * length)]
    assert plan.workspace_bytes == 0


def test_a_long_row_is_read_twice_and_written_once_for_each_digit():
    plan = plan_of(lambda x: mf.sort(x * 2), mf.ArraySpec((LONG,)))
    assert [step.kind for step in plan.steps] == ["sort"] * 12
    assert sum(step.bytes for step in plan.steps) < 1.05 * 12 * 4 * LONG
    assert plan.workspace_bytes < 2.05 * 4 * LONG


DIGITS = {
    "bool": (mf.sort, "bool", 1),
    "int16": (mf.argsort, "int16", 2),
    "int64": (mf.sort, "int64", 8),
    "bfloat16": (mf.argsort, "bfloat16", 2),
    "float16": (mf.sort, "float16", 3),
    "widened": (lambda x: mf.sort(mf.astype(x, "float32") / 3), "float16", 4),
    "a remainder": (lambda x: mf.sort(x % 200 - 10**12), "int64", 1),
    "a scatter": (lambda i: mf.combine_at("multiply", mf.ones(4096), i, 1.5), "int64", 2),
}


@pytest.mark.parametrize("name", DIGITS)
def test_only_digits_that_can_differ_are_sorted(name):
    function, dtype, digits = DIGITS[name]
    assert digits_in(plan_of(function, mf.ArraySpec((LONG,), dtype))) == digits


def test_a_loop_over_tiny_rows_stays_one_kernel():
    steps = lambda x: mf.iterate(50, lambda x: mf.sort(mf.sin(x * 3)), x)
    assert [step.kind for step in plan_of(steps, mf.ArraySpec((10**5, 4))).steps] == ["items"]
    assert [step.kind for step in plan_of(steps, mf.ArraySpec((10**5, 40))).steps].count("sort")


@pytest.mark.parametrize("length", [SHORTEST_LONG - 1, LONG])
def test_the_widest_kernels_compile(length):
    assert_compiles_cleanly(plan_of(mf.argsort, mf.ArraySpec((3, length), "float64")))


def test_a_row_that_overflows_shared_memory_is_sorted_by_digits():
    assert digits_in(plan_of(mf.argsort, mf.ArraySpec((8000,), "float64"), target="sm_75")) == 8


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_long_rows_are_stable_to_the_bit(dtype):
    assert_sorts(GPU, awkward((2, SHORTEST_LONG), dtype))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(300, 17), (70, 18), (9, 1000), (2, SHORTEST_LONG - 1)])
def test_every_size_of_team(shape):
    assert_sorts(GPU, awkward(shape, "float32"))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1 << 23,), (1600, 9000)])
def test_blocks_that_own_several_tiles(shape):
    assert_sorts(GPU, awkward(shape, "int16"))


@pytest.mark.gpu
@pytest.mark.parametrize("length", [50, 10_000])
def test_fused_code_other_axes_and_small_keys(length):
    def sorts(xp, x, k):
        return (
            xp.sort(x[::-1, 1:] * 2, 0),
            xp.sort(k % 300 - 2**40, 0),
            xp.argsort(k.T >> 52, stable=True),
            xp.sort(k[:, 0] * 0 + 7),
        )

    x, k = awkward((length, 3), "float32"), awkward((length, 2), "int64")
    found = run(GPU, lambda x, k: sorts(mf, x, k), x, k)
    for result, wanted in zip(found, sorts(np, x, k), strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.gpu
@pytest.mark.parametrize("length", [50, 20_000])
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_in_place_and_in_a_loop(length, dtype):
    def shuffle(x):
        x[...] = mf.sort(x)
        return mf.iterate(3, lambda x: mf.sort(x * 37), x)

    x = awkward((length,), dtype)
    on_gpu = GPU.array(x)
    assert_same_bits(GPU.numpy(mf.fuse(shuffle, whole=True)(on_gpu)), np.sort(x * 37 * 37 * 37))
    assert_same_bits(GPU.numpy(on_gpu), np.sort(x))


@pytest.mark.gpu
def test_descending_bfloat16():
    x = awkward((10_000,), "float32")
    halves = lambda x: mf.astype(x, "bfloat16")
    order = lambda x: mf.argsort(halves(x), descending=True)
    assert_same_bits(run(GPU, order, x), run(Backend("cpu"), order, x))


@pytest.mark.gpu
def test_what_stands_on_a_long_sort():
    rng = np.random.default_rng(0)
    x, i = rng.normal(size=20_001), rng.integers(0, 4096, 20_001)
    work = lambda x, i: (mf.median(x), mf.bincount(i, length=4096), mf.isin(i[:50] + 1, 2 * i))
    wanted = np.median(x), np.bincount(i, minlength=4096), np.isin(i[:50] + 1, 2 * i)
    for result, expected in zip(run(GPU, work, x, i), wanted, strict=True):
        assert_same_bits(result, np.asarray(expected))
    with pytest.raises(IndexError, match="partition: index 30000 is out of range"):
        run(GPU, mf.partition, x, np.array([5, 30_000]))
