"""`split`: one launch over several devices, in shares that follow their measured rates."""

import collections
import functools
import math
import numbers
import threading
from collections.abc import Iterable, Sequence
from time import perf_counter

from ...errors import ArgumentError, KernelFault, LaunchError
from ...kernels.launch import Launch, show_output
from ...kernels.run import Run
from ...kernels.timeouts import check_timeout
from ...runtime import activity
from ...runtime.device_array import DeviceArray
from ...runtime.queues import Target
from ...runtime.segments import Array
from . import cut, slices, team
from .arrays import Arrays
from .balance import RETRY_RUNS, Choice, Dealer, Pace, balanced, time_alone, whole_steps
from .kernels import Splittable
from .record import SplitRun, summary
from .shifts import Shift, together

MOST_REMEMBERED_RUNS = 200


class Split:
    """Made by `split`. `devices` are those at work, and `history` has the latest runs."""

    def __init__(
        self,
        launch: Launch,
        members: list[team.Member],
        sliced: Iterable[str],
        dynamic: bool,
        shares: Sequence[float] | None,
    ) -> None:
        self.launch, self.name, self.dynamic = launch, launch.name, dynamic
        self.devices = tuple(member.queue.device for member in members)
        self.history: collections.deque[SplitRun] = collections.deque(maxlen=MOST_REMEMBERED_RUNS)
        self.runs = 0
        self._team, self._given_shares, self._lock = members, shares, threading.Lock()
        self._paces, self._choice = [Pace() for _ in members], Choice()
        self._alone = [launch.replace(device=member.alone) for member in members]
        self._all_on = [tuple(float(other is member) for other in members) for member in members]
        self._rooms: dict[int, dict[int, Array]] = {}
        self._prepare()
        self.sliced = tuple(map(self._array_name, sliced))

    def _prepare(self) -> None:
        """Check and build. It is done again when a header that the kernel includes is edited."""
        key, splittable = self.launch.kernel.program.key, Splittable(self.launch)
        self._part = self.launch.replace(kernel=splittable.kernel, device=self._team[0].queue)
        build = splittable.kernel.program.build
        built = together([(member, functools.partial(build, member.queue)) for member in self._team])
        signatures = [one.signature(self.name) for one in built]
        for signature in signatures:
            signature.local_size(self.launch.global_size, self.launch.local_size, self.launch.global_offset)
        self._cuts = []
        if 0 not in self.launch.global_size and len(self._team) > 1:
            self._cuts = cut.candidates(self.launch, signatures, sees_groups=splittable.sees_groups)
        self._cut: cut.Cut | None = None
        self._key = key

    def _array_name(self, keyword: str) -> str:
        signature = self._part.signature
        name = signature.parameter_name(str(keyword))
        if (parameter := signature.info.parameters[signature.names.index(name)]).kind not in (
            "pointer",
            "image",
        ):
            raise ArgumentError(f"{self.name}: sliced names arrays, but the kernel declares `{parameter}`.")
        return name

    @property
    def shares(self) -> tuple[float, ...]:
        """The fraction of the range that each of `devices` ran last. Until then, they are even."""
        if self.history:
            return self.history[-1].shares
        shares = self._given_shares or [1] * len(self.devices)
        return tuple(share / sum(shares) for share in shares)

    def __repr__(self) -> str:
        return f"<Split {self.name}: {summary(self.devices, self.shares)}>"

    def run(self, timeout: float | None = None) -> SplitRun:
        """Run it and wait. After `timeout` seconds, or an interrupt, the kernel is stopped on all devices."""
        with self._lock:
            if self._choice.alone is not None or not self._cuts:
                run = self._run_alone(timeout)
            else:
                try:
                    run = self._run_split(timeout)
                except BaseException as error:
                    # Their guards may be damaged.
                    self._rooms.clear()
                    show_output(error.output if isinstance(error, KernelFault) else "")
                    raise
                show_output(run.output)
            self.history.append(run)
            self.runs += 1
        return run

    def _run_alone(self, timeout: float | None) -> SplitRun:
        chosen = self._choice.alone
        run = self._alone[best := chosen or 0].run(timeout)
        if chosen is not None:
            self._choice.after_alone(run.wall - run.build)
        whole = object.__new__(SplitRun)
        # Passing the fields as keywords would add a tenth to a small launch.
        whole.__dict__.update(run.__dict__, devices=self.devices, shares=self._all_on[best])
        return whole

    def _parts(self, way: cut.Cut) -> tuple[list[range], Dealer | None]:
        parts = whole_steps(self._given_shares or balanced(self._paces), way.steps)
        if self._given_shares:
            return parts, None
        # Handing out chunks measures every device at little risk, also one that has been left out.
        if self.dynamic or not self.runs or (not all(parts) and self.runs % (4 * RETRY_RUNS) == 0):
            dealer = Dealer(
                way.steps, [device.compute_units / way.groups_per_step for device in self.devices]
            )
            return dealer.first, dealer
        return parts, None

    def _run_split(self, timeout: float | None) -> SplitRun:
        check_timeout(timeout)
        if settle := activity.backlog.settle:
            settle(self.launch, True)
        started = perf_counter()
        if self._key != self.launch.kernel.program.key:
            self._prepare()
        arrays = Arrays(self._part, self.sliced, self._rooms)
        if arrays.all and not any(array.values.size for array in arrays.all):
            self._cuts = []
            return self._run_alone(timeout)
        if self._cut is None:
            self._cut = slices.fitting_cut(self._part, arrays, self._cuts, timeout)
        parts, dealer = self._parts(self._cut)
        shifts = [Shift(n, member, parts[n]) for n, member in enumerate(self._team) if parts[n]]
        staging = perf_counter()
        arrays.stage([shift.member for shift in shifts])
        staging = perf_counter() - staging
        job = (
            self._part.replace(local_size=self._cut.local_size),
            arrays,
            self._cut,
            dealer,
            started,
            timeout,
        )
        work = [(shift.member, functools.partial(shift.work, *job)) for shift in shifts]
        runs = together(work, dealer.close) if dealer else together(work)
        merging = perf_counter()
        changed, maybe_changed = arrays.write_back(self._team)
        ended = perf_counter()
        for run in runs:
            for observer in activity.observers:
                observer(run)
        shares = {shift.index: shift.share for shift in shifts}
        longest = max(runs, key=lambda run: run.wall)
        result = SplitRun(
            **vars(longest)
            | {
                "device": self.devices[max(shares, key=shares.__getitem__)],
                "seconds": max(run.seconds for run in runs),
                "output": "".join(run.output for run in runs),
                "started": started,
                "wall": ended - started,
                "staging": staging + longest.staging,
                "write_back": ended - merging,
                "changed": changed,
                "maybe_changed": maybe_changed,
            },
            devices=self.devices,
            shares=tuple(shares.get(n, 0.0) for n in range(len(self.devices))),
            requests=tuple(piece for shift in shifts for piece in shift.pieces),
        )
        self._learn(shifts, runs, result, staging)
        return result

    def _learn(self, shifts: list[Shift], runs: list[Run], result: SplitRun, staging: float) -> None:
        for shift, run in zip(shifts, runs, strict=True):
            fixed = run.wall - run.build - shift.variable
            self._paces[shift.index].observe(shift.share, shift.variable, fixed, dealt=len(shift.pieces) > 1)
        # The first run also pays for fresh memory, and says little of the next.
        if self._given_shares or not self.runs:
            return
        homes = {value.allocation.worker for value in self.launch.given() if isinstance(value, DeviceArray)}
        worked = [(self._paces[shift.index], shift.variable) for shift in shifts]
        alone = [
            time_alone(pace, worked) * member.queue.device.compute_units / member.alone.device.compute_units
            + pace.fixed
            if pace.cost and homes <= {member.alone.worker}
            else math.inf
            for pace, member in zip(self._paces, self._team, strict=True)
        ]
        wall, even = (
            result.wall - result.build,
            1 / sum(1 / max(time_alone(p, worked), 1e-9) for p, _ in worked),
        )
        attainable = wall - max(shift.variable for shift in shifts) + even
        self._choice.after_split(wall, [seconds + staging for seconds in alone], attainable)


