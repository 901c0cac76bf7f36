"""Run in a fresh process: saves how much longer a job's first call takes, and its result.

python -m bench.first_call JOB INPUTS.npz OUTPUT.npz [STEPS]
"""

import sys
import time
from collections.abc import Callable

import numpy as np

import matfuse as mf
from bench.frameworks import Array, cp
from bench.programs import PROGRAMS


@mf.fuse
def heat(u: Array, steps: int) -> Array:
    for _ in range(steps):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
    return u


JOBS: dict[str, Callable[..., Array]] = {"pipeline": mf.process_matrices, "heat": heat}
JOBS |= {name: program.fused() for name, program in PROGRAMS.items()}


def main(job: str, inputs_path: str, output_path: str, *steps: str) -> None:
    with np.load(inputs_path) as saved:
        inputs = list(saved.values())
    times = []
    for _ in range(2):
        arrays = [cp.asarray(array) for array in inputs]
        cp.cuda.runtime.deviceSynchronize()  # CUDA has started by now
        start = time.perf_counter()
        result = JOBS[job](*arrays, *map(int, steps))
        cp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    np.savez(output_path, seconds=times[0] - times[1], result=result.get())


if __name__ == "__main__":
    main(*sys.argv[1:])
