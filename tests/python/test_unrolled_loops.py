"""A long loop that cannot be rolled runs in pieces or, if its steps are small, as it is written."""

import cProfile
import functools
import operator

import numpy as np
import pytest

import matfuse as mf
from matfuse._values import operations, recording
from plain_oracle import HOST, assert_same_as_plain, counting, mixed, same
from support import captured


def positive_definite(n):
    return mixed(n, n) @ mixed(n, n).T + 100 * np.eye(n)


def forward_substitution(a, b):
    for i in range(len(b)):
        b[i] = (b[i] - a[i, :i] @ b[:i]) / a[i, i]
    return b


def first_note(function, *arguments, **options):
    return "".join(mf.fuse(function, **options).explain(*arguments).notes[:1])


def test_small_steps_are_handed_back_after_a_few():
    plan = mf.fuse(forward_substitution).explain(mf.ArraySpec((5000, 5000)), mf.ArraySpec((5000,)))
    assert "runs as it is written" in plan.notes[0]
    assert len(plan.steps) < 50


@pytest.mark.heavy
def test_large_steps_stay_fused():
    def shrink(x):
        for i in range(5000):
            x[i:] = x[i:] * 0.5 + 1

    assert first_note(shrink, mf.ArraySpec((1 << 20,))).startswith("piece")


@pytest.mark.heavy
def test_the_packages_own_operations_and_whole_keep_a_loop_traced():
    def own(x):
        for i in range(3000):
            x[i:] += mf.ones(3000 - i)

    a, b = mf.ArraySpec((2000, 2000)), mf.ArraySpec((2000,))
    assert first_note(own, mf.ArraySpec((3000,))).startswith("piece")
    assert first_note(forward_substitution, a, b, whole=True).startswith("piece")


def test_a_short_one_is_replayed_although_it_was_tried_as_a_loop():
    def triangle(a):
        for i in range(len(a)):
            for j in range(i):
                a[i, j] = a[j, i]

    fused = mf.fuse(triangle)
    fused(counting(6, 6))
    assert len(fused._replays) == 1


@same(positive_definite(48), np, tolerance=1e-12)
def test_a_nest_that_is_handed_back_midway(a, xp):
    a = a.copy()
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = xp.sqrt(a[i, i] - a[i, :i] @ a[i, :i])
    return xp.tril(a) * 2


@same(counting(4), {"rows": []}, np)
def test_views_lists_and_tuples_outlive_the_change(x, log, xp):
    y = x * 2
    view, pair, rows = y[1:], (y, x), [y + 1]
    while y[0] < 100:
        y += 1
        x[:3] = view
        rows.append(xp.stack(pair).sum(0) + xp.stack(rows[:1])[0])
        log["rows"].append(isinstance(rows[0], xp.ndarray))
    view *= 2
    return y, view, xp.stack(rows), pair[0] + 1


@same(counting(4), raises=IndexError)
def test_an_error_after_the_change_leaves_the_steps_before_it(x):
    while True:
        x += 1
        if x[0] > 60:
            x[9] = 0


@same(counting(3), np)
def test_a_long_comprehension_and_what_is_made_of_it(x, xp):
    rows = [x * i + x for i in range(2100)]
    return xp.stack(rows) + xp.array(rows), sum(x / i for i in [1, 2, 4] * 1000)


def test_tracing_goes_on_after_the_loop():
    kinds = []

    @mf.fuse
    def settle(x):
        while x[0] < 100:
            x = x + 1
            kinds.append(isinstance(x, mf.Expr))
        kinds.append(isinstance(x * 2, mf.Expr))

    settle(counting(2))
    assert (kinds[0], kinds[-2], kinds[-1]) == (True, False, True)


@pytest.mark.gpu
def test_a_capture_keeps_a_loop_traced():
    cupy = pytest.importorskip("cupy")

    @mf.fuse
    def count(x):
        for step in [1.0] * 5000:
            x += step

    x = cupy.zeros(4)
    count(x)
    _, replay = captured(cupy, lambda: count(x))
    replay()
    assert x.tolist() == [10_000] * 4


@same(mixed(200), counting(3), gpu=False)
def test_the_steps_that_are_left_keep_their_order_and_exits(x, y):
    total, count = y * 2, 0
    for i, (a, b) in enumerate(zip(x, reversed(x), strict=True), 3):
        if a > b:
            total += a
            x[-i] += 1
            continue
        for part in total, y:
            while part[0] > 3:
                part /= 2
            count += isinstance(part, np.ndarray)
        if i > 190:
            break
    else:
        count = -1
    for a in x:
        if a > 99:
            break
    else:
        count += 1000
    return total * 2, count, i, a


def test_the_steps_that_are_left_call_nothing_of_ours():
    def calls_in(n):
        def count(x):
            for v in x:
                if v > 0:
                    x[0] += 1

        fused, profile = mf.fuse(count), cProfile.Profile()
        fused(counting(n))
        profile.runcall(fused, counting(n))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls_in(20_000) < calls_in(10_000) + 1000


@pytest.mark.parametrize(
    "drain",
    [
        lambda x: sorted(set(x % 7)),
        lambda x: dict(enumerate(x + 1))[9000],
        lambda x: max(range(len(x)), key=lambda i: x[i]),
        lambda x: ",".join(map(str, x * 2)),
        lambda x: functools.reduce(operator.add, x),
    ],
)
def test_a_builtin_that_runs_through_an_array_is_such_a_loop(drain):
    fused, x = mf.fuse(drain), counting(10_000)
    assert fused(x) == drain(x)
    assert len(fused._programs._planned) < 40


MASKED = [
    "m = b > 2; a[m] += b[m]",
    "given[...] = b > 2; a[given] += b[given]",
    "a[b > 2] += b[b > 2]",
    "m = b > 2; kept = b[m]; b[0] += 1; a[m] += kept",
]


@pytest.mark.parametrize("statement", MASKED)
def test_the_end_of_a_piece_does_not_part_the_uses_of_a_mask(statement, monkeypatch):
    namespace = {}
    exec(f"def f(a, b, given):\n for _ in range(60): {statement}; b[...] = b[::-1]", namespace)
    arguments = np.zeros(5), np.arange(5.0), np.zeros(5, bool)
    monkeypatch.setattr(recording, "PIECE", 0)
    for longest in range(40, 52):
        monkeypatch.setattr(operations, "LONGEST_PIECE", longest)
        assert_same_as_plain(HOST, namespace["f"], *arguments, whole=True)
