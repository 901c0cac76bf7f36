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

from matfuse._arguments import by_type
from matfuse._values.dialects import dialect_of, is_ordinary, kind_of
from matfuse._values.foreign import LIBRARIES
from matfuse._values.value import Value

_STANDARD = sysconfig.get_path("stdlib") + os.sep

# Installed packages are libraries, unless they have a fused function of their own.
_fusing_packages: set[str] = set()


def note_fused(function: Any) -> None:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    if package not in LIBRARIES | _fusing_packages | {"matfuse"}:
        _fusing_packages.add(package)
        is_users.cache_clear()
        sort_of.cache_clear()  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=4096)
def is_users(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if package in _fusing_packages or package == "torch":  # which is often built in place
        return package != "torch"
    path = getattr(sys.modules.get(str(module)), "__file__", None)
    if package == "matfuse" or path is None:
        return package not in LIBRARIES | {"matfuse"}
    return not (path.startswith(_STANDARD) or "-packages" in path)


def is_users_function(function: types.FunctionType) -> bool:
    # Not `__module__`, which `functools.wraps` copies from another function.
    return is_users(function.__globals__.get("__name__"))


class Sort(enum.Enum):
    CONSTANT = enum.auto()
    VALUE = enum.auto()  # a stand-in
    ARRAY = enum.auto()
    CONTAINER = enum.auto()
    CODE = enum.auto()  # a function or the like, or a class or module
    RECORD = enum.auto()  # all its state is in attributes, and it acts only when it is called
    OPAQUE = enum.auto()  # its state cannot be seen
    ACTIVE = enum.auto()  # Python runs its code unasked: for an operator, say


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
    methods = (inspect.unwrap(x) for x in (kind.__eq__, kind.__hash__) if inspect.isfunction(x))
    return any(
        is_users_function(x) and not x.__code__.co_qualname.startswith("__create_fn__")
        for x in methods
    )


@by_type
def lends_memory(kind: type) -> bool:
    """Whether its items may be the elements of an array, as after `np.frombuffer`."""
    is_of_c = any(base.__module__ == "_ctypes" for base in kind.__mro__) and not any(
        base.__name__ == "CFuncPtr" for base in kind.__mro__
    )
    lenders = bytearray, memoryview, array.array, mmap.mmap, np.void, np.flatiter
    return is_of_c or issubclass(kind, lenders)


@by_type
def sort_of(kind: type) -> Sort:
    package = str(kind.__module__).partition(".")[0]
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
        return Sort.CONSTANT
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
        return Sort.ACTIVE if own else Sort.OPAQUE
    if kind is object:
        return Sort.CONSTANT
    return Sort.CONTAINER if issubclass(kind, _CONTAINERS) else Sort.RECORD
