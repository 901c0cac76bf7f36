"""A plan follows from what is computed, not from the order in which it was written, and keeps in
memory only what is live."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import assert_equals_numpy, fused, whole_numbers

TARGETS = ["cpu", "sm_90"]


def specs(count, *shape):
    return [mf.ArraySpec(shape, "float32") for _ in range(count)]


def outline(plan):
    return [(s.kind, s.detail, s.bytes, s.repeats) for s in plan.steps], plan.workspace_bytes


def normalized(x):
    centred = x - x.mean(1, keepdims=True)
    return centred / mf.sqrt((centred * centred).mean(1, keepdims=True))


# Each has statements that do not depend on one another.
PROGRAMS = {
    "rows": [
        lambda x, y: normalized(x),
        lambda x, y: x @ y,
        lambda x, y: x.max(1),
        lambda x, y: x.sum(0),
    ],
    "maps": [
        lambda x, y: x + y,
        lambda x, y: mf.cumulative_sum(x, axis=0),
        lambda x, y: (x * y).T,
        lambda x, y: x - y.sum(),
    ],
    "shared": [
        lambda x, y: mf.tanh(x @ y),
        lambda x, y: (mf.tanh(x @ y) * 2.5).sum(1),
        lambda x, y: x @ y @ x[:, :1],
        lambda x, y: y.T @ y,
    ],
    "loops": [
        lambda x, y: mf.iterate(5, lambda s: s @ y + x, x),
        lambda x, y: mf.iterate(7, lambda s: s * 0.5 + y, x),
        lambda x, y: mf.exp(x).min(1),
    ],
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_order_of_results_and_statements_does_not_matter(name, target):
    statements = PROGRAMS[name]
    orders = list(itertools.permutations(range(len(statements))))

    def plan_of(written, returned):
        def fn(x, y):
            values = dict(map(lambda i: (i, statements[i](x, y)), written))  # noqa: C417
            return tuple(map(values.get, returned))

        return outline(mf.fuse(fn).explain(*specs(2, 512, 512), target=target))

    first = plan_of(orders[0], orders[0])
    for order in orders[1:]:
        assert plan_of(orders[0], order) == first
        assert plan_of(order, orders[0]) == first


@pytest.mark.parametrize("target", TARGETS)
def test_the_order_of_a_loops_states_does_not_matter(target):
    def plan_of(order):
        def step(state):
            a, b, c = (state[order.index(i)] for i in range(3))
            new = normalized(a) + c, b @ a, c + a.max(1, keepdims=True)
            return tuple(new[i] for i in order)

        fn = mf.fuse(lambda *x: mf.iterate(9, step, tuple(x[i] for i in order)))
        steps = outline(fn.explain(*specs(3, 256, 256), target=target))[0]
        return [step for step in steps if step[-1] > 1]

    first, *others = map(plan_of, itertools.permutations(range(3)))
    assert all(other == first for other in others)


def test_work_on_the_same_rows_is_brought_together():
    fn = mf.fuse(lambda x, y: (x.max(1), x @ y, y.sum(0), normalized(x)))
    steps = fn.explain(*specs(2, 512, 512), target="sm_90").steps
    assert [step.kind for step in steps].count("reduce") == 2


@pytest.mark.parametrize("target", TARGETS)
def test_an_array_is_read_before_it_is_updated(target):
    def fn(x):
        y = mf.cumulative_sum(x, axis=0)
        before = y.sum(0)
        y[0] = 1
        return y @ x @ x, before

    plan = mf.fuse(fn, reorder=False).explain(*specs(1, 512, 512), target=target)
    assert sum(step.bytes for step in plan.steps if step.kind == "map") < 512 * 512


def taylor(xp, a, *rest):
    total = term = a
    for b in rest:
        term = term @ b
        total = total + term
    return total


def two_totals(xp, a, *rest):
    products = [a @ b for b in rest]
    return sum(products), sum(p * p for p in products)


def folded(combine, term):
    def fn(xp, a, *rest):
        total, *others = (term(xp, a, b) for b in rest)
        for other in others:
            total = combine(xp, total, other)
        return total

    return fn


def product(xp, a, b):
    return a @ b


def add(xp, total, term):
    return total + term


# name: (program, the matrices of workspace that it may have beside a product's own)
RUNNING_TOTALS = {
    "sum": (folded(add, product), 2),
    "term first": (folded(lambda xp, total, term: term + total, lambda xp, a, b: a @ b @ b), 4),
    "maximum": (folded(lambda xp, total, term: xp.maximum(total, term), product), 2),
    "horner": (folded(lambda xp, total, term: -total + 2 * xp.abs(term).T, product), 4),
    "scans": (folded(add, lambda xp, a, b: xp.cumulative_sum(a * b, axis=0)), 3),
    "centred": (folded(add, lambda xp, a, b: a @ b - (a @ b).max(1, keepdims=True)), 6),
    "taylor": (taylor, 6),
    "two totals": (two_totals, 8),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", RUNNING_TOTALS)
def test_a_running_total_holds_few_of_its_terms(name, target):
    function, matrices = RUNNING_TOTALS[name]
    fn = mf.fuse(lambda *arrays: function(mf, *arrays), reorder=False)
    plan = fn.explain(*specs(51, 1000, 1000), target=target)
    packed = 0 if target == "cpu" else 2
    assert plan.workspace_bytes <= (matrices + packed + 0.2) * 4e6


@pytest.mark.parametrize("name", RUNNING_TOTALS)
def test_a_running_total_is_right(backend, name):
    arrays = whole_numbers((13, 96, 96), "int32")
    assert_equals_numpy(backend, RUNNING_TOTALS[name][0], *arrays)


def test_a_sum_of_products_has_no_pass_of_its_own():
    plan = fused(folded(add, product)).explain(*specs(51, 1000, 1000), target="sm_90")
    assert {step.kind for step in plan.steps} == {"pack", "matmul"}


@pytest.mark.heavy
def test_ten_times_the_usual_graph():
    step = np.eye(96, k=1, dtype="int32") + np.eye(96, k=-95, dtype="int32")

    def fn(xp, a, step):
        return taylor(xp, a, *(step,) * 2000)

    a = whole_numbers((96, 96), "int32")
    assert_array_equal(fused(fn)(a, step), sum(np.roll(a, i, 1) for i in range(2001)))
