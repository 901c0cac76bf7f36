"""What differs between the array libraries in the meaning of the same code."""

import functools
import importlib
import math
import operator
import sys
import types
from contextlib import nullcontext
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, by_type, dtype_name, numpy_dtype
from matfuse._libraries import HOST, Library, library_of
from matfuse._trees import leaves
from matfuse._values.windows import Sizes

# An array's shape and dtype, its strides in elements (or none, if it is row-major), and its device.
Description = tuple[tuple[Sizes, str], Sizes, int]

# Arguments of these types never change, so their values can be part of a key.
_VALUES = (str, bytes, int, complex, type(None), type(...), range, np.generic, np.dtype)
_LASTING = (type, types.ModuleType, np.ufunc)


@by_type
def kind_of(kind: type) -> Any:
    """As `library_of`, but `object` for a type whose instances are told apart by identity."""
    is_constant = issubclass(kind, _VALUES + _LASTING) and not issubclass(kind, np.void)
    return library_of(kind) or (None if is_constant else object)


@by_type
def is_ordinary(kind: type) -> bool:
    """False for a subclass of arrays with other arithmetic, which a call refuses as an argument."""
    try:
        library_of(kind)
    except TypeError:
        return False
    return True


def call_on(*arrays: Array) -> _core.Call:
    return _core.Call(kind_of, arrays, {})


class Dialect:
    """Any producer of DLPack."""

    has_scalars = False  # a result with no axes is an immutable number
    is_mutable = True
    is_lazy = False  # an array is a recipe, with no memory
    widest_bytes = 8
    keeps_float32 = False  # when it meets integers
    divides_narrowly = False  # a quotient of integers of up to 32 bits is float32
    takes_host_arrays = False  # as operands of its arrays on a GPU
    has_history = False  # an array knows what it was made from, unless that is switched off
    has_conjugate_views = False
    buffers_overlaps = True  # as a rule, a write reads all of its source first
    casts_factors = True  # of a matrix product, to one type
    ranks_by_axes = False  # an array with no axes takes the type of one of its kind that has some
    has_own_types = False  # for each function: see jax_types.py
    default_float = "float64"  # for a quotient of integers, and the like

    def __init__(self, array_type: type, module: Any = np) -> None:
        self.module = module
        self.array_type = array_type
        self.library: Library = kind_of(array_type)

    def describe(self, array: Array) -> Description:
        (spec,) = call_on(array).specs()
        return (tuple(spec.shape), spec.dtype), tuple(spec.strides), spec.device

    def is_writeable(self, array: Array) -> bool:
        return self.is_mutable

    def is_addressable(self, array: Array) -> bool:
        """Whether the core can reach its elements where they are, and not just a copy."""
        return True

    def view(self, array: Array, offset: int, shape: Sizes, strides: Sizes) -> Array | None:
        """Other elements of the same memory, if the library can show them."""
        return None

    def is_weak(self, array: Array) -> bool:
        """Whether it stands for a Python number, and so takes the type of what it meets."""
        return False

    def is_frozen(self, array: Array) -> bool:
        """Whether it has a gradient, which its library is not following at present."""
        return False

    def means_otherwise(self, method: str, args: Any, kwargs: dict[str, Any]) -> bool:
        """Whether this call of a method that NumPy has too gives something else."""
        return False

    def may_remember(self, recording: Any, arguments: Any, made: Any) -> bool:
        """Whether the nodes that were `made` of these arguments will do for any arrays.

        Raises TypeError if they will not do for the present ones.
        """
        return True

    def guards(self) -> list[tuple[Any, str, Any]]:
        """The settings that a replay depends on, as in watch.py."""
        return []


class _NumPy(Dialect):
    has_scalars = True

    def describe(self, array: Array) -> Description:
        strides = () if array.flags.c_contiguous else _in_elements(array)
        return (array.shape, _name_of(array.dtype)), strides, HOST

    def is_writeable(self, array: Array) -> bool:
        return bool(array.flags.writeable)

    def is_addressable(self, array: Array) -> bool:
        return bool(
            array.dtype.isnative and math.gcd(array.itemsize, *array.strides) == array.itemsize
        )

    def view(self, array: Array, offset: int, shape: Sizes, strides: Sizes) -> Array | None:
        size = array.itemsize
        if any(stride % size for stride in array.strides):
            return None
        both = np.lib.stride_tricks.as_strided(
            array, (2, *shape), (offset * size, *(stride * size for stride in strides))
        )
        return both[1, ...]


class _CuPy(Dialect):
    def describe(self, array: Array) -> Description:
        strides = () if array._c_contiguous else _in_elements(array)
        return (array.shape, _name_of(array.dtype)), strides, array.data.device_id

    def view(self, array: Array, offset: int, shape: Sizes, strides: Sizes) -> Array:
        size = array.itemsize
        steps = tuple(stride * size for stride in strides)
        return self.array_type(shape, array.dtype, array.data + offset * size, steps)


