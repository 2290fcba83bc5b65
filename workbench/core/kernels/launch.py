"""Launches: a kernel with all that it needs to run, and sequences of them."""

import contextlib
import copy
import functools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import KernelFault, LaunchError, WorkbenchError
from ..runtime import queues
from ..runtime.queues import Queue
from ..units import format_range, plural
from . import job
from .geometry import Sizes, as_range
from .run import Run
from .signature import Signature

if TYPE_CHECKING:
    from .kernel import Kernel

# Values that could change after `bind`, though they may turn out not to be arrays.
_MUTABLE = frozenset((list, dict, np.void))


def _fixed(value: Any) -> Any:
    return copy.deepcopy(value) if type(value) in _MUTABLE else value


def show_output(text: str) -> None:
    if text:
        print(text.removesuffix("\n"))


class Runnable:
    """What `Launch` and `Sequence` share: `launches` run in order on `queue`, `repeat` times over."""

    __slots__ = ("__weakref__",)
    name: str
    queue: Queue
    launches: "tuple[Launch, ...]"
    repeat: int

    def run(self, timeout: float | None = None) -> Run:
        """Run it and wait. After `timeout` seconds, or an interrupt, the kernel is stopped."""
        try:
            run = job.run(self, timeout)
        except KernelFault as fault:
            show_output(fault.output)
            raise
        if run.output:
            show_output(run.output)
        return run

    def submit(
        self, after: "Future[Any] | Iterable[Future[Any]]" = (), timeout: float | None = None
    ) -> "Future[Run]":
        """Queue it, to run once the futures in `after` have succeeded. Its arrays are its own until then.

        Launches on one queue run in order, and so do any that share memory which one of them writes.
        """
        return _submit()(self, after, timeout)

    def replace(self, /, **changes: Any) -> "Runnable":
        raise NotImplementedError


@functools.cache
def _submit() -> Callable[..., "Future[Run]"]:
    """The scheduler builds on this module, and a program that submits nothing never loads it."""
    from .scheduler import submit

    return submit


