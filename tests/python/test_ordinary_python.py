"""Python's own statements and idioms mean in a fused function what they mean outside one."""

import collections.abc
import contextlib
import dataclasses
import enum
import itertools
import math
import operator
import os
import types
import typing

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import counting, mixed, same, scenario, whole

sparse = pytest.importorskip("scipy.sparse")


@scenario(gpu=False)
def test_a_librarys_settings_are_read_at_each_call(fuse, xp):
    scaled = fuse(lambda x: x * float(os.environ["SCALE_IN_A_TEST"]))
    with pytest.MonkeyPatch.context() as patch:
        for scale in "12":
            patch.setenv("SCALE_IN_A_TEST", scale)
            yield scaled(counting(2))


@scenario
def test_a_with_block_may_change_arrays_at_either_end(fuse, xp):
    weights = xp.ones(2)

    @contextlib.contextmanager
    def doubled():
        weights[...] *= 2
        yield
        weights[...] /= 2

    @fuse
    def thrice(x):
        before = x * weights
        with doubled():
            during = x * weights
        return before, during, x * weights

    yield thrice(xp.ones(2))
    yield thrice(xp.ones(2))


@scenario
def test_a_generator_may_fill_the_same_array_again(fuse, xp):
    def batches():
        batch = xp.zeros(2)
        while True:
            batch += 1
            yield batch

    source = batches()

    @fuse
    def total(x):
        x = x + next(source) * next(source)
        for batch, _ in zip(source, range(3), strict=False):
            x = x * batch
        return x

    yield total(xp.ones(2))
    yield total(xp.ones(2))


@whole(counting(2, 2), counting(2, 2), counting(3))
def test_views_of_views_in_a_loop_are_still_views(a, b, v):
    for _ in range(7):
        a, b = b.T, a[::-1]
    for _ in range(7):
        v = v[::-1]
    v[0] = 0
    return a, b


def test_a_count_that_meets_floats_needs_no_new_program():
    @mf.fuse
    def include(mean, x, n):
        mean += (x - mean) / n

    mean = np.zeros(2, np.float32)
    for n in range(1, 10):
        include(mean, np.full(2, 2 * n, np.float32), n)
    assert mean.tolist() == [10, 10]
    assert len(include._programs._planned) == 3  # for 1, for 2 and for the rest


@whole(counting(2, dtype="int8"), gpu=False)
def test_a_ufunc_of_a_counter_gives_numpys_int(x):
    for t in range(9):
        x = x + np.maximum(t, 3) * 10
    return x


@same(counting(2), gpu=False)
def test_an_object_that_keeps_an_array_sees_it_change(x):
    y = x * 2
    matrix, flat = sparse.csr_array((y, [0, 1], [0, 1, 2])), y.flat
    before = y + 1
    matrix *= 2
    y += 1
    flat[0] = 7
    return before, y + 1, matrix.toarray()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@same(counting(2, 2), gpu=False)
def test_a_library_may_give_a_subclass_with_other_arithmetic(x):
    sums = sparse.csr_matrix(x).sum(axis=1)
    return np.asarray(sums.T * x), np.ma.masked_less(x, 2).filled(0) + x


@same(counting(2), np)
def test_a_class_pattern_matches_an_array(x, xp):
    match x * 2:
        case xp.ndarray() as y:
            return y + 1
    return None


@whole(counting(2), gpu=False)
def test_an_element_is_not_a_sequence(x):
    kind = collections.abc.Iterable
    return [(hasattr(y, "__len__"), isinstance(y, kind)) for y in (x, x[0])]


@same(counting(3, dtype="int64"), gpu=False)
def test_an_element_repeats_a_list(n):
    return [0.5] * n[1], n.max() * (1,)


@dataclasses.dataclass
class Box:
    contents: object


@same(counting(2))
def test_an_arrays_repr_is_its_own(x):
    y = x * 2
    return "%r" % (y,), "{!r}".format(y + 1), str(Box(y + 2))  # noqa: UP031, UP032


@same(counting(4))
def test_a_shape_can_be_assigned(x):
    y = x * 2
    tail = y[1:]
    y.shape = 2, 2
    y[0, 1] = 0
    x.shape = 4, 1
    return y, tail, x + 1


@whole(counting(2))
def test_an_int_past_64_bits_meets_floats(x):
    return x / math.factorial(25)


