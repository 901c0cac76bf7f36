"""The conventions of grad and vjp, and what becomes of a break inside them."""

import math
import pickle

import numpy as np
import pytest

import matfuse as mf
from slopes import assert_has_slopes
from support import without_portable

X = np.array([1.0, 2.0, 3.0])


def cubes(x):
    return (x**3).sum()


def test_nested_arguments_and_aux():
    def loss(scale, params, *, shift):
        total = (params["w"][0] * params["w"][1]).sum() * scale + shift
        return total, {"twice": 2 * total, "name": "loss"}

    params = {"w": [X, 2 * X], "unused": (np.float32([1]), None)}
    (value, aux), (by_params, by_scale) = mf.value_and_grad(loss, (-1, 0), True)(
        0.5, params, shift=1
    )
    assert (value, aux, by_scale) == (15, {"twice": 30, "name": "loss"}, 28)
    assert [g.tolist() for g in by_params["w"]] == [[1, 2, 3], [0.5, 1, 1.5]]
    assert by_params["unused"] == (np.float32([0]), None)
    gradient, aux = mf.grad(loss, has_aux=True)(0.5, params, shift=2)
    assert (gradient, aux["twice"]) == (28, 32)


def test_only_the_argument_is_a_variable():
    assert mf.grad(lambda a, b: (a * b).sum())(X, X).tolist() == X.tolist()

    @mf.fuse
    def closes_over(x):
        value, _ = mf.value_and_grad(cubes)(x)
        return mf.grad(lambda a: (a * x).sum() * value)(x)

    assert closes_over(X).tolist() == (36 * X).tolist()


def test_nested_derivatives_do_not_confuse_their_variables():
    assert mf.grad(lambda x: x * mf.grad(lambda y: x + y)(x))(1.0) == 1
    assert mf.grad(mf.grad(mf.grad(lambda x: x**4)))(2.0) == 48


def test_stop_gradient():
    loss = lambda x: (x * mf.stop_gradient({"x": x})["x"]).sum()
    assert mf.grad(loss)(X).tolist() == X.tolist()
    assert not mf.grad(lambda x: mf.grad(loss)(x).sum())(X).any()


def test_the_function_changes_a_copy_of_its_variable():
    def loss(x):
        x *= x
        return x.sum()

    x = X.copy()
    assert mf.grad(loss)(x).tolist() == [2, 4, 6] and x.tolist() == X.tolist()


def test_what_the_function_reads_is_current():
    weights = X.copy()
    gradient = mf.grad(lambda x: x @ weights)
    for _ in range(3):
        weights *= 2
        assert gradient(X).tolist() == weights.tolist()
    weights = -X
    assert gradient(X).tolist() == weights.tolist()


def test_a_training_loop_is_one_plan():
    @mf.fuse(whole=True)
    def descend(x, steps):
        for _ in range(steps):
            x -= 0.25 * mf.grad(lambda x: ((x - X) ** 2).sum())(x)

    x = np.zeros(3)
    descend(x, 60)
    np.testing.assert_allclose(x, X)
    assert len(descend.explain(x, 10_000).steps) < 4


def test_a_gradient_pickles_and_keeps_options():
    gradient = pickle.loads(pickle.dumps(mf.grad(mf.fuse(cubes, precision="plain"))))
    assert gradient(X).tolist() == [3, 12, 27]
    with pytest.raises(TypeError, match="whole=True"):
        mf.grad(mf.fuse(branching, whole=True))(X)


@without_portable
def test_vjp_remembers_its_run(backend):
    rng, x = np.random.default_rng(0), backend.array(X)
    noisy = lambda x: ({"y": x * x * rng.normal(), "at": x.argmax()}, "aux")
    value, pull_back, aux = mf.vjp(noisy, x, has_aux=True)
    x[...] = 0
    for scale in (1, 2):
        (found,) = pull_back({"y": backend.array(scale * X), "at": None})
        np.testing.assert_allclose(backend.numpy(found), 2 * scale * backend.numpy(value["y"]))
    assert aux == "aux"


@pytest.mark.parametrize("breaks", [False, True])
def test_vjp_inside_a_fused_function(breaks):
    @mf.fuse
    def both(x):
        y, pull_back = mf.vjp(np.square, x)
        x += float(y[0]) if breaks else 1
        return pull_back(y)[0]

    assert both(X.copy()).tolist() == (2 * X**3).tolist()


