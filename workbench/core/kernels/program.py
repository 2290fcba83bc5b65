"""Programs: source, macros and options, built on a device when they are needed there."""

import copy
import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..devices.model import Device
from ..errors import BuildError, Diagnostic, LaunchError
from ..runtime import queues
from ..runtime.messages import BuildRequest, BuildResult
from ..runtime.process import Process, Stopped
from ..runtime.source import code_only
from ..runtime.sycl.info import cpp_name
from ..runtime.worker import Worker
from . import diagnostics, includes
from .includes import cell_headers
from .kernel import Kernel
from .options import Options, macros
from .signature import Signature

if TYPE_CHECKING:
    from .sycl import ProgramRun

LANGUAGES = ("opencl", "sycl")
PathLike = str | os.PathLike[str]

_SYCL = re.compile(
    r"\bsycl\s*::|\bnamespace\s+(?:cl::)?sycl\b|<(?:CL/|sycl/)?sycl\.hpp>|\bnd_item\s*<|\bSYCL_EXT_ONEAPI_FUNCTION"
    r"|\(\s*(?:id|item)\s*<\s*[123]\s*>\s*[A-Za-z_]\w*\s*[,)]"
)
_OPENCL_KERNEL = re.compile(r"\b(?:__)?kernel\s+(?:void|__attribute)")


def language_of(text: str) -> str:
    """Whether source is "opencl" or "sycl"."""
    return "sycl" if _SYCL.search(text) and _SYCL.search(code_only(text)) else "opencl"


def _sycl() -> ModuleType:
    """Imported at first use, so that OpenCL does not wait for it."""
    from . import sycl

    return sycl


class NoSuchKernel(BuildError, KeyError):
    __str__ = BaseException.__str__


@dataclass(frozen=True)
class Built:
    """A program as one device's compiler saw it. `key` names it in that device's worker."""

    key: str
    device: Device
    signatures: Mapping[str, Signature]
    diagnostics: tuple[Diagnostic, ...]
    log: str
    seconds: float

    def signature(self, name: str) -> Signature:
        try:
            return self.signatures[name]
        except KeyError:
            names = ", ".join(self.signatures) or "none"
            raise NoSuchKernel(f"The program has no kernel named {name!r}. Its kernels: {names}.") from None


