"""Chains of float32 products that have a cheaper order."""

import matfuse as mf
from bench.frameworks import Array
from bench.harness import Trial, row
from bench.rows.pipeline import widened

N = 4096
SIZES = {"vector": (N, N, N, 1), "thin": (N, N, N, 256), "low-rank": (N, 16, N, N)}


@row("chain/{name}", name=SIZES)
def chain(trial: Trial, name: str) -> None:
    """The yardstick is matfuse with that order written out, and so with no range to check."""
    m, j, k, n = SIZES[name]
    a, b, c = trial.uniform(m, j), trial.uniform(j, k), trial.uniform(k, n)
    wide_a, wide_b, wide_c = widened(a, b, c)
    trial.expect(wide_a @ (wide_b @ wide_c), tolerance=1e-5)
    trial.matfuse(mf.fuse(lambda a, b, c: a @ b @ c), a, b, c)
    trial.peer("cuBLAS in the cheap order", "cupy", lambda: lambda: a @ (b @ c))
    by_hand = mf.fuse(lambda a, b, c: a @ (b @ c), reorder=False)
    trial.peer("unchecked", "cupy", lambda: lambda: by_hand(a, b, c), competes=False)


@row("running_sum/50x1000")
def running_sum(trial: Trial) -> None:
    """Written out, so that it is one formula over all the products."""
    a, b = trial.uniform(50, 1000, 1000), trial.uniform(50, 1000, 1000)

    def total(a: Array, b: Array) -> Array:
        return sum(left @ right for left, right in zip(a, b, strict=True))

    trial.expect(total(a.astype("float64"), b.astype("float64")), tolerance=2e-6)
    trial.matfuse(mf.fuse(total), a, b, workspace_limit=5 * a[0].nbytes)
    trial.peer("CuPy", "cupy", lambda: lambda: total(a, b))
