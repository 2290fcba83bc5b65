import pytest

import workbench as wb
from workbench.core.runtime import queues


@pytest.fixture(scope="session")
def _copying_queue():
    with queues.disposable(wb.queue().device, in_place=False) as queue:
        yield queue


@pytest.fixture(params=["default", "copying"])
def both_paths(request):
    """Also takes a GPU's data path, with device copies of everything, so that it is tested on a CPU."""
    if request.param == "copying":
        if not wb.queue().worker.in_place:
            return
        wb.use(request.getfixturevalue("_copying_queue"))
