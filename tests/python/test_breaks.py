"""When Python needs a value it gets it, unless the function must be whole."""

import concurrent.futures
import inspect
import math
import pathlib
import threading
import types

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import assert_same_as_plain, counting, mixed, only_numpy, same, scenario
from support import without_portable

# Each takes one line, which the error must name. The key is a word for the cause.
BREAKS = {
    "if": lambda x: x + 1 if x.sum() > 0 else x - 1,
    "and": lambda x: x * bool(x[0] > 0 and x[1] > 2),
    "float": lambda x: x * float(x.max()),
    "int": lambda x: x[: int(abs(x[0]))] * 2,
    "item": lambda x: x * (x + 1)[2].item(),
    "tolist": lambda x: (x * 2).tolist(),
    "mask": lambda x: x[x > 1].cumsum(),
    "math": lambda x: x * math.sqrt(abs(x[3])),
    "max": lambda x: x * max(x[0], x[1], key=abs),
    "format": lambda x: f"{x.sum():.1f}",
    "index": lambda x: x * [1, 2, 3, 4, 5][x.argmax()],
    "unique": lambda x: np.unique(x // 2) + 1,
    "nonzero": lambda x: np.nonzero(x > 1)[0] * 2,
}
each_break = pytest.mark.parametrize("name", BREAKS)
INPUTS = [counting(5), -counting(5), counting(5)[::-1].copy(), counting(5)]


def place_of(function, offset=0):
    return f"{pathlib.Path(__file__).name}:{function.__code__.co_firstlineno + offset}"


def break_notes(plan):
    return [note for note in plan.notes if note.startswith("break:")]


@without_portable
@each_break
def test_each_call_gets_its_own_value(backend, name):
    fused = mf.fuse(BREAKS[name])
    for x in INPUTS:
        result, expected = fused(backend.array(x)), BREAKS[name](x)
        if isinstance(expected, np.ndarray):
            np.testing.assert_array_equal(backend.numpy(result), expected, strict=True)
        else:
            assert (type(result), result) == (type(expected), expected)


@each_break
def test_a_whole_function_names_the_line(name):
    fused = mf.fuse(BREAKS[name], whole=True)
    for _ in range(2):
        with pytest.raises(TypeError, match=place_of(BREAKS[name])):
            fused(counting(5))


@pytest.mark.parametrize("name", ["if", "float", "item", "tolist", "mask", "unique"])
def test_a_whole_function_names_the_cause(name):
    with pytest.raises(TypeError, match=rf"\b{name}\b"):
        mf.fuse(BREAKS[name], whole=True)(counting(5))


@each_break
def test_explain_names_the_break(name):
    (note,) = break_notes(mf.fuse(BREAKS[name]).explain(counting(5)))
    assert place_of(BREAKS[name]) in note


def test_the_first_break_is_named_where_it_is_even_in_a_helper_in_a_loop():
    def size(x):
        return float(x.max())

    def f(x):
        for _ in range(8):
            x += size(x)
        return x if x[0] > 0 else -x

    x = counting(3)
    with pytest.raises(TypeError, match=place_of(size, 1)):
        mf.fuse(f, whole=True)(counting(3))
    (note,) = break_notes(mf.fuse(f).explain(x))
    assert place_of(size, 1) in note
    assert x.tolist() == [1, 2, 3], "explain changes no argument"


def test_questions_of_shape_and_type_are_no_break():
    def f(x, h):
        if x.ndim == 1 and len(x) > 2 and x.dtype == np.float64 and x is not None:
            x = x * h + np.shape(x)[0] + np.ndim(x) + np.size(x) + np.finfo(x.dtype).bits
        return x if isinstance(x, np.ndarray) else None

    fused = mf.fuse(f, whole=True)
    np.testing.assert_array_equal(fused(counting(3), 2.0), f(counting(3), 2.0), strict=True)
    assert not break_notes(fused.explain(counting(3), 2.0))


@same(counting(4))
def test_while_runs_as_often_as_the_values_say(x):
    count = 0
    while x.max() > 1:
        x /= 2
        count += 1
    x *= 3 + count
    return count


@same(counting(3, 4))
def test_views_and_names_stay_joined_across_a_break(a):
    fresh = a * 2
    row, alias, column = fresh[1], fresh, a[:, 1]
    row += 1
    seen = float(fresh.sum())
    row *= 2
    alias[:, 0] = seen
    column -= int(fresh[1, 1])
    return fresh, row, column


@same(counting(3))
def test_a_value_recorded_before_a_break_does_not_see_later_updates(x):
    before = x * 2
    x += 1
    if x[0] > 0:
        x += 1
    return before


@same(mixed(6), gpu=False)
def test_an_unknown_function_may_update_its_argument_or_return_a_view(x):
    y = x * 2
    before = y + 0
    np.random.default_rng(0).shuffle(y)
    np.put(x, [0, 1], y[:2])
    left, right = np.split(y, 2)
    left += right
    windows = np.lib.stride_tricks.sliding_window_view(y, 3)
    y[-1] = 100
    return before, y, windows.sum(axis=1)


@same(counting(4), gpu=False)
def test_values_may_pass_through_types_that_we_lack(x):
    spectrum = np.fft.fft(x + 1)
    spectrum[1:] *= 1j
    return np.abs(spectrum).round() + x, (x * 1j).imag, x.astype(np.float16) + 1, x.astype(str)[0]


@only_numpy
def test_scipy_is_called_midway(backend):
    linalg, ndimage, optimize, sparse = (
        pytest.importorskip(f"scipy.{name}") for name in ("linalg", "ndimage", "optimize", "sparse")
    )

    def f(a, b):
        x = linalg.solve(a @ a.T + np.eye(3), b * 2)
        ndimage.uniform_filter1d(x + 1, 3, output=b)
        root = optimize.brentq(lambda s: float((x * x).sum() - s), -1, 1e6)
        return sparse.csr_array(a) @ (x + b) + root

    assert_same_as_plain(backend, f, mixed(3, 3), counting(3), tolerance=1e-9)


@without_portable
def test_print_shows_the_values_once_at_each_call(backend, capsys):
    def f(x):
        print("start")
        x += 1
        print(x, repr(x * 2), x.sum())

    printed = []
    for function in (f, mf.fuse(f)):
        x = backend.array(counting(3))
        for _ in range(3):
            function(x)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]


