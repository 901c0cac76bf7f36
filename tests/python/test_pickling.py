"""Functions travel to other processes."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import run_python

X = np.arange(4.0).reshape(2, 2)


@mf.fuse
def decorated(x):
    return x @ x + 1


def plain(x, shift=1):
    return x @ x + shift


@pytest.mark.parametrize("function", [decorated, mf.gram, mf.tanh, mf.sum, mf.iterate])
def test_global_functions_pickle_by_name(function):
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("function", [plain, functools.partial(plain, shift=1)])
def test_a_fused_function_keeps_its_options(function):
    fused = mf.fuse(function, reorder=False, device="cpu")
    fused(X)
    copy = pickle.loads(pickle.dumps(fused))
    assert_array_equal(copy(X), plain(X))
    assert copy._options == fused._options


def test_a_scripts_function_pickles():
    script = """
        import pickle, numpy as np, matfuse as mf
        @mf.fuse
        def double(x):
            return 2 * x
        for _ in range(2):
            print(pickle.loads(pickle.dumps(double))(np.array(21)))
    """
    assert run_python(script).split() == ["42", "42"]


def test_a_closure_pickles_by_value():
    cloudpickle = pytest.importorskip("cloudpickle")
    weights = X + 1
    layer = mf.fuse(lambda x: mf.maximum(x @ weights, 5))
    assert_array_equal(pickle.loads(cloudpickle.dumps(layer))(X), np.maximum(X @ weights, 5))
