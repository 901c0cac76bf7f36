"""Other CUDA contexts than the primary one."""

import pytest

from support import run_python

pytestmark = pytest.mark.gpu

PRELUDE = """
        import cupy as cp, numpy as np, matfuse as mf
        from cuda.bindings import driver as cu

        def ok(answer):
            assert answer[0] == cu.CUresult.CUDA_SUCCESS, answer[0]
            return answer[1] if len(answer) == 2 else answer[1:]

        def green_context():
            cp.zeros(1)
            kind = cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
            whole = ok(cu.cuDeviceGetDevResource(0, kind))
            parts = ok(cu.cuDevSmResourceSplitByCount(1, whole, 0, 32))[0]
            share = ok(cu.cuDevResourceGenerateDesc(parts, 1))
            flags = cu.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
            return ok(cu.cuCtxFromGreenCtx(ok(cu.cuGreenCtxCreate(share, 0, flags))))

        def own_context():
            ok(cu.cuInit(0))
            return ok(cu.cuCtxCreate(*[None] * (cu.CUDA_VERSION >= 13000), 0, 0))

        fill_slowly = cp.RawKernel('''
            extern "C" __global__ void fill(double* x, int count, double value) {
              for (long long end = clock64() + 50000000; clock64() < end;) {}
              for (int i = threadIdx.x; i < count; i += blockDim.x) x[i] = value;
            }''', "fill")
"""

# Each function gives x + 4 for a constant x: by a kernel, a graph, a loop in a graph, and cuBLAS.
FUNCTIONS = {
    "map": "lambda x: x + 4",
    "graph": "lambda x: mf.iterate(4, lambda y: mf.roll(y, 1, axis=0) + 1, x)",
    "until": "lambda x: mf.iterate(9, lambda y: y + 1, x, until=lambda y: (y - x).max() > 3)",
    "product": "lambda x: x @ (x / x.max()) / 512 + 4",
}


@pytest.mark.parametrize("context", ["green_context", "own_context"])
def test_the_current_contexts_default_stream_is_followed(context):
    pytest.importorskip("cuda.bindings")
    script = f"""
        context = {context}()
        ok(cu.cuCtxSetCurrent(context))
        x = cp.ones((512, 512))
        dense, strided = cp.empty_like(x), cp.empty_like(x).T
        for name, source in {FUNCTIONS!r}.items():
            function = mf.fuse(eval(source))
            for value, out in enumerate([dense] * 3 + [strided] * 2, 1):
                fill_slowly((1,), (256,), (x, np.int32(x.size), float(value)))
                assert (function(x, out=out).get() == value + 4).all(), (name, value)
        assert int(ok(cu.cuCtxGetCurrent())) == int(context)
    """
    run_python(PRELUDE + script)