@same(counting(3), types.SimpleNamespace(calls=0, log=[]))
def test_side_effects_around_a_break_happen_once(x, state):
    state.calls += 1
    state.log.append(x + state.calls)
    state.log.append(float(x.sum()))
    x += state.calls


@same(counting(3), types.SimpleNamespace(), raises=FloatingPointError)
def test_an_exception_after_a_break_keeps_what_was_done(x, state):
    try:
        x *= 2
        if x.max() > 1:
            x[0] = 0
            raise FloatingPointError
    finally:
        state.last = x + 1


@same(mixed(3, 3), gpu=False)
def test_a_librarys_error_can_be_caught_inside(a):
    a[0] = 0
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        a += 1
        return a * 2


@same(counting(3), np.array([1, 3]), gpu=False)
def test_an_index_error_can_be_caught_inside(a, positions):
    try:
        return a[positions]
    except IndexError:
        return a[positions - 1]


@same(counting(4))
def test_generators_and_comprehensions_see_updates_as_they_run(x):
    def halves():
        while x.max() > 1:
            x[:] = x / 2
            yield x + 0

    lazy = (x * k for k in range(2))
    first = next(lazy)
    return first, list(halves()), next(lazy), [float(v) for v in x if v > 0.5]


@scenario
def test_functions_without_source(fuse, xp):
    namespace = {"xp": xp, "rate": 2.0}
    body = "b = xp.zeros(3)\n for t in range(7):\n  b[t % 3] += x[0] * rate\n x += float(b[0])"
    exec(f"def f(x):\n {body}\n return b", namespace)
    f, g = fuse(namespace["f"]), fuse(eval("lambda x: xp.array([x[0], x[1]]) * rate", namespace))
    x = xp.ones(3)
    for rate in (2.0, 2.0, 3.0):
        namespace["rate"] = rate
        yield f(x), g(x), x


def test_the_function_and_its_modules_are_left_as_they_were():
    def f(x):
        for _ in range(6):
            x = x + np.zeros(3)
        return x

    before = f.__code__, np.zeros, np.array, f.__globals__["np"], inspect.signature(f)
    mf.fuse(f)(counting(3))
    assert before == (f.__code__, np.zeros, np.array, f.__globals__["np"], inspect.signature(f))


def test_another_thread_sees_real_numpy_during_a_call():
    seen = []

    def look():
        seen.append(type(np.zeros(2)))

    def f(x):
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        return x + 1

    assert mf.fuse(f)(counting(2)).tolist() == [2, 3]
    assert seen == [np.ndarray]


@without_portable
def test_threads_share_a_function_that_breaks_and_updates(backend):
    meeting = threading.Barrier(3, timeout=60)

    @mf.fuse
    def f(x):
        x += 1
        meeting.wait()
        for t in range(6):
            x[t] *= 2
        return float(x.sum())

    def work(start):
        x = backend.array(np.full(6, float(start)))
        return [f(x) for _ in range(2)]

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [[12, 36], [24, 60], [36, 84]]


@pytest.mark.gpu
def test_a_break_under_graph_capture_names_the_line():
    cupy = pytest.importorskip("cupy")
    fused = mf.fuse(BREAKS["float"])
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.arange(4.0)
        fused(x)
        stream.begin_capture()
        try:
            with pytest.raises((TypeError, RuntimeError), match=place_of(BREAKS["float"])):
                fused(x)
        finally:
            stream.end_capture()
        assert fused(x).tolist() == [0, 3, 6, 9]


def test_an_operation_of_ours_may_need_the_value_of_an_argument(backend):
    def build(n):
        return mf.roll(mf.arange(n) + mf.ones(n, int) * n, n - 2)

    fused = mf.fuse(build)
    assert [fused(backend.array(n)).tolist() for n in (3, 4)] == [[5, 3, 4], [6, 7, 4, 5]]
    with pytest.raises(TypeError, match="arange: start needs a value"):
        mf.fuse(build, whole=True)(backend.array(3))


@scenario(gpu=False)
def test_lapack_overwrites_an_array_once(fuse, xp):
    linalg = pytest.importorskip("scipy.linalg")
    bands, b = np.array([[0, 1.0], [2, 4], [0, 0]]), np.ones(2)

    @fuse
    def f(x):
        linalg.solve_banded((1, 1), bands, b, overwrite_b=True)
        linalg.blas.daxpy(np.ones(2), b)
        return x * b

    for _ in range(3):
        yield f(counting(2)), b
