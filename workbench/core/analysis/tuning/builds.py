"""Building many programs at once, on the threads of one worker."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from ...errors import BuildError
from ...kernels.program import Program
from ...runtime.host import memory_limit, usable_cores
from ...runtime.messages import BuildRequest, BuildResult
from ...runtime.process import Stopped
from ...runtime.worker import Worker

if TYPE_CHECKING:
    from ...runtime.engine import Engine

# A compiler that takes longer over one program is taken to hang.
BUILD_SECONDS = 120.0
# What a SYCL compile may need.
BYTES_PER_THREAD = 1 << 30

Answer = tuple[BuildResult, float] | BuildError


def _build_together(engine: "Engine", requests: dict[str, BuildRequest]) -> dict[str, Answer]:
    def build(key: str) -> Answer:
        start = time.perf_counter()
        try:
            return engine.build(key, requests[key]), time.perf_counter() - start
        except BuildError as error:
            return error

    for request in requests.values():
        engine.backend(request.lang)
    with ThreadPoolExecutor(max(min(usable_cores(), memory_limit() // BYTES_PER_THREAD), 1)) as threads:
        return dict(zip(requests, threads.map(build, requests), strict=True))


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
        answers = process.request("apply", _build_together, requests, timeout=limit)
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
