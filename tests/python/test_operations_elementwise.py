"""Element-wise functions: NumPy 2's values, broadcasting and promotion."""

import collections
import itertools
import math
import operator

import numpy as np
import pytest

import matfuse as mf
from support import assert_compiles_cleanly

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float32", "float64"]

TRANSCENDENTAL = [
    "exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "cbrt", "sin", "cos", "tan", "asin",
    "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
]  # fmt: skip
ROUNDED = [*TRANSCENDENTAL, "pow", "atan2", "hypot"]
UNARY = [
    "abs", "negative", "square", "sign", "floor", "ceil", "trunc", "rint", "signbit", "isnan",
    "isinf", "isfinite", "sqrt", "logical_not", "bitwise_invert", *TRANSCENDENTAL,
]  # fmt: skip
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BINARY = [
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow", "maximum",
    "minimum", "logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or",
    "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift", "fmod", "copysign", "nextafter",
    "atan2", "hypot", *COMPARISONS,
]  # fmt: skip


def awkward_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        small = [v for v in (-7, -1, 0, 1, 2, 3, 7, 33, 100) if v >= limits.min]
        return np.array([limits.min, *small, limits.max - 1, limits.max], dtype)
    return np.array(
        [-np.inf, -7.5, -1, -0.0, 0, 1e-30, 0.3, 1, 2, 7.5, 1e30, np.inf, np.nan], dtype
    )


def numpy_result(name, *operands):
    """None, if NumPy has no such function for these types. Its float16 is float32 here."""
    function = getattr(np, name)
    with np.errstate(all="ignore"):
        try:
            result = function(*operands)
        except TypeError:
            return None
        return function(*operands, dtype=np.float32) if result.dtype == np.float16 else result


def assert_matches(name, result, expected):
    if name in ROUNDED and expected.dtype.kind == "f":
        tolerance = 4 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(result, expected, rtol=tolerance, err_msg=name, strict=True)
    else:
        np.testing.assert_array_equal(result, expected, err_msg=name, strict=True)


def operand_pair(name, left, right):
    x, y = awkward_values(left)[:, None], awkward_values(right)
    is_integer_power = name == "pow" and np.result_type(x, y).kind != "f"
    return x, (y[y >= 0] if is_integer_power else y)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_function(backend, dtype):
    operands = np.broadcast_arrays(*operand_pair("pow", dtype, dtype))
    arguments = lambda name, x, y: (x,) if name in UNARY else (x, y)
    expected = {name: numpy_result(name, *arguments(name, *operands)) for name in UNARY + BINARY}
    # Results of one type are stacked, so that they share a kernel.
    groups = collections.defaultdict(list)
    for name, values in expected.items():
        if values is not None:
            groups[values.dtype].append(name)

    @mf.fuse
    def stacked(x, y, names):
        return mf.stack([getattr(mf, name)(*arguments(name, x, y)) for name in names])

    for names in groups.values():
        results = backend.numpy(stacked(*map(backend.array, operands), names))
        for name, result in zip(names, results, strict=True):
            assert_matches(name, result, expected[name])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_error_functions(backend, name, dtype):
    x = awkward_values(dtype)
    expected = np.array([getattr(math, name)(v) for v in x.tolist()], dtype)
    result = backend.numpy(getattr(mf, name)(backend.array(x)))
    np.testing.assert_allclose(result, expected, rtol=5 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normal_quantiles(backend, dtype):
    special, facts = pytest.importorskip("scipy.special"), np.finfo(dtype)
    tails = np.geomspace(facts.smallest_subnormal, 0.5, 3000).astype(dtype)
    p = np.concatenate(
        [awkward_values(dtype), np.linspace(0, 1, 3001, dtype=dtype), tails, 1 - tails]
    )
    expected = special.ndtri(p.astype(np.float64)).astype(dtype)
    result = backend.numpy(mf.ndtri(backend.array(p)))
    np.testing.assert_allclose(result, expected, rtol=8 * facts.eps, strict=True)


def test_every_function_of_floats_compiles_for_a_gpu():
    names = [name for name in UNARY + BINARY if "bitwise" not in name]

    @mf.fuse
    def total(x, y):
        terms = [getattr(mf, name)(*(x, y)[: 1 + (name in BINARY)]) for name in names]
        special = mf.erf(x) + mf.erfc(y) + mf.ndtri(x)
        return sum(terms) + special + mf.threefry(x > 0, 1).astype(x.dtype)

    x = mf.ArraySpec((3,), "float32")
    plan = total.explain(x, x, target="sm_90")
    assert "double" not in plan.steps[0].sources[0]
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_types_that_numpy_refuses_are_refused(name):
    for dtype in DTYPES:
        operands = [np.ones(2, dtype)] * (1 if name in UNARY else 2)
        if numpy_result(name, *operands) is None:
            with pytest.raises(TypeError, match=f"{name}: .*astype"):
                getattr(mf, name)(*operands)
        else:
            assert getattr(mf, name)(*operands).shape == (2,)


@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_types(name):
    for left, right in itertools.product(DTYPES, DTYPES):
        x, y = operand_pair(name, left, right)
        expected = numpy_result(name, x, y)
        if expected is not None:
            assert_matches(name, getattr(mf, name)(x, y), expected)


@pytest.mark.parametrize("number", [True, 3, 0.1])
@pytest.mark.parametrize("name", ["add", "divide", "maximum", "less", "pow"])
def test_numbers_take_the_arrays_type(name, number):
    for dtype in DTYPES:
        x = np.abs(awkward_values(dtype)[1:])
        function = getattr(mf, name)
        closed_over = mf.fuse(lambda x, f=function: (f(x, number), f(number, x)))(x)
        assert_matches(name, closed_over[0], numpy_result(name, x, number))
        assert_matches(name, closed_over[1], numpy_result(name, number, x))
        assert_matches(name, function(x, number), numpy_result(name, x, number))


@pytest.mark.parametrize(
    ("dtype", "number"),
    [
        (dtype, number)
        for dtype in ("bool", "int8", "uint8", "int64", "uint64")
        for number in (-1, 300, -(2**63), 2**63, 2**64 - 1)
        if dtype != "bool" or number < 2**63  # NumPy refuses the others
    ],
)
def test_integers_compare_by_value(dtype, number):
    x = awkward_values(dtype)
    for compare in (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt):
        left, right = mf.fuse(lambda x, f=compare: (f(x, number), f(number, x)))(x)
        assert left.tolist() == [compare(v, number) for v in x.tolist()]
        assert right.tolist() == [compare(number, v) for v in x.tolist()]


@pytest.mark.parametrize(("dtype", "number"), [("int8", 128), ("uint8", -1), ("int64", 2**63)])
def test_a_number_that_does_not_fit_is_refused(dtype, number):
    with pytest.raises(ValueError, match=f"add: {number} does not fit in {dtype}"):
        mf.add(np.ones(2, dtype), number)


@pytest.mark.parametrize("exponent", [-1, 0.5, 1, 2, 2.0])
def test_simple_powers_have_numpys_bits(exponent):
    x = awkward_values("float32")
    with np.errstate(all="ignore"):
        expected = x**exponent
    np.testing.assert_array_equal(mf.fuse(lambda x: x**exponent)(x), expected, strict=True)


def test_scalar_arithmetic_is_rounded_once():
    x = np.linspace(1, 2, 100, dtype=np.float32)
    fn = lambda x, a, b: (a * b + 1e-9) * x
    np.testing.assert_array_equal(mf.fuse(fn)(x, 0.1, 0.7), fn(x, 0.1, 0.7), strict=True)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, s: x + mf.eye(4) * s,
        lambda x, s: x + 2 * mf.eye(4) - mf.ones(4) / 2,
        lambda x, s: x @ (mf.eye(4) + mf.tril(mf.ones((4, 4)))).T,
        lambda x, s: x * mf.where(x > 0, s, 0.0),
        lambda x, s: mf.concat([mf.zeros((1, 4)), x, mf.full((1, 4), s)]),
        lambda x, s: x - mf.arange(0.0, 1.0, 0.25),
        lambda x, s: mf.pad(x, 1, constant_values=s),
        lambda x, s: mf.clip(x, -s, s),
    ],
)
def test_float32_work_stays_float32(fn):
    x = np.random.default_rng(0).normal(size=(4, 4))
    narrow = mf.fuse(fn)(x.astype(np.float32), 0.3)
    assert narrow.dtype == np.float32
    np.testing.assert_allclose(narrow, mf.fuse(fn)(x, 0.3), atol=1e-5)


