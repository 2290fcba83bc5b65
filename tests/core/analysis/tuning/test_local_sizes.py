import numpy as np

import workbench as wb
from workbench.core.analysis.tuning.local_sizes import MOST_SIZES, local_size_space

FILL = "__kernel void fill(__global int *y) { y[get_global_id(0)] = 1; }"


def test_a_kernel_right_at_one_local_size_keeps_it_even_after_a_run(kernel, statuses):
    first = kernel("""__kernel void first(__global const int *x, __global int *y) {
        y[get_global_id(0)] = x[get_group_id(0) * 4 % 16]; }""")
    launch = first.bind(np.arange(1, 17, dtype="i4"), np.zeros(16, "i4"), global_size=16, local_size=4)
    launch.run()
    result = wb.tune(launch)
    assert result.best == {"local_size": 4} and result.launch.local_size == (4,)
    assert statuses(result) == {1: "wrong", 2: "wrong", 4: "ok", 8: "wrong", 16: "wrong"}


def test_the_sizes_divide_the_range_and_include_the_drivers_choice(kernel):
    make, space, bound = local_size_space(kernel(FILL).bind(np.zeros(4, "i4"), global_size=(4, 3)))
    assert space == {"local_size": [None, (1, 1), (1, 3), (2, 1), (2, 3), (4, 1), (4, 3)]}
    assert bound == (0,)
    assert make(local_size=(2, 3)).local_size == (2, 3)


def test_a_range_with_many_divisors_is_thinned_but_keeps_the_bound_size(kernel):
    launch = kernel(FILL).bind(np.zeros(4, "i4"), global_size=(720, 720, 720), local_size=(3, 5, 9))
    sizes = local_size_space(launch)[1]["local_size"]
    assert len(sizes) <= MOST_SIZES + 1 and {(3, 5, 9), (16, 4, 1)} <= set(sizes)


def test_local_memory_and_a_required_size_bound_the_sizes(kernel):
    tiled = kernel("""__kernel void k(__global int *y, __local int *t) {
        t[get_local_id(0)] = 1; y[get_global_id(0)] = t[get_local_id(0)]; }""")
    y = np.zeros(64, "i4")
    assert local_size_space(tiled.bind(y, wb.local(4), global_size=64, local_size=4))[1] == {
        "local_size": [1, 2, 4]
    }
    fixed = kernel("__attribute__((reqd_work_group_size(8, 1, 1))) " + FILL)
    assert local_size_space(fixed.bind(y, global_size=64, local_size=8))[1] == {"local_size": [8]}


def test_each_kernel_of_a_sequence_gets_its_own_size_in_turn(kernel, saxpy):
    x = np.ones(2, "f4")
    steps = kernel(FILL).bind(np.zeros(3, "i4"), global_size=3), saxpy.bind(1, x, x.copy(), global_size=2)
    result = wb.tune(wb.sequence(*steps, repeat=2))
    assert set(result.best) == {"fill", "saxpy"} and result.counts == {"ok": 5}
    assert result.launch.repeat == 2
