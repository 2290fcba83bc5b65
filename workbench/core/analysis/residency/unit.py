"""One model of a compute unit, which each vendor's figures fill in."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Limiter = Literal[
    "work-items",
    "registers",
    "local memory",
    "group count",
    "launch size",
    "SIMD lanes",
    "last wave",
    "none",
]


class Usage(NamedTuple):
    """What a kernel needs: registers for each work-item, and bytes for each work-group. None is unknown.

    `width` is the work-items that the compiler put in one hardware thread or SIMD instruction, and
    `spilled` the bytes that it could not keep in registers.
    """

    registers: int | None = None
    local_memory: int = 0
    width: int | None = None
    spilled: int = 0


def ceil_div(count: int, step: int) -> int:
    return -(-count // step)


def round_up(count: int, step: int) -> int:
    return ceil_div(count, step) * step


@dataclass(frozen=True)
class Unit:
    """A device has `count` of these. Each holds `slots` hardware threads of `width` work-items.

    A CPU's has no slots, and runs one work-group at a time. Threads are spread over `banks`, each with
    `bank_registers` for every lane. `local_sizes`, if any, are the only amounts of local memory given
    out. With `lone_threads_free`, groups of one thread do not count towards `most_groups`. `basis` says
    where the figures come from, and `notes` what they leave open.
    """

    basis: str
    count: int
    width: int
    noun: str = "compute unit"
    thread: str = "SIMD vector"
    slots: int = 0
    most_groups: int = 1
    lone_threads_free: bool = False
    banks: int = 1
    bank_registers: int = 0
    register_step: int = 1
    most_registers: int = 0
    local_memory: int = 0
    local_step: int = 1
    local_reserved: int = 0
    local_sizes: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    def limits(self, items: int, usage: Usage) -> dict[Limiter, int]:
        """The work-groups of `items` that each known resource has room for. Of equals, the first is named."""
        if not self.slots:
            return {"group count": 1}
        threads = ceil_div(items, self.width)
        limits: dict[Limiter, int] = {"work-items": self.slots // threads}
        if usage.registers:
            in_bank = self.bank_registers // round_up(usage.registers, self.register_step)
            limits["registers"] = self.banks * in_bank // threads
        if usage.local_memory:
            needed = round_up(usage.local_memory + self.local_reserved, self.local_step)
            given = next((size for size in self.local_sizes if size >= needed), needed)
            limits["local memory"] = self.local_memory // given
        if threads > 1 or not self.lone_threads_free:
            limits["group count"] = self.most_groups
        return limits
