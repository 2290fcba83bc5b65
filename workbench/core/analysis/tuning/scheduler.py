"""Taking candidates through their devices in waves: first every lane builds, then every device runs.

No build overlaps a timing, and no device runs two kernels at once. All the work happens on other threads,
so an interrupt finds the caller's thread waiting, and never in the middle of recording a result.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from ...devices.model import Device
from ...errors import BuildError, DeviceError, KernelFault, LaunchError, WorkbenchError
from ...kernels.program import Program
from ...runtime.process import Stopped
from .builds import build_all, killed_compiler
from .candidate import Candidate
from .lanes import MOST_PROGRAMS, Lane, Station
from .trial import Outcome, failure

# How often the caller's thread gets to show progress.
TICK_SECONDS = 0.1
# Builds for one lane in one wave. A crash takes them all with it, so the next wave has the fewest.
FEWEST_BUILDS, MOST_BUILDS = 2, 32
# A candidate is tried again this often after its worker vanished, and a device given up after as many.
MOST_LOSSES = 2
# Devices whose workers are kept while points run on others.
MOST_TEAMS = 4

Measure = Callable[[Lane, Candidate], Outcome]
Report = Callable[[Candidate, Outcome, Device], None]


class Fatal(Exception):
    """Raised by a measure to end the search with its cause, where any other error fails one point."""


class Again(Exception):
    """Raised by a measure that spoiled its worker, to have the candidate once more."""


class Scheduler:
    """`team` gives the devices that share the points bound to a device."""

    def __init__(self, team: Callable[[Device], Sequence[Device]], tick: Callable[[], None]) -> None:
        self._team, self._tick = team, tick
        self._teams: dict[tuple[str, ...], list[Station]] = {}
        self._broken: dict[tuple[str, str], BuildError] = {}
        self._suspects: set[str] = set()
        self._room = MOST_BUILDS
        self._lock = threading.Lock()
        self._cancelled = self._disturbed = False

    def close(self) -> None:
        for stations in self._teams.values():
            for station in stations:
                station.close()

    def run(
        self,
        candidates: Iterable[Candidate],
        measure: Measure,
        report: Report,
        *,
        enough: Callable[[], bool] = bool,
        spread: bool = True,
    ) -> None:
        """Report each candidate's outcome, one report at a time, until there are `enough`."""
        by_device: dict[Device, list[Candidate]] = {}
        for candidate in candidates:
            by_device.setdefault(candidate.launch.queue.device, []).append(candidate)
        for pending in by_device.values():
            team = self._stations(pending[0])
            while pending and not enough():
                stations = team[: None if spread else 1]
                self._together(*self._builds(stations, pending, report))
                self._disturbed = False
                turns = (
                    functools.partial(self._time, station, pending, measure, report, enough)
                    for station in stations
                )
                self._together(*turns)
                self._room = FEWEST_BUILDS if self._disturbed else min(2 * self._room, MOST_BUILDS)
                for station in stations:
                    if station.losses >= MOST_LOSSES and len(team) > 1:
                        team.remove(station)
                        station.close()

    def _stations(self, candidate: Candidate) -> list[Station]:
        queue = candidate.launch.queue
        devices = self._team(queue.device)
        key = tuple(device.id for device in devices)
        in_place = queue.worker.in_place if devices[0].kind == queue.device.kind else None
        self._teams[key] = self._teams.pop(key, []) or [Station(device, in_place) for device in devices]
        for stations in list(self._teams.values())[:-MOST_TEAMS]:
            for station in stations:
                station.close()
        return self._teams[key]

    def _together(self, *tasks: Callable[[], None]) -> None:
        """Run tasks on threads. After an error or an interrupt, end them by killing their workers."""
        if not tasks:
            return
        threads = ThreadPoolExecutor(len(tasks), thread_name_prefix="workbench-tune")
        futures = []
        self._cancelled = False
        try:
            futures += [threads.submit(task) for task in tasks]
            while futures:
                done, rest = wait(futures, TICK_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                futures = list(rest)
                self._tick()
        except BaseException:
            self._cancelled = True
            while wait(futures, TICK_SECONDS).not_done:
                for lane in (lane for team in self._teams.values() for s in team for lane in s.lanes):
                    lane.worker.stop("it was interrupted")
            raise
        finally:
            threads.shutdown(wait=False)

    def _builds(
        self, stations: list[Station], pending: list[Candidate], report: Report
    ) -> list[Callable[[], None]]:
        """Share out the next builds, and report the candidates that cannot be built."""
        groups: dict[tuple[str, ...], list[Candidate]] = {}
        for candidate in pending[:]:
            if error := self._obstacle(candidate):
                pending.remove(candidate)
                report(candidate, failure(error), stations[0].device)
            else:
                groups.setdefault(tuple(candidate.programs), []).append(candidate)
        firsts = [members[0] for members in groups.values()]
        for station in stations if groups else ():
            wanted = [c for c in firsts if not station.lane_for(c)]
            serial = sum(program.lang == "opencl" for c in wanted for program in c.programs.values())
            station.open(serial // len(stations), sum(firsts[0].arrays.values()))
        plans: dict[Lane, dict[str, Program]] = {lane: {} for s in stations for lane in s.lanes}
        for keys, members in groups.items():
            # A program with few points is not worth building on every device.
            shared = len(members) >= 2 * len(stations)
            for among in [[station] for station in stations] if shared else [stations]:
                lanes = [lane for station in among for lane in station.lanes]
                if all(lane.lacks(keys) for lane in lanes):
                    lane = min(lanes, key=lambda lane: len(plans[lane]))
                    if len(plans[lane]) < self._room and len(plans[lane]) + len(keys) <= MOST_PROGRAMS:
                        plans[lane] |= members[0].programs
        tasks: list[Callable[[], None]] = []
        for station in stations if pending else ():
            for lane in station.lanes:
                if plans[lane] or not lane.alive:
                    tasks.append(functools.partial(self._build, station, lane, plans[lane], pending[0]))
                    tasks.append(
                        functools.partial(lane.make_room, max(pending[0].arrays.values(), default=0))
                    )
        return tasks

    def _obstacle(self, candidate: Candidate) -> WorkbenchError | None:
        if len(candidate.programs) >= MOST_PROGRAMS:
            return LaunchError(f"A point can use at most {MOST_PROGRAMS - 1} different programs or variants.")
        device = candidate.launch.queue.device.id
        return next(filter(None, (self._broken.get((device, key)) for key in candidate.programs)), None)

    def _build(self, station: Station, lane: Lane, programs: dict[str, Program], first: Candidate) -> None:
        keys = lane.lacks(programs)
        # After a compiler's crash, the programs that it had go one by one, to find which is to blame.
        suspect = next((key for key in keys if key in self._suspects), None)
        keys = [suspect] if suspect else keys
        try:
            lane.prepare()
            errors = build_all(lane.worker, [programs[key] for key in keys])
        except DeviceError as error:
            self._lose(station, error)
            return
        except Stopped as stopped:
            if not keys:
                self._lose(station, stopped)
            errors = {suspect: killed_compiler(lane.worker, stopped)} if suspect else {}
            self._suspects.update(keys)
        else:
            self._suspects.difference_update(keys)
        if not self._cancelled:
            self._broken |= {(first.launch.queue.device.id, key): error for key, error in errors.items()}

    def _lose(self, station: Station, error: Exception) -> None:
        """The last of a team is tried for longer, and then the search ends."""
        station.losses += 1
        if station.losses > MOST_LOSSES and not self._cancelled:
            raise DeviceError(f"Gave up on {station.device.name} ({station.device.id}): {error}")

    def _time(
        self,
        station: Station,
        pending: list[Candidate],
        measure: Measure,
        report: Report,
        enough: Callable[[], bool],
    ) -> None:
        # A worker that starts after a crash would disturb timings, so a crash ends the wave.
        while not (self._cancelled or self._disturbed):
            with self._lock:
                ready = ((candidate, station.lane_for(candidate)) for candidate in pending)
                candidate, lane = next((pair for pair in ready if pair[1]), (None, None))
                if candidate is None or lane is None or enough():
                    return
                pending.remove(candidate)
            outcome = self._attempt(station, lane, candidate, measure)
            with self._lock:
                self._disturbed |= outcome is None or not lane.alive
                if outcome is None:
                    pending.insert(0, candidate)
                elif not self._cancelled:
                    report(candidate, outcome, station.device)

    def _attempt(
        self, station: Station, lane: Lane, candidate: Candidate, measure: Measure
    ) -> Outcome | None:
        """None if the worker was lost through no fault of the candidate's."""
        try:
            lane.prepare()
            outcome = measure(lane, candidate)
        except Fatal as fatal:
            raise fatal.args[0] from None
        except Again:
            return None
        except (DeviceError, Stopped) as error:
            self._lose(station, error)
            return None
        except WorkbenchError as error:
            if isinstance(error, KernelFault) and "SIGKILL" in str(error):
                candidate.losses += 1
                if candidate.losses <= MOST_LOSSES:
                    return None
            return failure(error)
        station.losses = 0
        return outcome
