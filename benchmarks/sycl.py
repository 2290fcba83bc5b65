"""SYCL from edit to result, beside `icpx -fsycl -O2` building and running the same kernel."""

import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import workbench as wb
from benchmarks.harness import Row, in_turns, race, timed
from workbench.core.devices.model import Device
from workbench.core.kernels.launch import Launch
from workbench.core.runtime import queues
from workbench.core.runtime.segments import Array
from workbench.core.runtime.sycl import icpx, toolchain
from workbench.core.runtime.sycl.info import runs_sycl

SOURCES = Path(__file__).with_name("sycl_sources")
PEER = "icpx -fsycl -O2"
ITEMS, GROUP = 1 << 16, 256
MANY_ITEMS, LAUNCHES = 1 << 22, 21
ROUNDS = 3
# Long enough for a new worker to have started, as it has when a user gets to the first cell.
WARMING_SECONDS = 1.0


def edited(name: str) -> str:
    """A kernel that no cache has seen, down to the generated code."""
    return (SOURCES / f"{name}.cpp").read_text().replace("EDIT", f"{uuid.uuid4().int % 10**6}e-20f")


def as_program(kernel: str) -> str:
    return (SOURCES / "main.cpp").read_text().replace("// KERNEL", kernel)


def bound(source: str, x: Array, y: Array, device: queues.Queue | None = None) -> Launch:
    kernel = wb.build(source, device=device)["work"]
    arguments = (x, y, wb.local(GROUP))[: len(kernel.parameters)]
    launch: Launch = kernel.bind(*arguments, global_size=x.size, local_size=GROUP)
    return launch


def run_kernel(source: str, device: queues.Queue | None = None) -> None:
    bound(source, np.ones(ITEMS, "f4"), np.zeros(ITEMS, "f4"), device).run()


def run_program(source: str, device: queues.Queue | None = None) -> None:
    wb.build(source, device=device).main(ITEMS, 1)


def show_error(source: str) -> None:
    try:
        wb.build(source)
    except wb.BuildError:
        return
    raise AssertionError("the broken kernel was built")


class Peer:
    def __init__(self, compiler: toolchain.Compiler, device: Device, folder: Path) -> None:
        self._command = [compiler.path, *compiler.options(), "main.cpp", "-o", "main"]
        self._run = partial(subprocess.run, cwd=folder, env=compiler.environment(device), capture_output=True)
        self._folder = folder

    def build(self, kernel: str, *, check: bool = True) -> None:
        (self._folder / "main.cpp").write_text(as_program(kernel))
        self._run(self._command, check=check)

    def kernel_seconds(self, items: int, launches: int) -> float:
        return float(self._run(["./main", str(items), str(launches), "print"], check=True).stdout)

    def edit(self, name: str) -> None:
        self.build(edited(name))
        self.kernel_seconds(ITEMS, 1)


def after_restart(run: Callable[[str, queues.Queue], None], source: str, device: Device) -> float:
    """In a new worker, which has built no SYCL."""
    with queues.disposable(device) as queue:
        time.sleep(WARMING_SECONDS)
        return timed(lambda: run(source, queue))


def _speed_row(name: str, peer: Peer) -> Row:
    peer.build(source := edited(name))
    x, y = wb.to_shared(np.ones(MANY_ITEMS, "f4")), wb.shared_zeros(MANY_ITEMS, "f4")
    launch = bound(source, x, y)
    ours, theirs = in_turns(
        lambda: float(np.median([launch.run().seconds for _ in range(LAUNCHES)])),
        lambda: peer.kernel_seconds(MANY_ITEMS, LAUNCHES),
        rounds=15,
    )
    return Row(f"SYCL kernel's device time, {name}", ours, f"built by {PEER}", theirs, 1 / 1.1)


def _data_rows() -> Iterator[Row]:
    ours = wb.build((SOURCES / "saxpy.cpp").read_text())["saxpy"]
    theirs = wb.build(Path(__file__).with_name("saxpy.cl"))["saxpy"]
    for label, count, batch in (("4 KiB", 1 << 10, 200), ("128 MiB", 1 << 25, 1)):
        x, y = np.ones(count, "f4"), np.zeros(count, "f4")
        calls = (partial(kernel, 2.0, x, y, global_size=count) for kernel in (ours, theirs))
        sycl, opencl = race(*calls, batch=batch)
        yield Row(f"SYCL saxpy, {label} arrays in and out", sycl, "the workbench's OpenCL", opencl)


def rows(device: Device) -> Iterator[Row]:
    compiler = toolchain.find()
    if not runs_sycl(device) or compiler is None or compiler.is_acpp:
        return
    icpx.precompile(compiler, [])
    with tempfile.TemporaryDirectory() as folder:
        peer = Peer(compiler, device, Path(folder))
        kernel, program = edited("math"), as_program(edited("math"))
        math, whole, kernel_again, program_again, plain = in_turns(
            lambda: timed(lambda: run_kernel(edited("math"))),
            lambda: timed(lambda: run_program(as_program(edited("math")))),
            lambda: after_restart(run_kernel, kernel, device),
            lambda: after_restart(run_program, program, device),
            lambda: timed(lambda: peer.edit("math")),
            rounds=ROUNDS,
        )
        yield Row("SYCL kernel, edit to result: indexing and math", math, PEER, plain, 12)
        groups, peer_groups = race(
            lambda: run_kernel(edited("groups")), lambda: peer.edit("groups"), rounds=ROUNDS
        )
        yield Row("SYCL kernel, edit to result: groups, atomics, local memory", groups, PEER, peer_groups, 7)
        broken = edited("math").replace("get_global_id", "get_globl_id")
        error, peer_error = race(
            lambda: show_error(broken), lambda: peer.build(broken, check=False), rounds=ROUNDS
        )
        yield Row("SYCL kernel, a compile error shown", error, PEER, peer_error, 4)
        yield Row("SYCL program, edit to result", whole, PEER, plain, 2)
        yield Row("SYCL kernel, unchanged after a restart", kernel_again, PEER, plain, 20)
        yield Row("SYCL program, unchanged after a restart", program_again, PEER, plain, 20)
        yield from (_speed_row(name, peer) for name in ("math", "groups"))
    yield from _data_rows()
