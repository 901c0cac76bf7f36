"""Small inputs that other array libraries got wrong, each also at a size for the tuned kernels."""

import os
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from support import delay_stream, python_command, run_python

A, B, C = np.float32([[[1, 0], [1, 1]], [[1, 1], [0, 1]], [[0, 1], [-1, 0]]])
AFTER = [A, [[1, 4], [0, 4]], [[1, 36], [1, 16]], [[1, 1444], [0, 289]]]

# A small case is repeated along the diagonal of a large one, whose answer is then as plain.
copies = pytest.mark.parametrize("copies", [1, 500])
sizes = pytest.mark.parametrize("n", [1, 1000])


def along_diagonal(block, copies):
    return np.kron(np.eye(copies, dtype=np.float32), np.float32(block))


@copies
@pytest.mark.parametrize("steps", range(4))
def test_products_in_a_loop(backend, steps, copies):
    a, b, c = (backend.array(along_diagonal(x, copies)) for x in (A, B, C))
    result = mf.process_matrices(a, b, c, steps)
    assert_array_equal(backend.numpy(result), along_diagonal(AFTER[steps], copies))
    assert not backend.xp.may_share_memory(result, a)


@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
@pytest.mark.gpu
@copies
@pytest.mark.parametrize("steps", range(4))
def test_products_in_the_callers_capture(backend, steps, copies):
    with backend.xp.cuda.Stream(non_blocking=True) as stream:
        a, b, c = (backend.array(along_diagonal(x, copies)) for x in (A, B, C))
        out = mf.process_matrices(a, b, c, steps)
        stream.begin_capture()
        mf.process_matrices(a, b, c, steps, out=out)
        graph = stream.end_capture()
        for _ in range(2):
            out.fill(-1)
            graph.launch(stream)
            assert_array_equal(backend.numpy(out), along_diagonal(AFTER[steps], copies))


@pytest.mark.parametrize("n", [2, 1 << 20])
def test_a_replay_leaves_earlier_results_alone(backend, n):
    f = mf.fuse(lambda x: x + 1)
    y = f(backend.array(np.ones(n, np.float32)))
    z = f(y)
    f(z)
    assert_array_equal(backend.numpy((y, z)), [np.full(n, 2), np.full(n, 3)])


@pytest.mark.parametrize("n", [1, 512])
@pytest.mark.parametrize(
    ("dtype", "x", "y", "product"),
    [("int32", 4097, 4097, 16785409), ("int64", 2**53 + 1, 1, 9007199254740993)],
)
def test_integers_do_not_pass_through_floats(backend, n, dtype, x, y, product):
    a, b = np.full((n, n), x, dtype), y * np.eye(n, dtype=dtype)
    result = backend.numpy(mf.matmul(backend.array(a), backend.array(b)))
    assert result.dtype == dtype
    assert set(result.ravel().tolist()) == {product}


@pytest.mark.parametrize("n", [2, 1000])
def test_inf_stays_inf(backend, n):
    a, b = (backend.array(np.full((n, n), value, np.float32)) for value in (np.inf, 1))
    assert np.isposinf(backend.numpy(mf.matmul(a, b))).all()


def test_scans_give_the_same_bits_each_time(backend):
    values = (1 / (1 + np.arange(2**20 + 7) % 97)).astype(np.float32)
    x = backend.array(values)
    first = mf.cumulative_sum(x)
    np.testing.assert_allclose(backend.numpy(first), np.cumsum(values, dtype=float), rtol=1e-4)
    assert all((mf.cumulative_sum(x) == first).all() for _ in range(100))


@pytest.mark.heavy
def test_indices_beyond_32_bits(backend):
    n = 2**32 + 5
    if not backend.is_gpu and os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 3 * n:
        pytest.skip("needs 12 GiB of memory")
    x = backend.xp.ones(n, np.uint8)
    result = mf.fuse(lambda x: mf.scan(mf.add, x, 0))(x)
    assert_array_equal(backend.numpy(result[-7:]), [255, 0, 1, 2, 3, 4, 5])
    assert_array_equal(backend.numpy(result[2**31 - 2 : 2**31 + 2]), [255, 0, 1, 2])


@pytest.mark.parametrize("n", [2, 16])
def test_a_batch_beyond_the_grids_limit(backend, n):
    a = np.ones((65_537, n, n), np.float32)
    b = a.copy()
    b[-1, -1, -1] = 2
    a, b = backend.array(a), backend.array(b)
    assert_array_equal(np.flatnonzero(~backend.numpy(mf.matrices_close(a, b))), [65_536])
    assert_array_equal(np.flatnonzero(backend.numpy(mf.matmul(a, b))[:, 0, -1] != n), [65_536])


@pytest.mark.parametrize("n", [2, 1000])
def test_a_product_overwrites_its_operands(backend, n):
    a = backend.array(np.ones((n, n), np.float32))
    assert mf.matmul(a, a, out=a) is a
    assert_array_equal(backend.numpy(a), np.full((n, n), n))


