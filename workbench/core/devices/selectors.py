"""Choosing devices by kind, vendor, id, name or score."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsFloat

from ..errors import DeviceError
from .model import KINDS, VENDOR_IDS, Device, Topology

Selector = str | Callable[[Device], float]

_BY_KIND = re.compile(rf"(?:({'|'.join(VENDOR_IDS)})-)?({'|'.join(KINDS)})(?::(\d{{1,9}}))?")
_SUB_DEVICE = re.compile(r"(.+)/((?:\d{1,4}x)?\d{1,4}(?:\+(?:\d{1,4}x)?\d{1,4}){0,999})\.(\d{1,4})")
_MOST_LISTED = 16
INSTALL_A_DRIVER = (
    "Install an OpenCL driver: `pip install intel-opencl-rt` on x86-64, the system package "
    "pocl-opencl-icd on any CPU, or your GPU's driver."
)


def _rank(device: Device) -> tuple[object, ...]:
    usable = all(device.properties.number(f"CL_DEVICE_{need}AVAILABLE", 1) for need in ("", "COMPILER_"))
    return (
        device.simulator,
        not usable,
        KINDS.index(device.kind),
        device.kind == "gpu" and device.shares_host_memory,
        # On a CPU, Intel's runtime builds faster than PoCL and also runs SYCL.
        device.kind == "cpu" and not device.platform.startswith("Intel"),
        -device.compute_units,
    )


def best_first(devices: Iterable[Device]) -> list[Device]:
    """Discrete GPUs, integrated GPUs, accelerators, CPUs, simulators; the larger first; else as listed."""
    return sorted(devices, key=_rank)


def _by_score(ranked: Sequence[Device], score: Callable[[Device], float]) -> list[Device]:
    scored = []
    for device in ranked:
        value: object = score(device)
        if not isinstance(value, SupportsFloat) or math.isnan(value):
            raise DeviceError(
                f"The selector returned {value!r} for {device.id}.\n"
                "Return a number: the highest wins, and a negative one rejects the device."
            )
        if value is not False and float(value) >= 0:
            scored.append((float(value), device))
    return [device for _, device in sorted(scored, key=lambda pair: -pair[0])]


def _by_id(ranked: Sequence[Device], text: str) -> list[Device]:
    found = [device for device in ranked if device.id.casefold() == text]
    if found or not (match := _SUB_DEVICE.fullmatch(text)):
        return found
    runs = (run.rpartition("x") for run in match[2].split("+"))
    counts = [int(count) for times, _, count in runs for _ in range(int(times or 1))]
    parents = [device for device in ranked if device.id.casefold() == match[1]]
    return parents[0].partition(counts)[int(match[3]) :][:1] if parents else []


def _by_text(ranked: Sequence[Device], text: str) -> list[Device]:
    if match := _BY_KIND.fullmatch(text):
        vendor, kind, number = match.groups()
        found = [d for d in ranked if d.kind == kind and not d.simulator]
        found = [d for d in found if not vendor or d.vendor_id == VENDOR_IDS[vendor]]
        return found[int(number) :][:1] if number else found
    return _by_id(ranked, text) or [
        device
        for device in ranked
        if text in device.name.casefold()
        or text in device.platform.casefold()
        or text == device.id.partition("/")[0]
        or text == f"@{device.host}".casefold()
    ]


def select(topology: Topology, selector: Selector | None = None) -> list[Device]:
    """The devices that match, best first; all of them for None."""
    ranked = best_first(topology.devices)
    if selector is None:
        return ranked
    if callable(selector):
        return _by_score(ranked, selector)
    if not isinstance(selector, str) or not selector.strip():
        raise DeviceError(
            f"{selector!r} does not select a device.\nGive a kind such as 'gpu' or 'cpu:1', a device id, "
            "part of a name, or a function that scores a device."
        )
    return _by_text(ranked, selector.strip().casefold())


def inventory(topology: Topology) -> str:
    """What there is and what is broken, for a message that says why nothing matched."""
    ranked = best_first(topology.devices)
    lines = ["The devices here:"] if ranked else []
    lines += [f"  {device.id}: {device.name} ({device.platform})" for device in ranked[:_MOST_LISTED]]
    if len(ranked) > _MOST_LISTED:
        lines.append(f"  and {len(ranked) - _MOST_LISTED} more")
    lines += [f"Broken driver {problem}" for problem in topology.problems]
    if all(device.simulator for device in ranked):
        lines.append(f"{INSTALL_A_DRIVER} Then run `workbench doctor`.")
    return "\n".join(lines)
