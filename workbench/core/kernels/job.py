"""Running launches: build, check, stage, ask the worker, and write back."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import KernelFault, LaunchError, show_as
from ..runtime import activity
from ..runtime.interrupts import interrupts_deferred
from ..runtime.messages import Overrun, Parameter, Refused, Step
from ..runtime.process import Stopped
from ..runtime.segments import Array, Segment
from . import faults, geometry
from .binding import Binder, with_scalars
from .operands import Operand, label
from .run import Run
from .signature import Signature
from .timeouts import check_timeout

if TYPE_CHECKING:
    from .launch import Launch, Runnable

T = TypeVar("T")

# One copy this small is a single NumPy call, which no interrupt can split.
_ATOMIC_COPY = 1 << 19


class Job:
    """Launches that are built, checked and staged. It is valid only while its worker's lock is held.

    With `copies`, kernels work on copies of whatever they can write, and nothing is written back.
    `launches` and `signatures` go with `steps`, which leave out launches that have nothing to do.
    """

    def __init__(self, runnable: "Runnable", copies: bool) -> None:
        self.started = perf_counter()
        self.name, self.repeat = runnable.name, runnable.repeat
        self.worker = worker = runnable.queue.worker
        self.process = process = worker.process()
        self.steps: list[Step] = []
        self.launches: list[Launch] = []
        self.signatures: list[Signature] = []
        self.build_seconds = 0.0
        self.output = ""
        binder = Binder(worker, copies)
        self.operands = operands = binder.operands
        # The latest step of each launch, and of each kernel's name.
        self._latest: dict[object, int] = {}
        for launch in runnable.launches:
            if not (self.steps and self._repeat(launch)):
                self._bind(launch, binder)
        if len(self.steps) > worker.most_programs and not all(
            step[0] in process.programs for step in self.steps
        ):
            raise LaunchError(
                f"A sequence can use at most {worker.most_programs} different programs or variants."
            )
        staging = perf_counter()
        self.segments: list[Segment] = []
        self._borrowed: list[Segment] = []
        self.buffers = [
            operand.stage(worker.pool, self.segments, self._borrowed, copies) for operand in operands
        ]
        self.staging_seconds = perf_counter() - staging

    def _bind(self, launch: "Launch", binder: Binder) -> None:
        program = launch.kernel.program
        is_new = program.key not in self.process.programs
        built = program.built_in(self.worker, self.process)
        if is_new:
            self.build_seconds += built.seconds
        signature = built.signature(launch.name)
        arguments = binder.bind(signature, launch.values(signature))
        global_size, offset = launch.global_size, launch.global_offset
        local_size = signature.local_size(global_size, launch.local_size, offset)
        if 0 not in global_size and not _all_empty(arguments, binder.operands):
            self._add((built.key, launch.name, arguments, global_size, local_size, offset), launch, signature)

    def _repeat(self, launch: "Launch") -> bool:
        """Add a launch that differs from an earlier one in its scalars at most, as in a loop, if it is one."""
        latest, last = self._latest, self.launches[-1]
        latest[last] = latest[last.name] = len(self.steps) - 1
        index = latest.get(launch, latest.get(launch.name, -1))
        last, step, signature = self.launches[index], self.steps[index], self.signatures[index]
        if launch is not last:
            arguments = launch.same_range_as(last) and with_scalars(
                signature, step[2], last.values(signature), launch.values(signature)
            )
            if not arguments:
                return False
            if arguments != step[2]:
                step = (step[0], step[1], arguments, step[3], step[4], step[5])
        self._add(step, launch, signature)
        return True

    def _add(self, step: Step, launch: "Launch", signature: Signature) -> None:
        self.steps.append(step)
        self.launches.append(launch)
        self.signatures.append(signature)

    def _request(self, method: str, arguments: tuple[object, ...], timeout: float | None) -> Any:
        check_timeout(timeout)
        process, counters = self.process, self.worker.activity
        counters.running_since, counters.running = perf_counter(), self.name
        try:
            return process.request(
                method, self.buffers, self.steps, *arguments, segments=self.segments, timeout=timeout
            )
        except BaseException as error:
            failure = self._explained(error)
            # Their guards may be damaged, so these segments are not used again.
            self._borrowed = []
            faults.mend_shared_guards(self.operands)
            self.worker.warm()
            if failure is None:
                raise
            raise failure from None
        finally:
            counters.running = None
            counters.busy_seconds += perf_counter() - counters.running_since

    def _explained(self, error: BaseException) -> Exception | None:
        device = self.worker.device
        if isinstance(error, KeyboardInterrupt):
            show_as(error, faults.interrupted(self))
        if isinstance(error, Overrun):
            return faults.overrun(self, error)
        if isinstance(error, KernelFault):  # A SYCL host function threw.
            error.output = self.process.output.take()
        if isinstance(error, Stopped):
            return faults.stopped(self, error)
        if not isinstance(error, Refused):
            return None
        for signature, (_, name, _, global_size, local_size, _) in zip(
            self.signatures, self.steps, strict=True
        ):
            limit = signature.info.max_local_size
            if name == error.name and local_size and math.prod(local_size) > limit:
                each = geometry.item_limits(device, signature.lang, len(local_size))
                return geometry.too_large(
                    name, global_size, local_size, limit, each, f"on {device.name} this kernel"
                )
        return LaunchError(
            f"{error.name}: {device.name} lacks the resources for this launch ({error.code}).\n"
            "Try a smaller local size, less local memory or smaller private arrays."
        )

    def execute(self, timeout: float | None = None) -> tuple[list[float], float]:
        """Run the steps. Returns each one's device time, and the time spent on transfers."""
        if not self.steps:
            return [], 0.0
        seconds, transfers, unprinted = self._request("run", (self.repeat,), timeout)
        self.worker.activity.launches += len(self.steps) * self.repeat
        if unprinted or self.process.output.kept:
            self.output = self.process.output.take(unprinted)
        return seconds, transfers

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        timeout: float | None = None,
        transfers: bool = True,
    ) -> T:
        """Run a module's `function(loaded, *arguments)` in the worker, on a `runtime.loaded.Loaded`.

        Without `transfers`, the function moves the data and checks the guards itself.
        """
        result: T = self._request("call", (function, arguments, transfers), timeout)
        self.output = self.process.output.take()
        return result

    def outputs(self) -> dict[str, Array]:
        """Copies of the arrays that the kernels could write, as they are now, by their names in `written`."""
        values = {id(operand): operand.values() for operand in self.operands if operand.writable}
        return {name: values[id(operand)] for name, operand in self.written().items()}

    def written(self) -> dict[str, Operand]:
        """The operands that the kernels could write, by parameter name.

        Where launches give the name `y` to different arrays, it means that of the last. Others that
        are left with no name are `y_1`, `y_2` and so on.
        """
        named = {p.name: operand for operand in self.operands for _, p in operand.uses if not p.const}
        for _, uses in self.uses():
            named |= {parameter.name: operand for parameter, operand in uses if not parameter.const}
        for operand in self.operands:
            if operand.writable and operand not in named.values():
                names = (f"{label(operand)}_{number}" for number in itertools.count(1))
                named[next(name for name in names if name not in named)] = operand
        return named

    def uses(self) -> Iterator[tuple["Launch", list[tuple[Parameter, Operand]]]]:
        """Each step's launch, with its parameters that take arrays and what they get."""
        for launch, step, signature in zip(self.launches, self.steps, self.signatures, strict=True):
            pairs = zip(signature.info.parameters, step[2], strict=True)
            yield launch, [(parameter, self.operands[a]) for parameter, a in pairs if type(a) is int]

    def write_back(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Land all that the kernels wrote, or none of it. Returns the names changed, and perhaps changed."""
        changed: list[Operand] = []
        unknown: list[Operand] = []
        for operand in self.operands:
            if operand.writable:
                state = operand.changed()
                if state and (operand.overlaps is not None or operand.read_only):
                    raise faults.unwritable(self.name, operand, len(self.steps) > 1)
                if state is not False:
                    (changed if state else unknown).append(operand)
        pending = (
            changed + [operand for operand in unknown if operand.home is not None] if unknown else changed
        )
        if len(pending) == 1 and pending[0].size < _ATOMIC_COPY:
            pending[0].write_back()
        elif pending:
            with interrupts_deferred():
                for operand in pending:
                    operand.write_back()
        return tuple(map(label, changed)), tuple(map(label, unknown))

    def release(self) -> None:
        self.worker.pool.give(self._borrowed)
        self._borrowed = []


def _all_empty(arguments: tuple[object, ...], operands: list[Operand]) -> bool:
    """One empty array among others may be meant, as a list of no obstacles is."""
    found = False
    for argument in arguments:
        if type(argument) is int:
            if operands[argument].size:
                return False
            found = True
    return found


@contextlib.contextmanager
def on_copies(runnable: "Runnable") -> Iterator[Job]:
    """A job for analysis, which leaves the user's arrays as they are."""
    if not hasattr(runnable, "launches"):
        raise LaunchError(f"This needs a launch, as from kernel.bind(...), but got {runnable!r:.80}.")
    if settle := activity.backlog.settle:
        settle(runnable, False)
    with runnable.queue.worker.lock:
        job = Job(runnable, copies=True)
        try:
            yield job
        finally:
            job.release()


def run(runnable: "Runnable", timeout: float | None = None) -> Run:
    """`Runnable.run`, without printing the output."""
    if settle := activity.backlog.settle:
        settle(runnable, True)
    with runnable.queue.worker.lock:
        job = Job(runnable, False)
        try:
            seconds, transfers = job.execute(timeout)
            writing = perf_counter()
            changed, maybe_changed = job.write_back() if seconds else ((), ())
        finally:
            job.release()
    ended = perf_counter()
    result = Run(
        name=job.name,
        device=job.worker.device,
        seconds=sum(seconds, 0.0),
        output=job.output,
        wall=ended - job.started,
        started=job.started,
        build=job.build_seconds,
        staging=job.staging_seconds,
        transfers=transfers,
        write_back=ended - writing,
        repeat=job.repeat,
        queue=runnable.queue.name,
        changed=changed,
        maybe_changed=maybe_changed,
        parts=tuple([(step[1], time) for step, time in zip(job.steps, seconds)]),  # noqa: B905 - strict is slow
    )
    for observer in activity.observers:
        observer(result)
    return result
