"""The user's own memory as a block of the engine. It has no guards, and is never copied."""

import numpy as np
import pyopencl as cl

from ..mapping import Pages
from ..opencl.context import Context
from ..opencl.memory import Block, BufferOperand
from .memory import Memory


class LentBlock(Block):
    def __init__(self, context: Context, key: int, memory: Memory) -> None:
        super().__init__(context, key, None)
        self._memory = memory

    def window(self, size: int) -> cl.Buffer:
        """What a kernel gets: a buffer, or on a GPU perhaps a pointer, which pyopencl takes in the same places."""
        memory = self._memory
        if memory.address is None:
            return memory.buffer()  # type: ignore[no-any-return]
        view = np.asarray(Pages(memory.address, size, memory))
        if not self.context.in_place:
            return cl.SVM(view)  # type: ignore[return-value]
        return cl.Buffer(self.context.cl_context, cl.mem_flags.USE_HOST_PTR, hostbuf=view)

    def operand(self, size: int, writable: bool) -> BufferOperand:
        return _LentOperand(self, size, writable)


class _LentOperand(BufferOperand):
    def __init__(self, block: LentBlock, size: int, writable: bool) -> None:
        self.block, self.size, self.writable = block, size, writable
        self.handle, self.transfers = block.window(size), False

    @property
    def address(self) -> None:
        return None

    def download(self) -> None:
        pass

    def inspect_guards(self) -> None:
        return None