def branching(x):
    y = np.sin(x)
    return (y * x).sum() if y.sum() > 0 else y.sum()


def newton(x):
    root = x * x + 1
    while abs(root * root - x).max() > 1e-13:
        root = (root + x / root) / 2
    return root


def picking(x):
    y = np.exp(x)
    print(y, f"{y.sum():.1f}")
    return y[x > 1.5] * y[int(x.argmin())]


def with_a_library(x):
    y, scratch = x * x * len(x), np.arange(3.0)
    z = y * scratch
    np.random.default_rng(0).shuffle(scratch)
    return z * scratch + y * np.unwrap(scratch)


@without_portable
@pytest.mark.parametrize("function", [branching, newton, picking, with_a_library])
def test_a_break_is_carried_through(backend, function):
    assert_has_slopes(backend, function, X)


def test_a_dead_branch_stays_dead_across_a_break():
    def loss(x):
        root = np.sqrt(x)
        return np.where(x > 0, root, 0).sum() if x.sum() > 0 else x.sum()

    assert mf.grad(loss)(np.array([-1.0, 0, 4])).tolist() == [0, 0, 0.25]


@pytest.mark.heavy
def test_a_loop_that_runs_in_pieces():
    def loss(x):
        steps = 0
        while steps < 2200:
            x, steps = x * 1.001 + 0.5, steps + 1
        return x.sum()

    assert "piece" in mf.grad(loss).explain(X).notes[0]
    np.testing.assert_allclose(mf.grad(loss)(X), 1.001**2200)


WORKSPACE = np.zeros(3)


def through_shared_memory(x):
    WORKSPACE[:] = x
    return x.sum() if x[0] > 0 else x[0]


CUTS = [
    lambda x: float(x[0]) * x[1],
    lambda x: math.exp(x[0]),
    lambda x: x[0].item(),
    lambda x: sum(x.tolist()),
    lambda x: np.unwrap(x).sum(),
    lambda x: np.vectorize(math.exp)(x).sum(),
    lambda x: x.sum() if x[0] < 0 else float(x[0]),
    lambda x: mf.grad(branching)(x).sum(),
    through_shared_memory,
]


@pytest.mark.parametrize("function", CUTS)
def test_a_cut_names_its_line(function):
    with pytest.raises(TypeError, match=r"would be cut at .*test_gradients\.py:\d+"):
        mf.grad(function)(X)


def test_a_cut_of_a_number_is_seen_too():
    with pytest.raises(TypeError, match="would be cut"):
        mf.grad(lambda x: math.sin(x) * x)(0.5)


def test_a_constant_may_leave_the_graph():
    scaled = lambda x, data: (x * np.unwrap(data)).sum() * float(mf.stop_gradient(x)[1])
    assert mf.grad(scaled)(X, X + 0).tolist() == (2 * X).tolist()


MISUSES = {
    "one float, with no axes: got 3": lambda: mf.grad(np.sin)(X),
    "one float, with no axes: got scalar of int64": lambda: mf.grad(np.argmax)(X),
    "pass has_aux=True": lambda: mf.grad(lambda x: (x.sum(), x))(X),
    "must return a pair": lambda: mf.grad(cubes, has_aux=True)(X),
    "only floats have derivatives": lambda: mf.grad(cubes)(np.arange(3)),
    "distinct positional": lambda: mf.grad(cubes, 1)(X),
    "its result's shape": lambda: mf.vjp(np.sin, X)[1](1.0),
    "the results' form": lambda: mf.vjp(np.sin, X)[1]((X, X)),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse(message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISUSES[message]()


def test_more_ties_than_a_half_can_count(backend):
    found = mf.grad(np.max)(backend.array(np.zeros(1 << 16, np.float16)))
    np.testing.assert_array_equal(backend.numpy(found), np.float16(2**-16))


def test_a_break_keeps_the_sign_of_each_zero(backend):
    def loss(x, zero):
        first = x * np.copysign(1, zero)
        if first.sum() > 0:
            zero *= -1
        if first.sum() > 0:
            second = x * np.copysign(3, zero)
        return (first + second).sum() if second.sum() < 0 else x.sum()

    found = mf.grad(loss)(backend.array(np.ones(2)), backend.array(np.zeros(2)))
    assert backend.numpy(found).tolist() == [-2, -2]
