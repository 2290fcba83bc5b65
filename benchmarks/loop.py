"""The loop from edit to result, beside plain pyopencl on the same device."""

import functools
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import workbench as wb
from benchmarks.harness import Row, in_turns, race, timed, use_driver_here
from workbench.core.devices.model import Device
from workbench.core.runtime.segments import Array

SAXPY = Path(__file__).with_name("saxpy.cl").read_text()
KIB, MIB = 1 << 10, 1 << 20
USUAL = "pyopencl, usual pattern"
PAUSE_AFTER_LOADING = 3.0


def edited() -> str:
    """A source that no cache has seen, down to the generated code."""
    return SAXPY.replace("x[i];", f"x[i] + {uuid.uuid4().int % 10**6}e-20f;")


def usual_pattern(queue: Any, kernel: Any, a: float, x: Array, y: Array) -> None:
    """New COPY_HOST_PTR buffers, launch, copy back."""
    import pyopencl as cl

    flags = cl.mem_flags
    x_buffer = cl.Buffer(queue.context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=x)
    y_buffer = cl.Buffer(queue.context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=y)
    kernel(queue, x.shape, None, np.float32(a), x_buffer, y_buffer)
    cl.enqueue_copy(queue, y, y_buffer)


@functools.cache
def _peer_context() -> Any:
    """Kept for good, since Intel's runtime lets a context go while a queue still uses it."""
    import pyopencl as cl

    device = next(p for p in cl.get_platforms() if "Oclgrind" not in p.name).get_devices()[0]
    return cl.Context([device])


def peer_queue() -> Any:
    import pyopencl as cl

    return cl.CommandQueue(_peer_context())


def _data_rows(device: Device, queue: Any) -> Iterator[Row]:
    import pyopencl as cl

    ours, theirs = wb.build(SAXPY)["saxpy"], cl.Program(queue.context, SAXPY).build().saxpy

    def row(work: str, size: int, home: Callable[[Array], Array], target: float | None, batch: int) -> Row:
        x = np.random.default_rng(0).random(size // 4, np.float32)
        our_x, our_y, their_y = home(x), home(np.zeros_like(x)), np.zeros_like(x)
        mine, peer = race(
            lambda: ours(2.0, our_x, our_y, global_size=x.size),
            lambda: usual_pattern(queue, theirs, 2.0, x, their_y),
            rounds=9,
            batch=batch,
        )
        np.testing.assert_allclose(our_y, their_y, rtol=1e-5)
        return Row(f"saxpy, {work}", mine, USUAL, peer, target)

    yield row("128 MiB NumPy arrays", 128 * MIB, np.array, 4 if device.kind == "gpu" else 3, 1)
    yield row("128 MiB `to_shared` arrays", 128 * MIB, wb.to_shared, 10, 1)
    yield row("4 MiB NumPy arrays", 4 * MIB, np.array, 1, 20)
    yield row("256 KiB NumPy arrays", 256 * KIB, np.array, None, 200)
    yield row("4 KiB NumPy arrays, whole call", 4 * KIB, np.array, 1 / 3, 1000)


class Session:
    """An IPython shell that runs the saxpy cell either way."""

    def __init__(self) -> None:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        self.shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
        self.names = self.shell.user_ns
        self.names.update(a=2.0, x=np.ones(1024, "f4"), y=np.zeros(1024, "f4"))

    def cell(self, text: str) -> None:
        from IPython.utils.capture import capture_output

        with capture_output():
            self.shell.run_cell(text).raise_error()

    def ours(self) -> None:
        self.cell(f"%%clkernel --global x.size\n{edited()}")

    def theirs(self) -> None:
        names = self.names
        if "queue" not in names:
            names["queue"] = peer_queue()
            names["cl_ctx"] = names["queue"].context
        self.cell(f"%%cl_kernel\n{edited()}")
        usual_pattern(names["queue"], names["saxpy"], names["a"], names["x"], names["y"])


def _first_result(who: str) -> float:
    session = Session()
    session.cell("%load_ext workbench" if who == "ours" else "%load_ext pyopencl.ipython_ext")
    time.sleep(PAUSE_AFTER_LOADING)
    return timed(getattr(session, who))


def _in_new_python(script: str, env: Mapping[str, str]) -> float:
    return float(
        subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True).stdout
    )


def _start_rows(our_env: Mapping[str, str]) -> Iterator[Row]:
    def first(who: str) -> float:
        script = f"from benchmarks.loop import _first_result; print(_first_result({who!r}))"
        return _in_new_python(script, our_env if who == "ours" else os.environ)

    def loading(statement: str) -> float:
        shell = "from IPython import InteractiveShell; shell = InteractiveShell(); from time import perf_counter as now"
        return _in_new_python(
            f"{shell}; start = now(); shell.run_cell({statement!r}); print(now() - start)", our_env
        )

    mine, peer = in_turns(lambda: first("ours"), lambda: first("theirs"), rounds=3, warm_up=0)
    yield Row("first result, 3 s after loading", mine, "pyopencl's first", peer, 3)
    mine, peer = in_turns(
        lambda: loading("%load_ext workbench"), lambda: loading("import pyopencl"), rounds=3
    )
    yield Row("`%load_ext workbench` returns", mine, "`import pyopencl`", peer, 1)


def rows(device: Device) -> Iterator[Row]:
    # We discover every driver, as for a user. The peer is given the one that it needs.
    our_env = {**os.environ, "WORKBENCH_DEVICE": device.id}
    use_driver_here(device)
    yield from _data_rows(device, peer_queue())
    session = Session()
    session.cell("%load_ext workbench\n%load_ext pyopencl.ipython_ext")
    mine, peer = race(session.ours, session.theirs, rounds=21, warm_up=2)
    yield Row("edited cell to result", mine, "`%%cl_kernel` and a launch", peer, 1 / 1.25)
    yield from _start_rows(our_env)
