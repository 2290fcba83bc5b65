"""Asking every driver at once, each in a process of its own that may fail, crash or hang."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from ..devices.describe import Describer
from ..devices.model import Platform, Problem, Properties, Topology
from ..errors import DeviceError
from . import host
from .child import Child, describe_exit, python_command
from .drivers import NVIDIA_LIBRARY, Driver, library_environment

# NVIDIA's driver takes seconds to start on a machine with many GPUs.
_DEFAULT_TIMEOUT = 15.0
# For a probe that could not finish printing while we waited for another that hangs.
_GRACE_SECONDS = 1.0
_TIMEOUT_VARIABLE = "WORKBENCH_DISCOVERY_TIMEOUT"


@dataclass(frozen=True)
class _Reply:
    """What a probe printed, and why it stopped early if it did."""

    report: dict[str, Any]
    failure: str = ""


def _timeout() -> float:
    text = os.environ.get(_TIMEOUT_VARIABLE) or str(_DEFAULT_TIMEOUT)
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) <= 3600:
        raise DeviceError(f"{_TIMEOUT_VARIABLE} is {text!r}.\nSet it to a number of seconds, up to 3600.")
    return float(text)


def _sycl_interface() -> str:
    spec = find_spec("dpctl")
    return (
        os.path.join(os.path.dirname(spec.origin), "libDPCTLSyclInterface.so") if spec and spec.origin else ""
    )


class _Probe:
    """One driver's process, which starts at once."""

    def __init__(self, driver: Driver) -> None:
        # SYCL's run-time library has no use for these two, and starting NVIDIA's driver again is slow.
        skip_sycl = any(name in driver.library for name in ("oclgrind", "libnvidia"))
        self._sycl = "" if skip_sycl else _sycl_interface()
        command = python_command("workbench.core.runtime.probe", driver.library, self._sycl)
        pipe = subprocess.PIPE
        self.child = Child(command, env=library_environment(driver.library), stdout=pipe, stderr=pipe)

    def reply(self, started: float, timeout: float) -> _Reply:
        try:
            left = max(started + timeout - time.monotonic(), _GRACE_SECONDS)
            output, printed = self.child.communicate(timeout=left)
            failure = f"it crashed with {describe_exit(self.child.returncode)}"
            if last := printed.decode(errors="replace").strip().splitlines()[-1:]:
                failure += f", saying: {last[0][:300]}"
        except subprocess.TimeoutExpired as expired:
            output, failure = expired.output or b"", f"it did not answer within {timeout:g} s"
        report: dict[str, Any] = {}
        for line in output.split(b"\n")[:-1]:
            report |= json.loads(line)
        complete = ("sycl" if self._sycl else "platforms") in report
        return _Reply(report, "" if complete else report.get("error", failure))


def _ask(drivers: Sequence[Driver]) -> list[_Reply]:
    timeout = _timeout()
    probes = [_Probe(driver) if driver.library else None for driver in drivers]
    started = time.monotonic()
    unnamed = _Reply({}, "the file cannot be read, or names no library")
    try:
        return [probe.reply(started, timeout) if probe else unnamed for probe in probes]
    finally:
        # No waiting for them: a process that is stuck inside the kernel's driver does not die.
        for probe in filter(None, probes):
            probe.child.kill()


def _problem(driver: Driver, cause: str) -> Problem:
    if "libnvidia-opencl" in driver.library:
        fix = (
            f"Check that `nvidia-smi` works and that {NVIDIA_LIBRARY} is installed. In a container, "
            "pass `--gpus all` and set NVIDIA_DRIVER_CAPABILITIES=compute,utility."
        )
    elif not driver.origin and "oclgrind" in driver.library:
        fix = "Reinstall it: `apt reinstall oclgrind`."
    elif not driver.origin:
        fix = "Reinstall it: `pip install --force-reinstall intel-opencl-rt`."
    elif driver.origin.endswith(".icd"):
        fix = f"Reinstall this driver, or delete {driver.origin}."
    else:
        fix = f"Reinstall this driver, or take it out of {driver.origin}."
    if "did not answer" in cause:
        fix += f" If it is only slow, raise {_TIMEOUT_VARIABLE}."
    return Problem(driver.library or driver.origin, cause.removeprefix(f"{driver.library}: "), fix)


def _with_sycl(device: dict[str, Any], reached: list[dict[str, Any]]) -> Properties:
    # SYCL saw only this driver, and lists its devices in the driver's order.
    for match in reached:
        if match["name"].strip() == device.get("CL_DEVICE_NAME", "").strip():
            reached.remove(match)
            return Properties(device | {key: value for key, value in match.items() if key != "name"})
    return Properties(device)


def _within_quota(platform: Platform) -> Platform:
    """Intel's runtime reports the machine's cores, however few threads it is allowed."""
    devices = (
        replace(device, compute_units=min(device.compute_units, host.usable_cores()))
        if device.kind == "cpu" and not device.simulator
        else device
        for device in platform.devices
    )
    return replace(platform, devices=tuple(devices))


def survey(drivers: Sequence[Driver]) -> Topology:
    """The devices of these drivers, and the drivers that are broken."""
    describer = Describer(os.uname().nodename)
    platforms: list[Platform] = []
    problems = []
    files = set()
    for driver, reply in zip(drivers, _ask(drivers), strict=True):
        if "platforms" not in reply.report:
            problems.append(_problem(driver, reply.failure))
            continue
        if reply.report["file"] in files:
            continue
        files.add(reply.report["file"])
        if reply.failure:
            fix = "Its OpenCL devices work. Reinstall SYCL: `pip install --force-reinstall dpctl`."
            problems.append(Problem(f"SYCL on {driver.library}", reply.failure, fix))
        if not reply.report["platforms"] and "libnvidia-opencl" in driver.library:
            problems.append(_problem(driver, "it finds no GPU"))
        reached = reply.report.get("sycl", [])
        for platform in reply.report["platforms"]:
            devices = [_with_sycl(device, reached) for device in platform["devices"]]
            platforms.append(describer.platform(driver.library, Properties(platform["properties"]), devices))
    return Topology(tuple(map(_within_quota, platforms)), tuple(problems))
