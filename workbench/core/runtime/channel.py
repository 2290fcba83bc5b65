"""Pickled messages over a pair of pipes."""

import functools
import os
import pickle
import select
import time
from collections.abc import Callable
from typing import Any

from .host import usable_cores

# Waking a sleeping process takes longer than a small launch, so each side polls briefly first.
SPIN_SECONDS = 200e-6 if usable_cores() > 1 else 0.0


def send(fd: int, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    sent = os.write(fd, data)
    while sent < len(data):
        sent += os.write(fd, memoryview(data)[sent:])


def receiver(fd: int) -> Callable[[], Any]:
    """The function that waits for the next message. A pickle knows where it ends."""
    return functools.partial(pickle.load, open(fd, "rb", closefd=False))


def spin(poll: select.poll) -> list[tuple[int, int]]:
    """The events that arrive within `SPIN_SECONDS`."""
    deadline = time.perf_counter() + SPIN_SECONDS
    while not (events := poll.poll(0)) and time.perf_counter() < deadline:
        os.sched_yield()
    return events
