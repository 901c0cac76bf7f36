"""What a program is written with."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import matfuse as mf
from bench.frameworks import Array

Arrays = tuple[Array, ...]
Namespace = Any
Loop = Callable[..., Any]


class Source:
    """Makes inputs as arrays of `xp`. A `scale` under 1 shrinks them, for tests."""

    def __init__(self, xp: Namespace = np, scale: float = 1) -> None:
        self.xp = xp
        self._scale = scale
        self._random = xp.random.default_rng(0)

    def size(self, full: int, axes: int = 1, least: int = 8) -> int:
        """The length of one of `axes` axes that shrink together."""
        return max(least, int(full * self._scale ** (1 / axes)))

    def normal(self, *shape: int) -> Array:
        return self._random.standard_normal(shape, dtype=np.float32)

    def uniform(self, *shape: int, low: float = 0, high: float = 1) -> Array:
        return low + (high - low) * self._random.random(shape, dtype=np.float32)

    def integers(self, *shape: int, high: int) -> Array:
        return self._random.integers(0, high, shape, dtype=np.int32)

    def given(self, values: Any, dtype: str = "float32") -> Array:
        return self.xp.asarray(np.asarray(values, dtype))


def python_loop(count: int, body: Callable[..., Any], state: Any, over: Any = None) -> Any:
    for t in range(count):
        if over is None:
            state = body(state)
        else:
            state = body(state, tuple(x[t] for x in over) if isinstance(over, tuple) else over[t])
    return state


@dataclass(frozen=True)
class Program:
    function: Callable[..., Array]
    inputs: Callable[[Source], Arrays]
    tolerance: float = 1e-5  # of the error's norm, over that of the result in float64

    def fused(self, **options: Any) -> Any:
        return mf.fuse(functools.partial(self.function, mf, mf.iterate), **options)
