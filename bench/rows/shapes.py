"""Products of assorted shapes against cuBLAS, both inside a graph."""

from collections.abc import Callable
from functools import partial

import matfuse as mf
from bench import cublas
from bench.frameworks import Array, cupy_graph
from bench.harness import BEST, Trial, row
from bench.rows.pipeline import widened

# [batch*]MxKxN. A "t" marks a matrix that is stored transposed.
SHAPES = {
    "square": ["32x32x32", "128x128x128", "256x256x256", "512x512x512", "1024x1024x1024"],
    "large": ["2048x2048x2048", "4096x4096x4096", "1001x999x1003", "1000x2000x500-nt"],
    "vector": ["4096x4096x1", "1x4096x4096", "512x512x1", "1000000x32x1", "1x100000x250"],
    "dot": ["1x16000000x1", "1x10000x1"],
    "outer": ["4096x1x4096", "4096x16x4096", "3000x64x3000"],
    "skinny": ["8192x4096x4", "8x4096x8192", "8192x4096x16", "32x4096x4096", "1000000x3x3"],
    "thin": ["4096x4096x64", "96x4096x4096", "200000x256x48", "4096x32x4096"],
    "deep": ["8x1000000x8-tn", "32x500000x32-nt", "128x100000x128-tn"],
    "batch": ["2000000*2x2x2", "1000000*4x4x4", "100000*16x16x16", "10000*32x32x32"],
    "stack": ["1000*64x64x64", "64*256x256x256", "1000*128x128x1"],
}
NAMES = [f"{kind}/{shape}" for kind, shapes in SHAPES.items() for shape in shapes]

# Enough calls in a graph to hide its own launch, but no more than about a millisecond's worth.
MOST_CALLS = 20
WORK_PER_GRAPH = 2e10


def operands(trial: Trial, shape: str, dtype: str) -> tuple[Array, Array]:
    sizes, _, orders = shape.partition("-")
    *batch, m, k, n = map(int, sizes.replace("*", "x").split("x"))

    def matrix(rows: int, columns: int, order: str) -> Array:
        if order == "t":
            return trial.uniform(columns, rows, low=-1, dtype=dtype).T
        return trial.uniform(*batch, rows, columns, low=-1, dtype=dtype)

    return matrix(m, k, orders[:1]), matrix(k, n, orders[1:])


@row("shapes/{dtype}/{name}", dtype=["float32", "float64"], name=NAMES)
def shapes(trial: Trial, dtype: str, name: str) -> None:
    a, b = operands(trial, name.partition("/")[2], dtype)
    wide_a, wide_b = widened(a, b)
    exact, magnitudes = wide_a @ wide_b, abs(wide_a) @ abs(wide_b)
    unit = 2**-24 if dtype == "float32" else 2**-53
    trial.judge(lambda x: (abs(x - exact) / magnitudes).max(), (64 + a.shape[-1] / 64) * unit)

    calls = max(2, min(MOST_CALLS, int(WORK_PER_GRAPH / (a.size * b.shape[-1]))))
    trial.matfuse(mf.matmul, a, b, graph_calls=calls)
    routines: dict[str, Callable[[Array, Array], Array]] = {"cuBLAS gemm": cublas.gemm}
    if a.ndim == 2 and 1 in exact.shape:
        routines["cuBLAS gemv or dot"] = cublas.gemv
    for title, routine in routines.items():
        trial.peer(title, "cupy", partial(cupy_graph, partial(routine, a, b), calls), calls=calls)
    trial.goal(BEST, must=0.9, aim=1)
