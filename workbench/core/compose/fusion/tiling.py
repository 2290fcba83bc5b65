"""A kernel's tiles in local memory: which values get one, their halos, and their size on a device."""

import math
from dataclasses import dataclass, field

from ...devices.model import Device
from .graph import Node, Pair
from .passes import Pass


@dataclass(eq=False)
class Stage:
    """One loop over a tile, between two barriers. It computes `nodes`, and keeps `tiles` for later stages.

    It covers `scale` times the work-group's own pixels, plus `halo` before and after, in y and in x.
    """

    depth: float
    scale: Pair
    halo: list[Pair] = field(default_factory=lambda: [(0, 0), (0, 0)])
    nodes: list[Node] = field(default_factory=list)
    tiles: list[Node] = field(default_factory=list)

    def margin(self, axis: int) -> int:
        """Its length along an axis, less `scale` times the work-group's."""
        return sum(self.halo[axis]) + 1 - self.scale[axis]

    def source_scale(self, node: Node) -> Pair:
        y, x = node.data.stride if node.op == "stencil" else (1, 1)
        return self.scale[0] * y, self.scale[1] * x


def stages(step: Pass) -> list[Stage]:
    """The stages in order; the last stores the results.

    A value gets a tile if a stencil reads it, or if several stages would otherwise each compute it.
    """
    depth: dict[Node, int] = {}
    for node in step.nodes:
        inputs = step.arguments(node)
        depth[node] = max((depth[arg] + (node.op == "stencil") for arg in inputs), default=0)
    last = Stage(math.inf, (1, 1))
    found: dict[tuple[int, Pair, int], Stage] = {}
    # node -> scale -> the stages that use it, with None for any stencil.
    users: dict[Node, dict[Pair, dict[Stage | None, None]]] = {node: {} for node in step.nodes}
    for _, node in step.stores:
        users[node][last.scale] = {last: None}
    for node in reversed(step.nodes):
        for scale, wanted in users[node].items():
            homes = [stage for stage in wanted if stage is not None]
            if None in wanted or (len(homes) > 1 and node.args and node not in step.loads):
                homes = [found.setdefault((depth[node], scale, node.grid), Stage(depth[node], scale))]
                homes[0].tiles.insert(0, node)
            for home in homes:
                home.nodes.insert(0, node)
                for arg in step.arguments(node):
                    users[arg].setdefault(home.source_scale(node), {})[
                        None if node.op == "stencil" else home
                    ] = None
    ordered = [*sorted(found.values(), key=lambda stage: stage.depth), last]
    _grow_halos(step, ordered)
    return ordered


def tile_owners(ordered: list[Stage]) -> dict[tuple[Node, Pair], Stage]:
    return {(node, stage.scale): stage for stage in ordered for node in stage.tiles}


def _grow_halos(step: Pass, ordered: list[Stage]) -> None:
    owners = tile_owners(ordered)
    for stage in reversed(ordered):
        for node in stage.nodes:
            stride, reach = (
                (node.data.stride, node.data.halo) if node.op == "stencil" else ((1, 1), ((0, 0),) * 2)
            )
            for arg in step.arguments(node):
                source = owners.get((arg, stage.source_scale(node)), stage)
                for axis in (0, 1):
                    before, after = (
                        max(
                            source.halo[axis][side], stage.halo[axis][side] * stride[axis] + reach[axis][side]
                        )
                        for side in (0, 1)
                    )
                    source.halo[axis] = before, after


@dataclass(frozen=True)
class Tile:
    """The pixels of one work-group of `group` work-items, each of which takes whole columns."""

    height: int
    width: int
    group: int


def is_pocl(device: Device) -> bool:
    return device.platform == "Portable Computing Language"


def _preferred(device: Device) -> Tile:
    if device.kind != "cpu":
        return Tile(16, 128, 128)
    # Intel's compiler makes vectors of neighbouring work-items, and PoCL's of a work-item's own loops.
    return Tile(16, 512, 1 if is_pocl(device) else 16)


# Widths are multiples of these, so that rows of floats start at a CPU's cache line or a GPU's sector.
_CPU_ALIGNMENT, _GPU_ALIGNMENT = 16, 8
_LEAST = Tile(4, 32, 1)


def _bytes(ordered: list[Stage], tile: Tile) -> int:
    return sum(
        (stage.scale[0] * tile.height + stage.margin(0))
        * (stage.scale[1] * tile.width + stage.margin(1))
        * (4 if node.dtype == "f2" else node.dtype.itemsize)
        + 128  # Room for the driver to align it.
        for stage in ordered
        for node in stage.tiles
    )


def fitting(ordered: list[Stage], device: Device, *, single_row: bool) -> Tile | None:
    """The best tile within the device's limits, or None if even the smallest takes too much local memory."""
    best = _preferred(device)
    margin = max(-(-stage.margin(1) // stage.scale[1]) for stage in ordered)
    height, columns = (1, 2048) if single_row else (best.height, best.width)
    most_items = device.properties.number("CL_DEVICE_MAX_WORK_GROUP_SIZE", best.group)
    alignment = _CPU_ALIGNMENT if device.kind == "cpu" else _GPU_ALIGNMENT
    while columns < 2 * margin:
        columns *= 2
    while True:
        # The widest stage, halo included, takes a whole number of turns of the work-group.
        width = (columns - margin) // alignment * alignment
        tile = Tile(height, width, min(best.group, columns, most_items))
        if _bytes(ordered, tile) <= device.memory("local"):
            return tile
        if columns // 2 >= max(2 * margin, _LEAST.width) and (
            columns > 4 * height or height <= _LEAST.height
        ):
            columns //= 2
        elif height > _LEAST.height:
            height //= 2
        else:
            return None
