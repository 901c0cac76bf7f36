"""A fused function reads what the plain one reads, and calls what it calls."""

import array
import collections
import math
import random
import sys
import types

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import assert_same_as_plain, counting, mixed, only_numpy, same, scenario, whole
from support import without_portable

RATE = 2.0
SETTINGS = {"scale": [1.0]}
CALLS = 0


def _scaled_by_rate(x):
    return x * RATE


@scenario
def test_a_closed_over_array_is_current(fuse, xp):
    w, x = xp.ones(3), xp.arange(3.0)
    functions = [
        fuse(lambda x: x * (2 * w)),
        fuse(lambda x: x * w[0] + w.sum()),
        fuse(lambda x: x * float(w[0])),
        fuse(lambda x: x + xp.sqrt(w * w)[::-1]),
        fuse(lambda x: x + 1 if w[0] > 2 else x - 1),
        fuse(lambda x, w=w: x * w.copy()),
    ]
    yield [f(x) for f in functions]
    w[0] = 5
    yield [f(x) for f in functions]
    w = xp.full(3, 7, "int32")
    yield [f(x) for f in functions]


@scenario
def test_a_closed_over_number_is_current(fuse, xp):
    x, rate = xp.arange(3), None
    f = fuse(lambda x: 1 / (x * rate + 0.5) + xp.copysign(1.0, x * rate))
    g = fuse(lambda x: x * rate)
    for rate in (2, 3, 2.0, 0.0, -0.0, True, 1, np.int8(1), math.nan, 2):  # noqa: B007
        yield f(x), g(x)


@scenario
def test_globals_are_current(fuse, xp):
    x, module = xp.arange(3.0), sys.modules[__name__]
    functions = [
        fuse(lambda x: x * RATE),
        fuse(lambda x: _scaled_by_rate(x) + 1),
        fuse(lambda x: sum([x * RATE for _ in range(2)])),
        fuse(lambda x: x * module.RATE),
        fuse(lambda x: x * globals()["RATE"]),
        fuse(lambda x: x * SETTINGS["scale"][0]),
    ]
    with pytest.MonkeyPatch.context() as patch:
        yield [f(x) for f in functions + functions]
        patch.setattr(module, "RATE", 5.0)
        patch.setitem(SETTINGS, "scale", [4.0])
        yield [f(x) for f in functions]
        SETTINGS["scale"][0] = 6.0
        patch.setattr(module, "_scaled_by_rate", lambda x: -x)
        patch.setattr(module, "sum", lambda terms: terms[0], raising=False)
        yield [f(x) for f in functions]


@scenario
def test_a_global_is_stored(fuse, xp):
    global CALLS
    CALLS = 0

    def count():
        global CALLS
        CALLS += 10

    @fuse
    def f(x):
        global CALLS
        CALLS += 1
        count()
        return x * CALLS

    for _ in range(3):
        yield f(xp.ones(2)), CALLS


@scenario
def test_a_nonlocal_is_stored(fuse, xp):
    total, calls = xp.zeros(3), 0

    @fuse
    def add(x):
        nonlocal total, calls
        total, calls = total + x, calls + 1

    for _ in range(3):
        yield add(xp.arange(3.0)), total, calls


@scenario
def test_attributes_are_current(fuse, xp):
    class Model:
        gain = 1.0

        @property
        def doubled(self):
            return 2 * self.w

        @fuse
        def apply(self, x):
            return x * self.w * self.gain + self.doubled

    first, second, x = Model(), Model(), xp.arange(3.0)
    first.w, second.w = xp.ones(3), 4.0
    yield first.apply(x), second.apply(x), first.apply(x)
    first.w, second.w = xp.arange(3.0), 5
    yield first.apply(x), second.apply(x)
    first.w[1], Model.gain = 9, 3.0
    yield first.apply(x), second.apply(x)


@scenario
def test_a_helpers_defaults_and_attributes_are_current(fuse, xp):
    def helper(x, by=1.0):
        return x * by + helper.shift

    f, helper.shift = fuse(lambda x: helper(x)), 0.0
    yield f(xp.ones(2)), f(xp.ones(2))
    helper.shift = 3.0
    yield f(xp.ones(2))
    helper.__defaults__ = (2.0,)
    yield f(xp.ones(2))


@whole(types.SimpleNamespace(total=np.zeros(3)), counting(3))
def test_an_attribute_accumulates(self, x):
    self.total = self.total + x
    return self.total


