"""Whether a device can use an array where it is."""

import numpy as np

from ..errors import ArgumentError
from . import queues
from .device_array import DeviceArray
from .own.memory import memory_of
from .shared import as_array, is_foreign, segment_of


def accessible(array: object, target: queues.Target | None = None) -> bool:
    """Whether that device or queue, else the current one, can use the array with no copy."""
    worker = queues.resolve(target).worker
    if isinstance(array, DeviceArray):
        return array.usable_by(worker) and array.whole
    if is_foreign(array):
        try:
            memory = memory_of(array)
        except ArgumentError as error:
            raise ArgumentError(f"The {type(array).__name__} {error}") from None
        return not memory.nbytes or (
            not memory.obstacle(worker) and memory.contiguous and memory.aligned_for(worker)
        )
    host = array if isinstance(array, np.ndarray) else as_array(array)  # type: ignore[arg-type]
    if host is not array and (host.dtype.hasobject or not host.ndim):
        raise ArgumentError(f"wb.accessible takes an array and then a device, but got {array!r:.60} first.")
    return worker.in_place and not worker.remote and host.dtype.isnative and segment_of(host) is not None
