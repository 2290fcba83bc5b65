"""Listing devices beside clinfo and pyopencl, and how soon a kernel has an explorer on its way."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import start_new_kernel

import workbench as wb
from benchmarks.harness import Row, race
from workbench.core.devices.model import Device

_BUDGET_SECONDS = 0.3
_WARM_UP_SECONDS = 3
_MANY = "from benchmarks.harness import many_gpus\nmany = many_gpus(256)"


def _listing() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as vendors:
        # Everyone gets the same drivers.
        drivers = list(dict.fromkeys(device.driver for device in wb.devices()))
        for number, driver in enumerate(drivers):
            Path(vendors, f"{number}.icd").write_text(driver)
        environment = os.environ | {"OCL_ICD_VENDORS": vendors, "WORKBENCH_DRIVERS": ":".join(drivers)}
        environment.pop("OCL_ICD_FILENAMES", None)  # pyopencl's loader crashes on an empty one
        run = partial(subprocess.run, env=environment, check=True, capture_output=True)
        ours = [sys.executable, "-c", "import workbench; workbench.topology()"]
        theirs = [
            sys.executable,
            "-c",
            "import pyopencl; [p.get_devices() for p in pyopencl.get_platforms()]",
        ]
        mine, peer = race(partial(run, ours), partial(run, theirs))
        yield Row("a script lists the devices", mine, "pyopencl", peer)
        if shutil.which("clinfo"):
            ours = [sys.executable, "-m", "workbench.cli", "devices", "--all"]
            mine, peer = race(partial(run, ours), partial(run, ["clinfo"]))
            yield Row("`workbench devices --all`", mine, "clinfo", peer, note="clinfo also builds a kernel")


def _showing() -> Iterator[Row]:
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    assert isinstance(client, BlockingKernelClient)
    try:

        def cell(code: str) -> None:
            reply = client.execute_interactive(code, output_hook=lambda _message: None)
            assert reply["content"]["status"] == "ok", reply

        cell(f"%load_ext workbench\nimport workbench as wb\n{_MANY}")
        time.sleep(_WARM_UP_SECONDS)
        for work, code in (("the first explorer", "wb.explorer()"), ("256 devices", "wb.explorer(many)")):
            [seconds] = race(partial(cell, code), rounds=1, warm_up=0)
            yield Row(f"{work}, cell to display", seconds, "budget", _BUDGET_SECONDS, 1, "without drawing")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def rows(_device: Device) -> Iterator[Row]:
    yield from _listing()
    yield from _showing()
