"""Whose code a function is, and how much of an object's behaviour can be seen."""

import argparse
import array
import collections
import enum
import functools
import inspect
import mmap
import os
import sys
import sysconfig
import types
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import by_type
from matfuse._values.dialects import dialect_of, is_ordinary, kind_of
from matfuse._values.foreign import LIBRARIES
from matfuse._values.value import Value

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_MOST_SORTS = 4096

# Installed packages are libraries, unless they have a fused function of their own.
_fusing_packages: set[str] = set()


def note_fused(function: Any) -> None:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    if package not in LIBRARIES | _fusing_packages | {"matfuse"}:
        _fusing_packages.add(package)
        is_users.cache_clear()
        SORTS.clear()
        _sort_with.cache_clear()  # type: ignore[attr-defined]
        _is_active_with.cache_clear()  # type: ignore[attr-defined]


# They may be built in place, or installed in any folder.
_FRAMEWORKS = (LIBRARIES - sys.stdlib_module_names) | {"dask"}


@functools.lru_cache(maxsize=4096)
def is_users(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if package in _fusing_packages or package in _FRAMEWORKS:
        return package not in _FRAMEWORKS
    path = getattr(sys.modules.get(str(module)), "__file__", None)
    if package == "matfuse" or path is None:
        return package not in LIBRARIES | {"matfuse"}
    return not (path.startswith(_STANDARD) or "-packages" in path)


def is_users_function(function: types.FunctionType) -> bool:
    # Not `__module__`, which `functools.wraps` copies from another function.
    return is_users(function.__globals__.get("__name__"))


class Sort:
    """Not an enum, whose members Python 3.11 is ten times slower to find."""

    CONSTANT: "Sort"
    VALUE: "Sort"  # a stand-in
    ARRAY: "Sort"
    CONTAINER: "Sort"
    CODE: "Sort"  # a function or the like, or a class or module
    RECORD: "Sort"  # all its state is in attributes, and it acts only when it is called
    OPAQUE: "Sort"  # its state cannot be seen
    ACTIVE: "Sort"  # Python runs its code unasked: for an operator, say


for _name in inspect.get_annotations(Sort):
    setattr(Sort, _name, Sort())

HOLDERS = Sort.CONTAINER, Sort.RECORD, Sort.OPAQUE  # there may be arrays inside them

ATOMS = {bool, float, int, str, type(None)}  # the commonest constants, which hold nothing

_CODE = (
    types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.ModuleType, type,
    functools.partial, staticmethod, classmethod, property, np.ufunc, type(np.sum),
    types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType,
)  # fmt: skip
_CONTAINERS = (tuple, list, dict, collections.OrderedDict, collections.defaultdict)
_PLAIN_BASES = (object, types.SimpleNamespace, argparse.Namespace, *_CONTAINERS)
_EMPTY_BASES = ("abc", "typing")
_PASSIVE = {
    f"__{name}__"
    for name in "init new post_init call repr str eq hash getnewargs getstate setstate reduce "
    "replace copy deepcopy init_subclass class_getitem annotate annotate_func del getattr".split()
}


def _acts_unasked(name: str, member: Any, is_frozen: bool) -> bool:
    if isinstance(member, property):
        return member.fset is not None
    if name.startswith("__") and name.endswith("__"):
        return callable(member) and name not in _PASSIVE and not (is_frozen and "attr__" in name)
    is_descriptor = isinstance(getattr(type(member), "__get__", None), types.FunctionType)
    return is_descriptor and str(type(member).__module__).partition(".")[0] != "matfuse"


def has_own_equality(kind: type) -> bool:
    """Whether the user has written its `__eq__` or `__hash__`, which a dataclass's are not."""
    if not is_users(kind.__module__):
        return False
    methods = (inspect.unwrap(x) for x in (kind.__eq__, kind.__hash__) if inspect.isfunction(x))
    return any(
        is_users_function(x) and not x.__code__.co_qualname.startswith("__create_fn__")
        for x in methods
    )


def has_own_hash(kind: type) -> bool:
    """Whether a dict or set that is given one runs the user's code."""
    return kind.__hash__ is not None and has_own_equality(kind)


# The names of such classes. Until one is met, no container is searched for its objects.
own_hashes: set[str] = set()


@by_type
def lends_memory(kind: type) -> bool:
    """Whether its items may be the elements of an array, as after `np.frombuffer`."""
    is_of_c = any(base.__module__ == "_ctypes" for base in kind.__mro__) and not any(
        base.__name__ == "CFuncPtr" for base in kind.__mro__
    )
    lenders = bytearray, memoryview, array.array, mmap.mmap, np.void, np.flatiter
    return is_of_c or issubclass(kind, lenders)


def _users_methods(kind: type) -> set[str]:
    """The special methods that the user has written for it."""
    return {
        name
        for base in kind.__mro__
        if is_users(base.__module__)
        for name, member in vars(base).items()
        if name.startswith("__")
        and type(function := getattr(member, "__func__", member)) is types.FunctionType
        and is_users_function(function)
    }


def _is_active_class(kind: type) -> bool:
    """Whether Python runs a user's code for an operator on the class itself."""
    if not is_users(kind.__module__):
        return False
    return _is_active_with(kind, _core.outline_of(kind), _core.outline_of(type(kind)))


def is_active(value: Any) -> bool:
    """Whether Python runs code of its own, or of its class, unasked."""
    kind = type(value)
    return _is_active_class(value) if issubclass(kind, type) else sort_of(kind) is Sort.ACTIVE


@by_type
def _is_active_with(kind: type, *outlines: int) -> bool:
    is_subscripted = "__class_getitem__" in _users_methods(kind)
    return is_subscripted or not _users_methods(type(kind)) <= _PASSIVE


class _Sorts(dict[type, Sort]):
    def __missing__(self, kind: type) -> Sort:
        self[kind] = sort = _sort_with(kind, _core.outline_of(kind))
        if is_users(kind.__module__) or len(self) > _MOST_SORTS:
            _provisional.append(kind)
        return sort


SORTS = _Sorts()
_provisional: list[type] = []
sort_of = SORTS.__getitem__


def review_classes() -> None:
    """For whenever a user's class may have gained or lost a method."""
    while _provisional:
        try:
            SORTS.pop(_provisional.pop(), None)
        except IndexError:  # another thread has taken the last
            return


@by_type
def _sort_with(kind: type, outline: int) -> Sort:
    package = str(kind.__module__).partition(".")[0]
    if has_own_hash(kind):
        own_hashes.add(kind.__qualname__)
    if issubclass(kind, Value):
        return Sort.VALUE
    if issubclass(kind, _CODE) or package == "matfuse" or kind.__name__ == "ufunc":
        return Sort.ARRAY if kind.__name__ == "ArraySpec" else Sort.CODE
    if not is_ordinary(kind):
        return Sort.OPAQUE
    if dialect_of(kind):
        return Sort.ARRAY
    if kind_of(kind) in (None, float) or issubclass(
        kind, (enum.Enum, frozenset, slice, np.finfo, np.iinfo)
    ):
        is_passive = _users_methods(kind) <= _PASSIVE - {"__eq__", "__hash__"}
        return Sort.CONSTANT if is_passive else Sort.ACTIVE
    if package == "typing" or issubclass(kind, (types.GenericAlias, types.UnionType)):
        return Sort.CONSTANT  # an inner function's annotations are evaluated at each call
    if kind is types.GeneratorType or lends_memory(kind):
        return Sort.ACTIVE
    bases = [b for b in kind.__mro__ if b not in _PLAIN_BASES and b.__module__ not in _EMPTY_BASES]
    own = [base for base in bases if is_users(base.__module__)]
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    if any(_acts_unasked(*item, is_frozen) for base in own for item in vars(base).items()):
        return Sort.ACTIVE
    if len(own) < len(bases) and kind is not argparse.Namespace:
        has_arithmetic = inspect.isfunction(getattr(kind, "__add__", None))  # a sparse matrix, say
        return Sort.ACTIVE if own or has_arithmetic else Sort.OPAQUE
    if kind is object:
        return Sort.CONSTANT
    return Sort.CONTAINER if issubclass(kind, _CONTAINERS) else Sort.RECORD
