"""GPU memory goes back to the driver with the programs that used it."""

import pytest

from support import run_python

pytestmark = pytest.mark.gpu

PRELUDE = """
        import os, subprocess, cupy as cp, numpy as np, matfuse as mf

        def held_mib():
            '''By this process alone, since other tests share the GPU.'''
            cp.get_default_memory_pool().free_all_blocks()
            query = "nvidia-smi --query-compute-apps=pid,used_memory --format=csv,noheader,nounits"
            rows = [row.split(", ") for row in subprocess.getoutput(query).splitlines()]
            return sum(int(row[1]) for row in rows if row[0] == str(os.getpid()))

        def needing_32_mib():
            return mf.fuse(lambda x: mf.cumulative_sum(x[:, None] * x, axis=1).max())

        def call_on(streams):
            function = needing_32_mib()
            for stream in streams:
                with stream:
                    assert function(x) == 2048
            return function

        streams = [cp.cuda.Stream(non_blocking=True) for _ in range(32)]
        x = cp.ones(2048)
        cp.cuda.Device().synchronize()
        first = call_on(streams[:1])
        before = held_mib()
"""


@pytest.mark.parametrize(
    "calls",
    ["call_on(streams)", "[call_on([stream]) for stream in streams]"],
    ids=["one function on many streams", "many functions"],
)
def test_clearing_the_cache_frees_every_streams_workspace(calls):
    script = f"""
        kept = {calls}
        during = held_mib()
        mf.clear_cache()
        print(before, during, held_mib())
    """
    before, during, after = map(int, run_python(PRELUDE + script).split())
    if during == 0:
        pytest.skip("nvidia-smi does not list this process")
    assert during - before > 900
    assert after <= before
