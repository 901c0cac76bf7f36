"""What a row is written with.

@row("matmul/float32/{n}", n=[1024, 2048])
def matmul(trial: Trial, n: int) -> None:
    a, b = trial.uniform(n, n), trial.uniform(n, n)
    trial.expect(a.astype("float64") @ b.astype("float64"), tolerance=1e-5)
    trial.matfuse(mf.matmul, a, b)
    trial.peer("cuBLAS", "cupy", lambda: lambda: a @ b)
    trial.goal("cuBLAS", must=2, aim=3)
"""

import functools
import itertools
import math
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import matfuse as mf
from bench.frameworks import Array, Call, cp, cupy_graph
from bench.timing import seconds_per_call

MATFUSE = "matfuse"
BEST = "best peer"  # the fastest one that is accurate
COPY = "copy"
MIB = 1 << 20
SPINNING_SECONDS = 0.3  # for which the threads of the last library to run may keep the cores


@dataclass
class Timing:
    name: str
    microseconds: float | None = None
    error: float | None = None  # against the reference
    accurate: bool = True
    competes: bool = True  # false for a yardstick, which does other work
    failure: str | None = None


@dataclass
class Goal:
    """A speed-up over the peer `against`, or with none, a time in microseconds."""

    against: str | None
    must: float
    aim: float | None
    reached: float | None = None  # none if the peer did not run

    def verdict(self) -> str:
        if self.reached is None:
            return "not measured"
        sign = 1 if self.against else -1
        if self.aim is not None and sign * self.reached >= sign * self.aim:
            return "aim met"
        return "met" if sign * self.reached >= sign * self.must else "SHORT"


@dataclass
class Result:
    row: str
    timings: list[Timing] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)
    steps: int = 1
    workspace_bytes: int | None = None
    workspace_limit: int | None = None
    failure: str | None = None

    def time_of(self, name: str) -> float | None:
        def matches(timing: Timing) -> bool:
            if name == BEST:
                return timing.name != MATFUSE and timing.accurate and timing.competes
            return timing.name == name

        times = [timing.microseconds for timing in self.timings if matches(timing)]
        return min((taken for taken in times if taken is not None), default=None)

    def fits_workspace(self) -> bool:
        return self.workspace_limit is None or (self.workspace_bytes or 0) <= self.workspace_limit

    def is_right(self) -> bool:
        ours = [timing for timing in self.timings if timing.name == MATFUSE]
        return self.failure is None and all(timing.accurate for timing in ours)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:400]


