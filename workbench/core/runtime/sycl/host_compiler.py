"""The machine's ordinary C++ compiler, which builds our small libraries and preprocesses sources."""

import contextlib
import functools
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...errors import BuildError
from ..memfd import memfd_create
from ..messages import BuildRequest
from ..source import INCLUDE
from . import cache

SYCL_MACROS = ("-DSYCL_LANGUAGE_VERSION=202012", "-D__INTEL_LLVM_COMPILER=20260000")
DEVICE_MACROS = (*SYCL_MACROS, "-D__SYCL_DEVICE_ONLY__", "-D__SPIR__", "-D__SPIRV__")
_FILES = "/proc/self/fd/"
_START = "workbench_source_starts"


@functools.cache
def path() -> str:
    """Where it is."""
    for name in ("g++", "c++", "clang++", os.environ.get("CXX", "")):
        if found := shutil.which(name):
            return found
    raise BuildError(
        "SYCL needs a C++ compiler and its standard headers, and there is no g++ or clang++ on PATH.\n"
        "Install one, as with `apt install g++`."
    )


def run(
    arguments: Sequence[str], text: str = "", files: Sequence[int] = ()
) -> "subprocess.CompletedProcess[str]":
    """Run it with `text` as its input."""
    command = [path(), "-std=c++17", "-w", *arguments]
    return subprocess.run(command, input=text, capture_output=True, errors="replace", pass_fds=files)


def library(
    source: Path, arguments: Sequence[str] = (), version: object = None
) -> AbstractContextManager[Path]:
    """A folder with `library.so`, which is built from `source` once and cached."""

    def make(folder: Path) -> None:
        result = run(["-shared", "-fPIC", str(source), "-o", str(folder / "library.so"), *arguments])
        if result.returncode:
            raise BuildError(
                f"{path()} cannot build {source.name}, which SYCL needs:\n{result.stderr[:2000]}"
            )

    return cache.entry(
        source.stem, (source.read_bytes(), tuple(arguments), cache.stamp(path()), version), make
    )


def preprocess(request: BuildRequest, *, device: bool = True) -> str:
    """The user's own code with its macros expanded and its system headers left out.

    Errors are for the SYCL compiler to report, so this gives what it can.
    """
    source = request.source
    with contextlib.ExitStack() as stack:
        files = {name: stack.enter_context(open(memfd_create("header"), "w")) for name in source.headers}

        def own_text(header: str | None) -> str:
            text = source.relinked(header, lambda name: f"{_FILES}{files[name].fileno()}")
            return INCLUDE.sub(lambda match: match[0] if _FILES in match[0] else "", text) + "\n"

        for header, file in files.items():
            file.write(own_text(header))
            file.flush()
        folders = [f"-I{folder}" for folder in request.search_dirs]
        known = DEVICE_MACROS if device else SYCL_MACROS
        arguments = ["-E", "-P", "-dD", "-nostdinc", *known, *folders, "-xc++", "-"]
        macros = "".join(f"#define {name} {value}\n" for name, value in request.defines)
        output = run(
            arguments, f"{_START}\n{macros}{own_text(None)}", [file.fileno() for file in files.values()]
        )
    return output.stdout.partition(_START)[2]
