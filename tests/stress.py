"""Mixed faults among good launches, all of whose results are checked: `python -m tests.stress [FAULTS [SEED]]`."""

import collections
import contextlib
import gc
import os
import random
import resource
import signal
import sys
import threading
import time

import numpy as np
import psutil

import workbench as wb

SOURCE = """
__kernel void both(uint k, __global const uint *x, __global uint *y, __global uint *z) {
    size_t i = get_global_id(0);
    y[i] += k * x[i];
    z[i] ^= k + x[i];
}
__kernel void wild(__global uint *y, long far) { y[get_global_id(0)] = 1; y[far] = 1; }
__kernel void endless(volatile __global uint *flag) { while (!*flag) {} }
"""
MIB = 1 << 20


class Stress:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.program, self.worker = wb.build(SOURCE), wb.queue().worker
        self.kept_values = np.arange(1000, dtype="u4")
        self.kept = wb.to_device(self.kept_values)

    def case(self, most=200_000):
        """A launch on plain arrays, and a function that tells whether it ran wholly, or not at all."""
        n, k = self.random.randint(1, most), self.random.randrange(1, 2**32)
        x, y, z = self.numbers.integers(2**32, size=(3, n), dtype="u4")
        before, after = (y.copy(), z.copy()), (y + np.uint32(k) * x, z ^ (np.uint32(k) + x))

        def ran():
            if all(map(np.array_equal, (y, z), after)):
                return True
            assert all(map(np.array_equal, (y, z), before)), "a partial or wrong result"
            return False

        x = self.random.choice([np.array, wb.to_shared, lambda a: np.repeat(a, 2)[::2]])(x)
        return self.program["both"].bind(k, x, y, z, global_size=n), ran

    def good(self):
        launch, ran = self.case()
        launch.run() if self.random.random() < 0.7 else launch.submit().result()
        assert ran()
        try:
            assert np.array_equal(self.kept.get(), self.kept_values)
        except wb.DeviceError:
            self.kept_values += 1
            self.kept.set(self.kept_values)

    @contextlib.contextmanager
    def soon(self, action, within=0.01):
        timer = threading.Timer(self.random.uniform(0, within), action)
        try:
            timer.start()
            yield
        finally:
            timer.join()

    def expect_fault(self, name, *args, **options):
        try:
            self.program[name](*args, **options)
        except wb.KernelFault:
            return
        raise AssertionError(f"{name} raised no fault")

    def wild_write(self):
        y = np.zeros(64, "u4")
        self.expect_fault(
            "wild", y, self.random.choice([-1, 1]) * self.random.randrange(2**24, 2**32), global_size=64
        )
        assert not y.any()

    def overrun(self):
        y = self.random.choice([np.array, wb.to_shared, wb.to_device])(np.zeros(1000, "u4"))
        self.expect_fault("wild", y, 0, global_size=1000 + self.random.choice([1, 24, 3000]))

    def hang(self):
        self.expect_fault(
            "endless", np.zeros(1, "u4"), global_size=1, timeout=self.random.uniform(0.001, 0.05)
        )

    def killed_in_mid_transfer(self):
        (launch, ran), data, pid = self.case(4 * MIB), np.arange(4 * MIB), self.worker.pid
        with self.soon(lambda: os.kill(pid, signal.SIGKILL), 0.03), contextlib.suppress(wb.WorkbenchError):
            assert np.array_equal(wb.to_device(data).get(), data)
            launch.run()
            assert ran()
        ran()
        # A process does not die at the instant of the signal.
        with contextlib.suppress(psutil.NoSuchProcess):
            while (
                psutil.Process(pid).status() != psutil.STATUS_ZOMBIE or psutil.Process(pid).num_threads() > 1
            ):
                time.sleep(0.005)

    def interrupt(self):
        cases = [self.case(self.random.choice([100, MIB])) for _ in range(6)]
        submitted = self.random.random() < 0.3
        with contextlib.suppress(KeyboardInterrupt), self.soon(lambda: os.kill(os.getpid(), signal.SIGINT)):
            for launch, _ in cases:
                launch.submit().result() if submitted else launch.run()
            time.sleep(0.05)
        self.good()
        done = [ran() for _, ran in cases]
        assert done == sorted(done, reverse=True)

    def memory_cap(self):
        process, (launch, ran) = psutil.Process(self.worker.pid), self.case(4 * MIB)
        limits = process.rlimit(resource.RLIMIT_AS)
        process.rlimit(
            resource.RLIMIT_AS, (process.memory_info().vms + self.random.randint(0, 64) * MIB, limits[1])
        )
        with contextlib.suppress(wb.WorkbenchError):
            launch.run()
            assert ran()
            assert not wb.device_zeros(128 * MIB, "u1").get().any()
        ran()
        with contextlib.suppress(psutil.NoSuchProcess):
            process.rlimit(resource.RLIMIT_AS, limits)

    def no_room_for_files(self):
        """Shared memory is a file too."""
        (launch, ran), limits = self.case(4 * MIB), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.random.randint(0, 8) * MIB, limits[1]))
        try:
            with contextlib.suppress(wb.WorkbenchError):
                launch.run()
                assert ran()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        ran()

    def footprint(self):
        self.good()
        with self.worker.lock:
            self.worker.pool.trim(0)
        time.sleep(1.5)
        gc.collect()
        me = psutil.Process()
        return {
            "processes": len(me.children(recursive=True)),
            "descriptors": me.num_fds(),
            "mappings of shared memory": sum("memfd" in m.path for m in me.memory_maps(grouped=False)),
            "MiB": me.memory_info().rss // MIB,
        }


def main(count=1000, seed=0):
    stress, seen, in_threads = Stress(seed), collections.Counter(), []
    threading.excepthook = lambda failure: in_threads.append(repr(failure.exc_value))
    faults = [
        stress.wild_write,
        stress.overrun,
        stress.hang,
        stress.killed_in_mid_transfer,
        stress.memory_cap,
        stress.no_room_for_files,
        *[stress.interrupt] * 3,
    ]
    for number in range(count):
        if number == len(faults):
            before = stress.footprint()
        fault = faults[number] if number < len(faults) else stress.random.choice(faults)
        fault()
        stress.good()
        seen[fault.__name__] += 1
    after = stress.footprint()
    print(f"{dict(seen)}\nbefore: {before}\nafter: {after}")
    # The allocator keeps some of what the largest arrays took.
    assert after.pop("MiB") < before.pop("MiB") + 200
    assert after == before and not in_threads, in_threads
    print(f"{count} faults survived")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
