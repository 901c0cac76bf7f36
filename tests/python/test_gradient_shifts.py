"""A shift that cancels, as in a softmax, has no cotangent. One that only seems to keeps its own."""

import numpy as np
import pytest

import matfuse as mf
from slopes import assert_has_slopes, weighed
from support import Backend


def top(s, axis=1):
    return s.max(axis=axis, keepdims=True)


def total(p):
    return p.sum(axis=1, keepdims=True)


def shares(p):
    return p / total(p)


def log_sum_exp(s, restore):
    peak = top(s)
    return restore(np.log(total(np.exp(s - peak))), peak)


def mixed(s, side):
    p = np.exp(s - top(s))
    return (p @ s if side == "left" else s @ p) / total(p)


CANCEL = {
    "softmax": lambda s: shares(np.exp(s - top(s))),
    "with a temperature": lambda s: shares(np.exp((top(s) - s) / -0.3)),
    "masked": lambda s: shares(np.tril(np.exp(s - top(s)))),
    "log-sum-exp": lambda s: log_sum_exp(s, np.add),
    "after a product": lambda s: mixed(s, "left"),
}
REMAIN = {
    "another axis": lambda s: shares(np.exp(s - top(s, 0))),
    "a floor": lambda s: shares(np.exp(s - top(s)) + 0.1),
    "a temperature for each": lambda s: shares(np.exp((s - top(s)) * s)),
    "squared": lambda s: (p := np.exp(s - top(s))) * p / total(p),
    "masked before": lambda s: shares(np.exp(np.tril(s - top(s)))),
    "the wrong sign": lambda s: log_sum_exp(s, np.subtract),
    "summed in a product": lambda s: mixed(s, "right"),
    "also a result": lambda s: shares(np.exp(s - (peak := top(s)))) + peak,
}
SCORES = np.random.default_rng(0).normal(size=(5, 5))


@pytest.mark.parametrize("name", CANCEL | REMAIN)
def test_slopes(name):
    assert_has_slopes(Backend("cpu"), (CANCEL | REMAIN)[name], SCORES, order=2)


@pytest.mark.parametrize("name", CANCEL)
def test_it_is_as_if_the_shift_were_constant(name, monkeypatch):
    found = mf.grad(weighed(CANCEL[name]))(SCORES)
    monkeypatch.setitem(globals(), "top", lambda s: mf.stop_gradient(s.max(axis=1, keepdims=True)))
    np.testing.assert_array_equal(found, mf.grad(weighed(CANCEL[name]))(SCORES))