def test_built_arrays_leave_no_float64_in_a_float32_kernel():
    fn = mf.fuse(lambda x: x + mf.eye(64) * 0.5 + mf.triu(mf.ones((64, 64))))
    (step,) = fn.explain(mf.ArraySpec((64, 64), "float32"), target="sm_90").steps
    assert "double" not in step.sources[0]


def test_a_dtype_makes_a_built_array_strong():
    x = np.ones(3, np.float32)
    assert mf.fuse(lambda x: x + mf.ones(3, dtype=np.float64))(x).dtype == np.float64
    assert mf.fuse(lambda x, s: x * mf.astype(s, np.float64))(x, 2.0).dtype == np.float64


@pytest.mark.parametrize("source", DTYPES)
def test_astype(source):
    x = (
        awkward_values(source)
        if source in INTEGERS
        else np.array([0, 1, 2.7, 100.5]).astype(source)
    )
    results = mf.fuse(lambda x: tuple(x.astype(dtype) for dtype in DTYPES))(x)
    for dtype, result in zip(DTYPES, results, strict=True):
        np.testing.assert_array_equal(result, x.astype(dtype), strict=True)


@pytest.mark.parametrize("bounds", [(2, 50), (None, 5), (5, None), (9, 3), (-1, 300), (0.5, 300)])
def test_clip(bounds):
    x = awkward_values("uint8")
    np.testing.assert_array_equal(mf.clip(x, *bounds), np.clip(x, *bounds), strict=True)


def test_a_number_among_three_operands_takes_the_type_of_both_arrays():
    x, high = np.array([True, False]), np.array([0, 3], np.int8)
    np.testing.assert_array_equal(mf.clip(x, 0, high), np.clip(x, 0, high), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64"])
@pytest.mark.parametrize("equal_nan", [False, True])
def test_isclose(dtype, equal_nan):
    x, y = operand_pair("isclose", dtype, dtype)
    options = {"rtol": 0.5, "atol": 0.3, "equal_nan": equal_nan}
    np.testing.assert_array_equal(mf.isclose(x, y, **options), np.isclose(x, y, **options))


def test_where_promotes_and_broadcasts():
    condition = np.array([[0.0], [np.nan]])
    x, y = np.array([1, 2, 3], np.uint8), np.array(-4, np.int8)
    np.testing.assert_array_equal(mf.where(condition, x, y), np.where(condition, x, y), strict=True)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda x: x + x[:, :2], "add: shapes 2x3 and 2x2 do not broadcast"),
        (lambda x: x**-1, "pow: integers cannot be raised to a negative power: got -1"),
        (lambda x: mf.isclose(x, x, atol=-1), "isclose: a tolerance cannot be negative"),
    ],
)
def test_errors(fn, message):
    with pytest.raises(ValueError, match=message):
        mf.fuse(fn)(np.ones((2, 3), np.int32))
