"""What the tests inside PyTorch share. Without PyTorch, a module that imports this is skipped."""

import pytest

torch = pytest.importorskip("torch", minversion="2.4")
assert_close = torch.testing.assert_close

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def normal_on(device):
    generator = torch.Generator().manual_seed(0)
    make = lambda shape: torch.randn(shape, generator=generator, dtype=torch.float64)
    return lambda *shapes: [make(shape).to(device).requires_grad_() for shape in shapes]


def layers(w, x, rate=0.5):
    for _ in range(5):
        x = (x @ w / (1 + x * x)) * rate + x
    return x


def assert_same(ours, plain, *tensors):
    """The results, and their gradients."""

    def outcome(function):
        result = function(*tensors)
        return result, torch.autograd.grad(result.sin().sum(), tensors, materialize_grads=True)

    assert_close(outcome(ours), outcome(plain))
