"""Compiling one request's text, with its macros and headers."""

import contextlib
import dataclasses
import hashlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import pyopencl as cl
from pyopencl import _cl

from ...errors import Diagnostic
from ..compiler_log import parse_log
from ..memfd import memfd_create
from ..messages import BuildRequest
from .context import Context, code_name

_OWN_TEXT = "<source>"
_NOT_THE_USERS = re.compile(r".*\.h|<built-in>|<command line>|<scratch space>")
# Some drivers without double precision fail late and obscurely, or compute in float instead.
_NO_DOUBLE = "wb_no_double"
_DOUBLES = [f"double{lanes}" for lanes in ("", 2, 3, 4, 8, 16)]


class Compiled(NamedTuple):
    """`program` is None if the build failed."""

    program: _cl._Program | None
    diagnostics: tuple[Diagnostic, ...]
    log: str


class Compiler:
    """Macros go before the text and headers into memory files.

    Drivers each split their options in their own way, so no value or path goes through those.
    """

    def __init__(
        self, context: Context, request: BuildRequest, files: dict[str, int], dirs: list[int]
    ) -> None:
        self._context = context
        paths = {header: _path(fd) for header, fd in files.items()}
        self._headers = {path: header for header, path in paths.items()}
        self._request = request
        # Drivers that cache by the program's own text must see that a header has changed.
        digest = hashlib.sha256(os.urandom(16) if dirs else b"")
        for header, fd in files.items():
            digest.update(data := request.source.relinked(header, paths.__getitem__).encode())
            with open(fd, "wb", closefd=False) as file:
                file.write(data)
        self.text = request.source.relinked(None, paths.__getitem__)
        # With -w, a macro that is given and also defined would go unnoticed. Warnings are dropped later.
        options = re.sub(r"(?<!\S)-w(?!\S)", "", request.options)
        self._options = " ".join(["-cl-kernel-arg-info", *(f"-I {_path(fd)}" for fd in dirs), options])
        self._macros = f"// {digest.hexdigest()}\n"
        self._macros += "".join(f"#define {name} {value}\n" for name, value in request.defines)
        if not context.device.fp64:
            self._macros += "".join(f"#define {name} {_NO_DOUBLE}\n" for name in _DOUBLES)

    def compile(self, text: str, preamble: str = "", options: str = "") -> Compiled:
        prefix = f'{preamble}{self._macros}#line 1 "{_OWN_TEXT}"\n'
        shift = prefix.count("\n")

        def locate(file: str, line: int) -> tuple[str | None, int] | None:
            if file in self._headers:
                return self._headers[file], line
            if file == _OWN_TEXT:
                return None, line
            # NVIDIA and Oclgrind ignore #line in their logs.
            return (None, line - shift) if line > shift and not _NOT_THE_USERS.fullmatch(file) else None

        # pyopencl's public Program adds a disk cache, warnings and generated code, at a cost per edit.
        program = _cl._Program(self._context.cl_context, f"{prefix}{text}\n")
        failure = None
        try:
            program._build(f"{self._options} {options}".encode(), None)
        except cl.Error as error:
            failure = code_name(error)
        log = str(program.get_build_info(self._context.cl_device, cl.program_build_info.LOG))
        diagnostics = tuple(map(self._explain, parse_log(log, locate)))
        if failure and not any(diagnostic.severity == "error" for diagnostic in diagnostics):
            diagnostics = (Diagnostic("error", None, None, f"{failure}: {log.strip()[-2000:]}"), *diagnostics)
        return Compiled(None if failure else program, diagnostics, log)

    def _explain(self, diagnostic: Diagnostic) -> Diagnostic:
        if _NO_DOUBLE not in diagnostic.message:
            return diagnostic
        message = f"{self._context.device.name} has no double precision (fp64). Use float, or another device"
        return dataclasses.replace(diagnostic, message=message, notes=())


def _path(fd: int) -> str:
    return f"/proc/self/fd/{fd}"


@contextlib.contextmanager
def compiler_for(context: Context, request: BuildRequest) -> Iterator[Compiler]:
    with contextlib.ExitStack() as stack:

        def held(fd: int) -> int:
            stack.callback(os.close, fd)
            return fd

        files = {header: held(memfd_create("header")) for header in request.source.headers}
        dirs = [held(os.open(folder, os.O_PATH)) for folder in request.search_dirs]
        yield Compiler(context, request, files, dirs)
