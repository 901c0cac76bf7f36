"""Calls of code that matfuse does not follow. It gets real arrays, and memory is up to date."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse._tracing import current
from matfuse._trees import leaves, map_leaves, replace_leaves
from matfuse._values.dialects import NUMPY, dialect_of, is_ordinary, kind_of
from matfuse._values.recording import Recording
from matfuse._values.value import Value

Function = Callable[..., Any]

# The functions of these modules depend on their arguments alone, but for those named after them.
_PURE_MODULES = tuple(
    f"{module}."
    for module in "builtins cmath cupy jax.numpy jax._src.numpy math numpy operator _operator "
    "scipy.linalg scipy.special".split()
)
_IMPURE_WORDS = tuple(
    "rand cuda load save file txt memmap buffer dlpack print seterr setbufsize input open "
    "import testing memory_pool numpy.at.".split()  # `ufunc.at` ignores that an array is read-only
)

# Their functions reach an array only through their arguments, and the second sort's objects never.
LIBRARIES = sys.stdlib_module_names | {"cupy", "cupyx", "jax", "numpy", "scipy", "torch"}
_ARRAYLESS = ("cupy.random", "numpy.random", "random", "_random", "logging", "_io", "pathlib")


def module_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, types.ModuleType):
        function = owner if isinstance(owner, type) else type(owner)
    return str(getattr(function, "__module__", None) or type(function).__module__)


def _name(function: Any) -> str:
    return f"{module_of(function)}.{getattr(function, '__name__', type(function).__name__)}"


def _is_pure(function: Any, name: str) -> bool:
    if isinstance(function, np.ufunc) and function.types[0].endswith("->O"):
        return False  # it calls a user's Python
    return _is_pure_name(name)


@functools.lru_cache(maxsize=4096)
def _is_pure_name(name: str) -> bool:
    return name.startswith(_PURE_MODULES) and not any(word in f"{name}." for word in _IMPURE_WORDS)


def _state_of(function: Any) -> Any:
    """The object of a method, or one that is itself called, such as `np.vectorize` makes."""
    kind = type(function)
    is_object = type(kind.__call__) is types.FunctionType and kind.__name__ != "ufunc"
    return function if is_object else getattr(function, "__self__", None)


def _is_data(value: Any) -> bool:
    """Whether it can neither change nor lead to an array."""
    if isinstance(value, slice):
        return all(map(_is_data, (value.start, value.stop, value.step)))
    kind = type(value)
    return not isinstance(value, Value) and is_ordinary(kind) and kind_of(kind) in (None, float)


def _may_hold_arrays(result: Any) -> bool:
    """Whether code that matfuse does not follow may go on using a call's arguments through it."""
    return not all(
        _is_data(item)
        or dialect_of(type(item))
        or type(item).__name__ == "flagsobj"
        or str(type(item).__module__).startswith(_ARRAYLESS)
        for item in leaves(result)
    )


def real(value: Any, cause: str = "") -> Any:
    return lifting.real(value, cause) if isinstance(value, Value) else value


# They give text or positions, so no derivative is lost in them.
_WITHOUT_DERIVATIVE = {
    *(f"builtins.{name}" for name in ("print", "str", "repr", "format")),
    "numpy.argsort",
    "numpy.ndarray.argsort",
}


