"""Factorisations and transforms that a GPU leaves to cuSOLVER, cuBLAS and cuFFT."""

import re

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
import test_fft
from routines import assert_same_bits, breaks, calls_in, run
from support import Backend, assert_compiles_cleanly, captured, run_python
from test_linalg import (
    assert_close,
    assert_complex_factorisations,
    assert_orthonormal,
    hard_spectra,
    noise,
    positive,
    regular,
    solutions,
)
from test_loading import installed

gpu = pytest.mark.gpu
GPU = Backend("gpu")


def plan_of(function, *shapes, dtype="float32"):
    specs = (mf.ArraySpec(shape, dtype) for shape in shapes)
    return mf.fuse(function, whole=True).explain(*specs, target="sm_90")


def functions_in(plan):
    return [step.detail.partition(" of ")[0] for step in plan.steps if step.kind == "call"]


def test_a_large_matrix_goes_to_the_library():
    plan = plan_of(lambda a, b: mf.linalg.solve(a + 1, b), (500, 500), (500,))
    assert functions_in(plan) == ["cuSOLVER getrf", "cuBLAS trsm", "cuBLAS trsm"]
    assert plan.workspace_bytes < 1.1 * 500 * 500 * 4
    assert len(plan_of(mf.linalg.cholesky, (500, 500)).steps) == 3
    assert not functions_in(plan_of(mf.linalg.cholesky, (500, 32, 32)))
    assert not breaks(lambda a: np.linalg.inv(a), mf.ArraySpec((500, 500)), target="sm_90")


def test_the_kernels_around_a_batch_compile():
    assert_compiles_cleanly(plan_of(mf.linalg.det, (100, 40, 40)))


def test_a_very_large_factor_is_mostly_our_products():
    plan = plan_of(mf.linalg.cholesky, (16384, 16384))
    assert sum(step.flops for step in plan.steps if step.kind == "call") < 0.15 * plan.flops
    assert plan.workspace_bytes < 2.5 * 16384**2 * 4


def test_explain_says_which_calls_wait():
    assert "waits for the GPU, because cuSOLVER does" in str(plan_of(mf.linalg.eigh, (50, 50)))
    assert "waits" not in str(plan_of(mf.linalg.qr, (50, 50)))
    settle = lambda a: mf.iterate(9, lambda x: mf.linalg.qr(x).Q, a, until=lambda x: x[0, 0] > 0)
    assert "at each step" in str(plan_of(settle, (50, 50)))


def test_cusolver_is_not_used_where_it_would_round(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    assert not calls_in(mf.linalg.inv, mf.ArraySpec((500, 500)), target="sm_90")


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (mf.fft.fft, "complex64"),
        (mf.fft.fft2, "complex128"),
        (mf.fft.fftn, "complex64"),
        (lambda z: mf.fft.fft(z, axis=0), "complex64"),
        (lambda z: mf.fft.fft(z.reshape(80, 3, 200)[7]), "complex64"),
        (mf.fft.rfft, "float32"),
        (mf.fft.rfftn, "float64"),
    ],
)
def test_a_transform_of_an_argument_is_one_call(function, dtype):
    plan = plan_of(function, (8, 60, 100), dtype=dtype)
    assert (functions_in(plan), len(plan.steps), plan.workspace_bytes) == (["cuFFT"], 1, 0)


def test_code_between_transforms_is_one_pass():
    plan = plan_of(lambda z: mf.fft.ifft(mf.fft.fft(z) * z), (64, 4096), dtype="complex64")
    assert [step.kind for step in plan.steps] == ["call", "map", "call", "map"]


@gpu
@pytest.mark.parametrize(
    ("batch", "n", "dtype"), [((), 70, "f4"), ((), 33, "f8"), ((2, 3), 40, "f4"), ((2,), 300, "f8")]
)
def test_solutions(batch, n, dtype):
    given = regular(*batch, n, n), positive(*batch, n, n), noise(*batch, n, 2)
    given = [x.astype(dtype) for x in given]
    found = run(GPU, lambda *x: solutions(mf.linalg, *x), *given)
    assert_close(found, solutions(np.linalg, *given))


@gpu
@pytest.mark.parametrize(("batch", "dtype"), [((), "c8"), ((3,), "c16")])
def test_complex_matrices(batch, dtype):
    assert_complex_factorisations(GPU, batch, 35, dtype)


