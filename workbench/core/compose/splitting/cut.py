"""How a range is cut into parts of whole work-groups, and which bytes of a sliced array go with a part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from ...kernels import geometry
from ...kernels.launch import Launch
from ...kernels.signature import Signature
from ...runtime.messages import Range
from ...runtime.segments import Array

# Work-groups of this size suit GPUs and CPUs alike, and those of under `_FEWEST_ITEMS` suit neither.
_USUAL_ITEMS, _FEWEST_ITEMS = 256, 16
# A chosen local size leaves at least this many steps, so that shares can follow rates closely.
_FINE_STEPS = 128


@dataclass(frozen=True)
class Cut:
    """The range is cut along `axis`, between steps of `step` work-items."""

    global_size: Range
    local_size: Range | None
    offset: Range
    axis: int
    step: int

    @property
    def steps(self) -> int:
        return -(-self.global_size[self.axis] // self.step)

    @property
    def groups_per_step(self) -> float:
        items = math.prod(self.global_size) / self.steps
        return items / (math.prod(self.local_size) if self.local_size else _USUAL_ITEMS)

    def items(self, part: range) -> tuple[int, int]:
        """The first work-item of some steps along the axis, and the one after their last."""
        return part.start * self.step, min(part.stop * self.step, self.global_size[self.axis])

    def ranges(self, part: range) -> tuple[Range, Range]:
        """The global size and offset that run some steps."""
        (first, end), size, offset = self.items(part), list(self.global_size), list(self.offset)
        size[self.axis] = end - first
        offset[self.axis] += first
        return tuple(size), tuple(offset)

    def pitch(self, array: Array) -> Fraction:
        """How many bytes of a sliced array go with each work-item along the axis."""
        length, rows = self.global_size[self.axis], max(len(array) if array.ndim else 1, 1)
        row = Fraction(array.nbytes, rows)
        # The range may be rounded up to whole work-groups, of one row or one element for each work-item.
        if self.offset[self.axis] or 0 <= length - rows < self.step:
            return row
        if 0 <= length - array.size < self.step:
            return Fraction(array.itemsize)
        return Fraction(array.nbytes, length) if array.size * self.step % length == 0 else row

    def span(self, array: Array, part: range) -> tuple[int, int]:
        """The bytes of a sliced array that go with some steps."""
        pitch, origin = self.pitch(array), self.offset[self.axis]
        first, end = (min(math.floor((origin + item) * pitch), array.nbytes) for item in self.items(part))
        return first, array.nbytes if part.stop == self.steps else end


def _local_size(launch: Launch, signatures: Sequence[Signature], axis: int, needed: bool) -> Range | None:
    """One for all devices and parts. Drivers would each choose their own, and PoCL compiles for each."""
    size = launch.global_size
    if launch.local_size is not None or signatures[0].info.required_local_size:
        return signatures[0].local_size(size, launch.local_size, launch.global_offset)
    limit = min(_USUAL_ITEMS, *(signature.info.max_local_size for signature in signatures))
    each = [geometry.item_limits(signature.device, signature.lang, len(size)) for signature in signatures]
    fast = -1 if signatures[0].lang == "sycl" else 0

    def merit(local: Range) -> tuple[int, ...]:
        items, steps = math.prod(local), size[axis] // local[axis]
        return min(items, _FEWEST_ITEMS * 4), min(steps, _FINE_STEPS), items, local[fast]

    best = max(geometry.local_sizes(size, limit, tuple(map(min, zip(*each, strict=True)))), key=merit)
    return best if needed or math.prod(best) >= _FEWEST_ITEMS else None


def candidates(launch: Launch, signatures: Sequence[Signature], *, sees_groups: bool) -> list[Cut]:
    """A cut along each axis, best first: the slowest axis, unless it has too few work-groups."""
    size = launch.global_size
    cuts = []
    for axis in sorted(range(len(size)), reverse=signatures[0].lang == "opencl"):
        local = _local_size(launch, signatures, axis, sees_groups)
        step = local[axis] if local else _USUAL_ITEMS if len(size) == 1 else 1
        cuts.append(Cut(size, local, launch.global_offset or (0,) * len(size), axis, step))
    return sorted(cuts, key=lambda cut: -min(cut.steps, _FINE_STEPS // 4))
