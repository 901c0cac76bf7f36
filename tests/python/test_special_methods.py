"""A user's special methods, which Python runs with no call in the function, see what is current."""

import collections
import dataclasses
import enum
import types

import numpy as np
import pytest

import matfuse as mf
from matfuse._python.kinds import own_hashes
from plain_oracle import HOST, assert_plan_does_not_grow, counting, scenario


@dataclasses.dataclass
class Box:
    item: object


@scenario(gpu=False)
def test_what_a_class_runs_by_itself_is_current(fuse, xp):
    class Table:
        def __class_getitem__(cls, key):
            return key * rate * w[0]

    class Meta(type):
        def __len__(cls):
            return rate

    class Sized(metaclass=Meta):
        pass

    class Unit(enum.Enum):
        ONE = 1

        def __neg__(self):
            return rate

    class Base:
        def __init_subclass__(cls):
            cls.rate = rate

    def derived(x):
        class Own(Base):
            pass

        return x * Own.rate

    def written(x):
        w[0] += 1
        return x * Table[2]

    x, w, rate, unit = xp.ones(2), xp.ones(1), 1, Unit.ONE
    plain = [lambda x: x * Table[2], lambda x: x * len(Sized), lambda x: x * -unit]
    functions = list(map(fuse, [*plain, derived, written]))
    for rate in 1, 1, 2:  # noqa: B007
        yield [f(x) for f in functions]


@scenario(gpu=False)
def test_a_method_that_a_class_gains_is_followed(fuse, xp):
    class Base:
        pass

    class Record(Base):
        pass

    class Items(list):
        pass

    def written(x):
        calls.append(0)
        w[0] += 1
        return x * (2 if record else 3)

    x, w, record, items, calls, limit = xp.ones(2), xp.zeros(1), Record(), Items([1]), [], 0
    f = fuse(lambda x, given: x * (2 if given else 3))
    g, h = fuse(lambda x: x * (2 if items else 3)), fuse(written)
    for _ in range(6):
        yield f(x, record), f(x, items), g(x), h(x)
    for method in lambda _: limit > 1, lambda _: bool(w[0] % 2):  # noqa: B023
        Base.__bool__ = Items.__bool__ = method
        for limit in 0, 0, 2:  # noqa: B007
            yield f(x, record), f(x, items), g(x), h(x)


HASHINGS = {
    "a subscript": lambda h: h.table[h.probe],
    "a new key": lambda h: h.table.get(type(h.probe)(np.array(2))),
    "a number": lambda h: h.table.get(2),
    "a number in a dict": lambda h: 2 in h.table,
    "a number in a set": lambda h: 2 in h.set,
    "a number in a frozenset": lambda h: 2 in h.frozen,
    "a tuple": lambda h: h.pair in {(2, 0)},
    "a display": lambda h: len({h.key, 2}),
    "set": lambda h: len(set(h.keys)),
    "fromkeys": lambda h: len(dict.fromkeys(h.keys)),
    "&": lambda h: len(h.set & {2}),
}


@pytest.mark.parametrize("name", HASHINGS)
def test_a_users_keys_see_a_pending_write(name):
    def story(fuse):
        class Key:
            def __init__(self, item):
                self.item = item

            def __hash__(self):
                return 2

            def __eq__(self, other):
                return bool(self.item == getattr(other, "item", other))

        def written(value):
            one[...] = value
            try:
                return HASHINGS[name](held)
            except KeyError:
                return None

        one = np.array(1)
        key = Key(one)
        held = types.SimpleNamespace(
            key=key, probe=Key(2), keys=[key, 2], pair=(key, 0), table={key: 7}, set={key}
        )
        held.frozen = frozenset(held.set)
        return list(map(fuse(written), map(np.array, (1, 2, 2, 0, 1, 2, 0))))

    assert story(mf.fuse) == story(lambda function: function)


@scenario(gpu=False)
def test_a_users_hash_may_write_to_an_array(fuse, xp):
    class Counted:
        def __hash__(self):
            uses[0] += 1
            return 0

    def look_up(x, steps):
        for _ in range(steps):
            x = x + uses * table[key] + uses
        return x

    uses, key = xp.zeros(1), Counted()
    table, f = {key: 3}, fuse(look_up)
    for steps in 1, 1, 9, 9:
        yield f(xp.ones(2), steps), uses


def test_a_users_key_that_reaches_no_array_leaves_a_loop_rolled():
    class Settings:
        rate = 0.5

        def __hash__(self):
            return hash(self.rate)

    def decay(x, settings, steps):
        for _ in range(steps):
            x = x * settings.rate + 1
        return x

    few, many = ((counting(2), Settings(), steps) for steps in (10, 100_000))
    assert_plan_does_not_grow(HOST, decay, few, many)
    assert not any(
        note.startswith(("break", "piece")) for note in mf.fuse(decay).explain(*many).notes
    )


