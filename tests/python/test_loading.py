"""Libraries that are old, slow to load, or told to cut corners."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import matfuse as mf
from support import run_python

gpu = pytest.mark.gpu


def build_library(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    command = [os.getenv("CC", "cc"), "-shared", "-fPIC", "-o", path, "-x", "c", "-", "-x", "none"]
    subprocess.run([*command, *flags], input=source, text=True, check=True)
    return path


def installed(title):
    found = re.search(rf"^{title}: [^(\n]*\((/.*)\)$", mf.system_report(), re.MULTILINE)
    return Path(found[1]) if found else pytest.skip(f"needs {title}")


@pytest.fixture
def nvrtc_name():
    return re.match(r"libnvrtc\.so\.\d+", installed("NVRTC").name)[0]


@pytest.fixture
def old_nvrtc(tmp_path, nvrtc_name):
    source = "int nvrtcVersion(int* major, int* minor) { *major = 12; *minor = 1; return 0; }"
    return build_library(tmp_path / "old" / nvrtc_name, source, f"-Wl,-soname,{nvrtc_name}")


COMPILE = """
        import matfuse as mf
        try:
            print(mf.compile_report('extern "C" __global__ void fill(int* x) { *x = 1; }', "sm_90"))
        except RuntimeError as error:
            print(error)
