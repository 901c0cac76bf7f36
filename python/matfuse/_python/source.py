"""Finds the syntax tree of a function, and compiles such a tree as that function was."""

import __future__

import ast
import copy
import dis
import functools
import inspect
import linecache
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

Definition = ast.FunctionDef | ast.Lambda

# These depend on what else was compiled with the function.
_INCIDENTAL = {"PUSH_NULL", "NOP", "EXTENDED_ARG", "NOT_TAKEN"}


def recompiled(
    function: types.FunctionType, change: Callable[[Definition], Definition]
) -> types.CodeType | None:
    """None if it has no source, or if that has been edited since it was compiled."""
    code = function.__code__
    for _ in range(2):
        for definition, owner in _definitions(_source(function)).get(code.co_firstlineno, ()):
            if getattr(definition, "name", "<lambda>") != code.co_name:
                continue
            try:
                if _outline(_compiled(definition, owner, code)) == _outline(code):
                    return _compiled(change(copy.deepcopy(definition)), owner, code)
            except (SyntaxError, RecursionError):
                continue
        linecache.checkcache(code.co_filename)
    return None


def _source(function: types.FunctionType) -> str:
    path = function.__code__.co_filename
    if path == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    return "".join(linecache.getlines(path, function.__globals__))


@functools.lru_cache(maxsize=16)
def _definitions(source: str) -> dict[int, list[tuple[Definition, str]]]:
    """By first line, each with the class that it is in."""
    found: dict[int, list[tuple[Definition, str]]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[tuple[ast.AST, str]] = [(ast.parse(source), "")]
    except (SyntaxError, ValueError, RecursionError):
        return found
    while pending:
        node, owner = pending.pop()
        if isinstance(node, Definition):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
            found.setdefault(first, []).append((node, owner))
        inside = node.name if isinstance(node, ast.ClassDef) else owner
        pending += [(child, inside) for child in ast.iter_child_nodes(node)]
    return found


def _compiled(definition: Any, owner: str, like: types.CodeType) -> types.CodeType:
    """In a function that has its free variables, and in a class that mangles names as its own."""
    variables = ", ".join(name for name in like.co_freevars if name != "__class__")
    module: Any = ast.parse(f"def outer({variables}):\n class ______{owner}: pass")
    definition = copy.copy(definition)
    definition.args = arguments = copy.copy(definition.args)
    definition.decorator_list, arguments.defaults = [], []
    arguments.kw_defaults = [None] * len(arguments.kwonlyargs)
    is_lambda = isinstance(definition, ast.Lambda)
    module.body[0].body[0].body = [ast.Expr(definition) if is_lambda else definition]
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        whole = compile(ast.fix_missing_locations(module), like.co_filename, "exec", flags, True)
    inner = (code for code in codes_in(whole) if code.co_qualname.startswith("outer.<locals>._"))
    code = next(code for code in inner if code.co_name == like.co_name)
    return _renamed(code, code.co_qualname, like.co_qualname)


def _renamed(code: types.CodeType, old: str, new: str) -> types.CodeType:
    """With `new` for `old` in its qualified name and those inside. A class has its own as text."""

    def changed(constant: Any) -> Any:
        if isinstance(constant, types.CodeType):
            return _renamed(constant, old, new)
        return name if type(constant) is str and constant == code.co_qualname else constant

    name = code.co_qualname
    if name.startswith(old):  # unless it is declared global
        name = new + name.removeprefix(old)
    return code.replace(co_qualname=name, co_consts=tuple(map(changed, code.co_consts)))


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """It, and all that are defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def _outline(code: types.CodeType) -> list[Any]:
    outline: list[Any] = []
    for part in codes_in(code):
        if not part.co_flags & inspect.CO_OPTIMIZED:  # a class's body, which names the class
            continue
        outline.append((part.co_varnames, part.co_argcount, part.co_kwonlyargcount))
        for step in dis.get_instructions(part):
            is_jump = step.opcode in dis.hasjrel
            operand = None if is_jump or isinstance(step.argval, types.CodeType) else step.argval
            if step.opname not in _INCIDENTAL:
                name = step.opname.replace("LOAD_METHOD", "LOAD_ATTR")
                outline.append((name, operand if type(operand) is frozenset else repr(operand)))
    return outline
