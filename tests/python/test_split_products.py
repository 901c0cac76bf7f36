"""Float32 products on Hopper's 16-bit tensor cores, and their guard."""

import numpy as np
import pytest

import matfuse as mf
from hard_products import hard, ordinary, worst_error
from support import Backend, assert_compiles_cleanly

GPU = Backend("gpu")
PAIRS = [name for cases in (ordinary, hard) for name, _, _ in cases(2, 2, 2)]


def spec(*shape):
    return mf.ArraySpec(shape, "float32")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def methods(fused, *args, target=None):
    return [step.detail for step in fused.explain(*args, target=target).steps]


def run_split(fn, *arrays, method="split fp16", part=...):
    """Runs on the GPU, and makes sure that the kernel under test is the one that ran."""
    fused = mf.fuse(fn)
    arrays = [GPU.array(array) for array in arrays]
    if fused.explain(*arrays).target != "sm_90":
        pytest.skip("needs a Hopper GPU")
    assert any(method in detail for detail in methods(fused, *arrays))
    return GPU.numpy(fused(*arrays)[part])


def assert_within_bound(a, b, result):
    assert worst_error(a, b, result) <= 64 + a.shape[1] / 64


def exact_product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


@pytest.fixture(scope="module")
def pairs():
    return {name: (a, b) for cases in (ordinary, hard) for name, a, b in cases(600, 600, 600)}


@pytest.mark.gpu
@pytest.mark.parametrize("name", PAIRS)
def test_every_pair_meets_the_bound(pairs, name):
    a, b = pairs[name]
    assert_within_bound(a, b, run_split(mf.matmul, a, b))


@pytest.mark.gpu
@pytest.mark.parametrize("name", PAIRS)
def test_every_pair_meets_the_bound_in_a_loop(pairs, name):
    a, b = pairs[name]
    # With this many rows the tiles are at their deepest, which is the hardest case.
    tall = np.resize(a, (2048, a.shape[1]))
    result = run_split(
        lambda a, b: mf.iterate(1, lambda x: x @ b, a), tall, b, method="128x80 tiles, a loop"
    )
    assert_within_bound(a, b, result[: len(a)])


@pytest.mark.gpu
@pytest.mark.parametrize("name", PAIRS)
def test_every_pair_meets_the_bound_in_a_thin_product(pairs, name):
    a, b = pairs[name]
    b = np.ascontiguousarray(b[:, 270:330])
    tall = np.tile(a, (10, 1))
    assert_within_bound(a, b, run_split(mf.matmul, tall, b, method="split bf16")[:600])


def run_balanced(a, b):
    """Repeats the lines until the product is large enough."""
    tall, wide = np.tile(a, (14, 1)), np.tile(b, (1, 14))
    return run_split(mf.matmul, tall, wide, method="balance", part=np.s_[:600, :600])


@pytest.mark.gpu
@pytest.mark.parametrize("name", PAIRS)
def test_every_pair_meets_the_bound_when_it_is_balanced(pairs, name):
    a, b = pairs[name]
    assert_within_bound(a, b, run_balanced(a, b))


@pytest.mark.gpu
def test_features_in_different_units_stay_in_halves():
    """Halves round alike whatever the units, and thirds would round otherwise."""
    a, b = normal(600, 600), normal(600, 600, seed=1)
    units = np.float32(2) ** np.linspace(-30, 30, 600).round().astype(np.float32)
    assert np.mean(run_balanced(a * units, b / units[:, None]) == run_balanced(a, b)) > 0.99


@pytest.mark.gpu
def test_a_tile_that_is_done_again_is_stored_once():
    a, b, c = normal(1500, 600), normal(600, 1500, seed=1), normal(1500, 1500, seed=2)
    a[::50, 7], b[7] = 2.0**40, 0  # some warps of each tile are in doubt

    def accumulate(c, a, b):
        c += a @ b
        return c

    np.testing.assert_allclose(run_split(accumulate, c, a, b), c + exact_product(a, b), atol=1e-4)


