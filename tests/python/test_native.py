"""The CPU's machine code gives the interpreter's bits."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import run_python
from test_cpu_blocks import fenced

pytestmark = pytest.mark.skipif("baseline" in mf.system_report(), reason="needs AVX2")

TABLE = (Path(__file__).parents[2] / "include/matfuse/elementwise.def").read_text()
ROWS = [
    (name, int(arity)) for arity, name in re.findall(r"^MATFUSE_FUNCTION_(\d)\((\w+)", TABLE, re.M)
]
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()


def awkward_values(dtype):
    if dtype == "bool":
        return np.uint8([0, 1, 2, 255, 0]).view(bool)
    if np.dtype(dtype).kind == "f":
        facts = np.finfo(dtype)
        sizes = [
            0,
            0.5,
            1,
            1.5,
            2.5,
            3.7,
            300,
            2.0**31,
            2.0**63,
            facts.smallest_subnormal,
            facts.max,
            np.inf,
        ]
        return np.array([*sizes, *(-np.array(sizes)), np.nan], dtype)
    facts = np.iinfo(dtype)
    ends = [facts.min, facts.min + 1, facts.max, facts.max // 2 + 1, facts.max // 3]
    return np.concatenate(
        [np.array(ends, dtype), np.array([0, 1, 2, 7, 8, 16, 31, 32, 63, 64, -1, -3]).astype(dtype)]
    )


def assert_same_bits(function, *arrays):
    def results(setting):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MATFUSE_NATIVE", setting)
            fused = mf.fuse(lambda *given: function(*given), device="cpu")
            return fused(*arrays), "machine code" in str(fused.explain(*arrays))

    (interpreted, is_wrongly_native), (native, is_native) = results("0"), results("1")
    assert is_native and not is_wrongly_native
    for number, (left, right) in enumerate(zip(native, interpreted, strict=True)):
        assert_array_equal(left, right, f"result {number}", strict=True)
        numbers = (left == left) & (left.dtype != bool)  # a copy leaves a true byte as it is
        assert left[numbers].tobytes() == right[numbers].tobytes(), f"result {number}"


def every_function(dtype):
    """Each that takes this type, and every cast of it."""
    calls = [lambda x, y, to=to: x.astype(to) for to in DTYPES]
    calls += [lambda x, y: mf.where(x > y, x, y), lambda x, y: mf.maximum(x, x.dtype.type(1))]
    for name, arity in ROWS:
        call = lambda x, y, name=name, arity=arity: getattr(mf, name)(*(x, y)[:arity])
        try:
            call(*[awkward_values(dtype)] * 2)
        except (AttributeError, TypeError, ValueError):
            continue
        calls.append(call)
    return calls


@pytest.mark.parametrize("word", ["float32", "float64"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_function(dtype, word):
    values = awkward_values(dtype)
    pairs = np.array(list(itertools.product(range(len(values)), repeat=2))).T
    x, y = (np.resize(values[side], len(side) | 15) for side in pairs)  # every width of vector
    calls = every_function(dtype)
    for first in range(0, len(calls), 12):
        some = calls[first : first + 12]
        assert_same_bits(
            lambda x, y, z, some=some: [*(call(x, y) for call in some), z + z],
            x,
            y,
            np.ones(len(x), word),
        )


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float32", "float64"])
def test_every_function_in_the_steps_of_a_loop(dtype):
    values = awkward_values(dtype)
    for call in every_function(dtype):

        def function(x, y, call=call):
            step = lambda state, pair: (call(*pair).astype(state.dtype), state)
            return mf.iterate(
                len(x), step, call(x[0], y[0]), over=mf.stack([x, y], 1), collect=True
            )

        assert_same_bits(function, np.tile(values, 4), np.repeat(values, 4))


def test_more_live_values_than_registers():
    def function(x):
        terms = [x * (i + 0.5) for i in range(70)]
        middle = np.sin(sum(terms)) % 0.3
        return [sum(term * middle - i for i, term in enumerate(reversed(terms)))]

    assert_same_bits(function, np.linspace(-2, 2, 47))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
def test_nothing_is_touched_past_the_end_of_a_row(dtype):
    source, target = fenced(np.ones((4, 4096), dtype)), fenced(np.zeros((4, 4096), dtype))

    @mf.fuse(device="cpu")
    def update(to, x):
        to[...] = (x * np.float32(2) + x[:, :1]).astype(dtype)

    for length in range(16, 49):
        update(target[:, -length:], source[:, -length:])
        assert target[:, -length:].all() and not target[:, :-length].any()


@pytest.mark.heavy
def test_with_avx2():
    script = f"import pytest; exit(pytest.main(['-q', '-k', 'not avx2', {__file__!r}]))"
    assert "passed" in run_python(script, MATFUSE_SIMD="avx2")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("exponent", [3, 4, -2, -3, -0.5, 1.5, -1.5, 2.5])
def test_small_powers(backend, dtype, exponent):
    facts = np.finfo(dtype)
    spread = 2 ** np.random.default_rng(0).uniform(facts.minexp - facts.nmant, facts.maxexp, 20_000)
    x = np.concatenate([spread.astype(dtype), -spread[:500].astype(dtype), awkward_values(dtype)])
    with np.errstate(all="ignore"):
        expected = np.power(
            x.astype(np.longdouble), np.full(len(x), exponent, np.longdouble)
        ).astype(dtype)
    power = mf.fuse(lambda x: x**exponent, device="cuda" if backend.is_gpu else "cpu")
    actual = backend.numpy(power(backend.array(x)))
    usual = np.isfinite(expected) & (expected != 0)
    np.testing.assert_array_max_ulp(actual[usual], expected[usual], 4)
    assert_array_equal(actual[~usual], expected[~usual])
    assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_power_just_short_of_overflow_is_finite(backend, dtype):
    largest = np.longdouble(np.finfo(dtype).max)
    edge = np.array(largest ** (np.longdouble(-2) / 3), dtype)
    x = edge + np.arange(2, 40, dtype=dtype) * np.spacing(edge)
    power = mf.fuse(lambda x: x**-1.5, device="cuda" if backend.is_gpu else "cpu")
    expected = (x.astype(np.longdouble) ** -1.5).astype(dtype)
    np.testing.assert_array_max_ulp(backend.numpy(power(backend.array(x))), expected, 4)


@pytest.mark.parametrize("native", ["0", "1"])
def test_a_power_reads_what_an_update_in_place_replaces(native, monkeypatch):
    @mf.fuse(device="cpu")
    def cubes(x):
        y = x**3
        x **= 2
        return y

    monkeypatch.setenv("MATFUSE_NATIVE", native)
    x = np.arange(4096.0)
    assert_array_equal(cubes(x), np.arange(4096) ** 3)
    assert_array_equal(x, np.arange(4096) ** 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("first", range(4))
def test_the_interpreter_takes_functions_of_rows_wherever_they_start(dtype, first, monkeypatch):
    monkeypatch.setenv("MATFUSE_NATIVE", "0")
    x = np.linspace(0, 1, 4100, dtype=dtype)[first : first + 4096]
    result = mf.fuse(lambda x: np.sin(x), device="cpu")(x)
    np.testing.assert_array_max_ulp(result, np.sin(x), 4)