@whole([], {}, counting(3))
def test_what_is_stored_in_containers_becomes_arrays(log, table, x):
    y = x * len(log)
    log.append((y, y[1:], y.sum()))
    table[len(log)] = {"argument": x, "result": y}


@scenario
def test_a_stored_result_is_an_ordinary_array_afterwards(fuse, xp):
    class Slotted:
        __slots__ = ("value",)

    box, queue, getters = Slotted(), collections.deque(), []

    @fuse
    def f(x):
        y = x + 1
        box.value = y
        queue.append(y * 2)
        getters.append(lambda: y)

    for start in (0.0, 5.0):
        f(xp.arange(start, start + 3))
        yield box.value, list(queue), [get() for get in getters]


@whole(counting(3), np)
def test_a_real_array_is_read_as_of_its_use(x, xp):
    s = xp.ones(3)
    first = x * s
    s[0] = 5
    second = x * s
    s *= 2
    return first, second, x + s


@scenario
def test_a_closed_over_array_is_read_as_of_its_use_and_can_be_updated(fuse, xp):
    s = xp.ones(3)
    tail = s[1:]

    @fuse
    def f(x):
        before = x * s
        s[0] += 5
        tail[:] = x[1:] + tail
        return before, x * s

    for _ in range(3):
        yield f(xp.arange(3.0)), s


@scenario
def test_random_numbers_and_iterators_move_on(fuse, xp):
    rng, legacy, python = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
    batches = (xp.full(3, float(i)) for i in range(9))
    functions = [
        fuse(lambda x: x + xp.asarray(rng.normal(size=x.shape))),
        fuse(lambda x: x[xp.asarray(rng.permutation(3))] * rng.integers(100)),
        fuse(lambda x: x * legacy.rand() + python.random()),
        fuse(lambda x: x + np.random.rand()),
        fuse(lambda x: x + next(batches)),
    ]
    np.random.seed(0)
    for _ in range(3):
        yield [f(xp.arange(3.0)) for f in functions]


@only_numpy
def test_a_random_walk_in_iterate_spreads_as_one_or_is_refused(backend):
    rng = np.random.default_rng(0)
    walk = mf.fuse(lambda x: mf.iterate(100, lambda x: x + rng.normal(size=x.shape), x))
    try:
        spread = walk(np.zeros(2000)).std()
    except (TypeError, ValueError) as error:
        assert "over" in str(error) or "range" in str(error), "it must say what to write"
    else:
        assert 9 < spread < 11


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", [np.matrix, lambda a: np.ma.masked_greater(a, 3)])
@pytest.mark.parametrize("function", [lambda a: a * a, lambda a: a**2, lambda a: a.sum(axis=0)])
def test_a_subclass_keeps_its_meaning_or_is_refused(kind, function):
    a = kind(counting(2, 2))
    for call in (lambda: mf.fuse(function)(a), lambda: mf.fuse(lambda x: function(a) * x)(1.0)):
        try:
            result = call()
        except TypeError as error:
            assert "not supported" in str(error)
        else:
            assert result.tolist() == function(a).tolist()


@only_numpy
@pytest.mark.parametrize("name", ["square", "exp", "negative"])
def test_a_users_ufunc_is_not_taken_for_its_namesake(backend, name):
    def cube(value):
        return value**3

    cube.__name__ = name
    ufunc = np.frompyfunc(cube, 1, 1)
    assert_same_as_plain(backend, lambda x: ufunc(x + 1).astype(float) + 1, counting(3))


@only_numpy
@pytest.mark.parametrize("name", ["expm1", "log1p"])
def test_scipys_ufunc_is_used_as_it_is(backend, name):
    ufunc = getattr(pytest.importorskip("scipy.special"), name)
    assert_same_as_plain(backend, lambda x: ufunc(x), counting(3, dtype="int8"), tolerance=1e-6)


@scenario
def test_a_parameter_named_out_belongs_to_the_function(fuse, xp):
    x, measured = xp.arange(3.0), xp.ones(3)
    yield fuse(lambda x, out=0.0: x - out)(x, out=measured), measured
    yield fuse(lambda x, *, out: x - out)(x, out=measured), measured
    yield fuse(lambda x, **more: x - more["out"])(x, out=measured), measured
    yield fuse(lambda x, out=None: xp.add(x, 1, out=out))(x, out=measured), measured


