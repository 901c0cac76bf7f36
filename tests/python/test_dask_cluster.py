"""Fused functions on a cluster of processes on this machine."""

import os
import signal
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf
from support import run_python

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.heavy

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_row_blocks.py"
MEMORY_LIMIT = (900 if find_spec("cupy") else 300) << 20  # Dask imports CuPy if it can


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            local_directory=tmp_path_factory.mktemp("workers"),
            dashboard_address=None,
            env={"MATFUSE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@mf.fuse
def covariance(x):
    centred = x - x.mean(0)
    return centred.T @ centred / len(x), centred.argmax(0)


def test_data_larger_than_a_workers_memory(client):
    """Block k is 2**18 rows of (k, 1, -k, 0)."""
    count, rows = (MEMORY_LIMIT >> 23) + 11, 1 << 18
    fill = lambda block_id=None: np.tile([block_id[0], 1.0, -block_id[0], 0], (rows, 1))
    x = da.map_blocks(fill, chunks=((rows,) * count, (4,)), dtype=float, meta=np.empty((0, 0)))
    assert x.nbytes > MEMORY_LIMIT
    matrix, positions = client.compute(covariance(x), sync=True)
    signs = np.array([1, 0, -1, 0])
    assert_allclose(matrix, np.outer(signs, signs) * np.arange(count).var(), rtol=1e-12)
    assert positions.tolist() == [(count - 1) * rows, 0, 0, 0]


def test_a_worker_that_is_killed_midway_changes_no_bit(client, tmp_path):
    values = np.random.default_rng(0).normal(3, 1, (4000, 5)).astype("float32")
    marker = tmp_path / "killed"

    def fatal_once(block, block_id=None):
        if block_id[0] == 10 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    x = da.from_array(values, (200, 5))
    undisturbed = client.compute(covariance(x), sync=True)
    # Between the two passes, so that finished blocks and totals are lost.
    centred = mf.fuse(lambda x: x - x.mean(0))(x).map_blocks(fatal_once, meta=values[:0])
    disturbed = client.compute(
        mf.fuse(lambda c: (c.T @ c / len(c), c.argmax(0)))(centred), sync=True
    )
    assert marker.exists()
    for after, before in zip(disturbed, undisturbed, strict=True):
        assert_array_equal(after, before)
    assert_allclose(disturbed[0], np.cov(values.T, bias=True), atol=1e-5)


def test_the_example():
    assert "agree with NumPy" in run_python(EXAMPLE, timeout=300)
