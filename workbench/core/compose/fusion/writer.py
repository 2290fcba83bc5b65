"""One kernel's source."""

import collections
from dataclasses import dataclass

import numpy as np

from ...devices.model import Device
from . import stencils
from .expressions import Binding, Code, Expressions
from .graph import Graph, Node, Place
from .names import Names
from .operations import HELPERS
from .passes import Pass
from .stencils import shifted
from .tiling import Stage, Tile, tile_owners

# An expression longer than this gets a variable, though it is used only once.
_LONGEST_INLINE = 60
# Rows are unrolled, so that they share loads and sums, up to this many operations in all.
_MOST_UNROLLED = 4000


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else line for line in lines]


def _times(factor: int, text: str) -> str:
    return text if factor == 1 else f"{factor} * {text}"


def size_names(grid: int) -> tuple[str, str]:
    return f"height{grid or ''}", f"width{grid or ''}"


@dataclass
class Writer:
    """With no `tile`, there is one stage, and each work-item computes one pixel."""

    graph: Graph
    device: Device
    names: Names
    write: Expressions
    step: Pass
    stages: list[Stage]
    tile: Tile | None

    def __post_init__(self) -> None:
        self.dialect = self.write.dialect
        self.owners = tile_owners(self.stages)
        self.flat = not self.step.stencils
        # Given an int, which might wrap around, Intel's CPU compiler fetches a vector's elements one by one.
        self.index = "long" if self.device.kind == "cpu" else "int"

    def array(self, place: Place) -> str:
        return self.names.of(place.array, place.array)

    def scalar(self, index: int) -> str:
        text = self.graph.scalars[index][0]
        return self.names.of(("scalar", index), text if text.isidentifier() else f"k{index}")

    def _index(self, place: Place, grid: int, y: str = "y", x: str = "x") -> str:
        pixel = "i" if self.flat else f"{y} * {size_names(grid)[1]} + {x}"
        if place.channels == 1:
            return pixel
        return shifted(f"{pixel if self.flat else f'({pixel})'} * {place.channels}", place.channel)

    def _load(self, node: Node, y: str = "y", x: str = "x") -> Code:
        place = self.step.loads[node]
        array, index = self.array(place), self._index(place, node.grid, y, x)
        if node.dtype == "f2":
            return Code(self.dialect.load_half.format(array=array, index=index), Binding.UNARY)
        return (
            Code(f"{array}[{index}] != 0", Binding.LOOSE) if node.dtype == bool else Code(f"{array}[{index}]")
        )

    def _store(self, place: Place, node: Node, value: Code) -> str:
        form = self.dialect.store_half if node.dtype == "f2" else "{array}[{index}] = {value};"
        return form.format(array=self.array(place), index=self._index(place, node.grid), value=value.text)

    def _clamped(self, position: str, length: str) -> str:
        return f"{self.dialect.namespace}clamp({position}, 0, {length} - 1)"

    def _tile_name(self, node: Node, stage: Stage) -> str:
        wish = self.names.variables.get(node) or (node.data.array if node.op == "load" else f"t{node.index}")
        return self.names.of(("tile", node, stage.scale), f"{wish}_tile")

    def _reader(self, stage: Stage, source: Node, stencil: Node | None) -> stencils.Reader:
        """How `stage` reads `source`: around its position for a stencil, else at it."""
        stride = stencil.data.stride if stencil else (1, 1)

        def from_memory(*offsets: int | str) -> Code:
            narrow = "" if self.index == "int" else "(int)"
            axes = zip("yx", stride, offsets, size_names(source.grid), strict=True)
            y, x = (
                self._clamped(shifted(_times(step, narrow + name), offset), length)
                if offset
                else _times(step, name)
                for name, step, offset, length in axes
            )
            return self._load(source, y, x)

        def from_tile(*offsets: int | str) -> Code:
            owner, indices = self.owners[source, stage.source_scale(stencil) if stencil else stage.scale], ""
            for axis, offset in enumerate(offsets):
                start = owner.halo[axis][0] - stride[axis] * stage.halo[axis][0]
                index = _times(stride[axis], "ij"[axis])
                index = (
                    shifted(index, start + offset)
                    if isinstance(offset, int)
                    else shifted(f"{index} + {offset}", start)
                )
                indices += f"[{index}]"
            return Code(self._tile_name(source, owner) + indices)

        return from_memory if stencil in self.step.untiled else from_tile

    def _body(self, stage: Stage) -> list[str]:
        """What a stage does at one position."""
        stores = self.step.stores if stage is self.stages[-1] else []
        uses = collections.Counter(arg for node in stage.nodes for arg in self.step.arguments(node))
        uses.update([*stage.tiles, *(node for _, node in stores)])
        codes: dict[Node, Code] = {}
        lines: list[str] = []

        def value(node: Node) -> Code:
            return codes.get(node) or self._reader(stage, node, None)(0, 0)

        for node in stage.nodes:
            if node in self.step.loads:
                code = self._load(node)
            elif node.op == "literal":
                code = self.write.literal(np.frombuffer(node.data, node.dtype).item(), node.dtype)
            elif node.op == "scalar":
                code = Code(
                    self.scalar(node.data) + " != 0" * (node.dtype == bool),
                    Binding.LOOSE if node.dtype == bool else Binding.ATOM,
                )
            elif node.op != "stencil":
                code = self.write.operation(node, [value(arg) for arg in node.args])
            elif node.data.copies:
                code = self._reader(stage, node.args[0], node)(*node.data.taps[0][0])
            else:
                name, read = self.names.value(node), self._reader(stage, node.args[0], node)
                lines += stencils.statements(self.write, node, name, read, fp64=self.device.fp64)
                codes[node] = Code(name)
                continue
            named = node in self.names.variables and node not in self.step.loads and node not in stage.tiles
            # An output may be an input too, so with several stores all loads come first.
            early = node in self.step.loads and len(stores) > 1
            if node.op not in ("literal", "scalar") and (
                named or early or uses[node] > 1 or len(code.text) > _LONGEST_INLINE
            ):
                place = self.step.loads.get(node)
                wish = self.names.variables.get(node)
                is_array = place is not None and wish in (None, place.array)
                name = (
                    self.names.of(node, f"{self.array(place)}_here")
                    if place and is_array
                    else self.names.value(node)
                )
                lines.append(f"const {self.dialect.type(node.dtype)} {name} = {code.text};")
                code = Code(name)
            codes[node] = code
        lines += [f"{self._tile_name(node, stage)}[i][j] = {codes[node].text};" for node in stage.tiles]
        return lines + [self._store(place, node, value(node)) for place, node in stores]

    def _prefetches(self, stage: Stage, tile: Tile, ahead: str) -> list[str]:
        """For a CPU whose work-items walk down columns in several turns."""
        if self.device.kind != "cpu" or tile.group == 1 or self.dialect.lang != "opencl" or tile.height == 1:
            return []
        loads = [(self.step.loads[node], node) for node in stage.nodes if node in self.step.loads]
        if not loads or stage is self.stages[-1]:
            return []
        self.write.helpers["prefetch"] = HELPERS["PREFETCH"]
        addresses = (
            f"{self.array(p)} + {self._index(p._replace(channel=0), n.grid, x=ahead)}" for p, n in loads
        )
        return [f"PREFETCH({address});" for address in dict.fromkeys(addresses)]

    def _stage(self, stage: Stage, tile: Tile) -> list[str]:
        last = stage is self.stages[-1]
        height, width = size_names(self.step.grid if last else stage.tiles[0].grid)
        rows, columns = self._lengths(stage)
        top, left = (
            shifted(_times(stage.scale[a], name), -stage.halo[a][0]) for a, name in enumerate(("top", "left"))
        )
        space, halo = self.dialect.namespace, stage.halo[1][0]
        start = _times(stage.scale[1], "left")
        first = f"{space}max({halo} - {start}, 0)" if halo else "0"
        end = f"{space}min({shifted(f'{width} - {start}', halo)}, {columns})"
        body = self._prefetches(stage, tile, f"{left} + turn + 2 * GROUP") + self._body(stage)
        if last or any(node in self.step.loads or node in self.step.untiled for node in stage.nodes):
            body.insert(0, f"const {self.index} y = {self._clamped(f'{top} + i', height)}, x = {left} + j;")
        own = [node.data for node in stage.nodes if node.op == "stencil" and node not in self.step.loads]
        cost = len(stage.nodes) + sum(
            len(s.taps) if len(s.taps) <= stencils.MOST_TERMS else _MOST_UNROLLED for s in own
        )
        unrolls = cost * (stage.scale[0] * tile.height + stage.margin(0)) <= _MOST_UNROLLED
        shares_rows = unrolls and any(s.halo[0] != (0, 0) for s in own)

        def across(inner: list[str]) -> list[str]:
            index = f"const {self.index} j ="
            if stage.scale[1] * tile.width + stage.margin(1) <= tile.group:
                started = f"{left} + lane >= 0 && " * bool(halo)
                head = f"if (lane < {columns} && {started}{left} + lane < {width}) {{"
                return [head, *indented([f"{index} lane;", *inner]), "}"]
            # All work-items take the same number of turns, or a CPU's compiler could not make vectors of them.
            head = f"for (int turn = {first}, end = {end}; turn < end; turn += GROUP) {{"
            return [head, *indented([f"{index} turn + lane;", "if (j >= end) continue;", *inner]), "}"]

        def down(inner: list[str]) -> list[str]:
            # A test around the store would keep the compiler from sharing sums between rows.
            upwards = [
                "// Rows below the image land on its last row, so go upwards: the true one is written last.",
                f"for (int i = {rows} - 1; i >= 0; i--) {{",
            ]
            *note, head = upwards if last else [f"for (int i = 0; i < {rows}; i++) {{"]
            return [*note, *["#pragma unroll"] * (unrolls and inner is body), head, *indented(inner), "}"]

        # A lone work-item gets vectors from its innermost loop.
        loops = down(across(body)) if tile.group == 1 and not shares_rows else across(down(body))
        if last:
            return ["// The work-group's own pixels.", *loops]
        tiles = [self._tile_name(node, stage) for node in stage.tiles]
        lines = [f"// Fill {', '.join(tiles)}.", *loops, self.dialect.barrier]
        self.write.helpers["edges"] = self.dialect.qualified(HELPERS["REPLICATE_EDGES"])
        lines += [
            f"REPLICATE_EDGES({name}, {rows}, {columns}, {top}, {left}, {height}, {width})" for name in tiles
        ]
        return [*lines, self.dialect.barrier, ""]

    def _lengths(self, stage: Stage) -> list[str]:
        sides = enumerate(("TILE_H", "TILE_W"))
        return [shifted(_times(stage.scale[axis], side), stage.margin(axis)) for axis, side in sides]

    def lines(self) -> list[str]:
        """The kernel's body."""
        dialect, tile = self.dialect, self.tile
        height, width = size_names(self.step.grid)
        if self.flat:
            head = [
                f"const {self.index} i = {dialect.id('global', 0, 1)};",
                f"if (i >= {height} * {width}) return;",
            ]
            return head + self._body(self.stages[0])
        if tile is None:
            head = [f"const {self.index} x = {dialect.id('global', 0, 2)}, y = {dialect.id('global', 1, 2)};"]
            return [*head, f"if (x >= {width}) return;", *self._body(self.stages[0])]
        lines = [
            "// A work-group computes TILE_H by TILE_W pixels. Its GROUP work-items share out the columns.",
            dialect.constants.format(f"TILE_H = {tile.height}, TILE_W = {tile.width}, GROUP = {tile.group}"),
            f"const int top = {dialect.id('group', 1, 2)} * TILE_H, left = {dialect.id('group', 0, 2)} * TILE_W;",
            f"const {self.index} lane = {dialect.id('local', 0, 2)};",
        ]
        for stage in self.stages:
            shape = "".join(f"[{length}]" for length in self._lengths(stage))
            for node in stage.tiles:
                name, kind = self._tile_name(node, stage), dialect.type(node.dtype)
                lines.append(dialect.local_array.format(type=kind, name=name, shape=shape))
        return [*lines, "", *(line for stage in self.stages for line in self._stage(stage, tile))]
