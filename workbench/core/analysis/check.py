"""Finding races, accesses out of bounds, divergent barriers and uninitialized values."""

import contextlib
import re
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import numpy as np

from ..errors import KernelFault
from ..kernels.launch import Runnable
from ..kernels.timeouts import check_timeout
from ..runtime import host
from ..units import format_bytes, format_seconds, plural
from . import oclgrind_log, simulator
from .chosen_groups import ChosenGroups
from .findings import Finding, Reader
from .simulator import Simulation

BUDGET_SECONDS = 10.0
# Stands for an infinite timeout, in the arithmetic that sizes samples.
LONGEST_BUDGET = 1e9
# A run of every work-group is started only if it should fit in this part of the time that is left.
WHOLE_SHARE = 0.85
# Otherwise a sample takes at most this part, since the answer will be incomplete anyway.
SAMPLE_SHARE = 0.3
# Once there is something to fix, looking for more is worth only this long.
AFTER_FINDINGS_SECONDS = 2.0
# A sample is at most this many times the one before.
GROWTH = 16
# Oclgrind's race detector keeps this many bytes for each byte of the arrays.
RACE_BYTES = 48
MOST_RACE_MEMORY = 2 << 30
# It also clears them before each run, so a second of the budget affords arrays of this size.
RACE_BYTES_PER_SECOND = 4 << 20
# Larger arrays are cut to this size for it, and these many work-groups run.
ARRAY_START, FIRST_GROUPS = 1 << 20, 4


@dataclass(frozen=True)
class Report:
    """What `check` found in `checked` of a launch's `groups` work-groups.

    `gaps` says, a sentence each, what was not checked and why.
    """

    name: str
    findings: tuple[Finding, ...]
    checked: int
    groups: int
    gaps: tuple[str, ...]
    seconds: float

    @property
    def complete(self) -> bool:
        return not self.gaps

    @property
    def clean(self) -> bool:
        """Whether everything was checked and nothing was found."""
        return self.complete and not self.findings

    @property
    def verdict(self) -> str:
        if self.findings:
            return plural(len(self.findings), "finding") + ("" if self.complete else ", incomplete")
        return "no findings" if self.complete else "incomplete" if self.groups else "unchecked"

    def __repr__(self) -> str:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in self.findings))
        return f"<Report on {self.name}: {self.verdict}{f' ({kinds})' if kinds else ''}>"

    def __str__(self) -> str:
        return "\n".join([f"{self.name}: {self.verdict}", *map(str, self.findings), *self.gaps])


