"""Products of every shape, type, layout and structure, on every back end."""

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly

DTYPES = ["bool", "int8", "uint16", "int32", "uint64", "float32", "float64"]

# (batch, m, k, n), a few for each way to run a product.
SHAPES = {
    "one": ((), 1, 1, 1),
    "dot": ((), 1, 4099, 1),
    "long_dot": ((), 1, 600_000, 1),
    "matrix_by_vector": ((), 257, 1028, 1),
    "vector_by_matrix": ((), 1, 1031, 260),
    "outer": ((), 129, 1, 132),
    "shallow": ((), 131, 13, 67),
    "thin": ((), 515, 260, 7),
    "tall": ((), 4099, 3, 3),
    "deep": ((), 5, 70_001, 12),
    "deep_vector": ((), 1, 700_001, 3),
    "small": ((), 65, 63, 64),
    "tiny_batch": ((1031,), 2, 2, 2),
    "odd_batch": ((3, 11), 3, 5, 7),
    "square_batch": ((37,), 32, 32, 32),
    "narrow_tiles": ((), 1153, 3700, 17),
    "tiles": ((), 257, 260, 263),
    "batch_of_tiles": ((2, 3), 127, 181, 132),
    "sliced_tiles": ((), 65, 4100, 68),
}

product = mf.fuse(lambda a, b: a @ b)
plain_product = mf.fuse(lambda a, b: a @ b, precision="plain")


def on_cpu_and(gpu):
    """Both GPU paths share these kernels, so each test compiles them for just one."""
    backends = ["cpu", pytest.param(gpu, marks=pytest.mark.gpu)]
    return pytest.mark.parametrize("backend", backends, indirect=True)


