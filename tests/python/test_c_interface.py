"""matfuse.h, through the shared library, and the examples built against an installed copy."""

import ctypes
import os
import shutil
import subprocess
import threading
from ctypes import POINTER, byref, c_double, c_int32, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

import matfuse as mf
from program import BUILD, ROOT, assert_same

OK, ERROR_VALUE, ERROR_TYPE = 0, 1, 2
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()
DTYPES += ["float16", "bfloat16", "complex64", "complex128"]


class Array(ctypes.Structure):
    _fields_ = (
        *(("data", c_void_p), ("dtype", c_int32), ("ndim", c_int32)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64))),
        *(("memory", c_int32), ("gpu", c_int32)),
    )


class Options(ctypes.Structure):
    _fields_ = (
        *(("size", c_size_t), ("stream", c_void_p), ("precision", c_int32), ("device", c_int32)),
        *(("keep_order", c_int32), ("reserved", c_int32)),
    )


def view(x, **changes):
    on_host = isinstance(x, np.ndarray)
    sizes = c_int64 * x.ndim
    array = Array(x.ctypes.data if on_host else x.data.ptr, DTYPES.index(x.dtype.name) + 1, x.ndim)
    array.shape, array.strides = sizes(*x.shape), sizes(*(s // x.itemsize for s in x.strides))
    array.memory = not on_host
    for field, value in changes.items():
        setattr(array, field, value)
    return byref(array)


@pytest.fixture(scope="module")
def library():
    loaded = ctypes.CDLL(BUILD / "libmatfuse.so")
    loaded.matfuse_last_error.restype = ctypes.c_char_p
    return loaded


@pytest.mark.parametrize(
    ("name", "dtype", "shapes", "numbers"),
    [
        ("process_matrices", "float32", [(5, 4), (4, 4), (5, 4)], [2]),
        ("matmul", "int64", [(2, 5, 4), (4, 3)], []),
        ("chain_product", "int8", [(2, 3), (3, 2), (3, 4), (5, 4)], []),
        ("chain_product", "float16", [(2, 3), (3, 2), (3, 4), (5, 4)], []),
        ("gram", "float64", [(5, 3)], []),
        ("gram", "complex64", [(5, 3)], []),
        ("triangular_reduce", "float64", [(4, 4), (4,), (3, 4), (3,)], []),
        ("matrices_close", "float32", [(20, 1, 2), (20, 1, 2)], [1.0, 0.25]),
        ("exclusive_scan", "uint16", [(9,)], []),
        ("column_sweep", "float64", [(5, 4)], [3]),
        ("stencil6", "float32", [(4, 5, 3)], [0.5]),
    ],
)
def test_every_pipeline(library, backend, name, dtype, shapes, numbers):
    random = np.random.default_rng(0)
    hosts = [random.integers(0, 4, shape[::-1]).astype(dtype).T[::-1] for shape in shapes]
    expected = getattr(mf, name)(*hosts, *numbers)
    arrays = [backend.array(x) for x in (*hosts, np.zeros_like(expected))]
    *inputs, out = map(view, arrays)
    scalars = [c_int64(x) if isinstance(x, int) else c_double(x) for x in numbers]
    status = getattr(library, f"matfuse_{name}")(*inputs, *scalars, out, None)
    assert (status, library.matfuse_last_error()) == (OK, b"")
    assert_same(backend.numpy(arrays[-1]), expected)


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"data": None}, ERROR_VALUE, b"null"),
        ({"dtype": 0}, ERROR_TYPE, b"a->dtype"),
        ({"dtype": 10}, ERROR_TYPE, b"the result is 2x2 float32"),
        ({"ndim": 7}, ERROR_VALUE, b"a->ndim"),
        ({"ndim": 1}, ERROR_VALUE, b"2 dimensions"),
        ({"shape": None}, ERROR_VALUE, b"a->shape is NULL"),
        ({"shape": (c_int64 * 2)(-1, 2)}, ERROR_VALUE, b"negative"),
        ({"memory": 2}, ERROR_VALUE, b"a->memory"),
    ],
)
def test_bad_arrays_give_a_status_and_a_message(library, changes, status, cause):
    a, out = np.eye(2), np.zeros((2, 2))
    assert library.matfuse_gram(view(a, **changes), view(out), None) == status
    assert cause in library.matfuse_last_error()
    assert not out.any()


def test_each_thread_has_its_own_last_error(library):
    assert library.matfuse_gram(None, None, None) == ERROR_VALUE
    seen = []
    thread = threading.Thread(target=lambda: seen.append(library.matfuse_last_error()))
    thread.start()
    thread.join()
    assert seen == [b""]
    assert b"is NULL" in library.matfuse_last_error()


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"size": 32, "precision": 1, "device": 1, "keep_order": 1}, OK),
        ({"size": 32, "precision": 99}, ERROR_VALUE),
        ({"size": 0}, ERROR_VALUE),
    ],
)
def test_options_are_checked(library, fields, status):
    a = np.ones((2, 2))
    assert library.matfuse_gram(view(a), view(a), byref(Options(**fields))) == status
    assert (a == (2 if status == OK else 1)).all()


def output_of(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("folder", "outputs"),
    [
        (
            "c",
            {
                "compute": "275 112\n180 132\n",
                "compare_matrices": "pair 0: same\npair 1: different\n",
            },
        ),
        ("cpp", {"relax": "1.0 1444.0\n0.0 289.0\n"}),
    ],
)
def test_the_examples_build_with_find_package(prefix, tmp_path, folder, outputs):
    source = ROOT / "examples" / folder
    output_of("cmake", "-GNinja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    assert {name: output_of(tmp_path / name) for name in outputs} == outputs
    assert output_of(prefix / "bin/matfuse", "eval", "1 + 1") == "2\n"


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_an_example_builds_with_pkg_config(prefix, tmp_path):
    folder = next(prefix.rglob("pkgconfig"))
    flags = output_of("pkg-config", "--cflags", "--libs", "matfuse", PKG_CONFIG_PATH=str(folder))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    output_of("cc", *strict, ROOT / "examples/c/compute.c", *flags.split(), "-o", tmp_path / "x")
    assert output_of(tmp_path / "x", LD_LIBRARY_PATH=str(folder.parent)) == "275 112\n180 132\n"
