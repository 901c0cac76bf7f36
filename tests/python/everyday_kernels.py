"""What the everyday kernels share: their inputs, and what is promised for each.

The kernels are plain NumPy, with nothing done for matfuse's sake.
"""

import dataclasses
import enum
from collections.abc import Callable

import numpy as np


class Promise(enum.IntEnum):
    """Each includes those before it."""

    SAME = enum.auto()  # it does what the plain function does
    WHOLE = enum.auto()  # with no break
    ROLLED = enum.auto()  # in a plan whose steps do not grow with n
    FIXED = enum.auto()  # and whose workspace does not either


SAME, WHOLE, ROLLED, FIXED = Promise


@dataclasses.dataclass(frozen=True)
class Case:
    promise: Promise
    arguments: Callable  # of n
    tolerance: float = 1e-10
    gpu: bool = True


def kernel(*details, **options):
    def mark(function):
        function.case = Case(*details, **options)
        return function

    return mark


def noise(*shape, seed=0, dtype="float64"):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(dtype)


def zeros(*shape):
    return np.zeros(shape)


def positive_definite(n):
    return noise(n, n) @ noise(n, n).T + n * np.eye(n)


def labels(count, kinds):
    return np.random.default_rng(count).integers(0, kinds, count)


def generator():
    return np.random.default_rng(7)
