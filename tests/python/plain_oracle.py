"""Compares a fused function with the plain one: results, arguments, state, types and aliasing.

The plain function always runs on NumPy, so programs keep clear of where CuPy means something else.
Among the arguments, the module `np` stands for the back end's own.
"""

import contextlib
import copy
import dataclasses
import types
from unittest import mock

import numpy as np
import pytest

import matfuse as mf
from support import Backend, without_portable

HOST = Backend("cpu")
only_numpy = pytest.mark.parametrize("backend", ["cpu"], indirect=True)


def counting(*shape, dtype="float64"):
    """1, 2, 3, ..., so that an element in the wrong place shows."""
    return np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)


def mixed(*shape, dtype="float64"):
    """Small whole numbers of both signs."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def placed(backend, value):
    """A deep copy, with its arrays on the back end."""
    if value is np:
        return backend.xp
    if isinstance(value, np.ndarray):
        return backend.array(value)
    if type(value) in (tuple, list):
        return type(value)(placed(backend, item) for item in value)
    if type(value) is dict:
        return {key: placed(backend, item) for key, item in value.items()}
    if _has_attributes(value):
        twin = copy.copy(value)
        vars(twin).update(placed(backend, vars(value)))
        return twin
    return copy.deepcopy(value)


def _has_attributes(value):
    return hasattr(value, "__dict__") and not (callable(value) or isinstance(value, mf.Expr))


def _leaves(value, path):
    if isinstance(value, np.random.Generator):
        yield path, value.bit_generator.state
    elif isinstance(value, types.ModuleType):
        return
    elif isinstance(value, (tuple, list, dict)):
        yield f"the form of {path}", f"{type(value).__name__} of {len(value)}"
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}[{key!r}]")
    elif _has_attributes(value):
        yield from _leaves(vars(value), f"vars({path})")
    else:
        yield path, value


def _addresses(array):
    start = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
    steps = zip(np.indices(array.shape, sparse=True), array.strides, strict=True)
    return set(np.ravel(start + sum(index * stride for index, stride in steps)).tolist())


@dataclasses.dataclass
class Snapshot:
    values: dict  # by path, with arrays copied to the host
    identical: set  # pairs of paths
    overlapping: set


def snapshot(backend, **named):
    values, arrays = {}, {}
    for path, leaf in (pair for name in named for pair in _leaves(named[name], name)):
        if isinstance(leaf, backend.xp.ndarray):
            values[path] = backend.numpy(leaf).copy()
            if leaf.ndim:  # NumPy's scalars come back as 0-d arrays, and share nothing
                arrays[path] = leaf, _addresses(leaf)
        elif isinstance(leaf, np.generic):
            values[path] = np.asarray(leaf)
        else:
            assert not isinstance(leaf, (np.ndarray, mf.Expr)), f"{path} is a {type(leaf)}"
            values[path] = leaf
    pairs = [(a, b) for a in arrays for b in arrays if a < b]
    return Snapshot(
        values,
        identical={(a, b) for a, b in pairs if arrays[a][0] is arrays[b][0]},
        overlapping={(a, b) for a, b in pairs if not arrays[a][1].isdisjoint(arrays[b][1])},
    )


def assert_same(actual, expected, tolerance=0):
    """`tolerance` is relative to each array's largest element."""
    assert list(actual.values) == list(expected.values)
    for path, wanted in expected.values.items():
        found = actual.values[path]
        assert type(found) is type(wanted), f"{path} is {found!r}, not {wanted!r}"
        if tolerance and np.asarray(wanted).dtype.kind in "fc":
            bound = tolerance * np.max(np.abs(wanted), initial=0, where=np.isfinite(wanted))
            np.testing.assert_allclose(found, wanted, 0, bound, err_msg=path, strict=True)
        elif isinstance(wanted, (np.ndarray, float)):
            np.testing.assert_array_equal(found, wanted, err_msg=path, strict=True)
        else:
            assert found == wanted, f"{path} is {found!r}, not {wanted!r}"
    assert actual.identical == expected.identical, "which arrays are one object"
    assert actual.overlapping == expected.overlapping, "which arrays share memory"


@contextlib.contextmanager
def running_again(function):
    """A fused function is neither replayed nor watched, and so takes all the shortcuts."""
    if not isinstance(function, mf.Fused):
        yield
        return
    with mock.patch.multiple(function, _replays=None, _is_due=lambda: False):
        yield


def history(backend, function, arguments, raises=None):
    """What there is to see after each of two calls on one copy of `arguments`, and two on another.

    Earlier results and arguments stay in the picture, since a later call must leave them alone.
    """
    copies, results, seen = [placed(backend, arguments) for _ in range(2)], [], []
    for call in range(4):
        with (
            pytest.raises(raises) if raises else contextlib.nullcontext(),
            running_again(function if call == 3 else None),
        ):
            results.append(function(*copies[call // 2]))
        seen.append(snapshot(backend, results=results, arguments=copies))
    return seen


def assert_same_history(actual, expected, tolerance=0):
    for call, pair in enumerate(zip(actual, expected, strict=True), 1):
        try:
            assert_same(*pair, tolerance)
        except AssertionError as error:
            error.add_note(f"after call {call}")
            raise


def assert_same_as_plain(backend, function, *arguments, whole=False, raises=None, tolerance=0):
    expected = history(HOST, function, arguments, raises)
    actual = history(backend, mf.fuse(function, whole=whole), arguments, raises)
    assert_same_history(actual, expected, tolerance)


def assert_plan_does_not_grow(backend, function, few, many, workspace=True):
    """`few` and `many` are the arguments for two numbers of steps. The plans are the CPU's, since
    a GPU runs a short loop in fewer kernels."""
    fused = mf.fuse(function, whole=True)
    short, long = (fused.explain(*placed(backend, given), target="cpu") for given in (few, many))
    assert len(long.steps) <= len(short.steps), f"{short}\ngrew to\n{long}"
    if workspace:
        assert long.workspace_bytes <= short.workspace_bytes, f"{short}\ngrew to\n{long}"


def as_test(check, gpu=True):
    """A test that calls `check(backend)`."""

    def test(backend):
        check(backend)

    return (without_portable if gpu else only_numpy)(test)


def same(*arguments, gpu=True, **options):
    """Turns a function into the test that, fused, it does the same with these arguments."""
    return lambda function: as_test(
        lambda backend: assert_same_as_plain(backend, function, *arguments, **options), gpu
    )


def whole(*arguments, **options):
    """As `same`, and with no break."""
    return same(*arguments, whole=True, **options)


def scenario(story=None, *, gpu=True):
    """Turns `story(fuse, xp)` into the test that what it yields does not depend on fusing."""
    if story is None:
        return lambda story: scenario(story, gpu=gpu)

    def told(backend, fuse):
        return [snapshot(backend, seen=seen) for seen in story(fuse, backend.xp)]

    def check(backend):
        expected = told(HOST, lambda function, **options: function)
        assert expected
        assert_same_history(told(backend, mf.fuse), expected)

    return as_test(check, gpu)
