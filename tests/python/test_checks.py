"""Errors that only the data can reveal: indices out of range, and negative integer powers."""

import concurrent.futures

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import (
    assert_compiles_cleanly,
    assert_equals_numpy,
    captured,
    delay_stream,
    fused,
    whole_numbers,
)

X = np.arange(10, 20, dtype=np.float32)


def take(xp, x, indices):
    return xp.take(x, indices)


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [("int64", 10), ("int64", -11), ("int64", -(2**63)), ("int8", -128), ("uint32", 2**32 - 1)],
)
def test_an_index_out_of_range_is_raised_and_the_next_call_works(backend, dtype, bad):
    function, x = fused(take), backend.array(X)
    good = np.resize(np.arange(0 if dtype == "uint32" else -10, 10), 5001).astype(dtype)
    for place in (0, 2500, -1):
        indices = good.copy()
        indices[place] = bad
        with pytest.raises(IndexError, match=f"take: index {bad} is out of range .* size is 10"):
            function(x, backend.array(indices))
        assert_array_equal(backend.numpy(function(x, backend.array(good))), X[good])


def shifted_powers(xp, x, i):
    powers = 2 ** (i - 1)
    return powers[:-2] + powers[1:-1] + powers[2:]


def softmax_of_taken(xp, x, i):
    rows = xp.take(x, i - 1)
    rows = rows - rows.max(axis=1, keepdims=True)
    return rows - rows.sum(axis=1, keepdims=True)


