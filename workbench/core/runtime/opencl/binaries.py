"""A kernel's program as its driver compiled it."""

from typing import Any

import pyopencl as cl

from ..backend import DeviceKernel
from ..messages import BuildRequest
from .context import Context
from .resources import handle_of
from .variant import build_variant


def binary(context: Context, kernel: DeviceKernel, request: BuildRequest) -> tuple[bytes, str]:
    """The program's binary, and the kernel's name in it."""
    handle = handle_of(kernel)
    # Intel's CPU runtime forgets a program that only its kernels hold.
    program: Any = build_variant(context, request) if request.lang == "opencl" else handle.program
    return bytes(program.get_info(cl.program_info.BINARIES)[0]), handle.function_name
