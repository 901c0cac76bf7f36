"""A function for each row of the core's registry: see src/ops/registry.hpp."""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, dtype_name, integer, integers
from matfuse._core import Form, Kind, Parameter, Row, Style
from matfuse._operation import Operation
from matfuse._tracing import build, current, literal
from matfuse._values import lifting, operations, windows
from matfuse._values.expr import Expr
from matfuse._values.selections import Selection, keep
from matfuse._values.spellings import FUNCTIONS, REPEATABLE
from matfuse._values.value import Value, as_expr, as_node
from matfuse._values.windows import Window

Function = Callable[..., Any]


def _tolerance(value: Array) -> _core.Node:
    """The core refuses a negative one, but only if it is a constant."""
    current.recording.floats_steer = True
    is_wrong = isinstance(value, (float, np.floating)) and not value >= 0
    return literal(float(value)) if is_wrong else as_node(value)


def _literal(what: str, value: Any) -> _core.Node:
    if isinstance(value, Value):
        value = lifting.elements(value, f"{what} needs a value")
    return literal(value.item() if hasattr(value, "item") else value)


def _nested(what: str, value: Any) -> Hashable:
    def is_sequence(item: Any) -> bool:
        return isinstance(item, (tuple, list, range)) or getattr(item, "ndim", 0) > 0

    if is_sequence(value) and any(map(is_sequence, value)):
        return 2, tuple(integers(what, row) for row in value)
    return int(is_sequence(value)), (integers(what, value),)


def _text(what: str, value: Any, choices: list[str]) -> str:
    if isinstance(value, str) and (value in choices or not choices):
        return value
    wanted = f"one of {', '.join(map(repr, choices))}" if choices else "a string"
    raise _core.Lack(f"{what} must be {wanted}, but is {value!r}.")


def converter(row: Row, parameter: Parameter) -> Function:
    """From what a user gives to what the row takes, which is also its key in `build`."""
    what, choices = f"{row.name}: {parameter.name}", parameter.choices
    by_kind: dict[Kind, Function] = {
        Kind.array: as_node,
        Kind.literal: lambda x: _literal(what, x),
        Kind.tolerance: _tolerance,
        Kind.arrays: lambda arrays: tuple(map(as_node, arrays)),
        Kind.flag: bool,
        Kind.integer: lambda x: integer(what, x),
        Kind.axis: lambda x: integer(what, x, bits=32),
        Kind.number: float,
        Kind.integers: lambda x: integers(what, x),
        Kind.axes: lambda x: integers(what, x, bits=32),
        Kind.nested: lambda x: _nested(what, x),
        Kind.dtype: dtype_name,
        Kind.choice: lambda x: _text(what, x, choices),
        Kind.text: lambda x: _text(what, x, choices),
        Kind.number_or_text: lambda x: x if isinstance(x, str) else float(x),
    }
    convert = by_kind[parameter.kind]
    return (lambda x: None if x is None else convert(x)) if parameter.takes_none else convert


class _Traced:
    """What a call does with one value for each parameter. Most rows are never called."""

    def __init__(self, row: Row) -> None:
        self._row = row

    @functools.cached_property
    def _converters(self) -> list[Function]:
        return [converter(self._row, parameter) for parameter in self._row.parameters]

    def plain(self, *values: Any) -> Any:
        nodes = build(self._row, *map(operator.call, self._converters, values))
        return tuple(map(Expr, nodes)) if type(nodes) is tuple else Expr(nodes)

    def function(self, *operands: Any) -> Any:
        return operations.elementwise(self._row.name, *operands)

    @functools.cached_property
    def _operands(self) -> list[int]:
        """The places of the arguments that are promoted together."""
        places = enumerate(self._row.parameters)
        return [i for i, p in places if p.kind is Kind.array and p.name != "condition"]

    def elementwise(self, *values: Any) -> Any:
        if Selection in map(type, values):
            return keep(self.elementwise, *values)
        peer = next((values[i] for i in self._operands if isinstance(values[i], Value)), None)
        arguments = [
            operations.operand_node(x, peer) if i in self._operands and x is not None else read(x)
            for i, (read, x) in enumerate(zip(self._converters, values, strict=True))
        ]
        return operations.make(self._row, *arguments)

    def view(self, x: Array, *values: Any) -> Any:
        base = as_expr(x)
        arguments = map(operator.call, self._converters[1:], values)
        shown = _windows(self._row, base._extent(), *arguments)
        cell = base._copy()._cell if base._is_scalar else base._cell
        if isinstance(shown, Window):
            return Expr._of(cell, shown, base._shift)
        return tuple(Expr._of(cell, window, base._shift) for window in shown)

    locked_view = view


