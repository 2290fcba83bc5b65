"""The line to one Dask worker's relay, over the connections that the client has."""

import asyncio
import os
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import distributed

import workbench

from ...errors import DeviceError, WorkerLost
from ..process import LONGEST_WAIT
from .parcels import Parcel, pack, unpack
from .relay import Relay

# Long enough for a batch of data on a slow link. Dask itself waits five minutes for a silent worker.
SILENCE_SECONDS = 60.0
# The relay starts as a task, ahead of any others that wait for the worker's threads.
_PRIORITY = 1 << 30


def _relay_maker(version: str) -> Callable[[], object]:
    # A nested function travels as code, so the scheduler needs no workbench, and a worker can say that it has none.
    def workbench_relay() -> object:
        import workbench

        if workbench.__version__ != version:
            raise ImportError(f"it has kernel-workbench {workbench.__version__}, and this is {version}")
        from workbench.core.runtime.remote.relay import Relay

        return Relay()

    return workbench_relay


class Link:
    """Making one asks the Dask worker at `address` for a relay."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self._pid = os.getpid()
        self._failure = ""
        self._future = client.submit(
            _relay_maker(workbench.__version__),
            key=f"workbench-relay-{uuid.uuid4().hex}",
            workers=[address],
            priority=_PRIORITY,
            actor=True,
        )
        # An actor sends through whichever client is current when it is made.
        with client.as_current():
            self._actor: Any = distributed.Actor(Relay, address, self._future.key)  # type: ignore[no-untyped-call]

    def await_start(self, seconds: float) -> None:
        """Raises `DeviceError` with the cause, and then the fix on a line of its own."""
        try:
            error = self._future.exception(timeout=seconds)
        except TimeoutError:
            self.drop("it did not start our task in time")
            raise DeviceError(
                "it did not start our task in time.\nConnect again when one of its threads is free."
            ) from None
        if error is not None:
            self.drop(str(error))
            raise DeviceError(
                f"{error}.\nRun `pip install kernel-workbench=={workbench.__version__}` in its environment."
            )

    @property
    def trouble(self) -> str:
        """Why it cannot be used; empty while it can."""
        if self._failure:
            return self._failure
        if self._pid != os.getpid():
            return "its client belongs to the process that this one was forked from"
        if self.client.status != "running":
            return "its client is closed, or has lost the scheduler"
        return "" if self._future.status == "finished" else "it has left the cluster"

    def drop(self, reason: str) -> None:
        """Give it up. If the worker is still there, Dask then removes the relay."""
        if not self._failure:
            self._failure = reason
            self._future.release()
            self._actor = None

    def send(self, *message: object, after: "Future[Parcel] | None" = None) -> "Future[Parcel]":
        """Start an exchange, once the one given as `after` has ended. Any thread may call it."""
        if self.trouble:
            return Future()
        exchange = self._exchange(self._actor, pack(message), after)
        return asyncio.run_coroutine_threadsafe(exchange, self.client.loop.asyncio_loop)

    async def _exchange(self, actor: Any, message: Parcel, after: "Future[Parcel] | None") -> Parcel:
        if after is not None and not after.done():
            await asyncio.shield(asyncio.wrap_future(after))
        answer: Parcel | int = await asyncio.wait_for(actor.handle(message), SILENCE_SECONDS)
        while isinstance(answer, int):
            answer = await asyncio.wait_for(actor.resume(answer), SILENCE_SECONDS)
        return answer

    def receive(self, exchange: "Future[Parcel]", check: Callable[[], object] = bool) -> Any:
        """Wait for the answer. `check` is called meanwhile, and may raise. Raises `WorkerLost` with the cause."""
        while True:
            done = wait([exchange], LONGEST_WAIT).done
            check()
            error = exchange.exception() if done and not exchange.cancelled() else None
            if isinstance(error, TimeoutError):
                self.drop(f"it has not answered for {SILENCE_SECONDS:g} s")
            elif isinstance(error, OSError) or exchange.cancelled():
                self.drop(self.trouble or "the connection to it broke")
            elif done and not (error and self.trouble):
                return unpack(exchange.result())
            if trouble := self.trouble:
                exchange.cancel()
                raise WorkerLost(trouble)
