"""Python's own functions, where a stand-in must get what the real value would."""

import builtins
import copy
import dataclasses
import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._python import callees, contents, hooks, sourceless
from matfuse._python.handlers import awaits_error
from matfuse._tracing import current
from matfuse._trees import leaves
from matfuse._values import foreign, numbers, operations
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number
from matfuse._values.value import Value, as_node

Function = Callable[..., Any]

TABLE: dict[int, Function] = {}  # by the identity of what it replaces


def replaces(*originals: Any) -> Callable[[Function], Function]:
    """The replacement is also given the original."""

    def register(function: Function) -> Function:
        TABLE.update({id(plain): functools.partial(function, plain) for plain in originals})
        return function

    return register


def _real_type(value: Any) -> type:
    if type(value) is Number:
        return numbers.type_of(value)  # type: ignore[no-any-return]
    if not isinstance(value, Value):
        return type(value)
    if value._is_scalar and value._dialect.has_scalars:
        return value.dtype.type
    array = None if value._is_put_off else value._cell.array
    return value._dialect.array_type if array is None else type(array)


@replaces(isinstance)
def _isinstance(plain: Function, value: Any, kinds: Any, /) -> bool:
    if not isinstance(value, Value) or Expr in leaves(getattr(kinds, "__args__", kinds)):
        return plain(value, kinds)  # type: ignore[no-any-return]
    return issubclass(_real_type(value), kinds)


@replaces(hasattr)
def _hasattr(plain: Function, owner: Any, name: str, /) -> bool:
    if isinstance(owner, Value):
        return plain(_real_type(owner), name)  # type: ignore[no-any-return]
    missing = object()
    return _getattr(getattr, owner, name, missing) is not missing


@replaces(type)
def _type(plain: Function, /, *args: Any, **kwargs: Any) -> Any:
    return _real_type(*args) if len(args) == 1 else plain(*args, **kwargs)


@replaces(id, operator.is_, operator.is_not)
def _of_identity(plain: Function, /, *args: Any) -> Any:
    hooks.note_identity(*args)
    return plain(*args)


replaces(hash)(contents.revealing)


@replaces(np.isscalar)
def _isscalar(plain: Function, value: Any) -> bool:
    return issubclass(_real_type(value), (np.generic, int, float)) or plain(value)


@replaces(getattr)
def _getattr(plain: Function, owner: Any, name: str, /, *default: Any) -> Any:
    if type(owner) is Number and not hasattr(numbers.type_of(owner), name):
        return plain(numbers.type_of(owner)(), name, *default)
    try:
        return hooks.attribute(owner, name)
    except AttributeError:
        return plain(owner, name, *default)


@replaces(setattr, delattr)
def _setattr(plain: Function, owner: Any, /, *args: Any) -> None:
    plain(hooks.attributes(owner), *args)


def extreme_of_two(plain: Function, x: Any, y: Any) -> Any:
    """Which of two is chosen needs no value, if the result has one type either way."""
    values = [z for z in (x, y) if isinstance(z, Value)]
    if not values:
        return plain(x, y)
    if numbers.is_number(x) and numbers.is_number(y):
        if numbers.kind_of(x) is not numbers.kind_of(y):
            return plain(x, y)
        return operations.attempt(lambda *both: numbers.extreme(plain, *both), plain, (x, y), {})
    arrays = [z for z in values if type(z) is not Number]
    if any(z.ndim or z.dtype != arrays[0].dtype for z in arrays):
        return plain(x, y)
    for number in (z for z in (x, y) if not any(z is array for array in arrays)):
        if not (numbers.is_number(number) and _fits(number, arrays[0].dtype)):
            return plain(x, y)

    def traced(x: Any, y: Any) -> Any:
        takes_y = y < x if plain is builtins.min else y > x
        return operations.make(_core.where, as_node(takes_y), as_node(y), as_node(x))

    return operations.attempt(traced, plain, (x, y), {})


