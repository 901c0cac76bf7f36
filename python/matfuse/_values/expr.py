"""The stand-in for an array that a fused function sees."""

import copy
import math
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array
from matfuse._libraries import HOST
from matfuse._tracing import Options, current, is_own
from matfuse._values.cells import Cell
from matfuse._values.dialects import kind_of
from matfuse._values.programs import Programs
from matfuse._values.recording import LONGEST_PIECE, Recording, input_node
from matfuse._values.value import Value, as_node

# The operations are written in terms of Expr, so its methods look them up only when called.
mf: Any = sys.modules["matfuse"]

Method = Callable[..., Any]

_SAMPLE = 8  # of elements, before a loop over them all is judged


def _multiply(x: Any, y: Any) -> Any:
    for items, count in (x, y), (y, x):
        if isinstance(items, (list, tuple)) and count._is_scalar:
            raise TypeError("a number repeats a sequence")
    return operations.in_dialect("multiply", x, y)


def _matmul(x: Any, y: Any) -> Any:
    if not current.recording.dialect.casts_factors:
        nodes = as_node(x), as_node(y)
        if nodes[0].dtype != nodes[1].dtype and not any(node.weak for node in nodes):
            raise TypeError("its factors differ in type")
    return mf.matmul(x, y)


def _traced(name: str) -> Method:
    if name == "multiply":
        return _multiply
    if name == "matmul":
        return _matmul
    return lambda *operands: operations.in_dialect(name, *operands)


def _general(name: str, plain: Method) -> Method:
    traced = _traced(name)

    def general(*operands: Any) -> Any:
        recording = current.recording
        is_jax = (
            recording
            and recording.dialect.has_own_types
            and any(isinstance(x, Value) and x._dialect.has_own_types for x in operands)
        )
        return operations.attempt(
            jax_types.following(plain, traced) if is_jax else traced, plain, operands, {}
        )

    return general


def quick(roles: str, general: Method) -> Method:
    """A method that does at once what an earlier run has done: see shortcuts/repeats.cpp."""
    return _core.as_method(_core.repeating(roles, general))


def _operator(name: str, plain: Method) -> Method:
    return quick("oo", _general(name, plain))


def _in_place(name: str, forward: Method, plain: Method) -> Method:
    compute = _traced(name)

    def traced(x: Any, y: Any) -> Any:
        if not current.recording.dialect.buffers_overlaps:
            overlaps.check_tensors(x, y)
        result = compute(x, y)
        if type(x) is type(result) is Expr and x._cell.is_on_host:
            result._cell.is_on_host = type(y) is not Expr or y._cell.is_on_host
        operations.write(x._own(), result, "same_kind")
        return x

    def method(x: Any, y: Any) -> Any:
        if x._is_scalar or not x._dialect.is_mutable:
            return forward(x, y)
        operations.attempt(traced, plain, (x, y), {})
        return x

    return quick("wo", method)


def _arithmetic(name: str, word: str) -> tuple[Method, Method, Method]:
    general = _general(name, getattr(operator, f"__{word}__"))
    forward = quick("oo", general)
    in_place = _in_place(name, forward, getattr(operator, f"__i{word}__"))
    return forward, quick("oo", lambda x, y: general(y, x)), in_place


def _from_elements(convert: Method) -> Method:
    cause = f"`{convert.__name__.strip('_')}` needs a value"
    if convert is bool:
        cause = "a condition, as of `if` or `while`, needs a value"
    is_discrete = convert not in (float, complex)
    return lambda x, *more: convert(lifting.elements(x, cause, is_discrete=is_discrete), *more)


def _part(name: str) -> property:
    def get(x: Any) -> Any:
        if name == "real" and x.dtype.kind != "c":
            return x
        return operations.attempt(Value._part, getattr, (x, name), {})

    def assign(x: Any, values: Any) -> None:
        if x._is_scalar or (name == "imag" and x.dtype.kind != "c"):
            return foreign.call(setattr, (x, name, values), {})  # type: ignore[no-any-return]
        get(x)[...] = values

    return property(get, assign)


def _subscripted(x: Any, key: Any) -> Any:
    return operations.attempt(indexing.get, operator.getitem, (x, key), {})


def _assign(x: Any, key: Any, values: Any) -> None:
    operations.attempt(indexing.put, operator.setitem, (x, key, values), {})
    operations.end_statement()


def _transposed(x: Any) -> Any:
    return operations.attempt(Value._view, lambda x, _: x.T, (x, np.transpose), {})


def _by_library(function: Method) -> Method:
    return lambda *args, **kwargs: foreign.call(function, args, kwargs)


