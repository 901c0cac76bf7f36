"""Writes what is made from the registry of operations: Python's stubs, and the manual's table."""

import inspect
import textwrap
from pathlib import Path

import matfuse as mf
from matfuse import _core, _namespace, _refined
from matfuse._core import Kind, Parameter, Style
from matfuse._registry import signature
from matfuse._values import spellings

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Written by scripts/describe_operations.py. Do not edit."

TYPES = {
    Kind.array: "Array",
    Kind.literal: "float",
    Kind.tolerance: "Array",
    Kind.arrays: "Sequence[Array]",
    Kind.flag: "bool",
    Kind.integer: "int",
    Kind.axis: "int",
    Kind.number: "float",
    Kind.integers: "Ints",
    Kind.axes: "Ints",
    Kind.nested: "Ints | Sequence[Ints]",
    Kind.dtype: "DTypeLike",
    Kind.choice: "str",
    Kind.text: "str",
    Kind.number_or_text: "float | str",
}


def annotation(parameter: Parameter) -> str:
    name = "Array" if parameter.style is Style.rest else TYPES[parameter.kind]
    return name + " | None" * parameter.takes_none


def stubs() -> str:
    lines = [
        f"# {NOTICE}",
        "# ruff: noqa",
        "# fmt: off",
        "from collections.abc import Sequence",
        "",
        "from matfuse._arguments import Array, DTypeLike, Ints",
        "from matfuse._operation import Operation",
        "",
        "_OPERATIONS: dict[str, Operation[...]]",
        "",
    ]
    for name in _namespace._OPERATIONS:
        row = _core.rows[name]
        header = f"def {name}({signature(row, annotation)}) -> Array:"
        lines += ["@Operation", header, textwrap.indent(f'"""{row.doc}"""', "    ")]
    return "\n".join(lines) + "\n"


def spelled(names: list[str]) -> str:
    return " ".join(f"`{name if name.startswith('scipy.') else f'np.{name}'}`" for name in names)


def line_for(row: _core.Row) -> str:
    parameters = signature(row)
    if row.name in _refined.NAMES:
        own = inspect.signature(getattr(mf, row.name))
        bare = [p.replace(annotation=p.empty) for p in own.parameters.values()]
        parameters = str(inspect.Signature(bare))[1:-1].replace("'", '"')
    choices = [f" `{p.name}`: {', '.join(p.choices)}." for p in row.parameters if p.choices]
    gives = row.doc.split("\n\n")[0].replace("\n", " ") + "".join(choices)
    return f"| `{row.name}({parameters})` | {spelled(row.spellings)} | {gives} |"


def line_for_ufuncs(rows: list[_core.Row]) -> str:
    names = " ".join(row.name for row in rows)
    others = spelled([name for row in rows for name in row.spellings if name != row.name])
    return f"| `{names}` | With `np.`, and {others} | Functions of `({signature(rows[0])})` |"


def table() -> str:
    """What follows the notice in docs/operations.md."""
    lines = []
    for title, names in sorted(_core.families.items()):
        rows = [_core.rows[name] for name in names]
        ufuncs = [r for r in rows if r.form is _core.Form.function and r.name in r.spellings]
        lines += [f"## {title}", "", "| matfuse | Also spelled | Gives |", "|---|---|---|"]
        for arity in sorted({len(row.parameters) for row in ufuncs}):
            lines.append(line_for_ufuncs([r for r in ufuncs if len(r.parameters) == arity]))
        lines += [*(line_for(row) for row in rows if row not in ufuncs), ""]

    listed = {spelling for row in _core.rows.values() for spelling in row.spellings}
    ours = [name for name in mf.__all__ if isinstance(getattr(mf, name), mf.Operation)]
    for title, names in [
        (
            "Loops, sets and others in Python",
            [f"`{name}`" for name in ours if name not in _core.rows],
        ),
        (
            "Only in NumPy's spelling",
            spelled(sorted({*spellings.FUNCTIONS, *spellings.CREATORS} - listed)).split(),
        ),
    ]:
        lines += [f"## {title}", "", textwrap.fill(" ".join(sorted(names)), 105), ""]
    return "\n".join(lines)


def files() -> dict[Path, str]:
    page = ROOT / "docs/operations.md"
    marker = "<!-- The rest is written by scripts/describe_operations.py. -->\n"
    introduction = page.read_text().partition(marker)[0]
    return {
        ROOT / "python/matfuse/_namespace.pyi": stubs(),
        page: f"{introduction}{marker}\n{table()}",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
