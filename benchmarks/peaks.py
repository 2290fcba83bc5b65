"""`wb.peaks` against clpeak: how long each takes, and the figures that each reaches.

A rate is shown as the time for a fixed amount of work, so that a speedup of 0.95 is 95% of clpeak's rate.
"""

import re
import shutil
import subprocess
import time
from collections.abc import Iterator

from workbench.core.analysis.peaks import peaks
from workbench.core.analysis.rates import format_rate
from workbench.core.devices.model import Device
from workbench.core.runtime import drivers, queues

from .harness import Row

TESTS = ("global-bandwidth", "compute-sp", "compute-dp", "transfer-bandwidth", "kernel-latency")
REACH = 0.95


def _best(output: str, heading: str, entry: str) -> float | None:
    section = output.partition(heading)[2].partition("\n\n")[0]
    return max((float(n) * 1e9 for n in re.findall(rf"{entry}.*: ([\d.]+)", section)), default=None)


def rows(device: Device) -> Iterator[Row]:
    clpeak = shutil.which("clpeak")
    if clpeak is None:
        raise SystemExit("This benchmark needs clpeak, as from `apt install clpeak`.")
    # Both start from nothing: a new process, and a build.
    queues.resolve(device).worker.stop()
    start = time.perf_counter()
    ours = peaks(device, refresh=True)
    middle = time.perf_counter()
    command = [clpeak, "-p", "0", "-d", str(device.index), *(f"--{test}" for test in TESTS)]
    output = subprocess.run(
        command, env=drivers.environment(device), capture_output=True, text=True, check=True
    ).stdout
    yield Row(
        "measuring the peaks", middle - start, "clpeak, same five tests", time.perf_counter() - middle, 5
    )
    for work, unit, rate, heading, entry in (
        ("1 GB read", "B", ours.read_bandwidth, "Global memory bandwidth", "float"),
        ("1 GFLOP in fp32", "FLOP", ours.flops, "Single-precision", "float"),
        ("1 GFLOP in fp64", "FLOP", ours.flops64, "Double-precision", "double"),
        ("1 GB to the device", "B", ours.to_device, "Transfer bandwidth", "enqueueWriteBuffer"),
        ("1 GB from the device", "B", ours.from_device, "Transfer bandwidth", "enqueueReadBuffer"),
    ):
        if rate and (theirs := _best(output, heading, entry)):
            note = f"{format_rate(rate, unit)} against {format_rate(theirs, unit)}"
            yield Row(f"{work} at the peak rate", 1e9 / rate, "clpeak's best", 1e9 / theirs, REACH, note)
    if latency := re.search(r"launch latency : ([\d.]+) us", output):
        yield Row(
            "launch latency", ours.latency, "clpeak", float(latency[1]) * 1e-6, note="median against mean"
        )
