"""The actor on a Dask worker, which passes requests on to ordinary worker processes of that host.

No driver is loaded into the Dask worker. Dask drops the actor when its client goes, and that ends the processes.
"""

import asyncio
import itertools
import os
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from ...devices.model import Device
from .. import drivers
from ..output import Capture
from ..process import LocalProcess, Stopped
from ..segments import Segment
from ..survey import survey
from . import pieces
from .parcels import Parcel, pack, unpack
from .pieces import Contents, Piece

# Every message is answered this soon, if only with a ticket. So silence means that the worker is lost.
ANSWER_SECONDS = 1.0


@dataclass
class Request:
    """`contents` are written first. Of `written`, the pieces that then differ from their digests come back."""

    method: str
    arguments: tuple[Any, ...]
    timeout: float | None
    unwanted: list[int | str]
    contents: Contents
    written: dict[Piece, bytes | None]


@dataclass
class Reply:
    """`contents` and `to_fetch` together are the pieces that changed. `seconds` is the engine's own time."""

    result: Any = None
    error: Exception | None = None
    death: str | None = None
    output: Capture = field(default_factory=Capture)
    seconds: float = 0.0
    contents: Contents = field(default_factory=dict)
    to_fetch: list[Piece] = field(default_factory=list)


class Session:
    """One worker process, and this host's copies of the user's segments. Its steps run on `thread`."""

    def __init__(self, device: Device, in_place: bool, variables: Mapping[str, str]) -> None:
        self.process = LocalProcess(device, in_place, variables)
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="workbench-relay")
        self._segments: dict[int, Segment] = {}
        self._used: dict[int, Segment] = {}
        self._serial = 0

    def step(self, serial: int, rooms: Mapping[int, int], name: str, *arguments: object) -> Any:
        """One step of the request numbered `serial`, which uses the segments in `rooms`."""
        # Messages can overtake each other, so those of an interrupted request may arrive late.
        if serial < self._serial:
            return None
        self._serial = serial
        for block in rooms.keys() - self._segments.keys():
            self._segments[block] = segment = Segment(rooms[block])
            segment.id = block
        self._used = {block: self._segments[block] for block in rooms}
        return getattr(self, name)(*arguments)

    def settle(self) -> None:
        """Its answer shows that all earlier steps have ended."""

    def digests(self, wanted: list[Piece]) -> dict[Piece, bytes]:
        return pieces.digests(wanted, self._used)

    def put(self, contents: Contents) -> None:
        pieces.write(contents, self._used)

    def get(self, wanted: list[Piece]) -> Contents:
        return pieces.read(wanted, self._used)

    def request(self, request: Request) -> Reply:
        process, method, arguments, reply = self.process, request.method, request.arguments, Reply()
        if method == "build":
            key, build = arguments
            arguments = key, replace(build, search_dirs=tuple(filter(os.path.isdir, build.search_dirs)))
        self._segments = {b: segment for b, segment in self._segments.items() if b not in request.unwanted}
        process.unwanted += request.unwanted
        self.put(request.contents)
        process.alive()
        started = time.perf_counter()
        try:
            reply.result = process.request(
                method, *arguments, segments=self._used.values(), timeout=request.timeout
            )
        except Stopped as stopped:
            # They tell which array a kernel ran out of before it crashed.
            reply.error, reply.contents = stopped, self.get(pieces.guards_of(method, arguments, self._used))
        except Exception as error:  # noqa: BLE001 - the user's process raises it
            reply.error = error
        reply.seconds = time.perf_counter() - started
        if reply.error is None:
            changed = pieces.differing(request.written, self._used)
            reply.contents = self.get(next(pieces.batches(changed)))
            reply.to_fetch = changed[len(reply.contents) :]
        reply.death, reply.output, process.output = process.death, process.output, Capture()
        return reply

    def close(self) -> None:
        self.process.stop("its client has gone")
        self.thread.shutdown(wait=False)


def _close_all(sessions: dict[int, Session]) -> None:
    for session in sessions.values():
        session.close()


class Relay:
    """Its methods run on the Dask worker's event loop, and so take none of the threads that run tasks."""

    def __init__(self) -> None:
        self._sessions: dict[int, Session] = {}
        self._tickets = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        weakref.finalize(self, _close_all, self._sessions)

    async def handle(self, message: Parcel) -> Parcel | int:
        """The result, or a ticket for `resume` if it is not ready."""
        loop = asyncio.get_running_loop()
        work: asyncio.Future[Any]
        match unpack(message):
            case ("survey",):
                work = loop.run_in_executor(None, survey, drivers.installed())
            case ("open", number, *arguments):
                self._sessions[number] = Session(*arguments)
                return pack(None)
            case ("close", number):
                if (closing := self._sessions.pop(number, None)) is not None:
                    closing.close()
                return pack(None)
            case ("step", number, *arguments):
                session = self._sessions[number]
                work = loop.run_in_executor(session.thread, session.step, *arguments)
        ticket = next(self._tickets)
        self._waiting[ticket] = work
        return await self.resume(ticket)

    async def resume(self, ticket: int) -> Parcel | int:
        work = self._waiting[ticket]
        await asyncio.wait([work], timeout=ANSWER_SECONDS)
        if not work.done():
            return ticket
        del self._waiting[ticket]
        return pack(work.result())