@same(np.array([10.0, 20, 30, 40]))
def test_reductions_of_a_selection_count_only_what_is_selected(x):
    chosen = x[x > 25]
    return chosen.mean(), chosen.min(), chosen.std(), chosen.size, x[x < 25].prod(), chosen


@same(mixed(4, 3), np)
def test_a_selection_of_rows_has_its_own_shape(x, xp):
    rows = x[x[:, 0] > x[:, 0].min()]
    return rows.shape, rows.T @ rows, xp.cumsum(x[x > 0]), x[x > 99].sum()


@without_portable
def test_a_new_float_or_array_value_gives_the_same_kernels(backend):
    state = types.SimpleNamespace(rate=0.37, w=backend.array(counting(50)))
    f, x = mf.fuse(lambda x, h: x * state.rate + state.w * h), backend.array(counting(50))
    sources = []
    for value in (0.37, 0.41, 1.7):
        state.rate, state.w = value, state.w + 1
        plan = f.explain(x, 2 * value, target="sm_90")
        sources.append([source for step in plan.steps for source in step.sources])
    assert sources[0]
    assert sources[0] == sources[1] == sources[2]


ORDER_IN_MEMORY = {
    "ravel": lambda y: y.ravel("K"),
    "flatten": lambda y: y.flatten(order="A"),
    "strides": lambda y: y.strides,
    "flags": lambda y: y.flags.c_contiguous,
    "after a break": lambda y: (float(y[0, 0]), (y + 1).strides)[1],
    "through a library": lambda y: np.ravel(np.spacing(y), order="K"),
}


@pytest.mark.parametrize("name", ORDER_IN_MEMORY)
def test_an_order_in_memory_is_numpys_or_is_refused(name):
    look, x = ORDER_IN_MEMORY[name], counting(2, 3)
    for make in (lambda x: x.T * 2, lambda x: x[:, [0, 2]]):
        with pytest.raises(ValueError, match="order in memory"):
            mf.fuse(lambda x, make: look(make(x)))(x, make)
    for make in (lambda x: x * 2, lambda x: np.ascontiguousarray(x.T * 2)):
        found = mf.fuse(lambda x, make: look(make(x)))(x, make)
        np.testing.assert_array_equal(found, look(make(x)))


def test_sets_and_keys_hold_real_numbers():
    kept = set()

    def plain(x):
        kept.add(x[1])
        return {x[0]}, {1: 2, x.sum(): 3, (x[2], 0): 4, "last": 5}, frozenset([x.max()])

    fused = mf.fuse(plain)
    for x in (counting(3), counting(3) * 7):
        found = fused(x)
        assert {type(number) for number in kept} == {np.float64}
        assert [type(key) for part in found for key in part] == [
            type(key) for part in plain(x) for key in part
        ]
        assert repr(found) == repr(plain(x))


@pytest.mark.parametrize("make", [bytearray, lambda data: array.array("B", data)])
def test_memory_that_an_array_borrows_is_read_and_written_in_order(make):
    def plain(x, memory):
        borrowed = np.frombuffer(memory, np.uint8)
        early = x + borrowed
        memory[0] += 9
        late = x + borrowed
        borrowed[1] += 5
        return early, late, x * memory[1]

    fused, ours, theirs = mf.fuse(plain), make(b"12"), make(b"12")
    for _ in range(3):
        np.testing.assert_array_equal(fused(counting(2), ours), plain(counting(2), theirs))


@scenario
def test_a_replay_sees_whether_two_lists_are_one(fuse, xp):
    x, a, b = xp.ones(2), [1], [1]
    for f in map(
        fuse,
        [
            lambda x, a, b: x + (a is b),
            lambda x, a, b: x + (id(a) == id(b)),
            eval("lambda x, a, b: x + (a is b)"),
        ],
    ):
        yield f(x, a, b), f(x, a, a), f(x, a, b)


def _length_while_longer(x, longer, measured):
    longer.append(0)
    length = len(measured)
    longer.pop()
    return x * length


def _rate_while_changed(x, changed, read):
    changed["rate"] += 1
    rate = read["rate"]
    changed["rate"] -= 1
    return x * rate


