"""Building with icpx in half its time.

Its driver refuses precompiled headers with SYCL, and runs the device and host passes in turn. So we
ask it for its commands and run those: on precompiled headers, and with the two passes overlapping.
"""

import contextlib
import os
import shlex
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import BuildError
from ..host import usable_cores
from . import cache, host_compiler, wheel
from .steps import Step
from .toolchain import Compiler

SHARED = ["-shared", "-fPIC"]

_OURS = wheel.HERE / "include/workbench"
_FOOTER, _HEADER, _UNIQUE = "-fsycl-int-footer=", "-fsycl-int-header=", "-fsycl-unique-prefix="
_FOR_ONE_SOURCE = ("-o", "-x", "-main-file-name", "-dependency-filter", "-dumpdir")
_INTEGRATION = ("-include-internal-header", "-include-internal-footer")
_POLL_SECONDS = 0.005

Command = list[str]


def _plan(command: Sequence[str], scratch: Path, folder: str | None) -> list[Command] | None:
    """The device pass, the host pass, the device's link steps and the final link, if that is the plan."""
    status, text = Step([*command, "-###"], scratch, folder).wait()
    lines = (shlex.split(line) for line in text.splitlines() if line.startswith(' "'))
    # The prefix keeps one source's names from another's, and a precompiled header needs it constant.
    plan = [[f"{_UNIQUE}workbench" if word.startswith(_UNIQUE) else word for word in line] for line in lines]
    passes = [index for index, step in enumerate(plan) if {"-fsycl-is-device", "-fsycl-is-host"} & set(step)]
    if status or " warning: " in text or passes != [0, 1] or not set(_INTEGRATION) <= set(plan[1]):
        return None
    outputs = (Path(step[step.index("-o") + 1]).parent for step in plan if "-o" in step)
    for parent in {parent for parent in outputs if parent.is_relative_to(scratch)}:
        parent.mkdir(exist_ok=True)
    return plan


def _without(command: Command, names: Sequence[str]) -> Command:
    """Without these options and their values."""
    return [
        word for before, word in zip(["", *command], command, strict=False) if not {before, word} & set(names)
    ]


def _alone_on_one_core(step: Step) -> None:
    """There a second pass beside it would gain nothing, and each takes half a gigabyte."""
    if usable_cores() == 1:
        step.join()


def _key(compiler: Compiler, options: Sequence[str]) -> object:
    ours = (_OURS / "precompiled.hpp").read_bytes()
    return cache.stamp(compiler.path), cache.stamp(host_compiler.path()), list(options), str(_OURS), ours


def _precompiled(
    compiler: Compiler, options: Sequence[str], nice: bool = False
) -> contextlib.AbstractContextManager[Path]:
    def make(folder: Path) -> None:
        (scratch := folder / "scratch").mkdir()
        # A copy, since the compiler rejects a precompiled header whose source has been touched.
        header = shutil.copy(_OURS / "precompiled.hpp", folder / "precompiled.cpp")
        steps = []
        plan = _plan([compiler.path, *compiler.options(), *options, str(header)], scratch, None) or []
        for name, step in zip(("device", "host"), plan, strict=False):
            kept = _without(step[:-1], _FOR_ONE_SOURCE + _INTEGRATION)
            kept = [word for word in kept if not word.startswith((_FOOTER, _HEADER, "-emit-"))]
            emit = ["-emit-pch", "-fpch-instantiate-templates", "-o", f"{folder}/{name}.pch"]
            steps.append(Step([*["nice"] * nice, *kept, *emit, "-x", "c++-header", str(header)], scratch))
            _alone_on_one_core(steps[-1])
        for status, log in [step.wait() for step in steps]:
            if status:
                raise BuildError(f"{compiler.path} cannot precompile SYCL's headers:\n{log[:2000]}")
        shutil.rmtree(scratch)

    return cache.entry("precompiled", _key(compiler, options), make)


def precompile(compiler: Compiler, options: Sequence[str], nice: bool = False) -> None:
    """Have the headers ready for builds with these options."""
    with _precompiled(compiler, options, nice):
        pass


def _precompile_later(compiler: Compiler, options: Sequence[str]) -> None:
    def work() -> None:
        with contextlib.suppress(BuildError):  # The next build does without them, and tries again.
            precompile(compiler, options, nice=True)

    threading.Thread(target=work, name="workbench-precompile", daemon=True).start()


@contextlib.contextmanager
def _headers(compiler: Compiler, options: Sequence[str] | None) -> Iterator[Path | None]:
    """Making them takes longer than they save once, so a first build has them made after it."""
    if options is not None and cache.has("precompiled", _key(compiler, options)):
        with _precompiled(compiler, options) as folder:
            yield folder if (folder / "device.pch").exists() else None
        return
    yield None
    if options is not None:
        _precompile_later(compiler, options)


def _read_footer(pipe: int, device: Step) -> bytes:
    """The device pass writes the header and footer that the host pass needs well before it ends."""
    text = b""
    while True:
        running = device.running()
        with contextlib.suppress(BlockingIOError):
            if more := os.read(pipe, 1 << 16):
                text += more
                continue
            # Nobody has it open. The compiler also opens and closes it once at its start.
            if text or not running:
                return text
        time.sleep(_POLL_SECONDS)


def _including(command: Command, precompiled: Path, header: Path) -> Command:
    """The headers go before any that the command includes already."""
    return [*command[:2], "-include-pch", str(precompiled), "-include", str(header), *command[2:]]


def _replay(plan: list[Command], headers: Path | None, scratch: Path, folder: str | None) -> tuple[int, str]:
    device, host, *device_link, link = plan
    header, footer = (Path(host[host.index(name) + 1]) for name in _INTEGRATION)
    header.touch()
    os.mkfifo(fifo := scratch / "footer")
    device = [f"{_FOOTER}{fifo}" if word.startswith(_FOOTER) else word for word in device]
    if headers is not None:
        device = _including(device, headers / "device.pch", _OURS / "after_precompiled.hpp")
        # Beside a precompiled header, the internal way of including is ignored.
        host = _including(_without(host, _INTEGRATION[:1]), headers / "host.pch", header)
    with contextlib.ExitStack() as stack:

        def start(command: Command) -> Step:
            stack.callback((step := Step(command, scratch, folder)).stop)
            return step

        stack.callback(os.close, pipe := os.open(fifo, os.O_RDONLY | os.O_NONBLOCK))
        stack.callback(fifo.unlink)
        device_pass = start(device)
        footer.write_bytes(_read_footer(pipe, device_pass))
        _alone_on_one_core(device_pass)
        host_pass = start(host)
        status, log = device_pass.wait()
        for command in (*device_link, host, link):
            if status:
                break
            status, more = (host_pass if command is host else start(command)).wait()
            log += more
    return status, log


def build(
    compiler: Compiler,
    arguments: Sequence[str],
    header_options: Sequence[str] | None,
    scratch: Path,
    folder: str,
) -> tuple[int, str]:
    """Do what the driver would with `arguments`. Returns the exit status and the log.

    `header_options` are those to precompile <sycl/sycl.hpp> with, or None if it may not come first.
    """
    command = [compiler.path, *compiler.options(), *arguments]
    if (plan := _plan(command, scratch, folder)) is not None:
        with _headers(compiler, header_options) as headers:
            status, log = _replay(plan, headers, scratch, folder)
            if headers is not None and status and ("precompiled header" in log or "PCH" in log):
                # The system's headers have changed since, and the next build makes them anew.
                (headers / "device.pch").unlink(missing_ok=True)
            elif status >= 0:
                return status, log
    return Step(command, scratch, folder).wait()
