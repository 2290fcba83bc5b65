"""From the user's pyopencl or dpctl queue to one of ours."""

import collections
import threading
import weakref
from collections.abc import Mapping
from typing import Any

import pyopencl as cl

from ...devices.model import Device
from ...errors import DeviceError
from .. import discovery
from ..queues import Queue
from ..worker import Worker, remote_start
from . import ending
from .process import InProcess

# Neither library's queues take weak references. So we keep the last few, and with them their builds.
MOST_KEPT = 8

_TIMED = cl.command_queue_properties.PROFILING_ENABLE
_OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


class Handover:
    """The user's queue, as OpenCL knows it and, in `sycl`, as dpctl does. It starts its worker's engines."""

    def __init__(self, native: cl.CommandQueue, sycl: Any = None) -> None:
        self.native, self.sycl = native, sycl
        try:
            self.context = native.context
        except cl.Error:
            raise DeviceError(
                "The queue's context has been released.\nKeep the cl.Context in a variable while you use the queue."
            ) from None
        self.queue = Queue(Worker(_record_of(native.device), start=self), "dpctl" if sycl else "pyopencl")
        ending.workers.add(self.queue.worker)

    def __call__(self, device: Device, in_place: bool, variables: Mapping[str, str]) -> InProcess:
        # The engine needs times and order. A queue that lacks either gets a companion in the same context.
        fits = self.native.properties & (_TIMED | _OUT_OF_ORDER) == _TIMED
        queue = self.native if fits else cl.CommandQueue(self.context, self.native.device, _TIMED)
        return InProcess(device, in_place, queue, self.sycl.wait if self.sycl else self.native.finish)


_lock = threading.Lock()
_known: "weakref.WeakValueDictionary[object, Handover]" = weakref.WeakValueDictionary()
_kept: collections.deque[Handover] = collections.deque(maxlen=MOST_KEPT)


def _parent(device: cl.Device) -> cl.Device | None:
    try:
        return device.parent_device
    except cl.Error:  # OpenCL 1.1 has no sub-devices.
        return None


def _record_of(device: cl.Device) -> Device:
    """Our own record, by which `tune` and `check` open the same device in a worker process."""
    root = device
    while (parent := _parent(root)) is not None:
        root = parent
    wanted = (root.platform.name.strip(), root.platform.get_devices().index(root), root.name.strip())
    # The user may have named a driver in the environment since we last looked.
    for look in (discovery.topology, discovery.refresh):
        for found in look().devices:
            if (found.platform, found.index, found.name) == wanted and not remote_start(found):
                is_part = root != device and found.max_parts
                return found.partition([device.max_compute_units])[0] if is_part else found
    raise DeviceError(
        f"The queue is on {wanted[2]} ({wanted[0]}), which is not among wb.devices().\n"
        "Name its driver in OCL_ICD_FILENAMES, and leave WORKBENCH_DRIVERS unset."
    )


def _from_dpctl(queue: Any) -> Handover:
    if queue.backend.name != "opencl":
        raise DeviceError(
            f"The dpctl queue uses the {queue.backend.name} back end, and the workbench runs on OpenCL.\n"
            "Make the queue and its arrays on an OpenCL device, as in dpctl.SyclQueue('opencl:gpu')."
        )
    from ..sycl import bridge

    return Handover(cl.CommandQueue.from_int_ptr(bridge.native_queue(queue), retain=False), queue)


def queue_for(target: Any) -> Queue:
    """The same queue of the user's gives the same one of ours."""
    is_opencl = isinstance(target, cl.CommandQueue)
    if not is_opencl and not hasattr(target, "submit_barrier"):
        raise DeviceError(
            f"A {type(target).__name__} is not a queue.\nPass a pyopencl.CommandQueue or a dpctl.SyclQueue."
        )
    key = target.int_ptr if is_opencl else target
    with _lock:
        if (handover := _known.get(key)) is None:
            handover = _known[key] = Handover(target) if is_opencl else _from_dpctl(target)
        if handover in _kept:
            _kept.remove(handover)
        _kept.append(handover)
    return handover.queue


def queues_in(context: cl.Context) -> list[cl.CommandQueue]:
    """The queues of a context that have been handed over."""
    with _lock:
        return [handover.native for handover in _known.values() if handover.context == context]
