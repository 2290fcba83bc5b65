"""Workers keep drivers out of the user's process, stay flat, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pytest

import workbench as wb
from workbench.core.runtime import queues, segments

MIB = 1 << 20


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def mapped_segments(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:workbench")


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_users_process_loads_no_driver_and_no_front_end(python, tmp_path):
    (tmp_path / "select.py").write_text("raise SystemExit('a file in the notebook folder was imported')")
    printed = python("""
        import sys
        del sys.path[0]
        import numpy as np, workbench as wb
        y = np.zeros(1, "i4")
        wb.build("__kernel void k(__global int *y) { *y = 4; }")["k"](y, global_size=1)
        print(y[0], {"pyopencl", "dpctl", "IPython", "matplotlib", "ipywidgets"} & set(sys.modules))
    """)
    assert printed == "4 set()\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_the_parent(tmp_path, how):
    script = """
import os, threading, time, numpy as np, workbench as wb
starter = threading.Thread(target=wb.use, args=(wb.queue(),))
starter.start(), starter.join()
open("h.h", "w").close()
endless = wb.build('#include "h.h"\\n__kernel void k(volatile __global int *f) { while (!*f) {} }')["k"]
if not (child := os.fork()):
    time.sleep(60), os._exit(0)
print(wb.queue().worker.pid, child, flush=True)
endless(wb.shared_zeros(1, "i4"), global_size=1)
"""
    (temporary := tmp_path / "tmp").mkdir()
    env = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=tmp_path, env=env
    ) as parent:
        worker, forked = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
        time.sleep(0.3)
        assert not [m.path for m in worker.memory_maps() if "workbench" in m.path and "/dev/shm" in m.path]
        parent.send_signal(how)
    try:
        assert eventually(lambda: gone(worker), 5)
    finally:
        forked.kill()
    assert not list(temporary.iterdir())


def test_a_forked_child_gets_its_own_worker(python):
    printed = python("""
        import os, numpy as np, workbench as wb
        k = wb.build("__kernel void k(__global int *y) { y[get_global_id(0)] += 1; }")["k"]
        resident, y = wb.device_zeros(1, "i4"), np.zeros(1 << 20, "i4")
        k(y, global_size=y.size)
        if not os.fork():
            k(y, global_size=y.size)
            try:
                resident.get()
            except wb.DeviceError as error:
                print(y.sum() // y.size, "forked" in str(error), flush=True)
            raise SystemExit
        os.wait()
        k(resident, global_size=1)
        print(y[0], resident.get()[0])
    """)
    assert printed == "2 True\n1 1\n"


def test_a_launch_holds_one_copy_of_a_strided_argument(saxpy):
    x, y = np.ones((2048, 2048), "f4").T, np.zeros((2048, 2048), "f4").T
    pool = wb.queue().worker.pool
    pool.trim(0)
    tracemalloc.start()
    saxpy(0, x, y, global_size=x.size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pool.idle_bytes == x.nbytes + y.nbytes
    assert peak < x.nbytes * 0.75


def test_the_pool_is_bounded_and_memory_comes_back(saxpy, monkeypatch):
    with queues.disposable(wb.queue().device) as queue:
        for step in range(2 * segments.MOST_IDLE_SEGMENTS):
            x = np.zeros(int(20_000 * 1.04**step), "f4")
            saxpy(1, x, x.copy(), global_size=1, device=queue)
        assert mapped_segments(queue.worker.pid) <= segments.MOST_IDLE_SEGMENTS + 4
        saxpy(1, wb.shared_zeros(4, "f4"), wb.device_zeros(4, "f4", queue), global_size=4, device=queue)
        monkeypatch.setattr(segments, "IDLE_SECONDS", 0.1)
        assert eventually(lambda: mapped_segments(queue.worker.pid) == 0)
        assert queue.worker.device_array_bytes == queue.worker.pool.idle_bytes == 0


def footprint(queue):
    processes = psutil.Process(), psutil.Process(queue.worker.pid)
    return np.array([[p.memory_info().rss / MIB, p.num_fds()] for p in processes])


def test_many_launches_leave_both_processes_flat(saxpy):
    arrays = [np.ones(n, "f4") for n in (64, 65, 66)]
    with queues.disposable(wb.queue().device) as queue:
        for count in range(101_000):
            if count == 1000:
                before = footprint(queue)
            saxpy(count, arrays[count % 3], arrays[count % 2], global_size=64, device=queue)
        assert (footprint(queue) - before <= [4, 0]).all()


def test_many_rebuilds_leave_both_processes_flat(tmp_path):
    (tmp_path / "h.h").write_text("typedef int number;")
    source = '#include "h.h"\n__kernel void k(__global int *y) { *y = %d; }'
    y, settled = np.zeros(1, "i4"), 40
    with queues.disposable(wb.queue().device) as queue:
        queue.worker.most_programs = 8
        for count in range(settled + 80):
            if count == settled:
                before = footprint(queue)
            wb.build(source % count, include_dirs=tmp_path, device=queue)["k"](y, global_size=1)
            assert y[0] == count
        assert (footprint(queue) - before <= [8, 0]).all()


def test_an_idle_worker_retires_unless_it_holds_a_device_array(saxpy):
    with queues.disposable(wb.queue().device) as queue:
        resident = wb.to_device(np.ones(4, "f4"), queue)
        queue.worker.retire_seconds = 0.1
        time.sleep(2.5)
        assert resident.get().sum() == 4
        process = psutil.Process(queue.worker.pid)
        del resident
        assert eventually(lambda: gone(process))
        saxpy(3, np.ones(4, "f4"), y := np.zeros(4, "f4"), global_size=4, device=queue)
        assert (y.sum(), queue.worker.activity.restarts) == (12, 0)
