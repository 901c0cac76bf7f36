"""Factorisations, against NumPy's."""

import contextlib

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from plain_oracle import HOST, assert_same_as_plain, same
from routines import breaks, calls_in, each_way, run
from support import assert_compiles_cleanly, run_python


def noise(*shape, dtype="float64"):
    rng = np.random.default_rng(shape)
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def regular(*shape, dtype="float64"):
    """Well conditioned, but only with pivoting."""
    return (
        np.linalg.qr(noise(*shape, dtype=np.promote_types(dtype, "f8"))).Q
        * np.linspace(1, 3, shape[-1])
    ).astype(dtype)


def positive(*shape, dtype="float64"):
    a = regular(*shape, dtype=dtype)
    return a @ a.conj().mT


def assert_close(found, expected):
    """To a few roundings for each row, beside the largest element."""
    if not isinstance(expected, tuple):
        found, expected = [found], [expected]
    for result, wanted in zip(found, map(np.asarray, expected), strict=True):
        steps = 16 * max((*wanted.shape[-2:], 4)) * np.finfo(np.result_type(wanted, "f4")).eps
        assert_allclose(result, wanted, 0, steps * np.abs(wanted).max(initial=1), strict=True)


def solutions(linalg, a, p, b):
    return (
        linalg.cholesky(p),
        linalg.cholesky(p, upper=True),
        linalg.solve(a, b),
        linalg.solve(a, b[(0,) * (b.ndim - 2)][:, 0]),
        linalg.inv(a),
        linalg.det(a / 2),
        *linalg.slogdet(a),
    )


@each_way
@pytest.mark.parametrize(
    ("batch", "n", "dtype"),
    [((), 1, "f8"), ((40,), 3, "f4"), ((33,), 6, "f8"), ((2, 3), 7, "f4"), ((), 20, "f8")],
)
def test_solutions(way, batch, n, dtype):
    given = regular(*batch, n, n), positive(*batch, n, n), noise(*batch, n, 2)
    given = [x.astype(dtype) for x in given]
    found = run(way, lambda *x: solutions(mf.linalg, *x), *given)
    assert_close(found, solutions(np.linalg, *given))


def assert_complex_factorisations(backend, batch, n, dtype):
    given = [make(*batch, n, n, dtype=dtype) for make in (regular, positive)]
    given.append(noise(*batch, n, 2, dtype=dtype))
    found = run(backend, lambda *x: solutions(mf.linalg, *x), *given)
    assert_close(found, solutions(np.linalg, *given))

    def others(p, b, x):
        linalg = mf.linalg
        solved = linalg.cho_solve(linalg.cholesky(p, upper=True), b, upper=True)
        return solved, *linalg.qr(x), linalg.pinv(x), *linalg.eigh(p), *linalg.svd(x.mT)

    (p, b), x = given[1:], noise(*batch, 2 * n, n, dtype=dtype)
    *found, values, vectors, u, s, vh = run(backend, others, p, b, x)
    assert_close(found, (np.linalg.solve(p, b), *np.linalg.qr(x), np.linalg.pinv(x)))
    assert_close((values, s), (np.linalg.eigvalsh(p), np.linalg.svdvals(x)))
    assert_close(vectors * values[..., None, :] @ vectors.conj().mT, p)
    assert_close(u * s[..., None, :] @ vh[..., :n, :], x.mT)
    assert_orthonormal(vh.mT)


@each_way
def test_complex_matrices(way):
    assert_complex_factorisations(way, (33,), 4, "c8")


def test_a_large_complex_matrix_is_factorised_in_panels():
    assert_complex_factorisations(HOST, (), 200, "c16")


def test_a_large_matrix_is_factorised_in_panels():
    given = regular(600, 600), positive(600, 600), noise(600, 2)
    found = run(HOST, lambda *x: solutions(mf.linalg, *x), *given)
    expected = solutions(np.linalg, *given)
    assert_close(found[:5], expected[:5])
    assert_allclose(found[5:], expected[5:], 1e-11)
    given[1][500, 500] = 0
    with pytest.raises(LinAlgError):
        mf.linalg.cholesky(given[1])


