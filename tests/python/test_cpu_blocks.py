"""The CPU's kernels, at sizes that span several blocks, tiles and threads."""

import ctypes
import itertools
import math
import mmap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf

RANDOM = np.random.default_rng(0)


def run(function, *arrays):
    return mf.fuse(function, device="cpu")(*arrays)


def whole(shape, dtype="float32", high=5):
    """Small whole numbers, so that every order of summing gives the same answer."""
    return RANDOM.integers(-high, high + 1, shape).astype(dtype)


def misaligned(x):
    copy = np.ndarray(x.shape, x.dtype, np.zeros(x.nbytes + 1, np.uint8), offset=1)
    copy[...] = x
    return copy


def fenced(x):
    """A copy of whole pages, between two that cannot be read."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, x.nbytes + 2 * page), np.uint8)
    for fence in (memory[:page], memory[-page:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), page, 0) == 0
    copy = memory[page:-page].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "misaligned": misaligned,
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@layouts
@pytest.mark.parametrize("shape", [(64,), (70001,), (130, 257), (9001, 3), (700, 3, 2, 5)])
def test_maps_with_broadcasts_and_guards(layout, shape):
    def function(x, y):
        return np.roll(x, 1, axis=0) * y[..., :1] + np.pad(x, 1)[(slice(2, None),) * x.ndim] - y[0]

    x, y = whole(shape), whole(shape, "int16")
    assert_array_equal(run(function, layout(x), y), function(x, y))


@pytest.mark.parametrize("shape", [(65536,), (256, 256), (16, 32, 128)])
@pytest.mark.parametrize("step", [-1, 1, 3])
def test_shifted_reads_stay_inside_the_array(shape, step):
    def shifted(xp, x, axis):
        kept = xp.pad(x, [(3, 3) if i == axis else (0, 0) for i in range(x.ndim)])
        window = (slice(None),) * axis + (slice(3 + step, 3 + step + shape[axis]),)
        return kept[window] + 100 * xp.roll(x, step, axis)

    x = fenced(whole(shape))
    for axis in range(x.ndim):
        assert_array_equal(run(lambda x, axis=axis: shifted(mf, x, axis), x), shifted(np, x, axis))


@pytest.mark.parametrize("rows", [1, 8, 9, 300])
@pytest.mark.parametrize("step", [1, -1])
def test_short_rows_that_are_pages_apart(rows, step):
    x, wide = fenced(whole((rows, 2048))), fenced(np.zeros((rows, 2048), "float32"))
    mf.fuse(lambda x: x + 1, device="cpu")(x[::step, -21:], out=wide[::step, :21])
    assert_array_equal(wide[:, :21], x[:, -21:] + 1)
    assert not wide[:, 21:].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "sqrt"])
def test_an_element_has_the_same_bits_wherever_it_falls(name, dtype):
    function = getattr(mf, name)
    x = RANDOM.uniform(0, 30, 5000).astype(dtype)
    x[::37] = np.resize([np.nan, np.inf, 0, 1e30, 1e-40], x[::37].shape)
    everything = run(function, x)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype("float64")).astype(dtype)
    assert_allclose(everything, exact, rtol=5 * np.finfo(dtype).eps)
    for part in [slice(1, None), slice(3, 4), slice(None, None, -7)]:
        assert_array_equal(run(function, x[part]), everything[part])
    assert_array_equal(run(function, np.broadcast_to(x[5], 200)), everything[5])


SEGMENTS = [
    ((300_001,), (0,)),
    ((20_000, 2, 2), (1, 2)),
    ((5000, 9), (1,)),
    ((70, 201), (1,)),
    ((3, 70_001), (1,)),
    ((40_003, 3), (0,)),
    ((67, 2100), (0,)),
    ((50, 33, 7), (1,)),
    ((21, 5, 300), (0, 2)),
    ((90, 1, 70), (1,)),
]


@layouts
@pytest.mark.parametrize(("shape", "axes"), SEGMENTS)
def test_reductions(layout, shape, axes):
    def function(x):
        one = axes[0] if len(axes) == 1 else None
        return x.sum(axes) + 1, x.max(axes), np.all(x > -30, axes), x.argmax(one), x.argmin(one)

    x = whole(shape, high=30)
    for with_nan in (False, True):
        x.flat[x.size // 3 :: 1009] = np.nan if with_nan else 31
        for ours, theirs in zip(run(function, layout(x)), function(x), strict=True):
            assert_array_equal(ours, theirs)


@pytest.mark.parametrize("shape", [(1 << 25,), (1 << 22, 3)])
def test_long_float32_sums_lose_nothing_to_their_length(shape):
    x = np.broadcast_to(np.float32(0.1), shape)
    assert_allclose(run(lambda x: x.sum(0), x), shape[0] * float(x.flat[0]), rtol=3e-7)


SCANS = [((300_001,), 0), ((5000, 7), 1), ((90_001, 3), 0), ((9001, 40), 0), ((3, 37, 700), 1)]


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("layout", ["dense", "fortran"])
@pytest.mark.parametrize(("shape", "axis"), [*SCANS, ((40, 5, 20), 1), ((9, 1), 1)])
def test_scans(shape, axis, layout, exclusive):
    def compose(earlier, later):
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    def function(x, signs):
        options = {"axis": axis, "exclusive": exclusive}
        total = mf.scan(lambda a, b: a + b, x, 0, **options)
        return total, *mf.scan(compose, (signs, x), (1, 0), **options)

    x, signs = whole(shape), RANDOM.choice(np.float32([-1, 1]), shape)
    products = np.cumprod(signs, axis)
    expected = np.cumsum(x, axis), products, products * np.cumsum(x * products, axis)
    results = run(function, LAYOUTS[layout](x), signs)
    for ours, theirs, identity in zip(results, expected, (0, 1, 0), strict=True):
        shifted = np.delete(np.insert(theirs, 0, identity, axis), -1, axis)
        assert_array_equal(ours, shifted if exclusive else theirs)


@pytest.mark.parametrize("count", [1, 2, 150])
@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 5), 0), ((2, 5), 0), ((3, 70), 0), ((90,), 0), ((5, 75, 47), 1)]
)
def test_repeated_sweeps_equal_the_serial_loop(shape, axis, count):
    x, source = RANDOM.random((2, *shape))
    weight = RANDOM.random(np.delete(shape, axis)) / 2

    def function(x, source, weight):
        def rule(before, here, after, source):
            return weight / 2 * (before + after) - here / 3 + source

        return mf.iterate(count, lambda x: mf.sweep(rule, x, source, axis=axis), x * 2)

    expected = x * 2
    rows, sources = np.moveaxis(expected, axis, 0), np.moveaxis(source, axis, 0)
    for _, i in itertools.product(range(count), range(1, len(rows) - 1)):
        rows[i] = weight / 2 * (rows[i - 1] + rows[i + 1]) - rows[i] / 3 + sources[i]
    assert_array_equal(run(function, x, source, weight), expected)


PRODUCTS = [
    ((), 210, 130, 801),
    ((), 5, 30_001, 7),
    ((), 2000, 300, 1),
    ((), 1, 300, 2000),
    ((), 1, 300_001, 1),
    ((700,), 3, 4, 2),
    ((5, 7), 9, 13, 11),
    ((3,), 70, 50, 90),
]


@layouts
@pytest.mark.parametrize(("batch", "m", "k", "n"), PRODUCTS)
def test_products_with_fused_operands_and_stores(layout, batch, m, k, n):
    def function(a, b, c):
        return a @ b, ((a + 1) @ (b * 2) + c).mT

    arrays = whole((*batch, m, k)), whole((k, n)), whole(n)
    for ours, theirs in zip(run(function, *map(layout, arrays)), function(*arrays), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("dtype", "bits"),
    [("bool", 1), ("int8", 7), ("uint16", 16), ("uint32", 32), ("uint64", 64)]
    + [("int32", bits) for bits in (7, 8, 9, 12, 23, 31)]
    + [("int64", bits) for bits in (8, 22, 24, 27, 63)],
)
def test_integer_products_are_exact_at_the_limits_of_floats(dtype, bits):
    a, b = (
        RANDOM.integers(2**bits * 7 // 8, 2**bits, shape, dtype) for shape in [(33, 700), (700, 41)]
    )
    assert_array_equal(run(mf.matmul, a, b), a @ b)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("shape", [(330, 190), (3001, 20), (40, 7, 5)])
def test_symmetric_products(shape, dtype):
    def function(a):
        return (a + 1).mT @ (a + 1) + np.arange(shape[-1], dtype=dtype)

    a = whole(shape, dtype)
    assert_array_equal(run(function, a), function(a))


BANDS = {
    "full": lambda x: x,
    "lower": lambda x: np.tril(x, -3),
    "upper": lambda x: np.triu(x, 40),
    "narrow": lambda x: np.tril(np.triu(x, -2), 5),
}


@pytest.mark.parametrize("layout", ["dense", "fortran"])
@pytest.mark.parametrize(("left", "right"), list(itertools.product(BANDS, BANDS))[1:])
def test_bands_add_no_term_against_infinity(left, right, layout):
    left, right = BANDS[left], BANDS[right]
    a, b = whole((150, 170), "float64"), whole((170, 140), "float64")
    for x in (a, b):
        x.flat[RANDOM.integers(0, x.size, 6)] = math.inf
    takes_part = left(np.ones(a.shape, bool))[:, :, None] & right(np.ones(b.shape, bool))
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(axis=1, where=takes_part)
    result = run(lambda a, b: left(a) @ right(b), LAYOUTS[layout](a), LAYOUTS[layout](b))
    assert_array_equal(result, expected)
