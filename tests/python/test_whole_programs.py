"""The benchmark's whole programs, shrunk, against NumPy in float64."""

import numpy as np
import pytest

from bench.programs import PROGRAMS, Source, python_loop


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_numpys_result(backend, name):
    program = PROGRAMS[name]
    inputs = program.inputs(Source(scale=0.001))
    wide = [x.astype("float64") if x.dtype.kind == "f" else x for x in inputs]
    expected = program.function(np, python_loop, *wide)
    actual = backend.numpy(program.fused()(*map(backend.array, inputs)))
    assert np.linalg.norm(actual - expected) <= program.tolerance * np.linalg.norm(expected)
