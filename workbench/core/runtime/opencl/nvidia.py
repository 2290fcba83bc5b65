"""Work-arounds for NVIDIA's OpenCL compiler."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl

from ..messages import BuildRequest
from ..source import code_only
from .compiler import Compiled, Compiler
from .context import Context

VENDOR_ID = 0x10DE
# The driver's 1 MiB printf buffer holds this many calls of up to 256 bytes.
MOST_PRINTF_CALLS = 4096
# Argument info makes the driver write invalid PTX for a kernel without parameters, so it gets this one.
PLACEHOLDER = "wb_placeholder"

_NO_PARAMETERS = re.compile(r"\b(?:__)?kernel\b[^;{}]{0,300}?\bvoid\s+\w+\s*\((\s*(?:void)?\s*)\)")
_COUNTER = "wb_take_printf_calls"
# The log of a cold build then gives each kernel's registers, which occupancy needs.
_VERBOSE = "-cl-nv-verbose"
_STOP = "wb_front_end_only"


def drives(context: Context) -> bool:
    return context.cl_device.vendor_id == VENDOR_ID and "NVIDIA" in context.cl_device.platform.name


def with_placeholders(text: str) -> str:
    pieces, position = [], 0
    for match in _NO_PARAMETERS.finditer(code_only(text)):
        pieces += [text[position : match.start(1)], f"int {PLACEHOLDER}", "\n" * match[1].count("\n")]
        position = match.end(1)
    return "".join([*pieces, text[position:]])


def compile_around_quirks(compiler: Compiler, request: BuildRequest) -> Compiled:
    # A hit in the driver's cache has an empty log, so diagnostics come from a pass that stops
    # before that cache. It also sees the text as the user wrote it.
    checked = compiler.compile(f"{compiler.text}\n\n#error {_STOP}")
    diagnostics = tuple(diagnostic for diagnostic in checked.diagnostics if _STOP not in diagnostic.message)
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        return compiler.compile(compiler.text)
    text = with_placeholders(compiler.text)
    built = None
    if re.search(r"\bprintf\b", request.source.all_code()):
        counter = Path(__file__).with_name("nvidia_printf.cl").read_text()
        built = compiler.compile(
            text, f"#define WB_MOST_PRINTF_CALLS {MOST_PRINTF_CALLS}\n{counter}", _VERBOSE
        )
    # The counting macro does not fit every use, such as `(void)printf(...)`.
    if built is None or built.program is None:
        built = compiler.compile(text, options=_VERBOSE)
    return built if built.program is None else built._replace(diagnostics=diagnostics)


def take_additions(context: Context, handles: dict[str, cl.Kernel]) -> Callable[[], int]:
    """Set placeholders and take our own kernel out of `handles`. Returns what counts unprinted calls."""
    for handle in handles.values():
        if handle.num_args == 1 and handle.get_arg_info(0, cl.kernel_arg_info.NAME) == PLACEHOLDER:
            handle.set_arg(0, np.int32(0))
    counter = handles.pop(_COUNTER, None)
    if counter is None:
        return int
    calls = np.zeros(1, np.uint64)
    buffer = cl.Buffer(context.cl_context, cl.mem_flags.WRITE_ONLY, calls.nbytes)
    counter.set_arg(0, buffer)

    def unprinted_calls() -> int:
        cl.enqueue_nd_range_kernel(context.queue, counter, (1,), None)
        cl.enqueue_copy(context.queue, calls, buffer)
        return max(int(calls[0]) - MOST_PRINTF_CALLS, 0)

    return unprinted_calls
