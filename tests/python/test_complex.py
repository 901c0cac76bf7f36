"""complex64 and complex128, against NumPy."""

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import assert_plan_does_not_grow, counting, mixed, same, scenario, whole
from support import assert_compiles_cleanly, assert_equals_numpy, without_portable

each_type = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])

UNARY = """abs sign rint negative conj isnan isinf isfinite logical_not sqrt exp exp2 log log2
log10 sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh angle""".split()
BINARY = "add subtract divide maximum minimum equal not_equal less greater_equal logical_or".split()


def gaussian(*shape, dtype=np.complex128):
    """Small whole parts, whose sums and products are exact."""
    parts = mixed(2, *shape)
    return (parts[0] + 1j * parts[1]).astype(dtype)


def grid(sizes, dtype):
    parts = np.array([*sizes, *(-size for size in sizes), np.nan], np.finfo(dtype).dtype)
    return np.stack(np.meshgrid(parts, parts), -1).view(dtype).ravel()


def awkward(dtype):
    info = np.finfo(dtype)
    edge = np.log(info.max) + 0.2
    tiny = [0.0, info.smallest_subnormal, info.tiny, info.eps**2, 1e-3]
    return grid([*tiny, 0.5, 1 - info.eps, 1, 1.5, 3, 25, edge, 1e10, info.max / 2, np.inf], dtype)


def assert_close(found, wanted, given, ulps):
    """Each part to within so many units of the larger, with the same infinities, NaN and zeros."""
    assert found.dtype == wanted.dtype
    if wanted.dtype == bool:
        return np.testing.assert_array_equal(found, wanted)
    info = np.finfo(wanted.dtype)
    x, y = (np.stack([z.real, z.imag]) for z in (found, wanted))
    size = np.max(abs(y), axis=0, where=np.isfinite(y), initial=0)
    with np.errstate(all="ignore"):
        is_near = abs(x - y) <= ulps * np.maximum(info.eps * size, info.smallest_subnormal)
    is_right = (x == y) | is_near | (np.isnan(x) & np.isnan(y))
    # C leaves some signs open where a part of the operand is not finite.
    is_right &= (np.signbit(x) == np.signbit(y)) | (x != 0) | (y != 0) | ~np.isfinite(given)
    is_right |= (abs(x) == abs(y)) & np.isnan(y[::-1])
    wrong = ~is_right.all(axis=0)
    assert not wrong.any(), np.stack([given, found, wanted], -1)[wrong][:8]


@without_portable
@each_type
@pytest.mark.parametrize("name", UNARY)
def test_functions_at_awkward_values(backend, dtype, name):
    z, function = awkward(dtype), getattr(np, name)
    found = backend.numpy(mf.fuse(lambda z: function(z), whole=True)(backend.array(z)))
    with np.errstate(all="ignore"):
        assert_close(found, function(z), z, ulps=4)


@without_portable
@each_type
def test_functions_of_two(backend, dtype):
    values = grid([0.0, 1, 3, np.finfo(dtype).max / 4, np.inf], dtype)
    z, w = (both.ravel() for both in np.meshgrid(values, values))
    functions = [getattr(np, name) for name in BINARY]
    f = lambda z, w: tuple([function(z, w) for function in functions])
    found = backend.numpy(mf.fuse(f, whole=True)(backend.array(z), backend.array(w)))
    with np.errstate(all="ignore"):
        for result, wanted in zip(found, f(z, w), strict=True):
            assert_close(result, wanted, z + w, ulps=1)


@without_portable
@each_type
def test_powers(backend, dtype):
    def f(z, w):
        return z**w, z**2, z**3, z**-2, z**0, z**0.5, z**1.5, z**37, 2**z, np.expm1(z), np.log1p(z)

    z, w = (x.ravel() for x in np.meshgrid(gaussian(40) / 4, [0, 1, 2, -3, 7, 0.5, 1 + 1j, -1j]))
    z, w = np.append(z, [0] * 3).astype(dtype), np.append(w, [0, 2, -1]).astype(dtype)
    found = backend.numpy(mf.fuse(f, whole=True)(backend.array(z), backend.array(w)))
    with np.errstate(all="ignore"):
        for result, wanted in zip(found, f(z, w), strict=True):
            np.testing.assert_allclose(result, wanted, 32 * np.finfo(dtype).eps, strict=True)


@without_portable
@each_type
def test_products_reductions_and_scans(backend, dtype):
    def f(xp, a, b, x):
        products = a @ b, a.conj().T @ a, x @ b, a @ x.T, xp.tril(a) @ b[:, 0], xp.vecdot(a, a)
        extremes = a.max(0), a.min(), a.argmax(1), a.argmin(), xp.any(a), xp.sum(a, axis=0)
        return *products, *extremes, xp.prod(a[:2, :2]), xp.cumsum(a, 1), xp.cumprod(a[:3], 0)

    a, b = gaussian(5, 40, dtype=dtype), gaussian(40, 3, dtype=dtype)
    assert_equals_numpy(backend, f, a, b, mixed(2, 40, dtype="float32"))


