"""Random programs on Dask arrays with random chunks. Each is right, or is refused."""

import random

import numpy as np
import pytest

import matfuse as mf
from random_programs import random_program
from test_random_programs import assert_matches

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

DEFAULT_COUNT = {"cpu": 15}


def in_blocks(value, dice):
    if isinstance(value, float) or value.size == 0 or dice.random() < 0.25:
        return value
    axes = dice.sample(range(value.ndim), min(value.ndim, dice.choice([1, 1, 2])))
    parts = [dice.randint(2, 3) if axis in axes else 1 for axis in range(value.ndim)]
    return da.from_array(value, [-(-size // n) for size, n in zip(value.shape, parts, strict=True)])


def check(program, dice):
    arrays = {name: in_blocks(given.value, dice) for name, given in program.inputs.items()}
    namespace = {"xp": mf, **arrays}
    exec(program.source(), namespace)
    arguments = {name: arrays[name] for name, given in program.inputs.items() if not given.captured}
    try:
        results = mf.fuse(namespace["program"], **program.options)(**arguments)
    except ValueError as error:
        if "cannot work block by block" not in str(error):
            raise
        return
    values = dask.compute(*results, scheduler="synchronous")
    for value, output in zip(values, program.outputs, strict=True):
        assert_matches(np.asarray(value), output)


def test_on_the_cpu(seeds):
    for seed in seeds:
        program = random_program(seed)
        for part in map(program.only, program.outputs):  # so that one refusal hides no other result
            try:
                check(part, random.Random(seed))
            except Exception as error:
                error.add_note(f"seed {seed}\n{part}")
                raise
