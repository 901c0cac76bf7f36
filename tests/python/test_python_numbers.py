"""Python's numbers have the same types and values in a fused function as in the plain one."""

import collections
import dataclasses
import math

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import assert_same_as_plain, counting, only_numpy, scenario
from support import without_portable


@dataclasses.dataclass(frozen=True)
class Constants:
    k: object


@scenario
def test_equal_arguments_of_different_types_are_told_apart(fuse, xp):
    x, pair = xp.full(1, 127, "int8"), collections.namedtuple("pair", "k other")
    by_field, by_item = fuse(lambda x, c: x + c.k), fuse(lambda x, c: x + next(iter(c)))
    for k in (1, 1.0, True, np.int16(1), np.float32(1), 1):
        yield by_field(x, Constants(k)), by_field(x, pair(k, 0))
        yield by_item(x, (k,)), by_item(x, frozenset([k])), by_item(x, {k: None})


WITH_NUMPYS_TYPES = {
    "where of floats": lambda xp, x: (xp.where(x > 0, 1e8 + 1, 1e8) - 1e8).astype("float32"),
    "where of ints": lambda xp, x: xp.where(x > 0, 100, 0) + x,
    "mask times a float": lambda xp, x: ((x > 0) * (1e8 + 1) - 1e8).astype("float32"),
    "zeros": lambda xp, x: xp.zeros(2) + x.astype("float32"),
    "eye": lambda xp, x: xp.eye(2) @ x.astype("float32"),
    "full": lambda xp, x: xp.full(2, 100) + x,
    "dot with an int": lambda xp, x: xp.dot(x, 2),
    "dot of an int": lambda xp, x: xp.dot(3, x),
    "outer with an int": lambda xp, x: xp.outer(x, 2),
    "hstack with an int": lambda xp, x: xp.hstack([x, 1]) * 2,
    "asarray of an int": lambda xp, x: x * xp.asarray(2),
    "a list": lambda xp, x: x + [100, 100],  # noqa: RUF005
}


@pytest.mark.parametrize("name", WITH_NUMPYS_TYPES)
def test_python_numbers_get_numpys_types(name):
    function, x = WITH_NUMPYS_TYPES[name], np.int8([100, -1])
    fused = mf.fuse(function)
    for _ in range(2):
        np.testing.assert_array_equal(fused(np, x), function(np, x), strict=True)


WITH_A_FLOAT = {
    "adding comparisons": lambda x, h: x * ((h > 0) + (h > 1)),
    "isinstance": lambda x, h: (x + 1, isinstance(h, float), np.isscalar(h)),
    "type": lambda x, h: x + 1 if type(h) is float else x - 1,
    "math": lambda x, h: x * math.sqrt(abs(h)) + math.floor(h),
    "branch": lambda x, h: x + h if h > 1 else x - h,
    "rounding": lambda x, h: x * round(h) + int(h) + h // 2 + h % 2,
    "max": lambda x, h: x * max(h, 1),
    "count": lambda x, h: x[: int(abs(h))] + 1,
    "text": lambda x, h: (x + 1, f"{h:.2f} {h}"),
    "key": lambda x, h: x * {2.0: 5}.get(h, 7),
    "method": lambda x, h: x * h.is_integer(),
    "returned": lambda x, h: (x * h, h, h * 2, h > 1),
    "double precision": lambda x, h: x.astype("float32") * ((h + 1e8) - 1e8),
}


@without_portable
@pytest.mark.parametrize("name", WITH_A_FLOAT)
def test_a_float_argument_is_a_python_float(backend, name):
    function, x = WITH_A_FLOAT[name], counting(4)
    fused = mf.fuse(function)
    for h in (2.0, 0.5, -3.25, 2.0):
        results, expected = fused(backend.array(x), h), function(x, h)
        pairs = zip(results, expected, strict=True) if type(expected) is tuple else None
        for result, wanted in pairs or [(results, expected)]:
            if isinstance(wanted, np.ndarray):
                np.testing.assert_array_equal(backend.numpy(result), wanted, strict=True)
            else:
                assert (type(result), result) == (type(wanted), wanted)


def test_dividing_by_a_float_argument_of_zero_raises():
    f = mf.fuse(lambda x, h: x * (1 / h))
    assert f(np.ones(1), 2.0) == f(np.ones(1), 2.0) == 0.5
    with pytest.raises(ZeroDivisionError):
        f(np.ones(1), 0.0)


@only_numpy
@pytest.mark.parametrize("p", [0.5, 2.0, -1.0, 0.0, 1.0, 3.0, -0.5])
def test_powers_have_numpys_special_values(backend, p):
    x = np.array([-np.inf, -4, -0.0, 0, 4, np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_same_as_plain(backend, lambda x, p: x**p, x, p)
        assert_same_as_plain(backend, lambda x: x**p, x)


@only_numpy
@pytest.mark.parametrize(
    "power", [lambda x: 2**x, lambda x: x**x, lambda x: x**-1, lambda x: np.power(3, x - 5)]
)
def test_a_negative_power_of_an_integer_raises(backend, power):
    assert_same_as_plain(backend, power, np.array([2, -1]), raises=ValueError)


def _assign(key):
    return lambda ints, value: ints.__setitem__(key, value)


STORES = {
    "element": _assign(0),
    "slice": _assign(slice(None)),
    "indices": _assign([0]),
    "list": lambda ints, value: ints.__setitem__(..., [value, value]),
    "fill": lambda ints, value: ints.fill(value),
    "array": lambda ints, value: np.copyto(ints, np.array([value, value], ints.dtype)),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", STORES)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_a_number_that_integers_cannot_hold_raises_as_in_numpy(name, dtype):
    def plain(ints, x):
        STORES[name](ints, x if type(x) is float else x[0] * 1)

    def fails(function, x):
        try:
            function(np.zeros(2, dtype), x)
        except (ValueError, OverflowError):
            return True
        return False

    fused, floats = mf.fuse(plain), [math.nan, -math.inf, 127.9, 128.0, -128.9, -(2.0**63), 2.0**63]
    others = np.float32([np.nan]), np.int64([-129]), np.int64([127]), np.uint64([2**63])
    for x in (*floats, *np.array(floats)[:, None], *others):
        assert fails(fused, x) == fails(plain, x), x


def test_a_complex_number_leaves_a_rolled_loop_as_pythons():
    def spin(x, steps):
        time = 0.0
        for t in range(steps):
            c = 1j * t
            size, time = abs(c + 1), time + 0.5
            x = x + c
        return x, c, size, time * 1j

    fused, x = mf.fuse(spin), np.zeros(2, complex)
    for found, wanted in zip(fused(x, 20), spin(x, 20), strict=True):
        assert type(found) is type(wanted)
        np.testing.assert_array_equal(found, wanted)
    assert len(fused.explain(x, 2000).steps) <= len(fused.explain(x, 20).steps)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_a_number_that_max_chooses_over_a_narrow_element_does_not_wrap(dtype):
    function = lambda x: max(x[0], 100) * 100 * 100
    x = np.arange(3, dtype=dtype)
    assert mf.fuse(function)(x) == function(x) == 10**6