class _PyTorch(Dialect):
    keeps_float32 = has_history = has_conjugate_views = ranks_by_axes = True
    buffers_overlaps = casts_factors = False
    default_float = "float32"

    def __init__(self, array_type: type, module: Any) -> None:
        super().__init__(array_type, module)
        importlib.import_module("matfuse._frameworks.torch_spellings")

    def describe(self, array: Array) -> Description:
        device = array.get_device() if array.is_cuda else HOST
        shape, strides = tuple(array.shape), array.stride()
        is_plain = type(array) is self.array_type
        if not is_plain:  # under `torch.compile`, they may be symbols
            shape, strides = tuple(map(int, shape)), tuple(map(int, strides))
        elif array.is_contiguous():
            strides = ()
        return (shape, _name_of(array.dtype)), strides, device

    def is_addressable(self, array: Array) -> bool:
        return not (array.is_neg() or array.is_conj())

    def is_frozen(self, array: Array) -> bool:
        return getattr(array, "requires_grad", False) and not self.module.is_grad_enabled()

    def following(self, array: Array, is_followed: bool) -> Any:
        """A block in which autograd follows what is made of the tensor, or does not."""
        is_as_wanted = not array.requires_grad or self.module.is_grad_enabled() == is_followed
        return nullcontext() if is_as_wanted else self.module.set_grad_enabled(is_followed)

    def means_otherwise(self, method: str, args: Any, kwargs: dict[str, Any]) -> bool:
        if kwargs.keys() & {"axis", "ddof", "keepdims"}:
            return False
        with_arguments = ("max", "min", "repeat", "squeeze", "transpose")
        return method in ("std", "var") or (method in with_arguments and bool(args))

    def may_remember(self, recording: Any, arguments: Any, made: Any) -> bool:
        """The core makes a constant of what has no terms, but autograd still follows that."""
        given, results = _nodes_in(arguments), _nodes_in(made)
        if not (given and results and any(0 in node.shape for node in given + results)):
            return True
        followed = {
            slot
            for slot, array in enumerate(recording.arrays)
            if getattr(array, "requires_grad", False) and is_tracked(array)
        }
        if followed and any("float" in x.dtype or "complex" in x.dtype for x in results):
            missing = followed - _core.inputs_of(results).keys()
            lost = [node for slot, node in _core.inputs_of(given).items() if slot in missing]
            # A loop's parameters do not show what they are made from.
            if recording.trials or any(_core.are_active(given, lost)):
                raise TypeError(
                    "a result would not require gradients, since it comes from an empty tensor. "
                    "Use PyTorch's own function, without `whole=True`, or `tensor.detach()`."
                )
        return False

    def view(self, array: Array, offset: int, shape: Sizes, strides: Sizes) -> Array | None:
        if min(strides, default=0) < 0:
            return None
        return array.as_strided(shape, strides, array.storage_offset() + offset)


class _Jax(Dialect):
    is_mutable = False
    keeps_float32 = divides_narrowly = has_own_types = takes_host_arrays = True

    def describe(self, array: Array) -> Description:
        if not self.library.tracks(array):
            return super().describe(array)
        device = HOST if self.module.default_backend() == "cpu" else 0  # XLA will choose
        return (array.shape, _name_of(array.dtype)), (), device

    def is_weak(self, array: Array) -> bool:
        return bool(array.weak_type)

    @property
    def widest_bytes(self) -> int:  # type: ignore[override]
        return 8 if self.module.config.jax_enable_x64 else 4

    def guards(self) -> list[tuple[Any, str, Any]]:
        return [(lambda: self.module.config, "jax_enable_x64", self.module.config.jax_enable_x64)]


class _Dask(Dialect):
    is_mutable, is_lazy = False, True

    def describe(self, array: Array) -> Description:
        if math.isnan(array.size):
            raise TypeError("a Dask array's chunks have unknown sizes. Call `compute_chunk_sizes`.")
        if type(array._meta) is not np.ndarray and not np.isscalar(array._meta):
            raise TypeError("a Dask array's blocks are not NumPy's arrays. Use `map_blocks`.")
        return (tuple(map(int, array.shape)), _name_of(array.dtype)), (), HOST


_name_of = functools.lru_cache(maxsize=64)(dtype_name)


def _nodes_in(tree: Any) -> list[_core.Node]:
    return [leaf for leaf in leaves(tree) if type(leaf) is _core.Node]


def _in_elements(array: Array) -> Sizes:
    return tuple(stride // array.itemsize for stride in array.strides)


NUMPY = _NumPy(np.ndarray)

_DIALECTS = [
    ("cupy", "ndarray", _CuPy),
    ("torch", "Tensor", _PyTorch),
    ("jax", "Array", _Jax),
    ("dask.array", "Array", _Dask),
]
_made = functools.cache(operator.call)

# The libraries' own types whose arrays the core's shortcuts can lift, once each has been met.
USUAL: dict[type, Dialect] = {np.ndarray: NUMPY}


@by_type
def dialect_of(kind: type) -> Dialect | None:
    """None unless it is a type of array."""
    if not is_ordinary(kind) or not isinstance(library_of(kind), Library):
        return None
    if issubclass(kind, np.ndarray):
        return NUMPY
    for module, name, dialect in _DIALECTS:
        base = getattr(sys.modules.get(module), name, None)
        if base and (issubclass(kind, base) or kind.__module__.startswith(f"{module}._src")):
            made: Dialect = _made(dialect, base, sys.modules[module])
            if made.is_mutable:
                USUAL[base] = made
            return made
    return Dialect(kind)


def is_tracked(array: Array) -> bool:
    return kind_of(type(array)).tracks(array)  # type: ignore[no-any-return]


def untracked(array: Array) -> Array:
    return kind_of(type(array)).untracked(array) if is_tracked(array) else array


def copied(array: Array, dialect: Dialect, device: int) -> Array:
    """A row-major copy, in any library and on any device. A tracked one stays in its library."""
    if is_tracked(array):
        return kind_of(type(array)).tracked_copy(array, device)
    (shape, dtype), _, _ = dialect_of(type(array)).describe(array)  # type: ignore[union-attr]
    copy = dialect.library.empty((shape, numpy_dtype(dtype)), device)
    if is_tracked(copy):  # under `torch.compile`, whose graph will move it
        return copied(array, NUMPY, HOST)
    call_on(copy, array).copy()
    return copy