@pytest.mark.gpu
def test_thirds_that_overflow_and_then_cancel():
    a, b = normal(4000, 256), normal(256, 64, seed=1)
    a[:, 0], a[:, 16], b[0], b[16] = 2.0**42, -(2.0**40.75), 2.0**42, 2.0**40.75
    assert_within_bound(a, b, run_split(mf.matmul, a, b, method="split bf16"))


@pytest.mark.gpu
def test_a_share_may_exceed_the_range_that_the_running_sum_keeps():
    a, b = np.zeros((1024, 1024), np.float32), np.ones((1024, 64), np.float32)
    a[:, [0, 512, 513]] = -3e38, 3e38, 3e38
    assert_within_bound(a, b, run_split(mf.matmul, a, b, method="shares"))


THIN = [(8001, 1027, 45), (48, 2100, 1500), (3000, 640, 80), (95, 900, 6050), (120, 20001, 60)]


@pytest.mark.gpu
@pytest.mark.parametrize(("m", "k", "n"), [*THIN, (1500, 28, 1100)])
@pytest.mark.parametrize("order", "CF")
def test_thin_products(m, k, n, order):
    a, b = np.array(normal(m, k), order=order), np.array(normal(k, n, seed=1), order=order)
    a[m - 1, k - 1] = np.inf
    assert_within_bound(a, b, run_split(mf.matmul, a, b, method="split bf16"))


@pytest.mark.gpu
def test_a_thin_product_keeps_the_roundings_of_fused_code():
    a, c, b = normal(2, 2000, 500), abs(normal(2000, 500, seed=1)), normal(2, 500, 64, seed=2)
    product = run_split(mf.matmul, a / c, abs(b), method="split bf16")
    fused = run_split(lambda a, b, c: (a / c) @ abs(b) * 3 + b[0, 0], a, b, c, method="split bf16")
    np.testing.assert_array_equal(fused, product * 3 + b[0, 0])


@pytest.mark.gpu
@pytest.mark.parametrize("n", [100, 128])
def test_a_thin_symmetric_product_is_exactly_symmetric(n):
    a = normal(20_000, n)
    result = run_split(lambda a: a.T @ a, a, method="symmetric: split bf16")
    np.testing.assert_array_equal(result, result.T)
    assert_within_bound(a.T, a, result)


@pytest.mark.gpu
def test_zeros_of_a_thin_triangle_add_no_term():
    a, b = normal(1500, 1400), normal(1400, 50, seed=1)
    expected = exact_product(np.tril(a), b)
    b[700, 33] = np.inf
    expected[700:, 33] = a[700:, 700] * np.inf
    result = run_split(lambda a, b: mf.tril(a) @ b, a, b, method="triangular: split bf16")
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1023, 257, 1025), (385, 2053, 1999), (3001, 97, 1531), (2048, 127, 2048), (701, 4099, 767)],
)
def test_odd_sizes(m, k, n):
    a, b = normal(m, k), normal(k, n, seed=1)
    assert_within_bound(a, b, run_split(mf.matmul, a, b))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "view",
    [lambda x: x[:700, :700].T, lambda x: x[699::-1, 699::-1], lambda x: x[1::2, 1:701]],
    ids=["transposed", "reversed", "misaligned"],
)
def test_layouts(view):
    a, b = view(normal(1400, 704)), view(normal(1400, 704, seed=1))
    a[3, 5] = np.inf
    assert_within_bound(a, b, run_split(mf.matmul, a, b))


@pytest.mark.gpu
def test_fused_code_on_both_sides_keeps_its_roundings():
    a, b, bias = normal(700, 515), normal(515, 902, seed=1), normal(902, seed=2)
    product = run_split(mf.matmul, a * a + 1, abs(b))
    fused = run_split(lambda a, b, bias: ((a * a + 1) @ abs(b) * 3 + bias).T, a, b, bias)
    np.testing.assert_array_equal(fused, (product * 3 + bias).T)


@pytest.mark.gpu
@pytest.mark.parametrize("left_batch", [(2, 3), (2, 1), ()])
def test_batches(left_batch):
    a, b = normal(*left_batch, 300, 260), normal(2, 3, 260, 390, seed=1)
    b[1, 2, 7, 9] = np.nan
    result = run_split(mf.matmul, a, b)
    for at in np.ndindex(2, 3):
        assert_within_bound(np.broadcast_to(a, (2, 3, 300, 260))[at], b[at], result[at])