@whole(counting(2))
def test_an_arrays_device_needs_no_value(x):
    return (x * 2).device == x.device


@same(mixed(3, 4), np)
def test_other_borders_are_the_librarys(x, xp):
    return xp.pad(x, 1, mode="reflect"), xp.pad(x, 1, constant_values=(1, 2))


def test_swapped_bytes_and_packed_fields_are_updated_in_place():
    @mf.fuse
    def advance(x, records):
        x += 1
        records["x"] += x

    x, records = counting(2).astype(">f8"), np.ones(2, [("x", "f8"), ("tag", "i1")])
    advance(x, records)
    assert (x.tolist(), records["x"].tolist()) == ([2, 3], [3, 4])


@same(counting(4, dtype="G") * 1j + 1, counting(4), counting(*[1] * 6, 4), gpu=False)
def test_arrays_that_the_graph_cannot_hold_stay_real(z, x, deep):
    before = z.real * x
    z *= 2
    z.real[:] += x
    return before, z * 2, abs(z.imag) + x * 2, deep + x


def test_whole_refuses_arrays_that_would_stay_real():
    with pytest.raises(TypeError, match="unsupported dtype complex"):
        mf.fuse(lambda z: z + 1, whole=True)(np.ones(2, np.clongdouble))


@same(counting(2))
def test_a_loop_leaves_no_variable_of_its_own(x):
    for _ in range(6):
        x = x + 1
    return sorted(locals())


@whole(np.array([1, np.nan, 3, -0.0, 0]), counting(9000, dtype="uint8"), mixed(4, 3), gpu=False)
def test_sum_min_and_max_of_an_array_are_reductions(x, bytes_, rows):
    extremes = max(x), max(x[1:]), np.signbit(min(x)), min([x[2], x[0]])
    with np.errstate(over="ignore"):
        return extremes, sum(bytes_), sum(bytes_ > 9), sum(rows, 0.5)


@same(mixed(9000), counting(2, dtype="uint8"), gpu=False)
def test_other_builtins_over_an_array(x, bytes_):
    return any(x > 8), all(x > -9), sorted(x[:9], reverse=True), max(bytes_[0], -1)


@whole(counting(2, dtype="float32"), gpu=False)
def test_a_number_in_a_list_of_elements_has_the_widest_type(x):
    return np.abs([x[0], 2.0]), x + (x[1], 1)  # noqa: RUF005


@scenario(gpu=False)
def test_code_that_pythons_own_functions_call_is_current(fuse, xp):
    sign, weights = 1, xp.ones(2)
    pair = [weights, xp.ones(2)]

    def signed(value, other=1):
        return value * other * sign

    def least(items):
        items.sort(key=signed)
        return items[0]

    class Signing(type):
        def __call__(cls):
            return sign

    @dataclasses.dataclass
    class Made:
        factor: int = dataclasses.field(default_factory=lambda: sign)

    @dataclasses.dataclass
    class Derived:
        factor: int

        def __post_init__(self):
            self.factor *= sign

        def __str__(self):
            return str(weights[0])

    derived, of_metaclass = Derived(1), Signing("Sign", (), {})
    readers = [
        lambda: least([1, 2]),
        lambda: next(itertools.starmap(signed, [(1, 2)])),
        lambda: list(itertools.accumulate([1, 2], signed))[1],
        lambda: list(itertools.accumulate(pair))[1],
        lambda: next(iter(lambda: signed(2), 0)),
        lambda: operator.call(signed, 2),
        lambda: operator.add(*pair),
        lambda: Made().factor,
        lambda: of_metaclass() * 2,
        lambda: dataclasses.replace(derived, factor=2).factor,
        lambda: float(f"{derived}"),
        lambda: float("%s" % derived),  # noqa: UP031
        lambda: float("{}".format(derived)),  # noqa: UP032
    ]
    for read in readers:
        scaled = fuse(lambda x, read=read: x * read())
        stepped = fuse(lambda x, read=read: (weights.__iadd__(1), x * read())[1])
        for sign in 1, 1, -1:
            weights[:] += sign
            yield scaled(counting(2)), stepped(counting(2))


@scenario(gpu=False)
def test_the_attributes_of_an_enums_member_and_of_a_fused_function_are_current(fuse, xp):
    unit = enum.Enum("Unit", "METRE").METRE
    scaled = fuse(lambda x: x * unit.factor + scaled.offset)
    for unit.factor, scaled.offset in (1, 0), (1, 0), (2, 0), (2, 5):
        yield scaled(counting(2))


