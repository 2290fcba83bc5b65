"""The devices of this machine. No driver is loaded into this process."""

import importlib
import os
import threading
from collections.abc import Callable
from dataclasses import replace

from ..devices.model import Device, Topology
from ..devices.selectors import Selector, inventory, select
from ..errors import DeviceError
from . import drivers
from .survey import survey

_lock = threading.Lock()
_found: Topology | None = None
# Set by `connect`: what adds the clusters' live devices to a topology, and the ids of all that they ever had.
with_clusters: Callable[[Topology], Topology] | None = None
cluster_ids: set[str] = set()


def topology() -> Topology:
    """The devices of this machine (found once, then kept) and of connected clusters, and broken drivers."""
    global _found
    if _found is None:
        with _lock:
            if _found is None:
                _found = survey(drivers.installed())
    return with_clusters(_found) if with_clusters else _found


def _identity(device: Device) -> tuple[object, ...]:
    return device.id, device.driver, device.index, device.name, device.apis, device.compute_units


def refresh() -> Topology:
    """Ask the drivers again, to find one that was installed or mended since. Devices keep their ids."""
    global _found
    with _lock:
        importlib.invalidate_caches()
        known = {_identity(device): device for device in _found.devices} if _found else {}
        working = {device.driver for device in known.values()}
        fresh = survey(sorted(drivers.installed(), key=lambda driver: driver.library not in working))
        # Some properties, such as free memory, move. An unchanged device stays equal to itself.
        platforms = (
            replace(platform, devices=tuple(known.get(_identity(d), d) for d in platform.devices))
            for platform in fresh.platforms
        )
        _found = replace(fresh, platforms=tuple(platforms))
    return topology()


def devices(selector: Selector | None = None) -> list[Device]:
    """The devices that match a selector, best first; all of them without one."""
    return select(topology(), selector)


def _choose(selector: Selector, source: str = "") -> Device:
    if matches := devices(selector):
        return matches[0]
    wanted = repr(selector) if isinstance(selector, str) else "the scoring function"
    raise DeviceError(f"No device matches {source}{wanted}.\n{inventory(topology())}")


def _default() -> Device:
    if selector := os.environ.get("WORKBENCH_DEVICE", "").strip():
        return _choose(selector, "WORKBENCH_DEVICE=")
    real = [device for device in devices() if not device.simulator]
    if not real:
        raise DeviceError(f"There is no OpenCL device to run on.\n{inventory(topology())}")
    return next((device for device in real if device.kind in ("gpu", "cpu")), real[0])


def find(device: Device) -> Device | None:
    """This machine's own record of a device from any topology; None if it is not here."""
    if any(local is device for local in topology().devices):
        return device
    # A cluster's worker on this same host has devices that differ from ours only in their ids.
    for local in sorted(topology().devices, key=lambda local: not f"{device.id}/".startswith(f"{local.id}/")):
        if (local.host, local.driver, local.index) == (device.host, device.driver, device.index):
            for part in device.parts:
                local = local.partition(part.counts)[part.index]
            if (local.name, local.platform) == (device.name, device.platform):
                return local
    return None


def _here(device: Device) -> Device:
    # A launch says best what has become of a cluster's device, and may find it a new worker.
    if device.whole_id in cluster_ids:
        return device
    if local := find(device):
        return local
    where = f" of {device.host}" if device.host else ""
    raise DeviceError(
        f"Cannot run on {device.name} ({device.id}): it comes from a loaded topology{where}, and is not on "
        f"this machine. It can only be explored.\n{inventory(topology())}"
    )


def resolve(target: Selector | Device | None = None) -> Device:
    """The device that a target means. None is WORKBENCH_DEVICE, else the best GPU, else the best CPU."""
    if target is None:
        return _default()
    return _here(target) if isinstance(target, Device) else _choose(target)


def _new_lock() -> None:
    # The thread that was discovering does not exist in a forked child.
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_new_lock)
