"""Fused functions under `torch.compile`, and in PyTorch's CUDA graphs."""

import numpy as np
import pytest

import matfuse as mf
from torch_support import DEVICES, assert_close, assert_same, layers, normal_on, torch


@pytest.fixture(autouse=True, params=DEVICES)
def normal(request):
    return normal_on(request.param)


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return lambda function, backend="aot_eager": torch.compile(
        function, fullgraph=True, backend=backend
    )


@pytest.mark.heavy
def test_it_is_one_operator_each_way(normal, compiled):
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    graphs, fused = [], mf.fuse(layers)

    def note(graph, _):
        graphs.append(graph.code)
        return make_boxed_func(graph)

    model = compiled(lambda w, x: fused(w, x.cos(), rate=0.25) + 1, aot_autograd(fw_compiler=note))
    assert_same(model, lambda w, x: layers(w, x.cos(), 0.25) + 1, *normal((3, 3), (4, 3)))
    assert [graph.count("matfuse.run") for graph in graphs] == [1, 1]


@pytest.mark.heavy
def test_new_shapes_numbers_and_operations(normal, compiled):
    fused = mf.fuse(lambda p, x, rate: {"y": layers(p["w"], x, rate) * np.arange(3.0)})
    model = compiled(lambda w, x, rate: mf.tanh(fused({"w": w}, x, rate)["y"]))
    for rows, rate in (4, 0.5), (5, 0.25), (6, 0.125):
        w, x = normal((3, 3), (rows, 3))
        plain = lambda w, x: (layers(w, x, rate) * torch.arange(3.0).to(x)).tanh()  # noqa: B023
        assert_same(lambda w, x: model(w, x, rate), plain, w, x)  # noqa: B023


class Layer(torch.nn.Module):
    def __init__(self, w):
        super().__init__()
        self.w, self.rate, self.calls = torch.nn.Parameter(w.detach()), 0.5, 0
        self.inner = torch.nn.Linear(3, 3).to(w)

    def plain(self, x):
        bias = self.inner.bias if isinstance(self.inner, torch.nn.Linear) else 0
        return x @ self.w * (self.rate if self.training else 1) + bias

    forward = mf.fuse(plain)

    @mf.fuse
    def calling(self, x):
        return self.inner(x)

    @mf.fuse
    def helped(self, x):
        return self.plain(x)

    @mf.fuse
    def counting(self, x):
        self.calls += 1
        return x + 1


@pytest.mark.heavy
def test_a_fused_method_is_compiled(normal, compiled):
    w, x = normal((3, 3), (4, 3))
    layer = Layer(w)
    for model in compiled(layer), compiled(lambda x: layer(x)):
        for layer.training, layer.rate in (True, 0.5), (False, 0.5), (True, 0.25):
            ours = lambda x, *_: model(x)  # noqa: B023
            assert_same(ours, lambda x, *_: layer.plain(x), x, layer.w, layer.inner.bias)
    refused = {"calls a module": "calling", "reads `plain`": "helped", "more than": "counting"}
    for message, name in refused.items():
        with pytest.raises(Exception, match=message):
            compiled(lambda x: getattr(layer, name)(x))(x)  # noqa: B023


@pytest.mark.heavy
def test_autocast_chooses_the_types_in_a_compiled_call(normal, compiled):
    w, x = (tensor.detach().float() for tensor in normal((3, 3), (4, 3)))
    function = lambda w, x: x @ w * 2
    fused = mf.fuse(function)
    model = compiled(lambda w, x: fused(w, x))
    for is_on in False, True, False:
        with torch.autocast(x.device.type, enabled=is_on):
            assert_close(model(w, x), function(w, x))


@pytest.mark.heavy
def test_a_module_may_keep_a_fused_function(normal, compiled):
    class Keeper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.function = mf.fuse(layers)

        def forward(self, w, x):
            return self.function(w, x)

    assert_same(compiled(Keeper()), layers, *normal((3, 3), (4, 3)))


@pytest.mark.heavy
def test_a_compiled_call_never_uses_a_stale_value(normal, compiled):
    (x,), settings = normal((3,)), {"rate": 2.0}
    fused = mf.fuse(lambda x: x * settings["rate"])
    model = compiled(lambda x: fused(x))
    assert_close(model(x), 2 * x)
    settings["rate"] = 3.0
    with pytest.raises(RuntimeError, match="has changed since it was compiled"):
        model(x)


@pytest.mark.heavy
def test_what_cannot_be_compiled_is_refused(normal, compiled):
    x, w = normal((3,), (3,))
    rng = np.random.default_rng(0)
    functions = {
        "not among its arguments": lambda x: x * w,
        "changes an argument": lambda x: x.__iadd__(1),
        "does more than compute": lambda x: x * rng.normal(),
        "needs a value": lambda x: x if x.sum() > 0 else -x,
    }
    for message, function in functions.items():
        fused = mf.fuse(function)
        with pytest.raises(Exception, match=message):
            compiled(lambda x: fused(x * 1))(x)  # noqa: B023


@pytest.mark.gpu
@pytest.mark.parametrize("normal", ["cuda"], indirect=True)
@pytest.mark.parametrize("way", ["make_graphed_callables", "torch.compile"])
def test_training_in_cuda_graphs(normal, way):
    torch.compiler.reset()
    fused, shapes = mf.fuse(layers), ((3, 3), (4, 3))
    if way == "torch.compile":
        model = torch.compile(lambda w, x: fused(w, x), fullgraph=True, mode="reduce-overhead")
    else:
        model = torch.cuda.make_graphed_callables(fused, tuple(normal(*shapes)))
    for _ in range(4):  # it warms up, records and replays
        torch.compiler.cudagraph_mark_step_begin()
        assert_same(model, layers, *normal(*shapes))
