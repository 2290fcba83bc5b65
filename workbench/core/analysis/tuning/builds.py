"""Building many programs at once, on the threads of one worker."""

import contextlib
from collections.abc import Iterator, Sequence

from ...errors import BuildError
from ...kernels.program import Program
from ...runtime.process import Stopped
from ...runtime.worker import Worker
from .in_worker import build_together

# A compiler that takes longer over one program is taken to hang.
BUILD_SECONDS = 120.0


def build_all(worker: Worker, programs: Sequence[Program]) -> dict[str, BuildError]:
    """Build the programs, and return the errors by key. Raises `Stopped` if the worker dies over them."""
    errors = {}

    @contextlib.contextmanager
    def noting(program: Program) -> Iterator[None]:
        try:
            yield
        except BuildError as error:
            errors[program.key] = error.with_traceback(None)

    requests = {}
    for program in programs:
        with noting(program):
            if program.form == "kernels" and program.lang in worker.device.apis:
                requests[program.key] = program.request
    with worker.lock:
        process = worker.process()
        limit = BUILD_SECONDS * (1 + len(programs) / 8)
        answers = process.request("apply", build_together, requests, timeout=limit)
        for program in programs:
            with noting(program):
                if (answer := answers.get(program.key)) is None:
                    # The worker's own compiler has no part in it.
                    program.built_in(worker, process)
                elif isinstance(answer, BuildError):
                    raise answer
                else:
                    program.adopt(worker, process, *answer)
    return errors


def killed_compiler(worker: Worker, stopped: Stopped) -> BuildError:
    return BuildError(f"The build on {worker.device.name} failed: {stopped}.")
