"""Whole programs from several fields, as their users write them.

Each is `function(xp, loop, *arrays)` and returns one array. `xp` is an array namespace and `loop`
is like `mf.iterate`, so every framework runs the same text.
"""

from bench.programs import grids, items, pairs, solvers
from bench.programs.program import Program, Source, python_loop
from bench.programs.recurrences import RECURRENCES

__all__ = ["PROGRAMS", "RECURRENCES", "Program", "Source", "python_loop"]

PROGRAMS: dict[str, Program] = items.PROGRAMS | pairs.PROGRAMS | grids.PROGRAMS | solvers.PROGRAMS
