"""Checks C++ sources several at a time. Most of a file's time goes on the headers and templates
that its neighbours have too, so this is several times quicker. The ordinary build does not use it.

    batches.py tidy BUILD JOBS FILE...   runs clang-tidy
    batches.py group FILE...             prints a batch on each line, for CMake's unity build
    batches.py compile COMMAND...        launches the compiler in that build

Files stay apart if their text suggests that a private name of one would confuse another. A batch
that fails all the same is done again file by file, and only that can fail a check.
"""

import functools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES = 20

# clang-format starts a line with each declaration that is directly in a namespace.
DECLARATION = re.compile(
    r"^(?!template|using namespace)(?:struct|class|enum(?: class)?|using|concept|namespace"
    r"|[\w\[][^=({\n]*?)[ &*:](\w+)(?:\[\w*\])?(?:\(| =| ?\{|;| : ).*",
    re.MULTILINE,
)
PRIVATE = re.compile(
    r"^namespace \{$.*?^\}  // namespace$|^(?:using|namespace \w+ =).*?$", re.M | re.S
)
USE = re.compile(r"(?<![\w.>:])(?:k?[A-Z]\w*|\w+(?=[(<]))")


class Source:
    def __init__(self, path: Path) -> None:
        text = re.sub(r"(?<!\}  )//.*", "", path.read_text())
        self.path = path
        self.has_macros = "#define" in text
        self.opened = set(re.findall(r"^using namespace (.*);", text, re.MULTILINE))
        self.declared = set(DECLARATION.findall(text))
        self.used = set(USE.findall(text)) | self.declared
        private = DECLARATION.finditer("\n".join(PRIVATE.findall(text)))
        self.private = {found[1]: found[0] for found in private}
        folders = path.parent, ROOT / "src", ROOT / "include", ROOT / "cli"
        included = (f / name for name in re.findall(r'#include "(.*)"', text) for f in folders)
        self.included = [header for header in included if header.exists()]

    @functools.cached_property
    def headers(self) -> set["Source"]:
        return {x for header in map(source, self.included) for x in (header, *header.headers)}

    @functools.cached_property
    def seen(self) -> set[str]:
        return self.declared.union(*(header.declared for header in self.headers))

    def names_beyond(self, other: "Source") -> set[str]:
        """Those of the headers that only this one includes."""
        return {name for header in self.headers - other.headers for name in header.declared}

    def confuses(self, other: "Source") -> bool:
        hidden = self.names_beyond(other) & other.seen & other.used
        return any(name[0].isupper() for name in hidden) or any(
            not (
                self.private[name].startswith("using")
                and self.private[name] == other.private.get(name)
            )
            for name in self.private.keys() & (other.used | other.names_beyond(self))
        )

    def suits(self, other: "Source") -> bool:
        is_alike = self.opened == other.opened and not (self.has_macros or other.has_macros)
        return is_alike and not self.confuses(other) and not other.confuses(self)


source = functools.cache(Source)


def grouped(files: Iterable[str | Path]) -> list[list[Path]]:
    batches: list[list[Source]] = []
    for file in map(source, sorted(Path(file).absolute() for file in files)):
        fits = (x for x in batches if len(x) < MOST_FILES and all(map(file.suits, x)))
        if batch := next(fits, None):
            batch.append(file)
        else:
            batches.append([file])
    return [[file.path for file in batch] for batch in batches]


def say_it_failed(batch: list[Path], messages: str) -> None:
    first = re.search(r".*error.*", messages)
    print(f"Taking {len(batch)} files one by one, after: {first and first[0]}", flush=True)


def tidy_batch(build: str, batch: list[Path]) -> bool:
    command = ["clang-tidy", "-p", build, "--quiet"]
    if len(batch) > 1:
        # The joined text poses as the first file, and so gets its flags and every kind of check.
        with tempfile.TemporaryDirectory() as folder:
            joined, overlay = Path(folder, "joined.cpp"), Path(folder, "overlay.json")
            joined.write_text("".join(file.read_text() for file in batch))
            pose = {"type": "file", "name": str(batch[0]), "external-contents": str(joined)}
            overlay.write_text(
                json.dumps({"version": 0, "use-external-names": False, "roots": [pose]})
            )
            posing = [*command, f"--vfsoverlay={overlay}", str(batch[0])]
            result = subprocess.run(posing, capture_output=True, text=True)
        if result.returncode == 0:
            return True
        say_it_failed(batch, result.stdout)
    return subprocess.run([*command, *batch]).returncode == 0


def tidy(build: str, jobs: str, *files: str) -> bool:
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    words = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in commands}
    alike = defaultdict(list)
    for file in (Path(file).resolve() for file in files):
        alike[tuple(word for word in words[file] if word.startswith(("-D", "-I")))].append(file)
    batches = sorted((x for some in alike.values() for x in grouped(some)), key=len, reverse=True)
    with ThreadPoolExecutor(int(jobs)) as pool:
        return all(list(pool.map(functools.partial(tidy_batch, build), batches)))


def group(*files: str) -> bool:
    for batch in grouped(files):
        print(*batch, sep="|")
    return True


def compile_batch(*command: str) -> bool:
    if "/Unity/" not in command[-1]:
        return subprocess.run(command).returncode == 0
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if result.returncode == 0:
        return True
    batch = list(map(Path, re.findall(r'#include "(.*)"', Path(command[-1]).read_text())))
    say_it_failed(batch, result.stderr)
    output, depends = (command[command.index(flag) + 1] for flag in ("-o", "-MF"))
    objects, rules = [f"{output}.{i}.o" for i in range(len(batch))], ""
    for file, part in zip(batch, objects, strict=True):
        alone = [*command[:-1], str(file)]
        alone[command.index("-o") + 1] = part
        if subprocess.run(alone).returncode != 0:
            return False
        rules += Path(depends).read_text()
    Path(depends).write_text(rules)
    return subprocess.run(["ld", "-r", "-o", output, *objects]).returncode == 0


if __name__ == "__main__":
    verb = {"tidy": tidy, "group": group, "compile": compile_batch}[sys.argv[1]]
    sys.exit(not verb(*sys.argv[2:]))
