"""Loops whose fixed matrices stay on the chip, and products that share a pass over a large one."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
import solvers
from random_solvers import random_solver
from support import assert_compiles_cleanly, captured
from test_random_groups import check as check_random
from test_random_groups import load

DEFAULT_COUNT = {"gpu": 20}

# name: the function, the maker of its arrays, the sizes, and the grid barriers of a step
HELD = {
    "conjugate gradients": (solvers.conjugate_gradients, solvers.positive_definite, (1201,), 1),
    "jacobi": (solvers.jacobi_until_settled, solvers.positive_definite, (803,), 1),
    "power method": (solvers.power_method, solvers.positive_definite, (601,), 1),
    "several right sides": (solvers.several_right_sides, solvers.positive_definite, (633, 3), 2),
    "sinkhorn": (solvers.sinkhorn, solvers.transport, (1501, 1103), 2),
    "log sinkhorn": (solvers.log_sinkhorn, solvers.transport, (501, 703), 2),
    "lasso": (solvers.accelerated_lasso, solvers.samples, (250, 2101), 2),
    "logistic": (solvers.logistic_with_bias, solvers.samples, (9001, 30), 1),
    "viterbi": (solvers.viterbi, solvers.chain, (20, 600), 1),
    "lstm": (solvers.lstm, solvers.sequence, (20, (13,), 231, 4), 1),
    "gru": (solvers.gru, solvers.sequence, (12, (7,), 350, 3), 2),
    "remembered states": (solvers.remembered_states, solvers.positive_definite, (701,), 2),
    "arnoldi": (solvers.arnoldi, solvers.positive_definite, (1301,), 3),
    "plain cell": (solvers.plain_cell, solvers.sequence, (40, (), 900, 1), 1),
}


def arrays_for(name, dtype="float32"):
    _, make, sizes, _ = HELD[name]
    return [x.astype(dtype) for x in make(np.random.default_rng(0), *sizes)]


def blank(*shapes, dtype="float32"):
    return [np.empty(shape, dtype) for shape in shapes]


def resident_steps(function, arrays, target="sm_90"):
    plan = mf.fuse(function).explain(*arrays, target=target)
    return [step for step in plan.steps if step.kind == "resident"]


@pytest.mark.parametrize("name", HELD)
def test_a_solver_is_one_kernel_with_few_barriers(name):
    function, *_, barriers = HELD[name]
    plan = mf.fuse(function).explain(*arrays_for(name), target="sm_90")
    assert all(step.repeats == 1 for step in plan.steps), plan
    assert f"held and {barriers} grid barrier" in plan.steps[-1].detail, plan


@pytest.mark.parametrize(
    ("function", "arrays", "target"),
    [
        (solvers.conjugate_gradients, blank((2001, 2001), 2001, dtype="float64"), "sm_90"),
        (solvers.sinkhorn, blank((2000, 2000), 2000, 2000), "sm_80"),
        (solvers.lstm, blank((200, 64, 512), (512, 2048), (512, 2048), (64, 512)), "sm_90"),
        (solvers.logistic_with_bias, blank((500_001, 101), 500_001, 101), "sm_90"),
    ],
)
def test_full_registers_do_not_spill(function, arrays, target):
    (step,) = resident_steps(function, arrays, target)
    assert_compiles_cleanly(SimpleNamespace(target=target, steps=[step]))


def test_a_held_matrix_is_read_once_for_both_of_its_products():
    arrays = blank((2900, 2700), 2900, 2700)
    (step,) = resident_steps(solvers.sinkhorn, arrays)
    assert step.bytes < 1.01 * arrays[0].nbytes


@pytest.mark.parametrize(
    ("function", "passes"),
    [(solvers.logistic_gradient, 1), (solvers.logistic_with_bias, solvers.STEPS)],
)
@pytest.mark.parametrize(("rows", "columns"), [(400_001, 300), (3_000_000, 21), (30_000, 3001)])
def test_a_matrix_that_does_not_fit_is_read_once_a_step(function, passes, rows, columns):
    arrays = blank((rows, columns), rows, columns)
    plan = mf.fuse(function).explain(*arrays, target="sm_90")
    assert sum(step.bytes for step in plan.steps) < 1.1 * passes * arrays[0].nbytes, plan
    assert plan.workspace_bytes < 4 << 20


def test_other_numbers_of_steps_and_of_streamed_rows_need_no_new_kernel():
    def source(rows, steps):
        def descend(x, y, w):
            return mf.iterate(steps, lambda w: w - solvers.logistic_gradient(x, y, w), w)

        return resident_steps(descend, blank((rows, 200), rows, 200))[0].sources

    assert source(700_001, 10) == source(900_000, 10**9)


def test_one_product_with_a_matrix_that_does_not_fit_has_nothing_to_gain():
    def power(a, v):
        return mf.iterate(100, lambda v: mf.tanh(a @ v), v)

    assert not resident_steps(power, blank((6000, 6000), 6000))


def test_products_of_slices_leave_nested_loops():
    def cell(xs, wx, wh, h):
        for i in range(len(xs)):
            for j in range(xs.shape[1]):
                h = np.tanh(np.roll(xs[i, j], 1) @ wx + wh @ xs[i, 0] + h @ wh)
        return h

    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape) / 9 for shape in [(12, 13, 70), (70, 70), (70, 70), 70]]
    steps = mf.fuse(cell).explain(*arrays).steps
    assert [step.repeats for step in steps if step.kind == "matmul"][:2] == [1, 1]
    assert_allclose(mf.fuse(cell)(*arrays), cell(*arrays), rtol=0, atol=1e-13)


def leaves(result):
    return [x for part in result for x in leaves(part)] if isinstance(result, tuple) else [result]


def check(function, arrays, tolerance):
    """Against the CPU in float64, and for the same bits each time."""
    import cupy

    fused, on_gpu = mf.fuse(function), [cupy.asarray(x) for x in arrays]
    assert "resident" in {step.kind for step in fused.explain(*on_gpu).steps}
    expected = mf.fuse(function, device="cpu")(*(x.astype("float64") for x in arrays))
    first, second = leaves(fused(*on_gpu)), leaves(fused(*on_gpu))
    for result, again, wanted in zip(first, second, leaves(expected), strict=True):
        assert_allclose(result.get(), wanted, rtol=0, atol=tolerance * max(np.abs(wanted).max(), 1))
        assert_array_equal(again.get(), result.get())


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-6), ("float64", 1e-13)])
@pytest.mark.parametrize("name", HELD)
def test_results_are_the_plain_ones(name, dtype, tolerance):
    check(HELD[name][0], arrays_for(name, dtype), tolerance)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("function", "sizes"),
    [(solvers.logistic_gradient, (250_003, 101)), (solvers.logistic_with_bias, (5001, 3001))],
)
def test_streamed_results_are_the_plain_ones(function, sizes):
    arrays = solvers.samples(np.random.default_rng(0), *sizes)
    check(function, [x.astype("float32") for x in arrays], 2e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("total", ["argmax", "argmin", "prod"])
def test_a_total_of_a_whole_matrix_whose_parts_cannot_be_joined(total):
    import cupy

    def pick(a, u, v):
        for _ in range(solvers.STEPS):
            gaps = a - u[:, None] - v
            found = np.sign(gaps + 0.5).prod() if total == "prod" else getattr(gaps, total)()
            u, v = u + (np.arange(len(u)) == found % len(u)), u @ a % 99
        return u, v, found

    rng = np.random.default_rng(0)
    arrays = [rng.integers(-99, 99, shape).astype("float32") for shape in [(65, 67), 65, 67]]
    results = mf.fuse(pick)(*map(cupy.asarray, arrays))
    for result, wanted in zip(results, pick(*arrays), strict=True):
        assert_array_equal(result.get(), wanted)


@pytest.mark.gpu
def test_a_history_in_the_callers_array():
    import cupy

    def fill(a, states):
        for t in range(1, len(states)):
            states[t] = np.tanh(a @ states[t - 1] - states[t // 2])[::-1]

    a, states = arrays_for("power method", "float64")[0], np.ones((15, 601))
    assert resident_steps(fill, [a, states])
    on_gpu = cupy.asarray(states)
    mf.fuse(fill)(cupy.asarray(a), on_gpu)
    fill(a, states)
    assert_allclose(on_gpu.get(), states, rtol=0, atol=1e-11)


@pytest.mark.gpu
def test_a_callers_graph_can_be_replayed():
    import cupy

    solve, arrays = mf.fuse(solvers.sinkhorn), [cupy.asarray(x) for x in arrays_for("sinkhorn")]
    expected = solve(*arrays)[0].get()
    (u, v), replay = captured(cupy, lambda: solve(*arrays))
    for _ in range(2):
        u.fill(0)
        v.fill(0)
        replay()
        assert_array_equal(u.get(), expected)


@pytest.mark.gpu
def test_a_test_that_holds_at_once_leaves_the_state():
    import cupy

    def settle(a, v):
        return mf.iterate(100, lambda v: a @ v, v, until=lambda v: (a @ v).max() < 100)

    a, v = arrays_for("power method")
    assert resident_steps(settle, [a, v])
    assert_array_equal(mf.fuse(settle)(cupy.asarray(a), cupy.asarray(v)).get(), v)


@pytest.mark.gpu
def test_an_index_out_of_range_is_raised():
    import cupy

    def shuffled(a, v, order):
        return mf.iterate(12, lambda v: mf.tanh(a @ v)[order], v)

    arrays = [*arrays_for("power method"), np.arange(601)[::-1].copy()]
    a, v, order = map(cupy.asarray, arrays)
    assert resident_steps(shuffled, arrays)
    expected = mf.fuse(shuffled, device="cpu")(*arrays)
    with pytest.raises(IndexError):
        mf.fuse(shuffled)(a, v, cupy.asarray(arrays[2] + 1))
    assert_allclose(mf.fuse(shuffled)(a, v, order).get(), expected, atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_random_loops_give_what_ungrouped_plans_do(backend, seeds, tmp_path, monkeypatch):
    check_random(backend, seeds, tmp_path, monkeypatch, random_solver)


def test_the_setting_decides_whether_random_loops_are_resident(tmp_path, monkeypatch):
    def count_with(setting):
        monkeypatch.setenv("MATFUSE_GROUPS", setting)
        programs = {seed: random_solver(seed) for seed in range(8)}
        return sum(
            bool(resident_steps(load(text, tmp_path / f"solver{seed}.py"), arrays))
            for seed, (text, arrays) in programs.items()
        )

    assert count_with("1") >= 4
    assert count_with("0") == 0
