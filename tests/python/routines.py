"""What the tests of sorts, scatters and factorisations share."""

import numpy as np
import pytest

import matfuse as mf

DTYPES = "bool int8 uint8 int16 uint32 int64 uint64 float16 float32 float64".split()

# The CPU with its libraries, the CPU with the routines' definitions, and a GPU.
each_way = pytest.mark.parametrize(
    "way", ["library", "definition", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


def run(backend, function, *arrays):
    """With a new plan, and no break."""
    results = mf.fuse(function, whole=True)(*map(backend.array, arrays))
    return backend.numpy(tuple(results) if isinstance(results, tuple) else results)


def calls_in(function, *arrays, target="cpu"):
    plan = mf.fuse(function, whole=True).explain(*arrays, target=target)
    return [step for step in plan.steps if step.kind == "call"]


def breaks(function, *arrays, target=None):
    plan = mf.fuse(function).explain(*arrays, target=target)
    return any(note.startswith("break:") for note in plan.notes)


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.tobytes() == np.asarray(expected).tobytes()


def awkward(shape, dtype="float64"):
    """Many ties, the ends of the range, and for floats NaN and zeros of both signs."""
    rng, dtype = np.random.default_rng(shape), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        tiny = np.finfo(dtype).smallest_subnormal
        special = [np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, tiny, -tiny, 1, 1]
        usual = rng.normal(size=shape).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        special = [limits.min, limits.max, 0, 1, 1]
        usual = rng.integers(limits.min, limits.max, shape, dtype)
    return np.where(rng.random(shape) < 0.5, usual, rng.choice(np.array(special, dtype), shape))


def assert_sorts(backend, x, axis=-1):
    values, order = run(backend, lambda x: (mf.sort(x, axis), mf.argsort(x, axis)), x)
    expected = np.argsort(x, axis, stable=True)
    assert_same_bits(order, expected)
    assert_same_bits(values, np.take_along_axis(x, expected, axis))
