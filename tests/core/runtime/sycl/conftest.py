import pytest

import workbench as wb
from workbench.core.runtime.sycl import toolchain
from workbench.core.runtime.sycl.info import runs_sycl
from workbench.core.runtime.sycl.install import install


@pytest.fixture(scope="session")
def sycl_device():
    return next(device for device in wb.devices() if runs_sycl(device))


@pytest.fixture(autouse=True)
def _on_a_sycl_device(sycl_device, _keep_the_current_queue):
    wb.use(sycl_device)


@pytest.fixture(scope="session")
def compiler():
    """The full compiler with its headers precompiled, installed first if there is none."""
    install()
    return toolchain.require()
