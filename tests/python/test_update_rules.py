"""An update casts where NumPy's does, and is refused where NumPy's is."""

import operator

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import (
    assert_same_as_plain,
    counting,
    only_numpy,
    whole,
)


@only_numpy
@pytest.mark.parametrize("update", [operator.iadd, operator.imul, operator.itruediv, operator.iand])
@pytest.mark.parametrize(
    ("target", "value"),
    [
        (np.uint8([250]), np.uint16([10])),
        (np.uint8([250]), np.int8([10])),
        (np.uint8([250]), 10),
        (np.uint8([250]), 300),
        (np.int8([100]), np.int64([1000])),
        (np.int32([7]), 0.5),
        (np.float32([1]), np.array([2**-24 + 2**-50])),
        (np.float32([1]), np.int64([3])),
        (np.array([True]), np.array([True])),
        (np.array([True]), 1),
    ],
)
def test_an_update_casts_or_refuses_as_numpy_does(backend, update, target, value):
    try:
        update(target.copy(), value)
        raises = None
    except (TypeError, OverflowError) as error:
        raises = TypeError if isinstance(error, TypeError) else OverflowError
    assert_same_as_plain(backend, lambda a, b: update(a, b), target, value, raises=raises)


@whole(np.zeros(4, "int32"), np.zeros(4, bool), np.zeros(4, "f4"), np.array([1.9, -1.9, 0, 0.1]))
def test_assignment_casts_to_the_targets_type(integers, flags, singles, x):
    integers[:] = flags[:] = singles[:] = x
    integers[2] = 2.7
    integers[x > 1] = 7.5
    return integers + 0, flags + 0, singles + x


@only_numpy
@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("a[0] += a", ValueError),
        ("a[:2] = a", ValueError),
        ("a[3] = 0", IndexError),
        ("a[0, 0, 0] = 0", IndexError),
        ("a[[0, 3]] = 0", IndexError),
        ("a[a[0] > 0] = 0", IndexError),
        ("a[a > 0] = a[0]", ValueError),
        ("np.broadcast_to(a, (2, 3, 4))[0] = 0", ValueError),
        ("a.diagonal()[0] = 0", ValueError),
        ("np.add(a, 1, out=a[0])", ValueError),
        ("raise KeyError", KeyError),
    ],
)
def test_an_error_keeps_the_updates_before_it_and_no_others(backend, statement, error):
    namespace = {"np": np}
    exec(f"def f(a, log): a += 1; log.append(a * 2); {statement}; a += 10", namespace)
    assert_same_as_plain(backend, namespace["f"], counting(3, 4), [], raises=error)


def test_a_read_only_argument_is_not_updated():
    f, a = mf.fuse(lambda a: operator.iadd(a, 1)), np.zeros(3)
    f(f(a))
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        f(a)
    assert a.tolist() == [2, 2, 2]
