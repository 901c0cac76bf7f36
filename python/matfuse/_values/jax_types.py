"""`jax.numpy` has NumPy's names, but its own rules for the types of results. So JAX is asked."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

from matfuse import _core
from matfuse._tracing import current
from matfuse._trees import leaves, map_leaves
from matfuse._values import operations
from matfuse._values.dialects import dialect_of
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number
from matfuse._values.value import Value, as_expr, as_node

Function = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class _Question:
    key: Any
    answer: Callable[[], Any] = dataclasses.field(compare=False)


@functools.lru_cache(maxsize=1024)
def _ask(question: _Question) -> Any:
    answer = question.answer
    object.__setattr__(question, "answer", None)  # the cache must not keep the arguments
    return answer()


def _is_array(value: Any) -> bool:
    return isinstance(value, Value) or dialect_of(type(value)) is not None


def _result_of(plain: Function, args: Any, kwargs: Any) -> Any:
    """Its form, with a shape and a dtype for each array."""
    jax = sys.modules["jax"]
    current.recording.misgivings += 1  # JAX's settings have a say

    def described(value: Any) -> Any:
        if not _is_array(value):
            return value
        node = as_node(value)
        return jax.ShapeDtypeStruct(node.shape, as_expr(value).dtype, weak_type=node.weak)

    given = map_leaves(described, (args, kwargs))
    specs = [x for x in leaves(given) if type(x) is jax.ShapeDtypeStruct]

    def call(*arrays: Any) -> Any:
        rest = iter(arrays)
        args, kwargs = map_leaves(
            lambda x: next(rest) if type(x) is jax.ShapeDtypeStruct else x, given
        )
        return plain(*args, **kwargs)

    form = repr(map_leaves(lambda x: float if type(x) is float else x, given))
    key = plain, form, jax.config.jax_enable_x64
    try:
        return _ask(_Question(key, lambda: jax.eval_shape(call, *specs)))
    except Exception as error:  # JAX will raise it again, or needs a value
        raise TypeError(f"JAX cannot foresee its result: {type(error).__name__}") from None


def _conformed(ours: Any, theirs: Any) -> Any:
    """More precision than JAX keeps does no harm, but any other difference may."""
    dtype = ours.dtype
    is_narrowed = theirs.dtype == sys.modules["jax"].dtypes.canonicalize_dtype(dtype) or (
        (dtype, theirs.dtype) == ("float64", "float32")
    )
    if ours.shape != theirs.shape or not (dtype == theirs.dtype or is_narrowed):
        raise TypeError(f"JAX gives {theirs.dtype} of shape {theirs.shape}")
    if type(ours) is Expr and dtype.kind == "i" and (theirs.weak_type or as_node(ours).weak):
        # What is made of Python's ints stays untyped, but wraps in JAX's own width.
        if (dtype, as_node(ours).weak) == (theirs.dtype, theirs.weak_type):
            return ours
        convert = _core.weakened if theirs.weak_type else _core.astype
        return operations.make(convert, as_node(ours), theirs.dtype.name)
    if dtype == theirs.dtype or as_node(ours).weak:
        return ours
    return operations.make(_core.astype, as_node(ours), theirs.dtype.name)


def following(plain: Function, traced: Function) -> Function:
    """`traced`, but it raises TypeError where its result would not be that of JAX's `plain`."""

    def function(*args: Any, **kwargs: Any) -> Any:
        result = traced(*args, **kwargs)
        arrays = [as_expr(x) for x in leaves((args, kwargs)) if _is_array(x)]
        if not all(type(x) in (Expr, Number) for x in (*arrays, *leaves(result))):
            return result  # a size, say, or a selection that is put off
        is_real = type(result) is Expr and result.dtype.kind == "f"
        if is_real and all(x.dtype == result.dtype for x in arrays):
            return result
        if plain.__name__ == "trapezoid" and any(x.dtype.kind != "f" for x in arrays):
            raise TypeError("JAX adds integers as floats here, where NumPy's wrap")
        expected = _result_of(plain, args, kwargs)
        conformed = map(_conformed, leaves(result), leaves(expected))
        return map_leaves(lambda _: next(conformed), expected)

    return function
