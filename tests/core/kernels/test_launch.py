import json
import math
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb

IDS = """__kernel void ids(__global int *out, int w, int h) {
    out[(get_global_id(2) * h + get_global_id(1)) * w + get_global_id(0)] = 1 + get_work_dim();
}"""


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_ranges_and_offsets(kernel, dimensions):
    out, expected = np.zeros((4, 5, 6), "i4"), np.zeros((4, 5, 6), "i4")
    size, offset = (4, 2, 3)[:dimensions], (2, 1, 1)[:dimensions]
    kernel(IDS)(out, 6, 5, global_size=size, global_offset=offset, local_size=(2, 1, 1)[:dimensions])
    expected[slice(1, 4) if dimensions > 2 else 0, slice(1, 3) if dimensions > 1 else 0, 2:] = 1 + dimensions
    assert np.array_equal(out, expected)


def test_a_local_size_that_does_not_divide(saxpy):
    x = np.ones(1000, "f4")
    with pytest.raises(wb.LaunchError, match=r"(?s)64 does not divide global size 1000.*50, 100, 40.*1024"):
        saxpy(1, x, x, global_size=1000, local_size=64)
    assert (x == 1).all()


def test_too_large_a_local_size_suggests_ones_that_work(kernel):
    idle, limit = (
        kernel("__kernel void idle(int n) {}"),
        wb.queue().device.properties["CL_DEVICE_MAX_WORK_GROUP_SIZE"],
    )
    with pytest.raises(wb.LaunchError, match=f"allows {limit} work-items") as error:
        idle(0, global_size=(768, 512), local_size=(256, 256))
    suggested = [
        tuple(map(int, size)) for size in re.findall(r"\((\d+), (\d+)\)", str(error.value).split("\n")[1])
    ]
    assert len(suggested) == 3
    for size in suggested:
        assert limit / 2 < math.prod(size) <= limit
        idle(0, global_size=(768, 512), local_size=size)


def test_too_much_local_memory_suggests_what_fits(kernel):
    tiled = kernel(
        "__kernel void tiled(__local float *tile, __global float *y) { tile[0] = 1; *y = tile[0]; }"
    )
    y, limit = np.zeros(1, "f4"), wb.queue().device.memory("local")
    with pytest.raises(wb.LaunchError, match=f"{limit} bytes") as error:
        tiled(wb.local(limit), y, global_size=1)
    tiled(wb.local(int(re.search(r"tile=wb.local\((\d+)\)", str(error.value))[1])), y, global_size=1)
    assert y[0] == 1


def test_a_required_local_size_is_the_default(kernel):
    source = "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void k(global int *y) { *y = get_local_size(0); }"
    kernel(source)(y := np.zeros(1, "i4"), global_size=8)
    assert y[0] == 4
    with pytest.raises(wb.LaunchError, match="reqd_work_group_size"):
        kernel(source)(y, global_size=8, local_size=8)


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"global_size": 4.0},
        {"global_size": "4"},
        {"global_size": -4},
        {"global_size": 2**64},
        {"global_size": ()},
        {"global_size": (1, 1, 1, 1)},
        {"global_size": 4, "local_size": 0},
        {"global_size": 4, "local_size": (2, 2)},
        {"global_size": 4, "global_offset": -1},
        {"global_size": 4, "timeout": 0},
        {"global_size": 4, "timeout": "1"},
    ],
    ids=str,
)
def test_bad_sizes(saxpy, sizes):
    with pytest.raises(wb.LaunchError):
        saxpy(1, np.ones(4, "f4"), np.ones(4, "f4"), **sizes)


def test_bind_fixes_scalars_holds_arrays_and_builds_nothing(kernel):
    add = kernel(
        "__kernel void add(int2 v, __global int *y) { *y += v.x + v.y + EXTRA; }", defines={"EXTRA": 0}
    )
    vector, y = [1, 2], np.zeros(1, "i4")
    launch, broken = add.bind(vector, y, global_size=1), add.define(EXTRA="nonsense").bind(global_size=1)
    vector[0], y[0] = 100, 10
    launch.run()
    assert y[0] == 13
    with pytest.raises(wb.BuildError, match="nonsense"):
        broken.run()


def test_replace(saxpy):
    x, y, other = np.ones(8, "f4"), np.zeros(8, "f4"), np.zeros(8, "f4")
    launch = saxpy.bind(1, x, y=y, global_size=8)
    launch.replace(a=3, y=other).replace(global_size=4).run()
    launch.run()
    assert (other.tolist(), y.tolist()) == ([3] * 4 + [0] * 4, [1] * 8)


