"""Every example runs, and so does the code in the README and under docs/.

A page's `python` blocks run in order as one script. A `cpp` block is a whole program, or else
statements, which run in order in one `main`. A fence marked `python fragment` or `cpp fragment`
is left out.
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import matfuse as mf
from bench.figures.pages import manual
from support import has_gpu

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MATFUSE_BUILD_DIR", ROOT / "build"))
EXAMPLES = ROOT / "examples"
PAGES = manual(ROOT)

# Those that have a test of their own, here or in test_dask.py.
SPECIAL_EXAMPLES = {"dask_row_blocks.py", "heat_diffusion.py", "pagerank.py"}


def each(name, paths):
    return pytest.mark.parametrize(name, sorted(paths), ids=lambda path: path.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def run(folder, *command):
    paths = [str(Path(mf.__file__).resolve().parents[1]), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, f"exit status {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def build_and_run(folder, source):
    if not any(BUILD.glob("libmatfuse.*")):
        pytest.skip("needs the built library: set MATFUSE_BUILD_DIR")
    flags = ["-std=c++20", f"-I{ROOT / 'include'}", "-o", "program"]
    libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lmatfuse", "-pthread", "-ldl"]
    run(folder, os.environ.get("CXX", "g++"), *flags, source, *libraries)
    run(folder, "./program")


def can_run(block):
    optional = re.findall(r"^(?:import|from) (cupy|torch|jax|dask)\b", block, re.MULTILINE)
    return all(has_gpu() if name == "cupy" else importlib.util.find_spec(name) for name in optional)


def programs(page):
    whole = [block for block in blocks(page, "cpp") if "int main(" in block]
    lines = "".join(block for block in blocks(page, "cpp") if block not in whole).splitlines()
    if not lines:
        return whole
    includes = [line for line in lines if line.startswith("#include")]
    statements = [line for line in lines if line not in includes]
    opening = ["#include <matfuse/matfuse.hpp>", "namespace mf = matfuse;", "int main() {"]
    return [*whole, "\n".join([*includes, *opening, *statements, "}"])]


@pytest.mark.heavy
@each("example", [path for path in EXAMPLES.glob("*.py") if path.name not in SPECIAL_EXAMPLES])
def test_python_example_passes_its_own_check(example, tmp_path):
    run(tmp_path, sys.executable, example)


def test_heat_diffusion_draws_its_frames(tmp_path):
    run(tmp_path, sys.executable, EXAMPLES / "heat_diffusion.py", "plate.ppm")
    header, pixels = (tmp_path / "plate.ppm").read_bytes().split(b"\n", 1)
    assert header == b"P6 1024 256 255"
    white = np.frombuffer(pixels, np.uint8).reshape(256, 4, 256, 3).min(axis=-1) == 255
    assert white[:, 0].any() and not white[:, -1].any()


def test_pagerank_finds_the_page_that_most_link_to(tmp_path):
    pytest.importorskip("scipy")
    links = np.random.default_rng(0).integers(1, 501, (3000, 2))
    links[:, 0] = links[:, 0] % 450 + 1  # the last pages link to nothing
    links[::10, 1] = 42
    header = "%%MatrixMarket matrix coordinate pattern general\n500 500 3000"
    np.savetxt(tmp_path / "web.mtx", links, "%d", header=header, comments="")
    assert run(tmp_path, sys.executable, EXAMPLES / "pagerank.py", "web.mtx").startswith("page 42 ")


@pytest.mark.heavy
@each("example", EXAMPLES.glob("*.cpp"))
def test_cpp_example_passes_its_own_check(example, tmp_path):
    build_and_run(tmp_path, example)


@each("page", [page for page in PAGES if blocks(page, "python")])
def test_python_blocks_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(filter(can_run, blocks(page, "python"))))
    run(tmp_path, sys.executable, "page.py")


@pytest.mark.heavy
@each("page", [page for page in PAGES if blocks(page, "cpp")])
def test_cpp_blocks_build_and_run(page, tmp_path):
    for program in programs(page):
        (tmp_path / "page.cpp").write_text(program)
        build_and_run(tmp_path, "page.cpp")


@each("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
