"""On a GPU, a value for each pair of rows stays out of memory if only sums and the like read it."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from pair_programs import (
    ATTENTIONS,
    attention,
    bare_attention,
    blank,
    causal_attention,
    distances,
    follow_the_nearest,
    in_halves,
    logsumexp,
    normal,
    regression,
    softmax,
    squares,
)
from support import assert_compiles_cleanly, fused

MIB = 1 << 20


def plan_of(program, *arrays, target="sm_90", **options):
    return mf.fuse(lambda *x: program(mf, *x), **options).explain(*arrays, target=target)


def passes(plan):
    """Those over the pairs that ordinary data takes."""
    steps = [step.detail for step in plan.steps if step.kind == "pairs"]
    return [step for step in steps if "tiles" in step and "in doubt" not in step]


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_is_one_pass_however_it_is_spelled(name):
    arrays = blank(*[(16, 4001, 80)] * 3)
    plan = plan_of(ATTENTIONS[name], *arrays)
    (only,) = passes(plan)
    assert "wgmma" in only
    assert ("in a band" in only) == (name in {"causal", "in a window", "linear"})
    assert plan.workspace_bytes <= 8 * arrays[0].nbytes


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_in_halves_is_one_pass_of_plain_products(is_causal, half):
    program = in_halves(partial(bare_attention, is_causal), half)
    (only,) = passes(plan_of(program, *blank(*[(16, 4001, 80)] * 3)))
    assert "wgmma of halves" in only
    assert ("in a band" in only) == is_causal


@pytest.mark.parametrize(
    ("is_causal", "depth", "packs"),
    [(False, 64, 0), (False, 128, 0), (True, 64, 1), (False, 60, 2)],
)
def test_halves_in_aligned_lines_are_not_packed(is_causal, depth, packs):
    x = np.zeros((16, 4001, depth), "float16")
    plan = plan_of(partial(bare_attention, is_causal), x, x, x)
    assert [step.kind for step in plan.steps].count("pack") == packs
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize("width", [32, 64, 128])
def test_attention_compiles(width):
    assert_compiles_cleanly(plan_of(attention, *blank(*[(48, 2048, width)] * 3)))


def test_the_librarys_softmax_of_halves_is_one_pass():
    x = np.zeros((16, 4001, 64), "float16")
    (only,) = passes(plan_of(lambda xp, q, k, v: xp.softmax(q @ k.mT / 8, axis=-1) @ v, x, x, x))
    assert "online product" in only


@pytest.mark.parametrize("target", ["sm_90", "sm_80"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_attention_on_a_million_points_needs_little_memory(dtype, target):
    plan = plan_of(attention, *blank(*[(10**6, 64)] * 3, dtype=dtype), target=target)
    assert len(passes(plan)) == 1
    assert plan.workspace_bytes < 512 * MIB


def test_without_reordering_each_total_has_its_own_pass():
    plan = plan_of(attention, *blank(*[(64, 8192, 64)] * 3), reorder=False)
    assert len(passes(plan)) == 3
    assert "online" not in str(plan)


@pytest.mark.parametrize("target", ["sm_90", "sm_80"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("program", "depth"),
    [
        (regression, 3),
        (regression, 20),
        (lambda xp, x, y, v: xp.exp(-distances(xp, x, y)) @ v, 64),
        (lambda xp, x, y, v: xp.argmin(distances(xp, x, y), axis=0), 64),
        (lambda xp, x, y, v: logsumexp(xp, x @ y.T, 1), 32),
        (lambda xp, x, y, v: xp.min(xp.max(abs(x[:, None] - y), axis=2), axis=1), 16),
        (lambda xp, x, y, v: xp.mean(xp.sqrt(squares(xp, x, y))), 2),
    ],
)
def test_a_million_points_by_a_million_need_little_memory(program, depth, dtype, target):
    arrays = blank((10**6, depth), (10**6, depth), (10**6, 4), dtype=dtype)
    plan = plan_of(program, *arrays, target=target)
    assert len(passes(plan)) == 1
    assert plan.workspace_bytes < 512 * MIB


def nearest_other(x, _):
    d = (x * x).sum(axis=1) - 2 * x @ x.T
    np.fill_diagonal(d, np.inf)
    return d.argmin(axis=1)


def projected(x, w):
    return softmax(np, (x @ w) @ (x[1:] @ w.T).T) @ x[1:]


@pytest.mark.parametrize("target", ["sm_90", "cpu"])
@pytest.mark.parametrize("program", [nearest_other, projected])
def test_no_cheaper_product_makes_the_pairs_be_stored(program, target):
    plan = mf.fuse(program).explain(*blank((10**6, 16), (16, 16)), target=target)
    assert plan.workspace_bytes < 512 * MIB


@pytest.mark.parametrize("shape", [(300, 200), (200, 300)])
def test_a_new_diagonal_joins_the_code_before_it(shape):
    def program(xp, a, values):
        b = a + 1
        np.fill_diagonal(b, values)
        return b

    arrays = normal(shape, 200)
    assert len(plan_of(program, *arrays).steps) == 1
    assert_array_equal(fused(program)(*arrays), program(np, *arrays))


@pytest.mark.parametrize("target", ["sm_90", "sm_80"])
@pytest.mark.parametrize("program", [attention, regression])
@pytest.mark.parametrize("loss", [lambda y: (y * y).sum(), mf.mean], ids=["squares", "mean"])
def test_a_gradient_stores_no_pairs(program, target, loss):
    gradient = mf.grad(lambda *x: loss(program(mf, *x)), argnums=(0, 1, 2))
    depth = 64 if program is attention else 3
    plan = mf.fuse(gradient).explain(*blank(*[(50_000, depth)] * 3), target=target)
    assert plan.workspace_bytes < 256 * MIB


@pytest.mark.parametrize("name", sorted(ATTENTIONS.keys() - {"linear", "by logsumexp"}))
def test_a_shift_that_cancels_costs_a_gradient_no_pass(name):
    gradient = mf.grad(lambda *x: (ATTENTIONS[name](mf, *x[:3]) * x[3]).sum(), argnums=(0, 1, 2))
    assert len(passes(gradient.explain(*blank(*[(50_000, 64)] * 4), target="sm_90"))) <= 4


def transport(xp, x, y):
    """Sinkhorn's iterations, with logarithms."""
    costs = distances(xp, x, y)

    def step(potentials):
        f = -logsumexp(xp, potentials[1] - costs, 1)
        return f, -logsumexp(xp, f - costs, 0)

    f, g = mf.iterate(20, step, (0 * x[:, :1], 0 * y[:, :1].T))
    return xp.sum(xp.exp(f + g - costs) * costs)