def _in_a_loop(points):
    total = 0
    for x, y in points:
        total += x * y
    return total


def _in_a_generator(points):
    for n, (x, _) in enumerate(points):
        yield n * x


def _in_an_assignment(points):
    (a, b), *none, [c, *_] = both = points
    return a * b + c + len(none) + (both is points)


UNPACKINGS = {
    "loop": _in_a_loop,
    "generator": lambda points: sum(_in_a_generator(points[::-1])),
    "assignment": _in_an_assignment,
    "comprehension": lambda points: sum([x * y for x, y in points]),
    "zip": lambda points: sum(next(zip(*points, strict=True))),
    "builtin": lambda points: pow(*points),
    "chain": lambda points: sum(itertools.chain.from_iterable(points)),
    "starmap": lambda points: sum(itertools.starmap(operator.mul, points)),
    "dict": lambda points: sum(dict(points).values()),
}


@pytest.mark.parametrize("name", UNPACKINGS)
def test_arrays_that_python_unpacks_inside_a_list_are_current(name):
    read, points = UNPACKINGS[name], [counting(2), counting(2) / 4]

    def moved(x, points):
        points[0] += 1
        return x * read(points)

    given, closed = mf.fuse(lambda x, p: x * read(p)), mf.fuse(lambda x: x * read(points))
    fused, x = mf.fuse(moved), counting(2)
    for _ in range(3):
        for found in fused(x, points), given(x, points), closed(x):
            np.testing.assert_allclose(found, x * read(points), rtol=1e-14)


@pytest.mark.parametrize("points", [[], [[1, 2]], [[1, 2], [3]], itertools.repeat([1, 2])])
def test_a_target_of_another_length_is_refused(points):
    def unpack(points):
        (a, b), (c, d) = points
        return a + b + c + d

    with pytest.raises(ValueError, match="values to unpack"):
        mf.fuse(unpack)(points)


@scenario(gpu=False)
def test_a_class_that_the_function_defines_is_followed(fuse, xp):
    weights = xp.ones(2)

    def local(x):
        @dataclasses.dataclass
        class Base:
            __gain: typing.ClassVar[int] = 2
            first: float = float(weights[0])
            powers = 1
            for _ in range(6):
                powers *= 2

            def apply(self, x):
                return x * self.__gain * weights[1] + self.first * self.powers

        class Model(Base):
            def apply(self, x):
                for _ in range(6):
                    x = super().apply(x)
                return x

        return Model().apply(x)

    def simple(x):
        class Model:
            scale = weights[0] * 2

            def apply(self, x):
                weights[1] += x[0]
                return x * weights[1] * self.scale

        x = x * weights
        return Model().apply(x)

    def intercepting(x):
        class Model:
            def __getattribute__(self, name):
                return weights[0] if name == "gain" else object.__getattribute__(self, name)

        weights[0] += 1
        return x * Model().gain

    for f in map(fuse, (local, simple, intercepting)):
        for _ in range(3):
            weights += 1
            yield f(counting(2)), weights


@scenario(gpu=False)
def test_a_record_or_a_flat_iterator_sees_its_array_change(fuse, xp):
    weights = xp.ones(2)
    record, flat = weights.view([("mass", "f8")])[0], weights.flat
    for read in (lambda: record["mass"], lambda: flat[0]):
        stepped = fuse(lambda x, read=read: (weights.__iadd__(1), x * read())[1])
        yield stepped(counting(2)), stepped(counting(2))


@scenario(gpu=False)
def test_an_object_is_current_wherever_it_is_kept(fuse, xp):
    class Layer:
        rate = 0

    def helper():
        pass

    layer = helper.layer = Layer()
    readers = [
        (lambda weights: next(iter(weights)).rate, {layer: 1}),
        (lambda weights: next(iter(weights))[0].rate, {(layer, 0): 1}),
        (lambda terms: next(iter(terms))(), {lambda: layer.rate: 1}),
        (lambda layers: next(iter(layers)).rate, frozenset([layer])),
        (lambda f: f.__dict__["layer"].rate, helper),
    ]
    for read, holder in readers:
        given = fuse(lambda x, read, holder: x * read(holder))
        closed = fuse(lambda x, read=read, holder=holder: x * read(holder))
        for layer.rate in 1, 1, 2:
            yield given(counting(2), read, holder), closed(counting(2))


