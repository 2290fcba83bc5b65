"""pyopencl's buffers and arrays."""

from typing import Any

import numpy as np
import pyopencl as cl

from ...errors import ArgumentError
from ..mapping import Pages
from ..segments import Array
from ..worker import Worker
from .handover import Handover, queues_in
from .memory import Memory

_FLAGS = cl.mem_flags
_HIDDEN_FROM_HOST = _FLAGS.HOST_NO_ACCESS | _FLAGS.HOST_READ_ONLY | _FLAGS.HOST_WRITE_ONLY


def _is_buffer(value: object) -> bool:
    return (
        isinstance(value, cl.MemoryObjectHolder)
        and value.get_info(cl.mem_info.TYPE) == cl.mem_object_type.BUFFER
    )


class OpenCLMemory(Memory):
    """A `Buffer`, or a `pyopencl.array.Array` over a buffer or over SVM."""

    def __init__(self, value: Any) -> None:
        self._array = value if hasattr(value, "base_data") else None
        if self._array is not None:
            self.kind, self._data, self._context = "a pyopencl array", value.base_data, value.context
            self.shape, self.dtype, self.offset = value.shape, value.dtype, int(value.offset)
            self.contiguous = value.flags.c_contiguous
        elif _is_buffer(value):
            self.kind, self._data = "a pyopencl Buffer", value
            self._context = value.get_info(cl.mem_info.CONTEXT)
            self.shape, self.dtype, self.offset = (value.get_info(cl.mem_info.SIZE),), None, 0
        else:
            raise ArgumentError(
                f"is a pyopencl {type(value).__name__}, which kernels here cannot take.\n"
                "Pass a Buffer, a pyopencl array or a NumPy array."
            )
        if isinstance(self._data, cl.SVMPointer) and self.nbytes:
            # A buffer over SVM shares its storage. Once NVIDIA's driver has been given the pointer itself
            # for an argument, it refuses later launches that pass a buffer there.
            self.root = ("svm", self._data.svm_ptr)
            storage = np.asarray(Pages(self._data.svm_ptr, self.offset + self.nbytes, self._data))
            self._data = cl.Buffer(self._context, _FLAGS.USE_HOST_PTR, hostbuf=storage)
        elif self.nbytes:
            # A sub-buffer cannot have one of its own, so windows are cut from its parent.
            if (parent := self._data.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)) is not None:
                self._data, self.offset = parent, self.offset + self._data.get_info(cl.mem_info.OFFSET)
            self.root = self._data.int_ptr

    def obstacle(self, worker: Worker) -> str:
        if isinstance(worker.start, Handover) and worker.start.context == self._context:
            return ""
        return (
            f"is {self.kind}, which only its own context can use, and the launch is not on a queue of that context.\n"
            "Launch with device= such a queue, or pass a NumPy copy."
        )

    def aligned_for(self, worker: Worker) -> bool:
        bits = worker.device.properties.number("CL_DEVICE_MEM_BASE_ADDR_ALIGN", 8)
        return not self.offset % (bits // 8)

    def buffer(self) -> Any:
        if not self.offset:
            return self._data
        # A pooled buffer lacks the method.
        whole: Any = cl.Buffer.from_int_ptr(self._data.int_ptr)
        return whole.get_sub_region(self.offset, self.nbytes)

    def wait(self) -> None:
        if self._array is not None:
            self._array.finish()
            if self._array.queue is not None:
                self._array.queue.finish()

    def _idle_queue(self) -> cl.CommandQueue:
        """A buffer does not say which queue has work on it, so all that we know of must finish."""
        queues = queues_in(self._context) or [cl.CommandQueue(self._context)]
        for queue in queues:
            queue.finish()
        return queues[0]

    def _copy(self, host: Array, *, to_host: bool) -> None:
        queue, size = self._idle_queue(), len(host)
        there: Any = self._data
        if not there.get_info(cl.mem_info.FLAGS) & _HIDDEN_FROM_HOST:
            if to_host:
                cl.enqueue_copy(queue, host, there, src_offset=self.offset)
            else:
                cl.enqueue_copy(queue, there, host, dst_offset=self.offset)
        else:
            between = cl.Buffer(self._context, _FLAGS.COPY_HOST_PTR, hostbuf=host)
            if to_host:
                cl.enqueue_copy(queue, between, there, byte_count=size, src_offset=self.offset).wait()
                cl.enqueue_copy(queue, host, between)
            else:
                cl.enqueue_copy(queue, there, between, byte_count=size, dst_offset=self.offset).wait()

    def read(self, target: Array) -> None:
        self._copy(target, to_host=True)

    def write(self, source: Array) -> None:
        self._copy(source, to_host=False)
