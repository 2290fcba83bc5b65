import numpy as np

import workbench as wb
from workbench.core.compose import results
from workbench.core.runtime.shared import segment_of

plus = wb.fuse(lambda a, n: a + n)
ZEROS = np.zeros((512, 512), "f4")


def test_memory_is_reused_only_when_no_view_is_left():
    first = plus(ZEROS, 1)
    address, corner = first.ctypes.data, first[:2, :2]
    del first
    second = plus(ZEROS, 2)
    assert (corner == 1).all() and (second == 2).all()
    del corner
    assert plus(ZEROS, 3).ctypes.data == address


def test_results_that_pile_up_are_plain_copies():
    kept = [plus(ZEROS, n) for n in range(results.MOST_LENT + 3)]
    assert all((array == n).all() and array.flags.writeable for n, array in enumerate(kept))
    assert kept[-1].flags.owndata


def test_a_result_is_staged_like_any_array():
    assert segment_of(plus(ZEROS, 1)) is None


def test_a_forked_child_has_its_own_copy(python):
    script = """
        import os, numpy as np, workbench as wb
        plus = wb.fuse(lambda a, n: a + n)
        result = plus(np.zeros((512, 512), "f4"), 1)
        if not os.fork():
            result[:] = 9
            os._exit(0)
        os.wait()
        print(result.max(), plus(result, 1).max())
    """
    assert python(script).split() == ["1.0", "2.0"]
