"""No kernel can kill the notebook, or change an array without saying so."""

import contextlib
import os
import signal
import threading
import time

import numpy as np
import pytest

import workbench as wb
from workbench.core.kernels import operands

WILD = "__kernel void wild(__global float *y, long far) { y[0] = 5; y[far + get_global_id(0)] = 1; }"
ENDLESS = "__kernel void endless(volatile __global int *flag) { while (flag[0] == 0) {} }"
FAR = 1 << 32


def works(saxpy):
    x, y = np.arange(64, dtype="f4"), np.ones(64, "f4")
    saxpy(2, x, y, global_size=64)
    return (y == 1 + 2 * x).all()


def test_a_wild_write_is_a_fault_and_changes_nothing(kernel, saxpy):
    y = np.zeros(16, "f4")
    with pytest.raises(wb.KernelFault, match=r"(?s)wild crashed.*unchanged"):
        kernel(WILD)(y, FAR, global_size=4)
    assert not y.any()
    assert works(saxpy)


def test_a_fault_names_the_arrays_in_doubt_and_those_destroyed(kernel, saxpy):
    both = kernel(
        "__kernel void both(__global float *near, __global float *kept, long far) { near[far] = kept[0] = 1; }"
    )
    shared, resident, bystander = (
        wb.shared_zeros(64, "f4"),
        wb.device_zeros(64, "f4"),
        wb.to_device(np.ones(8, "f4")),
    )
    with pytest.raises(
        wb.KernelFault, match=r"near \(shared\) are now in doubt.*including kept, are destroyed"
    ):
        both(shared, resident, FAR, global_size=1)
    for use in (bystander.get, bystander.copy, bystander[:2].get, lambda: bystander[:2].fill(0)):
        with pytest.raises(wb.DeviceError, match="destroyed"):
            use()
    with pytest.raises(wb.DeviceError, match="saxpy: y was destroyed"):
        saxpy(1, shared, resident, global_size=64)
    resident.set(np.full(64, 3, "f4"))
    shared[:] = 2
    saxpy(1, shared, resident, global_size=64)
    assert (resident.get() == 5).all()


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
@pytest.mark.parametrize("operator", ["=", "+=", "*="])
def test_an_overrun_names_its_argument(both_paths, kernel, operator, home):
    source = (
        "kernel void over(global const float *x, global float *y) { int i = get_global_id(0); y[i] %s x[i]; }"
    )
    over = kernel(source % operator)
    x, y = home(np.ones(1000, "f4")), home(np.zeros(1000, "f4"))
    with pytest.raises(
        wb.KernelFault, match="past the end of y, which has 1,000 elements, at indices 1000 to 1023"
    ):
        over(x, y, global_size=1024)
    assert home is not np.array or not y.any()
    over(x, y, global_size=1000)


@pytest.mark.parametrize(
    ("c_type", "dtype"), [("uchar", "u1"), ("short", "i2"), ("int", "i4"), ("double", "f8")]
)
@pytest.mark.parametrize("statement", ["= x[i]", "+= x[i]", "*= 2", "= 0", "+= 1"])
def test_an_overrun_by_one_element_of_any_type(kernel, c_type, dtype, statement):
    source = "__kernel void over(__global const T *x, __global T *y) { int i = get_global_id(0); y[i] %s; }"
    over = kernel(source % statement, defines={"T": c_type})
    with pytest.raises(wb.KernelFault, match=r"past the end of y, .* at index 7"):
        over(np.ones(7, dtype), np.ones(7, dtype), global_size=8)


def test_a_write_before_the_start(both_paths, kernel):
    shift = kernel("__kernel void shift(__global int *y) { y[(int)get_global_id(0) - 1] = 1; }")
    with pytest.raises(wb.KernelFault, match=r"before the start of y, .* at index -1"):
        shift(np.zeros(8, "i4"), global_size=8)


def test_an_overrun_within_the_guard_spares_device_arrays(both_paths, saxpy):
    bystander = wb.to_device(np.arange(4))
    with pytest.raises(wb.KernelFault, match=r"y \(on the device\) are now in doubt"):
        saxpy(1, np.ones(16, "f4"), wb.device_zeros(10, "f4"), global_size=16)
    assert bystander.get().tolist() == [0, 1, 2, 3]


