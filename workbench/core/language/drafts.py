"""Builds of source that is still being typed, in a worker of their own. Nothing is kept or run."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..devices.model import Device
from ..errors import BuildError, Diagnostic, WorkbenchError
from ..kernels.diagnostics import reviewed
from ..kernels.program import Program
from ..runtime import queues
from ..runtime.messages import BuildResult
from ..runtime.worker import Worker

# A worker holds hundreds of MiB, and takes a second or two to replace.
IDLE_SECONDS = 300.0
# Longer than any build that is worth waiting for while typing.
LONGEST_BUILD_SECONDS = 60.0
_STOP = "workbench_draft_ends_here"

Answer = Callable[[tuple[Diagnostic, ...]], None]


def _compile_only(_engine: object, request: Any) -> BuildResult:
    from ..kernels.sycl import build_here

    return build_here(request)


def _build(program: Program, worker: Worker) -> tuple[Diagnostic, ...]:
    if program.lang == "sycl" and program.form == "kernels":
        # In full, which leaves the result in the disk cache for when the cell runs.
        return program.build(queues.Queue(worker)).diagnostics
    request = program.request
    with worker.lock:
        if program.lang == "opencl":
            # An error at the very end stops any driver before its optimizer, which can take seconds.
            # With `#error`, PoCL would stop after the preprocessor.
            source = replace(request.source, text=f'{request.source.text}\n_Static_assert(0, "{_STOP}");')
            result: BuildResult = worker.process().request("build", _STOP, replace(request, source=source))
        else:
            # An ordinary build would start the full compiler from this process, out of reach of `cancel`,
            # and would load a library of host functions, which runs its initializers.
            result = worker.process().request("apply", _compile_only, request)
    return reviewed((each for each in result.diagnostics if _STOP not in each.message), request)


class Drafts:
    """Builds in the background, one at a time, and only the newest draft under each name."""

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._changed = threading.Condition()
        self._waiting: dict[str, tuple[Callable[[], Program], Answer]] = {}
        self._serving = False
        self._building = False
        self.worker: Worker | None = None

    def submit(self, name: str, make_program: Callable[[], Program], answer: Answer) -> None:
        """Have both functions called on another thread. What `make_program` raises is a diagnostic too."""
        with self._changed:
            self._waiting[name] = make_program, answer
            self._changed.notify()
            if not self._serving:
                self._serving = True
                threading.Thread(target=self._serve, name="workbench-drafts", daemon=True).start()

    def cancel(self) -> None:
        """Answer no draft that was submitted so far, and give the processor back at once."""
        with self._changed:
            self._waiting.clear()
            if self._building and self.worker:
                self.worker.stop()
            self._building = False

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiting, self._idle_seconds):
                    self._release()
                    self._serving = False
                    return
                make_program, answer = self._waiting.pop(next(iter(self._waiting)))
                self._building = True
            diagnostics = self._diagnose(make_program)
            with self._changed:
                wanted, self._building = self._building, False
                if not wanted:
                    # A stopped build starts a new process, which would warm up beside the user's cell.
                    self._release()
            if wanted:
                answer(diagnostics)

    def _release(self) -> None:
        if self.worker:
            self.worker.close()
            self.worker = None

    def _worker_for(self, device: Device) -> Worker:
        if self.worker is None or self.worker.device != device:
            self._release()
            self.worker = Worker(device)
            self.worker.most_programs = 1
        return self.worker

    def _diagnose(self, make_program: Callable[[], Program]) -> tuple[Diagnostic, ...]:
        try:
            program = make_program()
            worker = self._worker_for(queues.resolve(program.queue).device)
            limit = threading.Timer(LONGEST_BUILD_SECONDS, worker.stop, ["the compiler took too long"])
            limit.daemon = True
            limit.start()
            try:
                return _build(program, worker) if self._building else ()
            finally:
                limit.cancel()
        except WorkbenchError as error:
            found = error.diagnostics if isinstance(error, BuildError) else ()
            return found or (Diagnostic("error", None, None, str(error)),)
        except Exception as error:  # noqa: BLE001 - a thread's traceback would land in some cell's output
            return (Diagnostic("warning", None, None, f"Not checked: {type(error).__name__}: {error}"),)
