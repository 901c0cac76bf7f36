"""A default stream is that of the thread's current context, which need not be the primary one."""

import pytest

from support import run_python

pytestmark = pytest.mark.gpu

# CuPy's own calls may make the primary context current, so the driver allocates and copies.
SCRIPT = """
    import cupy as cp, numpy as np, matfuse as mf
    from cuda.bindings import driver as cu

    def ok(answer):
        assert answer[0] == cu.CUresult.CUDA_SUCCESS, answer[0]
        return answer[1] if len(answer) == 2 else answer[1:]

    def green_context():
        kind = cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
        whole = ok(cu.cuDeviceGetDevResource(0, kind))
        parts = ok(cu.cuDevSmResourceSplitByCount(1, whole, 0, 32))[0]
        share = ok(cu.cuDevResourceGenerateDesc(parts, 1))
        flags = cu.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
        return ok(cu.cuCtxFromGreenCtx(ok(cu.cuGreenCtxCreate(share, 0, flags))))

    def own_context():
        return ok(cu.cuCtxCreate(*[None] * (cu.CUDA_VERSION >= 13000), 0, 0))

    def new_matrix(size):
        ok(cu.cuCtxSetCurrent(context))
        memory = cp.cuda.UnownedMemory(int(ok(cu.cuMemAlloc(4 * size**2))), 4 * size**2, None, 0)
        return cp.ndarray((size, size), np.float32, cp.cuda.MemoryPointer(memory, 0))

    def fill(array, value):
        bits = int(np.float32(value).view(np.uint32))
        ok(cu.cuMemsetD32Async(array.data.ptr, bits, array.size, 0))

    cp.zeros(1)
    context = {context}()
    x, out, ballast = new_matrix(1024), new_matrix(1024), new_matrix(8192)
    seen = np.empty(x.shape, np.float32)

    # Each adds 4 to a constant matrix, in another of the runtime's ways.
    mean = lambda x: x @ mf.full(x.shape, 1 / 1024, dtype=x.dtype)
    gain = lambda y, x: (y - x).max()
    functions = dict(
        kernel=mf.fuse(lambda x: x + 4),
        graph=mf.fuse(lambda x: mf.iterate(4, lambda y: mf.roll(y, 1, axis=0) + 1, x)),
        until=mf.fuse(lambda x: mf.iterate(9, lambda y: y + 1, x, until=lambda y: gain(y, x) > 3)),
        cublas=mf.fuse(lambda x: mean(x) + 4, precision="plain"),
        cooperative=mf.fuse(lambda x: mf.iterate(4, lambda y: mean(y) + 1, x)),
    )
    for name, function in functions.items():
        for value, result in enumerate([out] * 3 + [out.T] * 2):
            ok(cu.cuCtxSetCurrent(context))
            for _ in range(100):
                fill(ballast, 0)
            fill(x, value)
            function(x, out=result)
            assert int(ok(cu.cuCtxGetCurrent())) == int(context), (name, value)
            ok(cu.cuMemcpyDtoH(seen.ctypes.data, out.data.ptr, seen.nbytes))
            assert (seen == value + 4).all(), (name, value, seen)
"""


@pytest.mark.parametrize("context", ["green_context", "own_context"])
def test_calls_keep_their_place_on_the_default_stream(context):
    pytest.importorskip("cuda.bindings")
    run_python(SCRIPT.format(context=context))
