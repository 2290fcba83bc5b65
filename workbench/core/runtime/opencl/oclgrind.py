"""One launch under Oclgrind, inside its worker."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from pyopencl import _cl

from ...errors import BuildError, LaunchError
from ..backend import Operand
from ..engine import Engine
from ..guards import GUARD
from ..messages import BufferSpec, BuildRequest, Step
from .context import Context
from .images import ImageOperand
from .memory import Block, BufferOperand
from .variant import build_variant, kernel_of, with_named_headers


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


def _llvm_text(context: Context, request: BuildRequest, preamble: str) -> str:
    """Oclgrind gives it only as one of three files in /tmp, under a random name."""
    mark, text = f"// {os.urandom(16).hex()}\n", None
    os.environ["OCLGRIND_DUMP_SPIR"] = "1"
    try:
        build_variant(context, request, mark + preamble)
    finally:
        del os.environ["OCLGRIND_DUMP_SPIR"]
        for source in Path("/tmp").glob("oclgrind_*.cl"):
            # Others' files may be unreadable, or gone by now.
            with contextlib.suppress(OSError):
                if source.read_bytes().startswith(mark.encode()):
                    source.unlink()
                    text = source.with_suffix(".ll").read_text(errors="replace")
                    source.with_suffix(".ll").unlink()
                    source.with_suffix(".bc").unlink()
    if text is None:
        raise BuildError("it could not write to /tmp")
    return text


def _from_llvm(context: Context, text: str) -> _cl._Program:
    # Told that its input is LLVM, Clang reads the file that the source would stand in for.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("input.cl").write_text(text, encoding="utf-8")
        program = _cl._Program(context.cl_context, ";")
        program._build(b"-x ir -cl-opt-disable", None)
    return program


def simulate(
    engine: Engine,
    buffers: Mapping[int, BufferSpec],
    step: Step,
    request: BuildRequest,
    preamble: str,
    variables: Mapping[str, str],
    keep: bool,
    rewrite: Callable[[str], str] | None,
) -> float:
    """Run a step on copies of its buffers, which Oclgrind numbers from 1 in this order. Returns the time.

    With `keep`, what it wrote lands in the buffers. `variables` choose Oclgrind's plugins and log,
    and `rewrite` changes the program's LLVM text.
    """
    _, name, arguments, *ranges = step
    # Without its log, Oclgrind would seem to find nothing.
    if not os.access(log := variables["OCLGRIND_LOG"], os.W_OK):
        raise LaunchError(f"it cannot write its log to {log}")
    # Oclgrind reads them when it makes a context and when it builds.
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        context = Context(engine.context.device, True)
        operands = {i: _copy_in(context, engine.blocks[spec[0]], spec) for i, spec in buffers.items()}
        if rewrite is None:
            program = build_variant(context, with_named_headers(request), preamble)
        else:
            program = _from_llvm(context, rewrite(_llvm_text(context, request, preamble)))
        kernel = kernel_of(context, program, name)
    finally:
        os.environ.clear()
        os.environ.update(before)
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
