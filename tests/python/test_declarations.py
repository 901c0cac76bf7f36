"""Our declarations of NVIDIA's interfaces agree with the toolkit's headers. No GPU is needed.

Each header that imports a function is read line by line. A type, field or constant names its
counterpart in a comment, and becomes a static_assert; one that names none is a failure.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "src"
IMPORT = re.compile(r"^ +MATFUSE_IMPORT\((\w+)", re.MULTILINE)


def assertions(header):
    """Yields C++ that compiles only if the header is right."""
    scopes = []  # for each open brace: our name, and theirs
    fields = {}  # for each struct, its fields and their comments; None if it is matfuse's own

    def holds(condition):
        return f'static_assert({condition}, "{header.name}:{number}");'

    def same_value(ours, theirs):
        claim = holds(f"(long long){ours} == (long long){theirs}")
        return f"namespace values {{ {claim} }}"

    def same_field(ours, theirs, name, comment):
        their_name, _, value = comment.partition(" = ")
        yield holds(f"offsetof({ours}, {name}) == offsetof({theirs}, {their_name})")
        yield holds(
            f"fields_agree<decltype({ours}::{name}), decltype({theirs}{{}}.{their_name})>()"
        )
        if value:
            yield same_value(f"{ours}{{}}.{name}", value)

    def same_type(ours, theirs):
        yield f"template <> constexpr bool stands_for<{ours}, {theirs}> = true;"
        yield holds(f"sizeof({ours}) == sizeof({theirs})")

    for number, line in enumerate(header.read_text().splitlines(), 1):
        code, _, comment = (part.strip() for part in line.partition("//"))
        ours, theirs = scopes[-1] if scopes else ("", "")
        unnamed = f"{header.name}:{number}: add NVIDIA's name in a comment: {line}"
        if code == "};":
            scopes.pop()
        elif opened := re.match(r"(struct|enum class|enum|class|union) (\w+)[^;]*\{(.*)", code):
            assert not opened[3], f"{header.name}:{number}: give each member a line of its own"
            name = f"{ours}::{opened[2]}".removeprefix("::")
            scopes.append((name, comment.removeprefix("the start of ")))
            fields[name] = None if opened[1] == "class" else []
            assert comment or not opened[1].startswith("enum"), unnamed
            if comment and " " not in comment:
                yield from same_type(name, comment)
        elif code == "SharedLibrary library;":
            fields[ours] = None
        elif imported := IMPORT.match(line):
            yield holds(f"agree<decltype({ours}::{imported[1]}), decltype(&::{imported[1]})>()")
        elif alias := re.match(r"using (\w+) = (\w+)", code):
            if comment:
                yield from same_type(alias[1], comment)
            for field in fields.get(alias[2]) or ():  # of a template
                yield from same_field(alias[1], comment, *field)
        elif constant := re.match(r"(?:static )?constexpr \S+ (\w+) = (.*);", code):
            assert comment or constant[2] == "{}" or fields.get(ours, ()) is None, unnamed
            assert not re.search(r", \w+ =", code), f"{header.name}:{number}: declare one a line"
            if comment:
                yield same_value(f"{ours}::{constant[1]}".removeprefix("::"), comment)
        elif not scopes or fields[ours] is None or not code:
            continue
        elif enumerator := re.match(r"(\w+)( = .*)?,$", code):
            assert comment, unnamed
            yield same_value(f"{ours}::{enumerator[1]}", comment)
        elif field := re.search(r"(\w+)(\[.*\])?( = (.*))?;$", code):
            if field[1].endswith("padding"):
                continue
            assert comment, unnamed
            assert " = " in comment or not re.match("[1-9]", field[4] or ""), unnamed
            fields[ours].append((field[1], comment))
            if theirs:
                yield from same_field(ours, theirs, field[1], comment)
        else:
            pytest.fail(f"{header.name}:{number}: this cannot be checked: {line}")


@pytest.fixture(scope="module")
def toolkit():
    nvcc = shutil.which("nvcc")
    homes = [os.getenv("CUDA_HOME"), nvcc and Path(nvcc).resolve().parents[1], "/usr/local/cuda"]
    for folder in (Path(home, "include") for home in homes if home):
        if (folder / "cublas_v2.h").exists():
            return folder
    pytest.skip("needs the CUDA toolkit's headers")


def check(headers, toolkit, opening="using namespace matfuse::runtime::cuda;"):
    lines = [f'#include "{header}"' for header in (HERE / "declarations.hpp", *headers)]
    lines += [opening]
    claims = [line for header in headers for line in assertions(header)]
    lines += sorted(claims, key=lambda line: not line.startswith("template"))
    folders = ["-I", SOURCE, "-I", SOURCE.parent / "include", "-isystem", toolkit]
    command = [os.getenv("CXX", "c++"), "-std=c++20", "-fsyntax-only", *folders, "-x", "c++", "-"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_declaration_agrees_with_the_toolkit(toolkit):
    headers = [path for path in SOURCE.rglob("*.hpp") if IMPORT.search(path.read_text())]
    assert {"driver.hpp", "nvrtc.hpp", "cublas.hpp", "cusolver.hpp", "cufft.hpp"} <= {
        path.name for path in headers
    }
    check(headers, toolkit)


def test_xlas_interface_agrees_with_jaxlib(toolkit):
    jax = pytest.importorskip("jax", minversion="0.10")
    theirs = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")
    opening = f'#include "{theirs}"\nusing namespace matfuse::python::xla;'
    if "XLA_FFI_Extension_Base" not in theirs.read_text():  # JAX 0.11 renamed it
        opening += "\nusing XLA_FFI_Extension_Base = XLA_FFI_InternalExtension;"
    check([SOURCE.parent / "python/src/xla_ffi.hpp"], toolkit, opening)


def test_nothing_is_declared_out_of_sight():
    for path in SOURCE.rglob("*.cpp"):
        text = path.read_text()
        if "runtime/cuda/" in text:
            found = re.search(r"MATFUSE_IMPORT|dlsym|\.require\(|library\.find\(", text)
            assert not found, f"{path}: import functions in a header"
        if path.parent.name == "cuda":
            found = re.search(r"constexpr (unsigned|Status) \w+ = \d.*", text)
            assert not found, f"{path}: move `{found[0]}` to driver.hpp"


MISTAKES = {
    "a value": ("l2_bytes = 38", "l2_bytes = 39"),
    "a new value": ("  l2_bytes = 38", "  clock = 13,\n  l2_bytes = 38"),
    "a new constant": ("using Context", "constexpr int kNew = 4;\nusing Context"),
    "a new field": ("  Node from_node;", "  int more;\n  Node from_node;"),
    "a new struct": ("struct Extents", "struct New {\n  int size;\n};\nstruct Extents"),
    "a default": ("int location_type = 1", "int location_type = 2"),
    "a layout": ("alignas(8) unsigned value[16]", "unsigned value[17]"),
    "a parameter": ("cuMemAlloc_v2, Status(void**, size_t)", "cuMemAlloc_v2, Status(void**, int)"),
    "a handle": ("cuEventQuery, Status(Event)", "cuEventQuery, Status(Graph)"),
    "a symbol's version": ("cuMemGetInfo_v2", "cuMemGetInfo"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_caught(toolkit, tmp_path, mistake):
    text = (SOURCE / "runtime/cuda/driver.hpp").read_text()
    (tmp_path / "driver.hpp").write_text(text.replace(*MISTAKES[mistake], 1))
    with pytest.raises(AssertionError, match=r"driver\.hpp:\d+"):
        check([tmp_path / "driver.hpp"], toolkit)