@gpu
def test_numpys_spellings_with_no_free_signs():
    def results(a):
        linalg = np.linalg
        fit = linalg.lstsq(a, a[:, 0] + 1)[0]
        return fit, linalg.pinv(a), linalg.norm(a, 2), linalg.eigvalsh(a.T @ a), *linalg.qr(a)

    a = noise(50, 40)
    assert_close(mf.fuse(results, device="cuda", whole=True)(a), results(a))


@gpu
@pytest.mark.parametrize("order", "CF")
def test_a_triangle_is_read_where_it_lies(order):
    def solved(a, b):
        return tuple(
            mf.linalg.solve_triangular(a, x, lower=lower, unit_diagonal=lower)
            for lower in (False, True)
            for x in (b, b[:, 0], a)
        )

    a, b = np.asarray(noise(40, 40) / 40 + np.eye(40) * 2, order=order), noise(40, 3)
    assert_close(run(GPU, solved, a, b), mf.fuse(solved, device="cpu")(a, b))


@gpu
@pytest.mark.heavy
def test_a_factor_in_panels():
    xp = GPU.xp
    g = xp.asarray(noise(6500, 64, dtype="f4"))
    a = g @ g.T / 64 + xp.eye(len(g), dtype="f4")
    assert abs(mf.linalg.cholesky(a) - xp.linalg.cholesky(a.astype("f8"))).max() < 1e-5
    a[4000, 4000] = 0
    with pytest.raises(LinAlgError):
        mf.linalg.cholesky(a)


@gpu
@pytest.mark.parametrize("shape", [(50, 50), (5, 50, 50)])
def test_failures(shape):
    a = positive(*shape)
    masked = np.where(np.tri(50, dtype=bool), a, np.nan)
    assert_close(run(GPU, mf.linalg.cholesky, masked), np.linalg.cholesky(a))
    last = a.reshape(-1, 50, 50)[-1]
    last[-1, -1] = -1
    with pytest.raises(LinAlgError, match="not positive definite"):
        run(GPU, mf.linalg.cholesky, a)
    last[:, 1] = 0
    with pytest.raises(LinAlgError, match="Singular matrix"):
        run(GPU, mf.linalg.inv, a)
    found = run(GPU, lambda a: (mf.linalg.det(a), *mf.linalg.slogdet(a)), a)
    assert [x.flat[-1] for x in found] == [0, 0, -np.inf]
    assert np.isnan(run(GPU, mf.linalg.inv, a * np.nan)).all()
    a = positive(*shape)
    a[..., -1, -1] = np.nan
    assert np.isnan(run(GPU, mf.linalg.det, a)).all()


@gpu
@pytest.mark.parametrize("shape", [(30, 30), (2, 40, 12), (12, 40)])
def test_qr_has_lapacks_signs(shape):
    a = noise(*shape)
    a[..., 1:, :1] = 0
    for mode in "reduced", "complete":
        q, r = run(GPU, lambda a: mf.linalg.qr(a * 1e200, mode=mode), a)  # noqa: B023
        assert_close((q, r / 1e200), np.linalg.qr(a, mode))


@gpu
@pytest.mark.parametrize(("m", "n", "dtype"), [(50, 34, "f4"), (35, 50, "f8")])
def test_singular_values(m, n, dtype):
    (stack, scales), k = hard_spectra(m, n, dtype), min(m, n)
    for full, a, scale in zip((False, True), np.split(stack, 2), np.split(scales, 2), strict=True):
        u, s, vh = run(GPU, lambda a: mf.linalg.svd(a, full_matrices=full), a * scale[..., None])  # noqa: B023
        assert_close(s / scale, np.linalg.svdvals(a))
        assert_close(u[..., :k] * (s / scale)[:, None] @ vh[:, :k], a)
        assert_orthonormal(u)
        assert_orthonormal(vh.mT)
    assert run(GPU, mf.linalg.matrix_rank, stack[:4]).tolist() == [k, 1, k, 0]
    with pytest.raises(LinAlgError, match="did not converge"):
        run(GPU, mf.linalg.svdvals, a * np.nan)


@gpu
@pytest.mark.parametrize(("n", "dtype"), [(12, "f4"), (50, "f8")])
def test_eigenvalues(n, dtype):
    a, scale = hard_spectra(n, n, dtype)
    values, vectors = run(GPU, mf.linalg.eigh, a * scale[..., None])
    assert_close(values / scale, np.linalg.eigvalsh(a))
    assert_close(vectors * (values / scale)[:, None] @ vectors.mT, np.tril(a) + np.tril(a, -1).mT)
    assert_close(run(GPU, mf.linalg.eigvalsh, a[0]), np.linalg.eigvalsh(a[0]))
    many = noise(700, n, n, dtype=dtype)
    assert_close(run(GPU, mf.linalg.eigvalsh, many), np.linalg.eigvalsh(many))


