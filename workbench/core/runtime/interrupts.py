"""Doing things that Ctrl-C must not split."""

import contextlib
import functools
import itertools
import operator
import signal
import threading
import weakref
from collections.abc import Callable, Iterator

_watched: dict[int, weakref.ref[object]] = {}
_keys = itertools.count()


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """An interrupt in the block takes effect at its end."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    heard = []
    signal.signal(signal.SIGINT, lambda *arguments: heard.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if heard:
            previous(*heard[0])


def when_freed(owner: object, *calls: Callable[[], object]) -> None:
    """Make these calls, which must be of built-in functions, once `owner` is gone.

    `weakref.finalize` runs Python code, where an interrupt is swallowed and skips the clean-up.
    This chain of iterators runs none.
    """
    key = next(_keys)
    every: list[Callable[[], object]] = [*calls, functools.partial(_watched.pop, key)]
    steps: Iterator[object] = map(operator.call, every)
    _watched[key] = weakref.ref(owner, functools.partial(next, map(list, [steps])))
