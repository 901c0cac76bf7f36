"""What the tests of sorts, scatters and factorisations share."""

import numpy as np
import pytest

import matfuse as mf

# The CPU with its libraries, the CPU with the definitions that a GPU gets, and a GPU.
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