"""


def test_an_old_nvrtc_is_passed_over_for_a_newer(old_nvrtc):
    folders = f"{old_nvrtc.parent}:{installed('NVRTC').parent}"
    assert "registers" in run_python(COMPILE, MATFUSE_LIBRARY_PATH=folders)


def test_even_if_another_library_has_loaded_it(old_nvrtc):
    script = f"        import ctypes; ctypes.CDLL({str(old_nvrtc)!r})" + COMPILE
    assert "registers" in run_python(script)


def test_an_old_nvrtc_alone_gets_the_remedy(old_nvrtc):
    error = run_python(COMPILE, MATFUSE_LIBRARY_PATH=str(old_nvrtc.parent))
    assert re.search(
        r"old/libnvrtc.* is version 12.1, but 12.4 .*pip install nvidia-cuda-nv", error
    )


def test_nvrtc_is_not_loaded_for_a_kernel_that_it_has_compiled_before(tmp_path):
    script = COMPILE + "        print('libnvrtc' in open('/proc/self/maps').read())"
    places = {
        "MATFUSE_LIBRARY_PATH": str(installed("NVRTC").parent),
        "MATFUSE_CACHE_DIR": str(tmp_path),
    }
    first, second = (run_python(script, **places).split() for _ in range(2))
    assert "registers," in first
    assert (first[-1], second) == ("True", [*first[:-1], "False"])


def test_an_nvrtc_that_is_passed_over_does_not_hide_the_cache(old_nvrtc, tmp_path):
    cache = tmp_path / "cache"
    for folders in (installed("NVRTC").parent, f"{old_nvrtc.parent}:{installed('NVRTC').parent}"):
        run_python(COMPILE, MATFUSE_LIBRARY_PATH=str(folders), MATFUSE_CACHE_DIR=str(cache))
        assert len(list(cache.iterdir())) == 1


def test_the_remedy_names_the_wheel_that_suits_the_driver(tmp_path):
    source = """
        int cuDriverGetVersion(int* version) { *version = 12060; return 0; }
        int cuDeviceGetCount() { return 3; }
        int cuDevicePrimaryCtxGetState() { return 3; }
    """
    build_library(tmp_path / "libcuda.so.1", source)
    error = run_python(COMPILE, MATFUSE_LIBRARY_PATH=str(tmp_path))
    assert "pip install nvidia-cuda-nvrtc-cu12" in error


@pytest.fixture
def nvrtc_for_turing(tmp_path, nvrtc_name):
    """A folder with the real NVRTC, made to say that it knows no later GPU."""
    real = installed("NVRTC")
    source = """
        int nvrtcGetNumSupportedArchs(int* count) { *count = 1; return 0; }
        int nvrtcGetSupportedArchs(int* architectures) { *architectures = 75; return 0; }
    """
    build_library(tmp_path / nvrtc_name, source, f"-Wl,--no-as-needed,-rpath,{real.parent}", real)
    for builtins in real.parent.glob("libnvrtc-builtins.so*"):
        (tmp_path / builtins.name).symlink_to(builtins)
    return tmp_path


def test_a_gpu_newer_than_nvrtc_gets_ptx(nvrtc_for_turing, tmp_path):
    cache = tmp_path / "cache"
    run_python(COMPILE, MATFUSE_LIBRARY_PATH=str(nvrtc_for_turing), MATFUSE_CACHE_DIR=str(cache))
    (entry,) = cache.iterdir()
    assert b".target sm_75" in entry.read_bytes()


@gpu
def test_the_driver_runs_that_ptx(nvrtc_for_turing):
    script = """
        import numpy as np, matfuse as mf
        a, b, c = np.random.default_rng(0).random((3, 1000), np.float32)
        assert (mf.fuse(lambda a, b, c: a * b + c, device="cuda")(a, b, c) == a * b + c).all()
        count = lambda x: mf.iterate(99, lambda y: y + 1, x, until=lambda y: y.max() > 6)
        assert (mf.fuse(count, device="cuda")(np.zeros(1 << 20, np.int32)) == 7).all()
    """
    folders = f"{nvrtc_for_turing}:{installed('driver').parent}"
    run_python(script, MATFUSE_LIBRARY_PATH=folders, MATFUSE_PORTABLE="1")


@gpu
@pytest.mark.parametrize(
    "environment",
    [
        {"NVIDIA_TF32_OVERRIDE": "1"},
        {"CUBLAS_EMULATE_SINGLE_PRECISION": "1"},
        {
            "CUBLAS_EMULATE_DOUBLE_PRECISION": "1",
            "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": "12",
        },
    ],
    ids=lambda environment: next(iter(environment)),
)
def test_cublas_keeps_its_precision(environment):
    script = """
        import numpy as np, matfuse as mf
        general, gram = lambda a, b: a @ b, lambda a, b: a.T @ a
        for dtype, tolerance in [(np.float32, 3e-6), (np.float64, 1e-14)]:
            for shape, product in [
                ((1024, 1024), general), ((3, 768, 768), general), ((2048, 2048), gram)
            ]:
                a = np.random.default_rng(0).normal(size=shape).astype(dtype)
                fused = mf.fuse(product, precision="plain", device="cuda")
                assert "cuBLAS" in str(fused.explain(a, a.copy())), (dtype, shape)
                exact = product(a.astype(float), a.astype(float))
                error = np.linalg.norm(fused(a, a.copy()) - exact) / np.linalg.norm(exact)
                assert error < tolerance, (dtype, shape, error)
    """
    run_python(script, MATFUSE_PORTABLE="1", CUBLAS_EMULATION_STRATEGY="eager", **environment)


def test_a_child_forked_while_openblas_loads_can_multiply(tmp_path):
    # It says when it has begun to load, and then takes longer than a fork waits.
    source = """
        #include <unistd.h>
        __attribute__((constructor)) static void start(void) { write(99, "!", 1); sleep(2); }
    """
    build_library(tmp_path / "libscipy_openblas.so", source)
    script = """
        import os, signal, threading, numpy as np, matfuse as mf
        begun, write_end = os.pipe()
        os.dup2(write_end, 99)
        a = np.ones((300, 300))
        threading.Thread(target=lambda: mf.gram(a, device="cpu")).start()
        os.read(begun, 1)
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(0 if (mf.gram(a, device="cpu") == 300).all() else 1)
        assert os.wait()[1] == 0
    """
    run_python(script, MATFUSE_LIBRARY_PATH=str(tmp_path))
