"""What `fuse` does with arguments, closures and results, and when it traces."""

import collections
import concurrent.futures
import gc
import typing
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matfuse as mf
from matfuse._fused import MAX_PROGRAMS
from matfuse._run import Run
from matfuse._values.programs import Planned
from random_programs import LAYOUTS, laid_out

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def planned(monkeypatch):
    """A list that grows each time that a program is planned."""
    programs = []
    plain = Planned.__new__

    def noted(cls, *parts):
        programs.append(None)
        return plain(cls, *parts)

    monkeypatch.setattr(Planned, "__new__", noted)
    return programs


@pytest.fixture
def runs(monkeypatch):
    """A list that grows each time that a fused function is run, and not replayed."""
    started = []
    plain = Run.start
    monkeypatch.setattr(Run, "start", lambda *args: started.append(None) or plain(*args))
    return started


def test_arguments_nest_and_take_keywords(backend):
    Pair = collections.namedtuple("Pair", "left right")

    @mf.fuse
    def f(pair, *, extra):
        return pair.left * pair.right[1] + extra["shift"], extra["arrays"][0] - pair.right[0]

    x = backend.array(X)
    results = f(Pair(x, [3, 2.0]), extra={"arrays": (x,), "shift": 0.5})
    assert_array_equal(backend.numpy(results), [X * 2 + 0.5, X - 3])


def test_keywords_are_told_apart_by_name():
    f = mf.fuse(lambda a, b: a - b)
    assert_array_equal([f(a=X, b=2 * X), f(b=X, a=2 * X)], [-X, X])


def test_floats_are_run_time_values(backend, planned):
    f = mf.fuse(lambda x, scale: x * scale)
    for scale in (0.5, -3.0, np.float64(0.1), np.inf):
        result = backend.numpy(f(backend.array(X + 1), scale))
        assert_array_equal(result, (X + 1) * float(scale), strict=True)
    assert len(planned) == 1


@pytest.mark.parametrize("scalar", [np.float32(0.1), np.int8(3), np.uint64(2**63), np.True_, 2**63])
def test_scalars_promote_as_in_numpy(scalar):
    x = np.arange(3, dtype=np.uint64 if type(scalar) is int else np.int16)
    assert_array_equal(mf.fuse(lambda x, s: x * s)(x, scalar), x * scalar, strict=True)
    assert_array_equal(mf.fuse(lambda x: x * scalar)(x), x * scalar, strict=True)


def test_a_librarys_attributes_prevent_no_replay(runs):
    f = mf.fuse(lambda x: np.r_[np.add.reduce(x), mf.square(x) * np.pi][np.newaxis])
    for _ in range(3):
        assert_array_equal(f(np.ones(2)), [[2, np.pi, np.pi]])
    assert len(runs) == 1


def test_ints_bools_and_strings_are_part_of_the_trace(runs):
    f = mf.fuse(lambda x, how: x + len(repr(how)))
    kinds = [1, True, "1", None, np.int64(1), (1,), [1], 2**70, np.float32]
    for how in kinds * 2:
        assert_array_equal(f(X, how), X + len(repr(how)))
    assert len(runs) == len(kinds)


def test_each_shape_dtype_and_layout_is_planned_once(planned):
    f = mf.fuse(lambda x: x + 1)
    arrays = [X, X[:1], X.astype(np.int32), X.T, np.asfortranarray(X)]
    for x in arrays * 2:
        assert_array_equal(f(x), x + 1, strict=True)
    assert len(planned) == len(arrays)


def test_closed_over_arrays_are_read_at_each_call(backend):
    weights, shift = backend.array(np.eye(3, dtype=np.float32)), 1
    f = mf.fuse(lambda x: (x @ weights + shift, weights @ x.T))
    x = backend.array(X)
    f(x)
    weights *= 2
    shift = 100
    left, right = backend.numpy(f(x))
    assert_array_equal(left, 2 * X + 100)
    assert_array_equal(right, 2 * X.T)


def test_a_closed_over_array_may_be_reshaped_in_place():
    bias = np.arange(4.0)
    f = mf.fuse(lambda x: x + bias)
    f(np.array(1.0))
    bias.resize((2, 2), refcheck=False)
    assert_array_equal(f(np.array(1.0)), bias + 1, strict=True)


