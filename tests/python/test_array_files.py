""".npy and Matrix Market, round trips in every format, and how outputs appear."""

import io
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

from program import PROGRAM, assert_same, evaluate, read, refusal, run, saved

DTYPES = ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_with_header(header, elements=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + elements


def any_bits(dtype, shape):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    values = np.random.default_rng(0).integers(2 if dtype == "bool" else 256, size=size)
    return values.astype("u1").view(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_in_any_order(dtype):
    array = any_bits(dtype, (2, 3, 4))
    swapped = array.astype(array.dtype.newbyteorder())
    for stored, version in [(array, 1), (swapped, 2), (np.asfortranarray(swapped), 3)]:
        assert_same(read(npy(stored, (version, 0)))[0], array)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (5,), (1,) * 6])
def test_npy_is_written_as_numpy_reads_it(shape):
    array = np.full(shape, 2.5)
    assert_same(read(npy(array))[0], array)


@pytest.mark.parametrize("order", "<>")
def test_every_float16_widens(order):
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    assert_same(read(npy(halves.astype(order + "f2")))[0], halves.astype("f4"))


def test_a_header_from_python_2():
    header = '{"shape": (2L,), "fortran_order": False, "descr": "<i2"}'
    assert_same(read(npy_with_header(header, b"\1\0\2\0"))[0], np.array([1, 2], "i2"))


def test_dtype_converts_or_refuses():
    array = np.asfortranarray([[1.0, 2], [3, 300]])
    assert_same(read(npy(array), "--dtype", "int16")[0], array.astype("i2"))
    assert "300 does not fit in int8" in refusal(npy(array), "--dtype", "int8")
    assert "0.5 does not fit in int64" in refusal(npy(array / 2), "--dtype", "int64")
    assert "does not fit in float32" in refusal(npy(array * 1e300), "--dtype", "float32")


def test_dtype_reaches_halves_and_complex_types():
    array = np.asfortranarray([[0.1, 2], [3, 300]])
    for dtype in ("float16", "complex64"):
        assert_same(read(npy(array), "--dtype", dtype)[0], array.astype(dtype))
    assert_same(read(npy(array.astype("f2")), "--dtype", "float16")[0], array.astype("f2"))
    assert_same(read(npy(array + 0j), "--dtype", "float64")[0], array)
    assert_same(read("257,0.1", "--dtype", "bfloat16")[0], np.array([[256, 205 / 2048]], "f4"))
    assert "300000 does not fit in float16" in refusal(npy(array * 1000), "--dtype", "float16")
    assert "2j does not fit in float64" in refusal(npy(array + 2j), "--dtype", "float64")
    assert "Choose a complex dtype" in refusal("1,2+3j", "--dtype", "float64")


@pytest.mark.parametrize(
    "text",
    [
        " (1.5e+00+2.0e+00j)  (0.0e+00-3.0e+00j)\n (4.0e+00+0.0e+00j)  (-1.0e-02-1.0e+01j)\n",
        "a,b\n(1.5+2j),-3j\n4,-0.01-10j\n",
        "1,5 + 2i;0 - 3i\n4;-0,01 - 10i\n",
    ],
)
def test_complex_numbers_in_text(text):
    assert_same(read(text)[0], np.array([[1.5 + 2j, -3j], [4, -0.01 - 10j]]))


@pytest.mark.parametrize("extension", ["mtx", "csv", "txt"])
def test_complex_numbers_come_back(tmp_path, extension):
    array = np.array([[0.1 - 2j, complex(np.inf, -0.0), 1e-300j], [3, 4 + 1e30j, -1j]])
    path = tmp_path / f"z.{extension}"
    run("eval", "A", *saved(tmp_path, A=array), "-o", path)
    assert read(path.read_bytes())[0].tobytes() == array.tobytes()


def test_complex_expressions():
    found, _ = evaluate("fft.ifft(fft.fft(A * 2j)).imag + conj(A).real", "A=-", stdin="1,2,3,4")
    assert_same(found, np.array([[3.0, 6, 9, 12]]))


def shaped(shape):
    return npy_with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}")


def market(kind, body):
    return f"%%MatrixMarket matrix {kind}\n{body}"


