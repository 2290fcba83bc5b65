import numpy as np
import pytest

import workbench as wb
from workbench.core.runtime import host

GIB = 1 << 30
VERSION_2 = {
    "self": "0::/job/step\n",
    "job/memory.max": 2 * GIB,
    "job/memory.current": GIB + GIB // 2,
    "job/memory.stat": f"anon 5\ninactive_file {GIB // 4}\nactive_file {GIB // 4}\n",
    "job/step/memory.max": "max",
    "job/step/memory.current": GIB,
    "job/step/cpu.max": "max 100000",
    "cpu.max": "50000 100000",
}
VERSION_1 = {
    "self": "3:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:pids:/\n",
    "memory/memory.limit_in_bytes": 2 * GIB,
    "memory/memory.usage_in_bytes": GIB + GIB // 2,
    "memory/memory.stat": f"active_file 1\ntotal_active_file {GIB // 2}\n",
    "cpu/cpu.cfs_quota_us": 100000,
    "cpu/cpu.cfs_period_us": 100000,
}


@pytest.fixture(params=[VERSION_1, VERSION_2], ids=["cgroup v1", "cgroup v2"])
def container(request, tmp_path, monkeypatch, saxpy):
    for name, content in request.param.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(host, "CGROUP", tmp_path)
    monkeypatch.setattr(host, "MEMBERSHIP", tmp_path / "self")


def test_limits_are_read(container):
    assert (host.memory_limit.__wrapped__(), host.usable_cores.__wrapped__()) == (2 * GIB, 1)
    assert host.memory_available() == GIB - host.HEADROOM


def test_what_would_not_fit_is_refused(container, saxpy):
    with pytest.raises(wb.LaunchError, match="needs 1 GiB of memory, but only 960 MiB"):
        saxpy(1, np.broadcast_to(np.float32(1), GIB // 4), np.zeros(1, "f4"), global_size=1)
    with pytest.raises(wb.LaunchError, match="needs 1 GiB"):
        wb.shared_zeros(GIB, "u1")