# Each fails if any of `i` is far below 1, or if a kernel checks the zeros that pad it.
FUSED = {
    "padded": lambda xp, x, i: xp.pad(2 ** (i - 1), 3),
    "joined": lambda xp, x, i: xp.concat([2 ** (i - 1), xp.take(i, i - 1, axis=0)[:, 0]]),
    "transposed": lambda xp, x, i: (2 ** (i - 1)).T,
    "stencil": shifted_powers,
    "sum": lambda xp, x, i: (2 ** (i - 1)).sum(axis=0),
    "power of a sum": lambda xp, x, i: 2 ** (i.min(axis=1) - 1),
    "running sum": lambda xp, x, i: xp.cumulative_sum(2 ** (i - 1), axis=1),
    "rows": softmax_of_taken,
    "operand": lambda xp, x, i: xp.take(x, i - 1) @ xp.take(x, i - 1).T,
    "power of a product": lambda xp, x, i: (
        1 ** (i.astype(np.int32) @ abs(i.T).astype(np.int32) - 1)
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_a_check_fused_into_any_kernel_sees_just_the_real_elements(backend, name):
    i = np.random.default_rng(0).integers(1, 9, (67, 45))
    assert_equals_numpy(backend, FUSED[name], X, i)
    i[-1, -1] = -1000
    with pytest.raises((IndexError, ValueError), match=r"out of range|negative power"):
        fused(FUSED[name])(backend.array(X), backend.array(i))


def test_a_negative_integer_power_is_numpys_error(backend):
    power = fused(lambda xp, x: 2**x)
    with pytest.raises(ValueError, match="negative power: got -3"):
        power(backend.array(np.int16([1, -3])))
    assert_array_equal(backend.numpy(power(backend.array(np.int16([1, 3])))), [2, 8])


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("shape", [(5000,), (7, 13)])
def test_a_scans_operator_is_checked_as_a_serial_loop_would_be(backend, shape, exclusive):
    def join(a, b):  # lengths are kept 1 too high, so that padding would be negative
        return a[0] * 3 ** (b[1] - 1) + b[0], a[1] + b[1] - 1

    hashes = mf.fuse(lambda x, n: mf.scan(join, (x, n), (0, 1), axis=-1, exclusive=exclusive)[0])
    x, lengths = whole_numbers(shape, "int64"), np.full(shape, 2)
    expected = np.zeros((*shape[:-1], shape[-1] + 1), np.int64)
    for i in range(shape[-1]):
        expected[..., i + 1 : i + 2] = expected[..., i : i + 1] * 3 + x[..., i : i + 1]
    got = backend.numpy(hashes(backend.array(x), backend.array(lengths)))
    assert_array_equal(got, expected[..., :-1] if exclusive else expected[..., 1:])
    lengths[..., -2] = 0
    with pytest.raises(ValueError, match="got -1"):
        hashes(backend.array(x), backend.array(lengths))


def test_a_sweeps_rule_is_checked_only_inside_the_array(backend):
    def rule(before, here, after):
        return 2 ** (before - 1) % 5 + 3 ** (after - 1) % 3 + 1

    sweep = mf.fuse(lambda x: mf.sweep(rule, x, axis=0))
    x = np.random.default_rng(0).integers(1, 9, (50, 37))
    expected = x.copy()
    for i in range(1, len(x) - 1):
        expected[i] = rule(*expected[i - 1 : i + 2])
    assert_array_equal(backend.numpy(sweep(backend.array(x))), expected)
    x[-1, 5] = -6
    with pytest.raises(ValueError, match="got -7"):
        sweep(backend.array(x))


def test_the_first_failure_ends_a_loop_of_any_length(backend):
    def step(i):
        return mf.take(table, i)

    table = backend.array(np.array([1, 2, 77]))
    for until in (None, lambda i: i < 0):
        chase = mf.fuse(lambda i, until=until: mf.iterate(10**12, step, i, until=until))
        with pytest.raises(IndexError, match="index 77 "):
            chase(backend.array(np.array([0])))


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_until_does_not_test_the_state_that_the_last_step_leaves(backend, steps):
    @mf.fuse
    def search(flags, i, n):
        return mf.iterate(n, lambda i: i + 1, i, until=lambda i: mf.take(flags, i))

    flags, start = backend.array(np.zeros(steps, bool)), backend.array(np.array([0]))
    assert_array_equal(backend.numpy(search(flags, start, steps)), [steps])
    with pytest.raises(IndexError, match=f"index {steps} "):
        search(flags, start, steps + 1)
    flags[-1] = True
    assert_array_equal(backend.numpy(search(flags, start, steps)), [steps - 1])


def counted(x, first, step, steps, until=None):
    def body(state):
        i, total = state
        return i + step, total + mf.take(x, i)

    return mf.iterate(steps, body, (first, x[0]), until=until)[1]


def waits(function):
    """Whether a GPU's plan for `function` of 300 floats and some int64 says that it must wait."""
    plan = mf.fuse(function).explain(np.ones(300), np.ones(8, np.int64), target="sm_90")
    return any("waits for the GPU" in note for note in plan.notes)


@pytest.mark.parametrize(
    ("expression", "may_fail"),
    [
        ("i", True),
        ("mf.argmin(x)", False),
        ("mf.argmax(x) + 1", True),
        ("-1 - mf.argmax(x)", False),
        ("i % 300", False),
        ("i % 301", True),
        ("i % -300", False),
        ("i % 150 * 2 + 1", False),
        ("i % 600 // 2", False),
        ("(i % 1200) >> 2", False),
        ("i & 255", False),
        ("i & -4", True),
        ("(i & 255) ^ 7", False),
        ("mf.clip(i, 0, 299)", False),
        ("mf.minimum(i, 299)", True),
        ("mf.minimum(abs(i), 299)", True),  # the least int64 is its own magnitude
        ("mf.maximum(mf.minimum(i, 299), -300)", False),
        ("mf.clip(x, 0, 299.5).astype(np.int32)", False),
        ("mf.clip(x, 0, 300).astype(np.int32)", True),
        ("i.astype(np.uint8)", False),
        ("i.astype(np.int8)", False),
        ("i.astype(np.int16)", True),
        ("(i % 200).astype(np.int8).astype(np.int64) - 200", True),  # it wraps
        ("mf.arange(299) + 1", False),
        ("mf.arange(300)[::-1]", False),
        ("mf.where(i > 0, i % 7, mf.argmax(x))", False),
        ("mf.sum(i > 0)", False),
        ("mf.take(i % 300, i % 8)", False),
    ],
)
def test_only_indices_that_may_be_out_of_range_make_a_call_wait(expression, may_fail):
    assert waits(lambda x, i: mf.take(x, eval(expression, globals(), {"x": x, "i": i}))) == may_fail


@pytest.mark.parametrize(
    ("function", "may_fail"),
    [
        (lambda x, i: counted(x, 0, 1, 300), False),
        (lambda x, i: counted(x, 0, 1, 301), True),
        (lambda x, i: counted(x, 299, -2, 300), False),
        (lambda x, i: counted(x, 0, 1, 300, until=lambda state: state[1] > 5), False),
        (lambda x, i: counted(x, i[0], 1, 2), True),
        (lambda x, i: mf.iterate(300, mf.add, x[0], over=x, until=lambda s: s > 5), False),
        (
            lambda x, i: mf.iterate(9, lambda s, t: s + mf.take(x, t), x[0], over=mf.arange(9)),
            False,
        ),
        (lambda x, i: i**i, True),
        (lambda x, i: i ** (i % 5), False),
        (lambda x, i: i ** i.astype(np.uint32), False),
        (lambda x, i: x[:8] ** i, False),
    ],
)
def test_only_loops_and_powers_that_may_fail_make_a_call_wait(function, may_fail):
    assert waits(function) == may_fail


def test_no_check_is_dropped_that_could_fail():
    rng = np.random.default_rng(0)
    names = ["add", "subtract", "multiply", "floor_divide", "remainder", "minimum", "maximum"]
    names += [
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "bitwise_left_shift",
        "bitwise_right_shift",
    ]
    a, b = np.mgrid[-128:128, -128:128].astype(np.int8)
    for _ in range(300):
        name, bounds = rng.choice(names), np.sort(rng.integers(-9, 14, (2, 2))).tolist()

        def indices(xp, a, b, name=name, bounds=bounds):
            return getattr(xp, name)(xp.clip(a, *bounds[0]), xp.clip(b, *bounds[1]))

        with np.errstate(all="ignore"):
            values = indices(np, a, b).astype(int)
        too_few = max(values.max(), -values.min() - 1)
        with pytest.raises(IndexError):
            mf.fuse(lambda x, a, b: mf.take(x, indices(mf, a, b)))(np.ones(too_few), a, b)


@pytest.mark.parametrize("name", ["stencil", "sum", "running sum", "operand"])
def test_kernels_with_checks_compile(name):
    assert_compiles_cleanly(fused(FUSED[name]).explain(X, np.ones((67, 45), int), target="sm_90"))


@pytest.mark.gpu
def test_a_call_whose_indices_are_in_range_does_not_wait():
    import cupy

    function = mf.fuse(lambda x, i: mf.take(x, i % 10) + mf.take(x, mf.argmin(x)))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, indices = cupy.asarray(X), cupy.arange(-50, 50)
        function(x, indices)
        delay_stream(stream, 500)
        result = function(x, indices)
        assert not stream.done
        assert_array_equal(result.get(), np.tile(X, 10) + X[0])


@pytest.mark.gpu
def test_a_replays_failure_is_raised_by_the_next_call():
    import cupy

    function = fused(take)
    x, indices, good = cupy.asarray(X), cupy.arange(3), cupy.arange(3)
    result, replay = captured(cupy, lambda: function(x, indices))
    for bad in (10, 11):
        indices[1] = bad
        replay()
        with pytest.raises(IndexError, match=f"index {bad} .* earlier replay"):
            function(x, good)
        indices[1] = -1
        replay()
        assert_array_equal(function(x, good).get(), X[:3])
        assert_array_equal(result.get(), X[[0, -1, 2]])


@pytest.mark.gpu
@pytest.mark.parametrize("count", [100, 8_000_000])
def test_host_arrays_fail_on_the_gpu_too(count):
    function = mf.fuse(lambda x, i: mf.take(x, i), device="cuda")
    indices = np.arange(count) % 10
    assert ("stream through" in str(function.explain(X, indices))) == (count > 100)
    for place in (0, -1):
        wrong = indices.copy()
        wrong[place] = 99
        with pytest.raises(IndexError, match="index 99 "):
            function(X, wrong)
        assert_array_equal(function(X, indices), X[indices])


@pytest.mark.gpu
def test_threads_on_one_stream_each_get_their_own_error():
    import cupy

    function, x = fused(take), cupy.asarray(X)

    def outcome(index):
        try:
            return function(x, cupy.full(1000, index)).get()[0]
        except IndexError as error:
            return int(str(error).split()[2])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(outcome, [3, 100, 5, 200] * 50))
    assert outcomes == [13, 100, 15, 200] * 50
