import threading
import time

import numpy as np
import pytest

import workbench as wb
from workbench.core.analysis import profile as profiles
from workbench.core.analysis.profile import profile
from workbench.core.runtime import activity


@pytest.fixture
def launch(saxpy):
    return saxpy.bind(2, np.ones(256, "f4"), np.zeros(256, "f4"), global_size=256)


def test_a_loop_that_the_host_steers(kernel, saxpy):
    halve = kernel("__kernel void halve(__global float *y) { y[get_global_id(0)] /= 2; }")
    x, y = wb.device_zeros(256, "f4"), wb.to_device(np.full(256, 32, "f4"))
    runs = []
    with profile() as p:
        while y[:1].get()[0] > 1:
            runs += [halve(y, global_size=256), saxpy(1, x, y, global_size=256), halve(x, global_size=256)]
            time.sleep(0.01)
    saxpy(1, x, y, global_size=256)
    assert {total.name: total.count for total in p.kernels} == {"halve": 10, "saxpy": 5}
    assert [(total.name, total.count, total.size) for total in p.transfers] == [("get", 6, 24)]
    assert p.phases["kernels"] == pytest.approx(sum(run.seconds for run in runs))
    assert p.phases["host code"] >= 0.05 and p.overhead > 0
    assert sum(p.phases.values()) == pytest.approx(p.wall, rel=0.02)
    assert [span.name for span in p.timeline[:4]] == ["get", "halve", "saxpy", "halve"]
    assert repr(p).startswith("<Profile: 15 launches")


def test_a_sequence_counts_every_launch(launch):
    with profile() as p:
        wb.sequence(launch, launch, repeat=50).run()
    assert (p.launches, p.calls) == (100, 1)


def test_copies_within_a_run_count_once(saxpy):
    x, y = wb.device_zeros(256, "f4"), wb.device_zeros(512, "f4")
    with profile() as p:
        x.fill(1)
        saxpy(2, x, y[256:], global_size=256)
    assert [span.name for span in p.timeline] == ["fill", "saxpy"]


def test_totals_outlast_the_timeline(launch, monkeypatch):
    monkeypatch.setattr(profiles, "MOST_SPANS", 100)
    with profile() as p:
        threads = [threading.Thread(target=lambda: [launch.run() for _ in range(700)]) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (p.launches, len(p.timeline)) == (2100, 100)


def test_blocks_nest_and_end_on_an_error(launch):
    before = list(activity.observers)
    with pytest.raises(KeyError), profile() as outer:
        launch.run()
        with profile() as inner:
            launch.run()
            raise KeyError
    assert (outer.launches, inner.launches, activity.observers) == (2, 1, before)
    with pytest.raises(wb.LaunchError, match="one block"), outer:
        pass


def test_the_summary_names_the_largest_share(launch):
    with profile() as p:
        assert p.summary == "Nothing ran in the block."
        launch.run()
        time.sleep(2 * p.wall)
    assert "host code" in p.summary


def test_it_waits_for_what_was_submitted_in_the_block(kernel):
    spin = kernel(
        "__kernel void spin(__global float *y) { for (int i = 0; i < 9999999; i++) *y = *y / 3 + 1; }"
    )
    queues = wb.queue(), wb.queue()
    with profile() as p:
        futures = [spin.bind(np.zeros(1, "f4"), global_size=1, device=queue).submit() for queue in queues]
    assert all(future.done() for future in futures) and p.launches == 2
    assert {span.queue for span in p.timeline} == {queue.name for queue in queues}


def test_a_profile_of_runs_counts_a_shared_call_once(saxpy):
    x = wb.device_zeros(8, "f4")
    launch = saxpy.bind(2, x, x, global_size=8)
    runs = [future.result() for future in [launch.submit() for _ in range(300)]]
    p = profiles.Profile.of(runs)
    assert p.launches == 300 and p.kernels[0].seconds == pytest.approx(sum(run.seconds for run in runs))
    assert sum(p.phases.values()) == pytest.approx(p.wall, rel=0.02)
