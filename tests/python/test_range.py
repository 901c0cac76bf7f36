"""A cheaper order loses nothing that the written order keeps finite and normal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import assert_compiles_cleanly, without_portable

floats = pytest.mark.parametrize("dtype", ["float32", "float64"])
both_ways = pytest.mark.parametrize("sign", [1, -1], ids=["overflow", "underflow"])
N = 64


def far(dtype, sign=1):
    """A number in range whose square is not."""
    return np.dtype(dtype).type((1e30 if dtype == "float32" else 1e250) ** sign)


def positive(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [rng.uniform(0.5, 1.5, shape).astype(dtype) for shape in shapes]


def assert_as_written(backend, fn, *arrays, written=None):
    with np.errstate(over="raise", under="raise", invalid="raise"):
        expected = (written or fn)(*arrays)
    result = backend.numpy(mf.fuse(fn)(*map(backend.array, arrays)))
    assert_allclose(result, expected, rtol=100 * np.finfo(expected.dtype).eps)


def assert_is_reordered(fn, *arrays):
    assert any("reordered" in note for note in mf.fuse(fn).explain(*arrays, target="cpu").notes)


# Chains


def chain(a, b, c):
    return a @ b @ c


@floats
@both_ways
def test_a_chain_whose_cheap_product_leaves_the_range(backend, dtype, sign):
    a, b, c = positive(dtype, (N, N), (N, N), (N, 1))
    s = far(dtype, sign)
    assert_as_written(backend, chain, a / s, b * s, c * s)


# name: (function, shapes). The first factor is made small, and the other two large.
CHAINS = {
    "vector": (chain, [(N, N), (N, N), (N,)]),
    "row": (lambda a, b, c: c @ (b @ a), [(301, 257), (203, 301), (3, 203)]),
    "tiles": (chain, [(301, 200), (200, 257), (257, 70)]),
    "deep": (chain, [(9, 9), (9, 20000), (20000, 2)]),
    "shares": (chain, [(700, 2500), (2500, 3000), (3000, 40)]),
    "shares, turned": (chain, [(1500, 16), (16, 3000), (3000, 2001)]),
    "batch": (chain, [(50, 3, 40, 4), (50, 1, 4, 4), (4, 1)]),
    "fixed factors": (chain, [(5, N, N), (N, N), (N, N)]),
    "transposed": (lambda a, b, c: c.T @ (b.T @ a.T), [(N, N), (N, N), (N, 3)]),
    "large result": (lambda a, b, c: 2 * (c.T @ (b.T @ a.T)) + 1, [(300, 3), (3, 100), (100, 400)]),
    "low rank": (chain, [(300, 3), (3, 100), (100, 400)]),
    "epilogue": (lambda a, b, c: np.log(a @ b @ c) ** 2, [(N, N), (N, N), (N, 2)]),
    "triangles": (lambda a, b, c: a @ np.tril(b) @ np.tril(c), [(5, N, N), (N, N), (N, N)]),
    "diagonal inside": (lambda a, b, c: a @ np.diag(b) @ c, [(N, N), (N,), (N, 2)]),
    "diagonal first": (lambda a, b, c: np.diag(a) @ b @ c, [(N,), (N, N), (N, 2)]),
    "diagonal off": (lambda a, b, c: np.diag(a, 2) @ b @ c, [(N - 2,), (N, N), (N, 2)]),
    "row read": (lambda a, b, c: (a @ b @ c)[:, 3], [(N, N), (N, N), (N, N)]),
    "shared": (lambda a, b, c: a @ b @ c + (a @ b).T @ c, [(N, N), (N, N), (N,)]),
}


@without_portable
@pytest.mark.parametrize(("dtype", "sign"), [("float32", 1), ("float32", -1), ("float64", 1)])
@pytest.mark.parametrize("name", CHAINS)
def test_every_kind_of_chain(backend, name, dtype, sign):
    fn, shapes = CHAINS[name]
    a, b, c = positive(dtype, *shapes)
    s = far(dtype, sign)
    assert_is_reordered(fn, a, b, c)
    assert_as_written(backend, fn, a, b, c)
    assert_as_written(backend, fn, a / s, b * s, c * s)


@without_portable
@floats
@both_ways
@pytest.mark.parametrize(
    "fn",
    [
        lambda a, b, c, s: (a @ b / s) @ (c * s),
        lambda a, b, c, s: (-(a @ b) * s) @ (c / s),
        lambda a, b, c, s: (a @ (b / s) * s * s) @ (c / s),
    ],
)
def test_scalar_factors_that_move(backend, fn, dtype, sign):
    a, b, c = positive(dtype, (N, N), (N, N), (N,))
    s = np.array(far(dtype, sign))
    assert_is_reordered(fn, a, b, c, s)
    assert_as_written(backend, fn, a, b, c, s)
    assert_as_written(backend, lambda a, b, c, s: (a @ b / s) @ c, a, b * s, c * s, s)


@pytest.mark.parametrize(("size", "constant"), [(1e20, 1e-6), (1e-22, 1e7)])
def test_a_constant_that_moves_out_of_a_symmetric_product(backend, size, constant):
    (a,) = positive("float32", (N, N))
    fn = eval(f"lambda a: ({constant} * a).T @ a")  # only a literal is a constant of the plan
    assert "symmetric" in str(mf.fuse(fn).explain(a, target="cpu"))
    assert_as_written(backend, fn, a * np.float32(size))


@without_portable
@floats
def test_lines_of_very_different_scale(backend, dtype):
    a, b, c = positive(dtype, (N, N), (N, N), (N, 4))
    powers = np.random.default_rng(1).uniform(-1, 1, N)
    inner = far(dtype) ** powers.astype(dtype)
    outer = far(dtype) ** np.array([-1, 0, 0.5, 1], dtype)
    assert_as_written(backend, chain, a / inner, b * inner[:, None], c * outer)


@without_portable
@floats
@pytest.mark.parametrize("columns", [1, 300])
def test_terms_that_cancel_as_written(backend, dtype, columns):
    s = far(dtype)
    a = np.tile(np.array([s, -s]), (400, 1))
    b, c = np.ones((2, 100), dtype), np.full((100, columns), s)
    assert_is_reordered(chain, a, b, c)
    assert_as_written(backend, chain, a, b, c)


@floats
def test_a_mode_that_grows_beyond_every_type_and_is_never_read(backend, dtype):
    def fn(a, step, v):
        for _ in range(12):
            a = a @ step
        return a @ v

    a = np.tile(np.array([1, 0], dtype), (N, 1))
    step = np.array([[1, 0], [0, far(dtype)]], dtype)
    assert_as_written(backend, fn, a, step, np.ones(2, dtype))


@without_portable
@pytest.mark.parametrize("special", [0, np.inf, np.nan])
@pytest.mark.parametrize("scale", [1, 1e30])
def test_zeros_and_non_finite_inputs_reach_only_their_own_results(backend, special, scale):
    a, b, c = positive("float32", (N, N), (N, N), (N, 4))
    a, b, c = a / np.float32(scale), b * np.float32(scale), c * np.float32(scale)
    a[3], c[:, 1] = special, special
    with np.errstate(invalid="ignore"):
        expected = a @ b @ c
    assert_allclose(backend.numpy(mf.fuse(chain)(*map(backend.array, (a, b, c)))), expected, 1e-5)


def test_a_call_in_range_after_one_out_of_it(backend):
    fn = mf.fuse(chain)
    a, b, c = positive("float32", (N, N), (N, N), (N, 1))
    s = far("float32")
    first = backend.numpy(fn(*map(backend.array, (a, b, c))))
    fn(*map(backend.array, (a / s, b * s, c * s)))
    assert_array_equal(backend.numpy(fn(*map(backend.array, (a, b, c)))), first)
    b[5, 5] = np.nan
    assert np.isnan(backend.numpy(fn(*map(backend.array, (a, b, c))))).all()


def repeated(step, count):
    def written(x, *fixed):
        for _ in range(count):
            x = step(x, *fixed)
        return x

    return (lambda x, *fixed: mf.iterate(count, lambda x: step(x, *fixed), x)), written


@floats
@pytest.mark.parametrize("sign", [1, -1, 0])
@pytest.mark.parametrize(
    "step",
    [
        lambda x, a, b, s: x @ a @ b / s / s,
        lambda x, a, b, s: (x @ a / x[0, 0] / s) @ b / s / s,
        lambda x, a, b, s: x @ ((a * (x[0, 0] * s) / s) @ (b / s)) / (x[0, 0] * s),
    ],
    ids=["fixed product", "changing scalar", "changing factor"],
)
def test_a_chain_in_a_loop(backend, step, dtype, sign):
    x, a, b = positive(dtype, (16, N), (N, N), (N, N))
    s = np.array(far(dtype, sign))
    fn, written = repeated(step, 10)
    assert_is_reordered(fn, x, a, b, s)
    assert_as_written(backend, fn, x / s, a * s / N, b * s / N, s, written=written)


# name: (what follows the chain, whether the loop can still be one kernel)
HIDING = {
    "tanh": (np.tanh, True),
    "clip": (lambda y: np.clip(y, -1, 1), True),
    "where": (lambda y: np.where(y > 0, y * 0 + 1, np.where(y == 0, y, 2)), True),
    "quotient": (lambda y: 1 / (1 + y * y) - 1, True),
    "sign": (lambda y: (y != 0).astype(y.dtype), True),
    "rolled": (lambda y: np.tanh(np.roll(y, 1, -1)), False),
}


@floats
@pytest.mark.parametrize("shape", [(N,), (32, N)])
@pytest.mark.parametrize("name", HIDING)
def test_an_overflow_in_a_loop_that_a_later_function_would_hide(backend, name, shape, dtype):
    after, is_one_kernel = HIDING[name]
    s = np.dtype(dtype).type(2.0 ** (100 if dtype == "float32" else 800))
    x = np.resize(np.repeat([s, -s], N // 2), shape)
    a, b = np.ones((N, N), dtype), np.full((N, N), s)
    fn, written = repeated(lambda x, a, b: after(np.where(x == x, x, 1) @ a @ b), 200)
    assert_is_reordered(fn, x, a, b)
    assert_as_written(backend, fn, x, a, b, written=written)
    if is_one_kernel:
        assert max(step.repeats for step in mf.fuse(fn).explain(x, a, b, target="sm_90").steps) == 1


def driven(x, a, b, s, inputs):
    return mf.iterate(len(inputs), lambda x, u: x @ a @ b / s / s + u, x, over=inputs)


@pytest.mark.parametrize("sign", [1, -1, 0])
def test_a_chain_in_a_loop_over_slices(backend, sign):
    def written(x, a, b, s, inputs):
        for u in inputs:
            x = x @ a @ b / s / s + u
        return x

    x, a, b, inputs = positive("float32", (16, N), (N, N), (N, N), (9, 16, N))
    s = np.array(far("float32", sign))
    assert_as_written(backend, driven, x / s, a * s / N, b * s / N, s, inputs / s, written=written)


@pytest.mark.gpu
def test_one_captured_graph_serves_data_in_range_and_out_of_it():
    import cupy as cp

    loop, written = repeated(lambda x, a, b, s: x @ a @ b / s / s, 10)
    fn = mf.fuse(loop)
    x, a, b = positive("float32", (16, N), (N, N), (N, N))
    arrays = [cp.zeros(shape, "float32") for shape in (x.shape, a.shape, b.shape, ())]
    with cp.cuda.Stream(non_blocking=True) as stream:
        out = fn(*arrays)
        stream.begin_capture()
        fn(*arrays, out=out)
        graph = stream.end_capture()
        for sign in (0, 1, 0, -1):
            s = np.array(far("float32", sign))
            values = x / s, a * s / N, b * s / N, s
            for array, value in zip(arrays, values, strict=True):
                array.set(value)
            graph.launch()
            assert_allclose(out.get(), written(*values), rtol=1e-5)
            assert_array_equal(out.get(), fn(*arrays).get())


@pytest.mark.gpu
def test_a_chain_on_host_arrays_that_go_through_in_chunks():
    x, a, b = positive("float32", (400_003, 32), (32, 32), (32, 32))
    s = far("float32")
    x, a, b = x / s, a * s, b * s
    fn = mf.fuse(chain, device="cuda")
    assert "in chunks" in str(fn.explain(x, a, b))
    assert_allclose(fn(x, a, b), x @ a @ b, rtol=1e-5)


def test_a_loop_around_a_reordered_chain_is_still_one_kernel():
    specs = map(mf.ArraySpec, [*[(128, 128)] * 3, (), (1000, 128, 128)])
    plan = mf.fuse(driven).explain(*specs, target="sm_90")
    assert max(step.repeats for step in plan.steps) == 1
    assert plan.flops < 1.1 * 1001 * 2 * 128**3


def test_mending_keeps_the_cheap_order_s_flops_and_workspace():
    n = 10**6
    plan = mf.fuse(chain).explain(*map(mf.ArraySpec, [(n, 4), (4, n), (n,)]), target="sm_90")
    assert plan.flops == pytest.approx(2 * (2 * 4 * n), rel=1e-3)
    assert plan.workspace_bytes < n


@pytest.mark.parametrize("fn", [chain, lambda a, b, c: c.T @ (b.T @ a.T)], ids=["column", "row"])
def test_products_with_a_vector_mend_themselves(fn):
    specs = map(mf.ArraySpec, [(3000, 3000), (3000, 3000), (3000, 1)])
    assert [step.kind for step in mf.fuse(fn).explain(*specs, target="sm_90").steps] == [
        "matmul"
    ] * 2


def test_a_shallow_product_mends_itself():
    specs = map(mf.ArraySpec, [(3000, 12), (12, 3000), (3000, 2000)])
    last = mf.fuse(chain).explain(*specs, target="sm_90").steps[-1]
    assert last.kind == "matmul" and "mended" in last.detail


@pytest.mark.parametrize("name", ["shares", "shares, turned"])
def test_mending_adds_the_shares_of_a_deep_product(name):
    fn, shapes = CHAINS[name]
    plan = mf.fuse(fn).explain(*map(mf.ArraySpec, shapes), target="sm_90")
    assert "shares" in plan.steps[0].detail
    assert [step.kind for step in plan.steps[:3]] == ["matmul", "mend", "matmul"]
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("low rank", "float32"), ("large result", "float32"), ("triangles", "float64")],
)
def test_mending_compiles(name, dtype, target):
    fn, shapes = CHAINS[name]
    plan = mf.fuse(fn).explain(*positive(dtype, *shapes), target=target)
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize(
    "fn",
    [
        lambda a, b, c: np.linalg.multi_dot([a, b, c]),
        lambda a, b, c: np.einsum("ij,jk,kl", a, b, c),
        lambda a, b, c: np.einsum("ij,kl->kl", a * 200, c) / 8,
    ],
)
def test_halves_are_not_rounded_between_steps_that_nobody_wrote(backend, fn):
    a, c = np.full((2, 2), 256, "float16"), np.full((2, 2), 2**-10, "float16")
    assert_as_written(backend, fn, a, a, c)


# Products of numbers


def swinging(dtype, length):
    """The running product stays in range, but that of every other element, or of two, does not."""
    s = far(dtype)
    (noise,) = positive(dtype, length)
    return np.resize(np.array([1 / s, s, s, 1 / s], dtype), length) * (1 + (noise - 1) / length)


# (shape, axis)
LAYOUTS = [
    ((2000,), 0),
    ((400_000,), 0),
    ((3000, 12), 1),
    ((50, 1001), 1),
    ((1001, 3), 0),
    ((2003, 70), 0),
    ((7, 40, 100), 1),
]


def along(values, shape, axis):
    lines = values.reshape([-1 if i == axis else 1 for i in range(len(shape))])
    return np.ascontiguousarray(np.broadcast_to(lines, shape))


@without_portable
@floats
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS)
@pytest.mark.parametrize("name", ["prod", "cumprod"])
def test_products_of_numbers(backend, name, shape, axis, dtype):
    fn = mf.fuse(lambda x: getattr(np, name)(x, axis))
    length = shape[axis]
    for values in swinging(dtype, length), np.arange(length, dtype=dtype):
        x = along(values, shape, axis)
        with np.errstate(all="raise"):
            running = np.cumprod(x, axis)
        expected = running if name == "cumprod" else running.take(-1, axis)
        rtol = length * np.finfo(dtype).eps
        assert_allclose(backend.numpy(fn(backend.array(x))), expected, rtol=rtol)


def test_exponents_that_no_int_holds(backend):
    fn = mf.fuse(lambda x: (x.prod(), abs(x - 1).prod()))
    x = np.tile([2.0**1000, 2.0**-1000], 3 * 2**20)
    assert backend.numpy(fn(backend.array(x))) == (1, np.inf)


@without_portable
@floats
@pytest.mark.parametrize("name", ["prod", "cumprod"])
def test_special_factors(backend, name, dtype):
    info = np.finfo(dtype)
    values = [
        0,
        -0.0,
        -3,
        np.inf,
        -np.inf,
        np.nan,
        info.max,
        info.tiny,
        3 * info.smallest_subnormal,
    ]
    x = np.array([(a, b) for a in values for b in values], dtype)
    result = backend.numpy(mf.fuse(lambda x: getattr(np, name)(x, 1))(backend.array(x)))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x, 1)
    assert_array_equal(result, expected)
    assert_array_equal(np.signbit(result[expected == 0]), np.signbit(expected[expected == 0]))


def test_a_product_among_a_row_s_reductions(backend):
    x = along(swinging("float32", 512), (300, 512), 1)
    fn = lambda x: x / x.max(1, keepdims=True) + x.prod(1, keepdims=True)
    assert_allclose(backend.numpy(mf.fuse(fn)(backend.array(x))), fn(x), rtol=1e-4)


@floats
def test_products_of_numbers_compile(dtype):
    fn = mf.fuse(lambda x, y: (x.prod(), x.prod(0), y.prod(1), np.cumprod(x, 1), np.cumprod(y, 0)))
    specs = [mf.ArraySpec((3000, 4096), dtype), mf.ArraySpec((10**5, 12), dtype)]
    assert_compiles_cleanly(fn.explain(*specs, target="sm_90"))
