"""The CPU back end, against NumPy."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import matfuse as mf
from bench.frameworks import Array, Call, torch, torch_compile
from bench.harness import MATFUSE, MIB, Trial, row

NUMPY = "NumPy"


def on_cpu(pipeline: Callable[..., Array]) -> Callable[..., Array]:
    """Left to itself, matfuse would send the larger jobs to a GPU."""
    return mf.fuse(pipeline, device="cpu")


def numpy_peer(trial: Trial, function: Callable[..., Array], *args: Array) -> None:
    trial.peer(NUMPY, "numpy", lambda: partial(function, *args))


def by_turns(trial: Trial, calls: dict[str, Call]) -> None:
    times: dict[str, list[float]] = {name: [] for name in calls}
    results = {}
    for _ in range(5 if trial.timed else 1):
        for name, call in calls.items():
            start = time.perf_counter()
            results[name] = call()
            times[name].append((time.perf_counter() - start) / trial.result.steps)
    for name, seconds in times.items():
        trial.record(name, statistics.median(seconds), results[name])


@row("cpu/pipeline/1000{order}", gpu=False, order=["", "/by-turns"])
def pipeline(trial: Trial, order: str) -> None:
    """By turns, each call starts while the other's threads may still spin."""
    n, steps = 1000, 100
    a, b, c = trial.uniform(n, n), trial.uniform(n, n, high=1 / n), trial.uniform(n, n, high=1 / 4)

    def plain(a: Array, b: Array, c: Array) -> Array:
        for _ in range(steps):
            a = (a @ b + c) ** 2
        return a

    trial.per_step(steps)
    trial.expect(plain(*(x.astype("float64") for x in (a, b, c))), 4e-6)
    ours = partial(on_cpu(mf.process_matrices), a, b, c, steps)
    if order:
        by_turns(trial, {MATFUSE: ours, NUMPY: partial(plain, a, b, c)})
    else:
        trial.matfuse(ours.func, *ours.args)
        numpy_peer(trial, plain, a, b, c)
    trial.goal(NUMPY, must=0.95, aim=1.2)


@row("cpu/chain_product/1024", gpu=False)
def chain_product(trial: Trial) -> None:
    operands = [trial.integers(1024, 1024, low=-10, high=11) for _ in range(4)]

    def through_float64(a: Array, b: Array, c: Array, d: Array) -> Array:
        left = (a + b.T).astype("float64") @ c.astype("float64")
        return (left @ d.T.astype("float64")).astype("int32")

    trial.expect(through_float64(*operands))
    trial.matfuse(on_cpu(mf.chain_product), *operands)
    numpy_peer(trial, through_float64, *operands)
    trial.goal(NUMPY, must=0.9, aim=2)


@row("cpu/triangular_reduce/2000", gpu=False)
def triangular_reduce(trial: Trial) -> None:
    n = 2000
    operands = [
        trial.uniform(*shape, dtype="float64") for shape in [(n, n), (n,), (n, n), (n - 1,)]
    ]

    def masked(matrix: Array, i: Array, f: Array, d: Array) -> Array:
        return (f * (i * np.concatenate([[0], d]))) @ np.tril(matrix, -1)

    trial.expect(masked(*operands), 1e-13)
    trial.matfuse(on_cpu(mf.triangular_reduce), *operands)
    numpy_peer(trial, masked, *operands)
    trial.goal(NUMPY, must=1.5, aim=2)


@row("cpu/matrices_close/10Mx2x2", gpu=False)
def matrices_close(trial: Trial) -> None:
    a = trial.uniform(10_000_000, 2, 2)
    b = a.copy()
    b[::1001, 1, 0] += 1

    def plain(a: Array, b: Array) -> Array:
        close: Array = np.isclose(a, b, atol=1e-4, rtol=0)
        return close.all(axis=(-2, -1))

    def compiled() -> Call:
        def close(a: Array, b: Array) -> Array:
            return torch.isclose(a, b, atol=1e-4, rtol=0).all(dim=(-2, -1))

        return partial(torch_compile(close), torch.from_numpy(a), torch.from_numpy(b))

    trial.expect(np.arange(len(a)) % 1001 != 0)
    trial.matfuse(mf.matrices_close, a, b, workspace_limit=MIB)  # it must choose the CPU itself
    trial.peer("torch.compile", "torch", compiled)
    numpy_peer(trial, plain, a, b)
    trial.goal("torch.compile", must=0.9, aim=1.3)
    trial.goal(NUMPY, must=8)


@row("cpu/stencil6/256", gpu=False)
def stencil6(trial: Trial) -> None:
    def sliced(x: Array) -> Array:
        result = np.zeros_like(x)
        inner, below, above = slice(1, -1), slice(None, -2), slice(2, None)
        result[inner, inner, inner] = 0.8 * (
            x[below, inner, inner]
            + x[above, inner, inner]
            + x[inner, below, inner]
            + x[inner, above, inner]
            + x[inner, inner, below]
            + x[inner, inner, above]
        )
        return result

    x = trial.uniform(256, 256, 256)
    trial.expect(sliced(x.astype("float64")), 1e-6)
    trial.matfuse(on_cpu(mf.stencil6), x, workspace_limit=MIB)
    numpy_peer(trial, sliced, x)
    trial.goal(NUMPY, must=3)


@row("cpu/column_sweep/4096", gpu=False)
def column_sweep(trial: Trial) -> None:
    n, sweeps = 4096, 100

    def row_by_row(f: Array) -> Array:
        f = f.copy()
        rows = list(f[:, 1:])
        for _ in range(sweeps):
            for above, here, below in zip(rows, rows[1:], rows[2:], strict=False):
                here += above
                here += below
        return f

    f = trial.uniform(n, n, dtype="float64")
    trial.expect(row_by_row(f))
    trial.matfuse(on_cpu(mf.column_sweep), f, sweeps, workspace_limit=MIB)
    numpy_peer(trial, row_by_row, f)
    trial.goal(NUMPY, must=5)


@row("cpu/stack/1000x{length}", gpu=False, length=[100, 1000, 10_000])
def stack(trial: Trial, length: int) -> None:
    arrays = [trial.uniform(length) for _ in range(1000)]
    trial.expect(np.stack(arrays))
    trial.matfuse(on_cpu(lambda *arrays: mf.stack(arrays)), *arrays, workspace_limit=0)
    numpy_peer(trial, lambda *arrays: np.stack(arrays), *arrays)
    trial.goal(NUMPY, must=0.5, aim=1)