class Launch(Runnable):
    """Made by `Kernel.bind`."""

    __slots__ = (
        "_args",
        "_named",
        "_replaced",
        "global_offset",
        "global_size",
        "kernel",
        "local_size",
        "name",
        "queue",
    )
    repeat = 1

    def __init__(
        self,
        kernel: "Kernel",
        args: tuple[Any, ...],
        named: dict[str, Any],
        global_size: Sizes | None,
        local_size: Sizes | None,
        global_offset: Sizes | None,
        queue: Queue,
    ) -> None:
        self.kernel, self.name, self.queue = kernel, kernel.name, queue
        self._args = args if _MUTABLE.isdisjoint(map(type, args)) else tuple(map(_fixed, args))
        self._named = named and {name: _fixed(value) for name, value in named.items()}
        self._replaced: dict[str, Any] | None = None
        if global_size is None:
            if kernel.program.form != "host functions":
                raise LaunchError(
                    f"{kernel.name} needs a global size, as in {kernel.name}(..., global_size=x.size)."
                )
            global_size = 1
        self.global_size = as_range(global_size, "global_size")
        self.local_size = None if local_size is None else as_range(local_size, "local_size")
        self.global_offset = None if global_offset is None else as_range(global_offset, "global_offset")

    @property
    def launches(self) -> "tuple[Launch, ...]":  # type: ignore[override]
        return (self,)

    @property
    def signature(self) -> Signature:
        """The kernel as this launch's device compiles it."""
        return self.kernel.program.build(self.queue).signature(self.name)

    def values(self, signature: Signature) -> tuple[Any, ...]:
        """The arguments in the order of the parameters."""
        if not self._named and self._replaced is None and len(self._args) == len(signature.names):
            return self._args
        return signature.arrange(self._args, self._named, self._replaced or {})

    def same_range_as(self, other: "Launch") -> bool:
        """Whether both run the same kernel over the same sizes."""
        return (
            self.kernel is other.kernel
            and self.global_size == other.global_size
            and self.local_size == other.local_size
            and self.global_offset == other.global_offset
        )

    def given(self) -> tuple[Any, ...]:
        """Every argument, replaced ones too, in no set order. This needs no build."""
        if not self._named and self._replaced is None:
            return self._args
        return (*self._args, *self._named.values(), *(self._replaced or {}).values())

    def as_given(self) -> Iterator[tuple[int | str, Any]]:
        """`given`, each with its position or keyword."""
        yield from enumerate(self._args)
        yield from self._named.items()
        yield from (self._replaced or {}).items()

    def accesses(self) -> Iterator[tuple[Any, bool]]:
        """Each argument, and whether the kernel may write to it. This never builds either."""
        built = self.kernel.program.known_build
        if built is not None:
            with contextlib.suppress(WorkbenchError):
                signature = built.signature(self.name)
                return zip(
                    self.values(signature), (not p.const for p in signature.info.parameters), strict=True
                )
        return ((value, True) for value in self.given())

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments by parameter name."""
        signature = self.signature
        return dict(zip(signature.names, self.values(signature), strict=True))

    def replace(self, /, **changes: Any) -> "Launch":
        """A copy with other arguments (by name), sizes, `device` or `kernel`."""
        kernel = changes.pop("kernel", self.kernel)
        sizes = [
            changes.pop(name, getattr(self, name)) for name in ("global_size", "local_size", "global_offset")
        ]
        queue = queues.resolve(changes.pop("device", self.queue))
        launch = Launch(kernel, self._args, self._named, sizes[0], sizes[1], sizes[2], queue)
        launch._replaced = (self._replaced or {}) | {
            name: _fixed(value) for name, value in changes.items()
        } or None
        return launch

    def export(self, folder: str | os.PathLike[str]) -> Path:
        """Write the source, headers, options and sizes for another host program. Returns the folder."""
        from .export import export

        return export(self, Path(folder))

    def __repr__(self) -> str:
        local = f", local {format_range(self.local_size)}" if self.local_size else ""
        return f"<Launch {self.name}: global {format_range(self.global_size)}{local}, on {self.queue.device.name}>"


class Sequence(Runnable):
    """Made by `sequence`."""

    __slots__ = ("launches", "name", "queue", "repeat")

    def __init__(self, launches: tuple[Launch, ...], repeat: int) -> None:
        self.launches, self.repeat, self.queue = launches, repeat, launches[0].queue
        names = list(dict.fromkeys(launch.name for launch in launches))
        self.name = " → ".join(names if len(names) <= 4 else [*names[:3], "…"])

    def replace(self, /, **changes: Any) -> "Sequence":
        """A copy with another `repeat`, and the other changes made to every launch."""
        repeat = changes.pop("repeat", self.repeat)
        return sequence(*(launch.replace(**changes) for launch in self.launches), repeat=repeat)

    def __repr__(self) -> str:
        return f"<Sequence {self.name}: {len(self.launches)} × {self.repeat:,} launches, on {self.queue.device.name}>"


# A sequence within a sequence is written out.
MOST_STEPS = 100_000


def sequence(*launches: Runnable, repeat: int = 1) -> Sequence:
    """Several launches as one, looped in the worker with their data kept on the device."""
    if not launches or not all(isinstance(part, Runnable) for part in launches):
        got = ", ".join(type(part).__name__ for part in launches) or "nothing"
        raise LaunchError(f"A sequence takes launches, as from kernel.bind(...), but got {got}.")
    if not hasattr(repeat, "__index__") or operator.index(repeat) < 0:
        raise LaunchError(f"repeat must be a whole number, 0 or more, but is {repeat!r}.")
    if len({part.queue.worker for part in launches}) > 1:
        devices = ", ".join(dict.fromkeys(part.queue.device.id for part in launches))
        raise LaunchError(f"A sequence runs on one device, but its launches are bound to {devices}.")
    count = sum(len(part.launches) * part.repeat for part in launches)
    if not 0 < count <= MOST_STEPS:
        raise LaunchError(
            f"One pass of a sequence has 1 to {MOST_STEPS:,} launches, but this has {plural(count, 'step')}. "
            "Put the repeats on the outer sequence."
        )
    steps = tuple(launch for part in launches for launch in part.launches * part.repeat)
    return Sequence(steps, operator.index(repeat))
