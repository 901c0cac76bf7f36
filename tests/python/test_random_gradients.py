"""The gradients of random programs, against differences. `--programs` and `--seed` choose them."""

import linecache

import numpy as np
import pytest

import matfuse as mf
from slopes import assert_has_slopes, random_source
from support import without_portable

DEFAULT_COUNT = {"cpu": 10, "gpu": 20}


@without_portable
def test_random_programs(backend, seeds):
    for seed in seeds:
        source, name, names = random_source(seed), f"<program {seed}>", {"np": np, "mf": mf}
        linecache.cache[name] = len(source), None, source.splitlines(True), name
        exec(compile(source, name, "exec"), names)
        arrays = np.random.default_rng(seed).normal(size=(3, 4, 4))
        try:
            assert_has_slopes(backend, names["program"], *arrays, order=1 + (seed % 5 == 0))
        except Exception as error:
            pytest.fail(f"seed {seed}: {error!r}\n{source}", pytrace=False)
