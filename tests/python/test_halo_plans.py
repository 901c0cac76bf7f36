"""Which steps or stages of a grid share a pass on a GPU, and what that pass moves and keeps."""

import re

import numpy as np
import pytest

import matfuse as mf
from bench.programs import grids
from halo_programs import count_steps, edges, heat, kinds, ours, red_black, staggered, yee_shapes
from random_grids import random_grid
from support import assert_compiles_cleanly
from test_random_groups import load


def plan_of(function, *shapes, dtype="float32"):
    return mf.fuse(function).explain(*(mf.ArraySpec(s, dtype) for s in shapes), target="sm_90")


@pytest.mark.parametrize(
    ("program", "shapes", "steps", "grids_moved", "grids_kept"),
    [
        (ours(grids.heat, 96), [(8192, 8192)], 96, 24, 1),
        (ours(grids.heat, 96), [(8191, 8193)], 96, 24, 1),
        (ours(grids.heat, 48), [(384, 384, 384)], 48, 24, 1),
        (ours(grids.wave), [(4096, 4096)] * 3, 40, 25, 3),
        (ours(grids.boltzmann), [(9, 2048, 2048), *[(9, 1, 1)] * 3], 20, 14, 1),
    ],
    ids=["heat", "odd", "3-D", "wave", "lattice"],
)
def test_a_loop_is_a_few_passes(program, shapes, steps, grids_moved, grids_kept):
    plan, grid_bytes = plan_of(program, *shapes), 4 * np.prod(shapes[0])
    assert kinds(plan) == ["halo", "halo"]
    assert sum(step.repeats for step in plan.steps) <= steps / 3
    assert sum(step.bytes for step in plan.steps) <= grids_moved * grid_bytes
    assert plan.workspace_bytes <= grids_kept * (grid_bytes + 256)


@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (ours(grids.heat, 96), [(8192, 8192)]),
        (ours(grids.heat, 48), [(384, 384, 384)]),
        (ours(grids.fir), [(64, 256 * 2048 + 47), (48,)]),
        (staggered, yee_shapes(2001, 3001)),
    ],
    ids=["2-D", "3-D", "window", "many edges"],
)
def test_compiles_cleanly(program, shapes):
    assert_compiles_cleanly(plan_of(program, *shapes))


def test_a_plan_does_not_grow_with_its_steps():
    plan = plan_of(ours(grids.heat, 10**9 + 7), (2000, 2000))
    assert kinds(plan) == ["halo", "halo"]
    assert plan.workspace_bytes == 2000 * 2000 * 4


def test_huge_fields_of_different_shapes():
    specs = [mf.ArraySpec(shape, "float32") for shape in yee_shapes(50_000, 65_537)]
    assert "halo" in kinds(mf.fuse(staggered).explain(*specs, target="sm_90"))
    assert mf.fuse(staggered).explain(*specs, target="cpu").steps


def test_a_count_that_few_depths_divide_keeps_its_group():
    assert "halo" in kinds(plan_of(red_black, (4095, 4098), (4095, 4098)))


def test_a_pipeline_is_one_pass():
    plan = plan_of(edges, (4000, 6000))
    assert kinds(plan) == ["halo"]
    assert (plan.steps[0].bytes, plan.workspace_bytes) == (2 * 4000 * 6000 * 4, 0)


def test_a_reduction_is_left_a_total_from_each_thread():
    plan = plan_of(ours(grids.fir), (64, 256 * 2048 + 47), (48,))
    assert kinds(plan) == ["halo", "reduce"]
    assert plan.workspace_bytes <= 64 * 256 * 2048 * 4 / 8


def test_until_runs_ahead_unless_its_terms_may_cancel():
    def until(measure):
        def step(state):
            new = heat(state[0], 1)
            return new, measure(abs(new - state[0]))

        def program(u):
            return mf.iterate(5000, step, (u, measure(u)), until=lambda state: state[1] < 1e-4)

        return kinds(plan_of(program, (2000, 2000)))

    assert until(mf.max).count("halo") >= 1
    assert "halo" in until(mf.sum)
    assert "halo" not in until(lambda change: mf.sum(change - 1e-3))


@pytest.mark.parametrize(
    "program",
    [
        lambda u: heat(u, 1),
        lambda u: mf.iterate(50, lambda u: heat(u, 1) + u.T, u),
        lambda u: mf.iterate(50, lambda u: heat(u, 1) + mf.roll(u, 1000, axis=0), u),
        lambda u: mf.iterate(50, lambda u: heat(u, 1) / mf.max(u), u),
    ],
    ids=["one step", "transposed", "far", "needs its total"],
)
def test_what_is_declined(program):
    assert "halo" not in kinds(plan_of(program, (2048, 2048)))


def test_most_random_programs_are_passes(tmp_path):
    def is_taken(seed):
        text, arrays = random_grid(seed)
        program = mf.fuse(load(text, tmp_path / f"grid{seed}.py"))
        return "halo" in kinds(program.explain(*arrays, target="sm_90"))

    assert sum(map(is_taken, range(15))) >= 10


def test_a_long_loop_prefers_one_kernel():
    def diffuse(u):
        for _ in range(30_000):
            u = u + 0.1 * (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) - 3 * u)
        return u

    plan = mf.fuse(diffuse).explain(mf.ArraySpec((300, 500), "float32"), target="sm_90")
    assert {step.kind for step in plan.steps} == {"halo"}
    assert len({source for step in plan.steps for source in step.sources}) == 1


def test_a_round_hands_the_state_that_is_tested_to_the_next():
    (small,) = [step for step in plan_of(count_steps, (2048, 2048)).steps if step.kind == "items"]
    assert small.repeats > 1
    assert sorted(re.findall(r"(\w+)\* out\d+;", small.sources[0])) == ["bool", "float"]
