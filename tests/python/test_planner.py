"""How many passes a program becomes, and programs that are very deep or very large."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf

X = np.arange(24).reshape(4, 6)


def kinds(fn, *arrays):
    return [step.kind for step in mf.fuse(fn).explain(*arrays, target="cpu").steps]


def check(backend, fn, *arrays, expected):
    results = backend.numpy(mf.fuse(fn)(*map(backend.array, arrays)))
    for result, wanted in zip(results, expected, strict=True):
        assert_array_equal(result, wanted)


def test_maps_share_a_pass_across_other_work(backend):
    fn = lambda x, y: (x + y, x.sum(0), x - y, y.max(), x * y)
    assert kinds(fn, X, X) == ["map", "reduce", "reduce"]
    check(backend, fn, X, X[::-1], expected=fn(X, X[::-1]))


def test_a_map_stays_behind_what_it_reads(backend):
    fn = lambda x: (x + 1, x - (x + 1).sum(0), x * 2)
    assert kinds(fn, X) == ["map", "reduce", "map"]
    check(backend, fn, X, expected=fn(X))


def test_a_matrix_is_rearranged_once_for_all_its_readers():
    fn = lambda x: (x.reshape(24).argmax(), x.reshape(3, 8).sum(0))
    assert kinds(fn, X.T) == ["map", "reduce", "reduce"]


@pytest.mark.parametrize("until", [None, lambda s: (s[1] > s[2] * 1000).all()])
def test_a_state_that_never_changes_is_not_carried(backend, until):
    def step(state, row):
        a, x, b, y = state
        return a, x + a * row, b, y + x - b

    def fn(x):
        return mf.iterate(3, step, (x + 1, x, x[::-1], x * 2), over=x, until=until)

    state = (X + 1, X, X[::-1], X * 2)
    for row in X[:3]:
        state = step(state, row)
    check(backend, fn, X, expected=state)


def test_a_fixed_state_costs_no_pass():
    fn = lambda a, x: mf.iterate(9, lambda s: (s[0], s[0] @ s[1]), (a, x))[1]
    plan = mf.fuse(fn).explain(np.ones((99, 99)), np.ones(99), target="cpu")
    assert [step.kind for step in plan.steps if step.repeats > 1] == ["matmul"]
    assert plan.workspace_bytes < 99 * 99


def test_fixed_states_in_nested_loops(backend):
    def outer(state):
        same = mf.iterate(2, lambda x: x, state[0])
        return state[0], mf.iterate(2, lambda s: (s[0], s[0] + s[1]), (same, state[1]))[1]

    check(backend, lambda x: mf.iterate(3, outer, (x, x)), X, expected=(X, 7 * X))


def repeated(step, x, times):
    for _ in range(times):
        x = step(x)
    return x


@pytest.mark.parametrize(
    ("step", "times", "most_steps"),
    [
        (lambda x: x * 3 + 1, 5000, 10),
        (lambda x: x.T + 1, 5000, 10),
        (lambda x: (x.reshape(24) + 1).reshape(4, 6), 3000, 60),
        (lambda x: x.T.reshape(4, 6), 5000, 5100),  # no address can follow these
    ],
)
def test_a_deep_program(step, times, most_steps):
    fn = mf.fuse(lambda x: repeated(step, x, times), device="cpu")
    assert_array_equal(fn(X), repeated(step, X, times))
    assert len(fn.explain(X).steps) <= most_steps


def test_a_deep_program_in_a_thread_with_a_small_stack():
    step = lambda x: x.T[::-1] + 1
    fn = mf.fuse(lambda x: repeated(step, x, 3000), device="cpu")
    usual = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert_array_equal(pool.submit(fn, X).result(), repeated(step, X, 3000))
    finally:
        threading.stack_size(usual)


def test_a_deep_rule():
    add = lambda a, b: repeated(lambda x: -x, a + b, 30_000)
    assert_array_equal(mf.fuse(lambda x: mf.scan(add, x, 0), device="cpu")(X), X.cumsum(1))


def test_a_workspace_too_large_to_count_is_a_memory_error():
    def fn(x):
        sums = [mf.broadcast_to(x, (1 << 56,))]
        for _ in range(20):
            sums.append(mf.cumulative_sum(sums[-1]))
        return sum((sums[-1] * earlier).sum() for earlier in sums)

    with pytest.raises(MemoryError, match="would not fit in any memory"):
        mf.fuse(fn, device="cpu")(np.ones(1))
