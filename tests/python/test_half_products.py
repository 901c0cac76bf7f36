"""Products of halves on a GPU, which cuBLAS takes without widening them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import Backend, assert_compiles_cleanly

N = 4096
each_half = pytest.mark.parametrize("half", ["float16", "bfloat16"])


def plan_of(function, *arrays, target="sm_90", **options):
    return mf.fuse(function, whole=True, **options).explain(*arrays, target=target)


def kinds(plan):
    return ["halves" if "of halves" in step.detail else step.kind for step in plan.steps]


def square(dtype, size=N):
    return mf.ArraySpec((size, size), dtype)


@each_half
def test_arguments_are_read_in_place_and_the_store_is_one_map(half):
    layer = lambda x, w, bias: mf.maximum(x @ w.T + bias, 0)
    plan = plan_of(layer, square(half), square(half), mf.ArraySpec((N,), half))
    assert kinds(plan) == ["halves", "map"]
    assert plan.workspace_bytes == 0


@each_half
def test_what_lies_between_two_products_is_stored_as_halves(half):
    plan = plan_of(lambda x, w, v: mf.maximum(x @ w, 0) @ v, *[square(half)] * 3)
    assert kinds(plan) == ["halves", "map", "halves"]
    assert plan.steps[1].bytes == (2 + 2) * N * N


@each_half
def test_a_bare_product_needs_no_map(half):
    plan = plan_of(lambda a, b: a @ b, square(half), square(half))
    assert (kinds(plan), plan.workspace_bytes) == (["halves"], 0)


def test_a_loop_packs_its_fixed_operand_once():
    def steps(x, w):
        return mf.iterate(5, lambda x: mf.tanh(x @ (w * 2)), x)

    plan = plan_of(steps, square("float16"), square("float16"))
    repeated = [
        kind for kind, step in zip(kinds(plan), plan.steps, strict=True) if step.repeats > 1
    ]
    assert repeated == ["map", "halves", "map"]


def test_odd_sizes_are_padded():
    plan = plan_of(lambda a, b: a @ b, square("float16", N - 1), square("float16", N - 1))
    assert kinds(plan) == ["map", "map", "halves", "map"]
    assert_compiles_cleanly(plan)


def wide(x):
    return mf.astype(x, "float32")


WIDENED = {
    "a float32 product": lambda a, b: wide(a) @ wide(b),
    "sums that are also a result": lambda a, b: (a @ b, wide(a) @ wide(b)),
    "an operand that is no half": lambda a, b: mf.astype((wide(a) / 3) @ wide(b), "float16"),
    "a constant that is no half": lambda a, b: mf.astype(
        mf.maximum(wide(a), 0.1) @ wide(b), "float16"
    ),
    "two kinds of half": lambda a, b: mf.astype(a @ mf.astype(b, "bfloat16"), "float16"),
    "a triangle": lambda a, b: mf.tril(a) @ b,
    "a vector": lambda a, b: a @ b[0],
    "a shallow one": lambda a, b: a[:, :32] @ b[:32] + 1,
}


@pytest.mark.parametrize("name", WIDENED)
def test_what_is_still_widened(name):
    assert "halves" not in kinds(plan_of(WIDENED[name], square("float16"), square("float16")))


def test_the_gpu_and_the_precision_must_allow_it():
    def is_taken(half, **options):
        return "halves" in kinds(plan_of(lambda a: a @ a, square(half), **options))

    assert is_taken("float16", target="sm_75")
    assert is_taken("bfloat16", target="sm_80")
    assert not is_taken("bfloat16", target="sm_75")
    assert not is_taken("float16", precision="plain")


LAYOUTS = {
    "rows": lambda a, b: a[:264, :520] @ b[:520, :512],
    "columns": lambda a, b: a[:520, :264].T @ b[:512, :520].T,
    "one of each": lambda a, b: a[:263] @ b[8:520].T,
    "odd sizes": lambda a, b: a[:931, :1097] @ b[:1097, :915],
    "misaligned": lambda a, b: a[:, 1:1193] @ b[8:, ::-1],
    "fused code": lambda a, b: (abs(a) @ (b[:, :997] * 2) + b[0, :997]).T,
    "gathered": lambda a, b: a[mf.arange(1001) * 7 % 1200, 3:] @ b[3:],
    "a batch": lambda a, b: a.reshape(3, 400, 1200) @ b.reshape(3, 1200, 400),
    "a shared matrix": lambda a, b: b[:400] @ a.reshape(3, 1200, 400),
    "symmetric": lambda a, b: a[:997] @ a[:997].T,
    "two layers": lambda a, b: mf.matmul(mf.clip(mf.matmul(a, b), -2, 2).T[8:], b),
}


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("half", "name"), [*(("float16", name) for name in LAYOUTS), ("bfloat16", "two layers")]
)
def test_any_layout(half, name):
    """The sums are whole numbers, so only their last rounding is inexact."""
    gpu, function = Backend("gpu"), LAYOUTS[name]
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 1200, 1200)).astype("float16")
    fused = mf.fuse(lambda a, b: wide(function(mf.astype(a, half), mf.astype(b, half))), whole=True)
    on_gpu = gpu.array(a), gpu.array(b)
    assert "halves" in kinds(fused.explain(*on_gpu))
    assert_array_equal(gpu.numpy(fused(*on_gpu)), mf.fuse(fused, device="cpu")(a, b), strict=True)


@pytest.mark.gpu
@each_half
def test_a_deep_sum_is_rounded_once(half):
    """cuBLAS cuts it into parts, which are too large for a half to hold exactly, and cancel."""
    gpu, rng = Backend("gpu"), np.random.default_rng(0)
    a, b = (rng.integers(0, 4, shape).astype("float16") for shape in [(128, 32768), (32768, 128)])
    b[16384:] *= -1
    fused = mf.fuse(
        lambda a, b: wide(mf.matmul(mf.astype(a, half), mf.astype(b, half))), whole=True
    )
    on_gpu = gpu.array(a), gpu.array(b)
    assert "halves" in kinds(fused.explain(*on_gpu))
    assert_array_equal(gpu.numpy(fused(*on_gpu)), mf.fuse(fused, device="cpu")(a, b), strict=True)
