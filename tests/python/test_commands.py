"""The program's commands, options and exit statuses."""

import os
import pty
import re
import subprocess

import numpy as np
import pytest

from program import PROGRAM, assert_same, evaluate, run, saved
from support import has_gpu

SAMPLE = "2 3 3 2\n2 5 0\n3 -2 1\n6 1\n-4 2\n1 3\n1 9 6\n-6 7 2\n2 4 -3\n10 0 5\n1 3 -3\n"
ANSWER = "275 112\n180 132\n"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def chain_input(a, b, c, d):
    sizes = [*np.shape(a), *np.shape(d)[::-1]]
    return " ".join(str(x) for part in (sizes, a, b, c, d) for x in np.ravel(part))


def test_chain_to_a_file(tmp_path):
    (tmp_path / "in").write_text(SAMPLE)
    done = run("chain", tmp_path / "in", tmp_path / "out.txt")
    assert re.fullmatch(rb"Time taken \(ms\): \d+\.\d{3}\n", done.stdout)
    assert (tmp_path / "out.txt").read_text() == ANSWER


def test_chain_writes_the_format_of_the_extension(tmp_path):
    for name in ["x.npy", "x.csv", "x.mtx"]:
        run("chain", "-", tmp_path / name, stdin=SAMPLE)
    assert np.load(tmp_path / "x.npy").tolist() == [[275, 112], [180, 132]]
    assert (tmp_path / "x.csv").read_text() == ANSWER.replace(" ", ",")
    assert (tmp_path / "x.mtx").read_text().startswith("%%MatrixMarket")
    assert "cannot be written" in run("chain", "-", tmp_path / "x.xlsx", status=1).stderr


@pytest.mark.parametrize(
    "contents", [SAMPLE, SAMPLE.replace("\n", " \t"), SAMPLE.replace("\n", "\r\n").encode("utf-16")]
)
def test_chain_to_standard_output(contents):
    done = run("chain", "-", stdin=contents)
    assert (done.stdout.decode(), done.stderr) == (ANSWER, "")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("largest", [10, 3000, 200_000])
def test_chain_widens(device, largest):
    random = np.random.default_rng(0)
    shapes = [(9, 40), (40, 9), (40, 30), (7, 30)]
    a, b, c, d = (random.integers(-largest, largest, shape).astype(object) for shape in shapes)
    done = run("chain", "-", "--device", device, stdin=chain_input(a, b, c, d))
    rows = [[int(word) for word in line.split()] for line in done.stdout.splitlines()]
    assert rows == ((a + b.T) @ c @ d.T).tolist()


def test_chain_is_exact_when_only_its_steps_overflow():
    text = chain_input([[2**62, 2**62]], [[1], [0]], [[8], [-8]], [[3]])
    assert run("chain", "-", stdin=text).stdout == b"24\n"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (SAMPLE[:-3], "too few numbers: matrix D is 2x3 and needs 6, but has only 5"),
        (SAMPLE[:25], "too few numbers: matrix B is 3x2 and needs 6, but has only 2"),
        (SAMPLE + "1 2", "too many numbers: matrix D is 2x3 and needs 6, but 2 more follow"),
        (SAMPLE.replace("-6", "-6.5"), "line 8: in matrix C, '-6.5' is not an integer"),
        ("2 3", "four sizes"),
        ("1 -1 1 1", "the size q"),
        ("2000000000 2000000000 1 1 5", "matrix A is 2000000000x2000000000"),
        ("2000000000 0 0 2000000", "the memory holds"),
        (f"1 1 1 1 {2**63} 0 1 1", "does not fit in int64"),
        (f"1 1 1 1 {2**62} {2**62} 1 1", "does not fit in int64"),
        (f"1 1 1 1 {2**32} 0 {2**32} 1", "does not fit in int64"),
    ],
)
def test_chain_refuses(tmp_path, contents, cause):
    assert cause in run("chain", "-", tmp_path / "out", stdin=contents, status=1).stderr
    assert not any(tmp_path.iterdir())


def test_chain_keeps_to_a_chosen_dtype():
    done = run("chain", "-", "--dtype", "int32", stdin="1 1 1 1 65536 0 65536 1", status=1)
    assert "does not fit in int32" in done.stderr


