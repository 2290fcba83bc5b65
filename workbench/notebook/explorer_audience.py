"""Who is looking at an explorer, and a thread that ticks only for as long as somebody may be."""

import threading
import time
from collections.abc import Callable

from . import cell_boundary

TICK_SECONDS = 0.25
# A browser that is closed says no goodbye. Views in sight renew their lease every 15 s.
LEASE_SECONDS = 40.0
_EXPECTED = ""  # stands for a view that is on its way


class Audience:
    """While a cell runs, the kernel may read no message, so then every view counts as watching."""

    def __init__(self, tick: Callable[[], None]) -> None:
        self.closed = False
        self._tick = tick
        self._lock = threading.Lock()
        self._leases: dict[str, float | None] = {}  # None for a view that is out of sight
        self._thread: threading.Thread | None = None
        cell_boundary.start_listeners.add(self)

    def watches(self, view: str = _EXPECTED) -> None:
        with self._lock:
            self._leases.pop(_EXPECTED, None)
            self._leases[view] = time.monotonic() + LEASE_SECONDS
            self._start()

    def looks_away(self, view: str) -> None:
        with self._lock:
            # A sidebar that was never opened has nothing to keep up to date.
            if self._leases.pop(_EXPECTED, None) or view in self._leases:
                self._leases[view] = None

    def leaves(self, view: str) -> None:
        with self._lock:
            self._leases.pop(view, None)

    def cell_started(self) -> None:
        with self._lock:
            self._start()

    def close(self) -> None:
        self.closed = True

    def _start(self) -> None:
        if self._leases and self._thread is None and not self.closed:
            self._thread = threading.Thread(target=self._run, name="workbench-explorer", daemon=True)
            self._thread.start()

    def _wanted(self) -> bool:
        now = time.monotonic()
        with self._lock:
            for view, deadline in list(self._leases.items()):
                if deadline and deadline < now:
                    if cell_boundary.cell_is_running():
                        self._leases[view] = now + LEASE_SECONDS
                    else:
                        del self._leases[view]
            watched = any(self._leases.values()) or (self._leases and cell_boundary.cell_is_running())
            if self.closed or not watched:
                self._thread = None
            return self._thread is not None

    def _run(self) -> None:
        time.sleep(TICK_SECONDS)
        while self._wanted():
            self._tick()
            time.sleep(TICK_SECONDS)
