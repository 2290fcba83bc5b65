"""The cases beside this file load drivers, which the process of the other tests must never do."""

import os
from pathlib import Path

import pytest

import workbench as wb


@pytest.mark.parametrize("library", ["pyopencl", "dpctl"])
def test_cases(library, python):
    cases = Path(__file__).with_name(f"cases_{library}.py")
    # As docs/own-queue.md has it.
    drivers = os.pathsep.join(
        filter(None, [os.environ.get("OCL_ICD_FILENAMES"), wb.devices("intel")[0].driver])
    )
    script = f"import sys, pytest; sys.exit(pytest.main([{str(cases)!r}, '-q', '-p', 'no:cacheprovider']))"
    assert "passed" in python(script, OCL_ICD_FILENAMES=drivers)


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
