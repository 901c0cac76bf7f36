"""The whole programs of `bench.programs` on the GPU. Every framework runs the same text."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.frameworks import (
    Array,
    Call,
    cp,
    is_installed,
    jax,
    jnp,
    to_jax,
    to_torch,
    torch,
    torch_graph,
)
from bench.harness import BEST, MIB, Trial, row
from bench.programs import PROGRAMS, RECURRENCES, Program, Source, python_loop
from bench.programs.dialects import cupy_namespace, jax_loop, torch_namespace
from bench.programs.program import Arrays

# name: (must, aim), as speed-ups over the best peer
GOALS = {
    "kalman": (20, 50),
    "edit-distance": (5, 12),
    "heston": (1.8, 2.6),
    "attention/64": (3.5, 5),
    "attention/128": (3, 4.3),
    "kernel-product": (4, 6),
    "nearest": (3.5, 5),
    "log-sum-exp": (3.5, 4.4),
    "nbody": (3, 5.5),
    "nmf-kl": (2.5, 3.7),
    "kmeans": (3, 6),
    "transformer-block": (3, 4),
    "heat/8192x8192": (5, 7.5),
    "heat/1024x1024": (2, 3.5),
    "heat/384x384x384": (1.7, 2.8),
    "wave": (2.5, 4),
    "lattice-boltzmann": (2.5, 4),
    "fir": (2, 2.8),
    "cg/1500": (1.7, 2.5),
    "sinkhorn/2000": (2, 3),
    "logistic": (1.7, 2),
    "lstm": (2, 3),
}
# For those whose inner values are larger than their inputs and results.
WORKSPACE_LIMITS = {"transformer-block": 512 * MIB, "lstm": 256 * MIB}


def in_float64(program: Program, inputs: Arrays) -> Array:
    """Through PyTorch if it is there, since CuPy would first compile each operation."""
    wide = [x.astype("float64") if x.dtype.kind == "f" else x for x in inputs]
    if not is_installed("torch"):
        return program.function(cupy_namespace(), python_loop, *wide)
    return cp.from_dlpack(program.function(torch_namespace(), python_loop, *to_torch(*wide)))


def compiled_by_torch(program: Program, inputs: Arrays) -> Call:
    """Of a loop only the body is compiled, because Dynamo would unroll it. A graph holds it all."""
    torch.compiler.reset()
    compiled = partial(torch.compile, dynamic=False)

    def loop(count: int, body: Callable[..., Any], state: Any, over: Any = None) -> Any:
        return python_loop(count, compiled(body), state, over)

    has_loop = "loop" in inspect.signature(program.function).parameters
    function = program.function if has_loop else compiled(program.function)
    return torch_graph(partial(function, torch_namespace(), loop, *to_torch(*inputs)))


def compiled_by_jax(program: Program, inputs: Arrays) -> Call:
    arrays = to_jax(*inputs)
    with jax.default_matmul_precision("highest"):
        lowered = jax.jit(partial(program.function, jnp, jax_loop)).lower(*arrays)
    return partial(lowered.compile(), *arrays)


def fused_attention(inputs: Arrays) -> Call:
    return partial(torch.nn.functional.scaled_dot_product_attention, *to_torch(*inputs))


def time_all(trial: Trial, program: Program, workspace_limit: int | None = None) -> Arrays:
    """Returns the inputs that matfuse and the frameworks were given."""
    inputs = program.inputs(Source(cp))
    reference = in_float64(program, inputs).get().astype("float64")

    def error_of(result: Array) -> float:
        return float(np.linalg.norm(result.get() - reference) / np.linalg.norm(reference))

    trial.judge(error_of, program.tolerance)
    trial.matfuse(program.fused(), *inputs, workspace_limit=workspace_limit)
    trial.peer(
        "CuPy", "cupy", lambda: partial(program.function, cupy_namespace(), python_loop, *inputs)
    )
    trial.peer("torch.compile graph", "torch", partial(compiled_by_torch, program, inputs))
    trial.peer("JAX", "jax", partial(compiled_by_jax, program, inputs))
    return inputs


@row("programs/{name}", name=PROGRAMS)
def whole_program(trial: Trial, name: str) -> None:
    inputs = time_all(trial, PROGRAMS[name], WORKSPACE_LIMITS.get(name))
    if name.startswith("attention"):
        trial.peer("PyTorch's attention", "torch", partial(fused_attention, inputs))
    must, aim = GOALS[name]
    trial.goal(BEST, must=must, aim=aim)


@row("items/{name}", name=RECURRENCES)
def recurrence(trial: Trial, name: str) -> None:
    time_all(trial, RECURRENCES[name], workspace_limit=0)
    trial.goal(BEST, must=2, aim=10)
