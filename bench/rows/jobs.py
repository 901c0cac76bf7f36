"""The everyday jobs of `bench.jobs` on the CPU, beside NumPy, `jax.jit` and Numba."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import matfuse as mf
from bench.frameworks import Array, Call, jax, numba
from bench.harness import BEST, Trial, row
from bench.jobs.arrays import JOBS, Job, in_python


def compiled_by_jax(job: Job, inputs: list[Array]) -> Call:
    def repeat(count: int, step: Callable[[Any], Any], state: Any) -> Any:
        return jax.lax.fori_loop(0, count, lambda _, state: step(state), state)

    function = jax.jit(partial(job.function, importlib.import_module("jax.numpy"), repeat))
    arrays = jax.device_put(inputs, jax.devices("cpu")[0])
    return lambda: function(*arrays).block_until_ready()


def compiled_by_numba(name: str, inputs: list[Array]) -> Call:
    loops = getattr(importlib.import_module("bench.jobs.loops"), name)
    is_parallel = "prange" in loops.__code__.co_names
    return partial(
        numba.njit(loops, parallel=is_parallel, error_model="numpy", cache=True), *inputs
    )


@row("jobs/{name}", gpu=False, name=JOBS)
def everyday_job(trial: Trial, name: str) -> None:
    job = JOBS[name]
    inputs = [trial.uniform(*shape, dtype=job.dtype) for shape in job.shapes]

    def plain(*arrays: Array) -> Array:
        return job.function(np, in_python, *arrays)

    trial.expect(plain(*(x.astype("float64") for x in inputs)), job.tolerance)
    trial.matfuse(mf.fuse(plain, device="cpu", whole=True), *inputs)
    trial.peer("JAX", "jax", partial(compiled_by_jax, job, inputs))
    trial.peer("Numba", "numba", partial(compiled_by_numba, name, inputs))
    trial.peer("NumPy", "numpy", lambda: partial(plain, *inputs))
    trial.goal(BEST, must=0.5, aim=0.9)
