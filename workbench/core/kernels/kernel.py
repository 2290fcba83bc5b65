"""Kernels: a program's entry points."""

from typing import TYPE_CHECKING, Any

from ..runtime import queues
from ..runtime.messages import Parameter
from .geometry import Sizes
from .launch import Launch
from .run import Run

if TYPE_CHECKING:
    from .program import Program


class Kernel:
    """Call it to run it, or `bind` it to get a `Launch`. A `%%clkernel` cell that runs it sets `launch`."""

    def __init__(self, program: "Program", name: str) -> None:
        self.program, self.name = program, name
        self.launch: Launch | None = None

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.program.signature(self.name).info.parameters

    def define(self, /, **macros: object) -> "Kernel":
        """A variant with these macros too, built on first use."""
        return Kernel(self.program.define(**macros), self.name)

    def bind(
        self,
        /,
        *args: Any,
        global_size: Sizes | None = None,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        device: queues.Target | None = None,
        **named: Any,
    ) -> Launch:
        """Fix the scalars, sizes and queue. Arrays are held by reference, and all is checked at first use.

        Add an underscore to a parameter's name where it clashes, as in `in_` or `device_`.
        """
        queue = queues.resolve(self.program.queue if device is None else device)
        return Launch(self, args, named, global_size, local_size, global_offset, queue)

    def __call__(
        self,
        /,
        *args: Any,
        global_size: Sizes | None = None,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        device: queues.Target | None = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Run:
        """`bind(...).run(timeout)`"""
        queue = queues.resolve(self.program.queue if device is None else device)
        return Launch(self, args, named, global_size, local_size, global_offset, queue).run(timeout)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and other.program is self.program and other.name == self.name

    def __hash__(self) -> int:
        return hash((id(self.program), self.name))

    def __repr__(self) -> str:
        macros = "".join(f" {name}={value}" for name, value in self.program.defines.items())
        return f"<Kernel {self.name} ({self.program.lang}){macros}>"
