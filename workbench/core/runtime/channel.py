"""Pickled messages over a pair of pipes."""

import os
import pickle
import select
import time
from typing import Any

from .host import usable_cores

# Waking a sleeping process takes longer than a small launch, so each side polls briefly first.
SPIN_SECONDS = 200e-6 if usable_cores() > 1 else 0.0

_HEADER = 8
_READ = 1 << 16


def send(fd: int, message: object) -> None:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    data = len(body).to_bytes(_HEADER) + body
    sent = os.write(fd, data)
    while sent < len(data):
        sent += os.write(fd, memoryview(data)[sent:])


def _read(fd: int, size: int) -> bytes:
    parts = []
    while size:
        part = os.read(fd, min(size, _READ))
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def receive(fd: int) -> Any:
    return pickle.loads(_read(fd, int.from_bytes(_read(fd, _HEADER))))


def spin(poll: select.poll) -> list[tuple[int, int]]:
    """The events that arrive within `SPIN_SECONDS`."""
    deadline = time.perf_counter() + SPIN_SECONDS
    while not (events := poll.poll(0)) and time.perf_counter() < deadline:
        os.sched_yield()
    return events
