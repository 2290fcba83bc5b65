"""Running some of a launch's work-groups, each with the ids that it has in the whole range."""

import math
import operator
from dataclasses import dataclass
from pathlib import Path

from ..runtime.messages import Range


def _padded(sizes: Range, fill: int) -> Range:
    return (*sizes, fill, fill, fill)[:3]


@dataclass(frozen=True)
class ChosenGroups:
    """`chosen` holds linear work-group ids, or is None for all.

    The groups lie along the last dimension, the one layout in which Oclgrind tells a work-item's group
    rightly when it looks for races between groups.
    """

    global_size: Range
    local_size: Range
    offset: Range
    chosen: tuple[int, ...] | None = None

    @property
    def groups(self) -> Range:
        return tuple(n // size for n, size in zip(self.global_size, self.local_size, strict=True))

    @property
    def total(self) -> int:
        return math.prod(self.groups)

    @property
    def count(self) -> int:
        return self.total if self.chosen is None else len(self.chosen)

    @property
    def launched_size(self) -> Range:
        return (*self.local_size[:-1], self.local_size[-1] * self.count)

    @property
    def preamble(self) -> str:
        """What goes before the kernel's text."""
        if self.launched_size == self.global_size and not any(self.offset):
            return ""
        # wb_slot is defined before the macro that replaces get_group_id.
        lines = [f"size_t wb_slot(void) {{ return get_group_id({len(self.local_size) - 1}); }}"]
        if self.chosen is None:
            lines.append("#define WB_GROUP wb_slot()")
        else:
            lines.append(f"__constant ulong wb_chosen[] = {{{','.join(map(str, self.chosen))}}};")
            lines.append("#define WB_GROUP wb_chosen[wb_slot()]")
        for name, sizes, fill in (
            ("GROUPS", self.groups, 1),
            ("LOCAL", self.local_size, 1),
            ("OFFSET", self.offset, 0),
        ):
            lines += [f"#define WB_{name}_{d} {n}UL" for d, n in enumerate(_padded(sizes, fill))]
        return "\n".join([*lines, Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")])

    def group_id(self, launched: Range) -> Range:
        """The id in the whole range of a work-group, from its id as launched."""
        slot = launched[len(self.local_size) - 1]
        linear = slot if self.chosen is None else self.chosen[slot]
        groups = self.groups
        return tuple(linear // math.prod(groups[:d]) % n for d, n in enumerate(groups))

    def global_id(self, launched: Range) -> Range:
        """The id in the whole range of a work-item, from its global id as launched."""
        group, local = zip(*map(divmod, launched, self.local_size), strict=True)
        parts = zip(self.group_id(group), self.local_size, local, self.offset, strict=True)
        return tuple(g * size + i + offset for g, size, i, offset in parts)

    def first_item(self, launched_group: Range) -> Range:
        return self.global_id(tuple(map(operator.mul, launched_group, self.local_size)))
