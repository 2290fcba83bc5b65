import concurrent.futures
import gc
import os
import signal
import threading
import time
import weakref

import numpy as np
import pytest

import workbench as wb

PROGRAM = """
__kernel void step(__global uint *y, uint k, long where) { y[where] = y[0] * 31 + k; }
__kernel void copy(__global const uint *x, __global uint *y) { *y = *x; }
__kernel void endless(volatile __global uint *flag) { while (!*flag) {} }
__kernel void say(__global uint *y, int n) { printf("%d\\n", n); }
"""
QUIET = PROGRAM[: PROGRAM.index("__kernel void say")]
FAR = 1 << 32


@pytest.fixture
def k():
    program = wb.build(QUIET)
    return lambda name, *args, **options: program[name].bind(*args, global_size=1, **options)


@pytest.fixture(scope="module")
def two():
    return wb.queue(), wb.queue()


def cell(value=0):
    return np.array([value], "u4")


def hashed(steps):
    value = 0
    for step in steps:
        value = (value * 31 + step) % 2**32
    return value


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
@pytest.mark.parametrize("spread", [False, True], ids=["one queue", "two queues"])
def test_launches_on_the_same_memory_run_in_order(k, two, home, spread):
    y = home(cell())
    futures = [
        k("step", y[:] if i % 7 == 0 else y, i, 0, device=two[spread and i % 2]).submit() for i in range(300)
    ]
    assert not concurrent.futures.wait(futures, 60).not_done
    assert (y.get() if home is wb.to_device else y)[0] == hashed(range(300))
    assert all(0 < future.result().seconds <= future.result().wall for future in futures)


def test_run_and_get_wait_for_what_was_submitted(k, two):
    y, out = wb.to_device(cell()), cell()
    launch = k("step", y, 1, 0, device=two[0])
    for _ in range(2000):
        launch.submit()
    k("copy", y, out).run()
    for _ in range(2000):
        launch.submit()
    assert (out[0], y.get()[0]) == (hashed([1] * 2000), hashed([1] * 4000))


def test_a_copy_to_shared_memory_waits_too(k):
    y = cell()
    for _ in range(200):
        k("step", y, 1, 0).submit()
    assert wb.to_shared(y)[0] == hashed([1] * 200)


def test_after_holds_back_only_its_own_queue(k, two):
    gate, x, first, second = concurrent.futures.Future(), cell(5), cell(), cell()
    held = k("copy", x, first, device=two[0]).submit(after=gate)
    assert k("copy", x, second, device=two[1]).submit().result(60).queue == two[1].name
    assert (held.done(), first[0], second[0]) == (False, 0, 5)
    gate.set_result(None)
    assert held.result(60).changed == ("y",)
    with pytest.raises(wb.LaunchError, match="after takes futures"):
        k("copy", x, first).submit(after=[3])


def test_queues_of_one_device_overlap_and_a_fault_stays_in_its_own(k, two):
    resident, y = wb.to_device(cell(9)), cell()
    for queue in two:
        k("step", y, 0, 0, device=queue).submit().result()
    endless = k("endless", cell(), device=two[0]).submit(timeout=3)
    behind = k("step", cell(), 1, 0, device=two[0]).submit()
    k("step", y, 4, 0, device=two[1]).submit().result()
    assert not endless.done()
    assert isinstance(endless.exception(), wb.KernelFault)
    assert (behind.exception(), y[0], resident.get()[0]) == (None, 4, 9)


def test_a_fault_fails_what_depends_on_it_and_nothing_else(k):
    a, b, c, other, gate = cell(1), cell(), cell(), cell(), concurrent.futures.Future()
    earlier = k("step", other, 1, 0).submit(after=gate)
    wild = k("step", a, 1, FAR).submit()
    by_memory, in_turn = k("copy", a, b).submit(), k("copy", b, c).submit()
    by_name, unrelated = k("step", cell(), 1, 0).submit(after=[wild]), k("step", other, 2, 0).submit()
    gate.set_result(None)
    assert isinstance(wild.exception(), wb.KernelFault)
    for future in (by_memory, in_turn, by_name):
        with pytest.raises(wb.LaunchError, match="depends on step, which failed"):
            future.result()
    assert (earlier.exception(), unrelated.exception(), other[0], b[0]) == (None, None, 33, 0)
    k("copy", a, b).submit().result()
    assert b[0] == 1


