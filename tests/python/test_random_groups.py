"""Plans that group tasks give what those do that run each alone, and what NumPy does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import exact_numpy
import matfuse as mf
from random_endings import random_ending
from random_fronts import random_front
from random_groups import random_group
from random_walks import random_walk

DEFAULT_COUNT = {"cpu": 50, "gpu": 20}
GROUPS = {"items", "rows", "halo"}


def load(text, path, iterate=mf.iterate):
    """From a file, since only a loop whose source can be read is rolled."""
    path.write_text(text)
    namespace = {"np": np, "iterate": iterate}
    exec(compile(text, path, "exec"), namespace)
    return namespace["program"]


def check(backend, seeds, folder, monkeypatch, make=random_group):
    for seed in seeds:
        text, arrays = make(seed)
        path = folder / f"group{seed}.py"
        program, expected = load(text, path), load(text, path, exact_numpy.iterate)(*arrays)
        for setting in "01":
            monkeypatch.setenv("MATFUSE_GROUPS", setting)
            fused = mf.fuse(program, whole=True, device="cuda" if backend.is_gpu else "cpu")
            results = backend.numpy(fused(*map(backend.array, arrays)))
            for result, wanted in zip(results, expected, strict=True):
                assert_array_equal(
                    result, wanted, f"seed {seed}, groups {setting}:\n{text}", strict=True
                )


each_kind = pytest.mark.parametrize(
    "make", [random_group, random_walk, random_ending, random_front]
)


@each_kind
@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
def test_on_the_cpu(backend, make, seeds, tmp_path, monkeypatch):
    check(backend, seeds, tmp_path, monkeypatch, make)


@pytest.mark.gpu
@each_kind
@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
def test_on_the_gpu(backend, make, seeds, tmp_path, monkeypatch):
    check(backend, seeds, tmp_path, monkeypatch, make)


@pytest.mark.parametrize(("target", "kinds"), [("cpu", {"items", "rows"}), ("sm_90", {"items"})])
def test_the_setting_decides_whether_they_are_grouped(target, kinds, tmp_path, monkeypatch):
    def groups_with(setting):
        monkeypatch.setenv("MATFUSE_GROUPS", setting)
        found = set()
        for seed in range(20):
            text, arrays = random_group(seed)
            plan = mf.fuse(load(text, tmp_path / f"group{seed}.py")).explain(*arrays, target=target)
            found |= {step.kind for step in plan.steps} & GROUPS
        return found

    assert groups_with("1") >= kinds
    assert not groups_with("0")
