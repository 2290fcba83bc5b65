"""Which devices share a launch, and how much of a CPU is left to work."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass

from ...devices.model import Device, Topology
from ...errors import DeviceError
from ...runtime import discovery, queues
from ...runtime.host import usable_cores
from ...runtime.process import LocalProcess
from ...runtime.queues import Queue, Target


@dataclass(frozen=True)
class Member:
    """`queue` works beside the others. `alone` is the queue as it was given, with all of its cores."""

    queue: Queue
    alone: Queue

    @property
    def sees_shared_memory(self) -> bool:
        """Whether its worker maps this process's shared arrays, and so can work beside others in one."""
        return self.queue.worker.start is LocalProcess


def distinct(devices: list[Device], topology: Topology) -> list[int]:
    """The indices of the devices that add compute units to those before them."""
    twins, whole = topology.same_hardware(), {device.id: device for device in topology.devices}
    used: collections.Counter[str] = collections.Counter()
    kept: list[int] = []
    for index, device in enumerate(devices):
        root = device.whole_id
        chip = min([root, *twins.get(root, ())])
        fits = used[chip] + device.compute_units <= whole.get(root, device).compute_units
        if fits and all(devices[other].id != device.id for other in kept):
            used[chip] += device.compute_units
            kept.append(index)
    return kept


def beside(device: Device, others: int, cores: int) -> Device:
    """A whole CPU less one core to drive each other device. Any other device stays as it is."""
    units = max(min(device.compute_units, cores) - others, 1)
    if (
        device.kind != "cpu"
        or device.parts
        or not device.max_parts
        or not others
        or units == device.compute_units
    ):
        return device
    return device.partition([units])[0]


def assemble(targets: Iterable[Target] | Target) -> list[Member]:
    if isinstance(targets, str) or callable(targets):
        targets = discovery.devices(targets) or [targets]
    given = [queues.resolve(target) for target in (targets if isinstance(targets, Iterable) else [targets])]
    if not given:
        raise DeviceError("wb.split needs at least one device, as in wb.split(launch, ['gpu', 'cpu']).")
    given = [given[index] for index in distinct([queue.device for queue in given], discovery.topology())]
    members = []
    for queue in given:
        device = queue.device
        if queue.worker.start is LocalProcess:
            device = beside(device, len(given) - 1, usable_cores())
        members.append(Member(queue if device is queue.device else queues.resolve(device), queue))
    return members