@each_way
@pytest.mark.parametrize("n", [3, 8])
def test_batches_broadcast(way, n):
    for a, b in (regular(n, n), noise(2, 3, n, 2)), (regular(2, 1, n, n), noise(3, n, 1)):
        assert_close(run(way, mf.linalg.solve, a, b), np.linalg.solve(a, b))


@each_way
@pytest.mark.parametrize("shape", [(1, 1), (2, 5, 3), (3, 5), (9, 9), (4, 0), (0, 3)])
def test_qr_has_lapacks_signs(way, shape):
    a = noise(*shape)
    a[..., 1:, :1] = 0  # a column that needs no reflection
    for mode in "reduced", "complete":
        assert_close(run(way, lambda a: mf.linalg.qr(a, mode=mode), a), np.linalg.qr(a, mode))  # noqa: B023
    big = run(way, mf.linalg.qr, a * 1e200)
    assert_close((big[0], big[1] / 1e200), np.linalg.qr(a))


@each_way
@pytest.mark.parametrize("shape", [(3, 3), (40, 3, 3), (8, 8)])
def test_failures(way, shape):
    a = positive(*shape)
    masked = np.where(np.tri(shape[-1], dtype=bool), a, np.nan)
    assert_close(run(way, mf.linalg.cholesky, masked), np.linalg.cholesky(a))
    last = a.reshape(-1, *shape[-2:])[-1]
    last[-1, -1] = -1
    with pytest.raises(mf.linalg.LinAlgError, match="cholesky: Matrix is not positive definite"):
        run(way, mf.linalg.cholesky, a)
    unchecked = run(way, lambda a: mf.linalg.cholesky(a, check=False), a)
    assert np.isnan(unchecked).sum() == np.tri(shape[-1]).sum()
    last[:, 1] = 0
    for function in mf.linalg.inv, lambda a: mf.linalg.solve(a, a):
        with pytest.raises(LinAlgError, match="Singular matrix"):
            run(way, function, a)
    found = run(way, lambda a: (mf.linalg.det(a), *mf.linalg.slogdet(a)), a)
    assert [x.flat[-1] for x in found] == [0, 0, -np.inf]


def assert_orthonormal(columns):
    identity = np.eye(columns.shape[-1], dtype=columns.dtype)
    gram = columns.conj().mT @ columns
    assert_close(gram, np.broadcast_to(identity, gram.shape))


def hard_spectra(m, n, dtype):
    """Random, of rank one, with equal values, zero, and near each end of the range."""
    a, far = noise(m, n, dtype=dtype), np.finfo(dtype).max ** 0.9
    stack = np.stack([a, a[:, :1] * a[:1], np.eye(m, n, dtype=dtype)[::-1], 0 * a, a, a])
    return stack, np.array([1, 1, 1, 1, far, 1 / far], a.real.dtype)[:, None]


@each_way
@pytest.mark.parametrize(("m", "n", "dtype"), [(1, 1, "f8"), (9, 4, "f4"), (5, 12, "f8")])
def test_singular_values(way, m, n, dtype):
    (a, scale), k = hard_spectra(m, n, dtype), min(m, n)
    for full in False, True:
        u, s, vh = run(way, lambda a: mf.linalg.svd(a, full_matrices=full), a * scale[..., None])  # noqa: B023
        assert (u.shape[-1], vh.shape[-2]) == ((m, n) if full else (k, k))
        assert_close(s / scale, np.linalg.svdvals(a))
        assert_close(u[..., :k] * (s / scale)[:, None] @ vh[:, :k], a)
        assert_orthonormal(u)
        assert_orthonormal(vh.mT)
    assert run(way, mf.linalg.matrix_rank, a).tolist() == [k, 1, k, 0, k, k]
    with pytest.raises(LinAlgError, match="did not converge"):
        run(way, mf.linalg.svdvals, a * np.nan)


