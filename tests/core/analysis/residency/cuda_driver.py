"""The CUDA driver's own occupancy answers for the kernels of pressure.cl. It needs an NVIDIA GPU.

python -m tests.core.analysis.residency.cuda_driver > tests/core/analysis/residency/cuda_answers.json
"""

import ctypes
import json
import os
import re
from pathlib import Path

import numpy as np

import workbench as wb
from workbench.core.runtime import drivers

SOURCE = Path(__file__).with_name("pressure.cl")
REGISTER_CAPS = (0, 40)
GIVEN_BYTES = (4, 6144, 6276, 30000)
LOCAL_SIZES = (1, 32, 48, 64, 96, 128, 200, 256, 384, 512, 704, 1024)
JIT_MAX_REGISTERS, JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE = 0, 5, 6
SHARED_SIZE_BYTES, NUM_REGS = 1, 4


def options(cap):
    return f"-cl-nv-maxrregcount={cap}" if cap else ""


def answers():
    device = wb.devices("nvidia-gpu")[0]
    os.environ.update(drivers.environment(device))
    import pyopencl as cl

    cuda, log = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(4096)

    def ask(function, kind, *arguments):
        result = kind()
        status = getattr(cuda, function)(ctypes.byref(result), *arguments)
        assert status == 0, (function, status, log.value)
        return result

    assert cuda.cuInit(0) == 0
    assert cuda.cuCtxSetCurrent(ask("cuDevicePrimaryCtxRetain", ctypes.c_void_p, 0)) == 0
    platform = next(p for p in cl.get_platforms() if "NVIDIA" in p.name)
    context = cl.Context(platform.get_devices()[:1])
    kernels = []
    for cap in REGISTER_CAPS:
        program = cl.Program(context, SOURCE.read_text()).build(options(cap), cache_dir=False)
        # CUDA has no pointer parameters into shared memory. Without the attribute, the code is the same.
        ptx = re.sub(rb"\.ptr\s+\.shared\s+\.align\s+\d+", b"", bytes(program.binaries[0]))
        jit = {JIT_ERROR_LOG: ctypes.addressof(log), JIT_ERROR_LOG_SIZE: len(log)}
        jit |= {JIT_MAX_REGISTERS: cap} if cap else {}
        keys, values = (ctypes.c_int * len(jit))(*jit), (ctypes.c_void_p * len(jit))(*jit.values())
        module = ask("cuModuleLoadDataEx", ctypes.c_void_p, ptx, len(jit), keys, values)
        for name in sorted(program.kernel_names.split(";")):
            function = ask("cuModuleGetFunction", ctypes.c_void_p, module, name.encode())
            registers, declared = (
                ask("cuFuncGetAttribute", ctypes.c_int, which, function).value
                for which in (NUM_REGS, SHARED_SIZE_BYTES)
            )
            query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
            groups = {
                given: [
                    ask(query, ctypes.c_int, function, n, ctypes.c_size_t(given)).value for n in LOCAL_SIZES
                ]
                for given in ((0,) if name == "light" else GIVEN_BYTES)
            }
            kernels.append(
                {"name": name, "cap": cap, "registers": registers, "declared": declared, "groups": groups}
            )
    driver = device.properties.text("CL_DRIVER_VERSION")
    return {"device": device.name, "driver": driver, "local_sizes": LOCAL_SIZES, "kernels": kernels}


def combinations(recorded):
    """Each kernel with the bytes given to it, a local size, and the driver's answer."""
    for kernel in recorded["kernels"]:
        for given, answers in kernel["groups"].items():
            for size, groups in zip(recorded["local_sizes"], answers, strict=True):
                yield kernel, int(given), size, groups


def disagreements(recorded, source):
    """The combinations for which `wb.occupancy` of a real launch is not the driver's answer."""
    programs = {cap: wb.build(source, options=options(cap), device="nvidia-gpu") for cap in REGISTER_CAPS}
    found, data = [], np.zeros(1, "f4")
    for kernel, given, size, groups in combinations(recorded):
        arguments = (data, wb.local(given // 4), 1) if given else (data,)
        launch = programs[kernel["cap"]][kernel["name"]].bind(*arguments, global_size=size, local_size=size)
        ours = wb.occupancy(launch)
        if (ours.groups_per_unit, ours.registers) != (groups, kernel["registers"]):
            found.append(
                (kernel["name"], kernel["cap"], given, size, groups, kernel["registers"], ours.setting.usage)
            )
    return found


if __name__ == "__main__":
    print(json.dumps(answers()).replace('{"name"', '\n{"name"'))