@pytest.mark.parametrize(("points", "depth", "count"), [(200_000, 64, 3), (2000, 64, 0)])
def test_a_loop_makes_enormous_pairs_again(points, depth, count):
    plan = plan_of(transport, *blank((points, depth), (points, depth)))
    assert len(passes(plan)) == count
    assert plan.workspace_bytes < 256 * MIB


def _roots_of_gaps(xp, x, y, v, loop):
    s = x @ y.T
    top = xp.max(s, axis=1, keepdims=True)
    return loop(2, lambda v: xp.sqrt(top - s) @ v, v)


def _ties_after_a_loop(xp, x, y, v, loop):
    s = x @ y.T
    top = loop(2, lambda g: xp.max(s - g.T, axis=1, keepdims=True), v[:, :1])
    return xp.where(s >= top, s, 0) @ v


@pytest.mark.parametrize("program", [follow_the_nearest, _roots_of_gaps, _ties_after_a_loop])
def test_scores_that_must_match_to_the_bit_are_made_once_or_written_out(program):
    def plan_for(points):
        arrays = blank((points, 8), (points, 8), (points, 16))
        return plan_of(lambda *x: program(*x, mf.iterate), *arrays)

    assert not passes(large := plan_for(20_000))
    assert sum("20000x8 @" in step.detail for step in large.steps) == 1
    assert passes(enormous := plan_for(40_000))
    assert not any("scores" in step.detail or "x8 @" in step.detail for step in enormous.steps)


def test_few_rows_share_their_columns_among_blocks():
    (only,) = passes(plan_of(attention, *blank((100, 64), (10**6, 64), (10**6, 64))))
    assert "split" in only.partition("tiles")[2]


@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (attention, [(256, 64)] * 3),
        (lambda xp, q, k: softmax(xp, q @ k.T), [(8192, 64)] * 2),
        (lambda xp, x, a, b: xp.tanh(x @ a) @ b, [(8192, 768), (768, 3072), (3072, 768)]),
        (lambda xp, a, v: xp.exp(a) @ v, [(8192, 8192), (8192, 4)]),
        (lambda xp, x, a, b: xp.tanh(x @ a) @ b, [(2**18, 1024), (1024, 8192), (8192, 1024)]),
        (attention, [(10**7, 12, 4)] * 3),
    ],
    ids=[
        "small",
        "needed whole",
        "deep and wide",
        "not made from rows",
        "huge layers",
        "tiny items",
    ],
)
def test_other_work_is_left_as_it_was(program, shapes):
    assert not passes(plan_of(program, *blank(*shapes)))


@pytest.mark.parametrize(
    ("program", "depth", "dtype", "target"),
    [(causal_attention, 128, "float32", "sm_90"), (regression, 12, "float64", "sm_75")],
)
def test_the_kernels_compile_cleanly(program, depth, dtype, target):
    arrays = blank(*[(50_001, depth)] * 3, dtype=dtype)
    assert_compiles_cleanly(plan_of(program, *arrays, target=target))
