"""How an operation on stand-ins goes: into the graph if it can, and else to the arrays' library."""

from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import IN_32_BITS, numpy_dtype
from matfuse._dask.cells import mark_results
from matfuse._libraries import HOST
from matfuse._tracing import Stale, build, current
from matfuse._trees import leaves
from matfuse._values.dialects import NUMPY, dialect_of
from matfuse._values.recording import LONGEST_PIECE, Recording
from matfuse._values.value import Value, as_expr, as_node

Function = Callable[..., Any]

_MOST_RESTARTS = 64
_LONGEST_STATEMENT = 256  # in operations: for so long, a piece waits for an assignment to end it
_SEQUENCES = (list, tuple)
_HIGHEST_CHEAP_POWER = 16  # the core may multiply it out, if it is a constant


class Objection(TypeError):
    """The core finds a call wrong. The library may accept it, or have another error for it."""


def attempt(traced: Function, plain: Function | None, args: Any, kwargs: dict[str, Any]) -> Any:
    """`traced` raises TypeError for what the graph cannot hold. Then `plain` gets real arrays."""
    recording = current.recording
    if recording is not None:
        if recording.is_building:
            return traced(*args, **kwargs)
        if len(recording.cells) > LONGEST_PIECE + _LONGEST_STATEMENT:
            recording.needs_tracing |= plain is None
            recording.pause()
    if current.recording is None:
        return foreign.call(plain or traced, args, kwargs)
    lack, is_objection, recording.has_waited = None, False, False
    for _ in range(_MOST_RESTARTS):
        recording.is_building = True
        try:
            result = traced(*args, **kwargs)
            if plain is not None:
                narrow_types.require_same_as_library(recording, plain, args, kwargs, result)
        except Stale:
            recording.has_waited &= plain is None  # a library needs no plan for each new value
            continue
        except TypeError as error:
            if plain is None:
                raise
            lack, result = str(error), None  # or the break would compute it
            is_objection = type(error) is Objection
            break
        finally:
            recording.is_building = False
        if not recording.is_usual:
            operands = leaves((args, kwargs))
            _adjust(recording, result, operands, plain is not None)
            if recording.dask:
                arrays = [x for x in leaves(result) if isinstance(x, expr.Expr)]
                mark_results(recording.dask, arrays, operands, getattr(plain, "__name__", ""))
        return result
    try:
        return foreign.call(plain or traced, args, kwargs, lack)
    except Exception as error:
        if is_objection:
            error.add_note(str(lack))
        raise


def end_statement() -> None:
    """The best place to end a piece. Within `a[b > 0] = c[b > 0]`, that would part the masks."""
    recording = current.recording
    if recording and len(recording.cells) > LONGEST_PIECE and not recording.is_building:
        recording.pause()


def _adjust(recording: Recording, result: Any, operands: list[Any], follows_library: bool) -> None:
    if type(result) is not expr.Expr or result._window or not (node := result._cell.node):
        return
    cell = result._cell
    if recording.device != HOST:
        arrays = [as_expr(x) for x in operands if type(x) is expr.Expr or dialect_of(type(x))]
        on_host = [x for x in arrays if x._cell.is_on_host]
        if len(on_host) == len(arrays) > 0:
            cell.is_on_host |= cell.dialect is None or cell.dialect.has_scalars
        elif strays := list(filter(_must_be_moved, on_host)):
            raise ValueError(
                f"all arrays must be on one device, but one of shape {strays[0].shape} is on cpu "
                f"and another is on cuda:{recording.device}. Move one of them."
            )
    is_wide = node.dtype in IN_32_BITS and not node.weak and not cell.is_on_host
    if is_wide and follows_library and result._dialect.widest_bytes == 4:
        cell.node = build(_core.astype, node, IN_32_BITS[node.dtype])


def _must_be_moved(x: Any) -> bool:
    """Whether the caller must move an array of the host before it meets one on a GPU."""
    is_taken = x._dialect is NUMPY and x._recording.dialect.takes_host_arrays
    return x._cell.is_argument and x.ndim > 0 and not is_taken


def make(function: Function, *arguments: Any) -> Any:
    return expr.Expr(build(function, *arguments))


def elementwise(name: str, x: Any, y: Any = ...) -> Any:
    """A function of the core's table."""
    if type(x) is selections.Selection or type(y) is selections.Selection:
        return selections.keep(elementwise, name, x, y)
    if y is ...:
        return expr.Expr(build(_core.unary, name, as_node(x)))
    is_cheap_power = name == "pow" and type(y) is int and abs(y) <= _HIGHEST_CHEAP_POWER
    left, right = operand_node(x, y), as_node(y) if is_cheap_power else operand_node(y, x)
    return expr.Expr(build(_core.binary, name, left, right))


