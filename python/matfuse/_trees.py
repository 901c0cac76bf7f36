"""Nested tuples, lists and dicts of arguments."""

import copy
from collections.abc import Callable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Rebuilds `tree` with `function(leaf)` for each leaf, depth first."""
    if isinstance(tree, dict):
        rebuilt = copy.copy(tree)
        for key, value in tree.items():
            rebuilt[key] = map_leaves(function, value)
        return rebuilt
    if isinstance(tree, (tuple, list)):
        items = [map_leaves(function, item) for item in tree]
        return getattr(tree, "_make", type(tree))(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    if not isinstance(tree, (tuple, list, dict)):
        return [tree]
    items = tree.values() if isinstance(tree, dict) else tree
    return [leaf for item in items for leaf in leaves(item)]


def matching(form: Any, values: Any, *, strict: bool = False) -> list[Any] | None:
    """The leaves of `values` in the order of those of `form`, if the two are nested alike.

    Unless `strict`, a list may stand for a tuple, and a dict's keys may be in another order.
    """
    if not isinstance(form, (tuple, list, dict)):
        return None if isinstance(values, (tuple, list, dict)) else [values]
    if strict and type(values) is not type(form):
        return None
    if isinstance(form, dict):
        is_alike = isinstance(values, dict) and values.keys() == form.keys()
        if not is_alike or (strict and list(values) != list(form)):
            return None
        form, values = list(form.values()), [values[key] for key in form]
    if not isinstance(values, (tuple, list)) or len(values) != len(form):
        return None
    parts = [matching(*pair, strict=strict) for pair in zip(form, values, strict=True)]
    return None if None in parts else [leaf for part in parts for leaf in part or ()]


def replace_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """As `map_leaves`, but lists and dicts are changed in place, since others may hold them."""
    if isinstance(tree, tuple):
        items = [replace_leaves(function, item) for item in tree]
        is_same = all(new is old for new, old in zip(items, tree, strict=True))
        return tree if is_same else getattr(tree, "_make", type(tree))(items)
    if not isinstance(tree, (list, dict)):
        return function(tree)
    for key in range(len(tree)) if isinstance(tree, list) else list(tree):
        if (item := replace_leaves(function, tree[key])) is not tree[key]:
            tree[key] = item
    return tree


def containers(tree: Any) -> list[Any]:
    """Its lists and dicts."""
    if not isinstance(tree, (tuple, list, dict)):
        return []
    items = tree.values() if isinstance(tree, dict) else tree
    own = [] if isinstance(tree, tuple) else [tree]
    return own + [inner for item in items for inner in containers(item)]


def kinds_of_nodes(tree: Any) -> set[type]:
    """The types of its tuples, lists and dicts."""
    if not isinstance(tree, (tuple, list, dict)):
        return set()
    items = tree.values() if isinstance(tree, dict) else tree
    return {type(tree)}.union(*map(kinds_of_nodes, items))
