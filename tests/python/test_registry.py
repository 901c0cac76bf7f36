"""The registry of operations, and what is made from it."""

import inspect
import operator
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import matfuse as mf
from matfuse import _core, _registry
from matfuse._values.spellings import CREATORS, FUNCTIONS

ROOT = Path(__file__).resolve().parents[2]


def test_the_stubs_and_the_table_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/describe_operations.py")["files"]().items():
        assert path.read_text() == text, f"{path} is out of date: run `make operations`"


def test_the_table_names_every_operation():
    words = set(
        (ROOT / "docs/operations.md").read_text().replace("`", " ").replace("(", " ").split()
    )
    assert {name for name in mf.__all__ if isinstance(getattr(mf, name), mf.Operation)} <= words


def test_an_operation_is_an_ordinary_function_to_python():
    assert str(inspect.signature(mf.trace)) == "(x, /, offset=0, axis1=0, axis2=1, dtype=None)"
    assert str(inspect.signature(mf.meshgrid)) == "(*arrays, indexing='xy')"
    assert mf.trace.__doc__ == "The sum along the diagonal of two axes."
    assert pickle.loads(pickle.dumps(mf.trace)) is mf.trace
    with pytest.raises(TypeError, match=r"trace\(\) got an unexpected keyword argument 'k'"):
        mf.trace(np.eye(2), k=1)
    with pytest.raises(TypeError, match="trace: offset must be an int, but is 'k'"):
        mf.trace(np.eye(2), "k")


def direct_spellings():
    """Those that reach a row with nothing in between."""
    for name, row in _core.rows.items():
        for spelling in row.spellings:
            if spelling not in CREATORS and FUNCTIONS[spelling] is _registry.TRACED[name]:
                yield spelling


@pytest.mark.parametrize("spelling", list(direct_spellings()))
def test_a_call_means_to_a_row_what_it_means_to_numpy(spelling):
    name = spelling.removeprefix("scipy.")
    plain = operator.attrgetter(name)(np if name == spelling else scipy)
    ours = list(inspect.signature(FUNCTIONS[spelling]).parameters.values())
    if isinstance(plain, np.ufunc):
        assert plain.nin == sum(p.kind is not p.KEYWORD_ONLY for p in ours)
        return
    try:
        theirs = inspect.signature(plain).parameters
    except ValueError:
        pytest.skip("this NumPy does not describe its built-in functions")
    for own, other in zip(ours, theirs.values(), strict=False):
        is_named = other.kind in (other.POSITIONAL_OR_KEYWORD, other.KEYWORD_ONLY)
        if own.kind is own.POSITIONAL_OR_KEYWORD and is_named:
            assert own.name == other.name
    for own in ours:
        other = theirs.get(own.name)
        is_plain = other and type(other.default) in (bool, int, float, str, type(None))
        if is_plain and (spelling, own.name) != ("cross", "axis"):  # whose None means -1
            assert own.default == other.default, own.name
