"""The messages in Oclgrind's log."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..runtime.messages import Range

_HEADLINE = re.compile(r"^(?=\S)", re.M)
_ADDRESS = re.compile(r"(\w+) memory address 0x([0-9a-f]+)")
_WORK_ITEM = re.compile(r"^\t\w[\w -]*: +Global\((\d+),(\d+),(\d+)\)", re.M)
_GROUP = re.compile(r"(?:Group|Work-group: )\((\d+),(\d+),(\d+)\)")
_PLACE = re.compile(r"^\t  (.*)\n\tAt line (\d+) \(column (\d+)\) of (.*):$", re.M)
_ACCESSED_TYPE = re.compile(r"(?:load|store) (?:volatile )?(?:<(\d+) x )?(half|float|double|i\d+)\b")
_BYTES = {"half": 2, "float": 4, "double": 8, "i8": 1, "i16": 2, "i32": 4, "i64": 8}
# An address is a buffer's number above this many bits of offset.
_OFFSET_BITS = 48
_PRIVATE_OFFSET_BITS = 32


class Place(NamedTuple):
    file: str
    line: int
    column: int
    instruction: str

    @property
    def stores(self) -> bool:
        return self.instruction.startswith("store ") or "vstore" in self.instruction

    @property
    def loads(self) -> bool:
        return "= load " in self.instruction or "vload" in self.instruction

    @property
    def accessed_bytes(self) -> int | None:
        match = _ACCESSED_TYPE.search(self.instruction)
        if match is None or match[2] not in _BYTES:
            return None
        lanes = int(match[1] or 1)
        return _BYTES[match[2]] * (4 if lanes == 3 else lanes)


class Message(NamedTuple):
    """`buffer` and `offset` say where in `space` it happened. Ids are those of the launch as simulated."""

    headline: str
    text: str
    space: str | None
    buffer: int
    offset: int
    work_items: tuple[Range, ...]
    group: Range | None
    places: tuple[Place, ...]


def parse(log: str) -> Iterator[Message]:
    # A process that is killed leaves its last line unfinished.
    for text in _HEADLINE.split(log[: log.rfind("\n") + 1]):
        headline = text.partition("\n")[0]
        if not headline.strip():
            continue
        space, buffer, offset = None, 0, 0
        if match := _ADDRESS.search(headline):
            space, address = match[1], int(match[2], 16)
            bits = _PRIVATE_OFFSET_BITS if space == "private" else _OFFSET_BITS
            # A negative index borrows from the buffer's number.
            buffer = (address + (1 << bits - 1)) >> bits
            offset = address - (buffer << bits)
        group = _GROUP.search(text)
        yield Message(
            headline,
            text,
            space,
            buffer,
            offset,
            tuple(tuple(map(int, ids)) for ids in _WORK_ITEM.findall(text)),
            tuple(map(int, group.groups())) if group else None,
            tuple(
                Place(file, int(n), int(column), code.strip())
                for code, n, column, file in _PLACE.findall(text)
            ),
        )
