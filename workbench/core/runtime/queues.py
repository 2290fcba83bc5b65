"""Queues, and which one is current."""

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator

from ..devices.model import Device
from . import discovery
from .worker import Worker


class Queue:
    """Where launches go. Those submitted to one queue run in order; different queues overlap."""

    def __init__(self, worker: Worker, name: str = "default") -> None:
        self.worker, self.name = worker, name
        self.device = worker.device
        # Submitted launches that have not ended.
        self.pending = 0

    def __repr__(self) -> str:
        return f"<Queue {self.name} on {self.device.name} ({self.device.id})>"


Target = str | Device | Queue | Callable[[Device], float]

_lock = threading.RLock()
_default_queues: dict[str, Queue] = {}
_further_queues: "weakref.WeakSet[Queue]" = weakref.WeakSet()
_current: Queue | None = None
_listeners: list[Callable[[Queue], None]] = []


def _default_queue(device: Device) -> Queue:
    with _lock:
        if device.id not in _default_queues:
            _default_queues[device.id] = Queue(Worker(device))
        return _default_queues[device.id]


def resolve(target: Target | None) -> Queue:
    """The queue that a `device=` argument means; for None, the current one."""
    if target is None:
        return _current or current()
    if isinstance(target, Queue):
        return target
    if hasattr(target, "int_ptr") or hasattr(target, "sycl_context"):
        from .own.handover import queue_for  # It loads drivers, as the user has done.

        return queue_for(target)
    return _default_queue(discovery.resolve(target))


def current() -> Queue:
    """The chosen queue. Until one is chosen, the default device's."""
    global _current
    if _current is None:
        default = _default_queue(discovery.resolve(None))
        with _lock:
            _current = _current or default
    return _current


def chosen() -> Queue | None:
    """The current queue if there is one yet. It never waits for discovery."""
    return _current


def use(target: Target) -> Queue:
    """Choose the current queue and return it. `target` is a selector, a `Device`, or any kind of queue."""
    global _current
    _current = choice = resolve(target)
    choice.worker.warm()
    for listener in _listeners[:]:
        listener(choice)
    return choice


def queue(target: Target | None = None) -> Queue:
    """A new queue on a device; for None, on the current one."""
    worker = resolve(target).worker
    with _lock:
        taken = {other.name for other in queues_on(worker.device)}
        new = Queue(worker, next(name for n in itertools.count(1) if (name := f"#{n}") not in taken))
        _further_queues.add(new)
    return new


def queues_on(device: Device) -> list[Queue]:
    """A device's default queue, if it has been used, and those from `queue` that are still referred to."""
    with _lock:
        further = sorted(
            (q for q in _further_queues if q.device.id == device.id), key=lambda q: int(q.name[1:])
        )
        return [_default_queues[device.id], *further] if device.id in _default_queues else further


def on_change(listener: Callable[[Queue], None]) -> Callable[[], None]:
    """Call `listener` after each `use`. Returns the function that ends this."""
    _listeners.append(listener)
    return lambda: _listeners.remove(listener)


def workers() -> dict[str, Worker]:
    """The workers of the devices used so far, by device id."""
    with _lock:
        return {device_id: default.worker for device_id, default in _default_queues.items()}


@contextlib.contextmanager
def disposable(device: Device, *, in_place: bool | None = None) -> Iterator[Queue]:
    """A queue with a worker of its own, for risky work that must not cost the user's device arrays."""
    worker = Worker(device, in_place)
    try:
        worker.warm()
        yield Queue(worker)
    finally:
        worker.close()


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_new_lock)