@scenario
def test_a_replay_sees_whether_a_change_that_is_undone_reaches_another_argument(fuse, xp):
    x = xp.ones(2)
    for function, make in [
        (_length_while_longer, lambda: [1]),
        (_length_while_longer, lambda: [x]),
        (_length_while_longer, lambda: [float("nan"), "a", None, [0.5]]),
        (_rate_while_changed, lambda: {"rate": 1}),
        (_rate_while_changed, lambda: collections.OrderedDict(rate=1)),
        (eval("lambda x, a, b: (a.append(0), x * len(b), a.pop())[1]"), lambda: [1]),
    ]:
        a, b = make(), make()
        for seconds in (b, a, b), (a, b, a):
            flat = fuse(function)
            nested = fuse(lambda x, a, b, f=function: f(x, a[0], b["in"]))
            yield [(flat(x, a, c), nested(x, (a,), b={"in": c})) for c in seconds]


@scenario
def test_a_replay_sees_whether_a_change_that_is_undone_reaches_what_is_closed_over(fuse, xp):
    x, items, model = xp.ones(2), [xp.ones(2)], types.SimpleNamespace(rate=1, sizes=[1])
    for function, own, other in [
        (lambda x, given: _length_while_longer(x, given, items), items, [xp.ones(2)]),
        (lambda x, given: _length_while_longer(x, items, given), items, [xp.ones(2)]),
        (lambda x, given: _length_while_longer(x, given, model.sizes), model.sizes, [1]),
        (lambda x, d: _rate_while_changed(x, d, model.__dict__), vars(model), dict(vars(model))),
    ]:
        for arguments in (own, other, own), (other, own, other):
            f = fuse(function)
            yield [f(x, given) for given in arguments]


def test_lists_that_look_alike_are_still_replayed(monkeypatch):
    x, sizes = np.ones(2), [1]
    f = mf.fuse(lambda x, a, b: x * (a[0] + b[0] + sizes[0]))
    f(x, [1], [1])
    monkeypatch.setattr(f, "_run", None)
    assert f(x, [1], [1]).tolist() == [3, 3]


@scenario
def test_a_replay_sees_a_new_class_or_order(fuse, xp):
    class Slow:
        rate = 1

    class Fast:
        rate = 2

    x, model, rates = xp.ones(2), Slow(), collections.OrderedDict(a=1, b=2)
    f = fuse(lambda x: x * model.rate + next(iter(rates.values())))
    yield f(x), f(x)
    model.__class__ = Fast
    yield f(x), f(x)
    rates.move_to_end("a")
    yield f(x), f(x)


@scenario
def test_what_a_users_equality_reads_is_current(fuse, xp):
    class Level:
        def __eq__(self, other):
            return other == wanted

    x, level, wanted = xp.ones(2), Level(), 1
    f = fuse(lambda x: x + (level == 1))
    yield f(x), f(x)
    wanted = 2
    yield f(x)


@only_numpy
@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: np.select([x > 2], [x], -1), None),
        (lambda x: np.select([x > 2, x > 1], [x, -1]), TypeError),
        (lambda x: np.select([x > 2, x > 1], [x, 1]), TypeError),
        (lambda x: x.__setitem__(x > 1, -1), OverflowError),
        (lambda x: x.__setitem__(x > 1, 256), OverflowError),
        (lambda x: x.__setitem__(x > 1, 255), None),
    ],
)
def test_an_int_goes_into_unsigned_elements_only_where_numpy_lets_it(backend, function, error):
    assert_same_as_plain(backend, function, counting(3, dtype="uint8"), raises=error)


@only_numpy
@pytest.mark.parametrize("number", [2**63 - 1, 2**63, 2**64 - 1])
@pytest.mark.parametrize(
    ("function", "needs_int64"),
    [
        (lambda mask, n: mask * n, True),
        (lambda mask, n: n > mask, True),
        (lambda mask, n: mask[0] & n, True),
        (lambda mask, n: np.maximum(n, mask), True),
        (lambda mask, n: np.clip(mask, n, None), True),
        (lambda mask, n: mask / n, False),
        (lambda mask, n: mask.__setitem__(1, n), False),
        (lambda mask, n: np.where(mask, n, 0.5), False),
        (lambda mask, n: mask * np.uint64(n), False),
    ],
)
def test_an_int_beside_bools_is_an_int64(backend, function, needs_int64, number):
    error = OverflowError if needs_int64 and number >= 2**63 else None
    assert_same_as_plain(backend, function, np.array([True, False]), number, raises=error)
