"""On a GPU, pairs that stay out of memory give the results that stored ones would."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hard_products
import matfuse as mf
from bench.programs import PROGRAMS, Source, python_loop
from pair_programs import (
    ATTENTIONS,
    attention,
    bare_attention,
    blank,
    causal_attention,
    follow_the_nearest,
    in_halves,
    logsumexp,
    normal,
    random_pairs,
    regression,
    softmax,
)
from support import assert_equals_numpy, fused, whole_numbers
from test_pair_plans import passes, plan_of

DEFAULT_COUNT = {"gpu": 30}


def on_gpus(test):
    both = pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
    return pytest.mark.gpu(pytest.mark.usefixtures("_always")(both(test)))


@pytest.fixture
def _always(monkeypatch):
    """Small arrays would otherwise be stored."""
    monkeypatch.setenv("MATFUSE_PAIRS", "always")


def streamed(backend, program, *arrays, **options):
    function = mf.fuse(lambda *x: program(mf, *x), **options)
    given = [backend.array(x) for x in arrays]
    assert passes(function.explain(*given))
    return backend.numpy(function(*given))


def exactly(program, *arrays):
    with np.errstate(all="ignore"):
        return program(np, *(x.astype("float64") if x.dtype.kind == "f" else x for x in arrays))


def assert_close(actual, expected, tolerance=3e-6):
    """Inf and NaN must agree too."""
    largest = np.max(abs(expected), where=np.isfinite(expected), initial=0)
    assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


@on_gpus
@pytest.mark.parametrize("name", ATTENTIONS)
def test_each_spelling_of_attention(backend, name):
    arrays = normal((2, 150, 24), (2, 201, 24), (2, 201, 40))
    assert_close(streamed(backend, ATTENTIONS[name], *arrays), exactly(ATTENTIONS[name], *arrays))


@on_gpus
@pytest.mark.parametrize(
    ("rows", "columns", "depth", "width"),
    [
        (128, 256, 64, 64),
        (380, 128, 64, 33),
        (130, 300, 128, 128),
        (9, 5000, 5, 3),
        (310, 330, 300, 200),
    ],
)
def test_sizes(backend, rows, columns, depth, width):
    q, k, v = normal((rows, depth), (columns, depth), (columns, width))
    q *= 4 / depth**0.5
    assert_close(streamed(backend, attention, q, k, v), exactly(attention, q, k, v))


@on_gpus
@pytest.mark.parametrize("name", ["kernel-product", "nearest", "nbody", "nmf-kl", "kmeans"])
def test_whole_programs(backend, name):
    inputs = PROGRAMS[name].inputs(Source(scale=0.0007))
    expected = exactly(lambda xp, *x: PROGRAMS[name].function(xp, python_loop, *x), *inputs)
    actual = streamed(backend, lambda xp, *x: PROGRAMS[name].function(xp, mf.iterate, *x), *inputs)
    assert_close(actual, expected, 1e-5)


@on_gpus
@pytest.mark.parametrize("dtype", ["float32", "int32", "int8"])
def test_whole_numbers_and_ties_are_exact(backend, dtype):
    def program(xp, x, y, v):
        s = x @ y.T
        extremes = xp.argmax(s, axis=1), xp.argmin(s, axis=1), xp.max(s, axis=1)
        return *extremes, xp.any(s > 30, axis=0), xp.all(s < 35, axis=1), s @ v

    x, y, v = (whole_numbers(shape, dtype) % 3 for shape in [(70, 20), (1500, 20), (1500, 12)])
    assert passes(plan_of(program, x, y, v))
    assert_equals_numpy(backend, program, x, y, v)


@on_gpus
def test_the_first_nan_is_the_extreme(backend):
    x, y = whole_numbers((40, 16)), whole_numbers((900, 16))
    y[[333, 700], 2] = np.nan
    assert_equals_numpy(
        backend, lambda xp, x, y: (xp.argmin(x @ y.T, axis=1), xp.max(x @ y.T, axis=1)), x, y
    )


@on_gpus
@pytest.mark.parametrize("reorder", [True, False])
def test_masked_rows_and_blocks_and_very_low_scores(backend, reorder):
    def program(xp, q, k, v, bias):
        s = q @ k.T + bias
        return softmax(xp, s) @ v, logsumexp(xp, s, 1)

    q, k = whole_numbers((140, 16)) // 40, whole_numbers((400, 16)) // 40
    (v,), bias = normal((400, 20)), np.zeros((140, 400), "float32")
    bias[::2, :200] = bias[1::4, 100:] = bias[7] = -np.inf
    bias[8:20] -= 1e5
    bias[30, 5], bias[31, 399], bias[32] = np.inf, np.nan, np.finfo("float32").min
    mixed, totals = streamed(backend, program, q, k, v, bias, reorder=reorder)
    with np.errstate(all="ignore"):
        expected = program(np, q, k, v, bias)
    assert_array_equal(np.flatnonzero(np.isnan(mixed).any(axis=1)), [7, 30, 31])
    assert_close(mixed, expected[0])
    assert_allclose(totals, expected[1], rtol=1e-6)


@on_gpus
def test_a_maximum_that_keeps_rising_costs_no_accuracy(backend):
    x, y = np.ones((20, 1), "float32"), np.linspace(0, 3, 40_000, dtype="float32")[None]
    actual = streamed(backend, lambda xp, x, y: xp.sum(softmax(xp, x * y) * y, axis=1), x, y)
    assert_close(actual, exactly(lambda xp, y: np.sum(softmax(xp, y) * y), y), 5e-7)


@on_gpus
@pytest.mark.parametrize("width", [2, 20])
def test_moving_the_divisor_loses_no_range(backend, width):
    q, k, v = normal((70, 16), (300, 16), (300, width))
    large = 2e38 + 1e37 * v
    assert_close(streamed(backend, attention, q, k, large), exactly(attention, q, k, large))

    x, y, small = q[:, :2] / 10, k[:, :2] / 10 + 5.5, 1e-25 * (3 + v)
    assert_close(streamed(backend, regression, x, y, small), exactly(regression, x, y, small), 2e-5)


@on_gpus
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sum_is_finite_wherever_its_running_sum_is(backend, dtype):
    def program(xp, x, y, v):
        return xp.sum(x @ y.T * v, axis=1)

    x, y = (np.eye(1, 16, dtype=dtype).repeat(n, 0) for n in (70, 1001))
    v = 2.0 ** (np.finfo(dtype).maxexp - 1) * (-1) ** np.arange(1001, dtype=dtype)
    assert_array_equal(streamed(backend, program, x, y, v), np.full(70, v[0]))


@on_gpus
def test_a_moved_factor_hides_no_underflow_behind_large_values(backend):
    def shifted(xp, x, y, v):
        s = x[:, None] * y
        return xp.sum(xp.exp(s - xp.min(s, axis=1, keepdims=True) - 60) * v, axis=1)

    def weighted(xp, x, y, v):
        w = x[:, None] * y
        return xp.sum(w / xp.sum(w, axis=1, keepdims=True) * y * v, axis=1)

    x, y, v = np.ones(70, "float32"), *blank(130, 130)
    y[5:7], v[5:7] = (120, 10), (1e-28, 1e30)
    assert_close(streamed(backend, shifted, x, y, v), exactly(shifted, x, y, v))

    x, y, v = 1e-19 * x, np.full(130, 1e-12, "float32"), np.full(130, 1e20, "float32")
    assert_close(streamed(backend, weighted, x, y, v), exactly(weighted, x, y, v))

    x, y, v = np.ones(70, "float32"), *blank(130, 130)
    y[5:7], v[6] = (1e-7, 1e-22), 1e30
    assert_close(streamed(backend, weighted, x, y, v), exactly(weighted, x, y, v))


@on_gpus
@pytest.mark.parametrize("width", [2, 20])
def test_a_masked_inf_is_nan_unless_a_triangle_discards_it(backend, width):
    q, k, v = normal((300, 16), (300, 16), (300, width))
    v[290, 1] = np.inf
    with np.errstate(all="ignore"):
        expected = np.einsum("ij,jc->ic", causal_attention(np, q, k, np.eye(300)), v)
    assert_close(streamed(backend, causal_attention, q, k, v), expected)

    actual = streamed(backend, ATTENTIONS["linear"], q, k, v)
    assert_close(actual[:290], exactly(ATTENTIONS["linear"], q[:290], k[:290], v[:290]))
    assert np.isinf(actual[290:, 1]).all()


@pytest.mark.gpu
@pytest.mark.usefixtures("_always")
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
@pytest.mark.parametrize("kinds", [hard_products.ordinary, hard_products.hard])
def test_both_products_keep_the_bound(backend, kinds):
    pick = fused(lambda xp, a, b, j: xp.sum(xp.where(xp.arange(84) == j, a @ b, 0), axis=1))
    weigh = fused(lambda xp, a, b, x, y: (a * (x @ y.T)) @ b)
    ones = [backend.array(np.eye(1, 16, dtype="float32").repeat(n, 0)) for n in (90, 80)]
    for name, a, b in kinds(90, 80, 84):
        given = backend.array(a), backend.array(b)
        for j in 0, 42:
            column = backend.numpy(pick(*given, backend.array(np.array([j]))))
            assert hard_products.worst_error(a, b[:, [j]], column[:, None]) <= 65, name
        assert hard_products.worst_error(a, b, backend.numpy(weigh(*given, *ones))) <= 65, name
    assert "wgmma" in passes(pick.explain(*given, backend.array(np.array([0]))))[0]
    assert "wgmma" in passes(weigh.explain(*given, *ones))[0]


@on_gpus
def test_a_division_is_correctly_rounded_over_the_whole_range(backend):
    def program(xp, x, y, a, b):
        return xp.max(xp.where(x @ y.T > 0, a[:, None] / b, -np.inf), axis=1)

    rng = np.random.default_rng(0)
    x, y = np.ones((3000, 16), "float32"), np.eye(64, 16, -63, "float32")
    a = np.ldexp(rng.uniform(-2, 2, 3000), rng.integers(-150, 127, 3000)).astype("float32")
    a[:5] = 0, -0.0, np.inf, -np.inf, np.nan
    for divisor in 3, -0.7, 6e17, 0, np.inf, 1e-40, 3e38:
        assert_equals_numpy(backend, program, x, y, a, np.full(64, divisor, "float32"))


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_a_loop_that_makes_its_pairs_again(backend):
    def program(xp, x, y, loop):
        weights = xp.exp(-((x[:, None] - y) ** 2))
        return loop(2, lambda v: 1 / (weights.T @ (1 / (weights @ v))), 1 + 0 * y)

    x, y = normal(8200, 8300)
    actual = streamed(backend, lambda xp, x, y: program(xp, x, y, mf.iterate), x, y)
    assert_allclose(actual, program(np, x, y, python_loop), rtol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_a_loop_finds_the_maxima_that_were_taken_before_it(backend):
    arrays = *normal((8200, 8), (8200, 8)), np.ones((8200, 16), "float32")
    function = mf.fuse(lambda *x: follow_the_nearest(mf, *x, mf.iterate))
    assert backend.numpy(function(*map(backend.array, arrays))).min() == 1


@on_gpus
@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_halves_are_rounded_as_written(backend, half):
    def program(xp, x, y, scales):
        s = xp.astype(x @ y.T * scales, half)
        return xp.astype(xp.max(s + s / 3, axis=1), "float32")

    x, y = whole_numbers((500, 16)), whole_numbers((90, 16))[::-1]
    scales = np.exp2(np.arange(-250, 250, dtype="float32") // 5)[:, None]
    expected = mf.fuse(lambda *x: program(mf, *x), device="cpu")(x, y, scales)
    assert_array_equal(streamed(backend, program, x, y, scales), expected)


@on_gpus
@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("columns", [256, 91])
def test_arithmetic_on_halves_is_rounded_as_written(backend, half, columns):
    """The scales reach from underflow to overflow."""

    def program(xp, x, y, scales, shifts, bias):
        x, y, scales, shifts = (xp.astype(a, half) for a in (x, y, scales, shifts))
        s = xp.matmul(x, y.T) * scales - shifts * scales[3]
        s = xp.astype(s * 0.375, half) + xp.astype(bias, half)
        return xp.astype(xp.stack([xp.min(s, axis=1), xp.max(s * s, axis=1)]), "float32")

    x, y = whole_numbers((500, 16)), whole_numbers((columns, 16))[::-1]
    scales = np.geomspace(1e-8 if half == "float16" else 1e-41, 3, 500, dtype="float32")[:, None]
    shifts, bias = normal((columns,), (500, columns))
    arrays = x, y, scales, shifts, (bias * scales).astype("float16")
    expected = mf.fuse(lambda *x: program(mf, *x), device="cpu")(*arrays)
    assert_array_equal(streamed(backend, program, *arrays), expected)


@pytest.mark.gpu
@pytest.mark.usefixtures("_always")
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
@pytest.mark.parametrize(
    ("columns", "depth", "width"), [(1024, 64, 64), (777, 40, 24), (300, 128, 200), (500, 200, 88)]
)
def test_halves_that_are_read_where_they_lie(backend, columns, depth, width):
    """The heads share their keys, and NaN surrounds the operands."""

    def among_nans(x):
        wider = np.full((*x.shape[:-2], x.shape[-2] + 16, x.shape[-1] + 16), np.nan, "float16")
        wider[..., 8:-8, 8:-8] = x
        return wider[..., 8:-8, 8:-8]

    q, k, v = normal((2, 3, 1200, depth), (2, 1, columns, depth), (2, 3, columns, width))
    arrays = among_nans(q * depth**-0.5), among_nans(k)[..., ::-1, :], among_nans(v)
    program = partial(bare_attention, False)
    actual = streamed(backend, program, *arrays)
    assert_close(actual, exactly(program, *arrays), 2**-8)
    assert_array_equal(actual, streamed(backend, program, *map(np.asfortranarray, arrays)))


@on_gpus
@pytest.mark.parametrize(("half", "unit"), [("float16", 2**-11), ("bfloat16", 2**-8)])
@pytest.mark.parametrize(
    ("is_causal", "depth", "width"), [(False, 64, 64), (True, 150, 128), (False, 24, 41)]
)
def test_attention_in_halves_is_no_worse_than_as_written(
    backend, half, unit, is_causal, depth, width
):
    q, k, v = normal((400, depth), (450, depth), (450, width))
    rounded = in_halves(lambda xp, x: x, half)
    q, k, v = (fused(rounded)(x) for x in (q * depth**-0.5, k, v))
    program, exact = (
        in_halves(partial(bare_attention, is_causal), half),
        exactly(partial(bare_attention, is_causal), q, k, v),
    )
    written = mf.fuse(lambda *x: program(mf, *x), device="cpu", reorder=False)(q, k, v)
    actual = streamed(backend, program, q, k, v)
    assert np.linalg.norm(actual - exact) <= np.linalg.norm(written - exact)
    assert_close(actual, exact, 8 * unit)


@on_gpus
def test_a_large_factor_hides_no_underflow_of_float16(backend):
    def program(xp, q, k, v):
        s = q @ k.T
        return xp.exp(s - xp.max(s, axis=1, keepdims=True) / 2) @ v

    q, k, v = np.eye(1, 16, dtype="float32").repeat(70, 0), *blank((130, 16), (130, 16))
    k[0, 0], v[0, 0], v[1, 1] = 20, 1, 1
    actual = streamed(backend, in_halves(program, "float16"), q, k, v)
    assert_allclose(actual, exactly(program, q, k, v), rtol=2**-9)


@on_gpus
def test_a_result_may_overwrite_the_points(backend):
    def shift(xp, x, v):
        x[...] = xp.exp(x @ x.T / 16) @ v

    x, v = normal((200, 16), (200, 16))
    given = backend.array(x)
    fused(shift)(given, backend.array(v))
    shift(np, x, v)
    assert_close(backend.numpy(given), x)


@on_gpus
@pytest.mark.parametrize("program", [attention, regression])
def test_gradients(backend, program):
    depth = 24 if program is attention else 2
    arrays = normal((340, depth), (400, depth), (400, 12))
    gradient = mf.grad(lambda *x: mf.sum(program(mf, *x) ** 2), argnums=(0, 1, 2))
    expected = mf.fuse(gradient, device="cpu")(*(x.astype("float64") for x in arrays))
    actual = streamed(backend, lambda _, *x: gradient(*x), *arrays)
    for result, wanted in zip(actual, expected, strict=True):
        assert_close(result, wanted, 1e-5)


@on_gpus
def test_random_programs_give_what_stored_pairs_do(backend, seeds, monkeypatch):
    for seed in seeds:
        program, arrays = random_pairs(seed)
        given = [backend.array(x) for x in arrays]
        tolerance = 2e-5 if arrays[0].dtype == "float32" else 1e-13
        for setting in "01":
            monkeypatch.setenv("MATFUSE_GROUPS", setting)
            results = backend.numpy(fused(program)(*given))
            for result, wanted in zip(results, exactly(program, *arrays), strict=True):
                assert_close(result.astype("float64"), wanted.astype("float64"), tolerance)