REFUSED = {
    "complex numbers of up to 128": npy(np.zeros(2, np.clongdouble)),
    "structured": npy(np.zeros(2, [("x", "f4")])),
    "'|O' is not supported": npy(np.array([None])),
    "more than 6 dimensions": npy(np.zeros((1,) * 7)),
    "only 23 follow": npy(np.zeros(3))[:-1],
    "cut off inside": npy(np.zeros(3))[:40],
    "version 9": b"\x93NUMPY\x09\0\0\0",
    "promises a 1000000x1000000 array": shaped((10**6, 10**6)),
    "the memory holds": shaped((0, 2**62, 2**62)),
    "expected a size": shaped((-1,)),
    "must give 'descr'": npy_with_header("{}"),
    "line 3: the imaginary part": market("coordinate complex general", "1 1 1\n1 1 2\n"),
    "must start with the word": "notes\n" + market("coordinate real general", "1 1 1\n1 1 1\n"),
    "the banner's symmetry": market("array real", "1 1\n1\n"),
    "line 2: the sizes promise 1000000000000": market("array real general", "1000000 1000000\n1"),
    "array needs": market("coordinate real general", "10000000 10000000 1\n1 1 1\n"),
    "line 4: the column must be": market("coordinate real general", "2 2 2\n1 1 1\n1 3 1\n"),
    "ends after 1 of its 2": market("coordinate real general", "2 2 2\n1 1 1\n"),
    "line 4: the sizes promise only 1": market("array real general", "1 1\n1\n2\n"),
    "the value is missing": market("coordinate real general", "2 2 1\n1 1\n"),
    "must be square": market("array real symmetric", "2 1\n1\n2\n"),
    "'1.5' is not an integer": market("array integer general", "1 1\n1.5\n"),
    "only zeros on its diagonal": market("coordinate real skew-symmetric", "2 2 1\n1 1 1\n"),
    "does not fit in int64": market("array integer skew-symmetric", f"2 2\n{-(2**63)}\n"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cause):
    assert cause in refusal(REFUSED[cause])


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("array real general", "% c\n\n2 3\n1\n2\n3\n4\n5\n6", [[1.0, 3, 5], [2, 4, 6]]),
        ("array integer symmetric", f"2 2\n1\n2\n{2**53 + 1}\n", [[1, 2], [2, 2**53 + 1]]),
        ("array integer skew-symmetric", "3 3\n1\n2\n3\n", [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("Coordinate REAL General", "1 2 2\r\n 1  2 1.5\r\n\r\n1 2 1\r\n", [[0, 2.5]]),
        ("coordinate pattern symmetric", "2 2 2\n1 1\n2 1\n", [[1.0, 1], [1, 0]]),
        ("coordinate integer skew-symmetric", "2 2 1\n2 1 7\n", [[0, -7], [7, 0]]),
        ("array complex hermitian", "2 2\n1 0\n2 3\n4 0\n", [[1, 2 - 3j], [2 + 3j, 4]]),
        ("coordinate complex symmetric", "2 2 2\n2 1 1 2\n2 1 0 1\n", [[0, 1 + 3j], [1 + 3j, 0]]),
        ("array complex skew-symmetric", "2 2\n1 2\n", [[0, -1 - 2j], [1 + 2j, 0]]),
        ("array real general", "0 3\n", np.zeros((0, 3))),
    ],
)
def test_matrix_market(kind, body, expected):
    assert_same(read(market(kind, body))[0], np.array(expected))


@pytest.mark.parametrize("extension", ["npy", "mtx", "csv", "TSV", "txt"])
@pytest.mark.parametrize("dtype", ["bool", "i1", "i8", "u8", "f4", "f8"])
def test_round_trips_are_exact(tmp_path, extension, dtype):
    array = any_bits(dtype, (150, 130))
    if array.dtype.kind == "f":
        array[0, :5] = [-0.0, np.inf, -np.inf, 1e22, 2.0**60]
    path = tmp_path / f"x.{extension}"
    run("eval", "A", *saved(tmp_path, A=array), "-o", path)
    back, said = evaluate("A", f"A={path}")
    np.testing.assert_array_equal(back, array)
    assert said == ""
    if array.dtype.kind == "f":
        assert np.signbit(back[0, 0])
    if extension == "csv":
        assert_same(np.loadtxt(path, back.dtype, delimiter=","), back)


def test_text_layouts(tmp_path):
    assert run("eval", "arange(2) / 1").stdout == b"0.0\n1.0\n"
    stack = "arange(8).reshape(2, 2, 2)"
    assert run("eval", stack).stdout == b"0 1\n2 3\n\n4 5\n6 7\n"
    assert "Use .npy" in run("eval", stack, "-o", tmp_path / "x.csv", status=1).stderr
    assert "cannot be written" in run("eval", "1", "-o", tmp_path / "x.xlsx", status=1).stderr
    assert not any(tmp_path.iterdir())


def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target.txt", tmp_path / "link.txt"
    link.symlink_to(target.name)
    run("eval", "1", "-o", link)
    target.chmod(0o660)
    run("eval", "A + 1", f"A={link}", "-o", link)
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("2\n", 0o660)


def test_an_open_stream_is_written_and_not_replaced(tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as stream:
        run("eval", "7", "-o", "/dev/stdout", stdout=stream)
    assert log.read_text() == "before\n7\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "x.txt"
    path.write_text("old")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    done = run("eval", "arange(10000)", "-o", path, status=1, preexec_fn=limit)
    assert "cannot be written" in done.stderr
    assert (os.listdir(tmp_path), path.read_text()) == (["x.txt"], "old")

    assert "No space left" in run("eval", "1", "-o", "/dev/full", status=1).stderr
    assert "No such file" in run("eval", "1", "-o", tmp_path / "no/x", status=1).stderr


@pytest.mark.heavy
def test_an_interrupted_write_leaves_nothing(tmp_path):
    with subprocess.Popen([PROGRAM, "eval", "sin(arange(3e7))", "-o", tmp_path / "x"]) as process:
        while process.poll() is None and not os.listdir(tmp_path):
            time.sleep(0.002)
        process.terminate()
    assert (process.returncode, os.listdir(tmp_path)) == (-signal.SIGTERM, [])