def random(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.05
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def operands(name, dtype):
    batch, m, k, n = SHAPES[name]
    rng = np.random.default_rng(0)
    return random(rng, (*batch, m, k), dtype), random(rng, (*batch, k, n), dtype)


def small_whole_operands(name, dtype):
    """Their products are exact in any order."""
    return [(x % 7 - 3).astype(dtype) for x in operands(name, "int32")]


def run(backend, fn, *arrays):
    return backend.numpy(fn(*map(backend.array, arrays)))


def assert_is_product(result, a, b):
    assert result.dtype == a.dtype
    if a.dtype.kind != "f":
        np.testing.assert_array_equal(result, a @ b, strict=True)
        return
    x, y = a.astype(np.float64), b.astype(np.float64)
    exact = x @ y
    assert result.shape == exact.shape
    bound = (64 + a.shape[-1] / 64) * np.finfo(a.dtype).eps / 2 * (abs(x) @ abs(y))
    assert (abs(result - exact) <= bound).all()


def column_major(x):
    return np.ascontiguousarray(x.mT).mT


def reversed_in_memory(x):
    return np.flip(np.flip(x).copy())


def misaligned(x):
    wider = np.zeros((*x.shape[:-1], x.shape[-1] + 3), x.dtype)
    wider[..., 1:-2] = x
    return wider[..., 1:-2]


def spread_out(x):
    return np.repeat(x, 2, axis=-1)[..., ::2]


LAYOUTS = [np.ascontiguousarray, column_major, reversed_in_memory, misaligned, spread_out]


@pytest.mark.parametrize("dtype", ["int64", "float32"])
@pytest.mark.parametrize("name", SHAPES)
@on_cpu_and("gpu")
def test_shapes(backend, name, dtype):
    a, b = operands(name, dtype)
    assert_is_product(run(backend, product, a, b), a, b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["deep", "sliced_tiles"])
@on_cpu_and("portable")
def test_every_type(backend, name, dtype):
    a, b = operands(name, dtype)
    if dtype == "bool":
        a[:, 200:-200] = False  # or every result would be true
    assert_is_product(run(backend, plain_product, a, b), a, b)


@pytest.mark.parametrize("seed", range(24))
@on_cpu_and("gpu")
def test_random_shapes_and_layouts(backend, seed):
    rng = np.random.default_rng(seed)
    m, n = rng.choice([1, 2, 3, 8, 9, 31, 32, 33, 63, 65, 127, 128, 129, 257], 2)
    k = rng.choice([1, 2, 15, 17, 64, 65, 251, 1024, 2053])
    batch = [(), (), (3,), (2, 1, 2)][rng.integers(4)]
    dtype = DTYPES[::-1][seed % 4]
    a, b = random(rng, (*batch, m, k), dtype), random(rng, (*batch[seed % 3 :], k, n), dtype)
    a, b = (LAYOUTS[rng.integers(len(LAYOUTS))](x) for x in (a, b))
    assert_is_product(run(backend, plain_product if seed % 8 < 4 else product, a, b), a, b)


@pytest.mark.parametrize("right", [np.ascontiguousarray, column_major, misaligned])
@pytest.mark.parametrize("left", [np.ascontiguousarray, column_major, reversed_in_memory])
@on_cpu_and("portable")
def test_layouts_that_a_blas_may_read_in_place(backend, left, right):
    a, b = operands("batch_of_tiles", "float32")
    a, b = left(a), right(b)
    assert_is_product(run(backend, plain_product, a, b), a, b)


def test_vectors(backend):
    a, x = operands("matrix_by_vector", "float32")
    x = x[:, 0]
    for left, right in [(a, x), (x, a.T), (x, x), (column_major(a), x)]:
        assert_is_product(run(backend, product, left, right), left, right)


@on_cpu_and("portable")
def test_broadcast_operands(backend):
    a, b = operands("tiles", "float64")
    a, b = np.broadcast_to(a[:1], a.shape), np.broadcast_to(b[:, :1], b.shape)
    assert_is_product(run(backend, plain_product, a, b), a, b)


@pytest.mark.parametrize(("m", "k", "n"), [(3, 0, 5), (0, 4, 5), (3, 4, 0)])
def test_empty(backend, m, k, n):
    a, b = np.ones((m, k), np.float32), np.ones((k, n), np.float32)
    result = run(backend, mf.fuse(lambda a, b: a @ b + 1), a, b)
    np.testing.assert_array_equal(result, a @ b + 1, strict=True)


@on_cpu_and("gpu")
def test_a_batch_beyond_the_grids_limits(backend):
    rng = np.random.default_rng(0)
    a, b = (random(rng, (65_537, 2, 2), "int32") for _ in range(2))
    assert_is_product(run(backend, product, a, b), a, b)


@pytest.mark.gpu
def test_an_operand_with_more_elements_than_an_int_counts():
    import cupy as cp

    a = cp.zeros((65_537, 32_768), "uint8")
    a[-1, -1] = 3
    for matrix in (a, a.T):
        result = product(matrix, cp.full(matrix.shape[1], 5, "uint8")).get()
        assert result[-1] == 15
        assert not result[:-1].any()


def with_fused_code(a, b, c):
    return (((a + 1) @ abs(b) - c) * 2).mT


@pytest.mark.parametrize("dtype", ["int64", "float32"])
@pytest.mark.parametrize("name", ["vector_by_matrix", "shallow", "deep", "tiles", "sliced_tiles"])
@on_cpu_and("portable")
def test_fused_code_before_and_after(backend, name, dtype):
    a, b = small_whole_operands(name, dtype)
    c = np.arange(b.shape[-1], dtype=dtype)
    result = run(backend, mf.fuse(with_fused_code, precision="plain"), a, b, c)
    np.testing.assert_array_equal(result, with_fused_code(a, b, c), strict=True)


@pytest.mark.parametrize("name", ["thin", "tiles"])
@on_cpu_and("portable")
def test_padding_adds_no_term(backend, name):
    """Fused code would turn a padded zero into Inf, and Inf times a padded zero is NaN."""
    a, b = (abs(x) + 1 for x in small_whole_operands(name, "float32"))
    a[1, -1] = np.inf
    result = run(backend, mf.fuse(lambda a, b: a @ (12 / b), precision="plain"), a, b)
    assert np.isposinf(result[1]).all()
    np.testing.assert_array_equal(np.delete(result, 1, 0), np.delete(a, 1, 0) @ (12 / b))


def sum_of_terms(a, in_a, b, in_b):
    """The product by its definition, with only the terms that both masks allow."""
    result = np.zeros((len(a), b.shape[1]), a.dtype)
    with np.errstate(invalid="ignore"):
        for i in range(len(b)):
            result += np.where(np.outer(in_a[:, i], in_b[i]), np.outer(a[:, i], b[i]), 0)
    return result


BANDS = {
    "lower_by_full": (lambda xp, x: xp.tril(x), lambda xp, x: x),
    "full_by_upper": (lambda xp, x: x, lambda xp, x: xp.triu(x, -30)),
    "upper_by_lower": (lambda xp, x: xp.triu(x, -70), lambda xp, x: xp.tril(x, -1)),
    "band_by_full": (lambda xp, x: xp.tril(xp.triu(x, -5), 40), lambda xp, x: x),
}


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize("name", ["matrix_by_vector", "small", "tiles", "sliced_tiles"])
@on_cpu_and("portable")
def test_the_zeros_of_a_triangle_add_no_term(backend, name, band):
    left, right = BANDS[band]
    a, b = small_whole_operands(name, "float32")
    in_a, in_b = left(np, np.ones(a.shape, bool)), right(np, np.ones(b.shape, bool))
    a[~in_a], b[~in_b] = np.nan, np.nan
    a[40, 37], b[21, -1] = np.inf, -np.inf
    fused = mf.fuse(lambda a, b: left(mf, a) @ right(mf, b), precision="plain")
    np.testing.assert_array_equal(run(backend, fused, a, b), sum_of_terms(a, in_a, b, in_b))


@pytest.mark.parametrize("dtype", ["int64", "float32"])
@pytest.mark.parametrize("shape", [(50_001, 6), (70, 33), (300, 261), (4100, 68), (3, 200, 180)])
@on_cpu_and("portable")
def test_symmetric_products_are_exactly_symmetric(backend, shape, dtype):
    a = random(np.random.default_rng(0), shape, dtype)
    result = run(backend, mf.fuse(lambda a: a.mT @ a, precision="plain"), a)
    np.testing.assert_array_equal(result, result.mT)
    assert_is_product(result, a.mT, a)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, column_major])
