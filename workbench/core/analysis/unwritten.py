"""Which elements of an output a kernel leaves alone, found by a second run on scrambled contents."""

import numpy as np

from ..errors import KernelFault
from ..kernels.job import Job, on_copies
from ..kernels.launch import Runnable, Sequence
from ..kernels.operands import HostOperand
from ..runtime.device_array import DeviceArray
from ..runtime.segments import Array
from .compare import Mask, wrong_elements

# Scrambled values repeat after this many, a prime that no row or tile is likely to match.
_PERIOD = 16_381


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


class SecondRun:
    """Looks again at the outputs of a job that has run on copies."""

    def __init__(self, launch: Runnable, job: Job, timeout: float | None) -> None:
        self._launch, self._job, self._timeout = launch, job, timeout
        self.after, self._operands = job.outputs(), job.written()

    def before(self, name: str) -> Array:
        operand = self._operands[name]
        return operand.array if isinstance(operand, HostOperand) else operand.home.get()

    def never_written(self, name: str) -> Mask | None:
        """`left_alone` for one output."""
        before, after = self.before(name), self.after[name]
        scrambled = scrambled_like(before)
        try:
            with on_copies(self._starting_from(name, scrambled)) as job:
                job.execute(self._timeout)
                result = job.written()[name].values()
        except KernelFault:
            return None
        untouched = left_alone(scrambled, result, after)
        return untouched if untouched is not None and same_bits(before, after)[untouched].all() else None

    def _starting_from(self, name: str, contents: Array) -> Runnable:
        """The launch, with `contents` wherever it has this output."""
        parts = {part: part for part in self._launch.launches}
        target = self._operands[name]
        places = {
            (part, p.name) for part, uses in self._job.uses() for p, operand in uses if operand is target
        }
        for part, parameter in places:
            # Each launch may see the same memory in another shape and type.
            like = part.arguments[parameter]
            is_array = isinstance(like, np.ndarray | DeviceArray)
            view = contents.reshape(-1).view(like.dtype).reshape(like.shape) if is_array else contents
            parts[part] = parts[part].replace(**{f"{parameter}_": view})
        return Sequence(tuple(parts[part] for part in self._launch.launches), self._launch.repeat)