def test_a_failure_that_nobody_looks_at_is_not_lost(k):
    y = wb.to_device(cell())
    k("step", y, -1, 0).submit()
    with pytest.raises(wb.LaunchError, match="k is -1"):
        y.get()
    assert y.get()[0] == 0


def test_a_bad_argument_among_many_small_launches_fails_from_there_on(k):
    y, gate = wb.to_device(cell()), concurrent.futures.Future()
    futures = [k("step", y, -1 if i == 200 else i, 0).submit(after=() if i else gate) for i in range(300)]
    gate.set_result(None)
    kinds = [type(future.exception()) for future in futures]
    assert kinds == [type(None)] * 200 + [wb.ArgumentError] + [wb.LaunchError] * 99
    assert y.get()[0] == hashed(range(200))


def test_each_launch_keeps_its_own_output():
    say, y = wb.build(PROGRAM)["say"], wb.to_device(cell())
    futures = [say.bind(y, n, global_size=1).submit() for n in range(30)]
    assert [future.result().output for future in futures] == [f"{n}\n" for n in range(30)]


def test_cancelling(k):
    y = cell()
    held = k("step", y, 1, 0).submit(after=concurrent.futures.Future())
    dependent, plain = k("step", cell(), 2, 0).submit(after=held), k("step", y, 3, 0).submit()
    assert held.cancel()
    assert (type(dependent.exception()), plain.exception(), y[0]) == (wb.LaunchError, None, 3)


def test_an_interrupt_while_waiting_stops_the_queue(k):
    endless, queued = k("endless", cell()).submit(), k("step", cell(), 1, 0).submit()
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        queued.result()
    assert queued.cancelled() and "interrupted" in str(endless.exception(5))
    assert k("step", cell(), 1, 0).submit().result().changed == ("y",)


def test_a_future_lets_go_of_its_arrays(k):
    y = cell()
    alive, future = weakref.ref(y), k("step", y, 1, 0).submit()
    del y
    future.result()
    deadline = time.monotonic() + 5
    while alive() is not None and time.monotonic() < deadline:
        gc.collect()
    assert alive() is None


def test_an_overrun_among_mixed_launches_fails_only_those_that_it_affects(k):
    a, b, other, gate = *(wb.to_device(cell()) for _ in range(3)), concurrent.futures.Future()
    futures = [k("step", other, 0, 0).submit(after=gate)]
    rounds = [
        (k("step", other, n, 0).submit(), k("step", a, 1, int(n == 200)).submit(), k("copy", a, b).submit())
        for n in range(300)
    ]
    gate.set_result(None)
    futures += [unrelated for unrelated, _, _ in rounds]
    assert all(future.result().seconds > 0 and future.result().name == "step" for future in futures)
    assert len({future.result().started for future in futures}) < 250
    fault = rounds[200][1].exception()
    assert isinstance(fault, wb.KernelFault) and str(fault).startswith("step wrote past the end of y")
    assert all(wild.exception() and copy.exception() for _, wild, copy in rounds[200:])
    assert other.get()[0] == hashed(range(300))


def test_slices_of_one_array_are_not_taken_for_separate_arrays(k):
    whole, total, gate = wb.device_zeros(2, "u4"), wb.to_device(cell()), concurrent.futures.Future()
    first = whole[:1]
    futures = [k("copy", whole, total).submit(after=gate)]
    for n in range(100):
        futures += [k("step", first, n, 0).submit(), k("copy", whole, total).submit()]
    gate.set_result(None)
    assert not any(future.exception() for future in futures) and total.get()[0] == hashed(range(100))
