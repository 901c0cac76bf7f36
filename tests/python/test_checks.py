"""Errors that only the data can reveal: indices out of range, and negative integer powers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import assert_equals_numpy, fused, whole_numbers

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
