"""Whether the user's code is waiting for an error, which a plan would raise too late or never."""

import dis
import functools
import itertools
import sys
import types
from typing import Any, NamedTuple

from matfuse._python import source
from matfuse._tracing import current, is_own

_Place = tuple[str, int | None, int | None]  # a file, and the line and column where a call ends


class _Watchful(NamedTuple):
    lines: set[tuple[str, int | None]]  # inside `try` or `with`
    calls: set[_Place]  # whose results are thrown away


@functools.lru_cache(maxsize=1024)
def _watchful_parts(whole: types.CodeType, file: str) -> _Watchful:
    """From the code as it was written, since the rewritten code has handlers of its own."""
    found = _Watchful(set(), set())
    for code in source.codes_in(whole):
        bytecode: Any = dis.Bytecode(code)
        steps = list(bytecode)
        handlers = {step.offset for step in steps if step.opname == "PUSH_EXC_INFO"}
        covered = [
            range(e.start, e.end) for e in bytecode.exception_entries if e.target in handlers
        ]
        for step, following in itertools.pairwise(steps):
            at, is_call = step.positions, step.opname.startswith("CALL")
            may_fail = is_call or step.opname.startswith(("BINARY", "STORE_SUBSCR"))
            if may_fail and any(step.offset in part for part in covered):
                found.lines.add((file, at.lineno))
            if is_call and following.opname == "POP_TOP":
                found.calls.add((file, at.end_lineno, at.end_col_offset))
    return found


def awaits_error() -> bool:
    """Whether the present call is made inside `try` or `with`, or only to see if it fails."""
    known = [
        _watchful_parts(function.__code__, function.__code__.co_filename)
        for function in current.recording.roots.values()
        if type(function) is types.FunctionType
    ]
    frames = []
    frame: Any = sys._getframe()
    while frame:
        frames += [] if is_own(frame) else [frame]
        frame = frame.f_back
    if not known or not frames:
        return False
    code = frames[0].f_code
    _, line, _, column = next(itertools.islice(code.co_positions(), frames[0].f_lasti // 2, None))
    lines = {(frame.f_code.co_filename, frame.f_lineno) for frame in frames}
    return any((code.co_filename, line, column) in it.calls or lines & it.lines for it in known)


def awaits_index_error() -> bool:
    functions = (x for x in current.recording.roots.values() if type(x) is types.FunctionType)
    codes = (code for function in functions for code in source.codes_in(function.__code__))
    return any("IndexError" in code.co_names for code in codes) and awaits_error()


AWAITED = "the code around it may be waiting for its error"


def refuse_if_awaited() -> None:
    """For a spelling that may fail, which is then left to its library."""
    if awaits_error():
        raise TypeError(AWAITED)
