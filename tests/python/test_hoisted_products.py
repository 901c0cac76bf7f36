"""A product of a step's slice and a fixed matrix is made for all the steps before the loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import whole_numbers, without_portable

STEPS, BATCH, DEPTH, WIDTH = 6, 3, 70, 65

# Each gives [BATCH, WIDTH] from the state h, a slice x of [BATCH, DEPTH], and w of [DEPTH, WIDTH].
HOISTED = {
    "plain": lambda h, x, w: x @ w,
    "on the right": lambda h, x, w: (w.T @ x.T).T,
    "a vector": lambda h, x, w: x[1] @ w + w.T @ x[2],
    "code and views": lambda h, x, w: np.maximum(x[::-1], w[:, 0]) @ np.abs(w),
    "joined": lambda h, x, w: np.concatenate([x[:, 5:], w[:BATCH, :5]], axis=1) @ w,
    "reshaped": lambda h, x, w: x.T.reshape(BATCH, DEPTH) @ w,
}
KEPT = {
    "of the state": lambda h, x, w: (x + h[:, :1]) @ w,
    "of two slices": lambda h, x, w: x @ (w + x[0, :WIDTH]),
}


def recurrence(term):
    def run(h, xs, w):
        for t in range(STEPS):
            h = (h + term(h, xs[t], w)) % 17
        return h

    return run


def arrays():
    return [whole_numbers(shape) for shape in [(BATCH, WIDTH), (9, BATCH, DEPTH), (DEPTH, WIDTH)]]


def runs_of_products(function, *arguments):
    plan = mf.fuse(function).explain(*arguments, target="cpu")
    return {step.repeats for step in plan.steps if step.kind == "matmul"}


@pytest.mark.parametrize("name", HOISTED | KEPT)
def test_only_what_waits_for_no_step_is_moved(name, monkeypatch):
    monkeypatch.setenv("MATFUSE_GROUPS", "0")
    function = recurrence((HOISTED | KEPT)[name])
    assert runs_of_products(function, *arrays()) == {1 if name in HOISTED else STEPS}


@without_portable
@pytest.mark.parametrize("name", HOISTED | KEPT)
def test_results_are_the_plain_ones(backend, name):
    function = recurrence((HOISTED | KEPT)[name])
    result = mf.fuse(function, whole=True)(*map(backend.array, arrays()))
    assert_array_equal(backend.numpy(result), function(*arrays()))


def test_an_inner_loops_slices_may_be_the_outer_loops_state():
    def layers(xs, w):
        def layer(inputs):
            return mf.iterate(
                STEPS, lambda h, x: ((h + x @ w) % 7,) * 2, xs[0], over=inputs, collect=True
            )[1]

        return mf.iterate(3, layer, xs)

    xs, w = whole_numbers((STEPS, BATCH, WIDTH)), whole_numbers((WIDTH, WIDTH))
    expected = xs
    for _ in range(3):
        expected = (xs[0] + np.cumsum(expected @ w, axis=0)) % 7
    assert runs_of_products(layers, xs, w) == {3}
    assert_array_equal(mf.fuse(layers)(xs, w), expected)


def test_a_gradient_goes_through_it():
    def loss(w, xs):
        return mf.iterate(
            STEPS, lambda h, x: h + (x @ w) ** 2, mf.zeros((BATCH, WIDTH)), over=xs
        ).sum()

    _, xs, w = (x.astype("float64") for x in arrays())
    rows = xs[:STEPS].reshape(-1, DEPTH)
    assert_allclose(mf.grad(loss)(w, xs), 2 * rows.T @ (rows @ w))


def test_products_that_would_take_much_memory_stay_in_the_loop(monkeypatch):
    def run(h, xs, w):
        return mf.iterate(len(xs), lambda h, x: mf.tanh(h + x @ w), h, over=xs)

    monkeypatch.setenv("MATFUSE_GROUPS", "0")
    shapes = (64, 4096), (1000, 64, 16), (16, 4096)
    assert runs_of_products(run, *(np.empty(shape, "float32") for shape in shapes)) == {1000}
