"""What the tests share."""

import concurrent.futures
import dataclasses
import functools
import importlib.util
import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import matfuse as mf

# JAX would otherwise take most of the GPU's memory from the other tests.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@functools.cache
def has_gpu():
    return importlib.util.find_spec("cupy") is not None and mf.gpu_count() > 0


@dataclasses.dataclass(frozen=True)
class Backend:
    name: str  # "cpu", "gpu" or "portable"

    @property
    def is_gpu(self):
        return self.name != "cpu"

    @property
    def xp(self):
        """NumPy or CuPy."""
        return importlib.import_module("cupy" if self.is_gpu else "numpy")

    def array(self, values):
        """A copy on this back end, with the same strides and the same misalignment."""
        values = np.asarray(values)
        if values.size == 0:
            return self.xp.empty(values.shape, values.dtype)
        low, high = byte_bounds(values)
        offset = values.ctypes.data - low
        staging = np.zeros(high - low + 256, np.uint8)
        lead = (low - staging.ctypes.data) % 256
        host = np.ndarray(values.shape, values.dtype, staging, lead + offset, values.strides)
        host[...] = values
        if not self.is_gpu:
            return host
        memory = self.xp.empty(high - low + 256, np.uint8)
        start = low % 256
        memory[start : start + high - low].set(staging[lead : lead + high - low])
        pointer = memory.data + (start + offset)
        return self.xp.ndarray(values.shape, values.dtype, pointer, values.strides)

    def numpy(self, result):
        """A result, or a tuple of them, as NumPy arrays. It must live on this back end."""
        if isinstance(result, tuple):
            return tuple(map(self.numpy, result))
        assert isinstance(result, self.xp.ndarray), f"{type(result)} on the {self.name} back end"
        return result.get() if self.is_gpu else result


# For breadth in a kernel that the portable path shares, since each case costs a compilation.
without_portable = pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


def whole_numbers(shape, dtype="float32"):
    """Their sums are exact in any order."""
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)


def fused(function):
    """`function` takes NumPy or matfuse, and then the arrays."""
    return mf.fuse(lambda *arrays: function(mf, *arrays))


def assert_equals_numpy(backend, function, *arrays):
    """`function` is as for `fused`."""
    results = backend.numpy(fused(function)(*map(backend.array, arrays)))
    with np.errstate(all="ignore"):
        expected = function(np, *arrays)
    if not isinstance(expected, tuple):
        results, expected = [results], [expected]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, np.asarray(wanted), strict=True)


def assert_compiles_cleanly(plan, local_memory=True):
    """Compiles each kernel of a GPU plan, with no GPU, and fails on spills or serialized wgmma."""
    target = re.search(r"sm_\d+", plan.target)
    assert target, f"a plan for {plan.target} has no kernels: pass target='sm_90' to explain"
    if "san.so" in os.environ.get("LD_PRELOAD", ""):
        return  # NVRTC is very slow under a sanitizer, which cannot see into it
    sources = {source: step for step in plan.steps for source in step.sources}
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = list(pool.map(lambda source: mf.compile_report(source, target[0]), sources))
    for step, report in zip(sources.values(), reports, strict=True):
        assert "registers" in report, f"no report for {step}:\n{report}"
        assert not re.search(r"\b[1-9]\d* bytes spill", report), f"{step} spills:\n{report}"
        assert local_memory or not re.search(r"\b[1-9]\d* bytes stack", report), report
        assert not re.search(r"C751[0-7]|serialized", report), f"{step} serializes:\n{report}"


def captured(cupy, work):
    """Returns what `work` does, and a function that replays it."""
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        stream.begin_capture()
        try:
            result = work()
        finally:
            graph = stream.end_capture()

    def replay():
        cupy.cuda.Device().synchronize()
        graph.launch(stream)
        stream.synchronize()

    return result, replay


def delay_stream(stream, milliseconds=50):
    """Keeps a CuPy stream busy, so that work which does not wait its turn shows."""
    _delay_kernel()((1,), (1,), (np.int64(milliseconds * 10**6),), stream=stream)


@functools.cache
def _delay_kernel():
    source = """
        __device__ long long now() {
          long long nanoseconds;
          asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
          return nanoseconds;
        }
        extern "C" __global__ void delay(long long nanoseconds) {
          for (const long long end = now() + nanoseconds; now() < end;) {}
        }
    """
    return importlib.import_module("cupy").RawKernel(source, "delay")


def python_command(script):
    """`script` is a path, or indented source text."""
    if isinstance(script, os.PathLike):
        return [sys.executable, script]
    return [sys.executable, "-c", textwrap.dedent(script)]


def run_python(script, timeout=120, **environment):
    """Runs a script in a new process with these extra variables, and returns what it printed."""
    done = subprocess.run(
        python_command(script),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert done.returncode == 0, f"exit status {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout
