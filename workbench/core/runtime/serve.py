"""The main loop of a worker process."""

import ctypes
import gc
import os
import pickle
import resource
import select
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

from ..errors import WorkbenchError
from . import channel
from .cores import keep_to_its_cores
from .engine import Engine
from .mapping import libc
from .messages import Fatal, Overrun, Refused
from .opencl.context import explained

_LINE_BUFFERED = 1


def _prepare_process() -> None:
    # A kernel's crash is routine here, and must leave no core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # When memory runs out, the system should pick the worker and not the notebook.
    if os.access(score := Path("/proc/self/oom_score_adj"), os.W_OK):
        score.write_text("1000")
    # What a kernel printed before it crashed or hung must not stay behind in a buffer.
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _LINE_BUFFERED, ctypes.c_size_t(1 << 16))


def _answer(engine: Engine, request: Any, files: socket.socket) -> tuple[object, Exception | None]:
    method, arguments, unwanted, segments = request
    try:
        if unwanted or segments:
            engine.update(
                unwanted, [(key, length, socket.recv_fds(files, 1, 1)[1][0]) for key, length in segments]
            )
        return getattr(engine, method)(*arguments), None
    except (WorkbenchError, Overrun, Refused, Fatal) as error:
        return None, error
    except Exception as error:  # noqa: BLE001 - the user's process raises it
        return None, explained(error) or RuntimeError(f"The worker failed:\n{traceback.format_exc()}")


def serve(requests: int, replies: int, files: socket.socket) -> None:
    _prepare_process()
    # Unbuffered, so that a request that is already waiting stays in the pipe for `poll` to see.
    with open(requests, "rb", buffering=0, closefd=False) as pipe:
        device, in_place = pickle.load(pipe)
    keep_to_its_cores(device)
    engine = Engine(device, in_place)
    receive = channel.receiver(requests)
    poll = select.poll()
    poll.register(requests, select.POLLIN)
    if not poll.poll(0):
        engine.warm_up()
    gc.freeze()
    flush = libc.fflush
    while True:
        channel.spin(poll)
        reply = _answer(engine, receive(), files)
        flush(None)
        channel.send(replies, reply)
        if isinstance(reply[1], Fatal):
            os._exit(1)


if __name__ == "__main__":
    _requests, _replies, _files = map(int, sys.argv[1:])
    try:
        serve(_requests, _replies, socket.socket(fileno=_files))
    except EOFError:
        os._exit(0)
