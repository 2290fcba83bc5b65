"""Which elements of an output a kernel leaves alone, found by a second run on scrambled contents."""

import contextlib
import math
import re
from collections.abc import Iterable

import numpy as np

from ..errors import KernelFault
from ..kernels.job import Job, on_copies
from ..kernels.launch import Launch, Runnable, Sequence
from ..kernels.operands import HostOperand
from ..kernels.program import Program
from ..runtime.device_array import DeviceArray
from ..runtime.lending import borrowed
from ..runtime.segments import Array
from .compare import Mask, wrong_elements

# Scrambled values repeat after this many, a prime that no row or tile is likely to match.
_PERIOD = 16_381
# Room for a driver that compiles at the first launch.
_SPARE_SECONDS = 3.0


def scrambled_like(array: Array) -> Array:
    """Values of both signs that a kernel is unlikely to write, in random order."""
    random, count = np.random.default_rng(0), min(array.size, _PERIOD)
    if array.dtype.kind in "fc":
        values = (random.uniform(101, 127, count) * random.choice([-1, 1], count)).astype(array.dtype)
        raw = values.view(np.uint8)
    else:
        raw = random.integers(
            2 if array.dtype.kind == "b" else 256, size=count * array.itemsize, dtype=np.uint8
        )
    return np.resize(raw, array.nbytes).view(array.dtype).reshape(array.shape)


def same_bits(a: Array, b: Array) -> Mask:
    """Element by element, in the shape of `a`."""
    shape = a.shape
    a, b = (np.ascontiguousarray(array, array.dtype.newbyteorder("=")) for array in (a, b))
    kind = f"u{a.itemsize}" if a.itemsize in (1, 2, 4, 8) else f"V{a.itemsize}"
    same: Mask = a.view(kind).reshape(shape) == b.view(kind).reshape(shape)
    return same


def not_fresh(array: Array) -> Mask:
    """The elements other than zero. A zero may be an array's fresh contents, which sparse outputs rely on."""
    return ~same_bits(array, np.zeros_like(array))


def left_alone(
    scrambled: Array, result: Array, after: Array, rtol: float | None = None, atol: float | None = None
) -> Mask | None:
    """The elements that a run on `scrambled` contents kept, where the usual run gives `after`.

    None if others differ from `after`: the kernel reads the array, which is then an input.
    """
    rewritten = ~wrong_elements(result, after, rtol, atol)
    untouched = same_bits(result, scrambled) & ~rewritten
    return untouched if (rewritten | untouched).all() else None


def only_stored_to(code: str, name: str) -> bool:
    """Whether the code plainly does nothing with a pointer but declare it and assign to its elements."""
    declared = rf"\w\s*\*\s*(?:_*restrict_*\s+)?{name}(?=\s*[,)])"
    stored = rf"\b{name}(?=\s*\[(?:[^][]|\[[^][]*\])*\]\s*=[^=])"
    return "##" not in code and not re.search(rf"\b{name}\b", re.sub(f"{declared}|{stored}", "", code))


class SecondRun:
    """Runs a job that works on copies, and can look again at its outputs, which are `after`."""

    def __init__(self, launch: Runnable, job: Job, timeout: float | None) -> None:
        self._launch, self._job, self._timeout = launch, job, timeout
        self._seconds = sum(job.execute(timeout)[0])
        self.after, self._operands = job.outputs(), job.written()
        self._before: dict[str, Array] = {}

    def before(self, name: str) -> Array:
        """What an output held before the run. A device array is fetched once, when first asked for."""
        if name not in self._before:
            operand = self._operands[name]
            self._before[name] = operand.array if isinstance(operand, HostOperand) else operand.home.get()
        return self._before[name]

    def never_written(self, name: str) -> Mask | None:
        """`left_alone` for one output."""
        before, after, target = self.before(name), self.after[name], self._operands[name]
        places = {(part, p.name) for part, uses in self._job.uses() for p, used in uses if used is target}
        parameters = {(part.kernel.program, parameter) for part, parameter in places}
        scrambled = scrambled_like(before)
        launch, timeout, worker = self._starting_from(places, scrambled), self._timeout, self._job.worker
        with contextlib.ExitStack() as stack:
            # A kernel that reads scrambled values may crash or never end, and that must cost the user nothing.
            if not all(only_stored_to(_code(program), parameter) for program, parameter in parameters):
                timeout = min(timeout or math.inf, _SPARE_SECONDS + 10 * self._seconds)
                if worker.device_array_bytes or worker.pid is None:
                    launch = launch.replace(device=stack.enter_context(borrowed(worker.device)))
            try:
                with on_copies(launch) as job:
                    job.execute(timeout)
                    result = job.written()[name].values()
            except KernelFault:
                return None
        untouched = left_alone(scrambled, result, after)
        return untouched if untouched is not None and same_bits(before, after)[untouched].all() else None

    def _starting_from(self, places: Iterable[tuple[Launch, str]], contents: Array) -> Sequence:
        """The launch, with `contents` for these parameters of its parts."""
        parts = {part: part for part in self._launch.launches}
        for part, parameter in places:
            # Each launch may see the same memory in another shape and type.
            like = part.arguments[parameter]
            is_array = isinstance(like, np.ndarray | DeviceArray)
            view = contents.reshape(-1).view(like.dtype).reshape(like.shape) if is_array else contents
            parts[part] = parts[part].replace(**{f"{parameter}_": view})
        return Sequence(tuple(parts[part] for part in self._launch.launches), self._launch.repeat)


def _code(program: Program) -> str:
    return " ".join([program.request.source.all_code(), *program.defines.values()])
