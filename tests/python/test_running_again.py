"""A function that runs again repeats its earlier operations, but only those that are the same."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import counting, running_again, scenario


def again(fuse, function):
    fused = fuse(function)

    def call(*args):
        with running_again(fused):
            return fused(*args)

    return call


@scenario
def test_literals_that_compare_equal(fuse, xp):
    def f(x, which):
        if which == 0:
            return xp.copysign(x, 0.0), (x > 2) + True
        if which == 1:
            return xp.copysign(x, -0.0), (x > 2) + 1
        return xp.copysign(x, -1), (x > 2) + 1.0

    f = again(fuse, f)
    for which in (0, 1, 2) * 2:
        yield f(xp.asarray(counting(4)), which)


@scenario
def test_numbers_that_arrive_in_another_order(fuse, xp):
    def f(x, a, b, n, is_swapped):
        first = x * (b if is_swapped else a)
        return first, x * a + n, x * b, x * 2**60

    f = again(fuse, f)
    for a, n, is_swapped in itertools.product((0.5, np.inf, 3.0), (7, 8), (False, True)):
        yield f(xp.asarray(counting(4)), a, 0.25, n, is_swapped)


@pytest.mark.parametrize("name", ["isclose", "nan_to_num", "trapezoid"])
def test_a_default_that_an_earlier_call_has_used(name):
    def f(x, y, a, b, is_twice):
        function = getattr(np, name)
        others = [x] if name == "isclose" else []
        first = function(x, *others) if is_twice else x * a + b
        return first, function(y, *others)

    fused, x = again(mf.fuse, f), counting(3)
    y = np.array([2, np.nan if name == "nan_to_num" else 3, 4], x.dtype)
    for is_twice in (True, False) * 2:
        np.testing.assert_equal(fused(x, y, 5.0, 6.0, is_twice), f(x, y, 5.0, 6.0, is_twice))


@scenario
def test_other_subscripts_and_axes(fuse, xp):
    def f(x, i, axis):
        x[i] = x[i:].sum(axis=0)
        return x[i], x[:, i:], x.max(axis), x[None, ..., i], x.T[i]

    f = again(fuse, f)
    for i, axis in itertools.product((0, 1, -1, 1), (0, 1, None)):
        yield f(xp.asarray(counting(3, 3)), i, axis)


@scenario
def test_views_of_another_layout(fuse, xp):
    def f(x):
        flat = x[:].reshape(-1)
        flat += 1
        return flat

    f = again(fuse, f)
    for order in "CFCF":
        x = xp.asarray(counting(3, 3), order=order)
        yield f(x), x


@scenario
def test_arguments_that_come_to_overlap(fuse, xp):
    def f(x, y):
        x += 1
        y[1:] = x[:-1] * 2
        return x + y

    f = again(fuse, f)
    for start in (4, 4, 2, 0, 4):
        memory = xp.asarray(counting(8))
        yield f(memory[:4], memory[start : start + 4]), memory


def test_an_array_that_is_kept_in_a_librarys_module():
    def f(x):
        x += 1
        return math.kept[0] * 2

    f, x = again(mf.fuse, f), counting(3)
    with mock.patch("math.kept", x, create=True):
        assert [f(x), f(x), f(x)] == [4, 6, 8]


def test_a_write_is_refused_once_the_array_is_read_only():
    def f(x):
        x[1:] += 1

    f, x = again(mf.fuse, f), counting(3)
    f(x), f(x)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        f(x)
    assert x.tolist() == [1, 4, 5]


def test_a_float_that_comes_not_to_fit():
    def f(x, value):
        x[0] = value

    f, x = again(mf.fuse, f), counting(3, dtype="int8")
    f(x, 5.5), f(x, 6.5)
    with pytest.raises(OverflowError):
        f(x, 1e30)
    assert x.tolist() == [6, 2, 3]


def test_a_product_outside_and_inside_autocast():
    torch = pytest.importorskip("torch")

    def f(a):
        plain = a @ a
        with torch.autocast("cpu"):
            return plain, a @ a

    f = again(mf.fuse, f)
    for _ in range(2):
        assert [x.dtype for x in f(torch.ones(4, 4))] == [torch.float32, torch.bfloat16]


@scenario
def test_methods_have_their_names(fuse, xp):
    def f(x):
        return {method.__name__: method(0) for method in (x.sum, x.max)}

    yield again(fuse, f)(xp.asarray(counting(2, 3)))


def test_a_tuple_of_numbers_is_returned_itself():
    def f(x, sizes):
        x += 1
        return sizes

    sizes = 2, 3
    assert again(mf.fuse, f)(counting(3), sizes) is sizes


def test_a_read_only_array_is_not_assigned_to_itself():
    def f(x):
        x[1:] = x[1:]

    x = counting(3)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        again(mf.fuse, f)(x)


def test_a_jax_array_beside_numpys_with_and_without_64_bits():
    jax = pytest.importorskip("jax")

    def f(x, counts):
        return x + 1, counts.sum()

    f = again(mf.fuse, f)
    counts = jax.device_put(np.full(3, 2**30, np.int32), jax.devices("cpu")[0])
    for is_wide in (False, True, False):
        with jax.enable_x64(is_wide):
            assert int(f(counting(3), counts)[1]) == int(counts.sum())


def test_a_call_after_one_that_failed_with_a_tracked_tensor():
    torch = pytest.importorskip("torch")

    def f(total, x, fails):
        total += x
        if fails:
            raise KeyError
        return total * 2

    f, x = again(mf.fuse, f), torch.ones(2, requires_grad=True)
    with pytest.raises(KeyError):
        f(torch.zeros(2), x, True)
    result = f(torch.zeros(2), x, False)
    assert type(result) is torch.Tensor
    assert result.tolist() == [2, 2]
