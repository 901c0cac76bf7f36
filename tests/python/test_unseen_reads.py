"""What Python reads by itself, with no load in the function, is current too."""

import collections
import dataclasses
import functools
import itertools
import operator
import types

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import counting, same, scenario, whole


@dataclasses.dataclass
class Box:
    item: object


class Near:
    def __init__(self, item):
        self.item = item

    def __eq__(self, other):
        return bool(self.item == other)


def _updated(pairs):
    table = {}
    table.update(pairs)
    return list(table.values())


def _merged(pairs):
    table = {}
    table |= pairs
    return list(table.values())


def _formatted_in_place(template, values):
    template %= values
    return template


def _removed(items):
    items = [*items, 2]
    items.remove(2)
    return type(items[0]) is int


def _sorted_in_place(items):
    items.sort()
    return items[0][1]


def _matched(items):
    match items:
        case [2]:
            return True
    return False


def _held():
    one, pair = np.array(1.0), np.array([7.0, 1.0])
    return types.SimpleNamespace(
        one=one,
        pair=pair,
        ones=[one],
        pairs=[pair],
        tuple=(one,),
        named={"number": one},
        queue=collections.deque([one]),
        ranked=[(one, 1), (1.5, 2)],
        box=Box(one),
        boxes=[Box(one)],
        near=Near(one),
        counter=collections.Counter(a=one),
        template="%s",
        absolute=functools.partial(pow, base=one),
    )


LOOKS = {
    "in": lambda h: 2 in h.ones,
    "not in": lambda h: 2 not in h.ones,
    "in, nested": lambda h: [2] in [h.ones],
    "in a view": lambda h: 2 in h.named.values(),
    "in items": lambda h: ("number", 2) in h.named.items(),
    "in an iterator": lambda h: 2 in reversed(h.ones),
    "in a deque": lambda h: 2 in h.queue,
    "==": lambda h: h.ones == [2],
    "<": lambda h: h.tuple < (1.5,),
    "a chain": lambda h: [1.5] < h.ones < [2.5],
    "== of dicts": lambda h: h.named == {"number": 2},
    "a dataclass": lambda h: h.box == Box(2),
    "dataclasses": lambda h: Box(2) in h.boxes,
    "a user's ==": lambda h: h.near == 2,
    "operator.eq": lambda h: operator.eq(h.ones, [2]),
    "operator.contains": lambda h: operator.contains(h.ones, 2),
    "count": lambda h: h.ones.count(2),
    "remove": lambda h: _removed(h.ones[:]),
    "max": lambda h: max(h.ranked)[1],
    "max of two": lambda h: max(h.ranked[0], h.ranked[1])[1],
    "a key": lambda h: min([0, 1], key=lambda i: h.ranked[i]),
    "sorted": lambda h: sorted(h.ranked)[0][1],
    "sort": lambda h: _sorted_in_place(h.ranked[:]),
    "groupby": lambda h: len(list(itertools.groupby(h.ones + [2]))),  # noqa: RUF005
    "filter": lambda h: len(list(filter(None, h.ones))),
    "compress": lambda h: len(list(itertools.compress("a", h.ones))),
    "%": lambda h: h.template % h.tuple,
    "%=": lambda h: _formatted_in_place(h.template, h.tuple),
    "format_map": lambda h: "{number}".format_map(h.named),
    "the text of a deque": lambda h: f"{h.queue}",
    "update": lambda h: _updated(h.pairs),
    "|=": lambda h: _merged(h.pairs),
    "OrderedDict": lambda h: list(collections.OrderedDict(h.pairs).values()),
    "defaultdict": lambda h: list(collections.defaultdict(int, h.pairs).values()),
    "UserDict": lambda h: list(collections.UserDict(h.pairs).values()),
    "**": lambda h: complex(**dict(zip(["real"], h.ones, strict=True))),
    "a partial's keyword": lambda h: h.absolute(exp=2),
    "match": lambda h: _matched(h.ones),
    "a library's operator": lambda h: len(h.counter - collections.Counter(a=1)),
    "attrgetter": lambda h: operator.attrgetter("item.real")(h.box) * 1,
    "methodcaller": lambda h: operator.methodcaller("count", 2)(h.ones),
}


@pytest.mark.parametrize("name", LOOKS)
@pytest.mark.parametrize("is_pending", [True, False], ids=["a pending write", "a replay"])
def test_the_arrays_in_a_container_are_current(name, is_pending):
    look = LOOKS[name]

    def story(fuse):
        held = _held()

        def put(value):
            held.one[...], held.pair[1] = value, value

        def written(value):
            put(value)
            return look(held)

        f = fuse(written if is_pending else lambda _: look(held))
        for value in 1, 1, 2, 0, 2:
            if not is_pending:
                put(value)
            found = f(np.array(value))
            yield found if isinstance(found, str) else np.array(found).tolist()

    assert list(story(mf.fuse)) == list(story(lambda function: function))