@pytest.mark.gpu
@pytest.mark.parametrize("n", [767, 2100])
def test_symmetric_products_are_exactly_symmetric(n):
    a = normal(500, n)
    a[:, 100] *= 2.0**70  # its square overflows
    result = run_split(lambda a: a.T @ a, a, method="symmetric: split fp16")
    np.testing.assert_array_equal(result, result.T)
    assert_within_bound(a.T, a, result)


@pytest.mark.gpu
@pytest.mark.parametrize("offset", [-300, 0, 70])
def test_zeros_of_a_triangle_add_no_term(offset):
    a, b = normal(900, 800), normal(800, 700, seed=1)
    lower = np.tril(a, offset)
    expected = exact_product(lower, b)
    a[~np.tri(900, 800, offset, dtype=bool)] = np.nan
    b[400, 33] = np.inf
    reached = lower[:, 400] != 0
    expected[reached, 33] = lower[reached, 400] * np.inf

    method = "triangular: split fp16"
    left = run_split(lambda a, b: mf.tril(a, offset) @ b, a, b, method=method)
    right = run_split(lambda a, b: b.T @ mf.triu(a.T, -offset), a, b, method=method)
    np.testing.assert_allclose(left, expected, atol=1e-4)
    np.testing.assert_allclose(right.T, expected, atol=1e-4)


LOOPS = {
    "bias": lambda xp, x, w, u: xp.tanh(x @ w + u[0]),
    "residual": lambda xp, x, w, u: x + 0.5 * (xp.maximum(x, 0) @ w) - u,
    "transposed": lambda xp, x, w, u: xp.tanh(w @ x.T + u.T).T,
}


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "m", "n"),
    [
        ("bias", 900, 1100),
        ("bias", 333, 517),
        ("bias", 16000, 64),
        ("residual", 1000, 1000),
        ("transposed", 700, 1001),
    ],
)
@pytest.mark.parametrize("steps", [1, 4])
def test_loops_in_one_kernel(name, m, n, steps):
    x, w, inputs = normal(m, n), normal(n, n, seed=1) / 50, normal(steps, m, n, seed=2)
    step = LOOPS[name]
    result = run_split(
        lambda x, w, inputs: mf.iterate(steps, lambda x, u: step(mf, x, w, u), x, over=inputs),
        *(x, w, inputs),
        method="in one kernel",
    )
    expected = x.astype(np.float64)
    for u in inputs:
        expected = step(np, expected, w, u)
    np.testing.assert_allclose(result, expected, atol=2e-5)