@each_way
@pytest.mark.parametrize(("n", "dtype"), [(1, "f8"), (6, "f4"), (11, "f8")])
def test_eigenvalues(way, n, dtype):
    a, scale = hard_spectra(n, n, dtype)
    values, vectors = run(way, mf.linalg.eigh, a * scale[..., None])
    assert_close(values / scale, np.linalg.eigvalsh(a))
    assert_close(vectors * (values / scale)[:, None] @ vectors.mT, np.tril(a) + np.tril(a, -1).mT)
    assert_orthonormal(vectors)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3)])
def test_empty_matrices(shape):
    def everything(a):
        linalg = np.linalg
        factors = linalg.cholesky(a), linalg.inv(a), linalg.solve(a, a), linalg.eigh(a)
        return factors, linalg.det(a), linalg.slogdet(a), linalg.svd(a), linalg.qr(a)

    assert_same_as_plain(HOST, everything, np.empty(shape), whole=True)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(5, 5), (2, 7, 3), (3, 6)])
def test_numpys_spellings(dtype, shape):
    def everything(a):
        linalg, gram = np.linalg, a @ a.conj().mT + np.eye(a.shape[-2], dtype=a.dtype)
        first = a.reshape(-1, *a.shape[-2:])[0]
        return (
            solutions(linalg, gram, gram, a),
            (linalg.qr(a), linalg.qr(a, "complete"), linalg.qr(a, mode="r")),
            (linalg.eigh(gram), linalg.eigvalsh(gram)),
            (linalg.svd(a), linalg.svd(a, False), linalg.svd(a, compute_uv=False)),
            (linalg.pinv(a), linalg.pinv(a, 0.5), linalg.svdvals(a)),
            (
                linalg.matrix_rank(a),
                linalg.matrix_rank(a, 6.0),
                linalg.matrix_rank(a[..., :1] * a[..., :1, :]),
            ),
            linalg.lstsq(first, first[:, 0] + 1)[::2],
            [linalg.norm(first, order) for order in (2, -2, "nuc")],
            linalg.matrix_power(gram, -2),
        )

    a = (noise(*shape, dtype=np.promote_types(dtype, "f8")) * 3).round().astype(dtype)
    tolerance = 1e-4 if dtype in ("float32", "complex64") else 1e-12
    assert_same_as_plain(HOST, everything, a, whole=True, tolerance=tolerance)


def test_float32_stays_so_beside_an_untyped_matrix():
    halved = mf.fuse(lambda b: mf.linalg.solve(mf.eye(2), b) / 2)(np.float32([2, 4]))
    assert_array_equal(halved, np.float32([1, 2]), strict=True)


def test_numpy_solves_float32_in_float64():
    hilbert = (1 / (np.arange(6) + np.arange(6)[:, None] + 1)).astype(np.float32)
    assert_same_as_plain(HOST, lambda a: np.linalg.inv(a), hilbert, whole=True, tolerance=1e-6)


@pytest.mark.parametrize("a", [noise(6, 3), np.ones((6, 3)), noise(3, 3)])
def test_lstsq_has_residuals_only_at_full_rank(a):
    fit = lambda a, b: np.linalg.lstsq(a, b, rcond=None)
    assert_same_as_plain(HOST, fit, a, noise(len(a), 2), tolerance=1e-12)


def test_scipys_spellings():
    linalg = pytest.importorskip("scipy.linalg")

    def solved(p, b):
        factor = linalg.cho_factor(p, lower=True)
        return (
            linalg.cho_solve(factor, b),
            linalg.cho_solve(linalg.cho_factor(p), b[:, 0]),
            linalg.cholesky(p),
            linalg.solve_triangular(p, b),
            linalg.solve_triangular(p, b, "T", lower=True, unit_diagonal=True),
        )

    p, b = positive(5, 5), noise(5, 2)
    assert_same_as_plain(HOST, solved, p, b, whole=True, tolerance=1e-13)
    assert_same_as_plain(HOST, solved, p, b * np.inf, raises=ValueError)
    assert_same_as_plain(
        HOST, lambda a, b: linalg.solve_triangular(a, b), 0 * p, b, raises=LinAlgError
    )


