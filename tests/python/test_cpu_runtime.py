"""The CPU's threads and libraries. Most of this needs a process of its own."""

import concurrent.futures

import numpy as np
import pytest

import matfuse as mf
from support import run_python

PRELUDE = """
import os
import numpy as np
import matfuse as mf

def pool_threads():
    names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
    return names.count("matfuse\\n")

def product_is_right(n):
    a = np.ones((n, n))
    products = mf.matmul(a, a, device="cpu"), mf.gram(a, device="cpu")  # the second needs BLAS
    return (np.array(products) == n).all()
"""

LOAD_BLAS_FIRST = """
import ctypes, pathlib, scipy_openblas32
blas = ctypes.CDLL(pathlib.Path(scipy_openblas32.get_lib_dir(), "libscipy_openblas.so"))
blas.scipy_openblas_set_num_threads(2)
"""


def rerun_kernel_tests(selection, before="", **environment):
    arguments = ["-q", "-x", "-k", selection, __file__.replace("runtime", "blocks")]
    run_python(f"{before}\nimport pytest\nassert pytest.main({arguments}) == 0", **environment)


@pytest.mark.parametrize("threads", ["1", "7"])
def test_kernels_with_any_number_of_threads(threads):
    rerun_kernel_tests("not (reversed or strided or misaligned)", MATFUSE_THREADS=threads)


@pytest.mark.parametrize("simd", ["baseline", "avx2"])
def test_kernels_on_older_processors_and_without_blas(simd):
    rerun_kernel_tests("dense or bits or integer", MATFUSE_SIMD=simd, MATFUSE_BLAS="none")


def test_products_with_a_blas_that_the_host_loaded():
    pytest.importorskip("scipy_openblas32")
    rerun_kernel_tests("(products or bands) and not misaligned", before=LOAD_BLAS_FIRST)


def test_the_hosts_blas_keeps_its_threads():
    pytest.importorskip("scipy_openblas32")
    check = "assert product_is_right(300) and blas.scipy_openblas_get_num_threads() == 2"
    run_python(PRELUDE + LOAD_BLAS_FIRST + check)


def test_products_work_where_no_blas_is_found(tmp_path):
    run_python(PRELUDE + "assert product_is_right(300)", MATFUSE_LIBRARY_PATH=str(tmp_path))


def test_small_jobs_start_no_thread_and_load_no_library():
    script = """
def state():
    blas = {line.split()[-1] for line in open("/proc/self/maps") if "openblas" in line}
    return blas, os.listdir("/proc/self/task")

before = state()
assert product_is_right(3) and product_is_right(20)
assert mf.sum(np.ones(1000)) == 1000
assert state() == before
"""
    run_python(PRELUDE + script, MATFUSE_THREADS="4")


def test_a_forked_child_starts_threads_of_its_own():
    script = """
assert product_is_right(400)
if os.fork() == 0:
    alone = len(os.listdir("/proc/self/task")) == 1
    os._exit(0 if alone and product_is_right(400) and pool_threads() == 2 else 1)
assert os.wait()[1] == 0 and product_is_right(400) and pool_threads() == 2
"""
    run_python(PRELUDE + script, MATFUSE_THREADS="3")


def test_a_child_forked_while_another_thread_plans_can_use_that_plan():
    script = """
import signal, threading, time

@mf.fuse(device="cpu")
def slow_to_plan(x):
    return sum((x + i).sum() for i in range(1000))

x = np.zeros(4)
slow_to_plan.explain(x)
first_call = threading.Thread(target=slow_to_plan, args=(x,))
first_call.start()
time.sleep(0.005)
if os.fork() == 0:
    signal.alarm(20)
    os._exit(0 if slow_to_plan(x) == 2 * 999 * 1000 else 1)
assert os.wait()[1] == 0
"""
    run_python(PRELUDE + script)


@pytest.mark.parametrize(
    "call",
    [
        "mf.fuse(lambda x: mf.tanh(x + mf.arange(1 << 44)).sum(), device='cpu')(np.ones(1))",
        "mf.column_sweep(np.ones((500, 500)), 10**9, device='cpu')",
        "mf.matmul(*(np.broadcast_to(1.0, s) for s in [(9, 1 << 40), (1 << 40, 9)]), device='cpu')",
    ],
)
def test_ctrl_c_ends_one_long_step(call):
    script = f"""
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    {call}
except KeyboardInterrupt:
    print("stopped", product_is_right(300))
"""
    assert run_python(PRELUDE + script, MATFUSE_THREADS="3") == "stopped True\n"


def test_ctrl_c_reaches_a_helper_once_the_caller_has_done_its_share(tmp_path):
    # The remainders of the second 16 items take far longer than those of the first.
    script = """
import signal, threading, time

@mf.fuse(device="cpu")
def remainders(sizes, history):
    y = np.ones_like(sizes)
    for t in range(len(history)):
        y = np.fmod(sizes + y, 3) + 1
        history[t] = y

def interrupt():
    while not history[-1, 0]:
        time.sleep(0.01)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
history = np.zeros((200_000, 32))
threading.Thread(target=interrupt, daemon=True).start()
try:
    remainders(np.repeat([0, 1e308], 16), history)
except KeyboardInterrupt:
    print("stopped", history[-1, -1])
"""
    path = tmp_path / "script.py"  # loops are rolled only where there is source
    path.write_text(PRELUDE + script)
    assert (
        run_python(f"import runpy; runpy.run_path({str(path)!r})", MATFUSE_THREADS="2")
        == "stopped 0.0\n"
    )


@pytest.mark.parametrize("place", [0, 400_000, -1])
def test_an_error_on_any_thread_reaches_the_caller(place):
    take = mf.fuse(lambda x, indices: mf.take(x, indices), device="cpu")
    x, indices = np.arange(10), np.full(1_000_000, 3)
    indices[place] = 10
    with pytest.raises(IndexError, match="index 10 is out of range"):
        take(x, indices)
    indices[place] = -7
    assert (take(x, indices) == 3).all()


def test_callers_that_share_the_pool_get_the_same_bits():
    function = mf.fuse(lambda x: mf.cumulative_sum(mf.tanh(x @ x), axis=1).sum(), device="cpu")
    x = np.random.default_rng(0).normal(size=(300, 300)).astype("float32")
    with concurrent.futures.ThreadPoolExecutor(4) as callers:
        assert len({float(total) for total in callers.map(function, [x] * 40)}) == 1


@pytest.mark.heavy
def test_a_workspace_that_cannot_be_had_is_a_memory_error():
    def function(x):
        return mf.cumulative_sum(x + mf.arange(1 << 55))[::2].sum()

    with pytest.raises(MemoryError, match="out of memory"):
        mf.fuse(function, device="cpu")(np.ones(1))
