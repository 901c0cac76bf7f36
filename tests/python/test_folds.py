"""Several reductions of one array, and variances, in one pass."""

import itertools
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from random_programs import LAYOUTS, laid_out
from support import (
    assert_compiles_cleanly,
    assert_equals_numpy,
    fused,
    whole_numbers,
    without_portable,
)

# name: (shape, axis)
REGIMES = {
    "tiny": ((3001, 3), 1),
    "short": ((301, 84), 1),
    "rows": ((37, 1089), 1),
    "one huge": ((300_003,), None),
    "few huge": ((3, 200_000), 1),
    "columns": ((70, 1028), 0),
    "short columns": ((3, 5000), 0),
    "few columns": ((50_001, 3), 0),
    "tall columns": ((1500, 72), 0),
    "middle": ((7, 33, 10), 1),
    "apart": ((90, 5, 120), (0, 2)),
}
ONE_FOR_EACH_METHOD = ["tiny", "one huge", "tall columns"]


def plans_of(function, *arrays):
    return [fused(function).explain(*arrays, target=target) for target in ("cpu", "sm_80", "sm_90")]


def assert_steps(count, function, *arrays):
    for plan in plans_of(function, *arrays):
        assert len(plan.steps) == count, plan


def assert_one_pass(function, *arrays):
    results = function(np, *arrays)
    results = results if isinstance(results, tuple) else (results,)
    least = sum(array.nbytes for array in (*arrays, *results))
    for plan in plans_of(function, *arrays):
        assert [(step.kind, step.bytes) for step in plan.steps] == [("reduce", least)], plan


def run(backend, function, *arrays):
    return backend.numpy(fused(function)(*map(backend.array, arrays)))


@pytest.mark.parametrize("regime", REGIMES)
@without_portable
def test_sums_extremes_and_their_places_take_one_pass(backend, regime):
    shape, axis = REGIMES[regime]

    def function(xp, x):
        totals = (x.sum(axis), (x % 3).sum(axis), x.max(axis), (x > 98).any(axis), x.min(axis))
        return totals if regime == "apart" else (x.argmin(axis), *totals, abs(x).argmax(axis))

    x = whole_numbers(shape)
    x.flat[5] = np.nan if x.ndim > 1 else 0
    assert_equals_numpy(backend, function, x)
    assert_one_pass(function, x)


@pytest.mark.parametrize("regime", ONE_FOR_EACH_METHOD)
def test_totals_of_every_type(backend, regime):
    shape, axis = REGIMES[regime]

    def function(xp, x):
        signs = xp.where(x < 0, -1, 1)
        small = (x.max(axis), x.all(axis), xp.astype(x, "int16").min(axis))
        return *small, x.sum(axis), x.argmax(axis), xp.astype(signs, "float32").prod(axis)

    x = whole_numbers(shape, "int8")
    assert_equals_numpy(backend, function, x)
    assert_one_pass(function, x)


@pytest.mark.parametrize("axis", [0, None])
@pytest.mark.parametrize("layout", LAYOUTS)
@without_portable
def test_any_layout(backend, layout, axis):
    function = lambda xp, x: (x.var(axis), x.argmax(axis), x.sum(axis))
    x = laid_out(whole_numbers((12, 7, 20), "float64"), layout)
    for result, expected in zip(run(backend, function, x), function(np, x), strict=True):
        assert_allclose(result, expected, rtol=1e-14)
    assert_steps(1, function, x)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_the_order_of_results_does_not_matter(axis):
    parts = [
        lambda x, y: x.mean(axis),
        lambda x, y: y.max(axis),
        lambda x, y: (x * y).sum(axis),
        lambda x, y: x.std(axis),
    ]
    x = whole_numbers((300, 200))
    for order in itertools.permutations(parts):
        assert_one_pass(lambda xp, x, y, order=order: tuple(f(x, y) for f in order), x, x + 1)


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        (lambda xp, x: (x.sum(0), x.sum(1), x.max(0), x.max(1)), 2),
        (lambda xp, x: (x.sum(0), x / x.sum(0), x.max(0)), 2),
        (lambda xp, x: (x.sum(0), (x * x.max(1, keepdims=True)).sum(0)), 2),
        (lambda xp, x: (x.max(0), (x - x.max(0)).sum(0), x.min(0), (x / x.min(0)).max(0)), 2),
        (lambda xp, x: (x.sum(0), xp.cumulative_sum(x.sum(0)) + x.max(0)), 3),
        (lambda xp, x: (x.sum(0), x.sum(0)[::-1] - x.max(0)), 2),
        (lambda xp, x: (x.sum(), xp.reshape(x, (-1,)).max(), x[None].argmin()), 1),
        (lambda xp, x: (x.sum(0), x.mean(0), x.max(0) - x.min(0), x.max(0)), 1),
        (lambda xp, x: tuple(x[:, i].sum() for i in range(6)), 1),
        (lambda xp, x: tuple((x + i).max(0) for i in range(30)), 2),
        (lambda xp, x: ((x % 7 % 5).sum(0), (x % 7 % 5).max(0)), 1),
        (lambda xp, x: ((x % 7 % 5).sum(0), x % 7 % 5, (x % 7 % 5).max(0)), 2),
    ],
    ids=[
        "two axes",
        "a map between",
        "one must wait",
        "two rounds",
        "a scan between",
        "a total from elsewhere",
        "reshaped",
        "maps of totals",
        "slices",
        "too many",
        "costly",
        "costly and kept",
    ],
)
@without_portable
def test_work_around_them(backend, function, steps):
    x = whole_numbers((128, 96))
    assert_equals_numpy(backend, function, x)
    assert_steps(steps, function, x)


