"""Devices joining and leaving the topology, and workers that are killed."""

import os
import signal
import threading
import time

import numpy as np
import psutil
import pytest

import workbench as wb
from workbench.core.runtime import queues, worker
from workbench.core.runtime.remote import link
from workbench.notebook.explorer_feed import Feed

ENDLESS = "__kernel void spin(volatile __global int *a) { while (a[0] == 0) a[1]++; }"
FILL = "__kernel void fill(__global float *x, int unused) { x[get_global_id(0)] = 2; }"


def kill_later(pid):
    threading.Timer(0.3, os.kill, (pid, signal.SIGKILL)).start()


def test_what_is_not_a_running_client(python):
    printed = python("""
        import sys, workbench as wb
        try:
            wb.connect("tcp://127.0.0.1:1")
        except wb.DeviceError as error:
            print(error)
        assert "distributed" not in sys.modules
    """)
    assert "takes a dask.distributed.Client" in printed


def test_a_cluster_without_workers(start_cluster):
    with start_cluster() as cluster, pytest.raises(wb.DeviceError, match="wait_for_workers"):
        wb.connect(cluster.client)
    with pytest.raises(wb.DeviceError, match="client is closed"):
        wb.connect(cluster.client)


def test_devices_come_and_go_with_the_client(start_cluster, saxpy, eventually):
    before = wb.topology().devices
    with start_cluster("north", "south", direct_to_workers=True) as cluster:
        north, south = cluster.connect()
        assert (north.host, south.host) == ("north", "south")
        assert wb.topology() is wb.topology() and cluster.connect() == [north, south]
        assert north in wb.devices("@north") and not any(device.simulator for device in wb.devices("@north"))
        shown = Feed(print).overview()["topology"]["platforms"]
        assert [p["host"] for p in shown for d in p["devices"] if d["id"] == south.id and d["here"]] == [
            "south"
        ]

        y = np.zeros(4, "f4")
        saxpy(1.0, y + 1, y, global_size=4, device=north)
        assert y.all()
        dask_worker = psutil.Process(cluster.pids[cluster.addresses[0]])
        (process,) = [child for child in dask_worker.children() if "serve" in " ".join(child.cmdline())]
        assert not process.net_connections("inet")
        assert not any("ocl" in mapping.path.rpartition("/")[2] for mapping in dask_worker.memory_maps())

        cluster.client.close()
        eventually(lambda: not process.is_running())
        assert dask_worker.is_running()
        assert wb.topology().devices == before
        with pytest.raises(wb.WorkerLost, match="No Dask worker serves"):
            saxpy(1.0, y, y, global_size=4, device=north)


def test_workers_of_one_host_stand_in_for_each_other(start_cluster, saxpy, kernel, eventually, monkeypatch):
    with start_cluster(None, None) as cluster:
        (device,) = cluster.connect()
        first, second = cluster.pids.values()
        spin, a = kernel(ENDLESS, device=device), np.zeros(2, "i4")
        resident = wb.to_device(np.ones(4, "f4"), device)
        children = psutil.Process(first).children()
        kill_later(first)
        with pytest.raises(
            wb.WorkerLost, match=rf"(?s){cluster.addresses[0]}.*Device arrays there are destroyed"
        ):
            spin(a, global_size=1)
        assert not a.any()
        eventually(lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children))
        with pytest.raises(wb.DeviceError, match="Dask worker was lost"):
            resident.get()
        resident.fill(1)
        saxpy(1.0, resident, resident, global_size=4, device=device)
        assert resident.get().tolist() == [2] * 4

        # A worker that hangs is lost too. By now the first one's nanny has started another.
        eventually(lambda: len(set(cluster.client.nthreads()) - {cluster.addresses[0]}) == 2)
        with monkeypatch.context() as patch:
            patch.setattr(link, "SILENCE_SECONDS", 1.5)
            os.kill(second, signal.SIGSTOP)
            try:
                with pytest.raises(wb.WorkerLost, match="has not answered"):
                    resident.get()
            finally:
                os.kill(second, signal.SIGCONT)
        spin(a + 1, global_size=1)
        assert queues.resolve(device).worker.activity.restarts == 2


def test_a_worker_with_another_version_is_named(start_cluster):
    def pretend():
        import workbench

        workbench.__version__ = "0.0.1"

    with start_cluster("old") as cluster:
        cluster.client.run(pretend)
        with pytest.raises(wb.DeviceError, match=rf"(?s){cluster.addresses[0]}.*0\.0\.1.*pip install"):
            wb.connect(cluster.client)


def test_tuning_spreads_over_hosts_and_outlives_one(start_cluster):
    with start_cluster("east", "west") as cluster:
        east, west = cluster.connect()
        fill, x = wb.build(FILL, device=east)["fill"], np.zeros(256, "f4")

        def make_launch(unused):
            return fill.bind(x, unused, global_size=256)

        space, expect = {"unused": range(24)}, {"x": x + 2}
        options = {"expect": expect, "devices": [east, west], "progress": False}
        assert set(wb.tune(make_launch, space, **options).devices) == {east, west}

        def kill_once_it_works():
            while not any(w.device == west and w.activity.running for w in list(worker._workers)):
                time.sleep(0.001)
            os.kill(cluster.pids[cluster.addresses[1]], signal.SIGKILL)

        threading.Thread(target=kill_once_it_works, daemon=True).start()
        tuning = wb.tune(make_launch, space, **options)
        assert west not in wb.topology().devices
        assert len(tuning.ranking) == 24
