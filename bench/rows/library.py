"""Factorisations, complex and half products, sorts, scatters and transforms, on the GPU."""

from functools import partial

import matfuse as mf
from bench.frameworks import Array, Call, cp, to_torch, torch, torch_compile, torch_graph
from bench.harness import BEST, Trial, row
from bench.programs.pairs import attention
from bench.programs.program import python_loop

# side: (matrices, must, aim)
BATCHES = {
    3: (1_000_000, 8, None),
    6: (200_000, 8, None),
    16: (50_000, 2, 5),
    32: (10_000, 2, 5),
    4096: (1, 0.9, None),
}
LONG = 1 << 24


def positive_definite(trial: Trial, n: int) -> Array:
    g = trial.normal(BATCHES[n][0], n, n)
    return g @ g.swapaxes(1, 2) / n + cp.eye(n, dtype="float32")


@row("library/cholesky/{n}", n=BATCHES)
def cholesky(trial: Trial, n: int) -> None:
    a = positive_definite(trial, n)
    trial.expect(cp.linalg.cholesky(a.astype("float64")), 1e-5)
    trial.matfuse(mf.fuse(lambda a: mf.linalg.cholesky(a)), a)
    trial.peer("PyTorch", "torch", lambda: partial(torch.linalg.cholesky, *to_torch(a)))
    trial.goal("PyTorch", must=BATCHES[n][1], aim=BATCHES[n][2])


@row("library/solve/{n}", n=BATCHES)
def solve(trial: Trial, n: int) -> None:
    a, b = positive_definite(trial, n), trial.normal(BATCHES[n][0], n, 1)
    trial.expect(cp.linalg.solve(a.astype("float64"), b.astype("float64")), 1e-5)
    trial.matfuse(mf.fuse(lambda a, b: mf.linalg.solve(a, b)), a, b)
    trial.peer("PyTorch", "torch", lambda: partial(torch.linalg.solve, *to_torch(a, b)))
    trial.goal("PyTorch", must=BATCHES[n][1], aim=BATCHES[n][2])


def expect_complex(trial: Trial, exact: Array, tolerance: float) -> None:
    trial.judge(lambda z: abs(z - exact).max() / abs(exact).max(), tolerance)


@row("library/matmul/complex64")
def complex_product(trial: Trial) -> None:
    a, b = (trial.normal(4096, 8192).view("complex64") for _ in range(2))
    expect_complex(trial, a.astype("complex128") @ b.astype("complex128"), 1e-5)
    trial.matfuse(mf.matmul, a, b)
    trial.peer("cuBLAS", "cupy", lambda: lambda: a @ b)
    trial.goal("cuBLAS", must=3, aim=4)


@row("library/layer/float16")
def half_layer(trial: Trial) -> None:
    x, w = (
        trial.normal(4096, 4096).astype("float16"),
        (trial.normal(4096, 4096) / 64).astype("float16"),
    )
    bias = trial.normal(4096).astype("float16")

    def compiled() -> Call:
        layer = torch_compile(lambda x, w, bias: torch.relu(x @ w + bias))
        return torch_graph(partial(layer, *to_torch(x, w, bias)))

    trial.expect(cp.maximum(x.astype("float64") @ w.astype("float64") + bias, 0), 2**-9)
    trial.matfuse(mf.fuse(lambda x, w, bias: mf.maximum(x @ w + bias, 0)), x, w, bias)
    trial.peer("torch.compile graph", "torch", compiled)
    trial.goal("torch.compile graph", must=0.9, aim=1.1)


@row("library/attention/float16")
def half_attention(trial: Trial) -> None:
    inputs = [trial.normal(4, 12, 2048, 64).astype("float16") for _ in range(3)]
    function = mf.fuse(partial(attention, mf, python_loop))
    trial.expect(function(*(x.astype("float64") for x in inputs)), 2**-7)
    trial.matfuse(function, *inputs)
    trial.peer(
        "PyTorch's attention",
        "torch",
        lambda: partial(torch.nn.functional.scaled_dot_product_attention, *to_torch(*inputs)),
    )
    trial.goal("PyTorch's attention", must=0.7, aim=1)


@row("library/sort/{length}", length=[LONG, 1024])
def sort(trial: Trial, length: int) -> None:
    x = trial.normal(LONG // length, length).squeeze()
    trial.expect(cp.sort(x))
    trial.matfuse(mf.fuse(lambda x: mf.sort(x)), x)
    trial.peer("CuPy", "cupy", lambda: partial(cp.sort, x))
    trial.peer("PyTorch", "torch", lambda: partial(lambda t: t.sort().values, *to_torch(x)))
    trial.goal(BEST, must=0.9)


@row("library/add_at")
def scatter(trial: Trial) -> None:
    """The peer's atomics add in no fixed order."""
    totals, values = cp.zeros(4096, "float32"), trial.uniform(LONG)
    places = trial.integers(LONG, low=0, high=4096, dtype="int64")
    trial.expect(cp.bincount(places, values.astype("float64")), 1e-5)
    trial.matfuse(mf.fuse(lambda t, i, v: mf.add_at(t, i, v)), totals, places, values)
    trial.peer(
        "PyTorch",
        "torch",
        lambda: partial(lambda t, i, v: t.index_add(0, i, v), *to_torch(totals, places, values)),
    )
    trial.goal("PyTorch", must=0.9)


@row("library/fft/{length}", length=[LONG, 1024])
def fft(trial: Trial, length: int) -> None:
    z = trial.normal(LONG // length, 2 * length).view("complex64")
    expect_complex(trial, cp.fft.fft(z.astype("complex128")), 1e-5)
    trial.matfuse(mf.fuse(lambda z: mf.fft.fft(z)), z)
    trial.peer("cuFFT", "cupy", lambda: partial(cp.fft.fft, z))
    trial.goal("cuFFT", must=0.9)
