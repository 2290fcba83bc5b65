"""Work on a remote device gives what it gives on a local one."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import workbench as wb
from workbench.core.runtime import queues
from workbench.core.runtime.remote import link, pieces

ENDLESS = "__kernel void spin(volatile __global int *a) { while (a[0] == 0) a[1]++; }"


@pytest.fixture(scope="module")
def far(start_cluster):
    with start_cluster("server") as cluster:
        (device,) = cluster.connect()
        yield device


@pytest.fixture
def traffic(monkeypatch):
    """The sizes of the pieces that were sent, and of those that came back."""
    sent, received = [], []
    read, write = pieces.read, pieces.write
    monkeypatch.setattr(pieces, "read", lambda some, at: sent.extend(p.size for p in some) or read(some, at))
    monkeypatch.setattr(
        pieces, "write", lambda some, at: received.extend(p.size for p in some) or write(some, at)
    )
    return sent, received


def ramp(n):
    return np.arange(n, dtype="f4")


@pytest.mark.parametrize("n", [1, 1000, 9_000_001])
def test_launch(far, saxpy, n):
    x, y = ramp(n) + 1, np.ones(n, "f4")
    run = saxpy(2.0, x, y, global_size=n, device=far)
    np.testing.assert_array_equal(y, 1 + 2 * x)
    assert run.device == far and run.changed == ("y",)
    assert 0 < run.transfers < run.wall


def test_shared_and_strided_arrays(far, saxpy):
    x, y = ramp(200)[::2], wb.shared_zeros(100, "f4")
    for _ in range(2):
        saxpy(1.0, x, y, global_size=100, device=far)
        y += 1
    np.testing.assert_array_equal(y, 2 * x + 2)
    assert not wb.accessible(y, far)


def test_only_what_differs_travels(far, kernel, traffic):
    first = kernel("__kernel void first(__global float *x) { x[0] += 1; }", device=far)
    x = ramp(4 << 20)
    first(x, global_size=1)
    sent, received = traffic
    assert sum(sent) >= x.nbytes and sum(received) == pieces.PIECE_BYTES
    sent.clear()
    x[2 << 20] = -1
    first(x, global_size=1)
    assert sum(sent) == pieces.PIECE_BYTES
    assert x[0] == 2 and x[2 << 20] == -1


def test_device_arrays_stay_there(far, saxpy, traffic):
    x, y = wb.to_device(ramp(3_000_000), far), wb.device_zeros(3_000_000, "f4", far)
    traffic[0].clear()
    wb.sequence(saxpy.bind(1.0, x, y, global_size=x.size, device=far), repeat=2).run()
    assert traffic == ([], [])
    y[5:8].set([1, 2, 3])
    np.testing.assert_array_equal(y[3:9].get(), [6, 8, 1, 2, 3, 16])
    np.testing.assert_array_equal(wb.to_device(y).get()[8:], 2 * ramp(x.size)[8:])
    assert wb.accessible(x, far) and not wb.accessible(x, wb.queue())
    with pytest.raises(wb.ArgumentError, match="@server"):
        saxpy(1.0, x, y, global_size=1)


def test_the_data_path_of_a_gpu(far, saxpy):
    y = np.zeros(500_000, "f4")
    with queues.disposable(far, in_place=False) as queue:
        saxpy(3.0, wb.to_device(ramp(y.size), queue), y, global_size=y.size, device=queue)
    np.testing.assert_array_equal(y, 3 * ramp(y.size))


def test_headers_output_and_build_errors(far, kernel, tmp_path):
    (tmp_path / "answer.h").write_text("#define ANSWER 42\n")
    source = '#include "answer.h"\n__kernel void say(int n) { printf("%d\\n", ANSWER + n); }'
    assert kernel(source, include_dirs=tmp_path, device=far)(1, global_size=1).output == "43\n"
    with pytest.raises(wb.BuildError) as caught:
        wb.build("\n__kernel void broken(int n) { m; }", device=far)
    assert caught.value.diagnostics[0].line == 2


def test_faults_leave_the_arrays_and_the_dask_worker(far, saxpy, kernel):
    y = np.zeros(1000, "f4")
    with pytest.raises(wb.KernelFault, match="past the end of y"):
        saxpy(1.0, ramp(1024), y, global_size=1024, device=far)
    wild = kernel(
        "__kernel void wild(volatile __global float *y) { y[1000] = 1; y[1 << 30] = 1; }", device=far
    )
    resident = wb.to_device(y, far)
    with pytest.raises(wb.KernelFault, match=r"(?s)crashed.*past the end of y.*destroyed"):
        wild(y, global_size=1)
    with pytest.raises(wb.DeviceError, match="destroyed"):
        resident.get()
    assert not y.any()
    saxpy(1.0, ramp(1000), y, global_size=1000, device=far)
    np.testing.assert_array_equal(y, ramp(1000))


def test_a_kernel_may_run_for_longer_than_a_worker_may_be_silent(far, kernel, monkeypatch):
    spin = kernel(ENDLESS, device=far)
    monkeypatch.setattr(link, "SILENCE_SECONDS", 3.0)
    with pytest.raises(wb.KernelFault, match="timed out"):
        spin(np.zeros(2, "i4"), global_size=1, timeout=3.5)


def test_interrupt(far, kernel):
    spin, a = kernel(ENDLESS, device=far), np.zeros(2, "i4")
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        spin(a, global_size=1)
    assert not a.any()
    spin(a + 1, global_size=1)


def test_an_interrupted_transfer_costs_no_device_array(far, saxpy, monkeypatch):
    kept, x, y = wb.to_device(ramp(10), far), ramp(6_000_000) + 7, np.zeros(6_000_000, "f4")
    calls, read = iter([False, True]), pieces.read

    def interrupting(*arguments):
        if next(calls, False):
            raise KeyboardInterrupt
        return read(*arguments)

    launch = saxpy.bind(1.0, x, y, global_size=x.size, device=far)
    assert launch.signature
    monkeypatch.setattr(pieces, "read", interrupting)
    with pytest.raises(KeyboardInterrupt):
        launch.run()
    launch.run()
    np.testing.assert_array_equal(y, x)
    np.testing.assert_array_equal(kept.get(), ramp(10))


def test_stop_from_another_thread(far, kernel):
    spin = kernel(ENDLESS, device=far)
    threading.Timer(0.3, queues.resolve(far).worker.stop).start()
    with pytest.raises(wb.KernelFault, match="was stopped"):
        spin(np.zeros(2, "i4"), global_size=1)


def test_analyses(far, saxpy):
    x, y = ramp(1024), np.zeros(1024, "f4")
    launch = saxpy.bind(2.0, x, y, global_size=1024, local_size=64, device=far)
    timing = wb.bench(launch, budget=0.05)
    assert timing.device == far and timing.median > 0
    wb.verify(launch, {"y": 2 * x})
    assert wb.occupancy(launch).fraction > 0
    assert not wb.check(launch).findings
    short = launch.replace(y=wb.to_device(y[:1000], far))
    assert [finding.argument for finding in wb.check(short).findings][:1] == ["y"]
    assert not y.any()


def test_submit(far, saxpy):
    x, y = ramp(64), np.zeros(64, "f4")
    there = saxpy.bind(1.0, x, y, global_size=64, device=far).submit()
    saxpy.bind(1.0, y, x, global_size=64).submit(after=[there]).result()
    np.testing.assert_array_equal(x, 2 * ramp(64))


def test_sub_device(far, saxpy):
    if not far.max_parts:
        with pytest.raises(wb.DeviceError, match="cannot be partitioned"):
            far.partition([1])
        return
    (part,) = far.partition([1])
    y = np.zeros(8, "f4")
    saxpy(1.0, ramp(8), y, global_size=8, device=part.id)
    assert queues.resolve(part).worker.remote and y[7] == 7


def test_sycl(far):
    (device,) = [d for d in wb.devices("@server") if d.id.startswith("intel/")]
    source = "void twice(sycl::nd_item<1> item, float *x) { x[item.get_global_id(0)] *= 2; }"
    x = ramp(16)
    wb.build(source, device=device)["twice"](x, global_size=16, local_size=8)
    np.testing.assert_array_equal(x, 2 * ramp(16))


def test_a_cell(far, shell):
    shell.cell("y = np.zeros(4, 'i4')")
    started = time.perf_counter()
    shell.cell(
        f"%%clkernel --device {far.id} --global 4\n__kernel void one(__global int *y) {{ y[get_global_id(0)] = 1; }}"
    )
    assert shell.user_ns["y"].all()
    assert queues.resolve(far).worker.activity.running_since > started
