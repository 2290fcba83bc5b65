"""Splitting on two halves of the CPU. `apart` gives one half a GPU's data path, with memory of its own."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import workbench as wb
from workbench.core.runtime import queues

IDS = """
#define AT(d) (get_global_id(d) - get_global_offset(d))
#define NOTE(d) *mine++ += get_global_id(d); *mine++ += get_global_size(d); *mine++ += get_group_id(d); \\
    *mine++ += get_num_groups(d); *mine++ += get_global_offset(d); *mine++ += get_local_id(d);
__kernel void ids(__global ulong *out) {
    __global ulong *mine = out + 18 * ((AT(2) * get_global_size(1) + AT(1)) * get_global_size(0) + AT(0));
    NOTE(0) NOTE(1) NOTE(2)
}
"""
ORBIT = """
__kernel void orbit(__global const int *steps, __global float *y) {
    size_t i = get_global_id(0);
    float v = y[i];
    for (int n = steps[get_group_id(0)]; n > 0; n--) v = 3.7f * v * (1 - v);
    y[i] = v;
}
"""
EVEN = {"shares": (1, 1)}


@pytest.fixture(scope="module")
def halves():
    cpu = queues.resolve(None).device
    return (cpu if cpu.kind == "cpu" else wb.devices("cpu")[0]).partition([1, 1])


@pytest.fixture(scope="module")
def apart(halves):
    with queues.disposable(halves[1], in_place=False) as queue:
        yield [halves[0], queue]


@pytest.fixture(params=["halves", "apart"])
def team(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "sizes",
    [
        {"global_size": 960, "local_size": 32},
        {"global_size": (12, 40), "local_size": (4, 2), "global_offset": (3, 5)},
        {"global_size": (64, 2), "local_size": (4, 2)},
        {"global_size": (4, 6, 10), "local_size": (2, 3, 1), "global_offset": (0, 1, 7)},
    ],
    ids=str,
)
@pytest.mark.parametrize("how", [{"shares": (1, 2)}, {"dynamic": True}], ids=str)
def test_ids_and_sizes_read_as_in_the_whole_range(kernel, apart, sizes, how):
    ids = kernel(IDS)
    expected, out = np.ones((2, np.prod(sizes["global_size"]), 18), np.uint64)
    ids(expected, **sizes)
    run = wb.split(ids.bind(out, **sizes), apart, **how).run()
    np.testing.assert_array_equal(out, expected)
    assert min(run.shares) > 0 and sum(run.shares) == pytest.approx(1) and run.changed == ("out",)


@pytest.mark.parametrize("sliced", [(), ("x", "y"), "y"])
@pytest.mark.parametrize(
    "place", [np.copy, wb.to_shared, wb.to_device, lambda a: np.repeat(a.astype(">f4"), 2)[::2]]
)
def test_updates_in_place_happen_once(saxpy, team, sliced, place):
    values = np.arange(10_007, dtype="f4")
    y = place(values)
    split = wb.split(saxpy.bind(2, place(values), y, global_size=values.size), team, sliced=sliced)
    for _ in range(4):
        split.run()
    np.testing.assert_array_equal(y.get() if place is wb.to_device else y, 9 * values)
    assert min(split.history[0].shares) > 0


@pytest.mark.parametrize("row", [0, 1])
def test_slices_follow_whichever_dimension_walks_the_rows(kernel, apart, row):
    double = kernel(f"""__kernel void twice(__global const int *a, __global int *b) {{
        size_t i = get_global_id({row}) * 64 + get_global_id({1 - row});
        b[i] = 2 * a[i];
    }}""")
    a = np.arange(64 * 64, dtype="i4").reshape(64, 64)
    b = np.zeros_like(a)
    wb.split(double.bind(a, b, global_size=a.shape), apart, sliced=("a", "b"), **EVEN).run()
    np.testing.assert_array_equal(b, 2 * a)


def test_slices_of_a_padded_range_with_one_result_for_each_work_group(kernel, apart):
    sums = kernel("""__kernel void sums(__global const int *x, int n, __global int *totals) {
        __local int total;
        if (get_local_id(0) == 0) total = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_global_id(0) < n) atomic_add(&total, x[get_global_id(0)]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0) totals[get_group_id(0)] = total;
    }""")
    x, totals = np.arange(1000, dtype="i4"), np.zeros(16, "i4")
    launch = sums.bind(x, 1000, totals, global_size=1024, local_size=64)
    wb.split(launch, apart, sliced=("x", "totals"), dynamic=True).run()
    np.testing.assert_array_equal(totals, np.add.reduceat(x, range(0, 1000, 64)))


@pytest.mark.parametrize(
    ("body", "message"),
    [("b[i] = a[(i + 1) % 1024]", "reads a outside"), ("b[1023 - i] = a[i]", "writes b outside")],
)
def test_a_wrong_sliced_is_refused_and_works_without(kernel, team, body, message):
    move = kernel(
        f"__kernel void move(__global const int *a, __global int *b) {{ int i = get_global_id(0); {body}; }}"
    )
    a, b, expected = np.arange(1024, dtype="i4"), np.zeros(1024, "i4"), np.zeros(1024, "i4")
    with pytest.raises(wb.ArgumentError, match=message):
        wb.split(move.bind(a, b, global_size=1024), team, sliced=("a", "b")).run()
    assert not b.any()
    wb.split(move.bind(a, b, global_size=1024), team, **EVEN).run()
    move(a, expected, global_size=1024)
    np.testing.assert_array_equal(b, expected)


def test_aliases_padded_vectors_and_awkward_names(kernel, team):
    mix = kernel("""__kernel void mix3(__global const float *in, __global float *device, __global float3 *p) {
        size_t i = get_global_id(0);
        device[i] = in[i] + 1;
        p[i] *= 2;
    }""")
    x, p = np.arange(512, dtype="f4"), np.ones((512, 3), "f4")
    wb.split(mix.bind(x, x, p, global_size=512), team, sliced=("in_", "device", "p"), **EVEN).run()
    assert (x == np.arange(1, 513)).all() and (p == 2).all()


def test_writes_that_agree_merge_and_others_are_refused(kernel, team):
    mark = kernel("""__kernel void mark(__global int *a, __global int *flag, int vary) {
        a[get_global_id(0)] = 1;
        flag[1] = 7 + vary * (get_global_id(0) >= 256) * 256;
    }""")
    a, flag = np.zeros(512, "i4"), np.zeros(2, "i4")
    with pytest.raises(wb.LaunchError, match=r"disagree on flag\[1\].* wrote 7 and .* wrote 263"):
        wb.split(mark.bind(a, flag, 1, global_size=512), team, **EVEN).run()
    assert not a.any() and not flag.any()
    wb.split(mark.bind(a, flag, 0, global_size=512), team, **EVEN).run()
    assert a.all() and flag.tolist() == [0, 7]


def test_sycl(kernel):
    halves = wb.use("intel/cpu0").device.partition([1, 1])
    rows = kernel("""void rows(sycl::nd_item<2> item, int *a) {
        sycl::group_barrier(item.get_group());
        a[item.get_global_id(0) * 32 + item.get_global_id(1)] += item.get_global_id(0);
    }""")
    a = np.ones((48, 32), "i4")
    wb.split(rows.bind(a, global_size=a.shape), halves, sliced="a", dynamic=True).run()
    assert (a == 1 + np.arange(48)[:, None]).all()
    b = np.zeros(512, "i4")
    plain = kernel("void plain(sycl::id<1> i, int *b) { b[i] = i[0]; }")
    wb.split(plain.bind(b, global_size=512), halves, **EVEN).run()
    assert (b == np.arange(512)).all()


def test_images_local_memory_and_a_local_size_left_open(kernel, team):
    flip = kernel("""__kernel void flip(read_only image2d_t in, write_only image2d_t out, __local float *spare) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, (int2)(at.x, get_global_size(1) - 1 - at.y), read_imagef(in, at));
    }""")
    picture = np.random.default_rng(0).random((48, 40, 4), "f4")
    out = np.zeros_like(picture)
    wb.split(flip.bind(picture, out, wb.local(8), global_size=(40, 48)), team, **EVEN).run()
    np.testing.assert_array_equal(out, picture[::-1])


@pytest.mark.gpu
@pytest.mark.parametrize("sliced", [(), ("x", "y")])
def test_a_gpu_with_its_cpu(saxpy, sliced):
    x, y = np.arange(1 << 16, dtype="f4"), np.ones(1 << 16, "f4")
    split = wb.split(saxpy.bind(2, x, y, global_size=x.size), ["gpu", "cpu"], sliced=sliced, **EVEN)
    split.run()
    assert (y == 2 * x + 1).all() and split.devices[1].parts


def test_a_fused_kernel(halves):
    image, out = np.random.default_rng(0).random((2, 100, 600), "f4")
    blur = wb.fuse(lambda a: wb.correlate(a, np.ones((3, 3))))
    wb.split(blur.bind(image, out=out), halves, **EVEN).run()
    np.testing.assert_allclose(out, blur(image), rtol=1e-6)


@pytest.mark.parametrize("sliced", [(), ("x", "y")])
def test_an_overrun_changes_nothing_and_the_next_run_works(saxpy, apart, sliced):
    x, y = np.ones(1024, "f4"), np.zeros(1000, "f4")
    with pytest.raises(
        wb.KernelFault, match=r"past the end of y(.|\n)*Plain NumPy arguments are unchanged"
    ) as fault:
        wb.split(saxpy.bind(1, x, y, global_size=1024, local_size=64), apart, sliced=sliced, **EVEN).run()
    assert not y.any() and "doubt" not in str(fault.value)
    wb.split(saxpy.bind(1, x, y, global_size=1000), apart, **EVEN).run()
    assert y.all()


def test_a_time_limit_and_an_interrupt_stop_every_device(kernel, halves):
    spin = kernel(
        "__kernel void spin(__global volatile int *a) { while (a[0] == 0); a[get_global_id(0)] = 2; }"
    )
    a = np.zeros(2, "i4")
    split = wb.split(spin.bind(a, global_size=2, local_size=1), halves, **EVEN)
    with pytest.raises(wb.KernelFault, match="timed out"):
        split.run(timeout=0.3)
    threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        split.run()
    a[0] = 1
    split.run()
    assert a.tolist() == [2, 2]


def test_output_and_profiles(kernel, halves, capsys):
    say = kernel('__kernel void say(int n) { printf("%d\\n", n + (int)get_global_id(0)); }')
    with wb.profile() as profile:
        run = wb.split(say.bind(5, global_size=2, local_size=1), halves, **EVEN).run()
    assert run.output == capsys.readouterr().out == "5\n6\n"
    assert {total.device.id for total in profile.kernels} == {half.id for half in halves}


def test_it_waits_for_submitted_launches(saxpy, halves):
    x, y = np.ones((2, 1 << 16), "f4")
    launch = saxpy.bind(1, x, y, global_size=x.size)
    split = wb.split(launch, halves, **EVEN)
    for _ in range(20):
        launch.submit()
    split.run()
    assert (y == 22).all()


def test_shares_move_away_from_the_dearer_work(kernel, halves):
    steps, y = np.zeros(256, "i4"), np.full(256 * 64, 0.3, "f4")
    split = wb.split(kernel(ORBIT).bind(steps, y, global_size=y.size, local_size=64), halves)
    for dear in (0, 1):
        steps[:] = np.roll(np.repeat([40_000, 4_000], 128), 128 * dear)
        deadline = time.monotonic() + 30
        while not 0 < split.run().shares[dear] < 0.42:
            assert time.monotonic() < deadline, [run.shares for run in split.history]


def test_a_launch_too_small_to_split_goes_to_one_device(saxpy, halves):
    x, y = np.ones((2, 1024), "f4")
    split = wb.split(saxpy.bind(1, x, y, global_size=1024), halves)
    shares = [split.run().shares for _ in range(10)]
    assert (y == 11).all() and sum(1 in pair for pair in shares) > 3


def test_cards_and_plots(shell, saxpy, halves):
    x = np.ones(512, "f4")
    split = wb.split(saxpy.bind(1, x, x.copy(), global_size=512), halves, shares=(3, 1))
    html = shell.display_formatter.formatters["text/html"]
    assert "not run yet" in html(split)
    with pytest.raises(wb.ArgumentError, match="until it has run"):
        wb.plot(split)
    run = split.run()
    assert "75.0%" in html(run) and "<img" in html(split)
    shares, timeline = wb.plot(split).axes
    assert [bar.get_height() for bar in shares.patches] == [0.75, 0.25]
    assert halves[1].id in timeline.get_yticklabels()[1].get_text() and len(wb.plot(run).axes) == 1


def test_one_device_and_nothing_to_do(saxpy, halves):
    x, y = np.ones((2, 64), "f4")
    assert wb.split(saxpy.bind(1, x, y, global_size=64), "cpu").run().shares == (1,)
    assert wb.split(saxpy.bind(1, x, y, global_size=0), halves).run().seconds == 0
    assert wb.split(saxpy.bind(1, x[:0], y[:0], global_size=64), halves).run().seconds == 0
    assert (y == 2).all()


def test_bad_requests(saxpy, halves):
    x = np.ones(512, "f4")
    launch = saxpy.bind(1, x, x.copy(), global_size=512)
    for attempt, error, message in [
        (lambda: wb.split(saxpy, halves), wb.LaunchError, "takes one launch"),
        (lambda: wb.split(wb.sequence(launch), halves), wb.LaunchError, "split each"),
        (lambda: wb.split(launch, []), wb.DeviceError, "at least one"),
        (lambda: wb.split(launch, "no such"), wb.DeviceError, "no such"),
        (lambda: wb.split(launch, halves, sliced="z"), wb.ArgumentError, "no parameter named z"),
        (lambda: wb.split(launch, halves, sliced="a"), wb.ArgumentError, "sliced names arrays"),
        (lambda: wb.split(launch, halves, sliced=[x]), wb.ArgumentError, "names of parameters"),
        (lambda: wb.split(launch, halves, shares=[1]), wb.ArgumentError, "for each of"),
        (lambda: wb.split(launch.replace(local_size=100), halves), wb.LaunchError, "does not divide"),
        (lambda: wb.split(launch.replace(y=[0] * 512), halves).run(), wb.ArgumentError, "read-only"),
        (lambda: wb.split(launch, halves).run(timeout=-1), wb.LaunchError, "timeout"),
    ]:
        with pytest.raises(error, match=message):
            attempt()
