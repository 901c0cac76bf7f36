"""float16 and bfloat16, against NumPy and ml_dtypes."""

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import assert_same_as_plain, counting, mixed, only_numpy, whole
from support import assert_compiles_cleanly, assert_equals_numpy, run_python, without_portable


@pytest.fixture(params=["float16", "bfloat16"])
def half(request, backend):
    if request.param == "float16":
        return np.dtype(np.float16)
    if backend.is_gpu:
        pytest.skip("CuPy has bfloat16 only in its newest versions")
    return np.dtype(pytest.importorskip("ml_dtypes").bfloat16)


def keeps_its_type(half):
    """Older releases of ml_dtypes give float32 beside a Python float, which is then a break."""
    return (np.ones(1, half) + 0.5).dtype == half


def every(half):
    return np.arange(1 << 16, dtype=np.uint16).view(half)


def assert_same_values(found, wanted):
    """The signs of zeros too."""
    assert found.dtype == wanted.dtype
    with np.errstate(invalid="ignore"):
        found, wanted = found.astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_array_equal(found, wanted, strict=True)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(wanted[found == 0]))


@without_portable
def test_every_value_widens_and_comes_back(backend, half):
    wide = mf.astype(backend.array(every(half)), "float32")
    assert_same_values(backend.numpy(wide), every(half).astype(np.float32))
    assert_same_values(backend.numpy(mf.astype(wide, half)), every(half))


@without_portable
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_rounding_is_done_once_and_to_even(backend, half, wide):
    values = every(half)[: 1 << 15]
    values = values[: np.flatnonzero(values.view(np.uint16) == half.type(np.inf).view("u2"))[0] + 1]
    steps = values.astype(np.float64)
    steps[-1] = 2 * steps[-2] - steps[-3]  # where the next finite value would be
    ties = ((steps[:-1] + steps[1:]) / 2).astype(wide)
    even = np.where(np.arange(len(ties)) % 2 == 0, values[:-1], values[1:])
    given = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    wanted = np.stack([values[:-1], even, values[1:]])
    found = mf.astype(backend.array(np.stack([given, -given])), half)
    assert_same_values(backend.numpy(found), np.stack([wanted, -wanted]))


@without_portable
def test_each_operation_rounds(backend, half):
    def f(x, y):
        return (x + 1) - x, x * y + y, x / y - 0.1, np.sqrt(x), np.nextafter(x, y), -abs(x), x < y

    x, y = every(half), np.random.default_rng(0).permutation(every(half))
    found = backend.numpy(
        mf.fuse(f, whole=keeps_its_type(half))(backend.array(x), backend.array(y))
    )
    with np.errstate(all="ignore"):
        for number, (result, wanted) in enumerate(zip(found, f(x, y), strict=True)):
            if number == 4:  # the libraries differ in which zero follows the other
                result, wanted = result[x != y], wanted[x != y]
            assert_same_values(result, wanted)


@without_portable
def test_sums_are_made_in_float32(backend, half):
    def f(x):
        ones = mf.ones_like(x)
        return (
            mf.mean(x),
            mf.var(x),
            mf.sum(ones),
            mf.cumulative_sum(ones)[-1],
            mf.matmul(ones, ones),
        )

    x = np.full(8192, 60000, half)
    found = backend.numpy(mf.fuse(f)(backend.array(x)))
    assert_same_values(np.array(found), np.array([x[0], 0, 8192, 8192, 8192], half))


@without_portable
def test_a_product_is_rounded_once(backend, half):
    a, b = mixed(33, 70).astype(half), mixed(70, 19).astype(half)
    found = backend.numpy(mf.matmul(backend.array(a), backend.array(b)))
    assert_same_values(found, (a.astype(np.float32) @ b.astype(np.float32)).astype(half))


@only_numpy
def test_promotion_is_numpys(backend, half):
    others = [np.ones(2, code) for code in "? i1 u1 i2 u4 i8 f2 f4 f8 c8 c16".split()]
    f = lambda x, others: [x + y for y in (*others, 1, 2.5, 1j, True)]
    assert_same_as_plain(backend, f, np.ones(2, half), others, whole=keeps_its_type(half))
    g = lambda x: (x @ x, x.sum(), np.clip(x, 0, 0.5), np.gradient(x), x.reshape(-1))
    assert_same_as_plain(backend, g, np.ones((4, 4), half))


