"""The doctor's checks: a real kernel on each device, through SYCL and under Oclgrind."""

import textwrap
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np

from ..devices.model import Device
from ..devices.selectors import INSTALL_A_DRIVER
from ..errors import Mismatch, WorkbenchError
from ..kernels.program import build
from ..runtime import discovery, queues
from ..runtime.sycl import toolchain
from ..runtime.sycl.info import runs_sycl
from ..units import format_seconds

# A first SYCL build compiles the bridge and the headers, which is slow on a small machine.
_PATIENCE_SECONDS = 120
_SOURCES = {"opencl": "twice.cl", "sycl": "twice.cpp"}
_INSTALL_SYCL = "On x86-64 Linux, run `pip install dpctl intel-sycl-rt`, and install g++."


@dataclass(frozen=True)
class Check:
    """One finding. "missing" is for an optional part that is not installed."""

    status: Literal["ok", "failed", "missing"]
    subject: str
    finding: str
    fix: str = ""

    def __str__(self) -> str:
        first, _, rest = f"{self.subject}: {self.finding}\n{self.fix}".strip().partition("\n")
        return f"{self.status:8}{first}\n{textwrap.indent(rest, ' ' * 8)}".rstrip()


def _run_kernel(device: Device, lang: str) -> None:
    values = np.arange(256, dtype=np.int32)
    with queues.disposable(device) as queue:
        watchdog = threading.Timer(_PATIENCE_SECONDS, queue.worker.stop, ["the driver did not answer"])
        watchdog.start()
        try:
            program = build(Path(__file__).with_name(_SOURCES[lang]), lang=lang, device=queue)
            program["twice"](values, global_size=values.size, local_size=1)
        finally:
            watchdog.cancel()
    if wrong := np.count_nonzero(values != 2 * np.arange(values.size)):
        raise Mismatch(f"the kernel ran, but {wrong} of its {values.size} results are wrong")


def _try(device: Device, lang: str, fix: str) -> Check:
    subject = f"{'SYCL' if lang == 'sycl' else 'OpenCL'} on {device.id} ({device.name})"
    started = time.perf_counter()
    try:
        _run_kernel(device, lang)
    except (WorkbenchError, RuntimeError) as error:  # A worker reports the unforeseen as RuntimeError.
        return Check("failed", subject, str(error), fix)
    return Check("ok", subject, f"built and ran a kernel in {format_seconds(time.perf_counter() - started)}")


def _sycl(devices: list[Device]) -> Iterator[Check]:
    able = list(filter(runs_sycl, devices))
    if find_spec("dpctl") is None:
        yield Check("missing", "SYCL", "it is not installed", _INSTALL_SYCL)
    elif not able:
        fix = "On x86-64 Linux, run `pip install intel-opencl-rt`."
        yield Check("missing", "SYCL", "it reaches no device that takes SPIR-V", fix)
    yield from (_try(device, "sycl", _INSTALL_SYCL) for device in able)


def _sycl_compiler() -> Check:
    subject = "Compiler for whole SYCL programs"
    try:
        compiler = toolchain.find()
    except WorkbenchError as error:
        return Check("failed", subject, str(error))
    if compiler is None:
        return Check("missing", subject, "it is not installed", "Run `workbench install-sycl`.")
    return Check("ok", subject, f"found {compiler.path}")


def checks() -> Iterator[Check]:
    """The findings, each as soon as it is made."""
    topology, devices = discovery.topology(), discovery.devices()
    for problem in topology.problems:
        yield Check("failed", problem.driver, problem.cause, problem.fix)
    for platform in topology.platforms:
        if not platform.devices:
            fix = "If its hardware is installed, check your access to it (often the group `render`)."
            yield Check("missing", platform.name, "the driver finds no device", fix)
    if all(device.simulator for device in devices):
        yield Check("failed", "OpenCL", "there is no device to run on", INSTALL_A_DRIVER)
    for device in devices:
        yield _try(device, "opencl", f"Update or reinstall the driver {device.driver}.")
    yield from _sycl(devices)
    yield _sycl_compiler()
    if not any(device.simulator for device in devices):
        yield Check("missing", "Oclgrind", "it is not installed", "Run `pip install 'pyopencl[oclgrind]'`.")
