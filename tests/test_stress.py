import numpy as np

import workbench as wb


def test_mixed_faults(python):
    assert "40 faults survived" in python("from tests.stress import main; main(40, seed=1)")


def test_an_array_over_4_gib(kernel):
    ends = kernel("__kernel void ends(__global uchar *y, ulong last) { y[last] = y[0] + 1; }")
    count = (4 << 30) + 5
    limit = wb.queue().device.memory("allocation")
    y = np.zeros(count, "u1")
    y[0] = 7
    try:
        ends(y, count - 1, global_size=1)
    except wb.LaunchError as error:
        assert limit < count + (1 << 20) and str(count) in str(error)
    else:
        assert (y[0], y[-2], y[-1]) == (7, 0, 8)
