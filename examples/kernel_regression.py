"""A surface recovered from scattered, noisy samples by kernel regression, drawn as a PPM picture.

Every pixel weighs every sample. On a GPU that is 65,536 pixels by a million samples, whose weights
would take 244 GiB if they were stored. Without a GPU and CuPy, it takes fewer of both on the CPU.
"""

import argparse
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np

import matfuse as mf

on_gpu = importlib.util.find_spec("cupy") is not None and mf.gpu_count() > 0
xp = importlib.import_module("cupy" if on_gpu else "numpy")


N, SAMPLES = (256, 1_000_000) if on_gpu else (64, 10_000)
WIDTH = 0.1 * SAMPLES ** (-1 / 6)  # of the kernel


@mf.fuse
def regress(places: Any, points: Any, values: Any) -> Any:
    squared = ((places[:, None] - points[None]) ** 2).sum(axis=-1)
    return mf.softmax(squared * (-0.5 / WIDTH**2), axis=1) @ values


def surface(points: np.ndarray) -> Any:
    x, y = points.T
    return 0.5 + 0.4 * np.sin(9 * x * y + 2 * x) * np.cos(5 * y)


def save_picture(heights: np.ndarray, path: Path) -> None:
    """From 0 to 1, it goes from black through blue and cyan to white."""
    colours = np.clip(3 * heights[..., None] - np.arange(3)[::-1], 0, 1)
    height, width = heights.shape
    path.write_bytes(b"P6 %d %d 255\n" % (width, height) + (255 * colours).astype("u1").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default="regression.ppm")
    picture = parser.parse_args().picture

    rng = np.random.default_rng(0)
    points = rng.random((SAMPLES, 2), np.float32)
    values = surface(points) + 0.2 * rng.standard_normal(SAMPLES, np.float32)
    pixels = (np.indices((N, N), np.float32).reshape(2, -1).T + 0.5) / N

    fitted = regress(xp.asarray(pixels), xp.asarray(points), xp.asarray(values))
    fitted = fitted.get() if on_gpu else fitted

    samples = np.zeros((N, N))
    samples[tuple((N * points.T).astype(int))] = values
    save_picture(np.hstack([samples, fitted.reshape(N, N), surface(pixels).reshape(N, N)]), picture)

    error = np.sqrt(np.mean((fitted - surface(pixels)) ** 2))
    print(f"Wrote {picture}: the samples, the fit and the truth. Error: {error:.3f}, from 0.2")
    if not error < 0.05:
        sys.exit("That is too large: the result is wrong.")


if __name__ == "__main__":
    main()
