"""Launching one built OpenCL kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from ...errors import LaunchError
from ..backend import Value
from ..compiler_log import as_written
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


def kernels_of(program: _cl._Program) -> dict[str, cl.Kernel]:
    """A built program's kernels, by their names in the source."""
    try:
        # NVIDIA's driver crashes when asked for the names of no kernels.
        count = program.get_info(cl.program_info.NUM_KERNELS)
        names = str(program.get_info(cl.program_info.KERNEL_NAMES)).split(";") if count else []
    except cl.Error as error:
        # This is how Intel's CPU runtime answers for a program that built and has no kernel.
        if error.code != _CODES.INVALID_PROGRAM_EXECUTABLE:
            raise
        names = []
    return {as_written(name): cl.Kernel(program, name) for name in names if name}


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
            name = as_written(handle.function_name)
            if error.code in _TOO_LARGE:
                raise Refused(name, code_name(error)) from None
            raise LaunchError(
                f"{name}: the driver refused the launch with {code_name(error)} in {error.routine}."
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
