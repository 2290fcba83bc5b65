"""The disk cache under crowds, damage and a full disk, through real builds."""

import random
import subprocess
import sys

import pytest

from workbench.core.runtime.sycl import cache

KERNEL = """
import numpy as np, workbench as wb
wb.build("void k(sycl::id<1> i, int *y) { y[i] = sycl::max(7, y[i]); }")["k"](y := np.zeros(1, "i4"), global_size=1)
print(y[0])
"""
PROGRAM = """
import workbench as wb
from workbench.core.runtime.sycl import icpx, toolchain
icpx.precompile(toolchain.require(), [])
wb.build('''#include <sycl/sycl.hpp>
int main() {
    sycl::queue q;
    int *y = sycl::malloc_shared<int>(1, q);
    q.single_task([=] { *y = 7; }).wait();
    std::cout << *y << std::endl;
}''').main()
"""
FULL_DISK = """
import resource, workbench as wb
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    exec({script!r})
except wb.BuildError as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def _cold_cache(_on_a_sycl_device, sycl_device, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("WORKBENCH_DEVICE", sycl_device.id)


def damage(pattern="*"):
    """Garbage of the same size in place of each file."""
    generator = random.Random(0)
    files = [f for f in cache.root().glob(pattern) if f.is_file() and f.name != ".manifest"]
    for file in files:
        file.write_bytes(generator.randbytes(file.stat().st_size))
    return {file.relative_to(cache.root()).parts[0].partition("-")[0] for file in files}


def test_eight_processes_share_a_cold_cache_which_recovers_from_damage(python):
    command = [sys.executable, "-c", KERNEL]
    crowd = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    assert [process.communicate()[0] for process in crowd] == ["7\n"] * 8
    assert len(list(cache.root().glob("*-*"))) == 4
    assert damage("*-*/*") == {"bridge", "names", "prelude", "kernels"}
    assert python(KERNEL) == "7\n"


@pytest.mark.needs("sycl-compiler")
def test_a_programs_entries_recover_from_damage(python, compiler):
    assert python(PROGRAM) == "7\n"
    assert damage("program-*/.notes/**/*.bin") == {"program"}
    assert python(PROGRAM) == "7\n"
    assert damage("*-*/*") == {"precompiled", "program", "trace"}
    assert python(PROGRAM) == "7\n"


def test_a_full_disk_gives_an_error_and_leaves_nothing_wrong(python):
    assert "File size limit exceeded" in python(FULL_DISK.format(limit=50_000, script=KERNEL))
    # Too little for a precompiled header, which only saves time.
    assert python(FULL_DISK.format(limit=2_000_000, script=KERNEL)) == "7\n"
    assert python(KERNEL) == "7\n"