def test_a_closed_over_array_is_not_mistaken_for_an_argument():
    f = mf.fuse(lambda x: x - X)
    assert_array_equal([f(X), f(2 * X)], [0 * X, X])


def test_inlined_functions_read_closed_over_arrays_at_each_call():
    weights = np.ones((3, 3), np.float32)
    square = mf.fuse(lambda a: a @ a)
    f = mf.fuse(lambda x: x @ square(weights) @ mf.gram(weights))
    f(X)
    weights *= 2
    assert_array_equal(f(X), X @ weights @ weights @ weights.T @ weights)


def test_an_inlined_function_keeps_its_order_of_products():
    specs = [mf.ArraySpec(shape) for shape in [(64, 64), (64, 64), (64, 1)]]
    chain = lambda a, b, c: a @ b @ c
    strict = mf.fuse(chain, reorder=False)
    flops = lambda f: f.explain(*specs, target="cpu").flops
    assert flops(mf.fuse(lambda *args: strict(*args))) == flops(strict) > flops(mf.fuse(chain))


def test_a_method_can_be_fused():
    class Layer:
        def __init__(self, scale):
            self.weights = scale * np.eye(3, dtype=np.float32)

        @mf.fuse
        def __call__(self, x):
            return x @ self.weights

    assert_array_equal([Layer(2)(X), Layer(3)(X)], [2 * X, 3 * X])


def test_lists_of_numbers_are_arrays(backend):
    f = mf.fuse(lambda x: x @ [1, 10, 100] + x[:, 0] * [0.5, 2])
    assert_array_equal(backend.numpy(f(backend.array(X))), X @ [1, 10, 100] + X[:, 0] * [0.5, 2])


def test_operations_compute_outside_a_trace(backend):
    x = backend.array(X)
    assert_array_equal(backend.numpy(mf.maximum(x, 2.5)), np.maximum(X, 2.5), strict=True)
    assert_array_equal(backend.numpy(mf.concat([x, x], axis=1)), np.hstack([X, X]))
    assert_array_equal(backend.numpy(mf.var(x, 1, correction=1.0)), [1, 1])
    for step in (1, 2):  # the same code, closed over another number
        looped = mf.iterate(3, lambda y: y + step, x)  # noqa: B023
        assert_array_equal(backend.numpy(looped), X + 3 * step)


def test_operations_on_numbers_alone_give_numpy_arrays():
    assert_array_equal(mf.arange(0.0, 1.0, 0.25), [0, 0.25, 0.5, 0.75], strict=True)
    assert_array_equal(mf.eye(2, dtype=mf.int8), np.eye(2, dtype=np.int8), strict=True)
    assert_array_equal(mf.matmul([[1.0, 2.0]], [[3], [4]]), [[11.0]], strict=True)


def test_the_results_of_an_operation_are_arrays_of_their_own(backend):
    x = backend.array(X)
    for result in (mf.asarray(x), mf.reshape(x, (2, 3)), mf.flip(mf.flip(x))):
        result += 1
        assert_array_equal(backend.numpy((x, result)), [X, X + 1])


class Model:
    def __init__(self):
        self.weights, self.rate = [X.copy(), X.copy()], 0.5

    @mf.fuse
    def step(self, x):
        for w in self.weights:
            w -= self.rate * np.tanh(x)
        return {"loss": sum(self.weights).sum(), "x": x[0]}


def test_a_function_that_changes_only_arrays_is_replayed_until_what_it_reads_changes(runs, planned):
    model = Model()
    for _ in range(3):
        model.step(X)
    assert len(runs) == 1
    model.rate, model.weights[0] = 0.25, X + 1
    for _ in range(3):
        model.step(X)
    assert (len(runs), len(planned)) == (2, 1)


def test_annotations_do_not_make_a_function_run_again(runs):
    pair, maybe = tuple[np.ndarray, ...], int | None

    @mf.fuse
    def annotated(x):
        def both(x: typing.Any, n: maybe) -> pair:
            return x, x * n

        return both(x, 2)[1]

    assert [annotated(np.ones(1))[0] for _ in range(3)] == [2, 2, 2]
    assert len(runs) == 1


