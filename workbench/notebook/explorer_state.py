"""What changes in an explorer while it is open: the current device, the work and the load."""

import contextlib
import time
from collections.abc import Mapping

from ..core.devices.model import Device
from ..core.errors import DeviceError
from ..core.runtime import discovery, load, queues
from ..core.runtime.worker import Worker
from ..core.units import format_bytes, format_seconds, plural
from . import cell_boundary
from .explorer_content import Json

# Shorter samples of a core's load are mostly noise.
_LOAD_SECONDS = 1.0
# Between cells little happens, and each update costs the browser a few milliseconds.
_IDLE_LOAD_SECONDS = 3.0


def _coarse(share: float) -> float:
    """In steps of 5%, so that a machine at rest has little to report."""
    return round(share * 20) / 20


def _load(found: load.Load) -> Json:
    shown: Json = {"cores": [_coarse(core) for core in found.cores]}
    if found.busy is not None:
        shown["load"] = _coarse(found.busy)
    if found.memory_used is not None and found.memory_total:
        used = found.memory_used >> 24 << 24
        text = f"{format_bytes(used)} of {format_bytes(found.memory_total)}"
        shown["memory"] = (round(used / found.memory_total, 2), text)
    return shown


def _work(worker: Worker) -> Json:
    activity = worker.activity
    counters = [
        f"{activity.launches:,} launch{'' if activity.launches == 1 else 'es'}",
        f"busy for {format_seconds(activity.busy_seconds)}",
    ]
    if held := worker.device_array_bytes:
        counters.append(f"{format_bytes(held)} in device arrays")
    if staged := worker.pool.idle_bytes:
        counters.append(f"{format_bytes(staged)} of staging")
    shown: Json = {"counters": ", ".join(counters)} if activity.launches or held else {}
    found = queues.queues_on(worker.device)
    if len(found) > 1 or any(queue.pending for queue in found):
        shown["queues"] = [(queue.name, queue.pending) for queue in found]
    if name := activity.running:
        seconds = int(time.perf_counter() - activity.running_since)
        shown["running"] = f"{name}, {seconds} s" if seconds else name
    if activity.restarts:
        shown["restarts"] = plural(activity.restarts, "worker restart")
    return shown


class LiveState:
    """Reads the state of the devices in `local`, which maps the ids on show to this machine's devices."""

    def __init__(self, local: Mapping[str, Device]) -> None:
        self._shown = {device.id: shown for shown, device in local.items()}
        self._devices = list(local.values())
        self._loads: dict[str, Json] = {}
        self._sampled = float("-inf")
        self._default: Device | None = None
        with contextlib.suppress(DeviceError):  # There may be no device to run on.
            self._default = discovery.resolve(None) if local else None

    def _id(self, device: Device | None) -> str | None:
        return self._shown.get(device.id) if device else None

    def sample_load(self) -> None:
        """Call this from one thread: psutil measures from that thread's last call."""
        age = (now := time.monotonic()) - self._sampled
        if age >= _LOAD_SECONDS and (
            age >= _IDLE_LOAD_SECONDS or not self._loads or cell_boundary.cell_is_running()
        ):
            first, self._sampled = age > 2 * _IDLE_LOAD_SECONDS, now
            loads = load.sample(self._devices)
            if not first:  # The first call after a pause only starts the measurement.
                self._loads = {self._shown[device.id]: _load(found) for device, found in loads.items()}

    def read(self) -> Json:
        live = dict(self._loads)
        for worker in queues.workers().values():
            if shown := self._id(worker.device):
                live[shown] = live.get(shown, {}) | _work(worker)
        queue = queues.chosen()
        current = self._id(queue.device if queue else self._default)
        state: Json = {"current": current, "queue": queue.name if queue else "default", "pending": None}
        if (waiting := cell_boundary.pending_queue()) and waiting is not queue:
            state["pending"] = {"id": self._id(waiting.device), "queue": waiting.name}
        return state | {"live": live}
