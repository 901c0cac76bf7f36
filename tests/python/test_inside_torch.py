"""Fused functions of PyTorch's tensors, under its autograd."""

import numpy as np
import pytest

import matfuse as mf
from torch_support import DEVICES, assert_close, assert_same, layers, normal_on, torch


@pytest.fixture(autouse=True, params=DEVICES)
def normal(request):
    return normal_on(request.param)


def updating(w, x):
    y = x * 2
    row = y[1]
    y[1:] += x[:-1] @ w
    return row * x[0]


def breaking(w, x):
    y = torch.nn.functional.mish(x @ w) * 2
    with torch.no_grad():
        scale = (y * y).sum()
    return (y + y.detach() ** 2) / scale if y.sum() > 0 else y


class Frozen:
    def __enter__(self):
        torch.set_grad_enabled(False)

    def __exit__(self, *error):
        torch.set_grad_enabled(True)


def switching(w, x):
    y = x @ w
    with torch.set_grad_enabled(False):
        first = y + 1
    y = y * first
    with Frozen():
        second = y + 1
    return y * second


def viewing(w, x):
    return (x @ w).T[1:]


def freezing(w, x):
    y = x * 2
    with torch.no_grad():
        y[:] = y @ w
        y[0] += 1
        turned, row = w.T, y[1]
    return y @ turned[[0, 2, 1]] * row + w[0]


def penalising(w, x):
    y = x @ w
    (slope,) = torch.autograd.grad((y * y * x).sum(), y, create_graph=True)
    return slope * y


def inferring(w, x):
    with torch.inference_mode():
        y = x @ w
    return y + x


@pytest.mark.parametrize(
    "function", [layers, updating, breaking, switching, viewing, freezing, penalising, inferring]
)
def test_backward(normal, function):
    assert_same(mf.fuse(function), function, *normal((3, 3), (4, 3)))


def test_one_result_has_a_derivative_by_another(normal):
    def stages(w, x):
        features = x @ w
        scores = features * features * x
        return (scores * features).sum(), scores, features

    def outcome(function):
        loss, *inner = function(*tensors)
        return torch.autograd.grad(loss + inner[1].sum(), [*inner, *tensors])

    tensors = normal((3, 3), (4, 3))
    assert_close(outcome(mf.fuse(stages)), outcome(stages))


def test_a_result_has_a_derivative_by_an_argument_that_was_updated(normal):
    def update(total, alias, x):
        before = alias * 2
        total += x
        return total * 3 + before, before

    def outcome(function):
        total = x.detach().clone()
        result, before = function(total, total[:], x)
        return result, before, total, torch.autograd.grad(result.sum(), [total, x])

    (x,) = normal(3)
    assert_close(outcome(mf.fuse(update)), outcome(update))


def viewed_without_autograd(w):
    with torch.no_grad():
        row, turned = w[1], (w * 2).T
    return row, turned, row * 2, row[[0, 2]], w * (2 if row.requires_grad else 3)


def viewed_with_autograd(w):
    row = w[0]
    with torch.enable_grad():
        return row, w.T, row * w[1]


def viewed_around_a_break(w):
    return w.T if w.real.sum() != 0 else w, w[0]


@pytest.mark.parametrize(
    "function", [viewed_without_autograd, viewed_with_autograd, viewed_around_a_break]
)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_view_keeps_the_mode_in_which_it_was_made(normal, function, dtype, is_enabled):
    (w,) = normal((3, 3))
    w = w.detach().to(getattr(torch, dtype)).requires_grad_()

    def outcome(function):
        with torch.set_grad_enabled(is_enabled):
            results = function(w)
        losses = [(x.abs().sum() + 0 * w.abs().sum()) for x in results]
        gradients = [torch.autograd.grad(x, w, retain_graph=True) for x in losses]
        return results, [x.requires_grad for x in results], gradients

    fused = mf.fuse(function)
    for _ in range(4):
        assert_close(outcome(fused), outcome(function))


@pytest.mark.parametrize(
    "statement", ["a += a.T", "a -= a[0]", "a[1:] = a[:-1]", "a[1:] += b[:-1]", "a @ a.float()"]
)
def test_what_pytorch_refuses_is_refused(normal, statement):
    namespace = {}
    exec(f"def f(a, b): {statement}", namespace)
    a = normal((3, 3))[0].detach()
    for function in namespace["f"], mf.fuse(namespace["f"]):
        with pytest.raises(RuntimeError):
            function(a, a[:])


