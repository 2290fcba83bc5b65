import dataclasses
import itertools
import os
import signal
import time
from collections import Counter

import pytest

import workbench as wb
from workbench.core.analysis.tuning import lanes, runs, scheduler
from workbench.core.kernels.program import Program


@pytest.fixture
def halves():
    return wb.devices("cpu")[0].partition([1, 1])


@pytest.fixture
def spans(monkeypatch):
    """What each build and run did: its kind, device, start and end."""
    found = []

    def watch(module, name, device_of):
        real = getattr(module, name)

        def watched(first, *rest):
            start = time.perf_counter()
            try:
                return real(first, *rest)
            finally:
                found.append((name, device_of(first).id, start, time.perf_counter()))

        monkeypatch.setattr(module, name, watched)

    watch(scheduler, "build_all", lambda worker: worker.device)
    watch(runs, "run", lambda job: job.worker.device)
    return found


def overlapping(spans):
    return {
        (*sorted((a[0], b[0])), a[1] == b[1])
        for a, b in itertools.combinations(spans, 2)
        if a[2] < b[3] and b[2] < a[3]
    }


def test_each_program_is_built_once_and_never_during_a_run(twice, spans, monkeypatch):
    built, adopt = Counter(), Program.adopt
    monkeypatch.setattr(Program, "adopt", lambda self, *rest: built.update([self.key]) or adopt(self, *rest))
    monkeypatch.setattr(scheduler, "MOST_BUILDS", 4)
    result = wb.tune(twice.make, {"spin": [0, 1], "SPIN": range(24)}, expect=twice.expect)
    assert len(result.trials) == 48 and len(built) >= 24 and set(built.values()) == {1}
    assert overlapping(spans) <= {("build_all", "build_all", True)}


def test_points_spread_over_devices_one_at_a_time_on_each(twice, halves, spans):
    result = wb.tune(
        twice.make, {"spin": range(1000, 1030)}, expect=twice.expect, devices=halves, prune=False
    )
    assert {device for name, device, *_ in spans if name == "run"} == {half.id for half in halves}
    assert ("run", "run", False) in overlapping(spans)
    assert overlapping(spans) <= {("run", "run", False), ("build_all", "build_all", False)}
    assert {trial.device for trial in result.finalists} == {halves[0]} == {result.launch.queue.device}


def test_a_point_whose_worker_is_killed_is_tried_again(twice, monkeypatch):
    real, calls = runs.run, itertools.count()

    def run(job, *rest):
        if next(calls) == 1:
            os.kill(job.process.pid, signal.SIGKILL)
        return real(job, *rest)

    monkeypatch.setattr(runs, "run", run)
    assert wb.tune(twice.make, {"spin": range(3)}, expect=twice.expect).counts == {"ok": 3}


def test_a_lost_device_leaves_its_points_to_the_others(twice, halves, monkeypatch):
    real, lost = runs.run, halves[:1]

    def run(job, *rest):
        if job.worker.device in lost:
            raise wb.DeviceError("the link is down")
        return real(job, *rest)

    monkeypatch.setattr(runs, "run", run)
    result = wb.tune(twice.make, {"spin": range(6)}, expect=twice.expect, devices=halves)
    assert result.counts == {"ok": 6} and result.devices == (halves[1],)
    lost.append(halves[1])
    with pytest.raises(wb.DeviceError, match="the link is down"):
        wb.tune(twice.make, {"spin": range(6)}, expect=twice.expect, devices=halves)


def test_a_crash_of_the_compiler_fails_only_its_own_program(twice, statuses, monkeypatch):
    real = scheduler.build_all

    def build_all(worker, programs):
        if any(program.defines.get("SPIN") == "1" for program in programs):
            raise scheduler.Stopped(worker.process().stop("its worker ended with SIGSEGV"))
        return real(worker, programs)

    monkeypatch.setattr(scheduler, "build_all", build_all)
    result = wb.tune(twice.make, {"SPIN": range(3)}, expect=twice.expect)
    assert statuses(result) == {0: "ok", 1: "build failed", 2: "ok"}


def test_only_identical_devices_share_points(twice, halves):
    with pytest.raises(wb.DeviceError, match="identical"):
        wb.tune(twice.make, {"spin": [0]}, devices=[halves[0], "cpu"])


def test_which_devices_overlap(halves):
    cpu = wb.devices("cpu")[0]
    elsewhere = dataclasses.replace(cpu, id="far", host="another host")
    assert lanes.overlap(cpu, cpu) and lanes.overlap(cpu, halves[0]) and lanes.overlap(halves[0], halves[0])
    assert lanes.overlap(halves[0], cpu.partition([1])[0])
    assert not lanes.overlap(*halves) and not lanes.overlap(cpu, elsewhere)
    assert lanes.apart([cpu, elsewhere, halves[1], cpu]) == [cpu, elsewhere]
