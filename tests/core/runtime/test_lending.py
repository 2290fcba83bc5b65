import gc

import numpy as np

import workbench as wb
from workbench.core.runtime.lending import borrowed


def idle_queue():
    queue = wb.queue(wb.devices("cpu")[0].partition([1])[0])
    gc.collect()
    with queue.worker.lock:
        queue.worker.warm()
    return queue


def test_an_idle_process_is_lent_and_comes_back_without_the_borrowers_arrays():
    own = idle_queue()
    pid = own.worker.pid
    # A worker that is busy, even with tidying up, lends nothing.
    with own.worker.lock, borrowed(own.device) as queue:
        array = wb.to_device(np.ones(4), queue)
        assert (queue.worker.pid, own.worker.pid) == (pid, None)
    assert array.nbytes and (own.worker.pid, own.worker.device_array_bytes) == (pid, 0)


def test_a_process_with_device_arrays_is_never_lent():
    own = idle_queue()
    array = wb.to_device(np.ones(4), own)
    with borrowed(own.device) as queue:
        queue.worker.stop()
    assert array.get().sum() == 4


def test_arrays_made_meanwhile_survive_the_lent_process():
    own = idle_queue()
    with borrowed(own.device) as queue:
        array = wb.to_device(np.ones(4), own)
        assert queue.worker.pid != own.worker.pid
    assert array.get().sum() == 4 and queue.worker.pid is None


def test_a_process_that_dies_is_replaced():
    own = idle_queue()
    pid = own.worker.pid
    with own.worker.lock, borrowed(own.device) as queue:
        queue.worker.stop()
    assert own.worker.pid not in (None, pid)
