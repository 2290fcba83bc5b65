"""A worker process on another host, as the user's process sees it."""

import collections
import itertools
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

from ...devices.model import Device
from ...errors import WorkerLost
from ..process import GRACE_SECONDS, Process, Stopped
from ..segments import Segment
from . import pieces
from .link import Link
from .parcels import Parcel
from .pieces import Piece
from .relay import Reply, Request

# Up to this much is sent at once, since asking whether the host has it would take longer.
SMALL_BYTES = 256 << 10
# Batches under way at once. The scheduler holds each for a moment.
MOST_IN_FLIGHT = 3

Route = tuple[Link, Device]
_numbers = itertools.count()


class RemoteProcess(Process):
    """`route(search)` gives a live link and the device as its host knows it; with `search`, also a new one."""

    def __init__(
        self,
        route: Callable[[bool], Route | None],
        device: Device,
        in_place: bool,
        variables: Mapping[str, str],
    ) -> None:
        super().__init__()
        self._route, self._device, self._settings = route, device, (in_place, dict(variables))
        self._number, self._serial = next(_numbers), 0
        self._rooms: dict[int, int] = {}
        self._link: Link | None = None
        self._close: Callable[[], object] = bool
        if (found := route(False)) is not None:
            self._open(*found)

    def _open(self, link: Link, theirs: Device) -> None:
        device = replace(self._device, driver=theirs.driver, index=theirs.index)
        self._opened = link.send("open", self._number, device, *self._settings)
        self._link = link
        self._close = closer = weakref.finalize(self, link.send, "close", self._number, after=self._opened)
        closer.atexit = False

    def alive(self) -> bool:
        if self.death is None and self._link is not None and (trouble := self._link.trouble):
            self.stop(f"its Dask worker was lost ({trouble})")
        return self.death is None

    def stop(self, reason: str) -> str:
        if self.death is None:
            self.death = reason
            self._close()
        return self.death

    def request(
        self, method: str, *arguments: object, segments: Iterable[Segment] = (), timeout: float | None = None
    ) -> Any:
        """As for a local process. The segments change only if it succeeds. Also raises `WorkerLost`."""
        self._require_alive()
        if self._link is None:
            self._open(*self._search())
        started = time.perf_counter()
        try:
            reply = self._relay(method, arguments, {segment.id: segment for segment in segments}, timeout)
        except WorkerLost as lost:
            raise self._lost(str(lost)) from None
        except BaseException:
            self._settle()
            raise
        self.output = reply.output
        if reply.death is not None:
            self.stop(reply.death)
        if reply.error is not None:
            raise reply.error
        if method != "run":
            return reply.result
        seconds, transfers, *rest = reply.result
        return seconds, transfers + max(time.perf_counter() - started - reply.seconds, 0.0), *rest

    def _search(self) -> Route:
        if (found := self._route(True)) is None:
            self.stop("no Dask worker serves it")
            raise WorkerLost(
                f"No Dask worker serves {self._device.name} ({self._device.id}) any more.\n"
                f"Start one on {self._device.host} and call wb.connect(client), or choose another device."
            )
        return found

    def _lost(self, trouble: str) -> WorkerLost:
        assert self._link is not None
        self.stop(f"its Dask worker was lost ({trouble})")
        arrays = " Device arrays there are destroyed; .set() revives each." if self.device_arrays else ""
        return WorkerLost(
            f"Lost the Dask worker {self._link.address}, which served {self._device.name} ({self._device.id}): "
            f"{trouble}.\nNumPy arguments are unchanged.{arrays}\n"
            f"Run it again if another worker is on {self._device.host}. If none is, start one, or choose "
            "another device."
        )

    def _relay(
        self, method: str, arguments: tuple[object, ...], used: dict[int, Segment], timeout: float | None
    ) -> Reply:
        self._serial += 1
        self._rooms = {block: segment.room for block, segment in used.items()}
        for block in used.keys() - self._attached:
            self._note_attached(used[block])
        self._receive(self._opened)
        read, written = pieces.touched(method, arguments, used)
        digests: dict[Piece, bytes] = {}
        # What is copied to a device array is rarely there already.
        if method != "copy" and sum(piece.size for piece in read) > SMALL_BYTES:
            asked = self._send("digests", read)
            digests, theirs = pieces.digests(read, used), self._receive(asked)
            read = [piece for piece in read if digests[piece] != theirs[piece]]
        *first, last = pieces.batches(read)
        for _ in self._each("put", (pieces.read(batch, used) for batch in first)):
            pass
        unwanted, known = self.unwanted[:], {piece: digests.get(piece) for piece in written}
        request = Request(method, arguments, timeout, unwanted, pieces.read(last, used), known)
        reply: Reply = self._receive(self._send("request", request))
        del self.unwanted[: len(unwanted)]
        for contents in self._each("get", filter(None, pieces.batches(reply.to_fetch))):
            reply.contents |= contents
        pieces.write(reply.contents, used)
        return reply

    def _send(self, *step: object) -> "Future[Parcel]":
        assert self._link is not None
        return self._link.send("step", self._number, self._serial, self._rooms, *step, after=self._opened)

    def _receive(self, exchange: "Future[Parcel]") -> Any:
        assert self._link is not None
        return self._link.receive(exchange, self._require_alive)

    def _require_alive(self) -> None:
        if self.death is not None:
            raise Stopped(self.death)

    def _each(self, step: str, arguments: Iterable[object]) -> Iterator[Any]:
        """The answers to one step for each argument, several being under way at a time."""
        sent: collections.deque[Future[Parcel]] = collections.deque()
        for argument in arguments:
            sent.append(self._send(step, argument))
            if len(sent) == MOST_IN_FLIGHT:
                yield self._receive(sent.popleft())
        yield from map(self._receive, sent)

    def _settle(self) -> None:
        """After an interrupt, keep the process and its arrays if it is soon idle, and else end it."""
        idle = False
        try:
            if self.death is None:
                self._serial += 1
                self._rooms = {}
                exchange = self._send("settle")
                idle = bool(wait([exchange], 2 * GRACE_SECONDS).done) and exchange.exception() is None
        finally:
            if not idle:
                self.stop("it was interrupted")
