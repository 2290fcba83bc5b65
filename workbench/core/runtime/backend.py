"""What the engine needs of a language."""

from collections.abc import Sequence
from typing import Any, Protocol

from .messages import BuildRequest, BuildResult, LocalBytes, Range, Sampler
from .opencl.images import ImageOperand
from .opencl.memory import BufferOperand

Operand = BufferOperand | ImageOperand
Value = bytes | LocalBytes | Sampler | Operand | None


class DeviceKernel(Protocol):
    """A built kernel. An event is whatever `enqueue` returns."""

    def enqueue(
        self, values: Sequence[Value], global_size: Range, local_size: Range | None, offset: Range | None
    ) -> Any: ...

    def seconds(self, event: Any) -> float:
        """Wait for the event, and return how long it ran on the device."""
        ...

    def unprinted_calls(self) -> int:
        """The printf calls that were counted but not printed since this was last asked."""
        ...


class Backend(Protocol):
    def build(self, request: BuildRequest) -> tuple[BuildResult, dict[str, DeviceKernel]]: ...