@pytest.mark.gpu
def test_a_loop_repairs_its_later_steps_and_gives_the_same_bits_each_call():
    x, w = abs(normal(500, 600)), abs(normal(600, 600, seed=1))
    x[::7] *= 1e32  # these rows overflow at the third step
    results = [run_split(lambda x, w: mf.iterate(4, lambda x: x @ w, x), x, w) for _ in range(3)]
    with np.errstate(over="ignore"):
        expected = (x @ np.linalg.matrix_power(w.astype(np.float64), 4)).astype(np.float32)
    np.testing.assert_allclose(results[0], expected, rtol=2e-6)
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.gpu
@pytest.mark.parametrize(("m", "n"), [(500, 600), (333, 517), (1000, 1000), (2048, 600)])
@pytest.mark.parametrize("weights", ["positive", "signed", "zeros", "tiny", "infinite"])
def test_rows_of_a_loop_that_hold_inf_or_nan(m, n, weights):
    x, w = abs(normal(m, n)), abs(normal(n, n, seed=1)) / n
    x[1::16, 5] = np.inf
    x[2::16, -1] = -np.inf
    x[3::16, 70] = np.nan
    x[4::16, [5, 6]] = np.inf, -np.inf  # in one block of terms, and in two
    x[5::16, [5, 300]] = np.inf, -np.inf
    x[6::16, [5, 300]] = np.inf, np.nan
    x[7::16, :200], x[7::16, 400] = -3e38, np.inf  # its finite terms overflow the other way
    x[8::16] = np.inf
    x[m // 2 :: 2] = x[0]
    if weights == "signed":
        w[:, ::3] *= -1
    w[5, ::7] = {"zeros": 0, "tiny": 2.0**-149, "infinite": np.inf}.get(weights, w[5, ::7])
    w[:200, 9] = 1

    before = x
    for steps in (1, 2, 3):
        loop = lambda x, w, steps=steps: mf.iterate(steps, lambda x: x @ w, x)
        result = run_split(loop, x, w, method="in one kernel")
        assert_within_bound(before, w, result)
        before = result


def test_the_main_job_is_a_pack_and_one_kernel_whatever_its_count():
    square = spec(1000, 1000)
    plans = [
        mf.process_matrices.explain(square, square, square, n, target="sm_90") for n in (1, 2, 999)
    ]
    for plan in plans:
        assert [step.kind for step in plan.steps] == ["pack", "matmul"]
        assert [step.sources for step in plan.steps] == [step.sources for step in plans[0].steps]
        assert plan.workspace_bytes == plans[0].workspace_bytes


def test_a_fixed_operand_is_packed_once_when_each_step_is_a_launch():
    square = spec(3000, 3000)
    plan = mf.process_matrices.explain(square, square, square, 10, target="sm_90")
    assert [(step.kind, step.repeats) for step in plan.steps if step.kind != "map"] == [
        ("pack", 1),
        ("pack", 10),
        ("matmul", 10),
    ]


@pytest.mark.parametrize("side", [32, 50, 64, 96])
def test_a_thin_product_is_one_kernel_with_the_code_around_it(side):
    fused = mf.fuse(lambda a, b, c: mf.tanh((a / c) @ b + 1))
    for m, k, n in [(100_000, 1000, side), (side, 1000, 100_000)]:
        plan = fused.explain(spec(m, k), spec(k, n), spec(m, k), target="sm_90")
        assert ["split bf16" in step.detail for step in plan.steps] == [True]
        assert plan.workspace_bytes == 0


def test_a_shallow_product_with_odd_rows_is_left_to_cublas():
    product = mf.fuse(lambda a, b: a @ b)
    for n, method in [(4096, "split"), (4097, "cuBLAS")]:
        assert method in methods(product, spec(4096, 48), spec(48, n), target="sm_90")[-1]


def test_plain_precision_never_splits():
    plain = mf.fuse(lambda a, b: mf.iterate(3, lambda x: x @ b, a) @ b, precision="plain")
    details = methods(plain, spec(1000, 1000), spec(1000, 1000), target="sm_90")
    assert details
    assert not any("split" in detail for detail in details)


@pytest.mark.parametrize(
    ("fn", "shapes"),
    [
        (lambda a, b, c: mf.process_matrices(a, b, c, 9), [(1000, 1000)] * 3),
        (
            lambda x, w: mf.iterate(9, lambda x: mf.tanh(x @ w + w[0]), x),
            [(900, 1101), (1101, 1101)],
        ),
        (
            lambda x, w: mf.iterate(9, lambda x: x + abs(x) @ w - w[0], x),
            [(900, 1100), (1100, 1100)],
        ),
        (lambda x, w: mf.iterate(9, lambda x: x + abs(x) @ w - w, x), [(1000, 1000)] * 2),
        (lambda a, b: a @ b + a, [(4096, 4096)] * 2),
        (lambda a, b: a @ b, [(2560, 1000), (1000, 960)]),
        (lambda a: a.T @ a, [(4096, 4096)]),
        (lambda a, b: mf.tril(a) @ b, [(4096, 4096)] * 2),
        (lambda a, b: abs(a) @ b + 1, [(64, 4096), (4096, 4096)]),
    ],
)
def test_kernels_compile_cleanly(fn, shapes):
    fused, specs = mf.fuse(fn), [spec(*shape) for shape in shapes]
    assert any("split" in detail for detail in methods(fused, *specs, target="sm_90"))
    assert_compiles_cleanly(fused.explain(*specs, target="sm_90"))