@functools.lru_cache(maxsize=8192)
def _windows(row: Row, source: Window, *arguments: Any) -> Window | list[Window]:
    def window(node: _core.Node) -> Window:
        offset, strides = _core.place_of(node, source.strides)
        _, laid_out = _core.place_of(node, source.laid_out)
        is_writeable = source.is_writeable and row.form is Form.view
        shown = windows.tidy(source.offset + offset, node.shape, strides, laid_out, is_writeable)
        return shown._replace(part=source.part)

    nodes = row(_core.parameter(0, 0, "bool", False, source.shape), *arguments)
    return list(map(window, nodes)) if type(nodes) is tuple else window(nodes)


def signature(row: Row, annotate: Callable[[Parameter], str] | None = None) -> str:
    """The parameters as Python spells them."""
    words, style = [], None
    for parameter in row.parameters:
        if style is Style.positional and parameter.style is not style:
            words.append("/")
        if parameter.style is Style.keyword and style not in (Style.keyword, Style.rest):
            words.append("*")
        style, fallback = parameter.style, parameter.fallback
        word = "*" * (style is Style.rest) + parameter.name
        word += f": {annotate(parameter)}" if annotate else ""
        if fallback is not None:
            is_word = fallback.isidentifier() and fallback not in ("None", "True", "False")
            word += (" = " if annotate else "=") + (f'"{fallback}"' if is_word else fallback)
        words.append(word)
    return ", ".join(words + ["/"] * (style is Style.positional))


def _function_for(row: Row) -> Function:
    """A real function, as `dataclasses` makes them, so that Python itself matches the arguments."""
    names = ", ".join(parameter.name for parameter in row.parameters)
    scope = {"__name__": "matfuse", "traced": getattr(_Traced(row), row.form.name)}
    function = eval(compile(f"lambda {signature(row)}: traced({names})", __file__, "eval"), scope)
    function.__name__, function.__qualname__ = row.name.rpartition(".")[2], row.name
    function.__doc__ = row.doc
    return function  # type: ignore[no-any-return]


def _is_repeatable(row: Row) -> bool:
    """A default may become a run-time value, whose place in the graph no argument shows."""
    defaults = {p.fallback for p in row.parameters if p.kind in (Kind.array, Kind.tolerance)}
    return row.form in (Form.plain, Form.elementwise) and defaults <= {None, "None"}


# They only trace. A call of an Operation may also start a run, or start again.
TRACED = {name: _function_for(row) for name, row in _core.rows.items()}

FUNCTIONS |= {
    spelling: TRACED[name] for name, row in _core.rows.items() for spelling in row.spellings
}
REPEATABLE |= {
    TRACED[name]: len([*itertools.takewhile(lambda p: p.kind is Kind.array, row.parameters)])
    for name, row in _core.rows.items()
    if _is_repeatable(row)
}


def namespace(prefix: str = "") -> dict[str, Operation[...]]:
    """The operations of `matfuse`, or of one of its modules, such as "linalg"."""
    return {
        function.__name__: Operation(function)
        for name, function in TRACED.items()
        if name.rpartition(".")[0] == prefix
    }
