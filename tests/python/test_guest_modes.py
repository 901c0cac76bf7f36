"""Array libraries in modes, and with arrays, that DLPack does not show."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import delay_stream, run_python

X = np.arange(12, dtype=np.float32).reshape(3, 4)

gpu = pytest.mark.gpu

square = mf.fuse(lambda x: x * x)


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=gpu)])
@pytest.mark.parametrize("mode", ["debug_nans", "debug_infs", "disable_jit"])
def test_jax_debugging_modes(mode, place):
    jax = pytest.importorskip("jax")
    device = jax.devices(place)[0]
    x = jax.device_put(X, device)
    with getattr(jax, mode)(True):
        result = square(x)
    assert result.devices() == {device}
    assert_array_equal(result, X * X)


def test_jax_modes_from_the_environment_with_another_default_device():
    pytest.importorskip("jax")
    script = """
        import jax, numpy as np, matfuse as mf
        jax.config.update("jax_default_device", jax.devices()[-1])
        for device in {jax.devices("cpu")[0], jax.devices()[0]}:
            result = mf.negative(jax.device_put(np.ones(3, np.float32), device))
            assert result.devices() == {device} and (np.asarray(result) == -1).all()
    """
    two_hosts = "--xla_force_host_platform_device_count=2"
    run_python(script, JAX_DEBUG_NANS="1", JAX_DISABLE_JIT="1", XLA_FLAGS=two_hosts)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_torch_derivatives_are_refused_and_not_dropped():
    torch = pytest.importorskip("torch")
    forward, x = torch.autograd.forward_ad, torch.tensor(X)
    with forward.dual_level():
        dual = forward.make_dual(x.clone(), torch.ones_like(x))
        for call in (lambda: square(dual), lambda: square(x, out=dual)):
            with pytest.raises(TypeError, match="forward-mode"):
                call()
        assert_array_equal(square(dual.detach()), X * X)
    for transform in (torch.func.jacfwd, torch.func.jacrev, torch.func.vmap):
        with pytest.raises(TypeError, match=r"gradients|torch\.func"):
            transform(lambda x: square(x))(x)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_torch_trace_is_refused_and_not_left_with_a_hole():
    torch = pytest.importorskip("torch")
    if not hasattr(getattr(torch, "jit", None), "trace"):
        pytest.skip("this PyTorch has no `torch.jit.trace`")
    with pytest.raises(TypeError, match=r"jit\.trace"):
        torch.jit.trace(lambda x: square(x) + x, torch.tensor(X))


@pytest.mark.parametrize("pre_dispatch", [False, True])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_dispatch_mode_is_refused_and_not_left_with_a_hole(pre_dispatch, requires_grad):
    torch = pytest.importorskip("torch")
    from torch.fx.experimental.proxy_tensor import make_fx

    x, out = torch.tensor(X, requires_grad=requires_grad), torch.tensor(X)
    for call in (lambda x: square(x) * 2, lambda x: square(x.detach(), out=out)):
        call(x)
        with pytest.raises(TypeError, match="TorchDispatchMode"):
            make_fx(call, pre_dispatch=pre_dispatch)(x)
    assert_array_equal(square(x).detach(), X * X)


def test_a_sharded_jax_array_is_refused_with_a_remedy():
    pytest.importorskip("jax")
    script = """
        import jax, numpy as np, pytest, matfuse as mf
        mesh = jax.sharding.Mesh(jax.devices("cpu"), "rows")
        for axes in ["rows"], []:
            sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
            x = jax.device_put(np.ones(4, np.float32), sharding)
            for call in mf.negative, mf.fuse(lambda y: -y), lambda _: mf.fuse(lambda: -x)():
                with pytest.raises(ValueError, match="sharded over 2 devices.*device_put"):
                    call(x)
            assert (mf.negative(jax.device_put(x, jax.devices()[0])) == -1).all()
    """
    run_python(script, XLA_FLAGS="--xla_force_host_platform_device_count=2")


def test_tensors_without_dense_elements_are_refused():
    torch = pytest.importorskip("torch")
    for tensor in (torch.tensor(X).to_sparse(), torch.empty(3, device="meta")):
        with pytest.raises(TypeError, match="no dense elements"):
            square(tensor)


@gpu
@pytest.mark.parametrize("strides", [(10, 4), (16, 6), (-10, 4), (4, 13)])
def test_cupy_strides_that_split_elements(strides):
    import cupy

    memory = np.arange(256, dtype=np.uint8)
    expected = np.ndarray((3, 2), np.int32, memory, 64, strides)
    view = cupy.ndarray((3, 2), np.int32, cupy.asarray(memory).data + 64, strides)
    assert_array_equal(mf.add(view, 1).get(), expected + 1)
    with pytest.raises(ValueError, match="strides are whole elements"):
        mf.add(cupy.ones((3, 2), np.int32), 1, out=view)


@gpu
def test_cupys_per_thread_stream_beside_a_tensor():
    import cupy

    torch = pytest.importorskip("torch")
    with cupy.cuda.Stream.ptds as own, torch.cuda.stream(torch.cuda.Stream()):
        x, y = cupy.zeros(512, np.float32), torch.zeros(512, device="cuda")
        mf.add(x, y), mf.add(y, x)
        delay_stream(cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream))
        y.fill_(7)
        assert (mf.add(x, y) == 7).all()
        delay_stream(own)
        x.fill(1)
        assert (mf.add(y, x) == 8).all()
