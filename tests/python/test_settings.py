"""Environment variables, ours and OpenMP's. Each is read once, so a case takes a process."""

import ctypes.util
import os
import re

import pytest

from support import run_python

USE_EVERYTHING = """
    import numpy as np, matfuse as mf
    try:
        a = np.ones((300, 300))
        product = mf.fuse(lambda a: a @ a + 1, device="cpu")
        assert (product(a) == 301).all()
        product.explain(a, target="sm_90")
        print(mf.system_report())
    except ValueError as error:
        print(error)
"""


@pytest.mark.parametrize(
    "setting",
    [
        "MATFUSE_THREADS=lots",
        "MATFUSE_THREADS=0",
        "MATFUSE_LOG=yes",
        "MATFUSE_PORTABLE=false",
        "MATFUSE_SIMD=AVX",
        "MATFUSE_BLAS=off",
        "MATFUSE_CACHE_BYTES=1e9",
        "MATFUSE_CACHE_BYTES=-1",
        "MATFUSE_CACHE_BYTES=99999999999G",
    ],
)
def test_a_value_that_is_not_understood_is_an_error(setting):
    name, value = setting.split("=")
    output = run_python(USE_EVERYTHING, **{name: value})
    assert re.search(f"{name} must be .*, but it is '{value}'", output)


def test_the_size_of_the_cache_may_have_a_unit():
    script = """
        import os, matfuse as mf
        for size in ["1G", "3GiB", "512M", "2048", "7K"]:
            os.environ["MATFUSE_CACHE_BYTES"] = size
            print(mf.system_report().rpartition(" of ")[2])
    """
    sizes = re.findall(r"([\d.]+) (\w+)\)", run_python(script))
    expected = [(1, "GiB"), (3, "GiB"), (512, "MiB"), (2, "KiB"), (7, "KiB")]
    assert [(float(count), unit) for count, unit in sizes] == expected


THREADS = """
        import ctypes, os, re, threading, numpy as np, matfuse as mf
        everywhere = os.sched_getaffinity(0)

        def threads():
            return int(re.search(r"CPU: (\\d+) threads", mf.system_report())[1])

        def pool_is_free_to_move():
            mf.tanh(np.ones(1 << 22), device="cpu")
            tasks = os.listdir("/proc/self/task")
            pool = [t for t in tasks if open(f"/proc/self/task/{t}/comm").read() == "matfuse\\n"]
            return all(os.sched_getaffinity(int(task)) == everywhere for task in pool)
"""


def threads(script="        print(threads())", **environment):
    unset = {"MATFUSE_THREADS": "", "OMP_NUM_THREADS": ""}
    return int(run_python(THREADS + script, **unset | environment))


def test_openmps_count_is_heeded_unless_ours_is_set():
    assert threads(OMP_NUM_THREADS="1") == threads(OMP_NUM_THREADS="1,4") == 1
    assert threads(OMP_NUM_THREADS="1", MATFUSE_THREADS="3") == 3
    assert threads(OMP_NUM_THREADS="auto") == threads(OMP_NUM_THREADS="9999") == threads()


@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="needs libgomp")
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_openmp_binding_the_main_thread_takes_no_cores_away(binding):
    script = """
        ctypes.CDLL("libgomp.so.1")
        assert len(os.sched_getaffinity(0)) == 1
        assert pool_is_free_to_move()
        print(threads())
    """
    assert threads(script, **binding) == threads()


def test_a_first_call_from_a_bound_thread_takes_no_cores_away():
    script = """
        def call():
            os.sched_setaffinity(0, [min(everywhere)])
            print(threads() * pool_is_free_to_move())
        threading.Thread(target=call).start()
    """
    assert threads(script) == threads()


def test_a_bound_process_stays_where_it_is():
    script = f"""
        os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])
        print(threads())
    """
    assert threads(script, OMP_PROC_BIND="true") == 1
