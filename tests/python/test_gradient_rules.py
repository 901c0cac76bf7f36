"""The derivative of each kind of node."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import matfuse as mf
from matfuse._values.spellings import _ARITIES
from slopes import assert_has_slopes
from support import without_portable

pytestmark = without_portable
INF, NAN = np.inf, np.nan


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


def gradient(backend, function, *arrays):
    given = [backend.array(np.array(x, float)) for x in arrays]
    return backend.numpy(mf.grad(lambda *x: np.sum(function(*x)))(*given))


def test_every_function_of_floats(backend):
    x, y = np.array([0.21, 0.47, 0.83]), np.array([0.66, 0.13, 0.35])

    def takes_floats(name, arity):
        try:
            return getattr(mf, name)(*(x, y)[:arity]).dtype == x.dtype
        except TypeError:
            return False

    table = {k: n for k, n in _ARITIES.items() if takes_floats(k, n)}
    assert len(table) > 40

    def everything(x, y):
        operands = lambda name: (x + (name == "acosh"), y)[: table[name]]
        return np.stack([getattr(mf, name)(*operands(name)) for name in table])

    assert_has_slopes(backend, everything, x, y, order=2)


def compose(f, g):
    return f[0] * g[0], f[1] * g[0] + g[1]


def mobius(f, g):
    (a, b, c, d), (p, q, r, s) = f, g
    return a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s


def assigned(x, key, values):
    x = x.copy()
    x[key] = values
    return x


def combined(function, x, values):
    x = x.copy()
    function.at(x, [3, 0, 3, 3], values)
    return x


def positive(a):
    return a @ a.mT + 3 * np.eye(a.shape[-1])


def squares(parts):
    """They do not depend on the signs that a factorisation chooses."""
    return np.concatenate([(part * part.conj()).real.reshape(-1) for part in parts])


CASES = {
    "strided": (lambda x: x[1::3, ::-2], (7, 5)),
    "a few of many": (lambda x: x[3, 5:9] * x[7, 4] + x[:4, 5], (40, 40)),
    "diagonal": (lambda x: np.diagonal(x, 1, 0, 2), (3, 2, 5)),
    "split and turned": (lambda x: x.reshape(3, 2, 4).transpose(1, 2, 0), (3, 8)),
    "windows": (lambda x: sliding_window_view(x, (2, 3)), (4, 6)),
    "long windows": (lambda x: sliding_window_view(x, 130), (300,)),
    "joined views": (lambda x: np.concatenate([x.reshape(2, 3), x[::-1].reshape(2, 3)], 1), (6,)),
    "a view in two joins": (
        lambda x: (lambda v: np.hstack([v, v[:, :1]]) * np.hstack([v, v[:, 1:2]]))(x.reshape(2, 3)),
        (6,),
    ),
    "padding's value": (lambda x, c: mf.pad(x, 2, constant_values=c), (3,), ()),
    "rows taken twice": (lambda x: x[:, np.array([[2, 0], [2, 2]])], (2, 3, 4)),
    "elements taken twice": (lambda x: x[[1, 1, 0], [2, 2, 2]], (2, 3)),
    "the last write wins": (lambda x, v: assigned(x, [1, 3, 1], v), (4, 2), (3, 2)),
    "a small write": (lambda x, v: assigned(x, np.s_[5, ::9], v), (50, 36), (4,)),
    "a shared matrix": (lambda a, b: a @ b, (2, 1, 3, 6), (5, 6, 7)),
    "vectors": (lambda a, u, v: (u @ a) * (a @ v) @ u, (5, 5), (5,), (5,)),
    "bands": (lambda a, b, d: mf.tril(a) @ mf.diag(d) @ mf.triu(b, -1), (6, 6), (6, 6), (6,)),
    "a chain": (lambda a, b, v: a.T @ a @ b @ v, (7, 6), (6, 6), (6, 1)),
    "reductions": (lambda x: x.prod((0, 2)) + x.var((0, 2)) * x.min((0, 2)), (2, 3, 2)),
    "running totals": (lambda x: np.cumsum(x, 0) * np.cumprod(x, 1), (3, 4)),
    "a running maximum": (lambda x: mf.scan(mf.maximum, x, -INF), (2, 9)),
    "a recurrence": (lambda a, b: sum(mf.scan(compose, (a, b), (1, 0), axis=0)), (5, 2), (5, 2)),
    "matrices": (lambda x: mf.scan(mobius, tuple(x), (1, 0, 0, 1), exclusive=True)[1], (4, 5)),
    "an operator's closure": (
        lambda x, k: mf.scan(lambda a, b: a + b + k * a * b, x, 0),
        (2, 4),
        (),
    ),
    "scans of one": (lambda x: mf.cumulative_prod(x, axis=1, include_initial=True), (2, 1)),
    "a sweep": (
        lambda x, o, k: mf.sweep(lambda p, x, n, o: np.maximum(p * k, x) + n * o, x, o, axis=1),
        (2, 6),
        (2, 6),
        (2,),
    ),
    "a sweep that forgets": (lambda x: mf.sweep(lambda p, x, n: x * n, x), (5,)),
    "sorts": (lambda x: np.sort(x, 0) * mf.median(x, 1, keepdims=True), (4, 5)),
    "add.at": (lambda x, v: combined(np.add, x, v) * combined(np.maximum, x, v), (5, 2), (4, 2)),
    "multiply.at": (lambda x, v: combined(np.multiply, x, v), (5, 2), (4, 2)),
    "partition": (lambda x: mf.partition(x, 2)[:, 2], (2, 6)),
    "solve": (np.linalg.solve, (8, 8), (2, 8, 3)),
    "inverses": (lambda a: np.linalg.inv(a + 2 * np.eye(3)), (2, 3, 3)),
    "determinants": (lambda a: np.linalg.det(a) + mf.linalg.slogdet(a)[1], (2, 3, 3)),
    "cholesky": (lambda a, b: np.linalg.cholesky(positive(a) + b / 4), (2, 7, 7), (7, 7)),
    "qr": (lambda a: squares([*mf.linalg.qr(a), *mf.linalg.qr(a.T)]), (4, 3)),
    "a complete qr": (
        lambda a: squares(x[:, :2] for x in mf.linalg.qr(a, mode="complete")),
        (4, 2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives(backend, name):
    function, *shapes = CASES[name]
    assert_has_slopes(backend, function, *normal(*shapes), order=2)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: squares([*np.linalg.eigh(a[:3]), np.linalg.eigvalsh(a[1:])]),
        lambda a: squares([*np.linalg.svd(a, False), *np.linalg.svd(a.T, False)]),
        lambda a: np.linalg.svdvals(a) + np.linalg.pinv(a)[:, 0],
        lambda a: squares([np.linalg.svd(a).U[:, :3], np.linalg.svd(a.T).Vh[0]]),
        lambda a: squares([*np.linalg.eigh(a[:3] + 1j * a[1:]), *np.linalg.qr(a.T + 1j * a.T**2)]),
        lambda a: squares([np.linalg.pinv(a + 1j * a * a) + 1, np.linalg.svd(a.T + 1j).Vh[0]]),
    ],
)
def test_spectra(backend, function):
    if backend.is_gpu:
        pytest.skip("needs LAPACK")
    assert_has_slopes(backend, function, *normal((4, 3)), order=2)


def test_the_pseudo_inverse_where_singular_values_are_equal(backend):
    linalg = mf.linalg if backend.is_gpu else np.linalg  # CuPy's own are breaks

    def solved(a, b):
        return linalg.pinv(a) @ b + linalg.lstsq(a, b)[0]

    a, b = normal((5, 3), (5,))
    for matrix in np.eye(5, 3), np.linalg.qr(a).Q:
        assert_has_slopes(backend, solved, matrix, b, order=2)


def test_smooth_functions_whose_formulas_have_corners(backend):
    def smooth(x):
        each = [np.logaddexp(0, x), np.logaddexp2(x, x[::-1]), np.sinc(x), mf.expit(x)]
        return np.stack([*each, mf.softmax(x), mf.log_softmax(x), mf.logsumexp(x) + x])

    assert_has_slopes(backend, smooth, np.array([0.0, -0.02, 0.0, 0.0]), order=2)


def masked_steps(x):
    y = x
    for _ in range(6):
        y = np.sqrt(y)
    return np.where(x > 0, y, 0)


def spliced(x):
    y = np.sqrt(x)
    y[:2] = 1
    return y


UNTAKEN = {
    "where": (lambda x: np.where(x > 1, np.sqrt(x), 1), [0, -1, 4], [0, 0, 0.25]),
    "maximum": (lambda x: np.maximum(np.log(x), 1), [0, 4], [0, 0.25]),
    "max": (lambda x: np.sqrt(x).max(), [0, 4], [0, 0.25]),
    "a slice": (lambda x: np.sqrt(x)[2:], [0, -1, 4], [0, 0, 0.25]),
    "a take": (lambda x: np.sqrt(x)[[2, 2]], [0, -1, 4], [0, 0, 0.5]),
    "a write": (spliced, [0, -1, 4], [0, 0, 0.25]),
    "a mask": (lambda x: np.sqrt(x[x > 0]), [0, -1, 4], [0, 0, 0.25]),
    "a triangle": (lambda x: mf.tril(np.sqrt(x)), [[4, -1], [4, 4]], [[0.25, 0], [0.25, 0.25]]),
    "a sum": (lambda x: np.where([0, 1], np.sqrt(x.sum(1)), 0), [[-1], [4]], [[0], [0.25]]),
    "a product": (lambda x: (np.array([[NAN, 1], [2, 3]]) @ x)[1], [1, 1], [2, 3]),
    "a scan": (lambda x: np.cumprod(x)[:2], [2, 3, NAN, INF], [4, 2, 0, 0]),
    "a running sum": (lambda x: np.cumsum(np.sqrt(x))[0], [4, 0], [0.25, 0]),
    "a loop": (masked_steps, [0, -1, 1], [0, 0, 1 / 64]),
    "a real NaN": (lambda x: np.where(x < 1, np.sqrt(x), 1), [0, -1, 4], [INF, NAN, 0]),
    "a real zero times Inf": (lambda x: np.sqrt(x) ** 2, [0, 4], [NAN, 1]),
    "a NaN is the maximum": (lambda x: np.maximum(np.sqrt(x), 1), [-1], [NAN]),
    "a NaN is the max": (lambda x: np.sqrt(x).max(), [-1, 4], [NAN, 0]),
    "ties of max": (np.max, [3, 1, 3, 3, 3], [0.25, 0, 0.25, 0.25, 0.25]),
    "ties of minimum": (lambda x: np.minimum(x, 2), [1, 2, 3], [1, 0.5, 0]),
    "one zero": (np.prod, [2, 0, 3], [0, 6, 0]),
    "two zeros": (np.prod, [0, 0, 3], [0, 0, 0]),
    "a zero in multiply.at": (
        lambda x: combined(np.multiply, np.full(4, 2.0), x),
        [5, 7, 0, 3],
        [0, 2, 30, 0],
    ),
    "a zero beside an overflow": (np.prod, [0, 1, 1e200, 1e200], [INF, 0, 0, 0]),
    "powers of zero": (lambda x: x ** np.array([0.0, 1, 2]) + x**0 + x**3, [0, 0, 0], [0, 1, 0]),
    "an item": (
        lambda x: mf.linalg.slogdet(x)[1][1],
        [[[0, 0], [0, 0]], [[2, 0], [0, 4]]],
        [[[0, 0], [0, 0]], [[0.5, 0], [0, 0.25]]],
    ),
    "knots": (lambda x: np.interp(x, [0, 1, 2], [0, 3, 4]), [0, 1, 2, 3], [3, 1, 1, 0]),
    "infinite terms": (lambda x: np.logaddexp(x, 0) + mf.logsumexp(x), [-INF, INF], [0, 3]),
    "steps": (lambda x: np.floor(np.sqrt(x)) + x.astype(int) + abs(x), [0, -2], [0, -1]),
}


@pytest.mark.parametrize("name", UNTAKEN)
def test_special_values(backend, name):
    function, x, expected = UNTAKEN[name]
    np.testing.assert_array_equal(gradient(backend, function, x), expected)


def test_the_second_derivative_of_a_product_of_two_zeros(backend):
    second = gradient(backend, lambda x: mf.grad(np.prod)(x)[0], [0, 0, 3])
    assert second.tolist() == [0, 3, 0]


def test_types_are_kept(backend):
    x, y = backend.array(np.float32([1, 2])), backend.array(np.float64([3, 4]))
    dx, dy, dk = mf.grad(lambda x, y, k: (x * k * y).sum(), (0, 1, 2))(x, y, 0.5)
    np.testing.assert_array_equal(backend.numpy(dx), np.float32([1.5, 2]), strict=True)
    np.testing.assert_array_equal(backend.numpy(dy), np.float64([0.5, 1]), strict=True)
    assert backend.numpy(dk) == 11


def test_empty_arrays(backend):
    assert gradient(backend, lambda x: np.exp(x) @ np.ones(3), np.ones((0, 3))).shape == (0, 3)
    assert gradient(backend, lambda x: x[:0] * 2, [1, 2]).tolist() == [0, 0]


def test_the_determinant_of_a_singular_matrix(backend):
    np.testing.assert_allclose(
        gradient(backend, np.linalg.det, [[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[0, 0], [0, 3]]]),
        [[[4, -2], [-2, 1]], [[0, 0], [0, 0]], [[3, 0], [0, 0]]],
        atol=1e-14,
    )
    logarithm = lambda a: mf.linalg.slogdet(a)[1]
    assert not np.isfinite(gradient(backend, logarithm, [[1, 2], [2, 4]])).any()


@pytest.mark.parametrize("key", [..., np.s_[:, 1:3]])
def test_an_operation_with_no_rule_says_so(backend, key):
    with pytest.raises(TypeError, match="no rule for the vectors of `qr` after the first 2"):
        gradient(backend, lambda x: mf.linalg.qr(x, mode="complete")[0][key], *normal((4, 2)))


def test_a_gpu_does_not_leave_a_routine_to_its_library(backend):
    loss = lambda a, b: np.sort(np.linalg.solve(a, b))[0]
    plan = mf.grad(loss).explain(*map(backend.array, normal((20, 20), (20,))), target="sm_90")
    assert not any("break" in note for note in plan.notes)


def test_halves(backend):
    def loss(x):
        for _ in range(5):
            x = np.maximum(x, 0.5) @ np.eye(3, dtype=x.dtype)
        return (np.cumsum(x * x)[[1, 2, 2]]).sum() + x.prod() + np.logaddexp(x, x).max()

    found = backend.numpy(mf.grad(loss)(backend.array(np.float16([0, 1, 2]))))
    np.testing.assert_array_equal(found, np.float16([0, 7, 9.5]), strict=True)


def holomorphic(z, w):
    names = "sqrt exp exp2 expm1 log log2 log10 log1p square negative sin cos tan sinh cosh tanh"
    names += " arcsin arccos arctan arcsinh arccosh arctanh"
    return sum(getattr(np, name)(z) for name in names.split()) + z**w / w + z**3


def stepping(z, w):
    for t in range(5):
        z = z * np.exp(0.1j * abs(z) ** 2)
        z[t % 3] += w[0]
    return z


COMPLEX = {
    "holomorphic": holomorphic,
    "parts": lambda z, w: np.sign(z) * w.conj() + np.angle(w) * z.imag + abs(z * w.real),
    "products": lambda z, w: (
        (z @ w.conj().T @ z) * np.cumprod(w, 1) + z.prod(0) + w[[0, 0, 2]].sum()
    ),
    "a loop": stepping,
    "transforms": lambda z, w: np.fft.ifft2(np.fft.fft(z, 5, norm="ortho"))[:, 1:] * w,
    "real transforms": lambda z, w: (
        np.fft.irfft2(np.fft.rfft(z.real) * w[:, 1:], (3, 5))[:, 1:]
        + np.fft.irfft(np.fft.rfft2(w.imag[:, 1:].T) * z[:, :2], 4)
        + np.fft.irfft(z, axis=0)[1:]
    ),
}


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_numbers(backend, name):
    def of_parts(x, y):
        result = COMPLEX[name](x + 1j * y, y * y - 0.5j * x[::-1])
        return result.real + 2 * result.imag

    arrays = normal((3, 4), (3, 4))
    assert_has_slopes(backend, of_parts, *arrays, order=2 if "transforms" in name else 1)


def test_the_gradient_by_a_complex_number_is_as_in_jax(backend):
    z = np.complex64([3 + 4j, 0])
    found = backend.numpy(mf.grad(lambda z: (abs(z) ** 2 + z.imag).sum())(backend.array(z)))
    np.testing.assert_allclose(found, np.complex64([6 - 9j, -1j]), rtol=1e-6, strict=True)


def test_a_scan_that_is_not_holomorphic_is_refused(backend):
    with pytest.raises(TypeError, match="mixes real and complex"):
        gradient(backend, lambda x: mf.scan(lambda a, b: a * abs(b), x * 1j, 1).real, [1, 2])
