"""The peers' frameworks, imported on first use, and the glue between them."""

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

NAMES = ("numpy", "cupy", "torch", "jax", "numba")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "matfuse-bench"

Array = Any  # of any framework
Call = Callable[[], Any]


class _Lazy:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        module = importlib.import_module(self._name)
        vars(self).update(vars(module))  # torch.compile cannot trace through an import
        return getattr(module, attribute)


cp: Any = _Lazy("cupy")
torch: Any = _Lazy("torch")
jax: Any = _Lazy("jax")
jnp: Any = _Lazy("jax.numpy")
numba: Any = _Lazy("numba")

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the frameworks share one GPU
os.environ.setdefault("JAX_ENABLE_X64", "1")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CACHE / "jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def is_installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


@functools.cache
def has_gpu() -> bool:
    """GPU rows keep their inputs in CuPy arrays, so they need CuPy too."""
    return is_installed("cupy") and bool(cp.cuda.is_available())


def to_torch(*arrays: Array) -> list[Array]:
    return [torch.from_dlpack(array) for array in arrays]


def to_jax(*arrays: Array) -> list[Array]:
    return [jnp.asarray(array.get()) for array in arrays]


def torch_compile(function: Callable[..., Any]) -> Any:
    """Compiled for exact shapes, and afresh: Dynamo gives up on code that sees many shapes."""
    torch.compiler.reset()
    return torch.compile(function, dynamic=False, fullgraph=True)


def torch_graph(call: Call, calls: int = 1) -> Call:
    """Replays `calls` calls from one `torch.cuda.CUDAGraph`, and gives the last one's result."""
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(calls):
            result = call()

    def replay(_keep_alive: object = call) -> Any:
        graph.replay()
        return result

    return replay


def cupy_graph(call: Call, calls: int = 1) -> Call:
    """The same through CuPy's stream capture, with a pool that only the graph uses."""
    stream = cp.cuda.Stream(non_blocking=True)
    pool = cp.cuda.MemoryPool()
    cp.cuda.runtime.deviceSynchronize()
    with stream, cp.cuda.using_allocator(pool.malloc):
        call()
        stream.synchronize()
        stream.begin_capture()
        try:
            for _ in range(calls):
                result = call()
        finally:
            graph = stream.end_capture()

    def replay(_keep_alive: object = (call, pool)) -> Any:
        graph.launch(stream)
        return result

    return replay