@on_cpu_and("portable")
def test_large_symmetric_products_fill_one_triangle(backend, layout, dtype):
    a = layout(random(np.random.default_rng(0), (400, 2049), dtype))
    fused = mf.fuse(lambda a: a.T @ a, precision="plain")
    assert "cuBLAS syrk" in str(fused.explain(a, target="sm_80"))
    result = run(backend, fused, a)
    np.testing.assert_array_equal(result, result.T)
    assert_is_product(result, a.T, a)


@pytest.mark.parametrize("dtype", ["int64", "float64"])
@on_cpu_and("portable")
def test_code_after_a_symmetric_product_need_not_be_symmetric(backend, dtype):
    a, _ = small_whole_operands("tiles", dtype)
    c = np.arange(len(a), dtype=dtype)
    fused = mf.fuse(lambda a, c: mf.tril(a) @ mf.tril(a).T - c, precision="plain")
    np.testing.assert_array_equal(run(backend, fused, a, c), np.tril(a) @ np.tril(a).T - c)


@pytest.mark.parametrize("name", ["long_dot", "vector_by_matrix", "deep"])
@on_cpu_and("gpu")
def test_long_sums_are_accurate_and_repeatable(backend, name):
    """Equal terms round alike, which takes one long chain of additions far past the bound."""
    a, b = operands(name, "float32")
    assert len({run(backend, product, a, b).tobytes() for _ in range(3)}) == 1
    if backend.is_gpu:  # the CPU is held to its BLAS
        a[...], b[...] = 0.1, 0.7
        assert_is_product(run(backend, product, a, b), a, b)


def explain(fn, shapes, dtype, target):
    return fn.explain(*(mf.ArraySpec(shape, dtype) for shape in shapes), target=target)


@pytest.mark.parametrize(
    ("left", "right", "dtype", "method"),
    [
        ((4096, 4096), (4096,), "float32", "direct"),
        ((4096,), (4096, 4096), "float64", "direct"),
        ((8, 1 << 20), (1 << 20, 8), "float64", "slices"),
        ((1 << 20, 3, 3), (1 << 20, 3, 3), "int8", "direct"),
        ((1 << 32, 4), (4, 4), "float32", "direct"),
        ((2048, 2048), (2048, 2048), "int32", "128x128 tiles"),
        ((2048, 2048), (2048, 2048), "int64", "64x64 tiles"),
        ((8192, 2048), (2048, 12), "bool", "128x16 tiles"),
        ((2048, 2048), (2048, 2048), "float32", "cuBLAS"),
    ],
)
def test_each_method_is_chosen_and_compiles(left, right, dtype, method):
    plan = explain(product, [left, right], dtype, "sm_75")
    assert method in str(plan)
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize(
    ("sizes", "dtype", "bare", "fused"),
    [
        ((200, 200, 200), "float32", "direct", "direct"),
        ((6, 300_000, 500), "float32", "direct", "direct"),
        ((9000, 30, 30, 30), "float32", "cuBLAS", "direct"),
        ((50_000, 700, 40), "float32", "split bf16", "split bf16"),
        ((1700, 1700, 1700), "float32", "split fp16", "split fp16"),
        ((1700, 1700, 1700), "float16", "of halves", "of halves"),
        ((1700, 1700, 1700), "int16", "int8 digits", "int8 digits"),
        ((1700, 1700, 1700), "int64", "plain", "plain"),
        ((500, 500, 500), "float64", "cuBLAS", "float64 tensor cores"),
        ((5000, 20, 5000), "float64", "cuBLAS", "plain"),
    ],
)
def test_a_bid_counts_the_map_that_cublas_would_need(sizes, dtype, bare, fused):
    *batch, m, k, n = sizes
    shapes = (*batch, m, k), (*batch, k, n)
    assert bare in str(explain(product, shapes, dtype, "sm_90"))
    assert fused in str(explain(mf.fuse(lambda a, b: a @ b + 1), shapes, dtype, "sm_90"))


@pytest.mark.parametrize("columns", [1, 2048])
def test_triangular_products_compile(columns):
    fused = mf.fuse(lambda a, b: mf.tanh(mf.tril(a) @ b), precision="plain")
    assert_compiles_cleanly(explain(fused, [(2048, 2048), (2048, columns)], "float32", "sm_90"))
