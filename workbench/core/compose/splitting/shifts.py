"""Each device's work in one run, on a thread of its own."""

import concurrent.futures
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeVar

from ...kernels.job import Job
from ...kernels.launch import Launch
from ...kernels.operands import HostOperand
from ...kernels.run import Run
from ...runtime.process import GRACE_SECONDS, LONGEST_WAIT
from .arrays import Arrays
from .balance import Dealer
from .cut import Cut
from .parts import run_part
from .record import Piece
from .team import Member

T = TypeVar("T")


def together(
    work: Sequence[tuple[Member, Callable[[], T]]], give_up: Callable[[], None] = lambda: None
) -> list[T]:
    """Do each member's work at once. All has ended when this returns or raises, also after an interrupt."""
    with concurrent.futures.ThreadPoolExecutor(len(work), "workbench-split") as threads:
        futures = []
        try:
            for _, function in work:
                futures.append(threads.submit(function))
            while concurrent.futures.wait(futures, LONGEST_WAIT).not_done:
                if any(future.done() and future.exception() for future in futures):
                    give_up()
        except BaseException:
            give_up()
            # One that was still staging when its worker was stopped would start another.
            while busy := concurrent.futures.wait(futures, GRACE_SECONDS).not_done:
                for (member, _), future in zip(work, futures, strict=False):
                    if future in busy:
                        member.queue.worker.stop("it was interrupted")
            raise
    return [future.result() for future in futures]


@dataclass
class Shift:
    """One device runs `part`, then whatever the dealer has. `variable` is its time that grows with its share."""

    index: int
    member: Member
    part: range
    pieces: list[Piece] = field(default_factory=list)
    variable: float = 0.0

    @property
    def share(self) -> float:
        return sum(piece.share for piece in self.pieces)

    def work(
        self,
        launch: Launch,
        arrays: Arrays,
        cut: Cut,
        dealer: Dealer | None,
        origin: float,
        timeout: float | None,
    ) -> Run:
        started, queue = perf_counter(), self.member.queue
        stand_ins = [array.for_member(self.index, self.member) for array in arrays.all]
        mine = launch.replace(device=queue, **arrays.arguments(stand_ins))
        with queue.worker.lock:
            job = Job(mine, copies=False)
            try:
                restaged = self._disown(job, arrays)
                staged = perf_counter()
                deadline = math.inf if timeout is None else staged + timeout
                output = self._run_parts(job, arrays, cut, dealer, origin, deadline)
                for operand in restaged:
                    if operand.writable and operand.changed():
                        operand.write_back()
            finally:
                job.release()
        seconds = sum(piece.seconds for piece in self.pieces)
        return Run(
            name=launch.name,
            device=queue.device,
            queue=queue.name,
            seconds=seconds,
            output=output,
            started=started,
            wall=perf_counter() - started,
            build=job.build_seconds,
            staging=staged - started - job.build_seconds,
            transfers=self.variable - seconds,
            parts=((launch.name, seconds),),
        )

    def _disown(self, job: Job, arrays: Arrays) -> list[HostOperand]:
        """Mark the stand-ins as staged, or a fault would say that the user's arrays are in doubt.

        Returns the operands that the job has staged once more, such as images.
        """
        restaged = []
        for operand, array in zip(job.operands, arrays.all, strict=True):
            assert isinstance(operand, HostOperand)
            if operand.staged is not None:
                restaged.append(operand)
            elif operand.array is not array.values:
                operand.staged = operand.array
        return restaged

    def _run_parts(
        self, job: Job, arrays: Arrays, cut: Cut, dealer: Dealer | None, origin: float, deadline: float
    ) -> str:
        sliced = {
            n: array.values
            for n, array in enumerate(arrays.all)
            if array.sliced and self.member.sees_shared_memory
        }
        part, output, last = self.part, [], False
        while not last:
            start, last = perf_counter(), dealer is None or not part
            spans = {n: cut.span(values, part) for n, values in sliced.items()}
            ranges = cut.ranges(part) if part else None
            left = None if deadline == math.inf else float(f"{max(deadline - start, 1e-3):.3g}")
            seconds, variable = job.call(
                run_part, ranges, spans, not self.pieces, last, timeout=left, transfers=False
            )
            share = ranges[0][cut.axis] / cut.global_size[cut.axis] if ranges else 0.0
            self.pieces.append(Piece(self.index, share, start - origin, perf_counter() - start, seconds))
            self.variable += variable
            job.worker.activity.launches += bool(part)
            output.append(job.output)
            if dealer is not None and part:
                part = dealer.after(self.index, part, variable)
        return "".join(output)