def test_compare(tmp_path):
    a = np.zeros((4, 2, 2))
    b = a + np.array([0, 0.01, 1e-5, np.nan])[:, None, None]
    saved(tmp_path, a=a, b=b, c=a[0], i=[2**60, -1], j=[2**60 + 1, -1])
    compare = lambda *words, status: run("compare", *words, status=status, cwd=tmp_path)
    listing = compare("a.npy", "b.npy", status=3).stdout
    assert listing == b"pair 1 differs\npair 3 differs\n2 of 4 pairs match\n"
    assert b"pair 1" not in compare("a.npy", "b.npy", "--atol", 0.1, status=3).stdout
    compare("c.npy", "c.npy", status=0)
    compare("i.npy", "j.npy", status=3)
    compare("i.npy", "j.npy", "--atol", 1, status=0)
    assert "4x2x2" in compare("a.npy", "c.npy", status=1).stderr


def test_explain_needs_no_gpu_and_no_data(tmp_path):
    words = ["explain", "A.T @ A @ v", "A=4096x4096:float64", "v=4096:float64", "--target", "sm_90"]
    reordered, written = run(*words).stdout, run(*words, "--no-reorder").stdout
    assert b"sm_90" in reordered
    assert reordered != written
    assert b"matmul" in run("explain", "A @ B", *saved(tmp_path, A=np.eye(3)), "B=3x5").stdout


@pytest.mark.parametrize("device", DEVICES)
def test_eval_on_each_device(tmp_path, device):
    inputs = saved(tmp_path, A=[[1, 0], [1, 1]], B=[[1, 1], [0, 1]], C=[[0, 1], [-1, 0]])
    flags = ["--repeat", 3, "--device", device, "--dtype", "float32", "--time"]
    result, said = evaluate("A = (A @ B + C) ** 2", *inputs, *flags)
    assert_same(result, np.array([[1, 1444], [0, 289]], "float32"))
    assert re.search(r"computing: \d+\.\d+ ms", said)


def test_asking_for_a_missing_gpu_is_an_error():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run("eval", "A + 1", "A=-", "--device", "cuda", stdin="1", status=1, env=hidden)


@pytest.mark.parametrize("_", ["cpu", pytest.param("with a GPU", marks=pytest.mark.gpu)])
def test_a_small_job_does_not_load_cuda(_):
    done = run("eval", "A @ A", "A=-", stdin="1 2\n3 4", env=os.environ | {"LD_DEBUG": "files"})
    started = " ".join(re.findall("calling init: (.*)", done.stderr))
    assert "libc.so" in started
    assert "libcuda" not in started


def test_warnings():
    said = lambda *words, stdin: evaluate(*words, "A=-", stdin=stdin)[1]
    assert "Inf or NaN" in said("1 / A", stdin="0.0 1")
    assert said("1 / A", stdin="nan 1") == ""


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Examples:"),
        (["evla"], "Did you mean 'eval'?"),
        (["eval"], "EXPRESSION is required"),
        (["eval", "A", "a.npy"], "NAME=FILE"),
        (["eval", "A", "A=a", "A=b"], "given twice"),
        (["eval", "A + B", "A=-", "B=-"], "only one array"),
        (["eval", "1", "--device", "tpu"], "auto cpu cuda"),
        (["eval", "1", "--repeat", "-1"], "at least 1"),
        (["eval", "1", "--colour"], "--colour"),
        (["eval", "1", "--repaet=2"], "--repaet"),
        (["eval", "1", "-o"], "-o needs a value"),
        (["explain", "A", "A=3x3:complex"], "dtype"),
        (["compare", "a", "b", "--atol", "nan"], "at least 0"),
        (["chain", "a", "b", "c"], "not expected"),
    ],
)
def test_bad_usage(words, cause):
    assert cause in run(*words, status=2).stderr


def test_options_go_anywhere_and_two_dashes_end_them():
    for words in [["-A", "A=-", "--dtype=int8"], ["--dtype", "int8", "-o-", "--", "-A", "A=-"]]:
        assert run("eval", *words, stdin="3").stdout == b"-3\n"


def test_help_and_info():
    for command in [[], ["eval"], ["explain"], ["chain"], ["compare"]]:
        assert b"Example" in run(*command, "--help").stdout
    report = run("info").stdout
    assert report.startswith(run("--version").stdout)
    assert b"cuda:0" in report or not has_gpu()


def test_progress_shows_on_a_terminal_and_only_there():
    screen, terminal = pty.openpty()
    command, pipe = [PROGRAM, "eval", "A", "A=-"], subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as piped,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=terminal) as watched,
    ):
        os.close(terminal)
        assert b"reading -" in os.read(screen, 100)
        assert watched.communicate(b"1") == (b"1\n", None)
        assert piped.communicate(b"1") == (b"1\n", b"")
    os.close(screen)