class Expr(Value):
    """An array inside a fused function. Its elements are computed when Python needs them."""

    __slots__ = ()

    @property
    def device(self) -> Any:
        recording, dialect = self._recording, self._dialect
        device = HOST if self._cell.is_on_host else recording.device
        return dialect.library.empty(((0,), np.dtype(np.float32)), device).device

    @property
    def size(self) -> Any:
        if self._dialect.module.__name__ == "torch":
            return _SizeOfTensor(self.shape)
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    @property
    def mT(self) -> Any:
        return operations.attempt(mf.matrix_transpose, operator.attrgetter("mT"), (self,), {})

    @property
    def at(self) -> Any:
        return indexing.At(self)

    def __repr__(self) -> str:
        is_at_hand = not self._cell.is_dirty or self._cell.recording is current.recording
        # Our own error messages compute nothing.
        is_ours = current.recording and is_own(sys._getframe(1))
        if is_at_hand and not is_ours:
            return foreign.call(repr, (self,), {})  # type: ignore[no-any-return]
        return f"Expr(shape={self.shape}, dtype={self.dtype})"

    def resize(self, *shape: Any, **options: Any) -> None:
        raise TypeError("resize: a traced array cannot change its size in place. Use `np.resize`.")

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("len: a scalar has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return self._rows(len(self))

    def _rows(self, count: int) -> Iterator[Any]:
        array = None
        for row in range(count):
            recording = current.recording
            if recording is None:  # a library runs through it, or the loop has been handed back
                if array is None or self._cell.node:
                    array = lifting.real(self)
                yield array[row]
                continue
            if recording.ledger and not recording.is_building:
                looks_ahead = self.ndim == 1 and row >= _SAMPLE and row.bit_count() == 1
                recording.pause(count - row if looks_ahead else 0)
            yield self[row]

    # _numpy_functions.py adds the methods that the graph can hold.
    __getitem__ = quick("os", _subscripted)
    __setitem__ = quick("wso", _assign)
    T = property(_core.repeating("o", _transposed))

    __add__, __radd__, __iadd__ = _arithmetic("add", "add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract", "sub")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply", "mul")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul", "matmul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide", "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide", "floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder", "mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow", "pow")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and", "and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or", "or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor", "xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("bitwise_left_shift", "lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("bitwise_right_shift", "rshift")
    real, imag = _part("real"), _part("imag")
    __lt__ = _operator("less", operator.lt)
    __le__ = _operator("less_equal", operator.le)
    __gt__ = _operator("greater", operator.gt)
    __ge__ = _operator("greater_equal", operator.ge)
    __eq__ = _operator("equal", operator.eq)
    __ne__ = _operator("not_equal", operator.ne)
    __neg__ = _operator("negative", operator.neg)
    __abs__ = _operator("abs", operator.abs)
    __invert__ = _operator("bitwise_invert", operator.invert)

    def __pos__(self) -> Any:
        return operations.attempt(lambda x: Expr(x._read()), operator.pos, (self,), {})

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __contains__(self, item: Any) -> bool:
        return bool((self == item).any())

    def __copy__(self, *memo: Any) -> Any:
        return operations.attempt(Value._copy, copy.copy, (self,), {})

    __deepcopy__ = __copy__
    __bool__ = _from_elements(bool)
    __float__ = _from_elements(float)
    __int__ = _from_elements(int)
    __complex__ = _from_elements(complex)
    __index__ = _from_elements(operator.index)
    __round__ = _by_library(round)
    __str__ = _by_library(str)
    __format__ = _by_library(format)

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise TypeError("an array is not hashable.")
        self._recording.is_pure = False  # a replay would not rebuild a set or a dict's keys
        return hash(lifting.elements(self, "`hash` needs a value").item())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return operator.getitem, ((lifting.real(self, "it is pickled"),), 0)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in _EXPORTS:
            raise AttributeError(f"an array has no attribute {name!r}.")
        real = None if self._is_put_off else self._cell.array
        if self._is_scalar and self._dialect.has_scalars:
            attribute = getattr(self.dtype.type, name)
        elif isinstance(real, np.ndarray):  # a subclass may have more
            attribute = None if name in getattr(real, "__dict__", ()) else getattr(type(real), name)
        elif self._dialect.has_own_types:  # `jax.Array` is abstract, and its arrays have more
            attribute = getattr(self._dialect.array_type, name, None)
        else:
            attribute = getattr(self._dialect.array_type, name)
        if callable(attribute):
            return types.MethodType(_by_library(foreign.method(name)), self)
        return foreign.call(getattr, (self, name), {}, f"`{name}` needs the real array")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = lifting.real(self, "NumPy needs the real array", goes_unseen=True)
        return np.array(array, dtype, copy=copy)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return mf

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Array:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return mf._values.spellings.call(function, args, kwargs)

    def __array_function__(self, function: Any, kinds: Any, args: Any, kwargs: Any) -> Array:
        return mf._values.spellings.call(function, args, kwargs)

    @classmethod
    def __torch_function__(
        cls, function: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return mf._values.spellings.call(function, args, kwargs or {})


class _SizeOfTensor(int):
    """NumPy's `x.size`, which is also PyTorch's `x.size()`."""

    shape: tuple[int, ...]

    def __new__(cls, shape: tuple[int, ...]) -> "_SizeOfTensor":
        size = super().__new__(cls, math.prod(shape))
        size.shape = shape
        return size

    def __call__(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]


_blank = Cell(None, Recording(Programs(), Options(), 0, 0))
_core.set_model(
    Expr._of(_blank), _blank, _blank.recording, input_node, _core.scalar, kind_of, LONGEST_PIECE
)

_EXPORTS = {"__cuda_array_interface__", "__dlpack__", "__dlpack_device__"}

from matfuse._values import foreign, indexing, jax_types, lifting, operations, overlaps  # noqa: E402
