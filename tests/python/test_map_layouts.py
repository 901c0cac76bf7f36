"""Element-wise code over every layout, which decides how the kernels reach memory."""

import numpy as np
import pytest

import matfuse as mf
from support import Backend, assert_compiles_cleanly, assert_equals_numpy


# The portable path has these same kernels.
@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    return Backend(request.param)


def whole_numbers(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(0, 100, shape).astype(dtype)


def check(backend, fn, *arrays):
    got = backend.numpy(mf.fuse(fn)(*map(backend.array, arrays)))
    wanted = fn(*arrays)
    pairs = zip(got, wanted, strict=True) if isinstance(wanted, tuple) else [(got, wanted)]
    for result, expected in pairs:
        np.testing.assert_array_equal(result, expected, strict=True)


VIEWS = {
    "dense": lambda x: x.ravel()[: 48 * 80].reshape(48, 80),
    "misaligned": lambda x: x.ravel()[1 : 1 + 48 * 80].reshape(48, 80),
    "padded rows": lambda x: x[:48, :80],
    "every other": lambda x: x[:48, :160:2],
    "reversed": lambda x: x[47::-1, 79::-1],
    "reversed and misaligned": lambda x: x[:48, 80:0:-1],
    "transposed": lambda x: x[:80, :48].T,
    "row": lambda x: x[0, :80],
    "column": lambda x: x[:48, :1],
}


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("view", VIEWS)
def test_layouts(backend, view, dtype):
    x = VIEWS[view](whole_numbers((160, 160), dtype))
    check(backend, lambda x, y: x * 3 - y, x, whole_numbers((48, 80), dtype, seed=1))


@pytest.mark.parametrize("length", [1, 3, 4, 5, 1023, 1025, 1_200_001])
def test_lengths_around_whole_vectors(backend, length):
    check(backend, lambda x: x * x, whole_numbers(length))


@pytest.mark.parametrize("dtype", [np.bool, np.int16, np.uint64])
def test_rows_with_tails(backend, dtype):
    check(backend, lambda x: x[:, :131] & x[:, 16:147], whole_numbers((9, 160), dtype))


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((131, 67), (1, 0)),
        ((2100, 3), (1, 0)),
        ((17, 700), (1, 0)),
        ((35, 3, 41), (2, 1, 0)),
        ((3, 2, 33, 37), (1, 0, 3, 2)),
    ],
)
def test_transposes(backend, shape, order):
    check(backend, lambda x: np.transpose(x, order) + 1, whole_numbers(shape))


def test_several_transposed_operands_and_results(backend):
    def mix(a, b, c):
        return a.T + b.T - c, a.T > c

    a, b = whole_numbers((70, 45), np.int8), whole_numbers((70, 45), np.float64, seed=1)
    check(backend, mix, a, b, whole_numbers((45, 70), seed=2))


def test_guards_that_cut_through_vectors(backend):
    def masked(x):
        return np.tril(x, 2), np.pad(x[:, 4:-5], ((0, 0), (4, 5))), np.roll(x, 1, axis=0)

    x = whole_numbers((36, 64))
    x[0, 3] = np.nan
    check(backend, masked, x)


def test_scalars(backend):
    check(backend, lambda x, y: x * y, whole_numbers(()), whole_numbers((), seed=1))


@pytest.mark.parametrize("steps", [1, 2, 31])
def test_element_wise_loop(backend, steps):
    def advance(state, rate):
        count, x = state
        return count + (x > 0.5), rate * x * (1 - x)

    def orbit(count, x, rate):
        return mf.iterate(steps, lambda state: advance(state, rate), (count, x))

    rng = np.random.default_rng(0)
    state = np.zeros((19, 33), np.int32), rng.random((33, 19)).T
    rate = 3 + rng.random(33)
    got = backend.numpy(mf.fuse(orbit)(*map(backend.array, (*state, rate))))
    for _ in range(steps):
        state = advance(state, rate)
    np.testing.assert_array_equal(got[0], state[0])
    np.testing.assert_array_equal(got[1], state[1])


@pytest.mark.gpu
def test_more_than_2_to_the_31_elements():
    import cupy

    rows, columns = 2**15 + 1, 2**16 + 4
    down = cupy.asarray(whole_numbers((rows, 1), np.int8))
    along = cupy.asarray(whole_numbers(columns, np.int8, seed=1))
    table = mf.fuse(lambda a, b: a + b)(down, along)
    turned = mf.fuse(lambda x: x.T + 1)(table)
    for row in (0, rows // 2, rows - 2, rows - 1):
        wanted = down[row].get() + along.get()
        np.testing.assert_array_equal(table[row].get(), wanted)
        np.testing.assert_array_equal(turned[:, row].get(), wanted + 1)


def sources(fn, *shapes, dtype=np.float32):
    plan = mf.fuse(fn).explain(*(mf.ArraySpec(shape, dtype) for shape in shapes), target="sm_90")
    return [source for step in plan.steps for source in step.sources]


def test_new_sizes_share_a_kernel():
    def biased(x, bias):
        return mf.tanh(x + bias)

    assert sources(biased, (100, 200), (200,)) == sources(biased, (52, 68), (68,))
    assert sources(mf.exp, (1000,)) == sources(mf.exp, (37, 41))


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_kernels_compile_cleanly(target):
    def kinds(x, y):
        flat = mf.tanh(x) * 0.5
        turned = y.T + y.T[::-1]
        looped = mf.iterate(10, lambda z: z * z + 1, x[0])
        return flat, turned, looped

    plan = mf.fuse(kinds).explain(
        mf.ArraySpec((2001, 2001), np.float32), mf.ArraySpec((500, 300), np.float64), target=target
    )
    details = " ".join(step.detail for step in plan.steps)
    assert all(method in details for method in ("vectors", "transposed", "in registers"))
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize("narrow", ["int8", "int16"])
def test_a_transpose_whose_loads_add_up_to_an_odd_width(backend, narrow):
    x, y = whole_numbers((200, 150)), whole_numbers((200,), narrow)
    assert_equals_numpy(backend, lambda xp, x, y: x.T + y, x, y)
