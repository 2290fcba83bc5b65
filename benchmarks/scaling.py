"""Every feature through each interface, at a usual size and ten times that: `python -m benchmarks.scaling`."""

import functools
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import workbench as wb
from benchmarks.harness import many_gpus, race
from benchmarks.loop import Session
from workbench.core.units import format_seconds

Action = Callable[[], object]
Cases = dict[str, Action]

WIDTH, ROWS, FUNCTIONS, STEPS, POINTS, DEVICES = 1040, 1000, 20, 100, 20, 25
HEAT = """__kernel void heat(__global const float *u, __global float *v, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), i = y * w + x;
    bool inside = x > 0 && y > 0 && x < w - 1 && y < h - 1;
    v[i] = inside ? 0.25f * (u[i - 1] + u[i + 1] + u[i - w] + u[i + w]) : u[i];
}"""
SYCL = (
    HEAT.replace("__kernel void heat(", "void heat(sycl::nd_item<2> at, ")
    .replace("__global ", "")
    .replace("get_global_id(0)", "at.get_global_id(1)")
    .replace("y = get_global_id(1)", "y = at.get_global_id(0)")
)


def _plate(scale: int) -> tuple[Any, Any, Any]:
    """A grid, room for its next step, and that step."""
    u = np.random.default_rng(1).random((ROWS * scale, WIDTH), np.float32)
    right = u.copy()
    right[1:-1, 1:-1] = 0.25 * (u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1])
    return u, np.zeros_like(u), right


def _heat(u: Any, v: Any) -> Any:
    return wb.build(HEAT)["heat"].bind(u, v, *u.shape[::-1], global_size=u.shape[::-1], local_size=(16, 4))


def _long_source(scale: int) -> str:
    """Five lines a kernel, and a number that no cache has seen."""
    kernels = (HEAT.replace("heat", f"heat{n}") for n in range(FUNCTIONS * scale))
    return "\n".join(kernels).replace("0.25f", f"0.25{uuid.uuid4().int % 10**5:05}f", 1)


def _by_data(scale: int) -> Cases:
    u, v, right = _plate(scale)
    launch, resident = _heat(u, v), _heat(wb.to_device(u), wb.to_device(v))
    sycl = wb.build(SYCL)["heat"].bind(u, v, *u.shape[::-1], global_size=u.shape)
    photo = np.random.default_rng(2).integers(256, size=(*u.shape, 3), dtype="u1")
    blur = wb.fuse(lambda rgb: wb.correlate(rgb.astype("f4"), np.ones((3, 3)) / 9).astype("u1"))
    split = wb.split(launch, wb.queue().device.partition([1, 1]))
    trace = wb.trace(launch)
    return {
        "`run`": launch.run,
        "`run`, SYCL": sycl.run,
        "`run`, device arrays": resident.run,
        "`wb.to_device`": lambda: wb.to_device(u),
        "`DeviceArray.get`": resident.arguments["u"].get,
        "`wb.verify`": lambda: wb.verify(launch, {"v": right}),
        "`wb.bench`": lambda: wb.bench(launch),
        "`wb.occupancy`": lambda: wb.occupancy(launch),
        "`wb.trace`": lambda: wb.trace(launch),
        "a trace's plot": lambda: wb.plot(trace).png(),
        "`wb.roofline`": lambda: wb.roofline(launch),
        "`wb.check`": lambda: wb.check(launch),
        "`wb.tune` of the local size": lambda: wb.tune(launch),
        "`wb.split`": split.run,
        "`wb.fuse`, RGB bytes": lambda: blur(photo),
    }


def _by_count(scale: int) -> Cases:
    u, v = (array[:64].copy() for array in _plate(1)[:2])
    step = _heat(wb.to_device(u), wb.to_device(v))
    steps = [step.replace(h=64 - n % 2) for n in range(STEPS * scale)]

    def profiled() -> Any:
        with wb.profile() as profile:
            for launch in steps:
                launch.run()
        return profile

    def swept() -> Any:
        return wb.sweep(lambda n: step.replace(h=2 + n % 60), {"n": range(POINTS * scale)})

    profile, sweep = profiled(), swept()
    return {
        f"`wb.build`, {FUNCTIONS} kernels": lambda: wb.build(_long_source(scale)),
        f"`wb.sequence`, {STEPS} launches": lambda: wb.sequence(*steps).run(),
        f"`submit`, {STEPS} launches": lambda: [launch.submit() for launch in steps][-1].result(),
        f"`wb.profile`, {STEPS} launches": profiled,
        "a profile's plot": lambda: wb.plot(profile).png(),
        f"`wb.sweep`, {POINTS} points": swept,
        "a sweep's plot": lambda: wb.plot(sweep).png(),
    }


def _magic(scale: int) -> Cases:
    session = Session()
    session.cell("%load_ext workbench")
    names = dict(zip(("u", "v", "right"), _plate(scale), strict=True), w=WIDTH, h=ROWS * scale)

    def cell(flags: str, source: str = HEAT) -> None:
        session.names.update(names)
        session.cell(f"%%clkernel --global (w, h) --local (16, 4) {flags}\n{source}")

    flags = {"a run": "", "`--expect`": "--expect v=right", "`--plot`": "--plot", "`--check`": "--check"}
    cases: Cases = {name: functools.partial(cell, words) for name, words in flags.items()}
    cases[f"an edit, {FUNCTIONS} kernels"] = lambda: session.cell(f"%%clkernel\n{_long_source(scale)}")
    return cases


def _widgets(scale: int) -> Cases:
    topology, launch = many_gpus(DEVICES * scale), _heat(*_plate(scale)[:2])
    return {
        f"`wb.explorer`, {DEVICES} devices": lambda: wb.explorer(topology).close(),
        "`wb.occupancy_calculator`": lambda: wb.occupancy_calculator(launch).close(),
    }


def _command_line(scale: int, folder: str) -> Cases:
    file = Path(folder, f"{scale}.json")
    file.write_text(many_gpus(DEVICES * scale).to_json())
    command = [sys.executable, "-m", "workbench.cli", "devices", "--file", str(file)]
    return {
        f"`devices {flag}`, {DEVICES} devices": functools.partial(
            subprocess.run, [*command, flag], check=True, capture_output=True
        )
        for flag in ("gpu", "--all", "--hicr")
    }


def main() -> None:
    print("| interface | work | usual size | ten times that |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        interfaces: list[tuple[str, Callable[[int], Cases]]] = [
            ("Python", _by_data),
            ("Python", _by_count),
            ("magic", _magic),
            ("widget", _widgets),
            ("command line", functools.partial(_command_line, folder=folder)),
        ]
        for interface, cases in interfaces:
            usual, large = cases(1), cases(10)
            for work, pair in zip(usual, zip(usual.values(), large.values(), strict=True), strict=True):
                times = (format_seconds(race(action, rounds=3)[0]) for action in pair)
                print(f"| {interface} | {work} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
