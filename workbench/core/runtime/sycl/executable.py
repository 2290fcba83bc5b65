"""Running a whole program: its output as it comes, how it ended, and its kernels' times."""

import codecs
import contextlib
import os
import re
import selectors
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...devices.model import Device
from ..child import Child
from ..memfd import memfd_create
from ..output import OUTPUT_LIMIT, Capture
from . import cache, host_compiler, wheel
from .toolchain import Compiler

LAST_WORDS = 2000
# What a program leaves running in the background may hold its output open, so its end is polled for.
_POLL_SECONDS = 0.1
# Intel's driver blames itself for every abort of the process that it is in.
DRIVERS_PLEA = re.compile(rb"PLEASE submit a bug report to .*\n")
_WRAPPER = re.compile(r"(?:sycl::[\w:]*(?:RoundedRangeKernel|__pf_kernel_wrapper|reduction::\w+))<(.*)>")


@dataclass(frozen=True)
class KernelTime:
    """The total over all launches of one kernel."""

    name: str
    launches: int
    seconds: float


@dataclass(frozen=True)
class Exit:
    """`status` is None if it ran out of time. `last_words` end its standard error."""

    status: int | None
    output: str
    last_words: str
    kernels: tuple[KernelTime, ...]
    wall: float


def kernel_times(trace: str) -> tuple[KernelTime, ...]:
    """From the lines of trace.cpp. Kernels without a name of their own are numbered by first launch."""
    times: list[KernelTime] = []
    for number, line in enumerate(
        re.finditer(r"^(\d+) (\d+) (?:typeinfo name for )?(.*)$", trace, re.MULTILINE), 1
    ):
        name = line[3]
        while wrapped := _WRAPPER.fullmatch(name):
            name = wrapped[1].strip().partition(", sycl::")[0]
        name = (
            re.sub(r"^.*\)(?: const)?::|^main::", "", name) if "<" not in name.rpartition("::")[2] else name
        )
        unnamed = "lambda" in name or name.startswith(("sycl::", "_Z")) or len(name) > 80
        times.append(KernelTime(f"kernel {number}" if unnamed else name, int(line[1]), int(line[2]) * 1e-9))
    return tuple(times)


def _follow(child: Child, deadline: float, show: Callable[[str], None]) -> tuple[str, str]:
    capture, last_words, shown = Capture(), b"", 0
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with selectors.DefaultSelector() as selector:
        for stream in filter(None, (child.stdout, child.stderr)):
            selector.register(stream, selectors.EVENT_READ)
        while selector.get_map() and (left := deadline - time.perf_counter()) > 0:
            ready = selector.select(min(left, _POLL_SECONDS))
            if not ready and child.poll() is not None:
                break
            for key, _ in ready:
                data = os.read(key.fd, 1 << 16)
                if not data:
                    selector.unregister(key.fileobj)
                if key.fileobj is child.stderr:
                    data = DRIVERS_PLEA.sub(b"", data)
                    last_words = (last_words + data)[-LAST_WORDS:]
                capture.add(data)
                if text := decoder.decode(bytes(capture.kept[shown:])):
                    show(text)
                shown = len(capture.kept)
    output = capture.take()
    if shown == OUTPUT_LIMIT and (cut := output.rfind("\n[output cut")) >= 0:
        show(output[cut:])
    return output, last_words.decode(errors="replace").strip()


def run(
    program: Path,
    argv: Sequence[str],
    compiler: Compiler,
    device: Device,
    folder: Path,
    timeout: float | None,
    show: Callable[[str], None],
) -> Exit:
    with contextlib.ExitStack() as stack:
        tracer = stack.enter_context(host_compiler.library(wheel.HERE / "trace.cpp", ["-O1", "-ldl"]))
        # By descriptor, since LD_PRELOAD cannot name a path with spaces.
        preload = stack.enter_context((tracer / "library.so").open("rb")).fileno()
        trace = stack.enter_context(open(memfd_create("trace"), errors="replace"))
        variables = {
            # The runtime then compiles an unchanged program's kernels only once.
            "SYCL_CACHE_PERSISTENT": "1",
            "SYCL_CACHE_DIR": str(stack.enter_context(cache.notes(program.parent))),
            **compiler.environment(device),
            "LD_PRELOAD": f"/proc/self/fd/{preload} {os.environ.get('LD_PRELOAD', '')}",
            "WORKBENCH_TRACE_FD": str(trace.fileno()),
        }
        start = time.perf_counter()
        deadline = start + (float("inf") if timeout is None else timeout)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        files = (preload, trace.fileno())
        child = stack.enter_context(
            Child(
                [program.name, *argv], executable=program, env=variables, pass_fds=files, cwd=folder, **pipes
            )
        )
        stack.callback(child.kill)
        output, last_words = _follow(child, deadline, show)
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = child.wait(None if timeout is None else max(deadline - time.perf_counter(), 0))
        wall = time.perf_counter() - start
        trace.seek(0)
        return Exit(status, output, last_words, kernel_times(trace.read()), wall)
