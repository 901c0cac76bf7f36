"""Factorisations, complex and half products, sorts, scatters and transforms, on the GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import matfuse as mf
from bench.frameworks import (
    Array,
    cp,
    jax,
    jnp,
    to_jax,
    to_torch,
    torch,
    torch_compile,
    torch_graph,
)
from bench.harness import BEST, Trial, row
from bench.programs.dialects import jax_loop
from bench.programs.items import heston, paths
from bench.programs.pairs import attention
from bench.programs.program import Source, python_loop

# side: (matrices, must, aim)
BATCHES = {
    3: (1_000_000, 8, None),
    6: (200_000, 8, None),
    16: (50_000, 2, 5),
    32: (10_000, 2, 5),
    4096: (1, 0.9, None),
}
LONG = 1 << 24


def positive_definite(trial: Trial, count: int, n: int) -> Array:
    g = trial.normal(count, n, n)
    return g @ g.swapaxes(1, 2) / n + cp.eye(n, dtype="float32")


@row("library/cholesky/{n}", n=[*BATCHES, 16384])
def cholesky(trial: Trial, n: int) -> None:
    count, must, aim = BATCHES.get(n, (1, 0.9, 2))
    a = positive_definite(trial, count, n)
    trial.expect(cp.linalg.cholesky(a.astype("float64")), 1e-5)
    trial.matfuse(mf.fuse(lambda a: mf.linalg.cholesky(a)), a)
    trial.peer("PyTorch", "torch", lambda: partial(torch.linalg.cholesky, *to_torch(a)))
    trial.goal("PyTorch", must=must, aim=aim)


@row("library/solve/{n}", n=BATCHES)
def solve(trial: Trial, n: int) -> None:
    a, b = positive_definite(trial, BATCHES[n][0], n), trial.normal(BATCHES[n][0], n, 1)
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


@row("library/layer/{half}", half=["float16", "bfloat16"])
def half_layer(trial: Trial, half: str) -> None:
    """Of PyTorch's tensors, since CuPy may lack bfloat16."""
    dtype = getattr(torch, half)
    arrays = trial.normal(4096, 4096), trial.normal(4096, 4096) / 64, trial.normal(4096)
    tensors = [tensor.to(dtype) for tensor in to_torch(*arrays)]

    def layer(x: Array, w: Array, bias: Array) -> Array:
        return torch.relu(x @ w + bias)

    exact = layer(*(tensor.double() for tensor in tensors))
    trial.expect(cp.from_dlpack(exact), 2 * torch.finfo(dtype).eps)
    trial.matfuse(mf.fuse(lambda x, w, bias: mf.maximum(x @ w + bias, 0)), *tensors)
    trial.peer(
        "torch.compile graph", "torch", lambda: torch_graph(partial(torch_compile(layer), *tensors))
    )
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


@row("library/add_at/{shape}", shape=["4096", "1000000", "10000x64"])
def scatter(trial: Trial, shape: str) -> None:
    """The peer's atomics add in no fixed order."""
    bins, *width = map(int, shape.split("x"))
    totals = cp.zeros((bins, *width), "float32")
    values = trial.uniform(LONG * bins // totals.size, *width)
    places = trial.integers(len(values), low=0, high=bins, dtype="int64")
    exact = totals.astype("float64")
    cp.add.at(exact, places, values.astype("float64"))
    trial.expect(exact, 1e-5)
    trial.matfuse(mf.fuse(lambda t, i, v: mf.add_at(t, i, v, 0)), totals, places, values)
    trial.peer(
        "PyTorch",
        "torch",
        lambda: partial(lambda t, i, v: t.index_add(0, i, v), *to_torch(totals, places, values)),
    )
    trial.goal("PyTorch", must=0.9)


@row("library/bincount")
def bincount(trial: Trial) -> None:
    x = trial.integers(LONG, low=0, high=1000, dtype="int64")
    trial.expect(cp.bincount(x))
    trial.matfuse(mf.fuse(lambda x: mf.bincount(x, length=1000)), x)
    trial.peer("CuPy", "cupy", lambda: partial(cp.bincount, x))
    trial.peer("PyTorch", "torch", lambda: partial(torch.bincount, *to_torch(x)))
    trial.goal(BEST, must=0.9)


@row("library/histogram")
def histogram(trial: Trial) -> None:
    x = trial.uniform(LONG)
    trial.expect(cp.bincount((x * 256).astype("int64")))
    trial.matfuse(mf.fuse(lambda x: mf.histogram(x, 256, (0, 1))[0]), x)
    trial.peer("CuPy", "cupy", lambda: lambda: cp.histogram(x, 256, (0, 1))[0])
    trial.peer("PyTorch", "torch", lambda: partial(torch.histc, *to_torch(x), 256, 0, 1))
    trial.goal(BEST, must=0.9)


@row("library/fft/{length}", length=[LONG, 1024])
def fft(trial: Trial, length: int) -> None:
    z = trial.normal(LONG // length, 2 * length).view("complex64")
    expect_complex(trial, cp.fft.fft(z.astype("complex128")), 1e-5)
    trial.matfuse(mf.fuse(lambda z: mf.fft.fft(z)), z)
    trial.peer("cuFFT", "cupy", lambda: partial(cp.fft.fft, z))
    trial.goal("cuFFT", must=0.9)


@row("library/heston")
def heston_with_drawn_noise(trial: Trial) -> None:
    """Each library draws its own numbers, so the prices agree only to the sampling error."""
    noise, strikes = paths(Source(cp))
    shape = noise.shape

    def ours(seed: Array, strikes: Array) -> Array:
        rng = mf.random.default_rng(seed)

        def loop(count: int, step: Callable[..., Any], state: Any, over: Array) -> Any:
            for _ in range(count):
                state = step(state, rng.standard_normal(over.shape[1:], "float32"))
            return state

        return heston(mf, loop, mf.zeros(shape, "float32"), strikes)

    def theirs(key: Array, strikes: Array) -> Array:
        def loop(count: int, step: Callable[..., Any], state: Any, over: Array) -> Any:
            def drawing(state: Any, key: Array) -> Any:
                return step(state, jax.random.normal(key, over.shape[1:], "float32"))

            return jax_loop(count, drawing, state, jax.random.split(key, count))

        return heston(jnp, loop, jnp.zeros(shape, "float32"), strikes)

    trial.expect(mf.fuse(partial(heston, mf, mf.iterate))(noise, strikes), 5e-3)
    trial.matfuse(mf.fuse(ours), cp.ones(1, "int64"), strikes)
    trial.peer("JAX", "jax", lambda: partial(jax.jit(theirs), jax.random.key(1), *to_jax(strikes)))
    trial.goal("JAX", must=2, aim=5)