def test_an_overlap_that_pytorch_overlooks_is_left_to_it():
    def spread(a):
        a[:, 1:] += a[:, :-1]
        return a

    fused = mf.fuse(spread)
    for _ in range(4):
        assert_close(fused(torch.ones(3, 4)), spread(torch.ones(3, 4)))


def test_rows_and_columns_of_one_tensor_stay_in_a_rolled_loop(normal):
    def mix(a):
        a += a
        for i in range(8):
            for j in range(8):
                a[i] -= a[j]
                a[:, i] += a[:, j]
        return a

    a = normal((8, 8))[0].detach()
    fused = mf.fuse(mix, whole=True)
    assert_close(fused(a.clone()), mix(a.clone()))
    assert len(fused.explain(a, target="cpu").steps) < 20


def test_our_gradient_refuses_to_ignore_no_grad(normal):
    w, x = (tensor.detach() for tensor in normal((3, 3), (4, 3)))
    with pytest.raises(TypeError, match="stop_gradient"):
        mf.grad(lambda w: switching(w, x).sum())(w)


def test_clip_has_pytorchs_gradient_at_a_bound(normal):
    x = normal((40,))[0].detach().mul(2).round().requires_grad_()
    function = lambda x: x.clip(-1, 1) * 3 + x.clip(min=0)
    assert_same(mf.fuse(function, whole=True), function, x)


def network(w, x):
    functional = torch.nn.functional
    hidden = functional.layer_norm(functional.gelu(functional.linear(x, w, w[0])), (3,), w[1])
    scores = torch.matmul(hidden, x.transpose(0, 1)).masked_fill(x[:, 0] > 1, -torch.inf)
    mixed = torch.cat([scores.softmax(dim=-1).mm(x), functional.silu(x).tanh()], dim=1)
    return mixed.view(2, -1).log_softmax(1) + x.var(0).sum(0, keepdim=True).unsqueeze(0)


def corners(w, x):
    kinks = torch.relu(x) + torch.nn.functional.leaky_relu(x) + x.clamp(max=1) + x.abs()
    return kinks + torch.maximum(x, w[0]) + x.amax(0) + x.clamp(w[1]) + (w * 0).std(dim=1)


@pytest.mark.parametrize("function", [network, corners])
def test_pytorchs_own_spellings_stay_in_the_plan(normal, function):
    w, x = (tensor.detach().round().requires_grad_() for tensor in normal((3, 3), (4, 3)))
    assert_same(mf.fuse(function, whole=True), function, w, x)
    found = mf.grad(lambda w: function(w, x.detach()).sum())(w.detach())
    assert_close(found, torch.autograd.grad(function(w, x).sum(), w)[0])


def test_their_other_forms_are_left_to_pytorch(normal):
    def function(w, x):
        y = x * 2
        torch.nn.functional.relu(y, inplace=True)
        x.view(-1).clone().zero_()
        return y + torch.add(x, w[0].float(), alpha=2) + torch.tanh(x > 0) + x.max(dim=0).values

    w, x = normal((3, 3), (4, 3))
    assert_same(mf.fuse(function), function, w, x)
    with pytest.raises(IndexError, match="Dimension out of range"):
        mf.fuse(lambda x: torch.softmax(x, 2))(x)
    with pytest.raises(AttributeError, match="relu"):
        mf.fuse(lambda x: x.relu())(np.ones(3))


def test_autocast_chooses_the_types_even_after_a_replay(normal):
    w, x = (tensor.detach().float() for tensor in normal((3, 3), (4, 3)))
    function = lambda w, x: x @ w * 2
    fused = mf.fuse(function)
    assert fused(w, x).dtype == fused(w, x).dtype == torch.float32
    with torch.autocast(x.device.type):
        assert fused(w, x).element_size() == 2
        assert_close(fused(w, x), function(w, x))
        with pytest.raises(TypeError, match="enabled=False"):
            mf.fuse(function, whole=True)(w, x)


def test_types_are_pytorchs_beside_a_tensor_with_no_axes_and_in_an_autocast_block(normal):
    def function(x, scale):
        with torch.autocast(x.device.type):
            y = x @ x
        return y, x * scale, scale - x, x.int() + scale.long(), x.sum() * scale

    x, scale = (tensor.detach() for tensor in normal((3, 3), ()))
    fused = mf.fuse(function)
    for _ in range(3):
        assert_close(fused(x.float(), scale), function(x.float(), scale))


def test_double_backward(normal):
    assert torch.autograd.gradgradcheck(mf.fuse(layers), normal((2, 2), (1, 2)), fast_mode=True)