def _sample(whole: ChosenGroups, count: int) -> ChosenGroups:
    """The first and last work-groups, where indices go wrong, and between them neighbours, which race."""
    if count >= whole.total:
        return whole
    if count == 1:
        return replace(whole, chosen=(whole.total - 1,))
    pairs = np.linspace(0, whole.total - 2, count // 2).astype(np.int64).tolist()
    return replace(whole, chosen=tuple(sorted({0, whole.total - 1, *pairs, *(n + 1 for n in pairs)})))


class _Checker:
    def __init__(self, runnable: Runnable, budget: float, uninitialized: bool) -> None:
        self.runnable, self.budget, self.uninitialized = runnable, budget, uninitialized
        self.findings: dict[object, Finding] = {}
        self.gaps: dict[str, None] = {}
        self.racy: set[str] = set()
        self.checked = self.groups = 0

    def run(self) -> None:
        with simulator.simulation(self.runnable) as simulation, contextlib.ExitStack() as stack:
            steps, repeat = len(simulation.job.steps), self.runnable.repeat
            self.groups = repeat * sum(simulation.groups(index).total for index in range(steps))
            self.deadline = perf_counter() + self.budget
            device = simulator.RealDevice(self.runnable, simulation, stack)
            for done in range(steps * repeat):
                index, waiting = done % steps, max(steps - done, 1)
                whole = self._step(simulation, index, (self.deadline - perf_counter()) / waiting)
                left = self.deadline - perf_counter()
                if left <= 0 or simulation.job.process.death or (not whole and waiting == 1):
                    break
                if not whole:
                    try:
                        device.advance(index, left)
                    except KernelFault:
                        self.gaps[
                            f"{simulation.job.steps[index][1]} fails, so what follows is unchecked."
                        ] = None
                        break
        if self.checked < self.groups:
            self.gaps = {self._shortfall(): None} | self.gaps

    def _shortfall(self) -> str:
        groups, budget = plural(self.groups, "work-group"), format_seconds(self.budget)
        reach = (
            f"Checked {self.checked:,} of {groups}." if self.checked else f"Stopped within one of {groups}."
        )
        if self.findings:
            return f"{reach} Fix these, and check again."
        if not self.checked:
            return (
                f"{reach} It did not end in {budget}, and the simulator is slow: check a smaller problem, "
                "give a longer timeout, or look for an endless loop."
            )
        return f"{reach} The rest does not fit in {budget}: check a smaller launch, or give a longer timeout."

    def _variables(self, *, races: bool, uninitialized: bool) -> dict[str, str]:
        return {
            "OCLGRIND_DATA_RACES": str(int(races)),
            "OCLGRIND_UNINITIALIZED": str(int(uninitialized)),
            # The optimizer would remove the very mistakes that are looked for.
            "OCLGRIND_BUILD_OPTIONS": f"{simulator.BUILD_OPTIONS} -cl-opt-disable",
        }

    def _first_races(self, simulation: Simulation, index: int) -> str:
        """Look for races in the first work-groups, with the starts of the arrays. Returns where it looked."""
        whole = simulation.groups(index)
        groups = replace(whole, chosen=tuple(range(min(whole.total, FIRST_GROUPS))))
        variables, left = self._variables(races=True, uninitialized=False), self.deadline - perf_counter()
        result = simulation.run(index, groups, variables, left, most_bytes=ARRAY_START)
        # What is read beyond the cut is not the array's, and may lead anywhere.
        if result.seconds is None or re.search("^Invalid", result.log, re.M):
            return "not looked for"
        self._read(simulation, index, groups, result)
        if "race at local memory" in result.log:
            self.racy.add(simulation.job.steps[index][1])
        return f"looked for only in the first {plural(groups.count, 'work-group')}"

    def _step(self, simulation: Simulation, index: int, share: float) -> bool:
        """Check ever larger samples of a step, until one is the whole or time is short. True if whole."""
        whole, end = simulation.groups(index), perf_counter() + share
        size = sum(simulation.job.operands[operand].size for operand in simulation.operands(index))
        limit = min(MOST_RACE_MEMORY, host.memory_limit() // 3) // RACE_BYTES
        limit = min(limit, int(max(self.budget, 1) * RACE_BYTES_PER_SECOND))
        if size > limit:
            self.gaps[
                f"Races were {self._first_races(simulation, index)}: the arrays of {simulation.job.steps[index][1]} "
                f"take {format_bytes(size)}, and the limit for that is {format_bytes(limit)}."
            ] = None
            if simulation.job.process.death:
                return False
        variables = self._variables(races=size <= limit, uninitialized=self.uninitialized)
        preamble = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8") * self.uninitialized
        groups, done, found = _sample(whole, 1), 0, False
        while True:
            start = perf_counter()
            reader = Reader(simulation.job, index, groups, simulation.operands(index))
            with simulation.cut_short(reader.finds_any, AFTER_FINDINGS_SECONDS):
                result = simulation.run(
                    index, groups, variables, (end if found else self.deadline) - start, preamble
                )
            fixed = perf_counter() - start - (result.seconds or 0)
            if self._read(simulation, index, groups, result) and not found:
                found, end = True, min(end, perf_counter() + AFTER_FINDINGS_SECONDS)
            if result.seconds is None:
                break
            done = groups.count
            if simulation.job.process.death:
                break
            fits = (end - perf_counter() - fixed) / result.seconds * max(done, host.usable_cores())
            count = min(int(SAMPLE_SHARE * fits), GROWTH * done, simulator.MOST_CHOSEN)
            # One work-group may be one that has nothing to do.
            if WHOLE_SHARE * fits >= whole.total and (done > 1 or whole.total <= GROWTH):
                count = whole.total
            if done == whole.total or count < min(2 * done, whole.total):
                break
            groups = _sample(whole, count)
        self.checked += done
        return done == whole.total

    def _read(self, simulation: Simulation, index: int, groups: ChosenGroups, result: simulator.Pass) -> bool:
        if "OCLGRIND FATAL ERROR" in result.log:
            reason = result.log.partition("OCLGRIND FATAL ERROR")[2].splitlines()[1:2]
            raise simulator.Crashed(
                f"Oclgrind failed on {simulation.job.steps[index][1]}: {''.join(reason).rstrip('!')}."
            )
        messages = list(oclgrind_log.parse(result.log))
        if messages and messages[-1].headline.startswith("Oclgrind:"):
            self.gaps[f"Oclgrind stopped reporting after {simulator.MOST_MESSAGES:,} messages."] = None
            messages.pop()
        findings = Reader(simulation.job, index, groups, result.operands).findings(messages)
        for finding in findings:
            lines = frozenset((finding.line, finding.other_line))
            key = (finding.kind, finding.kernel, finding.diagnostic.file, lines, finding.argument)
            if key not in self.findings or finding.count > self.findings[key].count:
                self.findings[key] = finding
        return bool(findings)

    def causes(self) -> list[Finding]:
        """Local memory that is read too early looks uninitialized too, to a pass that is blind to races."""
        return [
            found
            for found in self.findings.values()
            if found.kind != "uninitialized" or found.kernel not in self.racy
        ]


def check(launch: Runnable, *, timeout: float | None = None) -> Report:
    """Run an OpenCL launch or sequence in the Oclgrind simulator, on copies, and report its mistakes.

    What does not fit in `timeout` seconds (10 by default) is left out, and the report is then incomplete.
    """
    check_timeout(timeout)
    budget = min(timeout or BUDGET_SECONDS, LONGEST_BUDGET)
    start = perf_counter()
    checker = _Checker(launch, budget, uninitialized=True)
    try:
        try:
            checker.run()
        except simulator.Crashed as error:
            # The tracking of uninitialized values knows fewer instructions than the rest of Oclgrind.
            checker = _Checker(launch, budget, uninitialized=False)
            checker.run()
            checker.gaps[f"Uninitialized values were not looked for. {error}"] = None
    except simulator.Unsupported as error:
        checker.gaps = {str(error): None}
        checker.groups *= bool(checker.checked)
    order = sorted(
        checker.causes(), key=lambda f: (f.diagnostic.file or "", f.line or 0, f.diagnostic.column or 0)
    )
    seconds = perf_counter() - start
    return Report(launch.name, tuple(order), checker.checked, checker.groups, tuple(checker.gaps), seconds)
