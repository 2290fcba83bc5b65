"""Running one part of a range. This runs in a device's worker."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...runtime.guards import GUARD
from ...runtime.messages import Range

if TYPE_CHECKING:
    from ...runtime.loaded import Loaded

# For each sliced array, by its index among the job's buffers: its first byte, and the one after its last.
Spans = Mapping[int, tuple[int, int]]


def _move(loaded: "Loaded", spans: Spans, *, back: bool) -> None:
    for index, (first, end) in spans.items():
        operand: Any = loaded.operands[index]
        if operand.transfers and first < end and (operand.writable or not back):
            move = operand.block.read if back else operand.block.write
            move(GUARD + first, operand.block.host[GUARD + first : GUARD + end])


def _move_the_rest(loaded: "Loaded", spans: Spans, *, back: bool) -> None:
    """The arrays that are not sliced, and the guards of those that are."""
    for index, operand in enumerate(loaded.operands):
        if index in spans:
            for guard in (-GUARD, getattr(operand, "size")):  # noqa: B009 - only buffers are sliced
                _move(loaded, {index: (guard, guard + GUARD)}, back=back)
        elif not back:
            operand.upload()
        elif operand.writable:
            operand.download()
    loaded.finish()


def run_part(
    loaded: "Loaded", ranges: tuple[Range, Range] | None, spans: Spans, first: bool, last: bool
) -> tuple[float, float]:
    """Returns the kernel's time on the device, and that time with the transfers of the part's slices."""
    if first and loaded.transfers:
        _move_the_rest(loaded, spans, back=False)
    seconds = moving = 0.0
    if ranges is not None:
        ((kernel, (arguments, _, local_size, _)),) = loaded.steps
        moving = loaded.timed(lambda: _move(loaded, spans, back=False))
        seconds = kernel.seconds(kernel.enqueue(arguments, ranges[0], local_size, ranges[1]))  # type: ignore[arg-type]
        moving += loaded.timed(lambda: _move(loaded, spans, back=True))
    if last:
        if loaded.transfers:
            _move_the_rest(loaded, spans, back=True)
        loaded.check_guards()
    return seconds, seconds + moving
