"""The cases beside this file load drivers, which the process of the other tests must never do."""

import os
from pathlib import Path

import pytest

import workbench as wb

ON_MY_QUEUE = """
import atexit, contextlib, sys, time, numpy as np, pyopencl as cl, workbench as wb
from workbench.core.runtime import discovery

last_words = []
atexit.register(lambda: [say() for say in last_words])

class SlowToFinalize:
    def __del__(self, sleep=time.sleep):
        sleep(1.5)

sys.modules["slow_to_finalize"] = SlowToFinalize()
device = discovery.resolve(None)
platform = next(p for p in cl.get_platforms() if p.name.strip() == device.platform)
wb.use(cl.CommandQueue(context := cl.Context([platform.get_devices()[device.index]])))
slow = wb.build('''__kernel void slow(__global float *x, int turns) {
    volatile float v = 0;
    for (uint i = 0; i < turns || turns < 0; i++) v = v * 0.5f + 1;
    x[0] = v;
}''')["slow"]
slow(x := np.zeros(1, "f4"), 0, global_size=1)
"""


@pytest.fixture
def drivers():
    """As docs/own-queue.md has it."""
    return os.pathsep.join(filter(None, [os.environ.get("OCL_ICD_FILENAMES"), wb.devices("intel")[0].driver]))


@pytest.mark.parametrize("library", ["pyopencl", "dpctl"])
def test_cases(library, python, drivers):
    cases = Path(__file__).with_name(f"cases_{library}.py")
    script = f"import sys, pytest; sys.exit(pytest.main([{str(cases)!r}, '-q', '-p', 'no:cacheprovider']))"
    assert "passed" in python(script, OCL_ICD_FILENAMES=drivers)


@pytest.mark.parametrize(
    "leave_running",
    [
        "with contextlib.suppress(wb.KernelFault): slow(x, 50_000_000, global_size=1, timeout=0.01)",
        "futures = [slow.bind(x, 5_000_000, global_size=1).submit() for _ in range(5000)]",
    ],
    ids=["timed out", "submitted"],
)
def test_python_ends_cleanly_while_a_kernel_runs(python, drivers, leave_running):
    assert python(f"{ON_MY_QUEUE}{leave_running}\nprint('done')", OCL_ICD_FILENAMES=drivers) == "done\n"


def test_exit_handlers_can_still_submit(python, drivers):
    ending = "last_words.append(lambda: slow.bind(x, 1, global_size=1).submit().result(20) and print(x))"
    assert python(ON_MY_QUEUE + ending, OCL_ICD_FILENAMES=drivers) == "[1.]\n"


@pytest.mark.needs("pocl")
def test_an_endless_kernel_does_not_keep_python_from_ending(python):
    ending = """
sys.modules["workbench.core.runtime.own.ending"].EXIT_SECONDS = 0.1
with contextlib.suppress(wb.KernelFault): slow(x, -1, global_size=1, timeout=0.01)
print("done")
"""
    assert python(ON_MY_QUEUE + ending, WORKBENCH_DEVICE="pocl") == "done\n"


def test_no_library_is_imported_unless_the_user_did(python):
    printed = python("""
        import sys, numpy as np, workbench as wb
        add = wb.build("__kernel void add(__global int *a) { a[0] += 1; }")["add"]
        add(np.zeros(1, "i4").data, global_size=1)
        wb.accessible(np.zeros(1), wb.queue()), wb.connect
        print(sorted({"pyopencl", "dpctl", "distributed"} & set(sys.modules)))
    """)
    assert printed == "[]\n"


def test_usm_on_an_isolated_cpu_loads_no_pyopencl(python):
    printed = python("""
        import os, sys, numpy as np, workbench as wb
        os.environ["OCL_ICD_FILENAMES"] = wb.devices("intel")[0].driver
        import dpctl.memory
        shared = dpctl.memory.MemoryUSMShared(4)
        wb.build("__kernel void put(__global int *a) { a[0] = 7; }", device="cpu")["put"](shared, global_size=1)
        print(np.frombuffer(shared, "i4"), "pyopencl" in sys.modules)
    """)
    assert printed == "[7] False\n"
