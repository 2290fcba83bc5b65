"""Many small submitted launches on device arrays, beside pyopencl's launch-and-wait loop."""

import itertools
from collections.abc import Iterator

import numpy as np

import workbench as wb
from benchmarks.harness import Row, race, use_driver_here
from benchmarks.loop import SAXPY, peer_queue
from workbench.core.devices.model import Device

LAUNCHES, ITEMS = 10_000, 1024
PEER = "pyopencl, launch and wait"


def rows(device: Device) -> Iterator[Row]:
    use_driver_here(device)
    import pyopencl as cl

    queue, ones = peer_queue(), np.ones(ITEMS, "f4")
    theirs, ours = cl.Program(queue.context, SAXPY).build().saxpy, wb.build(SAXPY)["saxpy"]
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    their_x, their_y = (cl.Buffer(queue.context, flags, hostbuf=ones) for _ in "xy")
    x, y = wb.to_device(ones), wb.to_device(ones)
    launch = ours.bind(1.0, x, y, global_size=ITEMS)

    def peer() -> None:
        for _ in range(LAUNCHES):
            theirs(queue, (ITEMS,), None, np.float32(1), their_x, their_y).wait()

    def one_launch() -> None:
        [launch.submit() for _ in range(LAUNCHES)][-1].result()

    def bound_anew() -> None:
        [ours.bind(1.0, x, y, global_size=ITEMS).submit() for _ in range(LAUNCHES)][-1].result()

    def in_turn() -> None:
        [steps[n % len(steps)].submit() for n in range(LAUNCHES)][-1].result()

    chain = [x, *(wb.to_device(ones) for _ in range(4))]
    steps = [launch.replace(x=source, y=target) for source, target in itertools.pairwise(chain)]
    same, anew, mixed, waiting = race(one_launch, bound_anew, in_turn, peer, rounds=5)
    cl.enqueue_copy(queue, ones, their_y)
    np.testing.assert_array_equal(y.get() - 1, 2 * (ones - 1))
    yield Row("10,000 submits of one launch on device arrays", same, PEER, waiting, 1)
    yield Row("10,000 submits, each bound anew", anew, PEER, waiting, 1)
    yield Row("10,000 submits of four launches in turn", mixed, PEER, waiting, 1)
