"""Timing us and a peer in turns, so that both meet the same machine."""

import importlib
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import workbench as wb
from workbench.core.devices.model import Device, Topology
from workbench.core.runtime import drivers


@dataclass(frozen=True)
class Row:
    """`target` is the least `speedup` aimed at: 3 is three times faster, 1/3 at most three times slower."""

    work: str
    ours: float
    peer_name: str
    peer: float
    target: float | None = None
    note: str = ""

    @property
    def speedup(self) -> float:
        return self.peer / self.ours


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def in_turns(
    *contenders: Callable[[], float], rounds: int = 7, batch: int = 1, warm_up: int = 1
) -> list[float]:
    """The median of the seconds that each contender reports. Each round gives every one `batch` goes."""
    samples: list[list[float]] = [[] for _ in contenders]
    for contender in contenders:
        for _ in range(warm_up):
            contender()
    for _ in range(rounds):
        for contender, mine in zip(contenders, samples, strict=True):
            mine.extend(contender() for _ in range(batch))
    return [statistics.median(mine) for mine in samples]


def race(*actions: Callable[[], object], rounds: int = 7, batch: int = 1, warm_up: int = 1) -> list[float]:
    """The median wall time of each action."""
    contenders = [lambda action=action: timed(action) for action in actions]
    return in_turns(*contenders, rounds=rounds, batch=batch, warm_up=warm_up)


def use_driver_here(device: Device) -> None:
    """Let a peer's pyopencl in this process see the device's driver alone. Call before its first use."""
    os.environ.update(drivers.environment(device))


def many_gpus(count: int) -> Topology:
    """A topology with so many copies of the sample's GPU."""
    sample = Topology.sample()
    gpus = tuple(replace(sample.devices[0], id=f"many/gpu{n}", index=n) for n in range(count))
    return Topology((replace(sample.platforms[0], devices=gpus),))


def collect(suite: str, device_id: str) -> list[Row]:
    """A suite's rows, with the device current."""
    device = wb.use(device_id).device
    return list(importlib.import_module(f"benchmarks.{suite}").rows(device))
