"""Timing, occupancy and profiles: how long an answer takes, and what it adds to a run."""

import itertools
import statistics
import time
from collections.abc import Iterator

import numpy as np

import workbench as wb
from workbench.core.analysis.bench import PRECISION
from workbench.core.devices.model import Device
from workbench.core.kernels.launch import Launch

from .harness import Row, in_turns, race, timed

SPIN = """
__kernel void spin(__global float *y, int rounds) {
    float value = y[get_global_id(0)];
    for (int i = 0; i < rounds; i++) value = value * 0.999f + EDIT;
    y[get_global_id(0)] = value;
}
"""
# nvbench's documented default for --min-time. It is not run here.
NVBENCH_FLOOR = 0.5
TRIES = 15


def _lasting(seconds: float, launch: Launch) -> Launch:
    rounds = 1000
    for _ in range(3):
        rounds = max(int(rounds * seconds / wb.bench(launch.replace(rounds=rounds), budget=0.2).median), 1)
    return launch.replace(rounds=rounds)


def _steady(launch: Launch) -> Row:
    timings = [wb.bench(launch) for _ in range(TRIES)]
    medians = [timing.median for timing in timings]
    middle = statistics.median(medians)
    tight = sum(timing.stopped == "precision" for timing in timings)
    agreeing = sum(abs(median / middle - 1) <= PRECISION for median in medians)
    return Row(
        "a ±2% median of a 1 ms kernel",
        statistics.median(timing.wall for timing in timings),
        "nvbench's documented floor (not run)",
        NVBENCH_FLOOR,
        target=2,
        note=f"{tight} of {TRIES} reached ±2%; {agreeing} lie within 2% of their common median",
    )


def _card(launch: Launch) -> Row:
    from workbench.notebook.cards.cell import Outcome, cell_card

    # A constant that no driver's cache has seen.
    edits = itertools.count(time.time_ns() % 10**7)

    def edited() -> Launch:
        return launch.replace(kernel=launch.kernel.define(EDIT=f"{next(edits)}.0f"))

    def with_card() -> None:
        new = edited()
        cell_card(Outcome(new, new.run()))

    def card_alone() -> float:
        outcome = Outcome(new := edited(), new.run())
        return timed(lambda: cell_card(outcome))

    ours, bare = race(with_card, lambda: edited().run(), rounds=11)
    (alone,) = in_turns(card_alone)
    return Row(
        "an edit with its card", ours, "the edit alone", bare, note=f"the card takes {alone * 1e3:.2f} ms"
    )


def _profiled(launch: Launch) -> Row:
    def loop() -> None:
        for _ in range(2000):
            launch.run()

    def profiled() -> None:
        with wb.profile() as profile:
            loop()
        assert profile.launches == 2000

    ours, bare = race(profiled, loop)
    return Row("2,000 short launches in a profile", ours, "with no profile", bare)


def rows(device: Device) -> Iterator[Row]:
    spin = wb.build(SPIN, defines={"EDIT": "1.0f"})["spin"]
    short = spin.bind(np.zeros(4096, "f4"), 1, global_size=4096, local_size=64)
    yield _steady(_lasting(1e-3, short))
    yield _card(short)
    yield _profiled(short)
