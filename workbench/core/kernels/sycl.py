"""SYCL programs as the user's process sees them: which form a source has, and running `main()`."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..devices.model import Device
from ..errors import ArgumentError, DeviceError, KernelFault, LaunchError
from ..runtime import discovery
from ..runtime.child import describe_exit
from ..runtime.messages import BuildRequest, BuildResult
from ..runtime.sycl import cache, executable, full_build, functions, host_compiler, logs, toolchain
from ..runtime.sycl.executable import Exit, KernelTime
from ..runtime.sycl.full_build import FullRequest
from ..runtime.sycl.functions import Function
from ..runtime.sycl.info import runs_sycl
from ..runtime.worker import remote_start
from ..units import format_seconds
from .run import Run
from .timeouts import check_timeout

_MAY_BE_HOST_CODE = re.compile(r"\b(main|queue)\b")
_KINDS = re.compile(r"\b(gpu|cpu|accelerator)_selector(?:_v)?\b")
_NONE_OF_THE_KIND = re.compile(r"No device of requested type|No matching device")
_LINES_IN_MESSAGE = 4


@dataclass(frozen=True, init=False, repr=False)
class ProgramRun(Run):
    """A run of `main()`. `seconds` is the total of `kernels`, which is empty if none could be timed."""

    kernels: tuple[KernelTime, ...] = ()
    note: str = ""

    def __repr__(self) -> str:
        kernels = f"{format_seconds(self.seconds)} in kernels " if self.kernels else ""
        return f"<Run main: {kernels}on {self.device.name}, {format_seconds(self.wall)} in all>"


def _host_code(request: BuildRequest) -> tuple[Function, ...]:
    """`main` alone if the source has it, else its functions of a queue. Without either it holds kernels."""
    if not _MAY_BE_HOST_CODE.search(request.source.all_code()):
        return ()
    found = functions.find(host_compiler.preprocess(request, device=False))
    return tuple([f for f in found if f.role == "main"][:1] or [f for f in found if f.role == "host"])


def routed(request: BuildRequest, folder: Path) -> BuildRequest:
    """The request itself for the run-time compiler, or a `FullRequest` if the source has host code."""
    if not (host := _host_code(request)):
        return request
    exported = tuple(function for function in host if function.role == "host")
    fields = (request.lang, request.source, request.defines, request.options, request.search_dirs)
    return FullRequest(*fields, toolchain.require(), str(folder), exported, cache.nonce(request))


def require_device(device: Device, request: BuildRequest) -> None:
    if isinstance(request, FullRequest) and remote_start(device):
        raise DeviceError(
            f"Host code is built and run on this machine, and cannot use the remote device {device.id}.\n"
            "Use a local device, or write the kernel as a function of a sycl::nd_item."
        )
    if isinstance(request, FullRequest) and device.parts:
        raise DeviceError(
            f"Host code makes its own SYCL queue, which cannot be held to the sub-device {device.id}.\n"
            "Use the whole device, or write the kernel as a function of a sycl::nd_item."
        )
    # AdaptiveCpp has back ends of its own.
    if runs_sycl(device) or (
        isinstance(request, FullRequest) and request.compiler.is_acpp and not device.simulator
    ):
        return
    able = [other for other in discovery.topology().devices if runs_sycl(other)]
    fix = "None here can: on x86-64 Linux, run `pip install dpctl intel-sycl-rt intel-opencl-rt`."
    if able:
        names = ", ".join(f"{other.id} ({other.name})" for other in able)
        fix = f"These can: {names}. Choose one with wb.use({able[0].id!r}) or --device {able[0].id}."
    raise DeviceError(f"{device.name} ({device.id}) cannot run SYCL.\n{fix}")


def build_here(request: FullRequest) -> BuildResult:
    """No driver takes part, so no worker does, and an interrupt costs no device array."""
    try:
        with full_build.product(request) as (_, raw):
            log = logs.clean(raw)
    except full_build.Failed as failure:
        return failure.result(request)
    return BuildResult({}, logs.diagnostics(log, request, failed=False), log)


def _other_kind(request: FullRequest, device: Device, ran: bool) -> str:
    """A sentence if the program asks only for kinds of device that it cannot see."""
    asked = sorted(set(_KINDS.findall(request.source.all_code())))
    if not asked or device.kind in asked:
        return ""
    kind = asked[-1]
    wanted = "an accelerator" if kind == "accelerator" else f"a {kind.upper()}"
    if able := [other for other in discovery.topology().devices if other.kind == kind and runs_sycl(other)]:
        return (
            f"The program asks for {wanted}, but sees only {device.name}. Run it with --device {able[0].id}."
        )
    fix = "" if ran else f" To run it on {device.name}, use sycl::default_selector_v."
    return f"The program asks for {wanted}, but there is none here that runs SYCL.{fix}"


def _failure(ending: Exit, request: FullRequest, note: str, timeout: float | None) -> str:
    if ending.status is None:
        return f"main() ran past its time limit of {timeout:g} s.\nLook for an endless loop, or allow a longer timeout."
    if note and _NONE_OF_THE_KIND.search(ending.output):
        return note
    said = ending.last_words or (ending.output.strip().rpartition("\n")[2] if ending.status > 0 else "")
    said = logs.at_users_lines(said, request)
    lines = [f"main() ended with {describe_exit(ending.status)}.", *said.splitlines()[-_LINES_IN_MESSAGE:]]
    # A program may catch the lack of a device and exit, but does not crash of it.
    return "\n".join([*lines, note * (ending.status > 0)]).strip()


def _show(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def run_main(
    request: FullRequest, argv: Sequence[object], device: Device, timeout: float | None
) -> ProgramRun:
    if any(isinstance(word, list | tuple) for word in argv):
        raise ArgumentError("main takes each word as an argument of its own. For a list, write main(*words).")
    words = [word.decode(errors="surrogateescape") if isinstance(word, bytes) else str(word) for word in argv]
    check_timeout(timeout)
    with full_build.product(request) as (program, _):
        try:
            ending = executable.run(
                program, words, request.compiler, device, Path(request.folder), timeout, _show
            )
        except (OSError, ValueError) as error:
            raise LaunchError(f"Cannot start the program in {request.folder}: {error}.") from None
    note = _other_kind(request, device, ran=bool(ending.kernels))
    if ending.status != 0:
        raise KernelFault(_failure(ending, request, note, timeout), ending.output)
    return ProgramRun(
        name="main",
        device=device,
        seconds=sum(kernel.seconds for kernel in ending.kernels),
        output=ending.output,
        wall=ending.wall,
        parts=tuple((kernel.name, kernel.seconds) for kernel in ending.kernels),
        kernels=ending.kernels,
        note=note,
    )
