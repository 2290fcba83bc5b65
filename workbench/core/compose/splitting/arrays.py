"""A split launch's arrays: what each device gets, and how the writes come together."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...errors import ArgumentError, LaunchError
from ...kernels import faults
from ...kernels.binding import Binder
from ...kernels.launch import Launch
from ...kernels.operands import DeviceOperand, HostOperand, Operand, label
from ...kernels.pointers import Lanes
from ...kernels.special import Image
from ...runtime import copying
from ...runtime.interrupts import interrupts_deferred
from ...runtime.segments import Array
from ...runtime.shared import segment_of, shared_zeros
from . import merging
from .team import Member


def _assign(target: Array, source: Array) -> None:
    if target.dtype == source.dtype:
        copying.copy(target, source)
    else:
        target[...] = source  # The byte orders differ.


class Shared:
    """One array of the launch. Devices work in `common` together where they can, else each in a copy.

    `values` is the user's array, or the contents of a device array. `rooms` keeps shared memory from run
    to run, since fresh pages cost more than a copy.
    """

    def __init__(self, operand: Operand, sliced: Collection[str], rooms: dict[int, Array]) -> None:
        self.operand, self.name, self._rooms = operand, label(operand), rooms
        self.names = [parameter.name for _, parameter in operand.uses]
        if isinstance(operand, HostOperand):
            self.values, plain = operand.array, operand.lanes is Lanes.AS_IS and operand.image is None
        elif isinstance(operand, DeviceOperand):
            self.values, plain = operand.home.get(), True
        else:
            raise ArgumentError(f"{self.name} belongs to one queue, and cannot be split. Pass a NumPy array.")
        # Padded vectors and images change their layout on the way, so they always go whole.
        self.sliced = plain and all(name in sliced for name in self.names)
        self.guarded = operand.read_only or operand.overlaps is not None
        self.common: Array | None = None
        self.copies: dict[int, Array] = {}

    def _room(self, owner: int) -> Array:
        values, room = self.values, self._rooms.get(owner)
        if room is None or (room.shape, room.dtype) != (values.shape, values.dtype.newbyteorder("=")):
            room = self._rooms[owner] = shared_zeros(values.shape, values.dtype)
        _assign(room, values)
        return room

    def needs_copy(self, member: Member) -> bool:
        return self.operand.writable and not (self.sliced and member.sees_shared_memory)

    def stage_common(self, *, keep_original: bool) -> None:
        usable = segment_of(self.values) is not None and self.values.dtype.isnative
        spared = keep_original or (self.guarded and self.operand.writable)
        self.common = self.values if usable and not spared else self._room(-1)

    def for_member(self, index: int, member: Member) -> Array:
        if self.needs_copy(member):
            self.copies[index] = self._room(index)
            return self.copies[index]
        assert self.common is not None
        return self.common

    def merged(self, kernel: str, team: Sequence[Member]) -> Array:
        """All the writes in one array."""
        owners = sorted(self.copies)
        copies = [self.copies[owner] for owner in owners]
        if self.common is not None:
            owners, copies = (
                [next(n for n in range(len(team)) if n not in owners), *owners],
                [self.common, *copies],
            )
        if len(copies) > 1:
            original = np.ascontiguousarray(self.values, copies[0].dtype)
            if conflict := merging.merge(original, copies):
                at = np.unravel_index(conflict.index, self.values.shape)
                first, second = (team[owners[n]].queue.device.id for n in (conflict.first, conflict.second))
                raise LaunchError(
                    f"{kernel} cannot be split: its work-groups disagree on {self.name}[{', '.join(map(str, at))}]. "
                    f"{first} wrote {copies[conflict.first][at]} and {second} wrote {copies[conflict.second][at]}. "
                    "No plain NumPy argument was changed.\nLet each element be written by one work-group only."
                )
        return copies[0]


class Arrays:
    """The arrays of one run."""

    def __init__(self, launch: Launch, sliced: Collection[str], rooms: dict[int, dict[int, Array]]) -> None:
        self._launch, signature = launch, launch.signature
        binder = Binder(launch.queue.worker, copies=True)
        binder.bind(signature, launch.values(signature))
        self._given = launch.arguments
        self.all = [
            Shared(operand, sliced, rooms.setdefault(n, {})) for n, operand in enumerate(binder.operands)
        ]

    def stage(self, members: Sequence[Member]) -> None:
        for array in self.all:
            copied = [array.needs_copy(member) for member in members]
            if not all(copied):
                array.stage_common(keep_original=any(copied))

    def arguments(self, arrays: Sequence[Array]) -> dict[str, Any]:
        """What replaces the launch's arguments, given a stand-in for each of `all`."""
        replaced: dict[str, Any] = {}
        for shared, array in zip(self.all, arrays, strict=True):
            for name in shared.names:
                given = self._given[name]
                # The underscore keeps a parameter named `kernel` or `device` apart from those keywords.
                keyword = name if f"{name}_" in self._given else f"{name}_"
                replaced[keyword] = (
                    dataclasses.replace(given, array=array) if isinstance(given, Image) else array
                )
        return replaced

    def write_back(self, team: Sequence[Member]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Land all that the devices wrote, or none of it. Returns the names changed, and perhaps changed."""
        name = self._launch.name
        results = [(array, array.merged(name, team)) for array in self.all if array.operand.writable]
        changed = [
            (array, result)
            for array, result in results
            if result is not array.values
            and copying.differs(array.values.astype(result.dtype, copy=False), result)
        ]
        for array, _ in changed:
            if array.guarded:
                raise faults.unwritable(name, array.operand)
        with interrupts_deferred():
            for array, result in changed:
                if array.operand.home is None:
                    _assign(array.values, result)
                else:
                    array.operand.home.set(result)
        in_place = tuple(array.name for array, result in results if result is array.values)
        return tuple(array.name for array, _ in changed), in_place
