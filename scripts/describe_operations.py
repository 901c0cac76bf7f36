"""Writes what is made from the registry of operations: Python's stubs, and the manual's table."""

import textwrap
from pathlib import Path

import matfuse as mf
from matfuse import _core, _namespace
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


def table() -> str:
    """What follows the notice in docs/operations.md."""
    lines = []
    for title, names in sorted(_core.families.items()):
        rows = [_core.rows[name] for name in names]
        functions = [row for row in rows if row.form is _core.Form.function]
        lines += [f"## {title}", "", "| matfuse | Also spelled | Gives |", "|---|---|---|"]
        for arity in sorted({len(row.parameters) for row in functions}):
            alike = [row for row in functions if len(row.parameters) == arity]
            others = [s for row in alike for s in row.spellings if s != row.name]
            lines.append(
                f"| `{' '.join(row.name for row in alike)}` | NumPy's of these names; "
                f"{spelled(others)} | Functions of `({signature(alike[0])})` |"
            )
        for row in rows:
            if row not in functions:
                choices = [
                    f" `{p.name}`: {', '.join(p.choices)}." for p in row.parameters if p.choices
                ]
                gives = row.doc.split("\n\n")[0].replace("\n", " ") + "".join(choices)
                lines.append(
                    f"| `{row.name}({signature(row)})` | {spelled(row.spellings)} | {gives} |"
                )
        lines.append("")

    listed = {spelling for row in _core.rows.values() for spelling in row.spellings}
    ours = [name for name in mf.__all__ if isinstance(getattr(mf, name), mf.Operation)]
    for title, names in [
        ("Only in Python", [f"`{name}`" for name in ours if name not in _core.rows]),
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
