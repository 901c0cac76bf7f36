"""Fused functions among CuPy's and PyTorch's own code: two devices, tensors, and graph capture."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf

pytestmark = pytest.mark.gpu

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def cp():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_the_main_job_as_a_plain_loop_has_the_ready_made_plan(cp):
    def relax(a, b, c):
        for _ in range(100):
            a = cp.square(cp.matmul(a, b) + c)
        return a

    arrays = [cp.ones((1000, 1000), np.float32) for _ in range(3)]
    plans = mf.fuse(relax, whole=True).explain(*arrays), mf.process_matrices.explain(*arrays, 100)
    assert str(plans[0]) == str(plans[1])


def test_host_arrays_stay_on_the_host_in_a_call_on_a_gpu(cp):
    counts, scales = np.zeros(2), np.array([2.0, 3.0])

    def f(x):
        counts[0] += 1
        doubled = scales * 2
        losses = np.zeros(2)
        losses[1] = float(x.sum())
        return x * float(doubled[1]), doubled, losses, cp.asarray(scales) + x[:, 0]

    fused = mf.fuse(f)
    for call in (1, 2, 3):
        scales += 1
        results = fused(cp.asarray(X))
        assert list(map(type, results)) == [cp.ndarray, np.ndarray, np.ndarray, cp.ndarray]
        expected = X * (2 * scales[1]), 2 * scales, [0, 15], scales + X[:, 0]
        for result, wanted in zip(results, expected, strict=True):
            assert_array_equal(cp.asnumpy(result), wanted)
        assert counts[0] == call


def test_a_numpy_buffer_that_is_filled_on_the_gpu_goes_there(cp):
    def f(x):
        history = np.zeros((6, 3), np.float32)
        for t in range(6):
            history[t] = x[t % 2] * t
        return history

    result = mf.fuse(f, whole=True)(cp.asarray(X))
    assert_array_equal(result.get(), f(X), strict=True)


def test_a_function_may_move_its_arguments_itself(cp):
    f = mf.fuse(lambda x: cp.asnumpy(cp.asarray(x) * 2 + cp.ones(3, np.float32)))
    assert_array_equal([f(X), f(X + 1)], [X * 2 + 1, X * 2 + 3])
    assert_array_equal(mf.fuse(lambda: cp.arange(3) * 2)().get(), [0, 2, 4])


def test_cupys_own_functions_and_generators_get_real_arrays(cp):
    def f(x, rng):
        y = cp.sort(-x, axis=1) + rng.integers(0, 9, x.shape)
        y[0].sort()
        return y, y.get(), cp.get_array_module(x) is cp, isinstance(y, cp.ndarray)

    plain, fused = cp.random.default_rng(0), cp.random.default_rng(0)
    for _ in range(2):
        expected, result = f(cp.asarray(X), plain), mf.fuse(f)(cp.asarray(X), fused)
        assert_array_equal([result[0].get(), result[1]], [expected[1]] * 2)
        assert result[2:] == (True, True)


def test_an_element_of_a_cupy_array_is_a_view(cp):
    def f(x):
        element = x[0, 1]
        element += 10
        total = other = x.sum()
        total *= 2
        return other

    x = cp.asarray(X)
    assert (mf.fuse(f, whole=True)(x).item(), x[0, 1].item()) == (50, 11)


def test_updates_and_loops_can_be_captured_but_a_break_cannot(cp):
    @mf.fuse
    def step(u, history):
        for t in range(len(history)):
            u[1:] += u[:-1]
            history[t] = u

    branch = mf.fuse(lambda u: u + 1 if u.sum() > 0 else u)
    with cp.cuda.Stream(non_blocking=True) as stream:
        u, history = cp.ones(4), cp.zeros((8, 4))
        step(u, history), branch(u)
        stream.begin_capture()
        step(u, history)
        with pytest.raises(TypeError, match=r"being captured.*test_guest_spelling\.py:\d+ a cond"):
            branch(u)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        result = history.get()
    expected = np.ones(4), np.zeros((8, 4))
    for _ in range(3):
        step.__wrapped__(*expected)
    assert_array_equal(result, expected[1])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tensors_keep_pytorchs_meanings(torch, device):
    def f(x, i):
        y = x.clone()
        y[1:] -= x[:-1]
        x[0] *= 2
        for t in range(6):
            y = y * 0.5 + x[t % 2]
        largest, where = y.max(1)
        own = torch.tanh(y).sum(dim=0), x.var(), x.transpose(0, 1), largest, where
        return y, i / 2, i * x[0], x.size(1), *own

    def arguments():
        return torch.tensor(X, device=device), torch.arange(3, device=device)

    given, plain = arguments(), arguments()
    fused = mf.fuse(f)
    for _ in range(2):
        torch.testing.assert_close((fused(*given), given), (f(*plain), plain))