def test_jax_gives_nan_and_no_error():
    jnp = pytest.importorskip("jax.numpy")

    def solved(p, b):
        return jnp.linalg.cholesky(p), jnp.linalg.solve(p, b), jnp.linalg.inv(p)

    p = positive(2, 3, 3, dtype="f4") + np.triu(np.full((3, 3), 0.1, "f4"))
    p[1, 2, 2] = -1
    given = jnp.asarray(p), jnp.asarray(noise(3, dtype="f4"))
    for found, wanted in zip(mf.fuse(solved, whole=True)(*given), solved(*given), strict=True):
        assert_allclose(found, wanted, 0, 1e-5, strict=True)


def factor(linalg, a):
    return linalg.cholesky(a)


@pytest.mark.parametrize("linalg", [np.linalg, mf.linalg], ids=["np", "mf"])
def test_the_error_comes_where_it_is_waited_for(linalg):
    def jittered(a):
        for step in range(8):
            try:
                return factor(linalg, a + step * np.eye(3))
            except LinAlgError:
                a[0, 0] += 1
        return None

    def suppressed(a):
        with contextlib.suppress(LinAlgError):
            a = linalg.inv(a * 0)
        return a + 1

    def required(a):
        linalg.cholesky(a)
        return a + 1

    a = -positive(3, 3) / 2
    assert_same_as_plain(HOST, jittered, a, tolerance=1e-13)
    assert_same_as_plain(HOST, suppressed, a)
    assert_same_as_plain(HOST, required, a, raises=LinAlgError)


@same(noise(3, 3) * np.nan, gpu=False, raises=LinAlgError)
def test_nan_has_no_singular_values(a):
    return np.linalg.svd(a).S


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_a_wrong_shape_is_a_linalg_error(shape):
    for function in mf.linalg.cholesky, mf.linalg.det, mf.fuse(lambda a: np.linalg.inv(a)):
        with pytest.raises(LinAlgError, match="dimension"):
            function(np.ones(shape))


def test_a_loop_factorises_a_fixed_matrix_once():
    def implicit(a, u):
        for _ in range(20):
            u = np.linalg.solve(a, u)
        return u, np.linalg.det(a)

    given = regular(9, 9), noise(9)
    assert_same_as_plain(HOST, implicit, *given, whole=True, tolerance=1e-12)
    steps = [(step.detail.split()[0], step.repeats) for step in calls_in(implicit, *given)]
    assert steps == [("lu", 1), ("solve_triangular", 20), ("solve_triangular", 20)]


def test_small_batches_fuse_on_every_device():
    p, b = mf.ArraySpec((100_000, 3, 3)), mf.ArraySpec((100_000, 3, 1))
    solved = lambda p, b: mf.linalg.cho_solve(mf.linalg.cholesky(p + mf.eye(3)), b) * 2
    assert not calls_in(solved, p, b)
    assert_compiles_cleanly(mf.fuse(solved).explain(p, b, target="sm_90"))
    assert not breaks(lambda p, b: np.linalg.solve(p, b), p, b, target="sm_90")


def test_only_lapack_gives_numpys_signs():
    a = mf.ArraySpec((2000, 2000))
    assert breaks(lambda a: np.linalg.eigh(a[:3, :3]), a, target="sm_90")
    assert "LAPACK's signs" in str(mf.linalg.eigh.explain(a))
    assert "on a GPU with" in str(mf.linalg.cholesky.explain(a))


def test_without_openblas():
    script = """
        import numpy as np, matfuse as mf
        a = np.eye(8) * 2
        print(mf.linalg.inv(a)[7, 7], mf.fuse(lambda a: np.linalg.svdvals(a))(a)[0])
    """
    assert run_python(script, MATFUSE_BLAS="none").split() == ["0.5", "2.0"]


def test_the_extension_is_whole():
    standard = pytest.importorskip("array_api_strict").linalg
    assert set(standard.__all__) <= set(mf.linalg.__all__)
    assert_array_equal(mf.linalg.diagonal(np.arange(8).reshape(2, 2, 2)), [[0, 3], [4, 7]])