def test_a_run_accounts_for_its_wall_time(both_paths, saxpy):
    run = saxpy(1, np.ones(1 << 20, "f4"), np.ones(1 << 20, "f4"), global_size=1 << 20)
    assert 0 < run.seconds < run.wall
    assert sum(run.phases.values()) == pytest.approx(run.wall)
    assert (run.device, run.changed, run.output) == (wb.queue().device, ("y",), "")
    assert "\n" not in repr(run)
    with pytest.raises(AttributeError):
        run.seconds = 0


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
def test_a_sequence_loops_on_the_same_data(both_paths, saxpy, home):
    a, b = home(np.ones(4, "f4")), home(np.zeros(4, "f4"))
    there, back = saxpy.bind(1, a, b, global_size=4), saxpy.bind(1, b, a, global_size=4)
    run = wb.sequence(wb.sequence(there, back, repeat=2), repeat=3).run()
    assert (a.get() if home is wb.to_device else a)[0] == 233
    assert run.seconds == pytest.approx(sum(seconds for _, seconds in run.parts))


def test_a_long_sequence(saxpy):
    y = np.zeros(4, "f4")
    wb.sequence(saxpy.bind(1, np.ones(4, "f4"), y, global_size=4), repeat=1000).run()
    assert (y == 1000).all()
    for bad in (
        lambda: wb.sequence(),
        lambda: wb.sequence(saxpy),
        lambda: wb.sequence(saxpy.bind(global_size=1), repeat=-1),
    ):
        with pytest.raises(wb.LaunchError):
            bad()


def test_threads_share_a_device(saxpy):
    def work(seed):
        x, y = np.full(100 + seed, seed, "f4"), np.zeros(100 + seed, "f4")
        resident = wb.to_device(x)
        for _ in range(50):
            saxpy(1, resident, y, global_size=y.size)
        return (y == 50 * seed).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(16)))


def test_an_export_builds_and_runs_by_itself(kernel, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "scale.h").write_text("#define SCALE (BASE + 1)\n")
    source = "#include <scale.h>\n__kernel void k(int n, __global int *y, __local int *t) { *y = n * SCALE; }"
    original = kernel(source, include_dirs=[tmp_path / "lib"], defines={"BASE": "1 + 1"})
    launch = original.bind(5, np.zeros(1, "i4"), wb.local(4), global_size=1, local_size=1)
    monkeypatch.chdir(launch.export(tmp_path / "out"))
    (tmp_path / "lib" / "scale.h").unlink()
    manifest = json.loads((tmp_path / "out" / "launch.json").read_text())
    assert (manifest["version"], manifest["local_size"], manifest["arguments"][2]["bytes"]) == (1, [1], 16)
    assert "-DBASE=1 + 1" in shlex.split(manifest["options"])
    rebuilt = kernel(tmp_path / "out" / manifest["source"], options=manifest["options"])
    rebuilt(
        manifest["arguments"][0]["value"],
        y := np.zeros(1, "i4"),
        wb.local(4),
        global_size=manifest["global_size"],
    )
    assert y[0] == 15
    launch.export(tmp_path / "out")
    (tmp_path / "k.cl").write_text("mine")
    with pytest.raises(wb.WorkbenchError, match="overwrite"):
        launch.export(tmp_path)
    assert (tmp_path / "k.cl").read_text() == "mine"


def test_a_sequence_refuses_views_that_it_cannot_keep_in_step():
    program = wb.build("""
    __kernel void three(__global float3 *y) { y[get_global_id(0)] += 1; }
    __kernel void four(__global float4 *y) { y[get_global_id(0)] += 1; }""")
    y = np.zeros((2, 4), "f4")
    three, four = (program[name].bind(y, global_size=2) for name in ("three", "four"))
    for launches in ((three, four), (four, three), (four, four.replace(y=y[0], global_size=1))):
        with pytest.raises(wb.ArgumentError, match="one by one"):
            wb.sequence(*launches).run()
    assert not y.any()


def test_only_moving_arrays_counts_as_transfers(both_paths, saxpy):
    resident = saxpy.bind(1, wb.device_zeros(8, "f4"), wb.device_zeros(8, "f4"), global_size=8)
    assert resident.run().transfers == wb.bench(resident, budget=0.01).transfers == 0
    y = np.zeros(8, "f4")
    run = wb.sequence(resident.replace(x=y + 1, y=y), repeat=5000).run()
    assert (y == 5000).all() and run.transfers < run.phases["overhead"]
    assert (run.transfers > 0) != wb.queue().worker.in_place