@copies
@pytest.mark.parametrize("steps", [1, 2, 3])
@pytest.mark.parametrize("target", ["a", "c", "a.T"])
def test_the_pipeline_overwrites_an_input(backend, target, steps, copies):
    a, b, c = (backend.array(along_diagonal(x, copies)) for x in (A, B, C))
    out = {"a": a, "c": c, "a.T": a.T}[target]
    mf.process_matrices(a, b, c, steps, out=out)
    assert_array_equal(backend.numpy(out), along_diagonal(AFTER[steps], copies))


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
def test_reversed_views(backend, dtype):
    a = backend.array(np.arange(6, dtype=dtype).reshape(2, 3))[::-1, ::-1]
    result = mf.matmul(a, backend.array(np.array([1, 10, 100], dtype)))
    assert_array_equal(backend.numpy(result), [345, 12])

    x, y = np.random.default_rng(0).integers(-4, 5, (2, 768, 768)).astype(np.float64)
    a, b = (backend.array(values.astype(dtype)) for values in (x, y))
    assert_array_equal(backend.numpy(mf.matmul(a[::-1, ::-1], b[::-1])), x[::-1, ::-1] @ y[::-1])


@pytest.mark.parametrize("backend", ["gpu", "portable"], indirect=True)
@pytest.mark.gpu
@sizes
def test_work_follows_the_callers_stream(backend, n):
    f = mf.fuse(lambda x: (x + 1, x @ x))
    with backend.xp.cuda.Stream(non_blocking=True) as stream:
        x = backend.xp.zeros((n, n), np.float32)
        f(x)
        delay_stream(stream)
        x[:] = 7
        total, product = backend.numpy(f(x))
    assert (total == 8).all()
    assert (product == 49 * n).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_unused_triangle(backend, dtype):
    f = mf.fuse(lambda a, b: mf.tril(a) @ b)
    product = lambda a, b: backend.numpy(f(*(backend.array(np.array(x, dtype)) for x in (a, b))))
    assert_array_equal(product([[1, np.nan], [2, 3]], [[1, 2], [3, 4]]), [[1, 2], [11, 16]])
    assert_array_equal(product(np.ones((2, 2)), [[1, 2], [np.inf, 4]]), [[1, 2], [np.inf, 6]])

    n = 1000
    a = np.where(np.tri(n), 1, np.nan)
    b = np.ones((n, n))
    b[np.arange(n), np.arange(n)] = np.inf
    assert_array_equal(product(a, b), np.cumsum(b, axis=0))


@pytest.mark.gpu
def test_processes_share_a_cache_that_may_be_damaged(tmp_path):
    script = """
        import numpy as np, matfuse as mf
        x = np.arange(1000, dtype=np.float32)
        assert np.array_equal(mf.fuse(lambda x: x * 3 + 1, device="cuda")(x), x * 3 + 1)
    """
    folder = tmp_path / "cache"
    environment = os.environ | {"MATFUSE_CACHE_DIR": str(folder)}
    racers = [subprocess.Popen(python_command(script), env=environment) for _ in range(8)]
    assert [racer.wait(120) for racer in racers] == [0] * 8

    def flip_a_byte(data):
        middle = len(data) // 2
        return data[:middle] + bytes([data[middle] ^ 0xFF]) + data[middle + 1 :]

    for damage in (lambda data: data[: len(data) // 2], flip_a_byte):
        entries = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]
        assert entries
        for entry in entries:
            entry.write_bytes(damage(entry.read_bytes()))
        run_python(script, MATFUSE_CACHE_DIR=str(folder))

    # Unlike a lack of permission, a file in the way stops root too.
    run_python(script, MATFUSE_CACHE_DIR=str(entries[0] / "cache"))


FORK = """
    import os, signal, numpy as np, matfuse as mf
    x = np.ones((600, 600), np.float32)
    work = lambda device: mf.fuse(lambda x: mf.tanh(x) * 0 + x @ x, device=device)
    on_cpu, on_device = work("cpu"), work(os.environ["DEVICE"])
    assert (on_cpu(x) == 600).all() and (on_device(x) == 600).all()
    if os.fork() == 0:
        signal.alarm(60)
        assert (on_cpu(x) == 600).all() and (work("auto")(x) == 600).all()
        for function in (on_device, work(os.environ["DEVICE"])):
            try:
                print((function(x) == 600).all())
            except RuntimeError as error:
                print(error)
    else:
        assert os.wait()[1] == 0
        assert (on_device(x) == 600).all()
"""


def test_the_cpu_works_after_a_fork():
    assert run_python(FORK, DEVICE="cpu").split() == ["True", "True"]


@pytest.mark.gpu
def test_the_gpu_gives_an_error_after_a_fork():
    errors = run_python(FORK, DEVICE="cuda").splitlines()
    assert len(errors) == 2
    assert all("fork" in error for error in errors)


def test_a_loop_with_a_tiny_body(backend):
    count = mf.fuse(lambda x, n: mf.iterate(n, lambda x: x + 1, x))
    x = backend.array(np.zeros(16))
    assert_array_equal(backend.numpy(count(x, 100_000)), np.full(16, 100_000))
    long, short = count.explain(x, 100_000), count.explain(x, 1000)
    assert (len(long.steps), long.workspace_bytes) == (len(short.steps), short.workspace_bytes)


@pytest.mark.parametrize("n", [64, 1000])
def test_products_keep_their_order_when_asked(backend, n):
    a, b, c = (
        backend.array(np.full(shape, value, np.float32))
        for shape, value in [((n, n), 1e-30), ((n, n), 1e30), ((n, 1), 1e30)]
    )
    result = mf.fuse(lambda a, b, c: (a @ b) @ c, reorder=False)(a, b, c)
    np.testing.assert_allclose(backend.numpy(result), np.full((n, 1), n * n * 1e30), rtol=2e-5)
