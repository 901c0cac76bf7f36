"""The cost of a call on the host: a replay, a function that runs again, and the first call."""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import matfuse as mf
from bench.first_call import JOBS
from bench.frameworks import Array
from bench.harness import MATFUSE, Trial, row
from bench.programs import PROGRAMS, Source
from bench.rows.pipeline import (
    FLOAT32_TOLERANCE,
    STEPS,
    finite_inputs,
    repeat,
    square_step,
    widened,
)


@row("call/warm")
def warm_call(trial: Trial) -> None:
    """Host time alone, on matrices so small that the GPU keeps up."""
    a, b, c = finite_inputs(trial, 32)
    trial.expect(square_step(*widened(a, b, c)), FLOAT32_TOLERANCE)
    trial.matfuse(mf.process_matrices, a, b, c, 1, host_only=True)
    trial.peer("CuPy", "cupy", lambda: lambda: square_step(a, b, c), host_only=True)
    trial.deadline(must=20, aim=8)


@row("call/again")
def run_again(trial: Trial) -> None:
    """Ten operations, in a function that counts its calls and so cannot be replayed."""
    cp = importlib.import_module("cupy")

    def ten_operations(x: Array, y: Array, h: float) -> Array:
        z = cp.tanh(x * y + h) - x / y
        return cp.exp(z * 0.5) * y + cp.sqrt(x)

    calls = 0

    def counted(x: Array, y: Array, h: float) -> Array:
        nonlocal calls
        calls += 1
        return ten_operations(x, y, h)

    x, y = trial.uniform(1024), trial.uniform(1024, low=1, high=2)
    trial.expect(ten_operations(*widened(x, y), h=0.25), FLOAT32_TOLERANCE)  # type: ignore[misc]
    trial.matfuse(mf.fuse(counted), x, y, 0.25, host_only=True)
    replayed = functools.partial(mf.fuse(ten_operations), x, y, 0.25)
    trial.peer("replayed", "cupy", lambda: replayed, host_only=True, competes=False)
    trial.peer("CuPy", "cupy", lambda: lambda: counted(x, y, 0.25), host_only=True)
    floor = trial.result.time_of("replayed") or 0
    trial.deadline(must=floor + 40, aim=floor + 15)


def _first_call(
    job: str, arrays: Sequence[Array], *steps: int, is_cold: bool = True
) -> tuple[float, Array]:
    """In a new process, with CUDA already started."""
    with tempfile.TemporaryDirectory() as folder:
        inputs, output = Path(folder, "inputs.npz"), Path(folder, "output.npz")
        np.savez(inputs, *(array.get() for array in arrays))
        empty_caches = {"MATFUSE_CACHE_DIR": f"{folder}/cache", "CUDA_CACHE_DISABLE": "1"}
        subprocess.run(
            [sys.executable, "-m", "bench.first_call", job, inputs, output, *map(str, steps)],
            env={**os.environ, **(empty_caches if is_cold else {})},
            check=True,
        )
        with np.load(output) as saved:
            return float(saved["seconds"]), saved["result"]


@row("call/first/{cache}", cache=["cold", "cached"])
def first_call(trial: Trial, cache: str) -> None:
    a, b, c = finite_inputs(trial, 1000)
    trial.expect(repeat(square_step, *widened(a, b, c)), FLOAT32_TOLERANCE)
    mf.process_matrices(a, b, c, STEPS)  # fills the usual cache
    if not trial.timed:
        return
    trial.record(MATFUSE, *_first_call("pipeline", [a, b, c], STEPS, is_cold=cache == "cold"))
    if cache == "cold":
        trial.deadline(must=3e6, aim=1e6)
    else:
        trial.deadline(must=0.3e6)


@row("call/first/heat")
def first_call_of_a_long_loop(trial: Trial) -> None:
    """A solver with slice assignment, for 100,000 steps and for 10, with nothing cached.
    Each is the best of three, since a compilation's time varies by half on a shared host.
    """
    u = trial.uniform(256, 256)
    if not trial.timed:
        return
    for name, steps in (("10 steps", 10), (MATFUSE, 100_000)):
        trial.expect(JOBS["heat"](u.copy(), steps))
        tries = [_first_call("heat", [u], steps) for _ in range(3)]
        trial.record(name, *min(tries, key=lambda it: it[0]), competes=name == MATFUSE)
    trial.goal("10 steps", must=0.8, aim=1)


@row("first/{name}", name=PROGRAMS)
def first_call_of_a_program(trial: Trial, name: str) -> None:
    """With nothing cached. It must give the bits that a call in this process does."""
    if not trial.timed:
        return
    inputs = PROGRAMS[name].inputs(Source(trial.xp))
    trial.expect(PROGRAMS[name].fused()(*inputs))
    trial.record(MATFUSE, *_first_call(name, inputs))
    trial.deadline(must=5e6)