@scenario(gpu=False)
def test_what_any_method_or_property_reads_is_current(fuse, xp):
    rate, weights = 0, xp.ones(2)

    def read(_):
        return rate * weights

    class Base:
        gain = property(read)

    class Derived(Base):
        gain = property(lambda self: super().gain + 1)
        inherited = classmethod(lambda cls: super().gain.fget(None))

    class Mode(enum.Enum):
        FAST = 1
        gain, method = property(read), read

    name = type("Name", (str,), {"method": read})()
    of_metaclass = type("Meta", (type,), {"gain": property(read)})("Model", (), {})
    readers = [
        lambda: Derived().gain,
        Derived.inherited,
        lambda mode=Mode.FAST: mode.gain,
        lambda mode=Mode.FAST: mode.method(),
        lambda: name.method(),
        lambda: of_metaclass.gain,
    ]
    for reader in readers:
        scaled = fuse(lambda x, reader=reader: x * reader())
        stepped = fuse(lambda x, reader=reader: (weights.__iadd__(1), x * reader())[1])
        for rate in 1, 1, 2:  # noqa: B007
            yield scaled(counting(2)), stepped(counting(2))


@scenario(gpu=False)
def test_a_librarys_object_that_is_called_is_current(fuse, xp):
    rate, weights = 0, xp.ones(2)
    source, line = np.vectorize(lambda t: t * rate + weights[0]), np.poly1d([1.0, 0.0])
    functions = [
        fuse(lambda x: x * source(np.arange(2))),
        fuse(lambda x: x * line(3)),
        fuse(lambda x: (weights.__iadd__(1), x * source(3))[1]),
    ]
    for rate in 1, 1, 2:
        line[0] = rate
        yield [f(counting(2)) for f in functions]


def test_a_subclass_of_arrays_keeps_its_attributes(tmp_path):
    @mf.fuse
    def save(mapped):
        mapped += 1
        mapped.flush()
        return mapped.mode

    assert save(np.memmap(tmp_path / "x", float, "w+", shape=2)) == "w+"
    assert np.fromfile(tmp_path / "x").tolist() == [1, 1]


@scenario(gpu=False)
def test_a_subclass_of_lists_has_attributes_too(fuse, xp):
    class Layers(list):
        is_training = True

        def __call__(self, x):
            for _ in range(6):
                x = x * self[0] + self.is_training
            return x

    def count(x, layers):
        for _ in range(6):
            layers.steps += 1
        layers.last = x * layers.steps

    layers = Layers([2])
    given, closed, counted = fuse(lambda x, f: f(x)), fuse(lambda x: layers(x)), fuse(count)
    for change in {}, {}, {"is_training": False}, {"steps": 0}:
        vars(layers).update(change)
        yield given(counting(2), layers), closed(counting(2))
    for _ in range(3):
        counted(counting(2), layers)
        yield layers.steps, layers.last


class Pair(typing.NamedTuple):
    first: np.ndarray
    second: np.ndarray

    @property
    def total(self):
        return self.first + self.second


@scenario
def test_a_property_of_a_named_tuple_sees_updates(fuse, xp):
    @fuse
    def advance(pair):
        pair.first[:] += 1
        return pair.total

    pair = Pair(xp.ones(2), xp.ones(2))
    for _ in range(3):
        yield advance(pair)


@scenario(gpu=False)
def test_a_dict_whose_items_are_its_attributes(fuse, xp):
    class Readable(dict):
        def __getattr__(self, name):
            return self[name]

    class Writable(dict):
        __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__

    for kind in Readable, Writable:
        settings = kind(rate=1, w=xp.ones(2))
        scaled = fuse(lambda x, given: x * given.rate + given.w)
        for settings["rate"] in 1, 1, 2:
            yield scaled(counting(2), settings)


@same(counting(2), gpu=False)
def test_an_array_keeps_its_class_and_text_inside_other_objects(x):
    y = x * 2
    return y.__class__ is np.ndarray, y[0].__class__(3), repr(types.SimpleNamespace(y=y))


@same(counting(2), gpu=False)
def test_a_subclass_of_arrays_takes_attributes(x):
    class Parameter(np.ndarray):
        pass

    w = (x * 2).view(Parameter)
    w.grad = x + 1
    w -= w.grad
    return np.asarray(w) + w.grad
