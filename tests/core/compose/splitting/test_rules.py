"""The parts of splitting that need no launch."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.core.compose.splitting import balance, merging, team
from workbench.core.compose.splitting.kernels import Splittable


def splittable(source, **options):
    return Splittable(wb.Kernel(wb.Program(source, **options), "k").bind(global_size=64))


def opencl(body, before=""):
    return f"{before}\n__kernel void k(__local int *bins, __global int *a) {{ {body} }}"


def sycl(body):
    return f"void k(sycl::nd_item<1> item, int *a) {{ {body} }}"


@pytest.mark.parametrize(
    "source",
    [
        opencl("atomic_inc(a);"),
        opencl("atom_add(&a[bins[0]], 1);"),
        opencl("atomic_inc(bins); atomic_fetch_add((volatile __global atomic_int *)a, 1);"),
        opencl("count(a);", "void count(__global int *bins) { atomic_inc(bins); }"),
        opencl("BUMP(a);", "#define BUMP(p) \\\n atomic_inc(p)"),
        opencl("BUMP(a);", "#define BUMP atomic_inc"),
        opencl("DO(inc)(a);", "#define DO(what) atomic_##what"),
        opencl(
            "atomic_sum(a);", "inline void atomic_sum(__global int *p) { if (atomic_cmpxchg(p, 0, 1)) { } }"
        ),
        opencl('asm("atom.global.add.u32 %0, [%1], 1;");'),
        sycl("sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*a)++;"),
    ],
)
def test_global_atomics_are_refused(source):
    with pytest.raises(wb.LaunchError, match="global memory"):
        splittable(source)


def test_an_atomic_in_a_macro_from_outside_is_refused():
    with pytest.raises(wb.LaunchError, match="atomic_inc"):
        splittable(opencl("BUMP(a);"), defines={"BUMP(p)": "atomic_inc(p)"})


@pytest.mark.parametrize(
    "source",
    [
        opencl("atomic_inc(&bins[a[0]]); // not atomic_inc(a)"),
        opencl("__local int low[4], high[4]; int atomic_number = 1; atomic_add(high + 1, atomic_number);"),
        opencl(
            "a[0] = 1;",
            "__kernel __attribute__((vec_type_hint(int))) void other(__global int *a) { atomic_inc(a); }",
        ),
        opencl("atomic_sum(bins);", "void atomic_sum(__local int *p) { atomic_inc(p); }"),
        sycl("sycl::atomic_ref<int, relaxed, work_group, sycl::access::address_space::local_space>(*a)++;"),
        sycl(
            "auto g = item.get_group(); a[item.get_global_id(0)] = sycl::reduce_over_group(g, 1, sycl::plus<>());"
        ),
    ],
)
def test_what_stays_within_a_work_group_is_accepted(source):
    assert splittable(source).kernel.name == "k"


@pytest.mark.parametrize(
    "query",
    [
        "item.get_global_linear_id()",
        "item.get_group(0)",
        "item.get_global_range(0)",
        "item.get_group()[0]",
        "g[0]",
    ],
)
def test_sycl_ids_that_would_be_a_parts_are_refused(query):
    with pytest.raises(wb.LaunchError, match="one device's part"):
        splittable(sycl(f"auto g = item.get_group(); a[0] = {query};"))


@pytest.mark.needs("pocl")
def test_a_chip_counts_once():
    intel, pocl = wb.devices("intel/cpu0") + wb.devices("pocl/cpu0")
    first, second = intel.partition([1, 1])
    assert team.distinct([intel, pocl, first], wb.topology()) == [0]
    assert team.distinct([first, first, pocl, second], wb.topology()) == [0, 3]


def test_a_cpu_leaves_a_core_for_each_other_device():
    cpu = wb.devices("cpu")[0]
    assert team.beside(cpu, 0, 64) is cpu
    assert team.beside(cpu, 1, 64).compute_units == min(cpu.compute_units, 64) - 1
    assert team.beside(cpu, 500, 64).compute_units == 1
    gpu = next(device for device in wb.Topology.sample().devices if device.kind == "gpu")
    assert team.beside(gpu, 1, 64) is gpu


def settled(paces, costs, fixed, runs):
    for _ in range(runs):
        for pace, share, cost, overhead in zip(paces, balance.balanced(paces), costs, fixed, strict=True):
            if share:
                pace.observe(share, share * cost, overhead)
    return balance.balanced(paces)


def test_shares_follow_rates_transfers_and_load():
    paces = [balance.Pace(), balance.Pace()]
    assert settled(paces, [1, 3], [0, 0], 1) == pytest.approx([0.75, 0.25])
    assert settled(paces, [1, 3], [1, 0], 3) == pytest.approx([0.5, 0.5])
    assert settled(paces, [3, 1], [0, 0], 4) == pytest.approx([0.25, 0.75], abs=0.02)
    assert settled(paces, [3, 1], [2, 0], 3) == pytest.approx([0, 1])


def test_a_slow_first_request_does_not_rule_a_device_out():
    assert settled([balance.Pace(), balance.Pace()], [1, 1], [0, 50], 1) == [0.5, 0.5]


def test_shares_get_a_few_runs_to_settle_if_they_promise_a_gain():
    choice, chosen = balance.Choice(), []
    for _ in range(4):
        choice.after_split(1.2, [1, 1.1], attainable=0.6)
        chosen.append(choice.alone)
    assert chosen == [None, None, None, 0]


def test_cheap_rows_do_not_make_a_device_look_fast_enough_alone():
    first, second = paces = [balance.Pace(), balance.Pace()]
    for pace, seconds in zip(paces, (0.1, 1.9), strict=True):
        pace.observe(0.5, 1, 0, dealt=True)
        pace.observe(0.5, seconds, 0)
    assert balance.time_alone(first, [(first, 0.1), (second, 1.9)]) == pytest.approx(2)


@given(st.lists(st.floats(0.001, 1000), min_size=1, max_size=5), st.integers(1, 10_000))
def test_every_step_is_dealt_once(rates, steps):
    assert [step for part in balance.whole_steps(rates, steps) for step in part] == list(range(steps))
    dealer = balance.Dealer(steps, [4] * len(rates))
    busy, dealt = [(len(part) / rates[n], n, part) for n, part in enumerate(dealer.first) if part], []
    while busy:
        busy.remove(soonest := min(busy))
        end, n, part = soonest
        dealt += part
        if part := dealer.after(n, part, len(part) / rates[n]):
            busy.append((end + len(part) / rates[n], n, part))
    assert sorted(dealt) == list(range(steps))


@pytest.mark.parametrize(("split", "alone"), [(1, 1.5), (1.2, 1), (20, 1)])
def test_the_choice_costs_little_over_the_faster_way(split, alone):
    choice, total = balance.Choice(), 0
    for _ in range(2000):
        if choice.alone is None:
            total += split
            choice.after_split(split, [0.5, 0.5])
        else:
            total += (wall := alone * (2 - choice.alone))
            choice.after_alone(wall)
    assert total < 1.04 * 2000 * min(split, alone)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.sampled_from([0, 1, 256])), max_size=8))
def test_merging(writes):
    original = np.zeros(merging.PIECE, "i4")
    copies = [original.copy() for _ in range(3)]
    for copy, place, value in writes:
        copies[copy][place * 20_000] = value
    disagree = any(((a != b) & (a != 0) & (b != 0)).any() for a, b in itertools.combinations(copies, 2))
    expected = np.maximum.reduce(copies)
    conflict = merging.merge(original, copies)
    assert bool(conflict) == disagree
    assert disagree or (copies[0] == expected).all()