@scenario(gpu=False)
def test_what_an_enum_does_for_a_missing_value_is_current(fuse, xp):
    class Sign(enum.Enum):
        MINUS, PLUS = -1, 1

        @classmethod
        def _missing_(cls, value):
            uses[0] += 1
            return cls.PLUS if w[0] > limit else cls.MINUS

    def written(x):
        for _ in range(6):
            w[0] += 1
            x = x * Sign(0).value + uses
        return x

    x, w, uses = xp.ones(2), xp.ones(1), xp.zeros(1)
    f, g = fuse(lambda x: x * Sign(0).value), fuse(written)
    for limit in 0, 0, 15, 0:  # noqa: B007
        yield f(x), g(x), uses


@pytest.fixture
def new_key():
    """Makes a key that equals 2 when an array does, of the first such class that is met."""

    def make(array):
        class Key:
            def __hash__(self):
                return 2

            def __eq__(self, other):
                return bool(array == other)

        return Key()

    met = set(own_hashes)
    own_hashes.clear()
    yield make
    own_hashes.update(met)


TABLES = {
    "a large dict": lambda key: dict.fromkeys([*range(3, 5000), key]),
    "a large OrderedDict": lambda key: collections.OrderedDict.fromkeys([key, *range(3, 5000)]),
    "a defaultdict": lambda key: collections.defaultdict(int, {key: 0}),
    "a UserDict": lambda key: collections.UserDict({key: 0}),
    "a ChainMap": lambda key: collections.ChainMap({key: 0}),
    "a view": lambda key: {key: 0}.keys(),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("is_pending", [True, False], ids=["a pending write", "a replay"])
def test_keys_that_no_watch_meets_are_current(name, is_pending, new_key):
    @mf.fuse
    def holds_two(value):
        if is_pending:
            one[...] = value
        return 2 in table

    one = np.array(1)
    table = TABLES[name](new_key(one))
    for value in 2, 1, 1, 2, 0, 2:
        one[...] = 0 if is_pending else value
        assert holds_two(np.array(value)) == (value == 2)


LOOKUPS = {
    "in": lambda table: lambda: 2 in table,
    "get": lambda table: lambda: table.get(2) is not None,
    "a stored method": lambda table: lambda get=table.get: get(2) is not None,
    "a view": lambda table: lambda keys=table.keys(): 2 in keys,  # noqa: B008
    "a proxy": lambda table: lambda proxy=types.MappingProxyType(table): 2 in proxy,
    "an inner table": lambda table: lambda outer={"a": [table]}: 2 in outer["a"][0],
}


@pytest.mark.parametrize("name", LOOKUPS)
@pytest.mark.parametrize(
    "kind", [dict, collections.OrderedDict, collections.Counter, collections.UserDict]
)
def test_a_key_that_is_added_between_calls_is_current(kind, name, new_key):
    @mf.fuse
    def holds_two(value):
        calls.append(None)  # so it runs again, and soon with no watch
        one[...] = value
        return look_up()

    one, table, calls = np.array(0), kind({5: 1}), []
    look_up = LOOKUPS[name](table)
    for _ in range(8):
        assert not holds_two(np.array(0))
    table[new_key(one)] = 1
    for value in 2, 1, 2, 0:
        assert holds_two(np.array(value)) == (value == 2)


class Reader:
    """Each of its special methods reads the array that it finds in its operand."""

    def _read(self, operand):
        while not isinstance(operand, np.ndarray):
            operand = operand.item if isinstance(operand, Box) else operand[0]
        self.last = float(operand[0])
        return self

    __add__ = __radd__ = __iadd__ = __mod__ = __rmod__ = __getitem__ = __delitem__ = _read
    latest = property(fset=_read)

    def __neg__(self):
        return self

    def __setitem__(self, key, value):
        self._read(value)


def _updated_name(reader, held):
    reader += held


def _reflected_update(reader, held):
    held += reader


def _updated_attribute(reader, held):
    box = Box(reader)
    box.item += held


def _updated_item(reader, held):
    readers = [reader]
    readers[0] += held


def _stored(reader, held):
    reader[0] = held


def _deleted(reader, held):
    del reader[held]


def _set(reader, held):
    reader.latest = held


OPERATIONS = {
    "left": lambda reader, held: reader + held,
    "right": lambda reader, held: held + reader,
    "a result": lambda reader, held: -reader + held,
    "a display": lambda reader, held: reader + [held],  # noqa: RUF005
    "a remainder": lambda reader, held: held % reader,
    "a key": lambda reader, held: reader[held],
    "a part of a key": lambda reader, held: reader[held, 0],
    **{
        function.__name__: function
        for function in (
            *(_updated_name, _reflected_update, _updated_attribute, _updated_item),
            *(_stored, _deleted, _set),
        )
    },
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("hold", [lambda x: (x,), Box], ids=["a tuple", "a record"])
def test_a_users_operator_sees_a_write_to_an_array_in_its_operand(name, hold):
    array, reader, operation = np.zeros(3), Reader(), OPERATIONS[name]
    held = hold(array)

    @mf.fuse
    def write_and_read(x):
        array[:] = x
        operation(reader, held)

    for value in range(1, 8):
        write_and_read(np.full(3, float(value)))
        assert reader.last == value
