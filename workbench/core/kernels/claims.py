"""Which memory launches read and write, so that those that would race are run in order."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..errors import ArgumentError
from ..runtime.device_array import DeviceArray
from ..runtime.shared import host_array
from .special import Image, Local

if TYPE_CHECKING:
    from .launch import Runnable

T = TypeVar("T")

NOT_MEMORY = (int, float, complex, str, bytes, list, tuple, dict, np.generic, Local)


class Claim(NamedTuple):
    """The bytes from `start` to `end` of a `space`: host memory (None), or one allocation of a device."""

    space: Hashable
    start: int
    end: int
    writes: bool

    def conflicts(self, other: "Claim") -> bool:
        meet = self.start < other.end and other.start < self.end and self.space == other.space
        return meet and (self.writes or other.writes)


def claim_on(value: Any, writes: bool) -> Claim | None:
    value = value.array if isinstance(value, Image) else value
    if isinstance(value, DeviceArray):
        return Claim(id(value.allocation), value.offset, value.offset + value.nbytes, writes)
    if value is None or isinstance(value, NOT_MEMORY):
        return None
    try:
        array = host_array(
            value if isinstance(value, np.ndarray) or hasattr(value, "__dlpack__") else memoryview(value)
        )
    except (ArgumentError, TypeError):
        # Memory of pyopencl or dpctl, any of which may be a view of any other.
        return Claim("foreign", 0, 1, writes)
    return Claim(None, *np.lib.array_utils.byte_bounds(array), writes and array.flags.writeable)


def claims_of(runnable: "Runnable") -> set[Claim]:
    """Builds nothing: until a kernel's signature is known, it may write all its arrays."""
    claims = (
        claim_on(value, writes) for launch in set(runnable.launches) for value, writes in launch.accesses()
    )
    return {claim for claim in claims if claim is not None}


class Ledger(Generic[T]):
    """The latest holder of each claim."""

    def __init__(self) -> None:
        self._holders: dict[Hashable, dict[Claim, T]] = {}

    def add(self, claims: Iterable[Claim], holder: T) -> None:
        for claim in claims:
            self._holders.setdefault(claim.space, {})[claim] = holder

    def discard(self, claims: Iterable[Claim], holder: T) -> None:
        for claim in claims:
            if (holders := self._holders.get(claim.space, {})).get(claim) is holder:
                del holders[claim]
                if not holders:
                    del self._holders[claim.space]

    def conflicting(self, claims: Iterable[Claim]) -> Iterator[T]:
        for claim in claims:
            yield from (
                holder for held, holder in self._holders.get(claim.space, {}).items() if claim.conflicts(held)
            )