class Program:
    """Source with its headers as they were when it was made. Making one builds nothing; `build` does.

    `queue` is None unless the program is pinned to a device.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        lang: str | None = None,
        defines: Mapping[str, object] | None = None,
        include_dirs: PathLike | Iterable[PathLike] = (),
        options: str = "",
        device: queues.Target | None = None,
    ) -> None:
        self._notebook_folder = Path.cwd()
        if isinstance(source, str):
            self.path, self.source = None, includes.clean(source, "The source")
        elif isinstance(source, os.PathLike):
            self.path = Path(source).expanduser().absolute()
            self.source = includes.read_file(self.path)
        else:
            raise BuildError(f"The source must be text or a Path, but is {type(source).__name__}.")
        self.lang = lang or language_of(self.source)
        if self.lang not in LANGUAGES:
            raise BuildError(f"lang must be 'opencl' or 'sycl', but is {lang!r}.")
        self.options, parsed = options, Options.parse(options)
        self.defines = parsed.defines | self._macros(defines or {})
        folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
        self.include_dirs = tuple(
            Path(folder).expanduser().absolute() for folder in (*folders, *parsed.include_dirs)
        )
        self.queue = None if device is None else queues.resolve(device)
        self._compiler_options = parsed.rest
        self._collect()
        # A source may leave all mention of SYCL to a header.
        headers = self._request.source.headers
        if not lang and self.lang == "opencl" and headers and not _OPENCL_KERNEL.search(self.source):
            self.lang = language_of("\n".join(headers.values()))
            self._collect()

    def _macros(self, values: Mapping[str, object]) -> dict[str, str]:
        texts = macros(values)
        types = [name for name in texts if self.lang == "sycl" and isinstance(values[name], type | np.dtype)]
        return texts | {name: cpp_name(texts[name]) for name in types}

    def _collect(self) -> None:
        version = cell_headers.version
        folder = self.path.parent if self.path else self._notebook_folder
        source = includes.collect(self.source, folder, self.include_dirs, self._notebook_folder)
        folders = (
            (folder, *self.include_dirs, self._notebook_folder) if includes.includes_by_macro(source) else ()
        )
        search_dirs = tuple(str(folder) for folder in folders if folder.is_dir())
        self._request = BuildRequest(self.lang, source, (), self._compiler_options, search_dirs)
        # Headers that only the compiler finds may have changed, so such a program equals no other.
        self._digest = hashlib.sha256(
            repr(self._request).encode() + os.urandom(16 * bool(folders))
        ).hexdigest()
        self._rekey()
        self._headers_version = version

    def _rekey(self) -> None:
        self._key = hashlib.sha256(repr((self._digest, sorted(self.defines.items()))).encode()).hexdigest()[
            :24
        ]
        self._built: Built | None = None
        # Whether its first `build` found an equal program built already.
        self.reused = False
        self._routed: BuildRequest | None = None

    @property
    def key(self) -> str:
        """A digest of all that a build depends on but the device."""
        if self._headers_version != cell_headers.version:
            self._collect()
        return self._key

    @property
    def request(self) -> BuildRequest:
        """What a worker is asked to build."""
        _ = self.key
        base = self._request
        request = BuildRequest(
            base.lang, base.source, tuple(self.defines.items()), base.options, base.search_dirs
        )
        if self.lang == "sycl" and self._routed is None:
            self._routed = _sycl().routed(request, self._notebook_folder)
        return self._routed or request

    @property
    def form(self) -> Literal["kernels", "host functions", "main"]:
        """What the source offers: kernels, SYCL functions of a `sycl::queue &`, or a SYCL `main()`."""
        exported = getattr(self.request, "functions", None)
        return "kernels" if exported is None else "host functions" if exported else "main"

    def built_in(self, worker: Worker, process: Process) -> Built:
        """Build in a process unless it has the program already. The caller holds the worker's lock."""
        key, programs = self.key, process.programs
        built: Built | None = programs.get(key)
        if built is not None:
            programs.move_to_end(key)
            return built
        start, request = time.perf_counter(), self.request
        if self.lang == "sycl":
            _sycl().require_device(worker.device, request)
        if self.form != "kernels":
            # The worker finds host functions in the disk cache, and has no part in a whole program.
            here = _sycl().build_here(request)
            if here.kernels is None or self.form == "main":
                return self.adopt(worker, process, here, time.perf_counter() - start)
        try:
            result: BuildResult = process.request("build", key, request)
        except Stopped as stopped:
            worker.warm()
            lost = " Its device arrays are lost." if process.device_arrays else ""
            raise BuildError(f"The build on {worker.device.name} failed: {stopped}.{lost}") from None
        return self.adopt(worker, process, result, time.perf_counter() - start)

    def adopt(self, worker: Worker, process: Process, result: BuildResult, seconds: float) -> Built:
        """Record what the engine built under `key`, or raise `BuildError`. The caller holds the worker's lock."""
        key, request, programs = self.key, self.request, process.programs
        try:
            found = diagnostics.reviewed(result.diagnostics, request)
        except BuildError:
            process.unwanted.append(key)
            raise
        signatures = {
            name: Signature(info, worker.device, request) for name, info in (result.kernels or {}).items()
        }
        built = programs[key] = Built(key, worker.device, signatures, found, result.log, seconds)
        while len(programs) > worker.most_programs:
            process.unwanted.append(programs.popitem(last=False)[0])
        return built

    def build(self, device: queues.Target | None = None) -> Built:
        """Build on `device`, else on the pinned one, else on the current one."""
        worker = queues.resolve(device or self.queue).worker
        with worker.lock:
            process = worker.process()
            if self._built is None:
                self.reused = self.key in process.programs
            built = self._built = self.built_in(worker, process)
        return built

    def _last_build(self) -> Built:
        key, built = self.key, self._built
        return built if built is not None and built.key == key else self.build()

    @property
    def known_build(self) -> Built | None:
        """Its latest build, if there has been one. Asking builds nothing."""
        return self._built

    def signature(self, name: str) -> Signature:
        return self._last_build().signature(name)

    @property
    def kernels(self) -> dict[str, Kernel]:
        return {name: Kernel(self, name) for name in self._last_build().signatures}

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The compiler's warnings."""
        return self._last_build().diagnostics

    def main(
        self, *argv: object, device: queues.Target | None = None, timeout: float | None = None
    ) -> "ProgramRun":
        """Run a SYCL program's `main()` in the notebook's folder, printing its output as it comes.

        The program sees only the device. Raises `KernelFault` unless it exits with status 0.
        """
        if self.form != "main":
            raise LaunchError("The program has no SYCL main(). Call one of its .kernels.")
        run: ProgramRun = _sycl().run_main(self.request, argv, self.build(device).device, timeout)
        return run

    def __getitem__(self, name: str) -> Kernel:
        self.signature(name)
        return Kernel(self, name)

    def __contains__(self, name: object) -> bool:
        return name in self.kernels

    def define(self, /, **values: object) -> "Program":
        """A variant with these macros too, built on first use."""
        variant = copy.copy(self)
        variant.defines = self.defines | self._macros(values)
        variant._rekey()
        return variant

    def __repr__(self) -> str:
        names = ", ".join(self._built.signatures) if self._built else "not built yet"
        names = names or ("main()" if self.form == "main" else "no kernels")
        return f"<Program ({self.lang}): {names}>"


def build(
    source: str | os.PathLike[str],
    *,
    lang: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: PathLike | Iterable[PathLike] = (),
    options: str = "",
    device: queues.Target | None = None,
) -> Program:
    """Build `source`, which is text or a `Path`. With `device`, its kernels are pinned to that device."""
    if isinstance(source, str) and re.fullmatch(r"[^\n;{}#]+\.(cl|cpp|ocl|sycl)", source):
        raise BuildError(f"{source!r} looks like a file's name. Pass Path({source!r}) to build that file.")
    program = Program(
        source, lang=lang, defines=defines, include_dirs=include_dirs, options=options, device=device
    )
    program.build()
    return program