def split(
    launch: Launch,
    devices: Iterable[Target] | Target,
    *,
    sliced: Iterable[str] | str = (),
    dynamic: bool = False,
    shares: Iterable[float] | None = None,
) -> Split:
    """Share a launch's work-groups among `devices`: a list of targets, or a selector for all that match.

    `sliced` names the arrays of which a device needs only its own rows. With `dynamic`, devices take
    chunks until none is left, which suits irregular work. `shares` fixes the proportions.
    """
    if not isinstance(launch, Launch):
        raise LaunchError(
            f"wb.split takes one launch, as from kernel.bind(...), but got {launch!r:.80}.\n"
            "For a sequence, split each of its launches."
        )
    members, fixed = team.assemble(devices), None
    if shares is not None:
        fixed = list(shares) if isinstance(shares, Iterable) else []
        valid = all(isinstance(share, numbers.Real) and 0 <= float(share) < math.inf for share in fixed)
        if dynamic or not valid or len(fixed) != len(members) or not any(fixed):
            raise ArgumentError(
                f"shares needs a number, 0 or more, for each of {', '.join(m.queue.device.id for m in members)}, "
                f"and excludes dynamic=True. It is {shares!r:.60}."
            )
    names = [sliced] if isinstance(sliced, str) else list(sliced)
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(
            f"sliced takes the names of parameters, as in sliced=('x', 'y'), not {sliced!r:.60}."
        )
    return Split(launch, members, names, dynamic, fixed)
