"""Float64 products in their general, symmetric and banded forms.

The operands are small whole numbers wherever that lets the results be compared exactly.
"""

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly


def whole(rng, *shape):
    return rng.integers(-99, 100, shape).astype("float64")


def run(backend, function, *arrays):
    return backend.numpy(mf.fuse(function)(*map(backend.array, arrays)))


def check(backend, function, *arrays):
    np.testing.assert_array_equal(run(backend, function, *arrays), function(*arrays), strict=True)


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (1, 2, 67),
        (191, 257, 97),
        (767, 769, 31),
        (383, 577, 65),
        (700, 702, 33),
        (1023, 1021, 47),
        (1023, 1025, 64),
        (1409, 2815, 49),
        (66, 70, 5003),
    ],
)
def test_fused_loads_and_stores(backend, m, n, k):
    rng = np.random.default_rng(m)
    arrays = whole(rng, m, k), whole(rng, k, n), whole(rng, k), whole(rng, m, n)
    check(backend, lambda a, b, scale, c: (a * scale) @ b + c, *arrays)
    check(backend, lambda a, b, scale, c: a @ (b * scale[:, None]) + c, *arrays)


LAYOUTS = {
    "rows": lambda x: x[:150, :150],
    "columns": lambda x: x[:150, :150].T,
    "misaligned": lambda x: x[1:151, 1:151],
    "reversed and strided": lambda x: x[299::-2, 299::-2].T,
    "broadcast": lambda x: np.broadcast_to(x[0, :150], (150, 150)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(backend, layout):
    rng = np.random.default_rng(1)
    a, b = (LAYOUTS[layout](whole(rng, 300, 300)) for _ in range(2))
    check(backend, lambda a, b: (np.triu(a[:-1, :-3]) @ b[:-3, :-1]).T, a, b)


def test_operands_and_stores_too_heavy_to_fuse(backend):
    rng = np.random.default_rng(2)
    a, b = whole(rng, 140, 140), whole(rng, 140, 140)
    check(backend, lambda a, b: np.tril(a + b.T) @ (b * 2) % 7 + a * b - a.T, a, b)
    check(backend, lambda a, b: np.tril(a + 1) @ (b * 2), a, b)


@pytest.mark.parametrize("n", [300, 301])
def test_a_band_too_heavy_to_fuse(backend, n):
    rng = np.random.default_rng(n)
    a, b = whole(rng, 2, n, n), whole(rng, 2, n, n)
    check(backend, lambda a, b: np.triu(a * b, 259).mT @ np.tril(np.triu(a + b, -257), 3), a, b)


def test_batches(backend):
    rng = np.random.default_rng(3)
    check(backend, lambda a, b: np.tril(a) @ b, whole(rng, 2, 1, 70, 90), whole(rng, 3, 90, 65))
    check(backend, lambda a: a.mT @ a, whole(rng, 3, 2500, 50))


@pytest.mark.parametrize(
    ("k", "n"), [(40, 1), (67, 2), (33, 97), (65, 513), (70, 1024), (31, 1919), (6007, 130)]
)
def test_gram_is_accurate_and_exactly_symmetric(backend, k, n):
    a = np.random.default_rng(n).standard_normal((k, n))
    result = backend.numpy(mf.gram(backend.array(a)))
    np.testing.assert_array_equal(result, result.T)
    assert (abs(result - a.T @ a) <= k * 2.0**-52 * (abs(a).T @ abs(a))).all()


def test_a_symmetric_product_stores_each_triangle_with_its_own_indices(backend):
    rng = np.random.default_rng(4)

    def function(a, shift, c):
        centred = a - shift
        return centred @ centred.T * 2 + c

    check(backend, function, whole(rng, 202, 75), whole(rng, 75), whole(rng, 202, 202))


def product_of_kept_terms(a, b, a_kept, b_kept):
    total = np.zeros((len(a), b.shape[1]))
    with np.errstate(invalid="ignore"):
        for k in range(len(b)):
            total += np.where(np.outer(a_kept[:, k], b_kept[k]), np.outer(a[:, k], b[k]), 0)
    return total


BANDS = {
    "lower left": (np.tril, lambda x: x),
    "upper right": (lambda x: x, lambda x: np.triu(x, 1)),
    "both": (lambda x: np.triu(x, -37), lambda x: np.tril(x, 5)),
    "narrow": (lambda x: np.tril(np.triu(x, -3), 40), lambda x: x),
    "mostly empty": (lambda x: x, lambda x: np.tril(x, -150)),
    "computed": (lambda x: np.tril(x * 2, -1), lambda x: x),
}


@pytest.mark.parametrize("bands", BANDS)
def test_discarded_zeros_add_no_term(backend, bands):
    left, right = BANDS[bands]
    rng = np.random.default_rng(5)
    a, b = whole(rng, 210, 181), whole(rng, 181, 262)
    a_kept, b_kept = left(np.ones_like(a)) != 0, right(np.ones_like(b)) != 0
    for array, kept in [(a, a_kept), (b, b_kept)]:
        array.flat[rng.choice(array.size, 60)] = rng.choice([np.inf, -np.inf, np.nan], 60)
        array[~kept] = np.nan
    expected = product_of_kept_terms(left(a), right(b), a_kept, b_kept)
    np.testing.assert_array_equal(run(backend, lambda a, b: left(a) @ right(b), a, b), expected)


# One product, and the same transposed, by the tiles that each gets.
NARROW = {"256x64": lambda a, b: a @ b, "64x256": lambda a, b: (b.T @ a.T).T}
LARGE_TRIANGLE, TALL = (2047, 2041), (33791, 63)


def with_narrow_tiles(tiles, triangle):
    return lambda a, b: NARROW[tiles](a, triangle(b + 1))


@pytest.mark.parametrize("shape", [LARGE_TRIANGLE, TALL])
@pytest.mark.parametrize("triangle", [np.tril, np.triu])
@pytest.mark.parametrize("tiles", NARROW)
def test_narrow_tiles(backend, tiles, triangle, shape):
    function, (m, n) = with_narrow_tiles(tiles, triangle), shape
    rng = np.random.default_rng(7)
    a, b = whole(rng, m, n), whole(rng, n, n)
    row, k = m // 2, n // 3
    b[k] = 1
    expected = function(a, b)
    np.testing.assert_array_equal(run(backend, function, a, b), expected)

    # An infinity reaches only the sums in which it meets the triangle.
    expected[row, triangle(b)[k] != 0] = a[row, k] = np.inf
    np.testing.assert_array_equal(run(backend, function, a, b), expected)


@pytest.mark.parametrize(("shape", "steps"), [(LARGE_TRIANGLE, 2), (TALL, 1)])
@pytest.mark.parametrize("triangle", [np.tril, np.triu])
@pytest.mark.parametrize("tiles", NARROW)
def test_those_products_do_get_narrow_tiles(tiles, triangle, shape, steps):
    specs = mf.ArraySpec(shape, "float64"), mf.ArraySpec((shape[1], shape[1]), "float64")
    plan = mf.fuse(with_narrow_tiles(tiles, triangle)).explain(*specs, target="sm_90")
    assert tiles in str(plan)
    assert len(plan.steps) == steps
    assert_compiles_cleanly(plan)


def test_gram_of_a_triangle(backend):
    def function(a):
        lower = np.tril(a)
        return lower @ lower.T

    a = whole(np.random.default_rng(6), 200, 170)
    a[np.triu_indices(200, 1, 170)] = np.nan
    a[100, 90] = np.inf
    kept = np.tri(200, 170, dtype=bool)
    expected = product_of_kept_terms(a, a.T, kept, kept.T)
    np.testing.assert_array_equal(run(backend, function, a), expected)


@pytest.mark.parametrize(("y", "n"), [(2, 3), (129, 257), (5000, 770)])
def test_triangular_reduce_reads_only_what_it_needs(backend, y, n):
    rng = np.random.default_rng(n)
    matrix, i, f, d = whole(rng, n, n), whole(rng, n), whole(rng, y, n), whole(rng, n - 1)
    f[1, n // 2] = np.inf
    with np.errstate(invalid="ignore"):
        terms = f[:, 1:] * i[1:] * d
        expected = np.nan_to_num(terms, posinf=0, neginf=0) @ np.tril(matrix[1:])
        expected[1, : n // 2] += terms[1, n // 2 - 1] * matrix[n // 2, : n // 2]
    matrix[np.triu_indices(n)] = i[0] = f[:, 0] = np.nan
    result = mf.triangular_reduce(*map(backend.array, (matrix, i, f, d)))
    np.testing.assert_array_equal(backend.numpy(result), expected)


@pytest.mark.parametrize(
    ("function", "n"),
    [
        (lambda a, v: a.T @ a, 1024),
        (lambda a, v: a @ a.T + v, 4095),
        (lambda a, v: (a[:, 1:] * v[1:] * v[:-1]) @ mf.tril(a[1:]), 2000),
        (lambda a, v: mf.triu(a) @ (a - v) + a, 300),
    ],
)
def test_kernels_compile(function, n):
    specs = mf.ArraySpec((n, n), "float64"), mf.ArraySpec((n,), "float64")
    plan = mf.fuse(function).explain(*specs, target="sm_90")
    assert "float64 tensor cores" in str(plan)
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize(
    ("m", "k", "n", "method"),
    [(2048, 2048, 2048, "cuBLAS"), (1500, 1500, 1500, "96x96"), (32, 500_000, 32, "shares")],
)
def test_a_plain_product_takes_the_faster_method(m, k, n, method):
    specs = mf.ArraySpec((m, k), "float64"), mf.ArraySpec((k, n), "float64")
    assert method in str(mf.fuse(lambda a, b: a @ b).explain(*specs, target="sm_90"))
