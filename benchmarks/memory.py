"""Resident memory of both processes over many launches and rebuilds: `python -m benchmarks.memory`."""

import numpy as np
import psutil

import workbench as wb
from benchmarks.loop import SAXPY, edited
from workbench.core.units import format_bytes

LAUNCHES, REBUILDS, REPORTS = 100_000, 1_000, 5


def main() -> None:
    saxpy, worker = wb.build(SAXPY)["saxpy"], wb.queue().worker
    x, y = np.ones(1024, "f4"), np.zeros(1024, "f4")
    print("| after | user's process | worker |\n|---|---|---|")
    for count, what in ((LAUNCHES, "launches"), (REBUILDS, "rebuilds")):
        for done in range(1, count + 1):
            (saxpy if what == "launches" else wb.build(edited())["saxpy"])(
                float(done), x, y, global_size=x.size
            )
            if done % (count // REPORTS) == 0:
                sizes = (format_bytes(psutil.Process(pid).memory_info().rss) for pid in (None, worker.pid))
                print(f"| {done:,} {what} | {' | '.join(sizes)} |", flush=True)


if __name__ == "__main__":
    main()
