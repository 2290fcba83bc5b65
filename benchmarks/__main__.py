"""Runs each suite in a process of its own and prints one table. A suite is a module with `rows(device)`."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import workbench as wb
from benchmarks.harness import Row, collect
from workbench.core.units import format_seconds

SUITES = ("loop", "explorer", "editor", "sycl", "timing", "peaks", "tune", "queues", "split", "fuse")


def _line(row: Row) -> str:
    verdict = (
        "" if row.target is None else f"{row.target:.3g}× {'met' if row.speedup >= row.target else 'MISSED'}"
    )
    peer = f"{format_seconds(row.peer)} ({row.peer_name})"
    return (
        f"| {row.work} | {format_seconds(row.ours)} | {peer} | {row.speedup:.2f}× | {verdict} | {row.note} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time the workbench beside its peers."
    )
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default"
    )
    parser.add_argument("--device", help="a selector; the default device if left out")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(unknown)}")
    device = wb.queue(options.device).device
    print(f"{device.name} ({device.platform}), {len(os.sched_getaffinity(0))} host cores\n")
    print("| work | workbench | peer | speed-up | target | note |\n|---|---|---|---|---|---|", flush=True)
    for suite in options.suites or SUITES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print("\n".join(map(_line, pool.submit(collect, suite, device.id).result())), flush=True)


if __name__ == "__main__":
    main()
