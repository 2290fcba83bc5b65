"""Which kernels compute a graph: one, unless halos grow too wide or the outputs differ in size."""

from dataclasses import dataclass
from typing import NamedTuple

from .graph import Graph, Node, Pair, Place, needed

Store = tuple[Place, Node]

# A tile's source may be this much larger than the tile along an axis.
MOST_SCALE = 2
# A tile of a single row is long, so its halo can be too.
ROW_HALO_FACTOR = 16


class Halos(NamedTuple):
    """The widest halo of one tiled stencil, and of a chain of them in one kernel."""

    single: int
    chained: int


# Past a chained halo of 8, computing the halos again and again costs more than a trip through memory.
# The others are for when local memory is short, down to no tiles at all.
HALOS = (Halos(64, 8), Halos(64, 0), Halos(8, 0), Halos(-1, 0))


@dataclass(frozen=True)
class Pass:
    """One kernel. It reads the nodes of `loads` from memory, and computes the rest of `nodes`.

    The stencils in `untiled` read their neighbours straight from global memory.
    """

    grid: int
    stores: list[Store]
    nodes: list[Node]
    loads: dict[Node, Place]
    untiled: set[Node]

    def arguments(self, node: Node) -> tuple[Node, ...]:
        """The nodes whose values at this or other positions the kernel must have to compute `node`."""
        return () if node in self.loads or node in self.untiled else node.args

    @property
    def stencils(self) -> list[Node]:
        return [node for node in self.nodes if node.op == "stencil" and node not in self.loads]


def _cuts(graph: Graph, nodes: list[Node], halos: Halos) -> tuple[set[Node], set[Node]]:
    """The stencils whose source must be in global memory, and those of them that use no tile."""
    cut: set[Node] = set()
    untiled: set[Node] = set()
    # For each node and axis: the halo behind it, and how much larger its farthest source is.
    behind: dict[Node, list[Pair]] = {}
    for node in nodes:
        axes = [
            (
                max((behind[arg][axis][0] for arg in node.args), default=0),
                max((behind[arg][axis][1] for arg in node.args), default=1),
            )
            for axis in (0, 1)
        ]
        if node.op == "stencil":
            source, stencil = node.args[0], node.data
            own = [(max(halo), stride) for halo, stride in zip(stencil.halo, stencil.stride, strict=True)]
            room = ROW_HALO_FACTOR if graph.grids[node.grid][0] == 1 and not own[0][0] else 1
            only_samples = stencil.copies and stencil.stride != (1, 1) and source.op == "load"
            if only_samples or any(halo > halos.single * room or step > MOST_SCALE for halo, step in own):
                untiled.add(node)
                axes = own = [(0, 1), (0, 1)]
            pairs = list(zip(axes, own, strict=True))
            chained = [(halo + more * scale, scale * step) for (halo, scale), (more, step) in pairs]
            too_far = any(
                scale > MOST_SCALE or (before and more and halo > halos.chained * room)
                for ((before, _), (more, _)), (halo, scale) in zip(pairs, chained, strict=True)
            )
            if too_far or node in untiled:
                cut.add(node)
            axes = own if too_far else chained
        behind[node] = axes
    return cut, untiled


def plan(graph: Graph, outputs: list[Store], halos: Halos, *, fused: bool) -> list[Pass]:
    """The kernels in order. What one hands to another is in a `Place` named `scratch N`."""
    nodes = needed(node for _, node in outputs)
    cut, untiled = _cuts(graph, nodes, halos)
    handed_on = {node.args[0] for node in cut if node.args[0].op != "load"}
    wave: dict[Node, int] = {}
    for node in nodes:
        waits = node in cut and node.args[0] in handed_on
        wave[node] = max((wave[arg] for arg in node.args), default=0) + waits if fused else node.index
        if not fused and not node.is_leaf:
            handed_on.add(node)
    handed_on -= {node for _, node in outputs}
    groups: dict[tuple[int, int], list[Store]] = {}
    for place, node in outputs + [(Place(f"scratch {n.index}"), n) for n in nodes if n in handed_on]:
        groups.setdefault((wave[node], node.grid), []).append((place, node))
    in_memory = {node: node.data for node in nodes if node.op == "load"}
    passes = []
    for (_, grid), stores in sorted(groups.items(), key=lambda group: group[0]):
        used = needed((node for _, node in stores), in_memory.__contains__)
        loads = {node: in_memory[node] for node in used if node in in_memory}
        passes.append(Pass(grid, stores, used, loads, untiled.intersection(used).difference(loads)))
        in_memory = {node: place for place, node in stores} | in_memory
    return passes
