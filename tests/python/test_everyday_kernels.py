"""Kernels as scientists write them do the same when fused, and keep their loops rolled."""

import functools
import importlib
import importlib.util

import pytest

import matfuse as mf
from everyday_kernels import FIXED, ROLLED, WHOLE
from plain_oracle import (
    HOST,
    assert_plan_does_not_grow,
    assert_same_history,
    history,
    placed,
    running_again,
)

FIELDS = ["everyday_grids", "everyday_algebra", "everyday_dynamics", "everyday_learning"]


@functools.cache
def field_on(xp, field):
    """The module as it would be with `import cupy as np`, or NumPy, at its top."""
    spec = importlib.util.find_spec(field)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.np = xp
    return module


def kernels(wanted):
    cases = [
        pytest.param(field, name, backend, id=f"{name}-{backend}", marks=marks)
        for field in FIELDS
        for name, function in vars(importlib.import_module(field)).items()
        if hasattr(function, "case") and wanted(function.case)
        for backend, marks in [("cpu", []), ("gpu", [pytest.mark.gpu])]
        if backend == "cpu" or function.case.gpu
    ]
    return pytest.mark.parametrize(("field", "name", "backend"), cases, indirect=["backend"])


@kernels(lambda case: True)
def test_does_what_the_plain_kernel_does(backend, field, name):
    plain, ours = (getattr(field_on(where.xp, field), name) for where in (HOST, backend))
    fused = mf.fuse(ours, whole=ours.case.promise >= WHOLE)
    # Buffers that are swapped at each step end up elsewhere after an odd number of them.
    for n in (9,) if backend.is_gpu else (9, 10):
        expected = history(HOST, plain, plain.case.arguments(n))
        actual = history(backend, fused, ours.case.arguments(n))
        assert_same_history(actual, expected, ours.case.tolerance)


@kernels(lambda case: case.promise >= ROLLED)
def test_the_plan_does_not_grow(backend, field, name):
    function = getattr(field_on(backend.xp, field), name)
    few, many = function.case.arguments(24), function.case.arguments(60)
    assert_plan_does_not_grow(backend, function, few, many, function.case.promise == FIXED)


@kernels(lambda case: case.promise >= WHOLE)
def test_running_again_finds_the_first_runs_program(backend, field, name):
    function = getattr(field_on(backend.xp, field), name)
    fused, arguments = mf.fuse(function), function.case.arguments(9)
    fused(*placed(backend, arguments))
    planned = list(fused._programs._planned)
    with running_again(fused):
        fused(*placed(backend, arguments))
    assert list(fused._programs._planned) == planned