@without_portable
def test_a_costly_term_of_pairs_is_not_stored(backend):
    def forces(xp, x, y):
        dx, dy = x[:, None] - x, y[:, None] - y
        weight = (dx * dx + dy * dy) % 7 % 5
        return (dx * weight).sum(1), (dy * weight).sum(1), (weight % 3 % 2).max(1)

    x, y = whole_numbers((2, 700))
    assert_equals_numpy(backend, forces, x, y)
    assert_one_pass(forces, x, y)


def test_waiting_for_a_pass_keeps_no_product_alive():
    def function(xp, w, *factors):
        return tuple(((a @ a) * w).sum() for a in factors)

    matrix = mf.ArraySpec((512, 512), "float64")
    plan = fused(function).explain(*[matrix] * 9, target="cpu")
    assert plan.workspace_bytes < 2 * 512 * 512 * 8


@pytest.mark.parametrize("until", [None, lambda x: x.max() - x.min() > 10_000])
@without_portable
def test_in_a_loop(backend, until):
    step = lambda x: (x + x.sum(0) * x.max(0) - x.min(0)) % 101
    x = expected = whole_numbers((5000, 6), "int64")
    for _ in range(5):
        expected = step(expected)
    result = mf.fuse(lambda x: mf.iterate(5, step, x, until=until))(backend.array(x))
    assert_array_equal(backend.numpy(result), expected)