def _as_tuple(result: Any) -> tuple[Array, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


class Trial:
    """One run of a row. Say what to `expect` first, and give the goals last."""

    def __init__(self, name: str, *, gpu: bool, frameworks: Collection[str], timed: bool) -> None:
        self.result = Result(name)
        self.xp: Any = cp if gpu else np  # where the row's inputs live
        self.timed = timed  # false when the run only fills the caches
        self._gpu = gpu
        self._frameworks = frameworks
        self._random = self.xp.random.default_rng(1)
        self._error_of: Callable[[Any], float] | None = None
        self._tolerance = 0.0

    def uniform(
        self, *shape: int, low: float = 0, high: float = 1, dtype: str = "float32"
    ) -> Array:
        values = self._random.random(shape, dtype=np.dtype(dtype).type)
        return values if (low, high) == (0, 1) else values * (high - low) + low

    def normal(self, *shape: int) -> Array:
        return self._random.standard_normal(shape, dtype=np.float32)

    def integers(self, *shape: int, low: int, high: int, dtype: str = "int32") -> Array:
        return self._random.integers(low, high, shape).astype(dtype)

    def per_step(self, steps: int) -> None:
        """Reports times for one of the `steps` that each call takes."""
        self.result.steps = steps

    def expect(self, reference: Any, tolerance: float = 0) -> None:
        """Results may differ from `reference`, an array or a tuple, by `tolerance` times its
        largest magnitude. Where it is not finite they must equal it."""

        def error_of(result: Any) -> float:
            pairs = zip(_as_tuple(result), _as_tuple(reference), strict=True)
            return max(self._relative_error(actual, expected) for actual, expected in pairs)

        self.judge(error_of, tolerance)

    def judge(self, error_of: Callable[[Any], float], tolerance: float = 0) -> None:
        """`expect` with the row's own measure, which gets results as arrays of `xp`."""
        self._error_of = error_of
        self._tolerance = tolerance

    def matfuse(
        self,
        function: Callable[..., Any],
        *args: Any,
        graph_calls: int = 0,
        host_only: bool = False,
        workspace_limit: int | None = None,
    ) -> None:
        """Times `function(*args)`, a fused or ready-made function; with `graph_calls`, that many
        times inside one graph. The workspace limit is by default twice the inputs and outputs,
        plus 32 MiB."""
        call: Call = functools.partial(function, *args)
        arrays = [array for array in (*args, *_as_tuple(call())) if hasattr(array, "nbytes")]
        usual_limit = 2 * sum(array.nbytes for array in arrays) + 32 * MIB
        fused: Any = function if hasattr(function, "explain") else mf.fuse(function)
        self.result.workspace_bytes = fused.explain(*args).workspace_bytes
        self.result.workspace_limit = usual_limit if workspace_limit is None else workspace_limit
        if graph_calls:
            call = cupy_graph(call, graph_calls)
        self._measure(Timing(MATFUSE), call, graph_calls or 1, host_only)

    def peer(
        self,
        name: str,
        framework: str,
        prepare: Callable[[], Call],
        *,
        calls: int = 1,
        host_only: bool = False,
        competes: bool = True,
    ) -> None:
        """Times what `prepare` returns, if `framework` was chosen. That does the work `calls`
        times, as a graph may. One that does not compete is a yardstick, and is not checked."""
        if framework not in self._frameworks:
            return
        try:
            self._measure(Timing(name, competes=competes), prepare(), calls, host_only)
        except Exception as error:
            self.result.timings.append(Timing(name, failure=describe(error)))

    def copy(self, traffic_bytes: int) -> None:
        """The yardstick `COPY`: a copy whose reads and writes add up to `traffic_bytes`."""

        def prepare() -> Call:
            source = self.uniform(traffic_bytes // 8)
            return functools.partial(self.xp.copyto, self.xp.empty_like(source), source)

        self.peer(COPY, "cupy" if self._gpu else "numpy", prepare, competes=False)

    def record(self, name: str, seconds: float, result: Any, *, competes: bool = True) -> None:
        """For a time that the row took itself."""
        timing = Timing(name, microseconds=seconds * 1e6, competes=competes)
        self._check(timing, result)
        self.result.timings.append(timing)

    def goal(self, against: str, *, must: float, aim: float | None = None) -> None:
        """matfuse must be `must` times as fast as the peer `against`, which may be `BEST`."""
        ours, theirs = self.result.time_of(MATFUSE), self.result.time_of(against)
        self.result.goals.append(
            Goal(against, must, aim, theirs / ours if ours and theirs else None)
        )

    def deadline(self, *, must: float, aim: float | None = None) -> None:
        """matfuse must take at most `must` microseconds."""
        self.result.goals.append(Goal(None, must, aim, self.result.time_of(MATFUSE)))

    def _measure(self, timing: Timing, call: Call, calls: int, host_only: bool) -> None:
        self._wait(())  # the inputs may come from another framework's stream
        result = call()
        self._wait(result)
        if timing.competes:
            self._check(timing, result)
        del result
        if self.timed:
            if not self._gpu:
                time.sleep(SPINNING_SECONDS)
            seconds = seconds_per_call(call, self._wait, host_only=host_only)
            timing.microseconds = seconds * 1e6 / (calls * self.result.steps)
        self.result.timings.append(timing)

    def _wait(self, result: Any) -> None:
        for array in _as_tuple(result):
            if hasattr(array, "block_until_ready"):
                array.block_until_ready()
        if self._gpu:
            cp.cuda.runtime.deviceSynchronize()

    def _check(self, timing: Timing, result: Any) -> None:
        if self._error_of is None:
            raise RuntimeError("a row must say what it expects before it times anything")
        arrays = tuple(self._adopt(array) for array in _as_tuple(result))
        timing.error = float(self._error_of(arrays if len(arrays) > 1 else arrays[0]))
        timing.accurate = timing.error <= self._tolerance

    def _adopt(self, array: Array) -> Array:
        if isinstance(array, np.ndarray | np.generic | self.xp.ndarray):
            return self.xp.asarray(array)
        is_bfloat16 = str(array.dtype) == "torch.bfloat16"  # which CuPy and NumPy may lack
        return self.xp.from_dlpack(array.float() if is_bfloat16 else array)

    def _relative_error(self, actual: Array, expected: Array) -> float:
        xp = self.xp
        if actual.shape != expected.shape:
            return math.inf
        same = (actual == expected) | (xp.isnan(actual) & xp.isnan(expected))
        if same.size == 0 or same.view("uint8").min():  # CuPy takes many seconds to compile `all`
            return 0.0
        if expected.dtype.kind != "f":
            return math.inf
        worst = float(xp.abs(xp.where(same, 0, actual - expected)).max())
        largest = float(xp.abs(xp.where(xp.isfinite(expected), expected, 0)).max())
        return worst / largest if largest and math.isfinite(worst) else math.inf


@dataclass(frozen=True)
class Row:
    name: str
    gpu: bool
    body: Callable[[Trial], None]

    def run(self, frameworks: Collection[str], *, timed: bool) -> Result:
        trial = Trial(self.name, gpu=self.gpu, frameworks=frameworks, timed=timed)
        try:
            self.body(trial)
        except Exception as error:
            trial.result.failure = describe(error)
        return trial.result


ROWS: list[Row] = []

Body = Callable[..., None]


def row(name: str, /, *, gpu: bool = True, **choices: Iterable[Any]) -> Callable[[Body], Body]:
    """Adds a row for each combination of `choices`, which fill in `name` and go to the body."""

    def register(body: Body) -> Body:
        for values in itertools.product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            ROWS.append(Row(name.format(**chosen), gpu, functools.partial(body, **chosen)))
        return body

    return register
