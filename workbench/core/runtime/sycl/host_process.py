"""The process that runs a library of host functions.

A full compiler brings its own SYCL runtime, which cannot share a process with dpctl's.
"""

import ctypes
import os
import sys

from .. import channel
from ..guards import GUARD
from ..mapping import Bytes, libc, map_fenced

_LINE_BUFFERED = 1


class _Block(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


def serve(path: str, requests: int, replies: int) -> None:
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _LINE_BUFFERED, ctypes.c_size_t(1 << 16))
    library = ctypes.CDLL(path)
    spans: dict[int, Bytes] = {}
    receive = channel.receiver(requests)
    while True:
        index, in_place, new_spans, arguments = receive()
        for slot, (file, length) in new_spans.items():
            with open(file, "r+b") as memory:
                spans[slot] = map_fenced(length, memory.fileno())
        blocks = (_Block * len(arguments))()
        for block, argument in zip(blocks, arguments, strict=True):
            if isinstance(argument, bytes):
                block.data, block.size = ctypes.cast(argument, ctypes.c_void_p), len(argument)  # type: ignore[arg-type]
            elif argument is not None:
                block.data, block.size = spans[argument].ctypes.data + GUARD, len(spans[argument]) - 2 * GUARD
        call, seconds = getattr(library, f"workbench_call_{index}"), ctypes.c_double()
        call.restype = ctypes.c_char_p
        thrown = call(blocks, ctypes.c_bool(in_place), ctypes.byref(seconds))
        channel.send(replies, (seconds.value, thrown and thrown.decode(errors="replace")))


if __name__ == "__main__":
    try:
        serve(sys.argv[1], *map(int, sys.argv[2:]))
    except EOFError:
        os._exit(0)
