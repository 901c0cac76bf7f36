"""The benchmark's whole programs, shrunk, against NumPy in float64."""

import numpy as np
import pytest

from bench.programs import PROGRAMS, RECURRENCES, Source, python_loop

ALL = PROGRAMS | RECURRENCES


@pytest.mark.parametrize("name", ALL)
def test_a_program_gives_numpys_result(backend, name):
    program = ALL[name]
    inputs = program.inputs(Source(scale=0.001))
    wide = [x.astype("float64") if x.dtype.kind == "f" else x for x in inputs]
    expected = program.function(np, python_loop, *wide)
    actual = backend.numpy(program.fused()(*map(backend.array, inputs)))
    assert np.linalg.norm(actual - expected) <= program.tolerance * np.linalg.norm(expected)


class Blank(Source):
    """Inputs of the full size, whose memory is hardly touched."""

    def normal(self, *shape):
        return np.zeros(shape, "float32")

    def uniform(self, *shape, **_):
        return np.zeros(shape, "float32")


# name: at most these kernels, megabytes of traffic and mebibytes of workspace
PLANS = {
    "attention/64": (6, 205, 51),
    "kernel-product": (6, 33, 8),
    "nearest": (6, 216, 5),
    "log-sum-exp": (5, 510, 166),
    "nbody": (6, 7, 2),
    "nmf-kl": (14, 4680, 11),
    "kmeans": (13, 3570, 268),
    "transformer-block": (16, 1280, 268),
    "heat/1024x1024": (2, 450, 4),
    "wave": (2, 1700, 192),
    "lattice-boltzmann": (2, 2200, 144),
    "fir": (2, 160, 8),
    "cg/1500": (2, 19, 1),
    "sinkhorn/2000": (1, 17, 3),
    "logistic": (1, 25_710, 1),
    "lstm": (3, 230, 130),
    "kalman": (1, 50, 0),
    "edit-distance": (1, 52, 0),
    "heston": (2, 405, 2),
    "state-space": (1, 67, 0),
    "modes": (1, 51, 0),
    "forward": (1, 258, 0),
    "viterbi": (1, 130, 0),
    "polar": (1, 432, 0),
    "stretch": (1, 160, 0),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_programs_plan(name):
    program = ALL[name]
    plan = program.fused().explain(*program.inputs(Blank()), target="sm_90")
    kernels, traffic, workspace = PLANS[name]
    assert len(plan.steps) <= kernels, plan
    assert sum(step.bytes for step in plan.steps) <= traffic * 1e6, plan
    assert plan.workspace_bytes <= workspace << 20, plan
