"""Running a point a few times in the worker, each time from the same array contents."""

from ...kernels.job import Job
from ...kernels.operands import DeviceOperand
from .in_worker import Plan, run_a_few
from .residents import Placed


def run(job: Job, placed: Placed, plan: Plan, timeout: float) -> list[float]:
    """The times of a job whose arrays are reset. They are left as the last run wrote them."""
    originals = {}
    for index, operand in enumerate(job.operands):
        if isinstance(operand, DeviceOperand) and (resident := placed.resident_of(operand)):
            originals[index] = len(job.buffers)
            job.buffers.append((resident.original.allocation.id, operand.size, False, None))
    return job.call(run_a_few, job.repeat, originals, plan, timeout=timeout)