@whole(counting(6, 4, dtype="float16"), np.array([4, 0, 4]))
def test_views_updates_and_loops(x, rows):
    x[rows] = x[rows[::-1]] / 3
    x[::2, 1] += 0.1
    for _ in range(20):
        x[1:] = (x[1:] + x[:-1]) * 0.49
    return x.T[::-1], x.max(axis=0), x.argmin(), np.where(x > 9, x, 0.3)


@without_portable
def test_any_layout_and_captured_arrays(backend):
    x = np.zeros(49, np.uint8)[1:].view(np.float16).reshape(4, 6)
    x[...] = counting(4, 6)
    assert_equals_numpy(backend, lambda xp, x, y: x * y.T, x, counting(6, 8, dtype="f2")[::-1, ::2])
    out = backend.array(np.zeros((6, 4), np.float16))
    mf.negative(backend.array(x), out=out.T)
    assert_same_values(backend.numpy(out), -x.T)


@without_portable
def test_routines_take_them_widened(backend):
    x = (mixed(3, 50) / 7).astype(np.float16)
    assert_equals_numpy(backend, lambda xp, x: (xp.sort(x), xp.argsort(x, stable=True)), x)
    assert mf.median(backend.array(np.full(2, 60000, np.float16))) == 60000


def test_a_table_is_not_widened_for_a_few_rows():
    table, rows = mf.ArraySpec((50000, 64), "float16"), mf.ArraySpec((8,), "int64")
    plan = mf.fuse(lambda table, rows: table[rows] * 2).explain(table, rows, target="cpu")
    assert plan.workspace_bytes < 4096


@pytest.mark.heavy
def test_on_the_cpu_a_large_product_is_left_to_a_library_that_has_halves():
    jnp = pytest.importorskip("jax.numpy")

    def breaks(rows, target="cpu", **options):
        a, b = jnp.ones((rows, 512), "float16"), jnp.ones((512, 512), "float16")
        f = mf.fuse(lambda a, b: a @ b + 1, **options)
        return [
            any("break" in note for note in f.explain(a, b, target=target).notes) for _ in range(2)
        ]

    assert breaks(512) == [True, True]
    assert breaks(512, whole=True) == breaks(2) == breaks(512, "sm_90") == [False, False]


def test_kernels_compile():
    f = mf.fuse(lambda x, y, z: (x * x + z.astype("float16"), y * y + z.astype(y.dtype)))
    specs = [mf.ArraySpec((4096,), dtype) for dtype in ("float16", "bfloat16", "float64")]
    plan = f.explain(*specs, target="sm_90")
    assert len(plan.steps) == 1
    assert_compiles_cleanly(plan)


def test_ml_dtypes_is_not_needed():
    script = """
        import sys
        sys.modules["ml_dtypes"] = None
        import numpy as np, matfuse as mf
        x = np.array([1.003, 257], "f4")
        print(mf.fuse(lambda x: mf.astype(mf.astype(x, mf.bfloat16) + 1, mf.float32))(x))
        try:
            mf.astype(x, "bfloat16")
        except TypeError as error:
            print(error)
    """
    values, error = run_python(script).splitlines()
    assert values == "[  2. 256.]"
    assert "pip install ml_dtypes" in error


@pytest.mark.heavy
def test_jax_has_its_own_promotion():
    jnp = pytest.importorskip("jax.numpy")

    def f(b, h, i, z):
        return b * i, h / i, b + h, b * 1.5, b @ b, z * i, h * z, jnp.where(i > 1, b, i), i * 1j

    given = [
        jnp.arange(1, 4, dtype=dtype) for dtype in ("bfloat16", "float16", "int32", "complex64")
    ]
    for found, wanted in zip(mf.fuse(f)(*given), f(*given), strict=True):
        assert type(found) is type(wanted)
        np.testing.assert_array_equal(np.asarray(found), np.asarray(wanted), strict=True)