@whole([("dense", counting(2)), Box(counting(2)), "relu"], {"w": counting(2)}, counting(2))
def test_comparisons_that_need_no_elements_make_no_break(layers, named, x):
    kept = collections.OrderedDict(zip("a", named.values(), strict=True))
    kept.update(named)
    x += named["w"] in [named["w"]]
    for layer in layers:
        x += (layer == "relu") + (layers[0] == ()) + ("w" in named) + (named != {})
    return x * kept["a"] * max([(1, named["w"]), (0, x)])[1]


@same([counting(2), np.array([np.nan])], gpu=False)
def test_an_array_in_a_container_equals_itself(arrays):
    first, last = arrays
    boxes = list(map(Box, arrays))
    return first in arrays, arrays.index(first), arrays[1:].count(last), Box(last) in boxes[1:]


@scenario(gpu=False)
def test_equal_arguments_are_told_apart(fuse, xp):
    class Tagged(int):
        pass

    x, tagged = xp.ones(2), [Tagged(1), Tagged(1)]
    tagged[0].tag, tagged[1].tag = 1, 2
    text = fuse(lambda x, given: (x * 2, f"{given!r}"))
    for alike in [
        (range(0), range(2, 2), range(2, 2, 3)),
        ({(1,): 0}, {(1.0,): 0}, {(True,): 0}, {((0.0,),): 0}, {((-0.0,),): 0}),
        ({frozenset([1]): 0}, {frozenset([1.0]): 0}, {range(0): 0}, {range(1, 1): 0}),
        (np.timedelta64(1, "D"), np.timedelta64(24, "h")),
    ]:
        yield [text(x, given) for given in alike * 2]
    f = fuse(lambda x, number: x * number.tag)
    yield [f(x, number) for number in tagged * 2]


@scenario(gpu=False)
def test_a_defaultdicts_factory_is_current(fuse, xp):
    def peek(x, table):
        try:
            x = x + table["missing"]
        except KeyError:
            return -x
        del table["missing"]
        return x

    x, rate, closed = xp.ones(2), 1, collections.defaultdict()
    f, g = fuse(peek), fuse(lambda x: peek(x, closed))
    for factory in None, int, functools.partial(float, 3), *[lambda: rate] * 3:  # noqa: B023
        rate, closed.default_factory = rate + 1, factory
        yield f(x, collections.defaultdict(factory)), g(x)


@whole(counting(2), gpu=False)
def test_what_a_function_defines_has_its_own_name(x):
    class Outer:
        class Inner:
            def method(self):
                pass

    return Outer.__qualname__, Outer.Inner.method.__qualname__, (lambda: x).__qualname__


SIZINGS = {
    "a slice": lambda x, h: x[h.slice] * 1,
    "slices": lambda x, h: x[h.slices] * 1,
    "a shape": lambda x, h: np.zeros(h.shape) + x[0],
    "reshape": lambda x, h: x.reshape(h.shape) * 1,
    "shifts": lambda x, h: np.roll(x, h.list, 0),
    "cuts": lambda x, h: np.split(x, h.list)[0] * 1,
    "a slice of a list": lambda x, h: x * sum([1, 2, 3][h.slice]),
    "a slice of a range": lambda x, h: x * len(range(9)[h.slices[0]]),
    "a slice, with no source": eval("lambda x, h: x * sum([1, 2, 3][h.slice])"),
    "indices": lambda x, h: x * h.slice.indices(9)[1],
    "equal slices": lambda x, h: x * (h.slices == (slice(2, None),)),
    "the text of slices": lambda x, h: x * f"{h.slices}".count("2"),
    "itemgetter": lambda x, h: x * sum(h.getter([1, 2, 3])),
    "r_": lambda x, h: np.r_[h.slice, x],
    "r_ of stored slices": lambda x, h: np.r_[h.slices],
    "r_ by getitem": lambda x, h: operator.getitem(np.r_, h.slices),
    "r_ by another name": lambda x, h: h.join[h.shape],
    "mgrid": lambda x, h: np.mgrid[h.grid],
    "rows of widths": lambda x, h: np.pad(x, h.widths),
}


@pytest.mark.parametrize("name", SIZINGS)
def test_arrays_among_stored_sizes_are_current(name):
    def story(fuse):
        x, pair = counting(6), np.array([2, 3])
        n, rest = pair[0, ...], pair[1, ...]
        held = types.SimpleNamespace(
            slice=slice(n), slices=(slice(n, None),), shape=(n, rest), list=[n], widths=[pair]
        )

        held.grid, held.getter, held.join = (slice(n),) * 2, operator.itemgetter(slice(n)), np.r_

        def written(x, values):
            pair[:] = values
            return SIZINGS[name](x, held)

        f, g = fuse(lambda x: SIZINGS[name](x, held)), fuse(written)
        for size in 2, 2, 3, 1:
            pair[:] = size, 6 // size
            yield f(x).tolist(), g(x, pair[::-1].copy()).tolist()

    assert list(story(mf.fuse)) == list(story(lambda function: function))


@scenario(gpu=False)
def test_a_stored_slice_of_a_list_is_current(fuse, xp):
    stop = xp.array(1)
    first, rates = slice(stop), [1, 2, 3]
    f = fuse(lambda x: x * sum(rates[first]))
    for stop[...] in 1, 1, 2:
        yield f(counting(2))