@whole(gaussian(8, 4), tolerance=1e-15)
def test_statistics_take_the_modulus(z):
    return z.mean(0), z.var(), z.std(axis=1, ddof=1), np.linalg.norm(z), np.vdot(z, z)


@whole(np.array([1, 5 + 1j, complex(2, np.nan), np.nan, 5 + 2j]))
def test_the_first_nan_is_the_extreme(z):
    return z.max().real, z.argmax(), z.argmin(), z[[0, 4, 1, 4]].argmax()


@whole(gaussian(6, 4), gaussian(6, 4, dtype=np.complex64), counting(4), np.array([4, 0, 4]))
def test_parts_are_views(z, w, x, rows):
    before = z.real * x
    z *= 2j
    z.real[::2] += x
    z.imag[rows] = 7
    z.T.imag[1] = z.real[:, 2]
    w.real = x
    part = w[1:].imag
    part[part > 0] = 0.5
    fresh = z + 1
    np.real(fresh)[0] = 0
    return before, z.imag, part, np.imag(w)[0], fresh, fresh.real, z.real.ravel()


@whole(gaussian(4), counting(4), gpu=False)
def test_parts_that_are_not_views_in_numpy(z, x):
    z *= 2j
    return x.imag, z[2].imag


@whole(gaussian(1500, 2), np.array([4, 0, 4]), gaussian(*[2] * 6))
def test_updates_and_views(z, rows, deep):
    z[rows] = z[rows + 1] * 1j
    z[7::300, 1] -= 1 + 2j
    joined = np.concatenate([z[:3], np.zeros((1, 2), complex), z.real[:2]])
    return np.roll(joined, 1), np.where(z.real > 0, z, 1j), z.astype(bool), deep.T * 2


def test_an_update_in_place_touches_only_its_elements():
    def poke(z, rows):
        z[rows] = 1j

    specs = mf.ArraySpec((1 << 20,), "complex128"), mf.ArraySpec((4,), "int64")
    assert sum(step.bytes for step in mf.fuse(poke).explain(*specs, target="cpu").steps) < 4096


def mandelbrot(c, steps):
    z, counts, path = np.zeros_like(c), np.zeros(c.shape, int), np.zeros(steps, c.dtype)
    for step in range(steps):
        inside = abs(z) < 2
        z = np.where(inside, z * z + c, z)
        counts += inside
        path[step] = z[3] * (1j * step)
    return z, counts, path


test_loops = whole(gaussian(30) / 8, 12, tolerance=1e-13)(mandelbrot)


@without_portable
def test_loops_stay_rolled(backend):
    assert_plan_does_not_grow(backend, mandelbrot, (gaussian(30), 20), (gaussian(30), 200), False)


@without_portable
def test_our_own_loops_and_scans(backend):
    def f(a, b):
        step = lambda state, x: (state[0] + 1, state[1] * x[0] + x[1])
        _, last = mf.iterate(5, step, (0, 0j), over=(a, b))
        rule = lambda x, y: (x[0] * y[0], x[1] * y[0] + y[1])
        return (
            last,
            mf.scan(rule, (a, b), (1, 0))[1][-1],
            mf.stencil(lambda u: u[1] - u[-1], a, boundary="pad")[2],
        )

    a, b, wanted = gaussian(5), gaussian(6)[1:], 0
    for x, y in zip(a, b, strict=True):
        wanted = wanted * x + y
    found = backend.numpy(mf.fuse(f)(backend.array(a), backend.array(b)))
    assert found == (wanted, wanted, a[3] - a[1])


@scenario
def test_python_and_numpy_numbers(fuse, xp):
    f = fuse(lambda x, c: (x * c, xp.angle(x[:1] * 0 + c), xp.signbit(xp.full(1, c).imag)))
    for c in (2j, complex(4, 0.0), complex(4, -0.0), np.complex64(1j), np.complex128(-3)):
        yield f(xp.arange(3, dtype="float32"), c)[::2]
        yield f(xp.arange(3), c)[::2]


@without_portable
def test_any_layout(backend):
    z = np.zeros(16 * 6 + 4, np.uint8)[4:].view(np.complex128).reshape(2, 3)
    z[...] = gaussian(2, 3)
    assert_equals_numpy(backend, lambda xp, z, w: z * w.T, z, gaussian(3, 4)[::-1, ::2])
    out = backend.array(np.zeros((3, 2), complex))
    mf.conj(backend.array(z), out=out.T)
    np.testing.assert_array_equal(backend.numpy(out), z.conj().T)


SHUFFLED = np.random.default_rng(0).permutation(grid([0.0, 1, 2, np.inf], np.complex64))


@whole(SHUFFLED, gpu=False)
def test_sorts_and_searches_have_numpys_order(z):
    ordered, square = np.sort(z, kind="stable"), z.reshape(9, 9)
    return (
        (ordered, np.argsort(square, axis=0, kind="stable"), np.isin(z, z[:20])),
        (np.searchsorted(ordered, z), np.searchsorted(ordered, z.real, side="right")),
        (np.nanmax(square, 0), np.nanmin(square, 1), np.nanargmax(square, 1), np.nanargmin(z)),
    )


