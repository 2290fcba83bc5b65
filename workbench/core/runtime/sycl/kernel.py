"""Launching one SYCL kernel on the dpctl queue."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import dpctl
import pyopencl as cl

from ...errors import LaunchError
from ..backend import Value
from ..messages import Fatal, LocalBytes, Range
from ..opencl.context import Context
from ..opencl.kernel import OpenCLKernel
from . import bridge
from .signatures import Signature

_WORD = struct.Struct("N").pack


class SyclKernel:
    """`variant` builds this kernel anew with local memory for the plain pointers whose bits are set."""

    def __init__(
        self,
        context: Context,
        queue: dpctl.SyclQueue,
        handle: cl.Kernel,
        signature: Signature,
        variant: "Callable[[int], SyclKernel] | None",
    ) -> None:
        self._queue, self._signature, self._variant = queue, signature, variant
        self._variants: dict[int, SyclKernel] = {}
        self._handle, self.native = bridge.wrap(queue, handle), OpenCLKernel(context, handle)

    def enqueue(
        self, values: Sequence[Value], global_size: Range, local_size: Range | None, offset: Range | None
    ) -> Any:
        arguments: list[Value] = []
        local = 0
        for position, value in enumerate(values):
            arguments.append(value)
            if type(value) is LocalBytes:
                local |= (self._signature.spaces[position] == "global") << position
                arguments[-1:] = self._local(position, value)
        if local and self._variant is not None:
            if local not in self._variants:
                self._variants[local] = self._variant(local)
            return self._variants[local].enqueue(values, global_size, local_size, offset)
        # The user's USM reaches a GPU as a pointer, which has no handle to pass.
        has_pointers = any(isinstance(getattr(value, "handle", None), cl.SVM) for value in values)
        if not (has_pointers or (offset and any(offset))):
            try:
                raw = [_raw(argument) for argument in arguments]
                return self._queue.submit_async(
                    self._handle, raw, [*global_size], local_size and [*local_size]
                )
            except (dpctl.SyclKernelSubmitError, dpctl.SyclKernelInvalidRangeError):
                pass  # dpctl gives no reason. The driver does, below.
        # dpctl takes no offset. The driver's first dimension is SYCL's last.
        return self.native.enqueue(
            arguments, global_size[::-1], local_size and local_size[::-1], offset and offset[::-1]
        )

    def _local(self, position: int, value: LocalBytes) -> list[Value]:
        signature = self._signature
        dtype, space = signature.parameters[position].dtype, signature.spaces[position]
        if space == "accessor" and dtype is not None:
            count = _WORD(value.size // dtype.itemsize)
            return [value, count, count, _WORD(0)]
        if value.size < (least := signature.fixed_bytes.get(position, 0)):
            raise LaunchError(
                f"{signature.function.name}: {signature.parameters[position].name} is declared with "
                f"{least} bytes of local memory, but gets {value.size}. Give wb.local() the declared count."
            )
        return [value]

    def seconds(self, event: Any) -> float:
        if type(event) is cl.Event:
            return self.native.seconds(event)
        try:
            bridge.finish(event)
        except bridge.SyclError as error:
            raise Fatal(f"SYCL reported an asynchronous error: {error}") from None
        return float(event.profiling_info_end - event.profiling_info_start) * 1e-9

    def unprinted_calls(self) -> int:
        return 0


def _raw(value: Value) -> Any:
    if isinstance(value, bytes):
        return dpctl.RawKernelArg(value)
    if isinstance(value, LocalBytes):
        return dpctl.WorkGroupMemory(value.size)
    # The queue shares the engine's context, so a buffer is passed as its handle.
    return dpctl.RawKernelArg(_WORD(0 if value is None else value.handle.int_ptr))  # type: ignore[union-attr]
