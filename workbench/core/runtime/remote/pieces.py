"""Which bytes of its segments a request reads and writes, in pieces that travel one by one."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from ..copying import MOST_THREADS
from ..guards import GUARD
from ..host import usable_cores
from ..mapping import Bytes
from ..segments import Segment

# A piece travels only if the other side's copy differs.
PIECE_BYTES = 1 << 20
# One message holds this much, so that none stalls the scheduler or takes long on a slow link.
BATCH_BYTES = 8 << 20

_FEWEST_FOR_THREADS = 4


class Piece(NamedTuple):
    """`start` counts from the beginning of the segment's first guard."""

    block: int
    start: int
    size: int

    def of(self, segments: Mapping[int, Segment]) -> Bytes:
        return segments[self.block].span[self.start : self.start + self.size]


Contents = dict[Piece, Bytes]


def _cut(block: int, start: int, size: int) -> list[Piece]:
    end = start + size
    return [Piece(block, at, min(PIECE_BYTES, end - at)) for at in range(start, end, PIECE_BYTES)]


def touched(
    method: str, arguments: tuple[Any, ...], segments: Mapping[int, Segment]
) -> tuple[list[Piece], list[Piece]]:
    """The pieces that a method of the engine may read, and those that it may write."""
    if method == "copy":
        target, target_offset, source, source_offset, size = arguments
        return (
            _cut(source, GUARD + source_offset, size) if source in segments else [],
            _cut(target, GUARD + target_offset, size) if target in segments else [],
        )
    if method in ("run", "call"):
        spans = [(block, size + 2 * GUARD, writable) for block, size, writable, *_ in arguments[0]]
    else:
        spans = [(block, segment.length, True) for block, segment in segments.items()]
    cuts = [(_cut(block, 0, size), writable) for block, size, writable in spans if block in segments]
    return [p for cut, _ in cuts for p in cut], [p for cut, writable in cuts if writable for p in cut]


def guards_of(method: str, arguments: tuple[Any, ...], segments: Mapping[int, Segment]) -> list[Piece]:
    """The guards around a launch's arrays."""
    buffers = arguments[0] if method in ("run", "call") else ()
    return [Piece(b, at, GUARD) for b, size, *_ in buffers if b in segments for at in (0, GUARD + size)]


def batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """One batch at least, even if it is empty."""
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        if batch and size + piece.size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(piece)
        size += piece.size
    yield batch


def read(pieces: Iterable[Piece], segments: Mapping[int, Segment]) -> Contents:
    """Views, not copies."""
    return {piece: piece.of(segments) for piece in pieces}


def write(contents: Contents, segments: Mapping[int, Segment]) -> None:
    for piece, data in contents.items():
        piece.of(segments)[:] = data


def digests(pieces: Sequence[Piece], segments: Mapping[int, Segment]) -> dict[Piece, bytes]:
    def digest(piece: Piece) -> bytes:
        return hashlib.sha256(piece.of(segments).data).digest()

    if len(pieces) < _FEWEST_FOR_THREADS:
        return {piece: digest(piece) for piece in pieces}
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS), "workbench-digest") as threads:
        return dict(zip(pieces, threads.map(digest, pieces), strict=True))


def differing(known: Mapping[Piece, bytes | None], segments: Mapping[int, Segment]) -> list[Piece]:
    """The pieces whose contents here do not have these digests. None stands for unknown contents."""
    here = digests([piece for piece, digest in known.items() if digest is not None], segments)
    return [piece for piece, digest in known.items() if digest is None or digest != here[piece]]
