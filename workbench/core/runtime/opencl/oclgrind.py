"""One launch under Oclgrind, inside its worker."""

import os
import time
from collections.abc import Mapping

from pyopencl import _cl

from ..backend import Operand
from ..engine import Engine
from ..guards import GUARD
from ..messages import BufferSpec, BuildRequest, Step
from .context import Context
from .images import ImageOperand
from .memory import Block, BufferOperand
from .variant import build_variant, with_named_headers


def _copy_in(context: Context, block: Block, spec: BufferSpec) -> Operand:
    _, size, writable, image = spec
    assert block.host is not None
    if image is not None:
        picture = ImageOperand(Block(context, block.id, block.host), size, writable, image)
        picture.upload()
        return picture
    buffer = BufferOperand(Block(context, block.id, block.host[: size + 2 * GUARD].copy()), size, writable)
    # Oclgrind takes host memory for uninitialized until it has seen it written.
    _cl._enqueue_write_buffer(context.queue, buffer.handle, block.host[GUARD : GUARD + max(size, 1)])
    return buffer


def simulate(
    engine: Engine,
    buffers: Mapping[int, BufferSpec],
    step: Step,
    request: BuildRequest,
    preamble: str,
    variables: Mapping[str, str],
    keep: bool,
) -> float:
    """Run a step on copies of its buffers, which Oclgrind numbers from 1 in this order. Returns the time.

    With `keep`, what it wrote lands in the buffers. `variables` choose Oclgrind's plugins and log.
    """
    _, name, arguments, *ranges = step
    # Oclgrind reads them when it makes a context and when it builds.
    os.environ.update(variables)
    try:
        context = Context(engine.context.device, True)
        operands = {i: _copy_in(context, engine.blocks[spec[0]], spec) for i, spec in buffers.items()}
        kernel = build_variant(context, with_named_headers(request), name, preamble)
    finally:
        for variable in variables:
            del os.environ[variable]
    start = time.perf_counter()
    kernel.enqueue([operands[a] if type(a) is int else a for a in arguments], *ranges)  # type: ignore[arg-type,misc]
    context.finish()
    seconds = time.perf_counter() - start
    for index, operand in operands.items():
        if keep and operand.writable:
            _copy_out(operand, engine.blocks[buffers[index][0]])
    return seconds


def _copy_out(operand: Operand, block: Block) -> None:
    if isinstance(operand, ImageOperand):
        operand.download()
    else:
        assert block.host is not None and operand.block.host is not None
        block.host[GUARD : GUARD + operand.size] = operand.block.host[GUARD : GUARD + operand.size]
