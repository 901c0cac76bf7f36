"""mf.fft, and NumPy's and SciPy's spellings of it."""

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import assert_plan_does_not_grow, assert_same_as_plain, only_numpy, whole
from routines import breaks, calls_in, each_way, run
from support import without_portable


def noise(*shape, dtype=np.complex128):
    parts = np.random.default_rng(shape).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def error_of(found, exact):
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


@each_way
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    "n", [2, 7, 16, 33, 127, 131, 360, 2 * 127, 1009, 4096, 3 * 5 * 7 * 11 * 13]
)
def test_accuracy_is_near_numpys(way, dtype, n, monkeypatch):
    if way.is_gpu:  # cuFFT has a test of its own
        monkeypatch.setenv("MATFUSE_ROUTINES", "none")
    z = noise(2, n, dtype=dtype)
    found = run(way, mf.fft.fft, z)
    assert found.dtype == dtype
    exact = np.fft.fft(z.astype(np.clongdouble))
    numpys = error_of(np.fft.fft(z.astype(complex)), exact) / np.finfo(float).eps
    assert error_of(found, exact) / np.finfo(dtype).eps < max(2 * numpys, 1.5)


@only_numpy
@pytest.mark.parametrize("module", ["numpy.fft", "scipy.fft"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_every_spelling(backend, module, dtype):
    fft = pytest.importorskip(module)

    def f(x):
        z = x + 1j * x[::-1]
        return (
            fft.fft(x), fft.ifft(z, 9, 0, "ortho"), fft.rfft(x, norm="forward"), fft.rfft(x, n=3),
            fft.irfft(z), fft.irfft(z, 7, axis=1), fft.hfft(z, 4, norm=None), fft.ihfft(x, axis=0),
            fft.fft2(z), fft.ifft2(z, (2, 8)), fft.rfft2(x), fft.irfft2(z, axes=(0, 1)),
            fft.fftn(x), fft.ifftn(z, (-1, 3), (2, 0)), fft.rfftn(x, axes=(2, 1)), fft.irfftn(z),
            fft.fftshift(x), fft.ifftshift(z, axes=1), fft.fft(x, 1), fft.rfft(x[:0]),
            x * fft.fftfreq(6, 0.5),
        )  # fmt: skip

    x = (noise(3, 5, 6, dtype=float) * 10).astype(dtype)
    tolerance = 1e-6 if dtype == "float32" else 1e-15
    assert_same_as_plain(backend, f, x, whole=True, tolerance=2 * tolerance)


@whole(
    np.array([complex(1, np.nan), 2j, complex(3, np.inf)]), noise(66, dtype=float), tolerance=1e-15
)
def test_the_ends_of_a_half_spectrum_are_real(half, x):
    return np.fft.irfft(half), np.fft.rfft(x)[::33].imag


def test_frequencies():
    for n in (1, 6, 7):
        for name in ("fftfreq", "rfftfreq"):
            found, wanted = getattr(mf.fft, name)(n, d=0.3), getattr(np.fft, name)(n, d=0.3)
            np.testing.assert_array_equal(found, wanted, strict=True)
    assert mf.fft.fftfreq(4, dtype=mf.float32).dtype == np.float32


def split_step(psi, steps):
    k = np.fft.fftfreq(len(psi))
    for _ in range(steps):
        psi = np.fft.ifft(np.exp(-0.5j * k**2) * np.fft.fft(psi * np.exp(0.1j * abs(psi) ** 2)))
    return psi


test_a_loop_of_transforms = whole(noise(64), 10, tolerance=1e-13)(split_step)


@without_portable
def test_such_a_loop_stays_rolled(backend):
    assert_plan_does_not_grow(backend, split_step, (noise(64), 20), (noise(64), 200))


def test_the_cpu_calls_numpys_pocketfft():
    z = noise(70, 600)
    assert not breaks(lambda z: np.fft.fft2(z * 2), z)
    assert len(calls_in(mf.fft.fft2, z)) == 2
    assert mf.fft.fft.explain(z).workspace_bytes == 0
    for name, x in ("fft", z), ("irfft", z), ("rfft", z.real), ("rfft", z.real[1:, 1:]):
        for axis in 0, 1:
            found, wanted = (getattr(xp.fft, name)(x, axis=axis) for xp in (mf, np))
            assert error_of(found, wanted) < np.finfo(float).eps


@pytest.mark.parametrize("way", ["definition"], indirect=True)
def test_the_definition_has_every_kind(way):
    def transforms(fft, z):
        return fft.ifftn(z), fft.rfft2(z.real), fft.irfft(z, axis=1), fft.irfft(z, 9), fft.fft(z)

    z = noise(2, 6, 5)
    found = run(way, lambda z: transforms(mf.fft, z), z)
    assert max(map(error_of, found, transforms(np.fft, z))) < 1e-15


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda z: mf.fft.rfft(z), TypeError, "rfft: needs a real signal"),
        (lambda z: mf.fft.fft(z, n=0), ValueError, "fft: a signal must have from 1"),
        (lambda z: mf.fft.irfft(z[:1]), ValueError, "got 0"),
        (lambda z: mf.fft.ifft(z, axis=1), IndexError, "ifft: axis 1 is out of range"),
        (lambda z: mf.fft.fftn(z, s=(2, 2), axes=(0,)), ValueError, "a length for each axis"),
        (lambda z: mf.fft.fft(z, norm="unit"), ValueError, "'ortho'"),
    ],
)
def test_misuse(call, error, message):
    with pytest.raises(error, match=message):
        call(noise(4))


@pytest.mark.parametrize("n", [4, 34, 131])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_what_numpy_makes_not_finite_is_not_finite(name, n):
    flaws = [np.inf, np.nan, -np.inf if name == "rfft" else complex(0, np.inf)]
    x = np.where(np.eye(n, dtype=bool), np.array(flaws)[:, None, None], 1)
    with np.errstate(all="ignore"):
        expected = getattr(np.fft, name)(x)
    assert not np.isfinite(getattr(mf.fft, name)(x)[~np.isfinite(expected)]).any()
