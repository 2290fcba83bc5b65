"""A job in the worker: its kernels, with their arguments bound to memory."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .backend import DeviceKernel, Operand
from .messages import BufferSpec, Overrun, Step
from .opencl.context import Context
from .opencl.images import ImageOperand
from .opencl.kernel import OpenCLKernel
from .opencl.memory import Block

# Enough queued launches to keep a GPU fed, and few enough to keep their events small.
MOST_QUEUED = 128


class Loaded:
    """`upload`, `download` and `restore` only queue their work; `execute` and `finish` wait for it."""

    def __init__(
        self,
        context: Context,
        blocks: Mapping[int, Block],
        programs: Mapping[str, Mapping[str, DeviceKernel]],
        buffers: list[BufferSpec],
        steps: list[Step],
    ) -> None:
        self.context = context
        self.finish = context.finish
        self.operands: list[Operand] = [
            blocks[block].operand(size, writable)
            if image is None
            else ImageOperand(blocks[block], size, writable, image)
            for block, size, writable, image in buffers
        ]
        # A launch that comes again in a loop is the very same step.
        bound = {
            place: (
                programs[key][name],
                ([self.operands[a] if type(a) is int else a for a in arguments], *ranges),
            )
            for place, (key, name, arguments, *ranges) in {id(step): step for step in steps}.items()
        }
        self.steps = [bound[id(step)] for step in steps]
        self._work_items = math.prod(steps[0][3]) if steps else 0
        self.transfers = any(operand.transfers for operand in self.operands)
        # Of a device array, only the guards are fetched.
        self.moves_arrays = any(
            operand.transfers and blocks[spec[0]].host is not None
            for operand, spec in zip(self.operands, buffers, strict=True)
        )
        self._written = [(index, operand) for index, operand in enumerate(self.operands) if operand.writable]
        self._restorers: list[Callable[[], None]] = []

    def upload(self) -> None:
        for operand in self.operands:
            operand.upload()

    def download(self) -> None:
        for _, operand in self._written:
            operand.download()

    def execute(self, repeat: int = 1, then: Callable[[], None] | None = None) -> list[float]:
        """Run the steps `repeat` times, and return each step's total time on the device.

        `then` queues more work behind the kernels, which saves a wait.
        """
        if (core := self.context.spare_core).applies:
            core.move_there(self._work_items)
        seconds = [0.0] * len(self.steps)
        queued: list[tuple[int, DeviceKernel, Any]] = []
        latest: dict[DeviceKernel, object] = {}
        for _ in range(repeat):
            for index, (kernel, arguments) in enumerate(self.steps):
                # Each language has a queue of its own, and nothing orders the two.
                if queued and type(kernel) is not type(queued[-1][1]):
                    _wait(queued, seconds)
                elif len(queued) == MOST_QUEUED:
                    # The newer half keeps the device busy meanwhile.
                    older, queued = queued[: MOST_QUEUED // 2], queued[MOST_QUEUED // 2 :]
                    _wait(older, seconds)
                # An OpenCL kernel keeps its arguments, and setting them is much of a small launch.
                if latest.get(kernel) is arguments and type(kernel) is OpenCLKernel:
                    arguments = ([], *arguments[1:])
                else:
                    latest[kernel] = arguments
                queued.append((index, kernel, kernel.enqueue(*arguments)))  # type: ignore[arg-type]
        if then is not None:
            then()
            self.finish()
        _wait(queued, seconds)
        core.last_seconds = sum(seconds)
        return seconds

    def timed(self, queue_work: Callable[[], None]) -> float:
        """The seconds that some queued work, such as `upload`, takes by itself."""
        self.finish()
        start = time.perf_counter()
        queue_work()
        self.finish()
        return time.perf_counter() - start

    def snapshot(self) -> None:
        """Remember, on the device, what the writable arrays hold now."""
        self._restorers = [operand.snapshot() for _, operand in self._written]
        self.finish()

    def restore(self) -> None:
        for restore in self._restorers:
            restore()

    def forget_snapshot(self) -> None:
        self._restorers = []

    def check_guards(self, seconds: Sequence[float] = ()) -> None:
        """Raise `Overrun` for changed guards, and mend them. It sees what `download` has fetched."""
        damages = {}
        for index, operand in self._written:
            if (damage := operand.inspect_guards()) is not None:
                damages[index] = damage
        if damages:
            raise Overrun(damages, seconds)

    def unprinted_calls(self) -> int:
        count = 0
        for kernel, _ in self.steps:
            count += kernel.unprinted_calls()
        return count


def _wait(queued: list[tuple[int, DeviceKernel, Any]], seconds: list[float]) -> None:
    # Last first: once it has ended, so have the others.
    while queued:
        index, kernel, event = queued.pop()
        seconds[index] += kernel.seconds(event)
