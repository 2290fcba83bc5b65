"""What a built kernel needs of a compute unit, as far as its compiler tells."""

import re
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ...devices.model import VENDOR_IDS
from ...errors import DeviceError
from ...kernels.launch import Launch
from ...kernels.program import Built
from ...kernels.signature import Signature
from ...kernels.special import Local
from ...runtime.process import Stopped
from .ptx import from_ptxas, only_kernel
from .unit import Usage
from .vendors import compute_capability

if TYPE_CHECKING:
    from ...runtime.engine import Engine

T = TypeVar("T")

_known: "weakref.WeakKeyDictionary[Signature, Usage]" = weakref.WeakKeyDictionary()


def vector_width(log: str, name: str) -> int | None:
    """From the log of Intel's CPU compiler."""
    found = re.search(rf'Kernel "{re.escape(name)}" was (?:not|successfully) vectorized(?: \((\d+)\))?', log)
    return int(found[1] or 1) if found else None


def _ptxas_log(engine: "Engine", key: str, name: str, options: str) -> str:
    from ...runtime.opencl import resources

    ptx = resources.ptx_of(engine.programs[key][name])
    alone = resources.ptxas_log(engine.context, only_kernel(ptx, name), options)
    return alone if from_ptxas(alone, name) else resources.ptxas_log(engine.context, ptx, options)


def _sub_group_size(engine: "Engine", key: str, name: str) -> int | None:
    from ...runtime.opencl import resources

    return resources.sub_group_size(engine.context, engine.programs[key][name])


def ask_worker(launch: Launch, function: Callable[..., T], *arguments: object) -> T:
    worker = launch.queue.worker
    with worker.lock:
        process = worker.process()
        key = launch.kernel.program.built_in(worker, process).key
        try:
            answer: T = process.request("apply", function, key, launch.name, *arguments)
        except Stopped as stopped:
            raise DeviceError(f"{worker.device.name} could not describe {launch.name}: {stopped}.") from None
    return answer


def _compiled(launch: Launch, built: Built, declared: int) -> Usage:
    device, name = built.device, launch.name
    if compute_capability(device):
        # A build that the driver finds in its cache has an empty log, and a long log is cut off.
        found = from_ptxas(built.log, name) or from_ptxas(
            ask_worker(launch, _ptxas_log, launch.kernel.program.request.options), name
        )
        return found or Usage(local_memory=declared)
    if device.kind == "gpu" and device.vendor_id == VENDOR_IDS["intel"]:
        return Usage(local_memory=declared, width=ask_worker(launch, _sub_group_size))
    return Usage(local_memory=declared, width=vector_width(built.log, name))


def usage_of(launch: Launch) -> Usage:
    """Its local memory is what the kernel declares and what `wb.local` arguments add."""
    built = launch.kernel.program.build(launch.queue)
    signature = built.signature(launch.name)
    if (usage := _known.get(signature)) is None:
        usage = _known[signature] = _compiled(launch, built, signature.info.local_memory)
    given = sum(
        value.count * (parameter.dtype.itemsize if parameter.dtype else 1)
        for parameter, value in zip(signature.info.parameters, launch.values(signature), strict=True)
        if isinstance(value, Local)
    )
    return usage._replace(local_memory=usage.local_memory + given)
