"""Rewrites a function so that it shows hooks.py what it loads and calls.

    w -= rate * self.grad(x)      becomes, with `h` for the hooks,
    w = h.see(w)
    w -= h.beside(h.left(rate) * h.see(h.callee(h.attribute(self, "grad"))(h.see(x))), w)

Its globals and closure stay its own, and with no recording every hook does nothing. A loop also
keeps its body as written, for the steps that are left if it is handed back: see unrolling.py.
"""

import ast
import copy
import types
from collections.abc import Iterator
from typing import Any

from matfuse._python.source import Definition

_HOOKS = "<the hooks of matfuse>"  # a constant, which `with_hooks` replaces
_YIELDS = (ast.Yield, ast.YieldFrom)
# A copy of these would pass for rewritten code after its loop, or would not compile.
_UNCOPIED = (
    Definition,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.GeneratorExp,
    ast.Global,
    ast.Nonlocal,
)
_STEPPABLE = ("enumerate", "zip", "reversed")
_LOOKING_OPERATORS = {ast.BitOr: "pairs", ast.Mod: "modulus"}  # with `=`, and their operand's hook


def rewrite(definition: Definition) -> Definition:
    rewritten: Definition = _Rewriter().visit(definition)
    return rewritten


def with_hooks(code: types.CodeType, hooks: types.ModuleType) -> types.CodeType:
    constants = [
        with_hooks(c, hooks) if type(c) is types.CodeType else hooks if _is_mark(c) else c
        for c in code.co_consts
    ]
    return code.replace(co_consts=(*constants, hooks))


def _is_mark(constant: Any) -> bool:
    return type(constant) is str and constant == _HOOKS


def _named_hook(name: str) -> ast.expr:
    return ast.Attribute(ast.Constant(_HOOKS), name, ast.Load())


def _hook(name: str, at: Any, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_named_hook(name), list(arguments), []), at)


def _at(node: Any, source: str, **parts: Any) -> Any:
    """A statement on the line of `node`, with `parts` for the names in capitals."""

    class Filler(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> Any:
            return parts.get(name.id, name)

        def visit_Expr(self, line: ast.Expr) -> Any:
            return parts["BODY"] if ast.unparse(line) == "BODY" else self.generic_visit(line)

    statements = ast.parse(source).body
    for part in (inner for statement in statements for inner in ast.walk(statement)):
        if "lineno" in part._attributes:
            part.lineno = part.end_lineno = node.lineno  # type: ignore[attr-defined]
            part.col_offset = part.end_col_offset = node.col_offset  # type: ignore[attr-defined]
    return [Filler().visit(statement) for statement in statements]


def _names_in(*roots: ast.AST) -> set[str]:
    return {part.id for root in roots for part in ast.walk(root) if isinstance(part, ast.Name)}


def _variables(at: ast.AST, *roots: ast.AST) -> Any:
    """A function through whose closure and globals a loop finds every variable of its body."""
    inside = [part for root in roots for part in ast.walk(root)]
    names = _names_in(*roots) | {part.name for part in inside if isinstance(part, ast.FunctionDef)}
    return _at(at, f"lambda: ({''.join(f'{name}, ' for name in sorted(names))})")[0].value


def _form(target: ast.expr) -> Any:
    """A `hooks.Form`, or None if the target unpacks nothing."""
    if not isinstance(target, (ast.Tuple, ast.List)):
        return None
    inner, shift = [], 0
    for index, part in enumerate(target.elts):
        if isinstance(part, ast.Starred):
            shift = len(target.elts)
        elif form := _form(part):
            inner.append((index - shift, form))
    return None if shift else len(target.elts), tuple(inner)


def _unpacking(hook: str, target: ast.expr, value: ast.expr) -> ast.expr:
    form = _form(target)
    return _hook(hook, value, value, ast.Constant(form)) if form else value


def _holds(node: ast.AST, kinds: Any) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _compares_part(pattern: ast.pattern) -> bool:
    """Whether it compares a part of its subject with a value that an array may equal."""
    return any(
        isinstance(part, ast.MatchValue) and type(getattr(part.value, "value", None)) is not str
        for outer in ast.walk(pattern)
        if isinstance(outer, (ast.MatchSequence, ast.MatchMapping, ast.MatchClass))
        for part in ast.walk(outer)
    )


def _exits(loop: ast.For) -> Iterator[tuple[ast.AST, bool]]:
    """Its `break` and `return`, each with whether a test of its variable comes first."""
    counters = _names_in(loop.target)
    pending: list[tuple[ast.AST, bool, bool]] = [(line, False, False) for line in loop.body]
    while pending:
        node, is_inner, is_tested = pending.pop()
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break) and not is_inner):
            yield node, is_tested
        if not isinstance(node, Definition):
            body = node.body if isinstance(node, (ast.For, ast.While)) else []
            is_tested |= isinstance(node, ast.If) and not counters.isdisjoint(_names_in(node.test))
            pending += [(x, is_inner or x in body, is_tested) for x in ast.iter_child_nodes(node)]


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """It and its parts, but for the functions that it defines."""
    yield node
    for part in ast.iter_child_nodes(node):
        if not isinstance(part, Definition):
            yield from _in_scope(part)