@without_portable
def test_sorts_on_every_device(backend):
    z = backend.array(SHUFFLED)
    assert (backend.numpy(mf.argsort(z)) == np.argsort(SHUFFLED, kind="stable")).all()
    assert backend.numpy(mf.sort(z)).tobytes() == np.sort(SHUFFLED, kind="stable").tobytes()


@whole(gaussian(4, 6), counting(6), gpu=False, tolerance=1e-13)
def test_statistics(z, x):
    holed = np.where(x == x[2], np.nan, z)
    return (
        (np.median(z, 1), np.nanmedian(holed, 1), np.nanvar(holed, 1), np.nanstd(holed, ddof=1)),
        (np.corrcoef(z), np.interp(x * 1.3 - 1, x, z[0], left=2j), np.linalg.cond(z)),
    )


@pytest.mark.filterwarnings("ignore:Casting complex")
@same(gaussian(4, 4), counting(4), gpu=False, tolerance=1e-13)
def test_what_a_plan_lacks_goes_to_numpy(z, x):
    x[:2] = z[0, :2]
    return z.astype(float), np.sort_complex(z), np.linalg.solve(z, x), z.view(float)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: mf.floor(z), "floor: is not defined for complex numbers"),
        (lambda z: mf.astype(z, "float64"), "the imaginary part would be lost"),
        (lambda z: mf.bitwise_and(z, z), "needs integers"),
        (lambda z: mf.sweep(lambda a, b, c: a + c, z), "sweep: needs real numbers"),
        (lambda z: mf.quantile(z, 0.5), "needs real numbers"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(TypeError, match=message):
        call(gaussian(4))


@without_portable
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_a_matrix_is_read_once_for_a_vector(backend, layout):
    a, v = layout(gaussian(70, 70)), gaussian(70)
    assert_equals_numpy(backend, lambda xp, a, v: (a @ v, v @ a, a[:2].T.T @ a, a @ v.real), a, v)
    for f in (lambda a, v: a @ v, lambda a, v: v @ a):
        assert [step.kind for step in mf.fuse(f).explain(a, v).steps].count("matmul") == 1


def test_element_wise_code_is_one_kernel():
    z = mf.ArraySpec((1 << 20,), "complex64")
    f = mf.fuse(lambda z, w: z * w.conj() + 1j)
    assert len(f.explain(z, z, target="cpu").steps) == 1
    plan = f.explain(z, z, target="sm_90")
    assert len(plan.steps) == 1
    assert_compiles_cleanly(plan)


@each_type
@pytest.mark.parametrize("decimals", [1, -1])
def test_each_part_is_rounded_alone(backend, dtype, decimals):
    z = grid([0.0, 2.75, 38.5, np.inf], dtype)
    result = backend.numpy(mf.fuse(np.round, whole=True)(backend.array(z), decimals))
    np.testing.assert_array_equal(result.view(z.real.dtype), z.round(decimals).view(z.real.dtype))


def with_one_flaw(length):
    """Rows that each have one number that is not finite, of each kind and in each place."""
    flaws = [x for x in grid([0, 1, np.inf], np.complex128) if not np.isfinite(x)]
    rows = np.tile(np.resize([1 + 2j, 2, -1j, 3 - 1j, 1], length), (len(flaws), length, 1))
    rows[:, range(length), range(length)] = np.array(flaws)[:, None]
    return rows.reshape(-1, length)


@without_portable
@pytest.mark.parametrize("length", [1, 2, 10])
def test_inf_and_nan_land_where_the_written_order_puts_them(backend, length):
    def totals(xp, z):
        running = xp.cumulative_prod(z, axis=1), xp.cumulative_prod(z, axis=1, include_initial=True)
        both = xp.prod(z.reshape(len(z), -1, min(length, 2)), axis=(1, 2))
        results = xp.prod(z, axis=1), both, *running, xp.sum(z, axis=1), xp.mean(z, axis=1) * 0
        return tuple(part for x in results for part in (x.real, x.imag))

    assert_equals_numpy(backend, totals, with_one_flaw(length))


def test_a_real_factor_of_a_matrix_product_has_imaginary_zeros():
    z, w = with_one_flaw(6), np.arange(1.0, 37).reshape(6, 6)
    for product in mf.fuse(lambda z, w: (z @ w, w @ z.T))(z, w):
        assert not (np.isfinite(product.real) | np.isfinite(product.imag)).any()


@pytest.mark.parametrize("name", ["cholesky", "inv", "det", "slogdet", "eigvalsh", "svdvals"])
def test_derivatives_of_factorisations(name):
    def loss(a):
        y = getattr(mf.linalg, name)(a)
        y = y[0] + y[1] if name == "slogdet" else y
        return mf.sum(mf.real(y * y * (1 + 2j)))

    parts = np.random.default_rng(0).normal(size=(4, 3, 3))
    a, step = parts[0] + 1j * parts[1] + 6 * np.eye(3), (parts[2] + 1j * parts[3]) * 1e-6
    slope = (mf.fuse(loss)(a + step) - mf.fuse(loss)(a - step)) / 2
    np.testing.assert_allclose(np.sum(mf.grad(loss)(a) * step).real, slope, 1e-6)
