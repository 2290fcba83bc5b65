"""Grading a kernel: on the device for its results, and under Oclgrind for what passes only by luck."""

import numbers
import re
import reprlib
import secrets
from dataclasses import dataclass

import numpy as np

from ..errors import ArgumentError, KernelFault, LaunchError, Mismatch
from ..kernels.job import on_copies
from ..kernels.kernel import Kernel
from ..runtime.messages import Range
from ..units import format_range, plural
from .check import check
from .compare import Difference
from .exercise import FILLER, Exercise, Trial
from .findings import FIXES, Finding
from .verify import WrongOutput, check_outputs, check_request

# Generous: the launch is tiny, and a class of thirty may share a machine.
_SIMULATION_SECONDS = 60
_MOST_FINDINGS = 3
# NVIDIA reports a few bytes of local memory for a kernel that declares none.
_LEAST_LOCAL_BYTES = 16
_LANGUAGES = {"opencl": "OpenCL C", "sycl": "SYCL"}


@dataclass(frozen=True)
class Grade:
    """A pass. `simulated` says whether Oclgrind checked the kernel too, and `gaps` what it could not see."""

    name: str
    sizes: tuple[Range, ...]
    simulated: bool
    seed: int
    gaps: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"on {plural(len(self.sizes), 'size')}" + ", and under Oclgrind" * self.simulated

    def __repr__(self) -> str:
        return f"<Grade: {self.name} is right {self.summary}>"


class Failure(WrongOutput):
    """A `Mismatch` from grading, with the `differences` in its outputs and Oclgrind's `findings`."""

    findings: tuple[Finding, ...] = ()


Failure.__name__ = Mismatch.__name__


def _explained(difference: Difference, trial: Trial) -> str:
    if difference.name in trial.fresh and difference.actual[difference.first] == FILLER:
        return f"{difference}\nThe kernel never writes it: {FILLER} is what it held before."
    return str(difference)


def _run(exercise: Exercise, trial: Trial, timeout: float) -> tuple[list[str], tuple[Difference, ...]]:
    """What is wrong on the device, in sentences, and the outputs that differ."""
    try:
        with on_copies(trial.launch) as job:
            job.execute(timeout)
            outputs = job.outputs()
        check_outputs(trial.launch.name, outputs, trial.expected, exercise.rtol, exercise.atol)
    except KernelFault as fault:
        return str(fault).splitlines()[:1], ()
    except WrongOutput as wrong:
        return [_explained(difference, trial) for difference in wrong.differences], wrong.differences
    return [], ()


def _failure(
    exercise: Exercise,
    trial: Trial,
    seed: int,
    faults: list[str],
    differences: tuple[Difference, ...] = (),
    findings: tuple[Finding, ...] = (),
) -> Failure:
    launch = trial.launch
    sizes = (
        f"global size {format_range(launch.global_size)}, local size {format_range(launch.local_size or ())}"
    )
    lines = [f"{launch.name} is wrong for {trial.size} ({sizes}, seed={seed}).", *faults]
    if findings:
        lines.append("Oclgrind finds:" if faults else "The result was right only by luck. Oclgrind finds:")
        lines += [f"  {finding}" for finding in findings[:_MOST_FINDINGS]]
        lines += [FIXES[findings[0].kind]]
    lines += [f"Hint: {exercise.hint}"] * bool(exercise.hint)
    failure = Failure("\n".join(filter(None, lines)), differences)
    failure.findings = findings
    return failure


def _require_fitting(exercise: Exercise, kernel: object, seed: object) -> None:
    if not isinstance(kernel, Kernel):
        raise ArgumentError(
            f"grade takes a kernel, but got {reprlib.repr(kernel)}.\n"
            "Run the %%clkernel cell and pass the kernel's name, or pass program[name]."
        )
    if kernel.program.form != "kernels":
        raise ArgumentError(
            f"{kernel.name} is a function of a queue, but an exercise launches its own ranges.\n"
            "Write a kernel that takes a sycl::nd_item first."
        )
    if exercise.lang not in (None, kernel.program.lang):
        raise ArgumentError(
            f"This exercise is for {_LANGUAGES[str(exercise.lang)]}, "
            f"but {kernel.name} is in {_LANGUAGES[kernel.program.lang]}."
        )
    if seed is not None and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
        raise ArgumentError(f"seed must be a whole number, 0 or more, but is {seed!r}.")


def _uses_local_memory(trial: Trial) -> bool:
    info = trial.launch.signature.info
    words = re.findall(r"\w+", trial.launch.kernel.program.request.source.all_code())
    # One mention of a parameter is its declaration.
    return info.local_memory >= _LEAST_LOCAL_BYTES or any(
        p.kind == "local" and words.count(p.name) > 1 for p in info.parameters
    )


def grade(exercise: Exercise, kernel: Kernel, seed: int | None, timeout: float) -> Grade:
    _require_fitting(exercise, kernel, seed)
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    rng = np.random.default_rng(seed)
    sizes = exercise.trial_sizes(rng)
    first = exercise.trial(kernel, sizes[0], rng)
    check_request(first.expected, exercise.rtol, exercise.atol)
    faults, differences = _run(exercise, first, timeout)
    # Oclgrind also explains a wrong result, but that is worth only a short wait.
    report = None
    if kernel.program.lang == "opencl":
        report = check(first.launch, timeout=min(timeout, 2) if faults else _SIMULATION_SECONDS)
    findings = report.findings if report else ()
    if faults or findings:
        raise _failure(exercise, first, seed, faults, differences, findings)
    for size in sizes[1:]:
        trial = exercise.trial(kernel, size, rng)
        faults, differences = _run(exercise, trial, timeout)
        if faults:
            raise _failure(exercise, trial, seed, faults, differences)
    if exercise.needs_local_memory and not _uses_local_memory(first):
        hint = f"\nHint: {exercise.hint}" * bool(exercise.hint)
        raise Failure(
            f"{kernel.name} gives the right results, but this exercise asks for local memory.{hint}"
        )
    if report and (not report.groups or report.checked < report.groups or "Races were" in str(report.gaps)):
        raise LaunchError(
            f"{kernel.name} gives the right results, but cannot pass without a check for races.\n"
            + "\n".join(report.gaps)
        )
    return Grade(
        exercise.name or kernel.name, tuple(sizes), bool(report), seed, report.gaps if report else ()
    )