def test_a_function_with_effects_runs_each_time_but_is_planned_once(runs, planned):
    rng = np.random.default_rng(0)
    f = mf.fuse(lambda x: mf.iterate(9, lambda y: y * 0.5, x + rng.normal(size=3) * rng.random()))
    for _ in range(10):
        f(X)
    assert (len(runs), len(planned)) == (10, 1)


def test_a_fused_method_lets_go_of_its_object():
    model = Model()
    for _ in range(3):
        model.step(X)
    references = weakref.ref(model), weakref.ref(model.weights[0])
    del model
    assert [reference() for reference in references] == [None, None]


def test_the_cache_can_be_cleared_while_threads_make_functions():
    def work(thread):
        for n in range(200):
            mf.clear_cache() if thread == 0 else mf.fuse(mf.arange)(n % 3)
        return mf.arange(3).tolist()

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [[0, 1, 2]] * 3


def test_out_takes_a_tuple_and_may_swap_the_inputs(backend):
    a, b = backend.array(X), backend.array(-X)
    results = mf.fuse(lambda a, b: (b, a + 1))(a, b, out=(a, b))
    assert results[0] is a
    assert results[1] is b
    assert_array_equal(backend.numpy((a, b)), [-X, X + 1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_can_be_read_and_written(backend, layout):
    x, out = (backend.array(laid_out(values, layout)) for values in (X, 0 * X))
    mf.add(x, 1, out=out)
    assert_array_equal(backend.numpy(out), X + 1)


def test_unusual_numpy_arrays_can_be_read():
    read_only = X.copy()
    read_only.flags.writeable = False
    records = np.zeros((2, 3), [("tag", "u1"), ("value", "f4")])
    records["value"] = X
    subclass = X.view(type("Tagged", (np.ndarray,), {}))
    for x in (read_only, records["value"], X.astype(X.dtype.newbyteorder()), subclass):
        assert_array_equal(mf.add(x, 1), X + 1, strict=True)


def test_any_dlpack_producer_can_be_read():
    class Old:
        def __dlpack__(self):
            return X.__dlpack__()

    assert_array_equal(mf.negative(Old()), -X, strict=True)


@pytest.mark.gpu
def test_the_device_can_be_forced_and_results_stay_with_the_inputs():
    import cupy

    assert_array_equal(mf.gram(X, device="cuda"), X.T @ X, strict=True)
    assert_array_equal(mf.gram(cupy.asarray(X), device="cpu").get(), X.T @ X, strict=True)


def test_the_least_recently_used_programs_are_let_go(runs):
    f = mf.fuse(lambda x, n: x + n)
    for n in range(1, MAX_PROGRAMS + 1):
        f(X, 0), f(X, n)
    assert len(runs) == MAX_PROGRAMS + 1
    f(X, 0), f(X, 1)
    assert len(runs) == MAX_PROGRAMS + 2
    mf.clear_cache()
    f(X, 0)
    assert len(runs) == MAX_PROGRAMS + 3


def test_a_plan_is_made_anew_for_the_portable_path(monkeypatch, planned):
    f = mf.fuse(lambda x: x + 1)
    for value in "0101":
        monkeypatch.setenv("MATFUSE_PORTABLE", value)
        f(X)
    assert len(planned) == 2


def test_no_argument_is_kept_alive():
    f = mf.fuse(lambda x: x + 1)
    x = X.copy()
    references = weakref.ref(x), weakref.ref(f(x))
    del x
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_threads_share_a_function(backend):
    f = mf.fuse(lambda x, n: mf.iterate(n, lambda y: y @ x + 1, x))
    x = backend.array(np.eye(64, dtype=np.float32))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda call: backend.numpy(f(x, call % 4)), range(200)))
    for call, result in enumerate(results):
        assert_array_equal(result, np.eye(64) + call % 4)


def test_explain_needs_no_arrays_and_no_gpu():
    plan = mf.matmul.explain(mf.ArraySpec((30, 40)), mf.ArraySpec((40, 50)), target="sm_90")
    assert plan.flops == 2 * 30 * 40 * 50
    assert "matmul" in [step.kind for step in plan.steps]
    assert "matmul" in str(plan)
