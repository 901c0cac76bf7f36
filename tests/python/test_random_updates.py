"""Random programs with updates, views and loops. `--programs` and `--seed` choose them."""

import numpy as np
import pytest

from plain_oracle import assert_same_as_plain
from random_updates import random_program

DEFAULT_COUNT = {"cpu": 110, "gpu": 10}


def check(program, backend):
    function = program.function()
    try:
        assert_same_as_plain(backend, function, *program.arguments, whole=program.whole)
    except TypeError as error:
        if "NumPy may overwrite a part of the source" not in str(error):
            raise
        assert_same_as_plain(backend, function, *program.arguments)  # see test_overlaps.py


def check_all(seeds, backend):
    failures = []
    for program in map(random_program, seeds):
        try:
            with np.errstate(over="ignore"):
                check(program, backend)
        except Exception as error:
            about = f"{program.arguments[1].dtype}, has_source={program.has_source}"
            failures.append(f"seed {program.seed} ({about}): {error!r}\n{program.source}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
def test_on_the_cpu(backend, seeds):
    check_all(seeds, backend)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_on_the_gpu(backend, seeds):
    check_all(seeds, backend)
