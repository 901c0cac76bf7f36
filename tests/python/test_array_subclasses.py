"""A subclass of an array type is taken only if its operators mean what its base's do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf

X = np.array([[1.0, 2.0], [3.0, 4.0]])

square = mf.fuse(lambda a: a * a)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_is_refused():
    with pytest.raises(TypeError, match=r"matrix is not supported.*__mul__.*np\.asarray"):
        square(np.matrix(X))


@pytest.mark.parametrize(
    "method", ["__add__", "__rsub__", "__ipow__", "__eq__", "__array_ufunc__", "__array_function__"]
)
def test_a_subclass_with_its_own_arithmetic_is_refused(method):
    mixin = type("Mixin", (), {method: lambda *_: 0})
    with pytest.raises(TypeError, match=f"Special is not supported.*{method}"):
        square(X.view(type("Special", (mixin, np.ndarray), {})))


def test_plain_subclasses_are_taken(tmp_path):
    class Tagged(np.ndarray):
        def __array_finalize__(self, source):
            self.tag = "metres"

    np.save(tmp_path / "x.npy", X)
    for array in (X.view(Tagged), np.load(tmp_path / "x.npy", mmap_mode="r")):
        assert_array_equal(square(array), X * X)


@pytest.mark.filterwarnings("ignore:.*prototype stage")
def test_a_tensor_subclass_with_its_own_kernels_is_refused():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X)
    with pytest.raises(TypeError, match="MaskedTensor is not supported"):
        square(torch.masked.masked_tensor(x, x > 2))
    for plain in (torch.nn.Parameter(x, False), x.as_subclass(type("Plain", (torch.Tensor,), {}))):
        assert_array_equal(square(plain), X * X)
