"""Where NumPy overwrites a source before it reads it, so does a fused function."""

import itertools

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import (
    HOST,
    assert_plan_does_not_grow,
    assert_same_as_plain,
    counting,
    running_again,
    same,
    scenario,
)

CAUSE = "NumPy may overwrite a part of the source"


def _function(statement):
    namespace = {"np": np}
    exec(f"def f(a, v, m): {statement}", namespace)
    return namespace["f"]


def _arguments(transposed=False):
    a = counting(6, 6, dtype="int64") ** 2 % 37
    return a.T if transposed else a, counting(8) + 1j * counting(8) ** 2, counting(8) % 4 == 1


UNBUFFERED = [
    "v[::2] = v[:4]",
    "v[::2] = v[None, :4]",
    "v[::2] = v.imag[:4]",
    "v.real[::2] = v.real[:4]",
    "a[1] = a[:, 2]",
    "a[a[0, 0]] = a[:, 2]",
    "a[:1, ::2] = [a[0, :3]]",
    "v[:3] = [v[2, ...], v[1, ...], v[0, ...]]",
    "np.copyto(v[::2], v[:4])",
    "np.copyto(v[::2], v[:4], where=~m[1:5])",
    "np.copyto(m[1:], True, where=m[:-1])",
    "m[1:][m[:-1]] = True",
    "np.fill_diagonal(a, a[::-1, 0])",
    "np.concatenate([v[1:], v[:1]], out=v)",
    "np.concatenate([v[:4]], out=v[::2])",
    "np.concatenate([a[1], a[0]], None, out=a[:2].ravel())",
    "np.stack([a[1], a[0]], out=a[:2])",
    "np.ptp(a, 0, out=a[0])",
    "a[:5].argmax(1, out=a[1, :5])",
    "np.round(a[0, :3], out=a[0, ::2])",
]
BUFFERED = [
    "v[1:] = v[:-1]",
    "v[:4] = v[::2]",
    "v[::-2] = v[:4]",
    "v[::2] += v[:4]",
    "v[[0, 2, 4, 6]] = v[:4]",
    "v.real = v.imag",
    "a[:, ::2] = a[:, :3]",
    "a[2] = a[:, 2]",
    "a[0, ::2] = a[1, :3]",
    "m[m] = False",
    "m[::2][m[1::2]] = True",
    "np.fill_diagonal(a, a[3])",
    "np.concatenate([v[1:], v[:1] * 2], out=v)",
    "np.stack([a[0], a[2]], out=a[1::2][:2])",
    "np.round(a, out=a)",
]


@pytest.mark.parametrize("statement", UNBUFFERED)
def test_a_write_that_numpy_does_not_buffer_is_left_to_it(statement):
    f = _function(statement)
    for transposed in False, True:
        assert_same_as_plain(HOST, f, *_arguments(transposed))
    with pytest.raises(TypeError, match=CAUSE):
        mf.fuse(f, whole=True)(*_arguments())


@pytest.mark.parametrize("statement", BUFFERED)
def test_other_overlaps_stay_in_the_plan(statement):
    assert_same_as_plain(HOST, _function(statement), *_arguments(), whole=True)


@pytest.mark.parametrize("is_one_array", [True, False], ids=["one array", "two arguments"])
@pytest.mark.parametrize("direction", [1, -1])
def test_just_the_copies_that_differ_are_breaks(is_one_array, direction):
    def copy(x, to, y, source):
        x[to] = y[source]

    fused, whole = mf.fuse(copy), mf.fuse(copy, whole=True)
    spans = [range(i, i + 4 * step, step) for i in range(12) for step in (-2, -1, 1, 2, 3)]
    parts = [slice(x[0], x.stop if x.stop >= 0 else None, x.step) for x in spans if 0 <= x[-1] < 12]
    for to, source in itertools.product(parts, repeat=2):
        plain, buffered, x = (counting(12)[::direction] for _ in range(3))
        plain[to], buffered[to] = plain[source], buffered[source].copy()
        arguments = x, to, x if is_one_array else x[:], source
        if np.array_equal(plain, buffered):
            whole(*arguments)
        else:
            with pytest.raises(TypeError, match=CAUSE):
                whole(*arguments)
            fused(*arguments)
        np.testing.assert_array_equal(x, plain)


@scenario(gpu=False)
def test_arguments_that_overlap_after_a_write_has_been_remembered(fuse, xp):
    def copy(a, b):
        a[::2] = b

    f = fuse(copy)
    for overlaps in False, False, False, True, False, True:
        x, y = counting(8), counting(8)
        f(x, x[:4] if overlaps else counting(4))
        with running_again(f):
            f(y, y[:4] if overlaps else counting(4))
        yield x, y


@same(counting(8, 8), gpu=False)
def test_a_loop_in_which_some_steps_cross(a):
    for i in range(8):
        a[i] = a[:, 3]
        a[i, 1:8:2] = a[i][1:5]


def test_a_loop_in_which_no_step_crosses_stays_rolled():
    def mirror(a, steps):
        for i in range(1, steps):
            a[i] = a[:, i]
            a[i, :50] = a[i - 1, ::2]

    assert_same_as_plain(HOST, mirror, counting(100, 100), 100, whole=True)
    assert_plan_does_not_grow(HOST, mirror, (counting(100, 100), 10), (counting(100, 100), 100))


def test_a_crossing_in_an_array_of_unknown_order_raises():
    @mf.fuse
    def f(a):
        b = a * 2
        b[2] = b[:, 1]
        return b

    with running_again(f):
        for _ in range(3):
            f(counting(4, 4))
        with pytest.raises(ValueError, match="the source overlaps the target"):
            f(counting(4, 4).T)
