"""Launching one built OpenCL kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl

from ...errors import LaunchError
from ..backend import Value
from ..messages import LocalBytes, Range, Refused, Sampler
from .context import Context, code_name
from .images import make_sampler

_START, _END = cl.profiling_info.START, cl.profiling_info.END
_CODES = cl.status_code
# NVIDIA answers OUT_OF_RESOURCES when a work-group needs more registers than a compute unit has.
_TOO_LARGE = (_CODES.INVALID_WORK_GROUP_SIZE, _CODES.INVALID_WORK_ITEM_SIZE, _CODES.OUT_OF_RESOURCES)
_BAD_LAUNCH = (
    _CODES.INVALID_ARG_SIZE,
    _CODES.INVALID_ARG_VALUE,
    _CODES.INVALID_GLOBAL_OFFSET,
    _CODES.INVALID_GLOBAL_WORK_SIZE,
    _CODES.INVALID_KERNEL_ARGS,
    _CODES.INVALID_VALUE,
    _CODES.MEM_OBJECT_ALLOCATION_FAILURE,
)


class OpenCLKernel:
    """`unprinted_calls` is `int`, which gives 0, unless the program counts its printf calls."""

    def __init__(self, context: Context, handle: cl.Kernel, unprinted_calls: Callable[[], int] = int) -> None:
        self.context, self.handle = context, handle
        self._unprinted_calls = unprinted_calls
        self._samplers: dict[Sampler, cl.Sampler] = {}

    def enqueue(
        self, values: Sequence[Value], global_size: Range, local_size: Range | None, offset: Range | None
    ) -> cl.Event:
        handle: Any = self.handle
        try:
            for index, value in enumerate(values):
                if isinstance(value, bytes):
                    handle._set_arg_buf(index, value)
                elif isinstance(value, tuple):
                    handle.set_arg(index, self._special(value))
                else:
                    handle.set_arg(index, value and value.handle)
            return cl.enqueue_nd_range_kernel(self.context.queue, handle, global_size, local_size, offset)
        except cl.Error as error:
            if error.code not in _TOO_LARGE + _BAD_LAUNCH:
                raise
            # This raises in turn if the real cause is a fault in an earlier kernel.
            self.context.finish()
            if error.code in _TOO_LARGE:
                raise Refused(handle.function_name, code_name(error)) from None
            raise LaunchError(
                f"{handle.function_name}: the driver refused the launch with {code_name(error)} in {error.routine}."
            ) from None

    def _special(self, value: LocalBytes | Sampler) -> cl.LocalMemory | cl.Sampler:
        if isinstance(value, LocalBytes):
            return cl.LocalMemory(value.size)
        if value not in self._samplers:
            self._samplers[value] = make_sampler(self.context, value)
        return self._samplers[value]

    def seconds(self, event: Any) -> float:
        event.wait()
        nanoseconds: int = event.get_profiling_info(_END) - event.get_profiling_info(_START)
        return nanoseconds * 1e-9

    def unprinted_calls(self) -> int:
        return self._unprinted_calls()
