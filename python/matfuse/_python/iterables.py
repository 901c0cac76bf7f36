"""Python's functions that run through an iterable, such as `sum`, `max` and `list`.

Over an array, some are one reduction. All others are loops, which may be handed back as any other.
"""

import collections
import functools
import itertools
import math
import operator
from collections.abc import Set
from typing import Any

import numpy as np

from matfuse._python import contents, hooks, unrolling
from matfuse._python.builtin_forms import Function, extreme_of_two, replaces
from matfuse._python.kinds import Sort, sort_of
from matfuse._values import numbers, spellings
from matfuse._values.expr import Expr
from matfuse._values.value import Value

_AT_HAND = (list, tuple, dict, set, str)


def _followed(function: Any) -> Any:
    def step(*args: Any) -> Any:
        unrolling.pause()
        return hooks.callee(function)(*hooks.each(args))

    return None if function is None else step


def _key(function: Any) -> Function:
    """For keys that Python compares with each other."""
    followed = _followed(function)
    return (lambda item: contents.comparable(followed(item))) if followed else contents.comparable


def _has_rows(x: Any) -> bool:
    """Whether it is an array of NumPy's kind, and there is something to run through."""
    is_like = isinstance(x, Expr) and x._dialect.is_mutable and not x._dialect.keeps_float32
    return is_like and x.ndim > 0 and len(x) > 0


def _is_compound(x: Any) -> bool:
    return sort_of(type(x)) not in (Sort.VALUE, Sort.CONSTANT)


def _is_vector(x: Any) -> bool:
    return _has_rows(x) and x.ndim == 1


@replaces(list, tuple, set, frozenset, collections.Counter, collections.deque)
def as_loop(plain: Function, /, *args: Any, **kwargs: Any) -> Any:
    if not args or type(args[0]) in _AT_HAND:
        return plain(*args, **kwargs)
    with unrolling.Ledger():
        return plain(*args, **kwargs)


@replaces(dict, collections.OrderedDict)
def of_iterables(plain: Function, /, *args: Any, **kwargs: Any) -> Any:
    """For a function that runs through each item in turn, unless it is given a mapping or set."""
    given = (x if hasattr(x, "keys") or isinstance(x, Set) else hooks.each(x) for x in args)
    return as_loop(plain, *given, **kwargs)


@replaces(collections.defaultdict)
def _defaultdict(plain: Function, factory: Any = None, /, *args: Any, **kwargs: Any) -> Any:
    return of_iterables(functools.partial(plain, factory), *args, **kwargs)


@replaces(math.prod)
def _over_items(plain: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    if type(items) in _AT_HAND:
        return plain(hooks.each(items), *args, **kwargs)
    return as_loop(plain, hooks.each(items), *args, **kwargs)


@replaces(sum)
def _sum(plain: Function, items: Any, /, start: Any = 0) -> Any:
    if _has_rows(items) and type(start) in (int, float):
        return start + items.sum(0, (start + items[0]).dtype)
    return _over_items(plain, items, start)


@replaces(any, all)
def _truth(plain: Function, items: Any, /) -> Any:
    if _is_vector(items):
        return bool(getattr(items, plain.__name__)())
    return _over_items(plain, items)


@replaces(map, filter, itertools.dropwhile, itertools.filterfalse, itertools.takewhile)
def _with_function(plain: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return plain(_followed(function), *map(hooks.each, args), **kwargs)


@replaces(itertools.compress)
def _compress(plain: Function, data: Any, selectors: Any) -> Any:
    return plain(data, hooks.each(selectors))


@replaces(itertools.starmap)
def _starmap(plain: Function, function: Any, items: Any, /) -> Any:
    return plain(_followed(function), hooks.each(items))


@replaces(itertools.accumulate)
def _accumulate(plain: Function, iterable: Any, func: Any = None, **kwargs: Any) -> Any:
    return plain(iterable, _followed(operator.add if func is None else func), **kwargs)


@replaces(itertools.groupby)
def _groupby(plain: Function, iterable: Any, key: Any = None) -> Any:
    return plain(iterable, _key(key))


@replaces(iter)
def _iter(plain: Function, source: Any, /, *sentinel: Any) -> Any:
    if not sentinel:
        return plain(source)
    items = plain(_followed(source), object())
    return itertools.takewhile(lambda x: not contents.is_in(x, sentinel), items)


def sort_in_place(plain: Function, /, *, key: Any = None, **kwargs: Any) -> None:
    with unrolling.Ledger():
        plain(key=_key(key), **kwargs)


@replaces(functools.reduce)
def _reduce(plain: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return as_loop(plain, _followed(function), *args, **kwargs)


@replaces(sorted)
def _sorted(plain: Function, items: Any, /, *, key: Any = None, **kwargs: Any) -> Any:
    if key is None and _is_vector(items) and len(items) > 1:
        items = as_loop(list, items)
        values = hooks.shown(items, "`sorted`")
        return [items[i] for i in plain(range(len(items)), key=values.__getitem__, **kwargs)]
    return as_loop(plain, hooks.each(items), key=_key(key), **kwargs)


@replaces(min, max)
def _extreme(plain: Function, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs:
        (items,) = args
        if _is_vector(items) and items.dtype.kind != "c":
            # Python passes over a NaN unless it comes first, and keeps the first of equals.
            ordered = spellings.call(np.where, (items != items, items[0], items), {})
            return items[ordered.argmin() if plain is min else ordered.argmax()]
        if type(items) in (list, tuple) and any(isinstance(x, Value) for x in items):
            args = args if len(items) == 1 else tuple(hooks.each(items))
    if len(args) > 1 and not kwargs and not any(map(_is_compound, args)):
        of_two = functools.partial(extreme_of_two, plain)
        return functools.reduce(of_two, map(numbers.simplified, args))
    args = args if len(args) != 1 else (hooks.each(args[0]),)
    return as_loop(plain, *args, **kwargs | {"key": _key(kwargs.get("key"))})
