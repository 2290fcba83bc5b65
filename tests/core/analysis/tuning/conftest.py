from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb

# y = 2x. SPIN makes it slow, and each MODE is a way to go wrong.
TWICE = """
#ifndef SPIN
#define SPIN 0
#endif
#ifndef MODE
#define MODE right
#endif
enum { right, wrong, nothing, half_of_it, wild, overrun, endless };
__kernel void twice(__global const float *x, __global float *y, int n, int spin) {
    int i = get_global_id(0);
    float v = x[i];
    for (int k = 0; k < SPIN + spin; k++) v = v * 0.999f + 1.0f;
    if (MODE == nothing || (MODE == half_of_it && i >= n / 2)) return;
    if (MODE == wild) y[i + ((long)n << 24)] = 1;
    if (MODE == overrun) y[i + 1] = 1;
    while (MODE == endless && x[i] > 0) y[i] = y[i] * 0.5f + sin(y[(i + 1) % n]);
    y[i] = (MODE == wrong ? 3 : 2) * x[i] + (v < 0);
}
"""


@pytest.fixture
def twice():
    """`make(spin=, local=, **macros)` binds the kernel. Its arrays are large enough to be compared on the device."""
    kernel, x = wb.build(TWICE)["twice"], np.random.default_rng(0).random(1 << 15, "f4") + 1
    found = SimpleNamespace(
        kernel=kernel, x=x, y=np.zeros_like(x), expect={"y": 2 * x}, calls=[], device=None
    )

    def make(spin=0, local=64, **macros):
        found.calls.append({"spin": spin, "local": local, **macros})
        return found.kernel.define(**macros).bind(
            found.x,
            found.y,
            found.x.size,
            spin,
            global_size=found.x.size,
            local_size=local,
            device=found.device,
        )

    found.make = make
    return found


@pytest.fixture
def statuses():
    """Each trial's status, by its parameter's value or the tuple of them."""

    def by_point(result):
        return {
            (values if len(values := tuple(trial.point.values())) > 1 else values[0]): trial.status
            for trial in result.trials
        }

    return by_point
