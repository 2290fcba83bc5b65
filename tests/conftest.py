"""Tests run on the default device, so WORKBENCH_DEVICE points the whole suite at another driver."""

import collections
import functools
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import hypothesis
import pytest

import workbench as wb
from workbench.core.runtime import discovery, queues

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")
# A shell starts a background job with interrupts ignored, and many tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

NO_GPU = "needs an NVIDIA GPU"
ROOT = Path(__file__).parents[1]
SAXPY = """
__kernel void saxpy(float a, __global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
"""


def _can_get_a_sycl_compiler():
    from workbench.core.runtime.sycl import toolchain

    if any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        return True
    try:
        return bool(toolchain.find())
    except wb.WorkbenchError:
        return False


# What `make test` cannot install, for `@pytest.mark.needs`. Any other name is a program on PATH.
_AT_HAND = {
    "pocl": lambda: any(d.id.startswith("pocl/") for d in wb.topology().devices),
    "sycl-compiler": _can_get_a_sycl_compiler,
}
# These drive a browser or compare measured times, so one stall of the machine can fail them. They get a
# second try, which the summary lists.
_AT_THE_MERCY_OF_LOAD = (
    "tests/browser/",
    "tests/core/analysis/test_bench.py",
    "tests/core/analysis/test_trace.py",
    "tests/core/analysis/tuning/test_pruning.py",
    "tests/core/analysis/tuning/test_sweep.py",
)
_left_out = collections.Counter()


def pytest_collection_modifyitems(config, items):
    """Outside CI, which installs everything, leave out the tests that need what this machine lacks."""
    for item in items:
        if item.nodeid.startswith(_AT_THE_MERCY_OF_LOAD):
            item.add_marker(pytest.mark.flaky(reruns=1))
    if os.environ.get("CI"):
        return
    at_hand = functools.cache(lambda name: _AT_HAND[name]() if name in _AT_HAND else shutil.which(name))
    lacking = {
        item: [n for mark in item.iter_markers("needs") for n in mark.args if not at_hand(n)]
        for item in items
    }
    _left_out.update(name for names in lacking.values() for name in names)
    config.hook.pytest_deselected(items=[item for item in items if lacking[item]])
    items[:] = [item for item in items if not lacking[item]]


def pytest_terminal_summary(terminalreporter):
    for name, count in _left_out.items():
        terminalreporter.write_line(f"{count} tests were left out, because they need {name}.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not (item.get_closest_marker("gpu") and NO_GPU in str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"Only a missing GPU may skip a test: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"No module may be skipped: {report.longrepr}"
    return report


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not any(d.vendor_id == 0x10DE for d in wb.topology().devices):
        pytest.skip(NO_GPU)


@pytest.fixture(autouse=True)
def _keep_the_current_queue():
    before = queues.chosen()
    yield
    if queues.chosen() is not before:
        wb.use(before or queues.resolve(discovery.resolve(None)))


@pytest.fixture
def saxpy():
    return wb.build(SAXPY)["saxpy"]


@pytest.fixture
def kernel():
    """Builds a source and returns its one kernel."""

    def build(source, **options):
        (only,) = wb.build(source, **options).kernels.values()
        return only

    return build


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new interpreter and returns what it prints."""

    def run(script, **env):
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, "PYTHONPATH": path, **env},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """An IPython shell with the extension loaded. `shell.cell(text)` returns what it displayed, or raises."""
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output
    from traitlets.config import Config

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))

    def cell(text):
        with capture_output() as shell.captured:
            result = shell.run_cell(text)
        result.raise_error()
        return [output.data for output in shell.captured.outputs]

    shell.cell = cell
    cell("%load_ext workbench\nimport numpy as np, workbench as wb")
    yield shell
    shell.reset()
    InteractiveShell.clear_instance()
