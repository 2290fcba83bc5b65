"""A graph's source for one device, with what is needed to launch it at any size."""

import textwrap
from dataclasses import dataclass
from typing import Any

from ...devices.model import Device
from ...runtime.messages import Range
from . import passes, stencils, tiling
from .dialects import Dialect
from .expressions import Expressions
from .graph import DType, Graph, Node, Untraceable
from .names import Names
from .operations import JUMPS
from .passes import Pass, Store
from .tiling import Stage, Tile
from .writer import Writer, indented, size_names

# Work-items in a work-group that has no tiles.
_CPU_GROUP, _GPU_GROUP = 1024, 256
_LINE = 110


@dataclass(frozen=True)
class Entry:
    """One kernel. Its parameters are `arrays`, `scalars`, then the height and width of each of `grids`.

    A work-group of `tile.group` work-items covers `tile`; if `flat`, the image counts as one row.
    """

    name: str
    parameters: tuple[str, ...]
    arrays: tuple[str, ...]
    scalars: tuple[int, ...]
    grids: tuple[int, ...]
    grid: int
    tile: Tile
    flat: bool

    def numbers(self, graph: Graph) -> list[Any]:
        scalars = [graph.scalars[index][1] for index in self.scalars]
        return scalars + [length for grid in self.grids for length in graph.grids[grid]]

    def ranges(self, graph: Graph, dialect: Dialect) -> tuple[Range, Range]:
        """The global and local size."""
        (height, width), tile = graph.grids[self.grid], self.tile
        if self.flat:
            return (-(-height * width // tile.width) * tile.group,), (tile.group,)
        sizes = (-(-height // tile.height), -(-width // tile.width) * tile.group)
        return dialect.range(sizes), dialect.range((1, tile.group))


@dataclass(frozen=True)
class Generated:
    """`scratch` has the grid and type of each array that one kernel hands to another."""

    dialect: Dialect
    source: str
    options: str
    entries: tuple[Entry, ...]
    scratch: dict[str, tuple[int, DType]]


def _tiled(
    graph: Graph, outputs: list[Store], device: Device, fused: bool, tiles: bool
) -> list[tuple[Pass, list[Stage], Tile | None]]:
    for halos in passes.HALOS if tiles else passes.HALOS[-1:]:
        planned: list[tuple[Pass, list[Stage], Tile | None]] = []
        for step in passes.plan(graph, outputs, halos, fused=fused):
            stages, tile = tiling.stages(step), None
            if len(stages) > 1:
                tile = tiling.fitting(stages, device, single_row=graph.grids[step.grid][0] == 1)
                if tile is None:
                    break
            planned.append((step, stages, tile))
        else:
            break
    return planned


def _jumps(node: Node, device: Device) -> bool:
    """Whether a last bit of a float can change the node's value by more than a last bit."""
    if node.op == "stencil":
        return node.dtype.kind != "f" and stencils.accumulator(node, fp64=device.fp64)[0].kind == "f"
    to_integer = node.op == "cast" and node.dtype.kind != "f"
    return (to_integer or node.op in JUMPS) and any(
        dtype.kind == "f" for dtype in (*node.data, node.args[0].dtype)
    )


def _kernel(name: str, writer: Writer) -> tuple[Entry, str]:
    step, dialect, graph = writer.step, writer.dialect, writer.graph
    written = {place.array: (place, node) for place, node in step.stores}
    read = {place.array: (place, node) for node, place in step.loads.items() if place.array not in written}
    # Without stencils, an output may be one of the inputs.
    restrict = "" if writer.flat else dialect.restrict
    declared = {}
    for array, (place, node) in (read | written).items():
        pointee = "const " * (array in read) + dialect.stored_type(node.dtype)
        declared[writer.array(place)] = dialect.pointer.format(f"{pointee} *{restrict}")
    scalars = sorted({node.data for node in step.nodes if node.op == "scalar" and node not in step.loads})
    notes = []
    for index in scalars:
        text, value = graph.scalars[index]
        declared[writer.scalar(index)] = f"{'int' if value.dtype == bool else dialect.type(value.dtype)} "
        notes += [] if text.isidentifier() else [f"// {writer.scalar(index)} is {text}"]
    grids = sorted({node.grid for node in step.nodes})
    declared |= {size: "int " for grid in grids for size in size_names(grid)}
    # Lines break between parameters only.
    parameters = ", ".join(f"{kind}{name}".replace(" ", "\0") for name, kind in declared.items())
    head = dialect.head.format(name=name, parameters=parameters, dimensions=1 if writer.flat else 2) + "\0{"
    head = textwrap.fill(head, _LINE, subsequent_indent=" " * 8, break_long_words=False).replace("\0", " ")
    group = _CPU_GROUP if writer.device.kind == "cpu" else _GPU_GROUP
    group = min(group, writer.device.properties.number("CL_DEVICE_MAX_WORK_GROUP_SIZE", group))
    tile = writer.tile or Tile(1, group, group)
    entry = Entry(name, (*declared,), (*read, *written), (*scalars,), (*grids,), step.grid, tile, writer.flat)
    return entry, "\n".join([*notes, head, *indented(writer.lines()), "}"])


def generate(
    name: str,
    graph: Graph,
    outputs: list[Store],
    device: Device,
    dialect: Dialect,
    *,
    fused: bool,
    tiles: bool,
) -> Generated:
    planned = _tiled(graph, outputs, device, fused, tiles)
    nodes = [node for step, _, _ in planned for node in step.nodes]
    if not device.fp64 and any(node.dtype == "f8" for node in nodes):
        raise Untraceable(
            f"it computes in float64, which {device.name} lacks. Convert arrays and NumPy's constants with "
            ".astype(np.float32), also integers before they meet a float."
        )
    names, write = Names(graph), Expressions(dialect, slow_hypot=tiling.is_pocl(device))
    for array in (*graph.arrays, *(place.array for place, _ in outputs)):
        names.of(array, array)
    entries, kernels = [], []
    for number, (step, stages, tile) in enumerate(planned, 1):
        own = names.of(("kernel", number), name if len(planned) == 1 else f"{name}_{number}", kernel=True)
        entry, text = _kernel(own, Writer(graph, device, names, write, step, stages, tile))
        entries.append(entry)
        kernels.append(text)
    exact = any(_jumps(node, device) for node in nodes)
    pragma = f"// Round each step as NumPy does, since a last bit can decide a result here.\n{dialect.exact}"
    parts = [dialect.preamble, pragma * exact, *write.helpers.values(), *kernels]
    rounds = "CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT" in device.properties.words("CL_DEVICE_SINGLE_FP_CONFIG")
    options = (
        "-cl-fp32-correctly-rounded-divide-sqrt" if exact and rounds and dialect.lang == "opencl" else ""
    )
    stored = [store for step, _, _ in planned for store in step.stores if store not in outputs]
    scratch = {place.array: (node.grid, node.dtype) for place, node in stored}
    return Generated(dialect, "\n\n".join(filter(None, parts)) + "\n", options, tuple(entries), scratch)
