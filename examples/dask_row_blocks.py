"""Standardises a tall table, and fits a linear model to it, on a Dask cluster.

The function is plain NumPy. Given Dask arrays, it becomes a few passes over their blocks of rows.
With no argument this starts a local cluster; otherwise give a scheduler's address.
"""

import sys
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client

import matfuse as mf


def fit(x: Any, y: Any) -> tuple[Any, Any, Any]:
    z = (x - x.mean(0)) / x.std(0)
    weights = np.linalg.solve(z.T @ z, z.T @ (y - y.mean()))
    residuals = y - y.mean() - z @ weights
    return weights, residuals, abs(residuals).argmax()


def main() -> None:
    random = da.random.default_rng(0)
    x = random.normal(5, 2, (200_000, 8), chunks=(25_000, 8))
    y = x @ np.arange(8.0) + random.normal(0, 0.1, len(x), chunks=40_000)

    lazy = mf.fuse(fit)(x, y)  # three Dask arrays, and nothing has been computed
    weights, residuals, worst = dask.compute(*lazy)
    print(f"weights {weights.round(2)}; row {worst} is furthest out, by {residuals[worst]:.2f}")

    for found, expected in zip((weights, residuals, worst), fit(*dask.compute(x, y)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    print("all three agree with NumPy")


if __name__ == "__main__":
    local = {
        "host": "127.0.0.1",
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
    }
    with Client(sys.argv[1]) if len(sys.argv) > 1 else Client(**local):
        main()