def test_a_timeout_stops_an_endless_loop(kernel, saxpy):
    endless = kernel(ENDLESS)
    endless(np.ones(1, "i4"), global_size=1)
    start = time.perf_counter()
    with pytest.raises(wb.KernelFault, match=r"timed out.*0\.3 s"):
        endless(np.zeros(1, "i4"), global_size=1, timeout=0.3)
    assert time.perf_counter() - start < 1.3
    assert works(saxpy)


def test_an_interrupt_stops_an_endless_loop(kernel, saxpy):
    endless, sent = kernel(ENDLESS), []
    threading.Timer(
        0.5, lambda: (sent.append(time.perf_counter()), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    with pytest.raises(KeyboardInterrupt):
        endless(np.zeros(1, "i4"), global_size=1)
    assert time.perf_counter() - sent[0] < 1
    assert works(saxpy)


def test_interrupting_a_loop_of_short_launches_keeps_device_arrays(saxpy):
    x, y = wb.to_device(np.ones(64, "f4")), wb.device_zeros(64, "f4")
    saxpy(0, x, y, global_size=64)
    for delay in np.linspace(0.002, 0.02, 20):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            while True:
                saxpy(1, x, y, global_size=64)
        assert (y.get() == y.get()[0]).all()


def test_an_interrupt_never_splits_a_write_back(kernel, monkeypatch):
    two = kernel("__kernel void two(__global int *a, __global int *b) { a[0] = b[0] = 1; }")
    a, b = np.zeros(1, "i4"), np.zeros(1, "i4")
    write_back = operands.HostOperand.write_back
    monkeypatch.setattr(
        operands.HostOperand,
        "write_back",
        lambda self: (write_back(self), signal.raise_signal(signal.SIGINT)),
    )
    with pytest.raises(KeyboardInterrupt):
        two(a, b, global_size=1)
    assert a[0] == b[0] == 1


def test_a_worker_killed_while_idle_is_replaced(saxpy):
    resident = wb.device_zeros(4, "f4")
    os.kill(wb.queue().worker.pid, signal.SIGKILL)
    while resident.allocation.process.alive():
        time.sleep(0.01)
    assert works(saxpy)
    with pytest.raises(wb.DeviceError, match="SIGKILL"):
        resident.get()


def test_printf_reaches_the_caller(kernel, capsys):
    hello = kernel('__kernel void hello(int n) { printf("hello %d\\n", n); }')
    assert hello(7, global_size=1).output == capsys.readouterr().out == "hello 7\n"
    assert hello(8, global_size=1).output == "hello 8\n"


def test_a_million_printf_calls_are_capped_and_counted(kernel, saxpy):
    *kept, note = kernel('__kernel void flood() { printf("x\\n"); }')(global_size=10**6).output.splitlines()
    assert set(kept) == {"x"}
    assert note.startswith(f"[output cut: {10**6 - len(kept):,} more")
    assert len(kept) < 50_000
    assert works(saxpy)


def test_what_a_faulty_kernel_printed_is_kept(kernel, capsys):
    noisy = kernel('__kernel void noisy(__global int *y) { printf("before\\n"); y[1] = 0; }')
    with pytest.raises(wb.KernelFault) as fault:
        noisy(np.zeros(1, "i4"), global_size=1)
    assert fault.value.output == capsys.readouterr().out == "before\n"


def test_an_overrun_in_a_sequence_names_its_kernel_and_only_the_arrays_in_doubt(kernel, saxpy):
    x, y, z = (wb.device_zeros(8, "f4") for _ in range(3))
    steps = (
        saxpy.bind(1, x, z, global_size=8),
        kernel(WILD.replace("*y", "*w").replace("y[", "w[")).bind(y, 8, global_size=1),
    )
    with pytest.raises(
        wb.KernelFault, match=r"^wild wrote past the end of w.*\nThe contents of w \(on the device\) are"
    ):
        wb.sequence(*steps).run()


@pytest.mark.parametrize("analysis", [wb.check, wb.trace, wb.tune])
def test_analyses_in_a_worker_of_their_own_spare_device_arrays(kernel, analysis):
    y = wb.to_device(np.ones(1, "f4"))
    with contextlib.suppress(wb.KernelFault):
        assert analysis(kernel(WILD).bind(y, FAR, global_size=1)).findings
    assert (float(y[0]), int(y)) == (1.0, 1)
