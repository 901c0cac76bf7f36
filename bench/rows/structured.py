"""Integer, symmetric and triangular products on the GPU."""

import matfuse as mf
from bench import cublas
from bench.frameworks import Array, Call, cp, cupy_graph, to_torch, torch_compile, torch_graph
from bench.harness import BEST, Trial, row
from bench.rows.pipeline import judge_product

FLOAT64_TOLERANCE = 1e-13


@row("chain_product/{n}", n=[1024])
def chain_product(trial: Trial, n: int) -> None:
    a, b, c, d = (trial.integers(n, n, low=-10, high=11) for _ in range(4))

    def through_float64() -> Array:
        return ((a + b.T).astype("float64") @ c.astype("float64") @ d.T.astype("float64")).astype(
            "int32"
        )

    def compiled() -> Call:
        chain = torch_compile(
            lambda a, b, c, d: ((a + b.T).double() @ c.double() @ d.T.double()).int()
        )
        tensors = to_torch(a, b, c, d)
        return torch_graph(lambda: chain(*tensors))

    trial.expect((a + b.T) @ c @ d.T)
    trial.matfuse(mf.chain_product, a, b, c, d)
    trial.peer("CuPy", "cupy", lambda: lambda: (a + b.T) @ c @ d.T)
    trial.peer("CuPy through float64", "cupy", lambda: through_float64)
    trial.peer("torch.compile graph through float64", "torch", compiled)
    trial.goal(BEST, must=3.5, aim=6)


@row("matmul/int32/full-range/{n}", n=[2048])
def full_range_product(trial: Trial, n: int) -> None:
    """The worst case, with ten products of digits."""
    a, b = (trial.integers(n, n, low=-(2**31), high=2**31) for _ in range(2))
    trial.expect(a @ b)
    trial.matfuse(mf.matmul, a, b)
    trial.peer("CuPy", "cupy", lambda: lambda: a @ b)


@row("triangular_reduce/{n}", n=[2000])
def triangular_reduce(trial: Trial, n: int) -> None:
    matrix, i, f, d = (
        trial.uniform(*shape, low=-1, dtype="float64") for shape in [(n, n), (n,), (n, n), (n - 1,)]
    )

    def masked() -> Array:
        return (f[:, 1:] * (i[1:] * d)) @ cp.tril(matrix[1:])

    def scaling_and_trmm() -> Call:
        scaled, out = cp.empty((n, n))[:, :-1], cp.zeros((n, n))
        scale = cp.ElementwiseKernel("T x, T u, T v", "T y", "y = x * (u * v)")

        def call() -> Array:
            cublas.trmm(scale(f[:, 1:], i[1:], d, scaled), matrix[1:], out)
            return out

        return cupy_graph(call)

    trial.expect(masked(), FLOAT64_TOLERANCE)
    trial.matfuse(mf.triangular_reduce, matrix, i, f, d)
    trial.peer("scaling and DTRMM", "cupy", scaling_and_trmm)
    trial.peer("masked DGEMM", "cupy", lambda: masked)
    trial.goal("scaling and DTRMM", must=1.25, aim=1.6)


GRAM_GOALS = {1024: (1.2, 1.8), 4096: (0.95, 1.1), 8192: (0.95, 1.1)}


@row("gram/float64/{n}", n=GRAM_GOALS)
def gram(trial: Trial, n: int) -> None:
    a, out = trial.uniform(n, n, low=-1, dtype="float64"), cp.zeros((n, n))
    trial.expect(a.T @ a, FLOAT64_TOLERANCE)
    trial.matfuse(mf.gram, a)
    trial.peer("DSYRK, one triangle", "cupy", lambda: lambda: cublas.syrk(a, out), competes=False)
    trial.peer("CuPy", "cupy", lambda: lambda: a.T @ a)
    must, aim = GRAM_GOALS[n]
    trial.goal("DSYRK, one triangle", must=must, aim=aim)


@row("gram/float32/4096")
def gram_float32(trial: Trial) -> None:
    n = 4096
    a = trial.uniform(n, n, low=-1)
    judge_product(trial, a.T, a)
    trial.matfuse(mf.gram, a)
    trial.peer("CuPy", "cupy", lambda: lambda: a.T @ a)
    trial.goal("CuPy", must=5, aim=7)
