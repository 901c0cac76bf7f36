"""Random programs against NumPy. `--programs 20000 --seed 0` sets how many, and which."""

import random

import numpy as np
import pytest

import matfuse as mf
from random_programs import LAYOUTS, Output, laid_out, random_program

DEFAULT_COUNT = {"cpu": 300, "gpu": 20}


def assert_matches(actual, output):
    expected = output.expected
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), output.name
    agrees = (actual == expected) | ((actual != actual) & (expected != expected))
    if np.any(output.tolerance):
        with np.errstate(invalid="ignore"):
            agrees |= np.isfinite(expected) & (np.abs(actual - expected) <= output.tolerance)
    if not agrees.all():
        first = tuple(map(int, np.argwhere(~agrees)[0]))
        raise AssertionError(
            f"{output.name} is wrong in {np.sum(~agrees)} of {agrees.size} places: "
            f"at {first} it is {actual[first]}, not {expected[first]}"
        )


def choose_outputs(program, arrays, backend, dice):
    """Arrays for `out=`: inputs where they fit, and otherwise new ones in any layout."""
    free = [
        arrays[name]
        for name, given in program.inputs.items()
        if isinstance(given.value, np.ndarray) and given.layout != "broadcast"
    ]
    for output in program.outputs:
        kind = (output.expected.shape, output.expected.dtype)
        fitting = [i for i, array in enumerate(free) if (array.shape, array.dtype) == kind]
        if fitting and dice.random() < 0.7:
            yield free.pop(dice.choice(fitting))
        else:
            yield backend.array(laid_out(np.ones(*kind), dice.choice(LAYOUTS)))


def check(program, backend, seed, fused=True):
    arrays = {
        name: given.value if isinstance(given.value, float) else backend.array(given.value)
        for name, given in program.inputs.items()
    }
    namespace = {"xp": mf, **arrays}
    exec(program.source(), namespace)
    arguments = {name: arrays[name] for name, given in program.inputs.items() if not given.captured}
    function = namespace["program"]

    def verify(results):
        for result, output in zip(results, program.outputs, strict=True):
            assert_matches(backend.numpy(result), output)

    if not fused:
        return verify(function(**arguments))

    # The extra array says where the program runs, even if it has no other.
    place = backend.array(0)
    options = program.options | ({} if backend.is_gpu else {"device": "cpu"})
    compiled = mf.fuse(lambda place, **given: function(**given), **options)
    verify(compiled(place, **arguments))
    for name, given in program.inputs.items():
        if isinstance(given.value, np.ndarray):
            assert_matches(backend.numpy(arrays[name]), Output(f"input {name}", given.value))

    if not backend.is_gpu:
        for target in ("sm_80", "sm_90"):
            assert compiled.explain(place, **arguments, target=target).target.startswith(target)

    dice = random.Random(seed)
    out = tuple(choose_outputs(program, arrays, backend, dice)) if dice.random() < 0.4 else None
    results = compiled(place, **arguments, out=out)
    return verify(out or results)


def failure_of(program, *how):
    try:
        check(program, *how)
    except Exception as error:
        return f"{type(error).__name__}: {error}\n{program}"
    return None


def smallest_failure(program, *how):
    """None if the program is right; otherwise a report on its first value that is wrong alone."""
    whole = failure_of(program, *how)
    if not whole:
        return None
    outputs = [Output(*item) for item in program.values.items()] + program.outputs
    parts = (failure_of(program.only(output), *how) for output in outputs)
    return next(filter(None, parts), whole)


def check_all(seeds, backend, fused):
    reports = {seed: smallest_failure(random_program(seed), backend, seed, fused) for seed in seeds}
    failures = [f"seed {seed}: {report}" for seed, report in reports.items() if report]
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
@pytest.mark.parametrize("fused", [True, False], ids=["fused", "unfused"])
def test_on_the_cpu(backend, seeds, fused):
    check_all(seeds, backend, fused)


# Not unfused, which would compile a kernel for each operation.
@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
def test_on_the_gpu(backend, seeds):
    check_all(seeds, backend, fused=True)
