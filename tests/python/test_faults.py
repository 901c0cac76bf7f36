"""Each fault gives a clear error or a right result, and the next call works."""

import concurrent.futures
import re
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import run_python

gpu = pytest.mark.gpu

PRELUDE = """
        import os, numpy as np, matfuse as mf
        x = np.arange(4.0)
        double = mf.fuse(lambda x: x * 2, device="cuda")

        def complaint(call):
            try:
                call()
            except (RuntimeError, MemoryError) as error:
                return f"{type(error).__name__}: {error}"
"""


def link_libraries(folder, *titles):
    """Makes a folder that holds only these libraries, for MATFUSE_LIBRARY_PATH."""
    for title in titles:
        path = re.search(rf"^{title}: .*\((/.*)\)$", mf.system_report(), re.MULTILINE)[1]
        name = re.match(r"lib\w+\.so\.\d+", path.rpartition("/")[2])[0]
        (folder / name).symlink_to(path)
    return str(folder)


def test_no_driver(tmp_path):
    script = """
        print(complaint(lambda: double(x)))
        assert mf.gpu_count() == 0
        assert "driver: none" in mf.system_report()
        assert (mf.fuse(lambda x: x * 2)(x) == 2 * x).all()
    """
    error = run_python(PRELUDE + script, MATFUSE_LIBRARY_PATH=str(tmp_path))
    assert re.search(
        rf'NVIDIA driver was not found.*libcuda.so.1 in {tmp_path}.*device="cpu"', error
    )


def test_a_damaged_driver(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    script = PRELUDE + "        print(complaint(lambda: double(x)))"
    assert "Loading failed" in run_python(script, MATFUSE_LIBRARY_PATH=str(tmp_path))


@gpu
def test_no_visible_gpu():
    script = PRELUDE + "        print(complaint(lambda: double(x)), mf.gpu_count())"
    assert re.search(r"CUDA_VISIBLE_DEVICES.* 0$", run_python(script, CUDA_VISIBLE_DEVICES=""))


@gpu
def test_no_nvrtc_until_it_is_installed(tmp_path):
    script = """
        print(complaint(lambda: double(x)))
        del os.environ["MATFUSE_LIBRARY_PATH"]
        assert (double(x) == 2 * x).all()
    """
    error = run_python(PRELUDE + script, MATFUSE_LIBRARY_PATH=link_libraries(tmp_path, "driver"))
    assert re.search(r"NVRTC was not found.*pip install nvidia-cuda-nvrtc", error)


@gpu
def test_no_cublas_until_it_is_installed(tmp_path):
    script = f"""
        double(x)
        os.environ["MATFUSE_LIBRARY_PATH"] = {link_libraries(tmp_path, "driver")!r}
        square, a = mf.fuse(lambda a: a @ a, device="cuda"), np.ones((600, 600))
        print(complaint(lambda: square(a)))
        assert (double(x[1:]) == 2 * x[1:]).all()
        del os.environ["MATFUSE_LIBRARY_PATH"]
        assert (square(a) == 600).all()
    """
    error = run_python(PRELUDE + script, MATFUSE_PORTABLE="1")
    assert re.search(r"cuBLAS was not found.*pip install nvidia-cublas", error)


@gpu
def test_a_forked_child_is_told_why_it_cannot_use_the_gpu():
    script = """
        double(x)
        if os.fork() == 0:
            print(complaint(lambda: double(x)), (mf.fuse(lambda x: x * 2)(x) == 2 * x).all())
            mf.clear_cache()
        else:
            assert os.wait()[1] == 0
            assert (double(x) == 2 * x).all()
    """
    assert re.search(r"forked.*spawn.* True$", run_python(PRELUDE + script))


@mf.fuse
def sum_of_table(x):
    """Its workspace is the square of its input."""
    return mf.cumulative_sum(x[:, None] * x, axis=1).max()


@gpu
def test_the_gpu_out_of_memory():
    import cupy

    free, total = cupy.cuda.Device().mem_info
    with pytest.raises(MemoryError, match=r"cuda:0 is out of memory: .* is needed"):
        sum_of_table(cupy.ones(2**20))
    # The scan's 66 GiB of tile totals may fit, but must not be kept. Other tests share the GPU.
    assert free - cupy.cuda.Device().mem_info[0] < total / 2
    assert sum_of_table(cupy.ones(100)) == 100


def test_the_host_out_of_memory():
    # It sums down the columns too, or the table could be made a few rows at a time.
    total = mf.fuse(lambda x: (x[:, None] * x).cumsum(1).cumsum(0).max(), device="cpu")
    with pytest.raises(MemoryError, match="memory"):
        total(np.ones(2**23))
    assert total(np.ones(100)) == 10_000


@mf.fuse
def busy(x, w):
    """It needs workspace, counters that last between calls, and a graph."""
    y = mf.iterate(4, lambda y: mf.roll(y @ w, 1, axis=0) + 1, x)
    return mf.cumulative_sum(y.reshape(-1)) - y.sum()


@gpu
@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
@pytest.mark.parametrize("streams", [1, 8])
def test_eight_threads_on_one_function(backend, streams):
    cupy, size = backend.xp, 200
    w = backend.array(np.eye(size))
    pool = [cupy.cuda.Stream(non_blocking=True) for _ in range(streams)]
    cupy.cuda.Device().synchronize()
    start = threading.Barrier(8)

    def work(number):
        with pool[number % streams]:
            x = cupy.full((size, size), float(number))
            start.wait()
            results = [busy(x, w) for _ in range(30)]
            wanted = (np.arange(1, size**2 + 1) - size**2) * (number + 4.0)
            for result in results:
                assert_array_equal(result.get(), wanted)

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


@gpu
def test_kernels_that_wait_across_blocks_can_run_at_once():
    import cupy

    size = 1000
    a, eye = cupy.ones((size, size), np.float32), cupy.asarray(np.eye(size, dtype=np.float32))
    ones = cupy.ones(2**23, np.int32)
    products = mf.fuse(lambda a, b: mf.iterate(20, lambda x: x @ b + 1, a))
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(4)]
    cupy.cuda.Device().synchronize()
    loops, scans = [], []
    for turn in range(5):
        for number, stream in enumerate(streams):
            with stream:
                if (turn + number) % 2:
                    loops.append(products(a, eye))
                else:
                    scans.append(mf.exclusive_scan(ones))
    cupy.cuda.Device().synchronize()
    assert all((result.get() == 21).all() for result in loops)
    assert all((result.get() == np.arange(ones.size)).all() for result in scans)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=gpu)], indirect=True)