def _yields(node: ast.AST) -> bool:
    return any(isinstance(part, _YIELDS) for part in _in_scope(node))


def _is_loop(node: ast.AST) -> bool:
    if isinstance(node, (ast.Assign, ast.AugAssign, ast.Return, ast.Expr)):
        return _holds(node, ast.comprehension)
    return isinstance(node, (ast.For, ast.While))


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._loops = 0
        self._is_in_loop = False
        self._in_classes: set[ast.AST] = set()  # their variables are in no closure
        self._left: dict[ast.AST, list[str]] = {}  # the loops that each `break` or `return` ends

    def visit(self, node: ast.AST) -> Any:
        is_loop = _is_loop(node)
        if not (is_loop or isinstance(node, ast.FunctionDef)):
            return super().visit(node)
        # A generator's loop would end, or not, in the midst of other code.
        is_counted = is_loop and not _holds(node, _YIELDS)
        was_in_loop = self._is_in_loop
        self._is_in_loop = is_loop and (was_in_loop or is_counted)
        rewritten = super().visit(node)
        self._is_in_loop = was_in_loop
        if was_in_loop or not is_counted:  # Python allows only 20 nested blocks
            return rewritten
        return _at(node, "with LEDGER: BODY", LEDGER=_hook("Ledger", node), BODY=rewritten)

    def _unchanged(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_arg = _unchanged
    visit_MatchValue = visit_MatchClass = visit_MatchMapping = _unchanged

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self._in_classes.update(_in_scope(node))
        self.generic_visit(node)
        node.bases = [
            x if isinstance(x, ast.Starred) else _hook("inherited", x, x) for x in node.bases
        ]
        for keyword in node.keywords:
            keyword.value = _hook("inherited", node, keyword.value)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_called_by_hooks = node.name == "__getattribute__"  # through `isinstance`
        return node if is_called_by_hooks else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        """A dataclass may read the annotation as text."""
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def _unseen(self, node: ast.expr) -> ast.expr:
        """For a value that goes straight to another hook."""
        return node if isinstance(node, ast.Name) else self.visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _hook("see", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner = self._unseen(node.value)
        if isinstance(node.ctx, ast.Load) and not node.attr.startswith("__"):
            return _hook("attribute", node, owner, ast.Constant(node.attr))
        # The compiler may have to mangle the name.
        node.value = _hook("attributes", node, owner)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        is_literal = isinstance(node.slice, ast.Constant) and isinstance(node.ctx, ast.Load)
        self.generic_visit(node)
        if not is_literal:
            node.value = _hook("indexed", node, node.value)
        return _hook("see", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.func = _hook("callee", node, self._unseen(node.func))
        node.args = list(map(self.visit, node.args))
        node.keywords = list(map(self.visit, node.keywords))
        return _hook("see", node, node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        operands = [node.left, *node.comparators]
        kinds = [type(op).__name__ for op in node.ops]
        if kinds in (["Is"], ["IsNot"]) and getattr(operands[1], "value", ...) is None:
            return node
        if len(kinds) == 1:
            return _hook(kinds[0], node, *operands)
        # It stays a chain, so that each operand is evaluated once at most.
        pairs = zip(operands, [*map(_named_hook, kinds), ast.Constant(None)], strict=True)
        first, *rest = (_hook("Compared", node, *pair) for pair in pairs)
        return ast.copy_location(ast.Compare(first, [ast.LtE() for _ in rest], rest), node)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        node.value = _hook("shown", node, node.value, ast.Constant("formatting"))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if isinstance(node.op, ast.Mod):
            return _hook("remainder", node, self.visit(node.left), self.visit(node.right))
        if not isinstance(node.left, ast.Constant):
            node.left = _hook("left", node, self._unseen(node.left))
        node.right = self.visit(node.right)
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        self.generic_visit(node)
        if node.arg is None:
            node.value = _hook("keywords", node, node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _hook("each", node, node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        if any(form and form[1] for form in map(_form, node.targets)):  # the value itself is seen
            target = ast.copy_location(ast.Tuple(node.targets, ast.Store()), node)
            copies = _at(node, f"(VALUE,) * {len(node.targets)}", VALUE=node.value)[0].value
            node.targets, node.value = [target], _unpacking("unpacked", target, copies)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        target = node.target
        if hook := _LOOKING_OPERATORS.get(type(node.op)):
            node.value = _hook(hook, node, node.value)
        if isinstance(target, ast.Subscript):
            target.value = _hook("items", node, target.value)
        if isinstance(target, ast.Attribute):
            target.value.args.append(ast.Constant(True))  # type: ignore[attr-defined]
        if not isinstance(target, ast.Name):
            return node
        node.value = _hook("beside", node, node.value, ast.Name(target.id, ast.Load()))
        seen = _hook("see", node, ast.Name(target.id, ast.Load()))
        return [ast.copy_location(ast.Assign([target], seen), node), node]

    def visit_withitem(self, node: ast.withitem) -> ast.withitem:
        self.generic_visit(node)
        node.context_expr = _hook("managed", node.context_expr, node.context_expr)
        return node

    def visit_Match(self, node: ast.Match) -> ast.Match:
        self.generic_visit(node)
        if any(
            isinstance(x, ast.MatchClass)
            or (isinstance(x, ast.MatchSingleton) and x.value is not None)
            for case in node.cases
            for x in ast.walk(case.pattern)
        ):
            node.subject = _hook("shown", node, node.subject, ast.Constant("`match`"))
        if any(_compares_part(case.pattern) for case in node.cases):
            node.subject = _hook("revealed", node, node.subject)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        module = ast.Constant(None if node.level else node.module)
        return [ast.copy_location(ast.Expr(_hook("imports", node, module)), node), node]

    def _paused(self, loop: ast.For | ast.While) -> ast.stmt:
        self.generic_visit(loop)
        loop.body.insert(0, ast.copy_location(ast.Expr(_hook("pause", loop)), loop))
        return loop

    def visit_While(self, node: ast.While) -> ast.stmt:
        if _holds(node, (*_UNCOPIED, *_YIELDS)):
            return self._paused(node)
        is_plain = _hook("goes_plain", node, _variables(node, *node.body))
        plain = copy.deepcopy(node.body)
        self._paused(node)
        node.body[1:] = [ast.copy_location(ast.If(is_plain, plain, node.body[1:]), node)]
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        if not node.is_async:
            node.iter = _unpacking("each", node.target, node.iter)
        node.ifs.insert(0, ast.UnaryOp(ast.Not(), _hook("pause", node.target)))
        return node

    def _steps(self, node: ast.expr) -> ast.expr:
        if not (isinstance(node, ast.Call) and getattr(node.func, "id", "") in _STEPPABLE):
            return self.visit(node)  # type: ignore[no-any-return]
        node.func = _hook("steppable", node, node.func)
        node.args = list(map(self._steps, node.args))
        node.keywords = list(map(self.visit, node.keywords))
        return node

    def visit_Return(self, node: ast.Return | ast.Break) -> Any:
        notices = [_at(node, f"{loop}.leave()")[0] for loop in self._left.get(node, [])]
        return [*notices, self.generic_visit(node)]

    visit_Break = visit_Return

    def visit_For(self, node: ast.For) -> Any:
        if node in self._in_classes or any(map(_yields, node.body)):
            self._paused(node)
            node.iter = _unpacking("each", node.target, node.iter)
            return node
        exits = dict(_exits(node))
        may_roll = all(exits.values())  # or every step may be the last
        self._loops += 1
        loop = f"_matfuse_loop_{self._loops}"
        for line in exits if may_roll else ():
            self._left.setdefault(line, []).append(loop)
        plain = None
        if not _holds(node, _UNCOPIED):
            rest = _at(node, f"{loop}.rest()")[0].value
            plain = ast.For(copy.deepcopy(node.target), rest, copy.deepcopy(node.body), [])
        variables = _variables(node, node.target, *node.body)
        flags = ast.Constant(may_roll), ast.Constant(plain is not None)
        made = _hook("Loop", node, self._steps(node.iter), variables, *flags)
        take = _at(node, f"_ = {loop}.take()")[0]
        take.value = _unpacking("unpacked", node.target, take.value)
        take.targets = [self.visit(node.target)]
        node.iter, node.target = ast.Constant(None), ast.Constant(None)
        self.generic_visit(node)
        body = [take, *node.body]
        if may_roll:
            body = _at(node, f"try: BODY\nexcept:\n if not {loop}.absorbs(): raise", BODY=body)
        template = f"{loop} = MADE\nfor {loop} in {loop}: BODY\ndel {loop}"
        lines = _at(node, template, MADE=made, BODY=body)
        last = lines[1]
        if plain:
            last.orelse, last = [ast.copy_location(plain, node)], plain
        if not exits:
            return lines + node.orelse
        last.orelse = node.orelse
        return lines