def random_reductions(seed):
    def function(xp, *values):
        rng = random.Random(seed)
        values = list(values)
        for _ in range(rng.randrange(4, 24)):
            a, b, axis = rng.choice(values[:3]), rng.choice(values), rng.choice([0, 0, 1, None])
            name = rng.choice(["sum", "max", "min", "argmax"])
            term = rng.choice([a, a, a * b, a - b, a % 7 % 5])
            total = getattr(term, name)(axis, keepdims=True)
            mixed = [total + b, total[::-1, ::-1] * b, xp.cumulative_sum(b, axis=1) + total]
            values.append(rng.choice([total, total, total // 3, *mixed]))
            if rng.random() < 0.1:
                values[rng.randrange(3)] = a + values[-1]
        return tuple(rng.sample(values[2:], rng.randrange(2, len(values) - 1)))

    return function


@pytest.mark.parametrize("seed", range(12))
@without_portable
def test_random_reductions(backend, seed):
    x = whole_numbers((40, 36), "int64")
    assert_equals_numpy(backend, random_reductions(seed), x, x[::-1] // 2, x.copy())


def hard_samples(shape, dtype):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=shape)
    spike = noise.copy()
    spike.flat[0] = 1e6
    info = np.finfo(dtype)
    samples = {
        "ordinary": noise,
        "large mean": 1e4 + noise,
        "last bits": 1 + 64 * info.eps * noise,
        "sorted": np.sort(noise, axis=None).reshape(shape),
        "spike": spike,
        "huge": np.sqrt(info.max) / 1e4 * (noise + 1e3),
        "tiny": np.sqrt(info.tiny) * 1e5 * noise,
    }
    return {name: values.astype(dtype) for name, values in samples.items()}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("regime", REGIMES)
@without_portable
def test_a_variance_is_one_pass_with_the_accuracy_of_two(backend, regime, dtype):
    shape, axis = REGIMES[regime]
    # With an argmax, a GPU does not hold short rows for a second look.
    other = "max" if regime == "apart" else "argmax"
    function = lambda xp, x: (x.mean(axis, keepdims=True), x.var(axis), getattr(x, other)(axis))
    compiled = fused(function)
    for name, x in hard_samples(shape, dtype).items():
        there = backend.array(x)
        mean, variance, _ = backend.numpy(compiled(there))
        # What a second pass would give, if it rounded nothing.
        expected = np.square(x.astype(np.longdouble) - mean).mean(axis)
        assert_allclose(variance, expected, rtol=3 * np.finfo(dtype).eps, err_msg=name)
        assert_array_equal(backend.numpy(compiled(there))[1], variance)
    assert_one_pass(function, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: x.var(),
        lambda xp, x: xp.std(x, axis=0, correction=1),
        lambda xp, x: xp.var(x, axis=1, keepdims=True),
        lambda xp, x: ((x - x.mean(0)) ** 2).sum(0),
        lambda xp, x: ((x * 0.5 - (x * 0.5).sum(0) / len(x)) ** 2).sum(0) / (len(x) - 1),
        lambda xp, x: ((x.mean() - x) * (x.mean() - x)).mean(),
        lambda xp, x: xp.var(xp.exp(xp.sin(x)) * xp.tanh(x)),
        lambda xp, x: (x.sum(0), x.var(0), x.mean(0), x.std(0), (x * x).var(0)),
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "int32"])
@without_portable
def test_a_variance_however_it_is_spelled(backend, function, dtype):
    x = whole_numbers((256, 2048), dtype)
    assert_allclose(run(backend, function, x), function(np, x), rtol=1e-13)
    assert_one_pass(function, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: ((x - x.max(0)) ** 2).sum(0),
        lambda xp, x: ((x - x.sum(0) / 2) ** 2).sum(0),
        lambda xp, x: ((x + 1 - x.mean(0)) ** 2).sum(0),
        lambda xp, x: ((x - x.mean(0)[::-1]) ** 2).sum(0),
        lambda xp, x: ((x - x.mean(0)) ** 2).max(0),
    ],
)
@without_portable
def test_what_only_looks_like_a_variance_is_done_as_written(backend, function):
    x = whole_numbers((64, 48), "float64")
    assert_equals_numpy(backend, function, x)
    assert_steps(2, function, x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [5, 4096, 70_001])
@without_portable
def test_a_variance_of_special_values_is_numpys(backend, length, dtype):
    largest = np.finfo(dtype).max
    x = np.ones((length, 10), dtype)
    x[0, 0], x[-1, 1], x[2, 2] = np.nan, np.inf, -np.inf
    x[1, 3], x[-2, 3] = np.inf, -np.inf
    x[:, 4] = largest  # the mean overflows
    x[0, 5], x[1, 5] = largest, -largest  # so does a difference
    x[-1, 6] = largest / 4  # and a square
    x[:, 7] = 2.0 ** (np.finfo(dtype).maxexp - 20)  # but nothing here
    x[:, 8] = np.finfo(dtype).smallest_subnormal
    assert_equals_numpy(backend, lambda xp, x: x.var(0), x)
    assert_equals_numpy(backend, lambda xp, x: (x.std(1), x.argmax(1)), x.T.copy())


@without_portable
def test_deviations_from_a_sum_over_any_number(backend):
    def function(xp, x, divisor):
        return ((x - x.sum(0) / divisor) ** 2).sum(0)

    x = whole_numbers((5000, 4), "float64")
    x[7, 1], x[9, 2] = np.inf, np.nan
    compiled = fused(function)
    for divisor in (5000.0, 3.0, -7.0, 0.0, -0.0, np.inf):
        with np.errstate(all="ignore"):
            expected = function(np, x.astype(np.longdouble), divisor)
        assert_allclose(backend.numpy(compiled(backend.array(x), divisor)), expected, rtol=1e-15)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("regime", ONE_FOR_EACH_METHOD)
def test_kernels_compile_cleanly(regime, dtype, target):
    shape, axis = REGIMES[regime]
    function = lambda xp, x: (x.argmax(axis), x.var(axis), x.min(axis), (x * x).sum(axis))
    assert_compiles_cleanly(fused(function).explain(mf.ArraySpec(shape, dtype), target=target))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_without_reordering_a_variance_has_the_bits_of_two_passes(backend, axis):
    x = backend.array(np.random.default_rng(0).normal(100, 1, (300, 700)).astype("float32"))
    written = mf.fuse(lambda x: x.var(axis), reorder=False)
    second_pass = mf.fuse(lambda x, mean: mf.mean(mf.square(x - mean), axis=axis))
    assert "moments" not in str(written.explain(x, target="sm_90"))
    assert [step.kind for step in written.explain(x, target="cpu").steps] == ["reduce", "reduce"]
    if isinstance(x, np.ndarray):  # a GPU may keep a row on the chip, and group it otherwise
        expected = second_pass(x, mf.mean(x, axis=axis, keepdims=True))
        np.testing.assert_array_equal(written(x), expected)
