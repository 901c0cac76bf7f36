"""Loops that are too long for one kernel or one graph: their bits, and Ctrl-C."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import assert_compiles_cleanly, captured, run_python


def mixing(x, a):
    return mf.sin(x @ a)


# The step, the state's shape, and a count that needs several stages.
KERNELS = {
    "on the chip": (mixing, (40, 128), 300_001),
    "in one kernel": (mixing, (600, 600), 20_001),
}


def operands(shape):
    rng = np.random.default_rng(0)
    return rng.random(shape, np.float32), rng.random((shape[1], shape[1]), np.float32) - 0.5


def repeating(step):
    return mf.fuse(lambda x, a, n: mf.iterate(n, lambda x: step(x, a), x))


@pytest.mark.parametrize("method", KERNELS)
def test_a_loop_of_any_length_runs_in_stages_of_one_kernel(method):
    step, shape, _ = KERNELS[method]
    plan = repeating(step).explain(*operands(shape), 10**12, target="sm_90")
    first, stage = [step for step in plan.steps if method in step.detail]
    assert stage.repeats > 1000
    assert stage.sources == first.sources
    assert_compiles_cleanly(plan)


def is_staged(plan):
    return any(step.repeats > 1 for step in plan.steps)


@pytest.mark.gpu
@pytest.mark.parametrize("method", KERNELS)
def test_stages_give_the_bits_of_one_kernel(method):
    import cupy

    step, shape, count = KERNELS[method]
    loop, (x, a) = repeating(step), map(cupy.asarray, operands(shape))
    short, expected = count // 100, x
    assert is_staged(loop.explain(x, a, count))
    assert not is_staged(loop.explain(x, a, short))
    for steps in [short] * 100 + [1]:
        expected = loop(expected, a, steps)
    assert_array_equal(loop(x, a, count).get(), expected.get())
    result, replay = captured(cupy, lambda: loop(x, a, count))
    replay()
    assert_array_equal(result.get(), expected.get())


@pytest.mark.gpu
@pytest.mark.parametrize("until", [None, lambda x: x[0, 0] > 9])
def test_each_stage_takes_its_own_slices(until):
    import cupy

    def steps(x, a, inputs):
        return mf.iterate(len(inputs), lambda x, u: mf.sin(x @ a + u), x, over=inputs)

    x, a = map(cupy.asarray, operands((2, 128)))
    inputs = cupy.random.default_rng(0).random((400_001, 128), np.float32)
    twice = mf.fuse(lambda x, a, u: mf.iterate(2, lambda x: steps(x, a, u), x, until=until))
    assert is_staged(mf.fuse(steps).explain(x, a, inputs))
    expected, piece = x, mf.fuse(steps)
    for first in [*range(0, len(inputs), 10_000)] * 2:
        expected = piece(expected, a, inputs[first : first + 10_000])
    assert_array_equal(twice(x, a, inputs).get(), expected.get())


# Each is a function of x, a and a count n.
ENDLESS = {
    "looping map": ("loop(n, lambda x: mf.sin(x) ** 1.5, x.astype(np.float64))", (3, 1)),
    "wide looping map": ("loop(n, mf.sin, x)", (20_000_000, 1)),
    "narrow": ("loop(n, lambda x: mf.tanh(x @ a), x)", (8, 128)),
    "items": ("loop(n, lambda x: mf.tanh(x @ a), x)", (8, 16)),
    "resident": ("loop(n, lambda x: mf.tanh(x @ a), x)", (1, 1500)),
    "resident, until": ("loop(n, lambda x: mf.tanh(x @ a), x, until=never)", (2, 1500)),
    "split": ("loop(n, lambda x: mf.tanh(x @ a), x)", (1024, 1024)),
    "split, overflowing": ("loop(n, lambda x: x @ a, x)", (1024, 1024)),
    "sweeps": ("loop(n, lambda x: mf.sweep(mean, x, axis=0), x)", (3000, 40)),
    "long sweeps": ("loop(n, lambda x: mf.sweep(mean, x, axis=0), x)", (10_000_000, 1)),
    "until": ("loop(n, mf.sin, x, until=never)", (64, 64)),
    "until in a loop": ("loop(n, lambda x: loop(50, mf.sin, x, until=never), x)", (64, 64)),
    "until in until": (
        "loop(n, lambda x: loop(n, mf.sin, x, until=never), x, until=never)",
        (8, 8),
    ),
    "a kernel's loop in until": (
        "loop(n, lambda x: loop(min(n, 10**6), lambda x: mf.tanh(x @ a), x), x, until=never)",
        (1024, 1024),
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_a_loop_and_leaves_the_gpu_idle(name):
    expression, shape = ENDLESS[name]
    script = f"""
        import signal, cupy, numpy as np, matfuse as mf
        loop, never = mf.iterate, lambda x: x[0, 0] > 9
        mean = lambda before, here, after: (before + here + after) / 3
        run = mf.fuse(lambda x, a, n: {expression})
        rng = cupy.random.default_rng(0)
        x, a = rng.random({shape}, np.float32), rng.random(({shape[1]}, {shape[1]}), np.float32)
        before = run(x, a, 2)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for delay in (2, 0.5):  # the first call may have to compile
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                run(x, a, 10**12)
            except KeyboardInterrupt:
                print(cupy.array_equal(run(x, a, 2), before))
    """
    assert run_python(script, timeout=60).split() == ["True", "True"]
