"""What holds for all of a library's functions, and not for matfuse's own of the same names."""

from collections.abc import Callable
from typing import Any

from matfuse import _core
from matfuse._tracing import current
from matfuse._values import numbers, operations
from matfuse._values.dialects import NUMPY
from matfuse._values.expr import Expr
from matfuse._values.value import as_node, holds_arrays

Function = Callable[..., Any]

# NumPy makes an array of each operand of these, so that a Python float counts as float64.
_OF_ARRAYS = frozenset(
    "append average column_stack convolve diff digitize dot dstack hstack inner kron "
    "linalg.tensordot outer polyval searchsorted stack take tensordot vdot vstack".split()
)
# So it does of these, in which no int is an axis or a count.
_OF_ARRAYS_ALONE = frozenset(("atleast_1d", "atleast_2d", "broadcast_arrays", "einsum", "meshgrid"))
# These look at a number as it is.
_OF_NUMBERS = frozenset(("imag", "real", "result_type", *_core.dtypes))
# These are given lists of operands, among which a number adapts to the arrays.
_OF_LISTS = frozenset(("concat", "concatenate", "select"))
# These make an int64 of Python's int, unless an array gives it another type.
_OF_INT64 = _OF_LISTS | {"take"}
# Their errors may be about memory that the library would write to without complaint.
_WRITING = frozenset(("copyto", "fill", "fill_diagonal"))


def as_in_array(value: Any) -> Any:
    """With the types that `np.asarray` gives to a number, or to those beside arrays in a list."""
    if type(value) in (list, tuple) and holds_arrays(value):
        return type(value)(map(as_in_array, value))
    if not (numbers.is_number(value) or type(value) is complex):
        return value
    node = as_node(value)
    return operations.make(_core.astype, node, node.dtype)


def refuse_huge_ints(*values: Any) -> None:
    """For where NumPy makes an int64 of Python's int, and so raises or wraps."""
    for value in values:
        if type(value) in (list, tuple):
            refuse_huge_ints(*value)
        elif type(value) is int and not -(2**63) <= value < 2**63:
            raise TypeError("an int does not fit in int64")


def _is_mixed(value: Any) -> bool:
    """A tuple with a loop's counter in it is more likely a shape, which must stay numbers."""
    if type(value) not in (list, tuple):
        return False
    kinds = (Expr, numbers.Number) if type(value) is list else (Expr,)
    return any(type(x) in kinds or _is_mixed(x) for x in value)


def _argument(name: str, value: Any) -> Any:
    is_operand = name in _OF_ARRAYS and numbers.kind_of(value) in (float, complex)
    is_list = _is_mixed(value) and name not in _OF_LISTS
    return as_in_array(value) if is_operand or is_list else value


def _is_made_an_array(name: str, args: Any) -> bool:
    """Whether a first argument that may be Python's number does not adapt to other operands."""
    if name == "clip":
        return numbers.is_number(args[0])
    is_alone = all(map(numbers.is_number, args)) and name not in _OF_NUMBERS
    return is_alone and numbers.kind_of(args[0]) is int


def _typed(name: str, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if name in _OF_INT64:
        refuse_huge_ints(*args, *kwargs.values())
    if name in _OF_ARRAYS_ALONE:
        return map(as_in_array, args), kwargs
    if name == "clip" and "a" in kwargs:
        kwargs = {**kwargs, "a": as_in_array(kwargs["a"])}
    if args and type(args[0]) is not Expr and _is_made_an_array(name, args):
        args = as_in_array(args[0]), *args[1:]
    return [_argument(name, x) for x in args], {k: _argument(name, x) for k, x in kwargs.items()}


def _may_ask_library() -> bool:
    recording = current.recording
    is_barred = recording.options.whole or recording.tapes or recording.target
    has_answers = recording.dialect is NUMPY or recording.dialect.has_own_types
    return has_answers and not (is_barred or recording.is_captured())


def following(name: str, traced: Function) -> Function:
    """`traced`, as the library's function or method of that name."""
    if name in _WRITING:
        return traced

    def function(*args: Any, **kwargs: Any) -> Any:
        if not current.recording.dialect.keeps_float32:
            args, kwargs = _typed(name, args, kwargs)
        try:
            return traced(*args, **kwargs)
        except (ValueError, IndexError, OverflowError) as error:
            if isinstance(error, TypeError) or not _may_ask_library():
                raise
            raise operations.Objection(str(error)) from None

    return function
