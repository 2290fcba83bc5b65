"""Leaving the driver before Python ends.

Before Python 3.14, a daemon thread that returns from pyopencl while the interpreter finalizes aborts the
process. Ours do that when they tidy, run a submitted launch, or wait for a kernel that has timed out.
"""

import atexit
import threading
import time
import weakref

from ..worker import Worker

# An endless kernel must not keep the process from ending.
EXIT_SECONDS = 10.0

workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()
launches: "weakref.WeakSet[threading.Thread]" = weakref.WeakSet()


class _LastAtExit:
    """`atexit` frees its arguments after its last function, so the user's own can still launch and wait."""

    def __del__(self) -> None:
        deadline = time.monotonic() + EXIT_SECONDS
        # The locks are never released, so no other thread enters the driver again.
        for worker in list(workers):
            worker.lock.acquire(timeout=max(deadline - time.monotonic(), 0))
        for launch in list(launches):
            launch.join(deadline - time.monotonic())


atexit.register(id, _LastAtExit())
