"""CuPy's factorisations, order statistics and counts stay in the plan, and give CuPy's answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import matfuse as mf
from support import Backend
from test_linalg import noise

pytestmark = pytest.mark.gpu
GPU = Backend("gpu")


def assert_same_as_cupy(function, *arrays, tolerance=0, whole=True):
    arrays = [GPU.array(array) for array in arrays]
    actual, expected = (f(GPU.xp, *arrays) for f in (mf.fuse(function, whole=whole), function))
    assert type(actual) is type(expected)
    pairs = zip(actual, expected, strict=True) if type(actual) is tuple else [(actual, expected)]
    for number, pair in enumerate(pairs):
        found, wanted = map(GPU.numpy, pair)
        bound = tolerance * np.max(np.abs(wanted), initial=0, where=np.isfinite(wanted))
        assert_allclose(found, wanted, 0, bound, strict=True, err_msg=f"result {number}")


def matrices(shape, dtype):
    a = noise(*shape)
    return (a + 1j * a[..., ::-1] if dtype == "complex128" else a).astype(dtype)


each_type = pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 2e-4), ("float64", 1e-12), ("complex128", 1e-12)]
)


@each_type
def test_square_matrices(dtype, tolerance):
    def results(cp, a):
        p = a @ a.conj().T + 80 * cp.eye(80, dtype=a.dtype)
        return (
            cp.linalg.eigvalsh(p),
            cp.linalg.eigvalsh(a, "U"),
            *cp.linalg.slogdet(p),
            cp.linalg.inv(p),
            cp.linalg.matrix_power(p, -2),
            cp.linalg.cond(p.real, 1),
            cp.fft.fft2(a),
        )

    assert_same_as_cupy(results, matrices((80, 80), dtype), tolerance=tolerance)


@each_type
@pytest.mark.parametrize("shape", [(60, 40), (6, 6), (40, 40), (4, 7), (12, 5, 3)])
def test_qr_has_the_same_signs(shape, dtype, tolerance):
    def results(cp, a):
        reflected = cp.linalg.qr(a, "complete")[1], cp.linalg.qr(cp.triu(a), "r")
        return *np.linalg.qr(a), *reflected

    assert_same_as_cupy(results, matrices(shape, dtype), tolerance=tolerance)


@each_type
@pytest.mark.parametrize("shape", [(70, 40), (3, 6)])
def test_what_comes_of_singular_values(shape, dtype, tolerance):
    def results(cp, a):
        linalg, repeated = cp.linalg, cp.concatenate([a[:2], a[:2]])
        solution, _, rank, values = linalg.lstsq(a, a[:, 0] + 1, rcond=None)
        return (
            linalg.svd(a, compute_uv=False),
            linalg.pinv(a),
            linalg.pinv(repeated, 1e-4),
            linalg.matrix_rank(a),
            linalg.matrix_rank(repeated, 1e-3),
            linalg.cond(a),
            linalg.norm(a, 2),
            linalg.norm(a, "nuc"),
            solution,
            rank,
            values,
        )

    def residuals(cp, a):
        return cp.linalg.lstsq(a, a[:, :2] ** 2, rcond=None)[1]

    assert_same_as_cupy(results, matrices(shape, dtype), tolerance=tolerance)
    assert_same_as_cupy(residuals, matrices(shape, dtype), tolerance=tolerance, whole=False)


def test_vectors_have_cupys_signs_unless_no_break_is_allowed():
    def vectors(cp, a):
        return *cp.linalg.eigh(a), *cp.linalg.svd(a)

    def remade(cp, a):
        (values, basis), (u, s, vh) = cp.linalg.eigh(a, "U"), cp.linalg.svd(a)
        return values, (basis * values) @ basis.conj().T, s, (u * s) @ vh

    a = matrices((40, 40), "complex128")
    assert_same_as_cupy(vectors, a, whole=False)
    assert_same_as_cupy(remade, a, tolerance=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("has_nan", [False, True])
def test_order_statistics(dtype, has_nan):
    def results(cp, a):
        return (
            cp.median(a),
            np.median(a, axis=0),
            cp.median(a, axis=1, keepdims=True),
            cp.nanmedian(a, axis=1),
            cp.percentile(a, 30),
            cp.percentile(a, [5, 50, 99.5], axis=0),
            cp.quantile(a, 0.75, axis=-1, keepdims=True),
            cp.quantile(a, 1.0, keepdims=True),
        )

    a = (100 * noise(9, 14)).astype(dtype)
    a[3, 4] = np.nan if has_nan and a.dtype.kind == "f" else 0
    assert_same_as_cupy(results, a, tolerance=1e-6 if dtype == "float32" else 1e-14)


def test_a_share_out_of_range():
    with pytest.raises(ValueError, match="range"):
        mf.fuse(lambda a, q: GPU.xp.percentile(a, q))(GPU.array(noise(9)), 101.0)


def test_counts_and_searches():
    def results(cp, a, edges):
        labels = (cp.nan_to_num(a) * 50).astype(cp.int64) % 7
        return (
            *cp.histogram(a, edges),
            cp.bincount(labels, minlength=7),
            cp.isin(a, edges),
            cp.isin(labels, labels[:3], invert=True),
            cp.digitize(a, edges),
            cp.digitize(a, edges[::-1], right=True),
        )

    def weighted(cp, a):
        labels = (a * 50).astype(cp.int64) % 7
        return cp.histogram(a, [-1.0, 0.05, 1.0], weights=a)[0], cp.bincount(labels, a, 8)

    a = np.round(noise(5000), 1).astype("float32")
    edges = np.array([-1, -0.3, 0, 0.1, 0.7], "float32")
    assert_same_as_cupy(weighted, a, tolerance=1e-13)
    a[7] = np.nan
    assert_same_as_cupy(results, a, edges)


def test_edges_that_cupy_makes_are_its_own():
    def results(cp, a):
        return *cp.histogram(a), *cp.histogram(a, 20, (-1, 1))

    assert_same_as_cupy(results, np.round(noise(5000), 1).astype("float32"), whole=False)
