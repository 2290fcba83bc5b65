import contextlib
import logging
import os
import time

import distributed
import pytest

import workbench as wb


def _call_host(name):
    """Makes one worker of a LocalCluster stand for a host of its own."""
    real = os.uname()
    os.uname = lambda: os.uname_result((real[0], name, *real[2:]))


class Cluster:
    """Dask workers in real processes, on loopback, each on the host that `hosts` names."""

    def __init__(self, client, hosts):
        self.client = client
        self.pids = dict(sorted(client.run(os.getpid).items()))
        self.addresses = list(self.pids)
        for address, host in zip(self.addresses, hosts, strict=True):
            if host:
                client.run(_call_host, host, workers=[address])

    def connect(self):
        """The cluster's counterparts of the default device."""
        local = wb.queue().device.id.partition("@")[0]
        found = [device for device in wb.connect(self.client) if device.id.startswith(f"{local}@")]
        return sorted(found, key=lambda device: device.id)


@contextlib.contextmanager
def _cluster(*hosts, **options):
    wb.use(wb.queue().device)
    with (
        distributed.LocalCluster(
            n_workers=len(hosts),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False, **options) as client,
    ):
        yield Cluster(client, hosts)


@pytest.fixture(scope="session")
def start_cluster():
    return _cluster


@pytest.fixture
def eventually():
    def wait(condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
