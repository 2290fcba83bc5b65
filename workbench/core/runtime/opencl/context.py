"""A worker's OpenCL context and queue, and what the driver's error codes mean."""

import pyopencl as cl

from ...devices.model import Device
from ...errors import LaunchError
from ..cores import SpareCore
from ..locate import open_device
from ..messages import Fatal

# NVIDIA's answer to a kernel that touched memory that is not its own.
_ILLEGAL_ADDRESS = -9999


class Context:
    """`queue` is one in the user's own context. It runs its work in order, and times it."""

    def __init__(self, device: Device, in_place: bool, queue: cl.CommandQueue | None = None) -> None:
        self.device = device
        self.in_place = in_place
        self.spare_core = SpareCore(device)
        self.cl_device = queue.device if queue else open_device(device)
        self.cl_context = queue.context if queue else cl.Context([self.cl_device])
        timed = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = queue or cl.CommandQueue(self.cl_context, properties=timed)
        # pyopencl waits for a transfer when its event is dropped, so events are held until `finish`.
        self.pending: list[cl.Event] = []

    def finish(self) -> None:
        self.queue.finish()
        self.pending.clear()


def code_name(error: cl.Error) -> str:
    """`CL_OUT_OF_RESOURCES`"""
    name: str = cl.status_code.to_string(error.code, "%d")  # type: ignore[operator]
    return f"CL_{name}" if name[0].isalpha() else f"error {name}"


def explained(error: Exception) -> Exception | None:
    """What to tell the user's process of an error that nothing nearer to its cause has handled."""
    if isinstance(error, MemoryError):
        return LaunchError(f"The worker ran out of memory ({error}). Use smaller arrays, or delete some.")
    if not isinstance(error, cl.Error):
        return None
    if error.code == _ILLEGAL_ADDRESS:
        return Fatal("the device reported an illegal memory access")
    return Fatal(f"the driver failed with {code_name(error)} in {error.routine}")
