"""The `backend` fixture, skipping what needs a GPU, and sharing one among processes."""

import sys
import zlib

import pytest

from support import Backend, has_gpu

NO_GPU = "needs a GPU and CuPy"
BATCH = 5  # random programs in a test, so that `-n` can share them out


def pytest_addoption(parser):
    group = parser.getgroup("matfuse")
    group.addoption("--programs", type=int, help="how many random programs to try on a back end")
    group.addoption("--seed", type=int, default=0, help="the number of the first random program")
    group.addoption("--sample", type=int, default=1, help="run about one case in this many")


def pytest_collection_modifyitems(config, items):
    """`--sample N` keeps each test's first case, and about one in N of its others."""
    every, seen = config.getoption("sample"), set()

    def is_kept(item):
        name, _, case = item.nodeid.partition("[")
        is_first = name not in seen
        seen.add(name)
        return is_first or zlib.crc32(case.encode()) % every == 0

    items[:] = filter(is_kept, items)


def pytest_generate_tests(metafunc):
    """`seeds` is a batch of random programs, of which the module has a `DEFAULT_COUNT`."""
    if "seeds" not in metafunc.fixturenames:
        return
    first, count = metafunc.config.getoption("seed"), metafunc.config.getoption("programs")
    device = "gpu" if metafunc.definition.get_closest_marker("gpu") else "cpu"
    seeds = range(first, first + (count or metafunc.module.DEFAULT_COUNT[device]))
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    metafunc.parametrize("seeds", batches, ids=lambda batch: f"from {batch[0]}")


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("gpu", marks=pytest.mark.gpu),
        pytest.param("portable", marks=pytest.mark.gpu),
    ]
)
def backend(request, monkeypatch):
    """Runs a test on NumPy arrays, and on CuPy arrays with the tuned and the portable kernels."""
    if request.param == "portable":
        monkeypatch.setenv("MATFUSE_PORTABLE", "1")
    else:
        monkeypatch.delenv("MATFUSE_PORTABLE", raising=False)
    return Backend(request.param)


@pytest.fixture
def way(request, monkeypatch):
    """A back end for `routines.each_way`."""
    monkeypatch.setenv("MATFUSE_ROUTINES", "none" if request.param == "definition" else "")
    return Backend("gpu" if request.param == "gpu" else "cpu")


@pytest.fixture(autouse=True)
def _give_back_cached_gpu_memory():
    """Otherwise each process of `-n` would keep as much as its largest test took."""
    yield
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip(NO_GPU)


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    count = sum(NO_GPU in str(report.longrepr) for report in skipped)
    terminalreporter.write_line(f"{count} tests were skipped for want of a GPU.")