@gpu
@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("n", [2, 33, 131, 360, 1009, 4096, 15015])
def test_cuffts_error_grows_as_the_root_of_the_stages(dtype, n):
    z = test_fft.noise(2, n, dtype=dtype)
    error = test_fft.error_of(run(GPU, mf.fft.fft, z), np.fft.fft(z.astype(np.clongdouble)))
    assert error < np.finfo(dtype).eps * np.sqrt(np.log2(n))


@gpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_transforms_leave_their_arguments_alone(dtype):
    def transforms(fft, x, z):
        return (
            fft.irfft(z), fft.irfftn(z), fft.irfftn(z, (5, 7), (3, 1)), fft.irfft2(z, (4, 9)),
            fft.fftn(z), fft.ifftn(z, axes=(1, 0)), fft.fft(z, axis=1), fft.fft(z.T, axis=0),
            fft.rfft(x.reshape(-1)[1:]), fft.rfftn(x, axes=(2, 0)), z + 0, x + 0,
        )  # fmt: skip

    x = noise(3, 4, 5, 6, dtype=dtype)
    z = x + 1j * x[::-1]
    found = run(GPU, lambda x, z: transforms(mf.fft, x, z), x, z)
    for result, wanted in zip(found, transforms(np.fft, x, z), strict=True):
        assert_allclose(result, wanted, 0, 8 * np.finfo(dtype).eps * abs(wanted).max(), strict=True)


STEPS = {
    "cholesky": lambda a: mf.linalg.cholesky(a @ a.T + mf.eye(len(a))) / 2,
    "inv": lambda a: mf.linalg.inv(a + 4 * mf.eye(len(a))),
    "batch": lambda a: mf.linalg.inv(mf.stack([a, a.T, -a]) + 4 * mf.eye(len(a))).sum(0),
    "qr": lambda a: mf.linalg.qr(a + 4 * mf.eye(len(a))).Q,
    "eigh": lambda a: a / 2 + mf.linalg.eigvalsh(a) / 50,
    "svd": lambda a: a / 2 + mf.linalg.svdvals(a) / 50,
    "fft": lambda a: mf.fft.irfft2(mf.fft.rfft2(a) * 0.5j) + a / 2,
}


@gpu
@pytest.mark.parametrize("loop", ["none", "counted", "until"])
@pytest.mark.parametrize("name", STEPS)
def test_in_loops_and_graphs(name, loop):
    def function(a):
        step = lambda state: (STEPS[name](state[0]), state[1] + 1)
        until = (lambda state: state[1] >= 3) if loop == "until" else None
        count = {"none": 0, "counted": 3, "until": 100}[loop]
        a[...] = mf.iterate(count, step, (STEPS[name](a), mf.zeros((), "int32")), until=until)[0]

    given = noise(34, 34) / 6
    expected = given.copy()
    mf.fuse(function, device="cpu")(expected)
    fused, a = mf.fuse(function, whole=True), GPU.array(given)
    _, replay = captured(GPU.xp, lambda: fused(a))
    results = []
    for call in [replay] * 2 + [lambda: fused(a)] * 3:
        a.set(given)
        call()
        results.append(a.get())
        assert_allclose(results[-1], expected, 0, 1e-12)
    assert_same_bits(results[0], results[1])
    assert_same_bits(results[2], results[4])


@gpu
def test_streams_give_the_same_bits():
    xp = GPU.xp
    fused = mf.fuse(lambda a: mf.fft.fft2(mf.linalg.inv(a) + mf.linalg.cholesky(a)))
    a = xp.asarray(positive(500, 500, dtype="f4"))
    expected, results = fused(a).get(), []
    for stream in [xp.cuda.Stream(non_blocking=True) for _ in range(4)] * 3:
        with stream:
            results.append(fused(a))
    xp.cuda.Device().synchronize()
    for result in results:
        assert_array_equal(result.get(), expected)


@gpu
def test_a_missing_library_is_named(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(installed("driver"))
    script = """
        import numpy as np, matfuse as mf
        for function in mf.fft.fft, mf.linalg.cholesky:
            try:
                function(np.eye(50), device="cuda")
            except RuntimeError as error:
                print(error)
    """
    printed = run_python(script, MATFUSE_LIBRARY_PATH=str(tmp_path))
    assert re.search(r"pip install nvidia-cufft.*\n.*pip install nvidia-cusolver", printed)
