"""Working with CuPy's, PyTorch's and JAX's arrays, streams and allocators."""

import concurrent.futures

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import delay_stream

X = np.arange(12, dtype=np.float32).reshape(3, 4)
N = 512

gpu = pytest.mark.gpu
places = pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=gpu)])


@mf.fuse
def twice(x):
    """On a matrix of equal values v it gives v * N * N + N + 1, and needs workspace."""
    return mf.iterate(2, lambda y: y @ mf.ones_like(x) + 1, x)


def after_twice(value):
    return value * N * N + N + 1


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@gpu
def test_cupy_results_come_from_its_allocator(cupy):
    x, pool = cupy.asarray(X), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        result = mf.negative(x)
    assert pool.used_bytes() > 0
    del result
    assert pool.used_bytes() == 0


@gpu
@pytest.mark.parametrize("dtype", "?bBhHiIlLqQefdFD")
def test_cupy_types_and_layouts(cupy, dtype):
    class Subclass(cupy.ndarray):
        pass

    host = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
    device = cupy.asarray(host)
    views = np.s_[...], np.s_[::-1, 1:, ::2], np.s_[1:, 2:], np.s_[:, :0], np.s_[1, 2, 3, ...]
    for view in views:
        for array in (device[view], device[view].T, device[view].view(type=Subclass)):
            assert_array_equal(mf.maximum(array, array).get(), array.get())
    mf.maximum(device[0], device[0], out=device[1, ::-1])
    assert_array_equal(device.get(), [host[0], host[0, ::-1]])


@gpu
def test_cupy_managed_memory(cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        assert_array_equal(mf.negative(cupy.asarray(X)).get(), -X)


@gpu
def test_cupy_calls_do_not_wait(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.ones((N, N), np.float32)
        twice(x)
        delay_stream(stream, 1000)
        result = twice(x)
        assert not stream.done
        assert (result == after_twice(1)).all()


@gpu
def test_cupy_threads_on_their_own_streams(cupy):
    def work(value):
        with cupy.cuda.Stream(non_blocking=True):
            results = [twice(cupy.full((N, N), value, np.float32)) for _ in range(20)]
            return all((result == after_twice(value)).all() for result in results)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(4)))


@places
def test_torch_in_torch_out(torch, place):
    x = torch.tensor(X, device=place)
    weights = torch.eye(3, device=place)
    results = mf.fuse(lambda x: (weights @ x.T.T, x > 4, x.astype(torch.int16).sum()))(x[:, 1::2])
    for result, expected in zip(
        results, (x[:, 1::2], x[:, 1::2] > 4, x[:, 1::2].long().sum()), strict=True
    ):
        torch.testing.assert_close(result, expected, rtol=0, atol=0)


@places
def test_torch_layouts(torch, place):
    x = torch.tensor(X, device=place)
    negated = torch.complex(x, x).conj().imag
    for view in (x.T, x[1:, 1:], x[0].expand(5, 4), x[:0], x[1, 1], negated):
        torch.testing.assert_close(mf.add(view, 1), view + 1, rtol=0, atol=0)


def test_torch_parameters(torch):
    weights = torch.nn.Parameter(torch.tensor(X))
    assert mf.gram(weights).requires_grad
    with torch.no_grad():
        assert_array_equal(mf.gram(weights), X.T @ X)
    with pytest.raises(TypeError, match="unsupported dtype float8_e5m2"):
        mf.gram(weights.detach().to(torch.float8_e5m2))


@places
@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_torch_halves(torch, place, half):
    def f(h, i):
        h[1:] += i[1:]
        return h / 1e5, h * i, h + 0.5, h @ h.T, h / h.float().sum(), h * i.float(), i * 1j

    def given():
        return torch.tensor(X, device=place).to(getattr(torch, half)), torch.tensor(X).to(
            place
        ).int()

    torch.testing.assert_close(mf.fuse(f)(*given()), f(*given()))


@places
def test_torch_conjugates_are_views(torch, place):
    def f(z, lazy):
        view = z.conj()
        z.imag[0] = 3
        view[1] += 1j
        lazy *= 2j
        return view + 0, z + 0, view.imag + 0, lazy + 1, z.real

    def given():
        x = torch.tensor(X, device=place)
        return torch.complex(x, x + 1), torch.complex(x, 2 * x).conj()

    torch.testing.assert_close(mf.fuse(f)(*given()), f(*given()), rtol=0, atol=0)


def test_torch_notices_that_out_has_changed(torch):
    x, weights = torch.tensor(X), torch.ones(3, 4, requires_grad=True)
    loss = (x * weights).sum()
    assert mf.add(x, 1, out=x) is x
    assert_array_equal(x, X + 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@gpu
def test_torch_stream_and_allocator(torch, cupy):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = torch.zeros(N, N, device="cuda")
        twice(x.fill_(1))
        before = torch.cuda.memory_allocated()
        delay_stream(cupy.cuda.ExternalStream(stream.cuda_stream), 1000)
        result = twice(x.fill_(2))
        assert not stream.query()
        assert torch.cuda.memory_allocated() == before + x.nbytes
        assert (result == after_twice(2)).all()


@gpu
def test_torch_captures_a_warm_call(torch):
    x = torch.zeros(N, N, device="cuda")
    twice(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = twice(x)
    mf.clear_cache()  # the graph outlives the program
    for value in (1, 3):
        x.fill_(value)
        graph.replay()
        assert (result == after_twice(value)).all()


@gpu
def test_another_librarys_stream_is_waited_for(torch, cupy):
    x = torch.ones(N, device="cuda")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        y = cupy.zeros(N, np.float32)
        mf.add(x, y)
        delay_stream(stream)
        y.fill(7)
        assert (mf.add(x, y) == 8).all()


@places
def test_jax_in_jax_out(jax, place):
    device = jax.devices(place)[0]
    x, weights = jax.device_put((X, np.eye(3, dtype=np.float32)), device)
    f = mf.fuse(lambda x, scale: (weights @ x * scale, x.max() > scale))
    first, second = f(x, 2.0), f(x + 1, 100.0)
    assert all(isinstance(result, jax.Array) for result in first)
    assert first[0].devices() == {device}
    assert_array_equal([first[0] + 1, second[0]], [2 * X + 1, 100 * (X + 1)])
    assert (bool(first[1]), bool(second[1])) == (True, False)
    assert mf.negative(x[:0]).shape == (0, 4)


@places
def test_jax_work_is_ordered(jax, place):
    x = jax.device_put(np.ones((N, N), np.float32), jax.devices(place)[0])
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, y: (y.T + x) / 2, x))
    results = [twice(slow(x) * value) for value in range(3)]
    assert [float(result.min()) for result in results] == [after_twice(v) for v in range(3)]


def test_what_jax_cannot_do_is_refused(jax):
    x = jax.device_put(X, jax.devices("cpu")[0])
    with pytest.raises(TypeError, match="cannot be changed"):
        mf.negative(x, out=x)
    with jax.enable_x64(False), pytest.raises(TypeError, match="jax_enable_x64"):
        mf.argmax(x)
    with jax.enable_x64():
        assert mf.argmax(x) == 11