@functools.cache
def method(name: str) -> Function:
    def called(array: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(array, name)(*args, **kwargs)

    called.__module__, called.__name__ = "numpy.ndarray", name
    return called


def call(function: Function, args: Any, kwargs: dict[str, Any], lack: str | None = None) -> Any:
    """`lack` says why the graph cannot hold the call, if it can hold others of this function."""
    recording = current.recording
    if recording is None:
        args, kwargs = replace_leaves(real, (tuple(args), kwargs))
        return function(*args, **kwargs)

    name = _name(function)
    if recording.tapes and name in _WITHOUT_DERIVATIVE:
        args = map_leaves(recording.tapes.detached, tuple(args))
    if recording.tapes and name.startswith("torch.autograd.grad_mode."):
        recording.tapes.refuse_switch()
    cause = f"`{name.removeprefix('builtins.')}` needs real arrays" + (f" ({lack})" if lack else "")
    given = leaves((args, kwargs, _state_of(function)))
    values = [item for item in given if isinstance(item, Value)]
    others = [item for item in given if not isinstance(item, Value) and not _is_data(item)]
    for value in values:
        value._own()._cell  # noqa: B018 (a selection takes its elements)
        if recording.tapes:
            recording.tapes.require_constant(value._cell, cause)
    if values:
        layouts.require_known(function, args, kwargs)
    result = NotImplemented
    if not others and _is_pure(function, name):
        result = _call_on_known(recording, function, args, kwargs, values)
    is_constant = result is not NotImplemented
    if not is_constant:
        _prepare(recording, name, cause, values, others)
        result = unrecorded(call, function, args, kwargs)
        if values and _may_hold_arrays(result):
            for value in values:
                if value._cell.is_shared:
                    lifting.make_volatile(value._cell.array)
    result = _lifted(recording, result, is_constant=is_constant)
    if values:
        layouts.pass_on_doubt(function, args, kwargs, values, result)
    return result


def _prepare(
    recording: Recording, name: str, cause: str, values: list[Value], others: list[Any]
) -> None:
    """Computes as much as the function could see."""
    if any(value._cell.is_dirty or value._cell.is_argument for value in values):
        recording.stop(cause)
    elif (
        values
        or name.partition(".")[0] not in LIBRARIES
        or (name.startswith("torch") and "grad" in name)  # it may switch autograd on or off
        or not all(str(type(item).__module__).startswith(_ARRAYLESS) for item in others)
    ):
        recording.catch_up(cause)
    else:
        recording.effect(f"it calls `{name}`")


def unrecorded(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    recording, current.recording = current.recording, None  # type: ignore[assignment]
    try:
        return function(*args, **kwargs)
    finally:
        current.recording = recording


def _may_ignore_read_only(function: Function) -> bool:
    """As LAPACK and the BLAS do, which SciPy calls and exports."""
    return type(function).__name__ == "fortran" or module_of(function).startswith("scipy.linalg")


def _call_on_known(
    recording: Recording, function: Function, args: Any, kwargs: Any, values: list[Value]
) -> Any:
    """A pure function of values that need no break. NotImplemented if it writes or views them."""
    given, copies = {}, []
    is_trusted = not (values and _may_ignore_read_only(function))
    for value in values:
        is_number = type(value) is numbers.Number
        on_host = is_number or value._cell.is_on_host or value._dialect is NUMPY
        array = lifting.known(value) if on_host else None
        if is_number and (number := value._simplified()) is not value:  # type: ignore[attr-defined]
            array = np.array(number)
        if type(array) is not np.ndarray:  # a view of a subclass may lose its attributes
            return NotImplemented
        if not is_trusted:
            copies.append((array, array := array.copy("K")))
        array = array.view()
        array.flags.writeable = False
        is_pythons = is_number and not numbers.is_numpys(value)
        given[id(value)] = array.item() if is_pythons else array[()] if value._is_scalar else array
    if values:
        args, kwargs = map_leaves(lambda leaf: given.get(id(leaf), leaf), (args, kwargs))
    try:
        result = unrecorded(function, *args, **kwargs)
    except ValueError as error:
        if values and "read-only" in str(error):
            return NotImplemented
        raise
    if not all(np.array_equal(*pair, equal_nan=True) for pair in copies):
        return NotImplemented
    is_view = any(isinstance(x, np.ndarray) and not x.flags.writeable for x in leaves(result))
    return NotImplemented if values and (is_view or _may_hold_arrays(result)) else result


def _lifted(recording: Recording, result: Any, *, is_constant: bool) -> Any:
    if type(result) is tuple:
        return tuple(_lifted(recording, item, is_constant=is_constant) for item in result)
    if not (dialect := dialect_of(type(result))):
        return result
    if not dialect.is_lazy:
        recording.weight += getattr(result, "nbytes", 0) >> 16
    try:
        return lifting.lift(result, is_constant=is_constant)
    except TypeError:
        return result


from matfuse._values import layouts, lifting, numbers  # noqa: E402
