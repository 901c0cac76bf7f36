"""Derivatives of functions, with JAX's conventions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from matfuse import _core
from matfuse._arguments import IN_32_BITS, Array, integers
from matfuse._fused import Fused
from matfuse._operation import Operation
from matfuse._python import hooks, kinds
from matfuse._tracing import Options, build, current
from matfuse._trees import leaves, map_leaves, matching
from matfuse._values import operations, tapes
from matfuse._values.expr import Expr
from matfuse._values.value import as_expr, as_node

Function = Callable[..., Any]


def _arrays(tree: Any) -> list[Any]:
    return [leaf for leaf in leaves(tree) if leaf is not None]


def _dressed(form: Any, values: Sequence[Any]) -> Any:
    remaining = iter(values)
    return map_leaves(lambda leaf: None if leaf is None else next(remaining), form)


def _like(value: Any, node: _core.Node) -> Any:
    """A new array, or a number if `value` is one."""
    model, new = as_expr(value), Expr(node)
    new._cell.is_on_host = model._cell.is_on_host
    return new if model._is_scalar else new._buffer(model._dialect)


class _Run:
    """A function has run on variables for the arrays in `chosen`."""

    def __init__(self, function: Function, chosen: Any, has_aux: bool) -> None:
        given = _arrays(chosen)
        start = lambda: [_like(x, tapes.variable(as_node(x))) for x in given]
        variables = operations.attempt(start, None, (), {})
        self._form = map_leaves(lambda leaf: leaf if leaf is None else "array", chosen)
        self._types = [(x.shape, self._dtype_of(x._read())) for x in variables]

        with tapes.Tape(tuple(x._read() for x in variables)) as self._tape:
            self.value, self.aux = function(_dressed(chosen, variables)), None
            if has_aux:
                if not isinstance(self.value, (tuple, list)) or len(self.value) != 2:
                    raise TypeError(
                        f"grad: with has_aux, the function must return a pair, but gave "
                        f"{self.value!r}."
                    )
                self.value, self.aux = self.value
            ends = lambda: tuple(map(as_node, _arrays(self.value)))
            self.results = self._tape.results = operations.attempt(ends, None, (), {})
            self._tape.options = current.recording.options

    @staticmethod
    def _dtype_of(node: _core.Node) -> str:
        is_narrow = node.weak and current.recording.dialect.widest_bytes == 4
        return IN_32_BITS.get(node.dtype, node.dtype) if is_narrow else node.dtype

    def pull(self, seeds: Sequence[Any]) -> Any:
        found = self._tape.pull(seeds)

        def typed(value: Any, shape: tuple[int, ...], dtype: str) -> Any:
            if value is None:
                return Expr(build(_core.zeros, shape, dtype))
            return Expr(build(_core.astype, as_node(value), dtype))

        finish = lambda: [typed(x, *kind) for x, kind in zip(found, self._types, strict=True)]
        return _dressed(self._form, operations.attempt(finish, None, (), {}))


def _value_and_grad(
    fn: Function, argnums: int | tuple[int, ...], has_aux: bool, /, *args: Any, **kwargs: Any
) -> tuple[Any, Any]:
    numbers = integers("grad: argnums", argnums)
    positions = [number % len(args) for number in numbers if -len(args) <= number < len(args)]
    if len(set(positions)) < len(numbers):
        raise TypeError(
            f"grad: argnums must name distinct positional arguments: it is {argnums}, and the call "
            f"has {len(args)}."
        )

    def function(variables: list[Any]) -> Any:
        chosen = dict(zip(positions, variables, strict=True))
        return hooks.callee(fn)(*(chosen.get(i, x) for i, x in enumerate(args)), **kwargs)

    run = _Run(function, [args[i] for i in positions], has_aux)
    if run.value is None or isinstance(run.value, (tuple, list, dict)):
        raise TypeError(
            f"grad: the function must give one float, but gave {run.value!r}. For more results, "
            "pass has_aux=True, or use vjp."
        )
    _core.require_loss(run.results[0])
    gradients = run.pull([1.0])
    value = (run.value, run.aux) if has_aux else run.value
    return value, tuple(gradients) if isinstance(argnums, tuple) else gradients[0]


def _grad(fn: Function, argnums: Any, has_aux: bool, /, *args: Any, **kwargs: Any) -> Any:
    value, gradients = _value_and_grad(fn, argnums, has_aux, *args, **kwargs)
    return (gradients, value[1]) if has_aux else gradients


def _fused(how: Function, fn: Function, argnums: int | Sequence[int], has_aux: bool) -> Fused[...]:
    if not callable(fn):
        raise TypeError(f"grad: expected a function, but got {fn!r}.")
    kinds.note_fused(fn)
    numbers = integers("grad: argnums", argnums)
    chosen = numbers if isinstance(argnums, Sequence) else numbers[0]
    fused: Fused[...] = Fused(functools.partial(how, fn, chosen, bool(has_aux)), _options_of(fn))
    fused.__name__ = f"{how.__name__[1:]}({getattr(fn, '__name__', fn)})"
    fused.__doc__ = f"The derivative of a function by its argument(s) {chosen}."
    return fused


def _options_of(fn: Function) -> Options:
    return fn._options if isinstance(fn, Fused) else Options()


def grad(fn: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Fused[...]:
    """A fused function that gives the gradient of `fn`, which returns one float.

    Args:
        argnums: The positional argument to differentiate by, or a sequence of them, for a tuple of
            gradients. Each is an array or a float, or nested tuples, lists and dicts of those.
        has_aux: `fn` returns `(value, aux)`, and the new function `(gradient, aux)`.
    """
    return _fused(_grad, fn, argnums, has_aux)


def value_and_grad(
    fn: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Fused[...]:
    """As `grad`, but it gives `(value, gradient)`, or `((value, aux), gradient)`."""
    return _fused(_value_and_grad, fn, argnums, has_aux)


def _pull(run: _Run, form: Any, cotangents: Any) -> tuple[Any, ...]:
    seeds = matching(form, cotangents)
    if seeds is None:
        raise TypeError(
            f"vjp: the cotangents must have the results' form, {form}: got {cotangents!r}."
        )
    return tuple(run.pull([x for x, leaf in zip(seeds, leaves(form), strict=True) if leaf]))


def _vjp(fn: Function, has_aux: bool, *primals: Any) -> tuple[Any, ...]:
    run = _Run(lambda variables: hooks.callee(fn)(*variables), primals, has_aux)
    value, aux, run.value, run.aux = run.value, run.aux, None, None
    form = map_leaves(lambda leaf: leaf if leaf is None else "array", value)
    pull = functools.partial(_fused_with(_pull, current.recording.options), run, form)
    return (value, pull, aux) if has_aux else (value, pull)


@functools.cache
def _fused_with(function: Function, options: Options) -> Fused[...]:
    return Fused(function, options)


def vjp(fn: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`(fn(*primals), pull_back)`, and then `aux` if `fn` returns that too.

    `pull_back(cotangents)` takes one for each result, nested alike, and gives a tuple with one for
    each of `primals`. It may be called at any time, and does not run `fn` again.
    """
    kinds.note_fused(fn)
    return _fused_with(_vjp, _options_of(fn))(fn, bool(has_aux), *primals)  # type: ignore[no-any-return]


@Operation
def stop_gradient(x: Array) -> Array:
    """A copy that is a constant for every derivative. `x` may be nested tuples, lists and dicts."""
    return _dressed(
        x, [_like(leaf, build(_core.stop_gradient, as_node(leaf))) for leaf in _arrays(x)]
    )