def in_dialect(name: str, *operands: Any) -> Any:
    """`elementwise`, with the promotion of the call's library."""
    dialect = current.recording.dialect
    if not dialect.keeps_float32:
        if type(operands[0]) in _SEQUENCES or type(operands[-1]) in _SEQUENCES:
            operands = tuple(
                conventions.as_in_array(x) if type(x) in _SEQUENCES else x for x in operands
            )
    elif all(type(x) is not selections.Selection for x in operands):
        if dialect.ranks_by_axes and len(operands) == 2:
            operands = _yielding(*operands), _yielding(*operands[::-1])
        types = {node.dtype for node in map(as_node, operands) if not node.weak}
        if not types.isdisjoint(narrow_types.NAMES):
            return narrow_types.elementwise(dialect, name, operands)
        has_fraction = not {float, complex}.isdisjoint(map(type, operands))
        is_real = "float32" in types or name == "divide" or has_fraction
        is_narrow = "float32" in types or dialect.default_float == "float32"
        if dialect.divides_narrowly and not has_fraction:
            is_narrow |= types != {"bool"} and types.isdisjoint(("int64", "uint64"))
        if types - {"float32"} and "float64" not in types and is_real and is_narrow:
            operands = tuple(
                x if type(x) is complex else make(_core.astype, as_node(x), "float32")
                for x in operands
            )
    return elementwise(name, *operands)


def _yielding(x: Any, other: Any) -> Any:
    """A tensor with no axes takes the type of one of its kind that has some."""
    own, model = as_node(x), as_node(other)
    if own.shape or own.weak or model.weak or not model.shape or own.dtype == model.dtype:
        return x
    kinds = ("float", "int", "complex")
    is_same_kind = any(kind in own.dtype and kind in model.dtype for kind in kinds)
    return (
        make(_core.astype, own, model.dtype)
        if is_same_kind and model.dtype not in narrow_types.HALVES
        else x
    )


def operand_node(value: Any, other: Any) -> _core.Node:
    """As `as_node`, for a value that takes the type of `other`."""
    kind = type(value)
    if kind is numbers.Number and isinstance(other, Value):
        value._require_fit(other.dtype)
    elif kind is int and abs(value) > 2:
        if type(other) is expr.Expr and other.dtype.kind not in "biu":
            # It may count steps or calls, each of which would need kernels of its own.
            return current.recording.float_node(float(value) if abs(value) >> 53 else value)
        if value >= 2**63 and (other is None or as_node(other).dtype == "bool"):
            raise TypeError(f"{value} does not fit in int64. Write it as a `np.uint64`.")
    return as_node(value)


def write(target: Any, values: Any, casting: Any = "unsafe", where: Any = True) -> None:
    """`target[...] = values`"""
    if target._is_put_off:
        spread = selections.spread(values, target)
        if spread is not None and where is True:
            return write(target._all, spread, casting)
    if target._is_scalar:
        raise TypeError("a number cannot be assigned to")
    node = fitted(target, values, target.shape)
    dtype = target._dtype_name
    if node.dtype != dtype and not _may_cast(node.dtype, dtype, casting):
        is_number = node.weak and not node.shape
        if not is_number or np.result_type(np.dtype(node.dtype).type().item(), dtype) != dtype:
            raise TypeError(f"cannot cast {node.dtype} to {dtype} with the rule '{casting}'.")
    if where is not True:
        typed = build(_core.astype, node, dtype)
        node = build(_core.where, as_node(where), typed, target._read())
    return target._write(node)  # type: ignore[no-any-return]


def _may_cast(source: str, target: str, casting: Any) -> bool:
    if "bfloat16" in (source, target) and casting == "same_kind":  # NumPy may not know it
        source, target = (name.replace("bfloat", "float") for name in (source, target))
    return casting == "unsafe" or np.can_cast(numpy_dtype(source), numpy_dtype(target), casting)


def fitted(target: Any, values: Any, shape: tuple[int, ...]) -> _core.Node:
    """The node of values that are to be assigned to elements of `target` with that shape."""
    node = operand_node(values, target)
    extra = len(node.shape) - len(shape)
    if extra > 0 and set(node.shape[:extra]) == {1}:
        node = build(_core.reshape, node, node.shape[extra:])
    cell = target._cell
    if cell.is_on_host and not cell.is_shared and type(values) is expr.Expr:
        cell.is_on_host = values._cell.is_on_host
    return node


from matfuse._values import conventions, expr, foreign, narrow_types, numbers, selections  # noqa: E402