def _fits(number: Any, dtype: np.dtype[Any]) -> bool:
    if dtype.kind not in "iu":
        return numbers.kind_of(number) is not float or dtype.kind == "f"
    if dtype.itemsize < 4:
        # Ordinary arithmetic on the result would wrap, where on a Python int it does not.
        return False
    limits = np.iinfo(dtype)
    is_inside = numbers.bounds_of(number).within(limits.min, limits.max)
    return is_inside and numbers.kind_of(number) is not float


@replaces(float, math.sqrt, math.exp, math.log, math.sin, math.cos, math.tanh)
def _of_number(plain: Function, /, *args: Any) -> Any:
    args = tuple(map(numbers.simplified, args))
    if not any(isinstance(x, Value) for x in args):
        return plain(*args)
    if len(args) == 1 and (type(args[0]) is Number or (plain is not float and _may_roll(*args))):
        return operations.attempt(lambda x: numbers.from_math(plain.__name__, x), plain, args, {})
    return plain(*args) if plain is float else foreign.call(plain, args, {})


def _may_roll(x: Any) -> bool:
    """Whether `math` may work on this element in the plan, since a break would unroll a loop."""
    recording = current.recording
    is_element = type(x) is Expr and x._is_scalar and x.dtype.kind in "iuf"
    return bool(is_element and recording.trials and not (recording.tapes or awaits_error()))


@replaces(copy.copy, copy.deepcopy)
def _copy(plain: Function, value: Any, /, *args: Any) -> Any:
    if isinstance(value, Value) or (plain is copy.copy and type(value) in (list, dict, tuple)):
        return plain(value)
    return foreign.call(plain, (value, *args), {})


@replaces(dataclasses.replace)
def _replace(plain: Function, record: Any, /, **changes: Any) -> Any:
    if callees.only_stores(type(record)):
        return plain(record, **changes)
    return foreign.call(plain, (record,), changes)


@replaces(operator.call)
def _call(plain: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return hooks.callee(function)(*args, **kwargs)


def _attributes_of(getter: Any, owner: Any, /) -> Any:
    paths = (path.split(".") for path in getter.__reduce__()[1])
    found = tuple(functools.reduce(hooks.attribute, path, owner) for path in paths)
    return found if len(found) > 1 else found[0]


@replaces(operator.getitem)
def _item_of(plain: Function, owner: Any, key: Any, /) -> Any:
    return plain(hooks.indexed(owner), key)


def _items_of(getter: Any, owner: Any, /) -> Any:
    found = tuple(hooks.indexed(owner)[key] for key in hooks.each(getter.__reduce__()[1]))
    return found if len(found) > 1 else found[0]


def _method_of(caller: Any, owner: Any, /) -> Any:
    make, args = caller.__reduce__()
    name, *args = getattr(make, "args", ()) + args  # with keywords, it is a partial
    method = hooks.callee(hooks.attribute(owner, name))
    return method(*hooks.each(args), **hooks.keywords(getattr(make, "keywords", {})))


# By the type of the object that is called.
OF_OBJECTS: dict[type, Function] = {
    operator.attrgetter: _attributes_of,
    operator.itemgetter: _items_of,
    operator.methodcaller: _method_of,
}


def of_shown(plain: Function, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = hooks.shown((args, kwargs), "formatting")
    return plain(*args, **kwargs)


@replaces(eval)
def _eval(plain: Function, code: Any, /, *scopes: Any) -> Any:
    current.recording.effect("it calls `eval`")
    frame = sys._getframe(1)
    given = [scope for scope in reversed(scopes) if scope is not None]
    if isinstance(code, str):
        code = compile(code.strip(), "<string>", "eval")
    current.recording.literals |= callees.literals_in(code)
    current.recording.roots[id(code)] = code  # so that no other floats take their identities
    return plain(code, sourceless.Namespace(*given or (frame.f_locals, frame.f_globals)))


@replaces(np.errstate, np.seterr)
def _errstate(plain: Function, /, **kwargs: Any) -> Any:
    if {"raise", "call"} & set(map(str, kwargs.values())):
        raise TypeError(
            f"{plain.__name__}: a fused function cannot raise floating-point errors. Test its "
            "results with `isfinite` instead."
        )
    return foreign.call(plain, (), kwargs)
