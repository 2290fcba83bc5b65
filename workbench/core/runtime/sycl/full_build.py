"""Whole programs and libraries of host functions, through a full compiler and the disk cache."""

import contextlib
import errno
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from ..messages import BuildRequest, BuildResult
from ..source import INCLUDE
from . import cache, host_compiler, icpx, logs, wheel
from .declarations import tokens
from .entry_points import undefine_all
from .functions import Function
from .steps import Step
from .toolchain import Compiler

_PRODUCT, _LOG = "program", "log.txt"
_MAIN_HEADER = re.compile(r"#\s*include\s*[<\"](?:sycl|CL)/sycl\.hpp[>\"]")
# The standard's headers, which mean the same before SYCL's as after it.
_STANDARD_HEADER = re.compile(
    r"#\s*include\s*<(?:[a-z_]+|(?:assert|float|limits|math|std\w+|string|time)\.h)>"
)
_READ_BY_HEADERS = re.compile(r"_|SYCL|NDEBUG|CL_")
_LINKER_OPTIONS = ("-l", "-L", "-Wl,")


@dataclass(frozen=True)
class FullRequest(BuildRequest):
    """What only the user's process knows: the compiler, the notebook's folder and the functions to export.

    With no functions, the source is a program. `nonce` is from `cache.nonce`.
    """

    compiler: Compiler = Compiler("")  # noqa: RUF009 - it is frozen
    folder: str = "/"
    functions: tuple[Function, ...] = ()
    nonce: bytes = b""


class Failed(Exception):
    def __init__(self, log: str) -> None:
        self.log = logs.clean(log)

    def result(self, request: BuildRequest) -> BuildResult:
        return BuildResult(None, logs.diagnostics(self.log, request, failed=True), self.log)


def starts_with_sycl(text: str) -> bool:
    """Whether nothing before the source's <sycl/sycl.hpp> can change what that header means."""
    first = next((word for word in tokens(text) if not _STANDARD_HEADER.match(word)), "")
    return bool(_MAIN_HEADER.match(first))


def _exports(functions: Sequence[Function]) -> str:
    lines = (
        f"WORKBENCH_EXPORT({index}, ({function.spelling}))\n" for index, function in enumerate(functions)
    )
    return "".join(lines)


def _write_sources(request: FullRequest, scratch: Path) -> tuple[Path, bool]:
    """The file to compile, and whether it starts with SYCL's header."""
    files = logs.file_names(request)
    flat = {header: file for file, header in files.items()}
    for file, header in files.items():
        (scratch / file).write_text(
            request.source.relinked(header, flat.__getitem__) + "\n", encoding="utf-8"
        )
    standard = starts_with_sycl(request.source.text)
    if not request.functions:
        return scratch / logs.SOURCE, standard
    # As for kernels, the include is optional.
    included = any(
        "sycl.hpp" in match[0] for text in map(request.source.file, flat) for match in INCLUDE.finditer(text)
    )
    start = "" if included else "#include <sycl/sycl.hpp>\n"
    (scratch / logs.GENERATED).write_text(_exports(request.functions), encoding="utf-8")
    (main := scratch / "workbench-main.cpp").write_text(
        f'{start}#include "{logs.SOURCE}"\n{undefine_all(request)}'
        f'#include <workbench/host.hpp>\n#include "{logs.GENERATED}"\n'
    )
    return main, standard or not included


def _make(request: FullRequest, folder: Path) -> None:
    (scratch := folder / "scratch").mkdir()
    source, standard = _write_sources(request, scratch)
    given = shlex.split(request.options)
    options = [
        *icpx.SHARED * bool(request.functions),
        *(word for word in given if not word.startswith(_LINKER_OPTIONS)),
    ]
    macros = [
        f"-D{name}={value}" for name, value in request.defines if not standard or _READ_BY_HEADERS.match(name)
    ]
    if standard and (late := [pair for pair in request.defines if not _READ_BY_HEADERS.match(pair[0])]):
        # They follow SYCL's header, which `-D N=8` would break.
        lines = "".join(f"#define {name} {value}\n" for name, value in late)
        (scratch / "macros.h").write_text(f"#include <sycl/sycl.hpp>\n{lines}", encoding="utf-8")
    arguments = [
        *options,
        *macros,
        *(["-include", str(scratch / "macros.h")] if (scratch / "macros.h").exists() else []),
        *(f"-I{path}" for path in (wheel.HERE / "include", *request.search_dirs)),
        f"-fmacro-prefix-map={scratch}/=",
        *(str(source), "-o", str(folder / _PRODUCT)),
        *(word for word in given if word.startswith(_LINKER_OPTIONS)),
    ]
    compiler = request.compiler
    if compiler.is_acpp:
        status, log = Step([compiler.path, *compiler.options(), *arguments], scratch, request.folder).wait()
    else:
        status, log = icpx.build(
            compiler, arguments, options + macros if standard else None, scratch, request.folder
        )
    log = log.replace(f"{scratch}/", "")
    if status:
        if "No space left on device" in log:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        raise Failed(log)
    (folder / _LOG).write_text(log, encoding="utf-8")
    shutil.rmtree(scratch)


@contextlib.contextmanager
def product(request: FullRequest) -> Iterator[tuple[Path, str]]:
    """The executable or shared library, which stays while in use, and the log. Raises `Failed`."""
    tools = cache.stamp(request.compiler.path), cache.stamp(host_compiler.path()), wheel.own_files()
    # The folder matters only to options that name files, and those leave nothing to reuse.
    inputs = astuple(request.source), request.defines, request.options, request.functions, request.nonce
    with cache.entry("program", (inputs, tools), lambda folder: _make(request, folder)) as folder:
        yield folder / _PRODUCT, (folder / _LOG).read_text(encoding="utf-8")
