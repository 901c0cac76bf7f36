"""Given Dask arrays, a fused function gives lazy Dask arrays, with the values that NumPy gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from matfuse._trees import leaves
from support import run_python

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

RANDOM = np.random.default_rng(0)
X, Y, W = RANDOM.normal(size=(45, 6)), RANDOM.normal(size=45), RANDOM.normal(size=(6, 6)) / 3


def never(*args, **kwargs):
    raise AssertionError("something was computed")


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def lazily(function, *arguments):
    with dask.config.set(scheduler=never):
        return function(*arguments)


def assert_same_as_numpy(function, *arguments, whole=True, rtol=1e-11):
    results = leaves(lazily(mf.fuse(function, whole=whole), *arguments))
    with np.errstate(all="ignore"):
        expected = leaves(function(*dask.compute(*arguments)))
    for result, value, wanted in zip(results, dask.compute(*results), expected, strict=True):
        assert isinstance(result, da.Array)
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind in "fc":
            assert_allclose(value, wanted, rtol, strict=True)
        else:
            assert_array_equal(value, wanted, strict=True)
    return results


def covariance(x, y, w):
    centred = x - x.mean(0)
    return centred.T @ centred / (len(x) - 1)


def softmax(x, y, w):
    down, across = np.exp(x - x.max(0)), np.exp(x - x.max(1, keepdims=True))
    return {"down": down / down.sum(0), "across": across / across.sum(1, keepdims=True)}


def descent(x, y, w):
    v = w[0]
    for step in range(6):
        v = v - 0.01 / (step + 1) * (x.T @ (x @ v - y))
    return v


def k_means(x, y, w):
    centres = x[:3]
    for _ in range(2):
        nearest = ((x[:, None] - centres) ** 2).sum(-1).argmin(1)
        members = (nearest[:, None] == np.arange(3)).astype(x.dtype)
        centres = members.T @ x / members.sum(0)[:, None]
    return centres, nearest


def balancing(x, y, w):
    x = abs(x)
    for _ in range(5):
        for _ in range(5):
            x = np.tanh(x @ abs(w))
        x /= x.sum(0)
    return x


def simulation(x, y, w):
    rate = w[0]
    for t in range(2500):
        rate = 0.999 * rate
        x = x + 0.001 * np.sin(0.1 * t) * rate * x
    return x, x.sum(0) + rate


def walk(x, y, w):
    generator = mf.random.default_rng(0)
    for _ in range(6):
        x = x + generator.standard_normal(x.shape)
    return x, generator.random(3) + x[0, 0]


PROGRAMS = {
    "simulation": simulation,
    "walk": walk,
    "recurrence": lambda x, y, w: mf.iterate(6, lambda h, u: np.tanh(h + u), y, over=x.T),
    "rows": lambda x, y, w: np.tanh(x @ w + w[0]) * y[:, None],
    "columns": lambda x, y, w: w @ x.T - y,
    "totals": lambda x, y, w: (x.sum(), x.mean(0), x.var(0), y.std(), x.min(), x.max(0), x.sum(1)),
    "truth": lambda x, y, w: ((x > 2).any(0), (x > -2).all(0), (x > 0).sum(), (y > 0) @ (x > 2)),
    "positions": lambda x, y, w: (x.argmax(), x.T.argmin(), x.argmin(0), x.argmax(1), y.argmax()),
    "products": lambda x, y, w: (x.T @ x, y @ x, y @ y, x.prod(0), np.linalg.norm(x)),
    "slices": lambda x, y, w: (x[1:] - x[:-1], x[::-2, 1] * y[::2], x[-1], x - x[7], x[:4] @ x.T),
    "reshapes": lambda x, y, w: (x.ravel() * 2, y.reshape(9, 5).sum(1), x.reshape(45, 2, 3).max(1)),
    "row numbers": lambda x, y, w: (x * mf.arange(45)[:, None], y @ np.arange(45.0)),
    "along rows": lambda x, y, w: (np.cumsum(x, 1), np.roll(x, 1, 1), np.hstack([x, y[:, None]])),
    "lookups": lambda x, y, w: (w[x.argmax(1)], x[:, [3, 0]]),
    "broadcasts": lambda x, y, w: (np.zeros_like(x), x * Y[::-1, None], y + np.roll(Y, 1)),
    "arguments": lambda x, y, w: (x, x.T, y[:, None]),
    "loop of rows": lambda x, y, w: mf.iterate(3000, lambda a: np.tanh(a @ w / 2 + x), x),
    "loop over slices": lambda x, y, w: mf.iterate(6, lambda a, u: a * u - a.mean(0), x, over=w),
    "covariance": covariance,
    "softmax": softmax,
    "descent": descent,
    "k-means": k_means,
    "balancing": balancing,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_in_blocks(name):
    assert_same_as_numpy(PROGRAMS[name], da.from_array(X, (16, 6)), da.from_array(Y, 20), W)


@pytest.mark.parametrize(
    "chunks", [(-1, -1, -1), ((20, 4), 7, 3), (((1, 0, 40, 4), 6), -1, -1), ((4, 6), 45, (6, 2))]
)
@pytest.mark.parametrize("name", ["rows", "positions", "covariance"])
def test_any_chunks(name, chunks):
    assert_same_as_numpy(PROGRAMS[name], *map(da.from_array, (X, Y, W), chunks))


def test_blocks_stay_as_they_are_and_totals_share_a_pass():
    x = da.from_array(X, (10, 6))
    scaled, blank = lazily(mf.fuse(lambda x: ((x - x.min(0)) / x.mean(0), np.ones_like(x))), x)
    assert scaled.chunks == blank.chunks == x.chunks
    passes = [name for name in scaled.dask.layers if name.count("-") == 1 and "matfuse" in name]
    assert len(passes) == 2


def test_another_axis_is_cut_if_the_longest_cannot_be():
    (result,) = assert_same_as_numpy(lambda x: np.cumsum(x, 0), da.from_array(X, (20, 2)))
    assert result.chunks == ((45,), (2, 2, 2))


def test_blocks_do_not_grow_as_chunks_merge():
    with dask.config.set({"array.chunk-size": "100B"}):
        (result,) = assert_same_as_numpy(lambda x: x + 1, da.from_array(X, (15, 2)))
    assert result.chunksize == (5, 6)


def test_an_operation_outside_a_fused_function():
    x = da.from_array(X, (10, 6))
    gram = lazily(mf.gram, x).compute()
    assert_allclose(gram, X.T @ X)
    assert_array_equal(gram, gram.T)
    assert_allclose(lazily(mf.var, x).compute(), X.var())


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64", "bool"])
def test_ties_nan_and_wrapping(dtype):
    x = RANDOM.integers(0, 3, (4, 9, 5)).astype(dtype)
    if dtype == "float32":
        x[1, 7, 1] = x[2, 2, 1] = x[1, 8, 1] = np.nan
        x[0, 1, 2], x[0, 8, 2] = np.inf, -np.inf
    function = lambda x: (x.argmax(), x.argmin(1), x.argmax(1), x.max(1), x.sum(1), x.prod(1))
    assert_same_as_numpy(function, da.from_array(x, (4, 2, 5)), rtol=1e-6)


def test_halves_are_rounded_once():
    x = np.repeat(np.float16([60000, -60000, 2**-4]), 4)
    function = lambda x: (x.sum(), x @ np.ones_like(x), x.argmin(), (x[3:9] / 512).prod())
    results = dask.compute(*mf.fuse(function)(da.from_array(x, 4)))
    assert_array_equal(results[:2], np.float16([0.25, 0.25]), strict=True)
    assert results[2:] == (4, np.inf)


def test_complex_numbers():
    z = da.from_array(X + 1j * X[::-1], (16, 6))
    function = lambda z: (z.conj().T @ z, z.var(0), z.prod(0), z.argmax(), z.min(0), z.imag)
    assert_same_as_numpy(function, z)
    assert_same_as_numpy(lambda z: np.fft.fft(z - z.mean(0)), z)


def test_routines_and_gradients():
    x, y = da.from_array(X, (16, 6)), da.from_array(Y, 20)
    assert_same_as_numpy(lambda x, y: (np.sort(x), np.linalg.solve(x.T @ x, y @ x)), x, y)
    slopes = mf.grad(lambda v, x, y: np.mean((np.tanh(x @ v) - y) ** 2), (0, 1))
    assert_same_as_numpy(slopes, W[0], x, y)


def test_a_blocks_product_may_leave_the_range():
    x = np.float32([1e-30, 1.5, 1.5, 1e30, 1e30, -1.5, 1e-30, 1.5])
    assert_same_as_numpy(lambda x: x.prod(), da.from_array(x, 3), rtol=1e-6)
    assert_same_as_numpy(lambda x: x.prod(), da.from_array(np.tile([1.9, 1 / 1.9], 3000), 2500))


@pytest.mark.parametrize("shape", [(0, 3), (6, 0), ()])
def test_empty_arrays_and_scalars(shape):
    assert_same_as_numpy(lambda x: (x + 1, x.sum()), da.ones(shape, chunks=2))


def test_the_order_of_a_tree_is_fixed():
    x = da.from_array(RANDOM.normal(size=4000).astype("float32"), 100)
    total = mf.sum(x)
    assert total.name == mf.sum(x).name
    assert {float(total.compute(scheduler="threads")) for _ in range(3)} == {float(total)}


def test_a_result_means_what_the_function_meant_at_the_call():
    x, other = da.from_array(X, (16, 6)), da.from_array(X, (10, 6))
    rate, w, generator = 2.0, W.copy(), np.random.default_rng(1)
    fused = mf.fuse(lambda x: rate * (x @ w) + other + generator.normal(size=6))
    first = lazily(fused, x)
    rate, w[:], other[:] = 3.0, 1, 0
    second = lazily(fused, x)
    rate, w[:] = 0.0, 0
    draws = np.random.default_rng(1).normal(size=(2, 6))
    values = dask.compute(first, second)
    assert_allclose(values[0], 2 * (X @ W) + X + draws[0])
    assert_allclose(values[1], 3 * X.sum(1, keepdims=True) + draws[1])


def aliases(x, w):
    y = alias = x * 2
    row = y[0]
    y += 1
    alias[0] = 7
    alias[alias < 0] = 0
    x -= 1
    return x, y, alias, row


def with_numpy_beside(x, w):
    v = alias = w * 2
    v += 1
    w[0] = x.mean(0)
    totals = np.zeros(2)
    totals[1] = x.sum()
    return x @ alias, alias, totals


def assigning(x, w):
    x[:, 0] = x[:, 1]
    return x * 2


def converging(x, w):
    while (x * x).sum() > 10:
        x = x / 2
    return x, float(x[0, 0])


@pytest.mark.parametrize(
    "function",
    [
        aliases,
        with_numpy_beside,
        assigning,
        converging,
        lambda x, w: (x + 1)[x > 0].mean() * w,
        lambda x, w: da.cumsum(x * 2, axis=0).rechunk(9) + 1,
        lambda x, w: np.asarray(x * 2) + (x - 1).compute(),
    ],
)
def test_the_rest_has_dasks_meaning(function):
    outcomes = []
    for form in function, mf.fuse(function):
        arguments = da.from_array(X, (16, 6)), W.copy()
        outcomes.append(leaves((form(*arguments), arguments)))
    for plain, fused in zip(*outcomes, strict=True):
        assert type(fused) is type(plain)
        assert_allclose(fused, plain, 1e-12, strict=True)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x @ x.T, "a product needs all the blocks"),
        (lambda x: x[:, None] - x, "along two axes"),
        (lambda x: np.cumsum(x, 0), "scan"),
        (lambda x: np.sort(x, 0), "`sort` needs all blocks"),
        (lambda x: np.roll(x, 1, 0), "rolling"),
        (lambda x: x[x.argmax(0)], "any block"),
        (lambda x: mf.iterate(5000, lambda a: a - a.mean(0), x), "one has 5000"),
        (lambda x: mf.iterate(5, lambda a: a / 2, x, until=lambda a: a.max() < 1), "`until`"),
    ],
)
def test_what_cannot_be_cut_is_refused_with_a_remedy_that_works(function, reason):
    x = da.from_array(X, (16, 6))
    with pytest.raises(ValueError, match=r"chunks along axis 0.*x.rechunk\({0: -1}\)") as refusal:
        mf.fuse(function)(x)
    assert reason in str(refusal.value)
    assert_allclose(mf.fuse(function)(x.rechunk({0: -1})), mf.fuse(function)(X))


def test_other_errors():
    x = da.from_array(X, (16, 6))
    with pytest.raises(TypeError, match="store"):
        mf.tanh(x, out=np.empty_like(X))
    with pytest.raises(TypeError, match="compute_chunk_sizes"):
        mf.sum(x[x > 0])
    with pytest.raises(TypeError, match="Pass one block"):
        mf.tanh.explain(x)
    with pytest.raises(IndexError, match="out of range"):
        lazily(mf.take, W, da.arange(40, chunks=10)).compute()
    with pytest.raises(ValueError, match=r"declares a block of shape \(1., 6\)"):
        mf.tanh(x.map_blocks(lambda block: block[:2], dtype=float)).compute()


def test_dask_stays_optional():
    script = "import sys, matfuse as mf; mf.tanh(1.0); print('dask' in sys.modules)"
    assert run_python(script).strip() == "False"


@pytest.mark.gpu
@pytest.mark.parametrize("function", [covariance, softmax, descent])
def test_workers_may_use_a_gpu(function):
    arguments = da.from_array(X, (10, 6)), da.from_array(Y, 10), W
    lazy = mf.fuse(function, device="cuda")(*arguments)
    results = dask.compute(*leaves(lazy), scheduler="threads")
    for result, expected in zip(results, leaves(function(X, Y, W)), strict=True):
        assert_allclose(result, expected, 1e-11, strict=True)


@pytest.mark.gpu
def test_cupys_blocks_go_through_map_blocks():
    cupy = pytest.importorskip("cupy")
    function = mf.fuse(lambda x: np.tanh(x @ x[:6]))
    lazy = da.from_array(cupy.asarray(X), (15, 6)).map_blocks(function, meta=cupy.empty((0, 0)))
    expected = np.concatenate([function(block) for block in np.split(X, 3)])
    assert_allclose(lazy.compute(scheduler="threads").get(), expected, 1e-11)
