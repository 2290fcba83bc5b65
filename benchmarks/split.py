"""One launch over two devices: a GPU and the CPU, or else the two halves of the CPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import workbench as wb
from workbench.core.devices.model import Device

from .harness import Row, race

SOURCE = """
__kernel void orbit(int steps, __global const float8 *x, __global float8 *y) {
    size_t i = get_global_id(0);
    float8 v = x[i];
    for (int step = 0; step < steps; step++) v = 3.7f * v * (1 - v);
    y[i] = v;
}
"""
# The compute-bound kernel is given enough steps to take this long on the first device.
SECONDS = 0.2
SETTLING_RUNS = 40


def _team(device: Device) -> list[Device]:
    if device.kind != "cpu":
        return [device, *wb.devices("cpu")[:1]]
    return (
        device.partition([device.compute_units // 2] * 2)
        if min(device.max_parts, device.compute_units) > 1
        else []
    )


def rows(device: Device) -> Iterator[Row]:
    team = _team(device)
    if len(team) < 2:
        return
    orbit, items = wb.build(SOURCE)["orbit"], 1 << (18 if device.kind == "cpu" else 21)
    x = np.random.default_rng(0).random((items, 8), np.float32)
    launch = orbit.bind(256, x, np.zeros_like(x), global_size=items, local_size=64, device=team[0])
    steps = round(256 * SECONDS / min(launch.run().seconds for _ in range(3)))
    launch = launch.replace(steps=steps)

    ways: dict[str, dict[str, Any]] = {
        "sliced": {"sliced": ("x", "y")},
        "merged": {},
        "dynamic": {"sliced": ("x", "y"), "dynamic": True},
    }
    splits = {name: wb.split(launch, team, **options) for name, options in ways.items()}
    first, second = splits["sliced"].devices
    # A CPU beside a GPU would take many seconds over the whole range.
    fraction = 1 if device.kind == "cpu" else 128
    slower = launch.replace(
        device=second, global_size=(part := items // fraction), x=x[:part], y=x[:part].copy()
    )
    actions = [launch.replace(device=first).run, slower.run, *(split.run for split in splits.values())]
    one, other, *ours = race(*actions, rounds=5, warm_up=2)
    ideal = 1 / (1 / one + 1 / (other * fraction))
    for (name, split), seconds in zip(splits.items(), ours, strict=True):
        shares = " + ".join(f"{share:.1%}" for share in split.shares)
        yield Row(f"compute-bound, {name}", seconds, "the sum of both devices' own rates", ideal, 0.9, shares)

    for work, size, batch in (("memory-bound, 8 MiB", 1 << 18, 10), ("small, 4 KiB", 128, 200)):
        light = launch.replace(steps=1, x=x[:size], y=np.zeros_like(x[:size]), global_size=size)
        split, alone = wb.split(light, team), [light.replace(device=member).run for member in team]
        mine, *theirs = race(split.run, *alone, batch=batch, warm_up=SETTLING_RUNS)
        shares = " + ".join(f"{share:.1%}" for share in split.shares)
        yield Row(work, mine, "the best device alone", min(theirs), 1 / 1.1, shares)
