"""What a failed run tells the user: the cause, what was lost, and the fix."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import ArgumentError, KernelFault
from ..runtime import guards
from ..runtime.guards import GUARD, Damage
from ..runtime.messages import LocalBytes, Overrun
from ..runtime.process import Process, TimedOut
from ..units import plural
from .operands import DeviceOperand, HostOperand, Operand, element_count, label

if TYPE_CHECKING:
    from .job import Job

_BOUNDS_FIX = "Test the index against the length, as in `if (i < n)`, or launch fewer work-items."
_WILD_FIX = "The usual cause is an index far outside an array."
_CHECK = "To find the line and the work-item, {}add --check to the cell or call wb.check(launch)."
_LOCAL_FIX = "Too small a wb.local() can cause this too."
_MEMORY_FAULTS = re.compile("SIGSEGV|SIGBUS|SIGABRT|illegal memory|OUT_OF_RESOURCES|INVALID_COMMAND_QUEUE")


def _shared(operands: Sequence[Operand]) -> list[HostOperand]:
    return [operand for operand in operands if isinstance(operand, HostOperand) and operand.staged is None]


def _overrun(operand: Operand, damage: Damage) -> str:
    count, size = element_count(operand)
    first, last = damage.nearest // size, damage.farthest // size
    first, last = (count + first, count + last) if damage.past_end else (-1 - first, -1 - last)
    where = f"index {first}" if first == last else f"indices {first} to {last}"
    if damage.farthest >= GUARD - 8:
        where += " and probably beyond"
    side = "past the end" if damage.past_end else "before the start"
    return f"wrote {side} of {label(operand)}, which has {plural(count, 'element')}, at {where}"


def _consequences(operands: Sequence[Operand], process: Process) -> str:
    sentences = []
    if any(isinstance(operand, HostOperand) and operand.staged is not None for operand in operands):
        sentences.append("Plain NumPy arguments are unchanged.")
    doubtful = [f"{label(operand)} (shared)" for operand in _shared(operands) if operand.writable]
    resident = [operand for operand in operands if isinstance(operand, DeviceOperand)]
    if process.death is None:
        doubtful += [f"{label(o)} (on the device)" for o in resident if o.writable and o.working is o.home]
    if doubtful:
        sentences.append(f"The contents of {', '.join(doubtful)} are now in doubt.")
    if process.death is not None and process.device_arrays:
        among = f", including {', '.join(map(label, resident))}," if resident else ""
        sentences.append(f"All device arrays on this device{among} are destroyed; .set() revives each.")
    return " ".join(sentences)


def _advice(job: "Job") -> str:
    if all(signature.lang == "sycl" for signature in job.signatures):
        return _LOCAL_FIX * any(type(argument) is LocalBytes for step in job.steps for argument in step[2])
    lost = job.process.death and any(isinstance(operand, DeviceOperand) for operand in job.operands)
    return _CHECK.format("set its device arrays again, then " * bool(lost))


def _fault(job: "Job", cause: str, fix: str, affected: Sequence[Operand] = ()) -> KernelFault:
    lines = [cause, _consequences(affected or job.operands, job.process), fix, _advice(job)]
    return KernelFault("\n".join(filter(None, lines)), job.process.output.take())


def mend_shared_guards(operands: Sequence[Operand]) -> None:
    """A shared array outlives the worker that damaged its guards, and must not be blamed again."""
    for operand in _shared(operands):
        guards.paint(operand.segment.span, operand.size, operand.segment.id)


def _spread(job: "Job", damaged: set[Operand]) -> tuple[list[int], list[Operand]]:
    """The steps that used no array in doubt, and the arrays in doubt, after one pass that damaged some."""
    spared, doubtful = [], set[Operand]()
    for index, (_, uses) in enumerate(job.uses()):
        if any(operand in doubtful or (operand in damaged and not p.const) for p, operand in uses):
            doubtful.update(operand for p, operand in uses if not p.const)
        else:
            spared.append(index)
    return spared, [o for o in job.operands if o in doubtful or isinstance(o, HostOperand)]


def overrun(job: "Job", error: Overrun) -> KernelFault:
    damages = error.damages
    what = ", and ".join(_overrun(job.operands[index], damage) for index, damage in damages.items())
    writers = (kernel for index in damages for kernel, p in job.operands[index].uses if not p.const)
    name = " or ".join(dict.fromkeys(writers))
    # Only host memory is fenced. On a device, what went past the guard may have hit any other array.
    if not job.worker.in_place and any(damage.farthest >= GUARD - 8 for damage in damages.values()):
        job.process.stop(f"{name} wrote far outside an array")
    if job.process.death or job.repeat > 1 or not error.seconds:
        return _fault(job, f"{name} {what}.", _BOUNDS_FIX)
    spared, affected = _spread(job, {job.operands[index] for index in damages})
    fault = _fault(job, f"{name} {what}.", _BOUNDS_FIX, affected)
    fault.spared = {index: error.seconds[index] for index in spared}
    return fault


def stopped(job: "Job", cause: Exception) -> KernelFault:
    name, device = job.name, job.worker.device.name
    if isinstance(cause, TimedOut):
        what = f"{name} timed out on {device}: {cause}."
        fix = "Look for an endless loop, or allow a longer timeout."
    else:
        overruns = [
            f"Before that it {_overrun(operand, damage)}."
            for operand in job.operands
            if isinstance(operand, HostOperand)
            and (
                damage := guards.inspect(
                    *guards.around(operand.segment.span, operand.size), operand.segment.id
                )
            )
        ]
        fix = _BOUNDS_FIX if overruns else _WILD_FIX if _MEMORY_FAULTS.search(str(cause)) else ""
        if "Assertion" in str(cause):
            fix = ""
        elif "SIGKILL" in str(cause):
            fix = "The system may have run out of memory."
        what = " ".join([f"{name} crashed on {device}: {cause}.", *overruns])
    return _fault(job, what, fix)


def interrupted(job: "Job") -> str:
    return f"{job.name} was stopped. {_consequences(job.operands, job.process)}".strip()


def unwritable(name: str, operand: Operand, in_sequence: bool = False) -> ArgumentError:
    """For an operand that a kernel changed, but that cannot take the change."""
    written = label(operand)
    if operand.overlaps is not None:
        other = label(operand.overlaps)
        both = f"two arrays passed as {written}" if other == written else f"{written} and {other}"
        fix = "Pass a .copy() of one of them."
        if in_sequence:
            fix += " If one launch is to see what another wrote, run them one by one."
        return ArgumentError(
            f"{name}: {both} share memory without being one buffer, and the kernel "
            f"wrote to {written}. No array was changed.\n{fix}"
        )
    return ArgumentError(
        f"{name}: the kernel wrote to {written}, which is read-only (as lists and broadcast views are). "
        f"No array was changed.\nPass a writable array, such as np.array({written})."
    )