def test_a_program_of_ten_thousand_operations(backend):
    def long_chain(x, y):
        for _ in range(2500):
            x, y = (x * 3) ^ y, (y + x) >> 1
        return x

    x, y = np.random.default_rng(0).integers(0, 2**31, (2, 1000), np.uint32)
    result = mf.fuse(long_chain)(backend.array(x), backend.array(y))
    assert_array_equal(backend.numpy(result), long_chain(x, y))


MEASURE = """
        import ctypes, gc, numpy as np, matfuse as mf, {module} as xp
        libc = ctypes.CDLL(None)

        def resident_mib():
            gc.collect()
            libc.malloc_trim(0)
            return int(open("/proc/self/statm").read().split()[1]) / 256

        fn = mf.fuse(lambda x, by: mf.iterate(4, lambda y: y[::-1] + by, x))
"""
modules = pytest.mark.parametrize("module", ["numpy", pytest.param("cupy", marks=gpu)])


@pytest.mark.heavy
@modules
def test_memory_is_flat_over_many_calls(module):
    script = """
        x = xp.ones(64)
        def call(count):
            for i in range(count):
                result = fn(x, float(i // 1000))
            assert result[0] == 1 + 4 * ((count - 1) // 1000)
            return resident_mib()
        before = call(10_000)
        print(call(100_000) - before)
    """
    assert float(run_python(MEASURE.format(module=module) + script)) < 3


@pytest.mark.heavy
@modules
def test_memory_is_flat_over_many_shapes(module):
    """Shorter arrays would each have a kernel of their own, which takes a minute in all."""
    script = """
        x = xp.ones(20_000)
        def call(sizes):
            for size in sizes:
                for _ in range(2):
                    result = fn(x[:size], 1.0)
            assert result[0] == 5
            del result
            return resident_mib()
        before = call(range(4008, 12_000, 8))
        print(call(range(11_996, 7996, -2)) - before)
    """
    assert float(run_python(MEASURE.format(module=module) + script)) < 8
