"""Functions of a `sycl::queue &` as kernels of the engine, each library in a process of its own."""

import contextlib
import os
import weakref
from collections.abc import Sequence
from pathlib import Path

import pyopencl as cl

from ...errors import Diagnostic, KernelFault
from .. import channel
from ..backend import DeviceKernel, Value
from ..child import Child, describe_exit, python_command
from ..guards import GUARD
from ..mapping import Bytes, map_file
from ..memfd import memfd_create
from ..messages import BuildResult, Fatal, KernelInfo, Range
from ..opencl.context import Context
from ..opencl.memory import BufferOperand
from ..output import OUTPUT_LIMIT
from . import full_build, logs, signatures
from .executable import DRIVERS_PLEA
from .full_build import FullRequest
from .info import SyclInfo
from .signatures import Signature

# Each holds a copy of the driver. Two let a function be compared with its last version.
MOST_PROCESSES = 2


class _Process:
    """Arrays reach it through files in memory, with their guards on either side."""

    def __init__(self, library: Path, request: FullRequest, context: Context) -> None:
        their_requests, self.requests = os.pipe()
        replies, their_replies = os.pipe()
        self.receive = channel.receiver(replies)
        self.files: dict[int, int] = {}
        self.spans: dict[int, Bytes] = {}
        self.errors = memfd_create("errors")
        self._errors_read = 0
        weakref.finalize(self, _close, (self.requests, replies, self.errors), self.files)
        theirs = (their_requests, their_replies)
        try:
            self.child = Child(
                python_command(f"{__package__}.host_process", str(library), *map(str, theirs)),
                env=request.compiler.environment(context.device),
                pass_fds=theirs,
                stderr=self.errors,
                stdout=1,
                cwd=request.folder if os.path.isdir(request.folder) else "/",
            )
        finally:
            _close(theirs, {})

    def pass_on_errors(self) -> str:
        """Add what it wrote to standard error to the run's output. Returns the last line."""
        start, self._errors_read = self._errors_read, os.fstat(self.errors).st_size
        start = max(start, self._errors_read - OUTPUT_LIMIT)
        said = DRIVERS_PLEA.sub(b"", os.pread(self.errors, self._errors_read - start, start))
        os.write(1, said)
        return said.decode(errors="replace").strip().rpartition("\n")[2]

    def make_room(self, sizes: Sequence[int]) -> dict[int, tuple[str, int]]:
        """Give each slot a span for its array. Returns the new ones, as the process opens them."""
        new = {}
        for slot, size in enumerate(sizes):
            length = size + 2 * GUARD
            if len(self.spans.get(slot, ())) != length:
                if slot in self.files:
                    os.close(self.files.pop(slot))
                self.files[slot] = file = memfd_create("host-function")
                os.ftruncate(file, length)
                self.spans[slot] = map_file(file, length)
                new[slot] = (f"/proc/{os.getpid()}/fd/{file}", length)
        return new


def _close(fds: Sequence[int], files: dict[int, int]) -> None:
    for fd in (*fds, *files.values()):
        os.close(fd)


class _Library:
    def __init__(self, owner: "HostBackend", request: FullRequest) -> None:
        self.owner, self.request = owner, request
        self._pinned = contextlib.ExitStack()
        weakref.finalize(self, self._pinned.close)
        self.path, self.log = self._pinned.enter_context(full_build.product(request))


class HostFunction:
    """A call is over when `enqueue` returns, and its event is its time."""

    def __init__(self, library: _Library, signature: Signature) -> None:
        self._library, self._signature = library, signature

    def enqueue(
        self, values: Sequence[Value], global_size: Range, local_size: Range | None, offset: Range | None
    ) -> float:
        context, process = self._library.owner.context, self._library.owner.process(self._library)
        operands = list(dict.fromkeys(value for value in values if isinstance(value, BufferOperand)))
        new_spans = process.make_room([operand.size for operand in operands])
        context.finish()
        for slot, operand in enumerate(operands):
            _copy(context, operand, process.spans[slot], back=False)
        arguments = [operands.index(value) if isinstance(value, BufferOperand) else value for value in values]
        try:
            channel.send(process.requests, (self._signature.index, context.in_place, new_spans, arguments))
            seconds, thrown = process.receive()
        except (EOFError, BrokenPipeError):
            ending, said = describe_exit(process.child.wait()), process.pass_on_errors()
            saying = f", saying: {logs.at_users_lines(said, self._library.request)}" if said else ""
            raise Fatal(f"its process ended with {ending}{saying}") from None
        process.pass_on_errors()
        if thrown:
            # What it had queued may still be running.
            self._library.owner.retire(self._library)
            raise KernelFault(f"{self._signature.function.name} threw {thrown}\nIt changed no array.")
        for slot, operand in enumerate(operands):
            if operand.writable:
                _copy(context, operand, process.spans[slot], back=True)
        return float(seconds)

    def seconds(self, event: float) -> float:
        return event

    def unprinted_calls(self) -> int:
        return 0


def _copy(context: Context, operand: BufferOperand, span: Bytes, back: bool) -> None:
    if context.in_place and (host := operand.block.host) is not None:
        target, source = (host[: len(span)], span) if back else (span, host[: len(span)])
        target[:] = source
    elif operand.size:
        array = span[GUARD:-GUARD]
        cl.enqueue_copy(context.queue, *((operand.handle, array) if back else (array, operand.handle)))


class HostBackend:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._processes: weakref.WeakKeyDictionary[_Library, _Process] = weakref.WeakKeyDictionary()

    def process(self, library: _Library) -> _Process:
        """The library's process, started if need be in place of the least recently used."""
        process = self._processes.pop(library, None) or _Process(library.path, library.request, self.context)
        self._processes[library] = process
        for oldest in list(self._processes)[:-MOST_PROCESSES]:
            self.retire(oldest)
        return process

    def retire(self, library: _Library) -> None:
        child = self._processes.pop(library).child
        child.kill()
        child.wait()

    def build(self, request: FullRequest) -> tuple[BuildResult, dict[str, DeviceKernel]]:
        try:
            library = _Library(self, request)
        except full_build.Failed as failure:
            return failure.result(request), {}
        log = logs.clean(library.log)
        found = signatures.read(library.log, request.functions)
        diagnostics = logs.diagnostics(log, request, failed=False)
        if errors := logs.uncallable(found):
            return BuildResult(None, errors + diagnostics, log), {}
        usable = {signature.function.name: signature for signature in found if not signature.problem}
        diagnostics += tuple(
            Diagnostic(
                "warning", None, None, f"Python does not get what {name} returns. Write it to an array"
            )
            for name, signature in usable.items()
            if signature.function.returns_value
        )
        infos: dict[str, KernelInfo] = {
            name: SyclInfo(name, s.parameters, 1, host=True) for name, s in usable.items()
        }
        return BuildResult(infos, diagnostics, log), {
            name: HostFunction(library, s) for name, s in usable.items()
        }
