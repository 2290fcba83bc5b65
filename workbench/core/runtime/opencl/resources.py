"""Asking a driver what a built kernel needs of a compute unit."""

import os
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from ..backend import DeviceKernel
from .context import Context


def handle_of(kernel: DeviceKernel) -> cl.Kernel:
    # A SYCL kernel has an OpenCL one beneath it.
    handle: cl.Kernel = getattr(kernel, "native", kernel).handle  # type: ignore[union-attr]
    return handle


def ptx_of(kernel: DeviceKernel) -> str:
    """The binary of its program, which on NVIDIA is text."""
    built: Any = handle_of(kernel).get_info(cl.kernel_info.PROGRAM)
    (binary,) = built.get_info(cl.program_info.BINARIES)
    return bytes(binary).rstrip(b"\0").decode(errors="replace")


def ptxas_log(context: Context, ptx: str, options: str) -> str:
    """NVIDIA's report of registers, from assembling PTX again; empty if that fails."""
    # The driver reports nothing for text that is in its cache.
    unseen = f"{ptx}\n// {os.urandom(16).hex()}\n\0".encode()
    try:
        program = _cl._Program(context.cl_context, [context.cl_device], [unseen])
        program._build(f"{options} -cl-nv-verbose".encode(), None)
    except cl.Error:
        return ""
    return str(program.get_build_info(context.cl_device, cl.program_build_info.LOG))


def sub_group_size(context: Context, kernel: DeviceKernel) -> int | None:
    """None where the driver has no sub-groups."""
    handle, device = handle_of(kernel), context.cl_device
    largest = handle.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    try:
        query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
        size: Any = handle.get_sub_group_info(device, query, (largest, 1, 1))
    except cl.Error:
        return None
    return int(size) or None
