"""A state that becomes another's value takes over its buffer, and is not copied."""

import numpy as np
import pytest

import matfuse as mf
from bench.programs import python_loop
from support import assert_equals_numpy, whole_numbers


def mixed(xp, *arrays):
    """No element can be worked out alone, so the loop stays a loop of passes."""
    return sum(xp.roll(x[::-1], i + 1, axis=1) * (i + 2) for i, x in enumerate(arrays))


STEPS = {
    "leapfrog": lambda xp, a, b, c, d: (mixed(xp, a, b, c, d), a, c + 1, d - a),
    "three deep": lambda xp, a, b, c, d: (b, c, d, mixed(xp, a, b, c, d)),
    "two lines": lambda xp, a, b, c, d: (mixed(xp, a, d), a, mixed(xp, b, c), c),
    "two heirs": lambda xp, a, b, c, d: (mixed(xp, b, c, d), a, a, c),
    "swap": lambda xp, a, b, c, d: (b, a, mixed(xp, a, c, d), c),
    "transposed": lambda xp, a, b, c, d: (mixed(xp, a, b, d), a.T, b, c),
    "product": lambda xp, a, b, c, d: (a @ b - d + c, a, b, d + 1),
}


def loop_of(xp):
    return mf.iterate if xp is mf else python_loop


@pytest.mark.parametrize("name", STEPS)
def test_every_count_of_steps(backend, name):
    for count in [1, 2, 3, 4, 5, 7, 1501]:

        def fn(xp, *state, count=count):
            return tuple(loop_of(xp)(count, lambda s: STEPS[name](xp, *s), state))

        assert_equals_numpy(backend, fn, *whole_numbers((4, 12, 12), "int32"))


def test_nested_loops(backend):
    def fn(xp, *state):
        loop = loop_of(xp)

        def outer(s):
            a, b, c, d = loop(4, lambda s: STEPS["three deep"](xp, *s), s)
            return a + d, b, c, s[0]

        return tuple(loop(5, outer, state))

    assert_equals_numpy(backend, fn, *whole_numbers((4, 12, 12), "int32"))


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_only_the_new_value_is_written(target):
    fn = mf.fuse(lambda *state: mf.iterate(10, lambda s: STEPS["three deep"](mf, *s), state))
    plan = fn.explain(*np.zeros((4, 2000, 2000), "float32"), target=target)
    assert sum(step.bytes for step in plan.steps if step.repeats > 1) <= 10 * 5.01 * 16e6
    assert plan.workspace_bytes == 16e6


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_a_loop_with_a_condition_works_in_place(target):
    def fn(x):
        return mf.iterate(50, lambda x: x // 2, x, until=lambda x: x.max() < 3)

    plan = mf.fuse(fn).explain(np.zeros(1 << 20, "int32"), target=target)
    assert plan.workspace_bytes < 1 << 20


@pytest.mark.parametrize("name", STEPS)
def test_a_loop_with_a_condition(backend, name):
    def fn(xp, *state):
        step = lambda s: (*STEPS[name](xp, *s[:4]), s[4] + 1)
        state = (*state, state[0][0] * 0)
        if xp is mf:
            return tuple(mf.iterate(50, step, state, until=lambda s: s[4].max() == 7))
        return python_loop(7, step, state)

    assert_equals_numpy(backend, fn, *whole_numbers((4, 12, 12), "int32"))
