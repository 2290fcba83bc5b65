"""The space that `tune` searches when it is given only a launch."""

import math
from collections.abc import Callable
from typing import Any

from ...kernels import geometry
from ...kernels.launch import Launch, Runnable, Sequence
from ...runtime.messages import Range
from .space import Position

# A range with many divisors has thousands of local sizes. Powers of two are kept first, and among
# equals those nearest to a usual number of work-items.
MOST_SIZES, USUAL_ITEMS = 128, 256


def _oddness(size: Range) -> tuple[int, float]:
    return sum(n.bit_count() > 1 for n in size), abs(math.log(math.prod(size) / USUAL_ITEMS))


def _choices(launch: Launch) -> list[Range | None]:
    signature, device = launch.signature, launch.queue.device
    info, bound, dimensions = signature.info, launch.local_size, len(launch.global_size)
    signature.local_size(launch.global_size, bound, launch.global_offset)
    if info.required_local_size or 0 in launch.global_size:
        return [bound]
    limit = device.properties.number("CL_DEVICE_MAX_WORK_GROUP_SIZE")
    each = geometry.item_limits(device, signature.lang, dimensions)
    # A work-group too large for its local memory writes past it, and may still give the right answer.
    if bound and signature.uses_local_memory:
        each = tuple(map(min, each, bound))
    sizes = geometry.local_sizes(launch.global_size, limit, each)
    kept = sorted(sizes, key=_oddness)[:MOST_SIZES]
    return [*[None] * (bound is None), *sorted({*kept, *filter(None, [bound])})]


def _plain(size: Range | None) -> Range | int | None:
    return size[0] if size and len(size) == 1 else size


def local_size_space(launch: Runnable) -> tuple[Callable[..., Runnable], dict[str, list[Any]], Position]:
    """A `make_launch`, its space, and the point that is the launch as bound.

    In a sequence, launches of one kernel and range share a parameter.
    """
    kinds: dict[object, str] = {}
    names: dict[Launch, str] = {}
    space: dict[str, list[Any]] = {}
    for part in dict.fromkeys(launch.launches):
        kind = (part.kernel.program.key, part.name, part.global_size, part.local_size)
        if kind not in kinds:
            kinds[kind] = part.name if part.name not in space else f"{part.name} #{len(space) + 1}"
            space[kinds[kind]] = [_plain(size) for size in _choices(part)]
        names[part] = kinds[kind]
    if len(space) == 1:
        space, names = {"local_size": space.popitem()[1]}, dict.fromkeys(names, "local_size")

    def make_launch(**point: Any) -> Runnable:
        parts = {part: part.replace(local_size=point[name]) for part, name in names.items()}
        if isinstance(launch, Launch):
            return parts[launch]
        return Sequence(tuple(parts[part] for part in launch.launches), launch.repeat)

    bound = {name: _plain(part.local_size) for part, name in names.items()}
    return make_launch, space, tuple(sizes.index(bound[name]) for name, sizes in space.items())
