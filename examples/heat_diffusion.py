"""Heat spreading from three discs through a plate with insulated edges, drawn as a PPM picture.

It runs on the GPU if there is one and CuPy is installed, and otherwise on the CPU.
"""

import argparse
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np

import matfuse as mf

N = 256
RATE = 0.2  # diffusivity * time step / spacing ** 2; the scheme is stable up to 1/4
STEPS = 400  # between frames
FRAMES = 4

on_gpu = importlib.util.find_spec("cupy") is not None and mf.gpu_count() > 0
xp = importlib.import_module("cupy" if on_gpu else "numpy")


@mf.fuse
def diffuse(plate: mf.Expr, rate: float, steps: int) -> Any:
    def rule(u: mf.Neighbours) -> Any:
        return u[0, 0] + rate * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u[0, 0])

    # With "edge", a cell outside is as warm as its neighbour inside, so no heat leaves.
    return mf.iterate(steps, lambda plate: mf.stencil(rule, plate, boundary="edge"), plate)


def by_cosines(plate: np.ndarray, steps: int) -> Any:
    """The same in closed form: each step scales each of the plate's cosine modes."""
    mirrored = np.pad(plate.astype(np.float64), (0, N), mode="symmetric")
    loss = 4 * RATE * np.sin(np.pi * np.fft.fftfreq(2 * N)) ** 2
    decay = (1 - loss[:, None] - loss) ** steps
    return np.fft.ifft2(np.fft.fft2(mirrored) * decay).real[:N, :N]


def save_picture(temperature: np.ndarray, path: Path) -> None:
    """From 0 to 1, it goes from black through red and yellow to white."""
    colours = np.clip(3 * temperature[..., None] - np.arange(3), 0, 1)
    height, width = temperature.shape
    path.write_bytes(b"P6 %d %d 255\n" % (width, height) + (255 * colours).astype("u1").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default="heat.ppm")
    picture = parser.parse_args().picture

    y, x = np.mgrid[:N, :N] / N
    discs = [(0.3, 0.3, 0.16), (0.7, 0.55, 0.1), (0.3, 0.88, 0.07)]
    start = np.any([np.hypot(x - cx, y - cy) < r for cx, cy, r in discs], 0).astype(np.float32)

    frames = [xp.asarray(start)]
    while len(frames) < FRAMES:
        frames.append(diffuse(frames[-1], RATE, STEPS))
    strip = xp.hstack(frames).get() if on_gpu else np.hstack(frames)
    save_picture(strip, picture)

    error = abs(strip[:, -N:] - by_cosines(start, STEPS * (FRAMES - 1))).max()
    print(f"Wrote {picture}. Largest error against the closed form: {error:.1e}")
    if not error < 1e-5:
        sys.exit("That is too large: the result is wrong.")


if __name__ == "__main__":
    main()
