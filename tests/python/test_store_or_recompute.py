"""What goes to memory, and what is computed again."""

import numpy as np
import pytest

import matfuse as mf
from bench.programs import python_loop
from support import assert_compiles_cleanly, assert_equals_numpy, fused, whole_numbers


def plan_of(function, *shapes, target="sm_90"):
    return fused(function).explain(*(mf.ArraySpec(s, "float32") for s in shapes), target=target)


def relaxed(table):
    def fn(xp, x, y):
        k = table(xp, x, y)
        return (mf.iterate if xp is mf else python_loop)(3, lambda v: (k + v).min(axis=1), x)

    return fn


def gaps(xp, x, y):
    return (x % 7)[:, None] - y


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_a_loop_makes_a_large_cheap_table_again(target):
    assert (
        plan_of(
            relaxed(lambda xp, x, y: x[:, None] - y), (4000,), (4000,), target=target
        ).workspace_bytes
        < 1 << 20
    )


def test_a_loop_keeps_a_dear_table_or_a_small_one():
    dear = lambda xp, x, y: x[:, None] ** y
    assert plan_of(relaxed(dear), (4000,), (4000,)).workspace_bytes >= 4000 * 4000 * 4
    assert plan_of(relaxed(gaps), (400,), (400,)).workspace_bytes >= 400 * 400 * 4


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_a_loop_does_not_copy_a_scaled_matrix_that_it_also_reads_as_it_is(target):
    def descend(xp, x, w):
        return mf.iterate(3, lambda w: w - 0.1 * x.T @ xp.tanh(x @ w), w)

    assert plan_of(descend, (100_000, 200), (200,), target=target).workspace_bytes < 4 << 20


def test_a_table_that_is_made_again_is_right(backend):
    x, y = whole_numbers((2, 3000))
    assert_equals_numpy(backend, relaxed(lambda xp, x, y: (2 * x)[:, None] - y), x, y)


def test_a_gpu_computes_again_what_the_cpu_stores():
    def fn(xp, x):
        y = xp.exp(xp.tanh(x))
        return y + y.T

    assert len(plan_of(fn, (999, 999), target="sm_90").steps) == 1
    assert len(plan_of(fn, (999, 999), target="cpu").steps) == 2


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_views_of_a_stored_value_are_not_stored_too(target):
    def fn(xp, x):
        return xp.roll(xp.roll(x**x, 1, axis=0), 1, axis=1) + x

    assert plan_of(fn, (999, 999), target=target).workspace_bytes < 1.01 * 999 * 999 * 4


PAIRS = {
    "sum": lambda xp, x, y: ((x[:, None] - y) ** 2).sum(-1).min(1),
    "max": lambda xp, x, y: xp.abs(x[:, None] - y).max(-1).argmin(0),
    "forces": lambda xp, x, y: ((x[:, None] - y) * ((x[:, None] * y).sum(-1) % 3)[..., None]).sum(
        1
    ),
    "min": lambda xp, x, y: (x.T[:, :, None] * y.T[:, None]).min(0).max(0),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_few_coordinates_of_every_pair_are_not_stored(backend, name):
    assert plan_of(PAIRS[name], (4000, 3), (4000, 3)).workspace_bytes < 4 << 20
    assert_equals_numpy(backend, PAIRS[name], *whole_numbers((2, 700, 3)))


def filtered(xp, x, taps):
    n = x.shape[1] - len(taps) + 1
    return sum(taps[i] * x[:, i : i + n] for i in range(len(taps)))


@pytest.mark.parametrize("length", [8192 + 39, 8193, 8194])
def test_a_long_filter_on_rows_of_any_length(backend, length):
    x, taps = whole_numbers((9, length)), whole_numbers(40)
    for fn in (filtered, lambda xp, x, taps: filtered(xp, x, taps).max(1)):
        assert_equals_numpy(backend, fn, x, taps)
        plan = fused(fn).explain(x, taps, target="sm_90")
        assert plan.steps[0].kind == "stencil"
    if not backend.is_gpu and length % 2:
        assert_compiles_cleanly(plan)


def test_the_cpu_gathers_a_repeated_line_once():
    def shortest_paths(xp, p):
        for k in range(len(p)):
            p = xp.minimum(p, p[:, k, None] + p[k])
        return p

    p, function = (
        abs(whole_numbers((90, 90))),
        mf.fuse(lambda p: shortest_paths(mf, p), device="cpu"),
    )
    assert (function(p) == shortest_paths(np, p)).all()
    lines = [step for step in function.explain(p).steps if step.detail.startswith("90 ")]
    assert lines and all(step.repeats == 90 for step in lines)