def test_only_what_depends_on_them_requires_gradients(normal):
    (w,), data = normal((3,)), np.ones(3)
    function = mf.fuse(lambda w, x: (w * x, w.argmax(), x + 1, mf.stop_gradient(w), w * data))
    results = function(w, w.detach())
    assert [result.requires_grad for result in results] == [True, False, False, False, True]
    assert function.explain(w, w).steps


def test_closed_over_parameters_even_after_a_replay(normal):
    w, x = normal((3, 3), (4, 3))
    function, data = mf.fuse(lambda x: layers(w, x)), x.detach()
    with torch.no_grad():
        assert not any(function(data).requires_grad for _ in range(3))
    assert_same(lambda _: function(data), lambda w: layers(w, data), w)


def test_a_module_trains(normal):
    class Model(torch.nn.Module):
        def __init__(self, x):
            super().__init__()
            self.first = torch.nn.Linear(3, 3, dtype=x.dtype, device=x.device)
            self.scale = torch.nn.Parameter(torch.ones_like(x[0]))
            self.register_buffer("calls", torch.zeros_like(x[0]))

        @mf.fuse
        def forward(self, x):
            self.calls += 1
            return self.first(x * self.scale) + self.first.bias

    x = normal((20, 3))[0].detach()
    model = Model(x)
    optimiser = torch.optim.SGD(model.parameters(), 0.2)
    for _ in range(80):
        optimiser.zero_grad()
        loss = ((model(x) - (2 * x + 1)) ** 2).mean()
        loss.backward()
        optimiser.step()
    assert loss < 1e-6 and model.calls[0] == 80
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_updates_in_place_reach_the_caller_with_their_gradients(normal):
    def accumulate(total, x):
        total *= x
        total[-1:] = 2
        total[0] += x.sum()

    def use(function):
        def run(w, x):
            total = w * 1
            function(total[1:], x)
            return total

        return run

    w, x = normal((4,), (3,))
    assert_same(use(mf.fuse(accumulate)), use(accumulate), w, x)
    clear = lambda total, x: total.__setitem__(..., 1)
    assert_same(use(mf.fuse(clear)), use(clear), w, x)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        mf.fuse(accumulate)(x, x)
    with pytest.raises(TypeError, match="cannot be written to `out=`"):
        mf.negative(x, out=torch.empty_like(x))


def test_a_later_change_of_an_input_is_noticed(normal):
    w, x = normal((3,), (3,))
    data = x.detach()
    result = mf.multiply(w, data)
    data += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_our_gradient_has_a_backward_too(normal):
    (x,) = normal((3,))
    assert_same(mf.grad(lambda x: (x**3).sum()), lambda x: 3 * x**2, x)


def test_complex_gradients_follow_pytorchs_convention(normal):
    z, x = normal((3, 2), (3,))
    z = torch.view_as_complex(z.detach()).requires_grad_()
    function = lambda z, x: z * z.conj().exp() * x + abs(z)
    fused = mf.fuse(lambda z, x: z * mf.exp(z.conj()) * x + abs(z))
    assert_same(lambda *given: fused(*given).imag, lambda *given: function(*given).imag, z, x)


def summing_nothing_in_a_loop(w, x):
    for _ in range(6):
        w = w[:0].sum(dim=0) + x.detach().sum()[None, None] * torch.ones_like(w)
    return w


WITH_NO_TERMS = {
    "a slice": lambda w, x: w[:0].sum(dim=0),
    "a view": lambda w, x: (w * 2)[:0],
    "element-wise": lambda w, x: w[:0] * 2,
    "a batch": lambda w, x: (x @ w).tanh().sum(),
    "a batch of data": lambda w, x: (x.detach() @ w).sum(dim=0),
    "a product": lambda w, x: x.T @ x,
    "a join": lambda w, x: torch.cat([x, w]) * 2,
    "a loop": summing_nothing_in_a_loop,
    "detached": lambda w, x: x.detach().sum() + w.detach(),
}


@pytest.mark.parametrize("name", WITH_NO_TERMS)
def test_what_comes_from_an_empty_tensor_keeps_its_history(normal, name):
    plain, tensors = WITH_NO_TERMS[name], normal((3, 3), (0, 3))
    fused = mf.fuse(plain)

    def outcome(function):
        y = function(*tensors)
        return y, y.requires_grad and torch.autograd.grad(y.sum(), tensors, allow_unused=True)

    for _ in range(2):
        fused(*(x.detach() for x in tensors))
        assert_close(outcome(fused), outcome(plain))
