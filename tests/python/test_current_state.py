"""A replayed call reads settings, objects and classes as they are now, wherever they are kept."""

import dataclasses
import enum
import itertools
import math
import operator
import os
import typing
from unittest import mock

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import counting, scenario
from support import run_python


@scenario(gpu=False)
def test_a_librarys_settings_are_read_at_each_call(fuse, xp):
    scaled = fuse(lambda x: x * float(os.environ["SCALE_IN_A_TEST"]))
    with pytest.MonkeyPatch.context() as patch:
        for scale in "12":
            patch.setenv("SCALE_IN_A_TEST", scale)
            yield scaled(counting(2))


@scenario(gpu=False)
def test_a_replaced_attribute_of_a_library_is_current(fuse, xp):
    def imported(x):
        import numpy

        return x * numpy.pi

    x, rate, rates = counting(2), 1, [1]
    cases = [
        (lambda x: x * np.pi, "numpy.pi", 3),
        (lambda x: x * math.tau, "math.tau", 6),
        (imported, "numpy.pi", 3),
        (eval("lambda x: x * np.pi"), "numpy.pi", 3),
        (lambda x: x * getattr(np, "rates", [5])[0], "numpy.rates", rates),
        (lambda x: np.square(x), "numpy.square", np.negative),
        (lambda x: np.square(x), "numpy.square", lambda x: x * rate),
        (lambda x: np.linalg.matrix_power(np.diag(x), 2), "numpy.linalg.matrix_power", np.add),
        (lambda x: np.r_[x, x], "numpy.r_", np.c_),
        (lambda x: x * ord("a"), "builtins.ord", len),
    ]
    for function, target, replacement in cases:
        f = fuse(function)
        yield f(x), f(x)
        with mock.patch(target, replacement, create=True):
            for rate in 1, 1, 2:
                rates[0] = rate
                yield f(x)
        yield f(x)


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


def test_a_mock_is_not_taken_for_the_function_that_it_first_stood_for():
    script = """
        from unittest import mock
        import numpy as np, matfuse as mf
        with mock.patch("numpy.exp", lambda x: x + 1):
            print(mf.fuse(lambda x: np.exp(np.abs(x)))(np.ones(1)))
    """
    assert run_python(script).strip() == "[2.]"
