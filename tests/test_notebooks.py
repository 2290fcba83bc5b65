"""Every lesson runs from top to bottom on one core, within Binder's memory."""

import contextlib
import os
import re
import shutil
import threading
from pathlib import Path

import nbclient
import nbformat
import psutil
import pytest

from workbench.core.runtime.sycl.install import install

FOLDER = Path(__file__).parents[1] / "notebooks"
# The exercises have a test of their own.
LESSONS = sorted(FOLDER.glob("*.ipynb"))
MOST_MEMORY = 1.5e9
# The Jupyter server, which is not part of this run.
SERVER_MEMORY = 0.15e9

# What the text tells the reader to look for, where that is no matter of timing.
SHOWN = {
    "00-tour": ["count: 1 finding", "line 4:", "y as expected", "True"],
    "01-devices": ["Hello from work-item 103", "H100"],
    "02-first-kernel": ["wave as expected", "t is float64", "square: no findings"],
    "03-ranges": ["group id [0 0 0 0 1 1 1 1 2 2 2 2]"],
    "04-memory": ["C as expected"],
    "05-reductions": ["show_rounds: no findings", "total as expected"],
    "06-bugs": [
        "read-only",
        "63 reads x[64]",
        "wild crashed",
        "reads it at line 6",
        "uninitialized",
        "timed out",
    ],
    "08-occupancy": [
        "50%, limited by group count",
        "25%, limited by registers",
        "25%, limited by local memory",
    ],
    "09-sycl": ["sums as expected", "0 1 4 9 16 25 36 49", "SYCL 333.50, NumPy 333.50"],
}


def _case(path):
    needs_compiler = "install-sycl" in path.read_text(encoding="utf-8")
    return pytest.param(path, id=path.stem, marks=[pytest.mark.needs("sycl-compiler")] * needs_compiler)


@contextlib.contextmanager
def memory_of_new_processes():
    """A list of samples. Pages that processes share are counted once."""
    samples, done, older = [], threading.Event(), set(psutil.Process().children())

    def sample():
        while not done.wait(0.2):
            with contextlib.suppress(psutil.Error):
                roots = set(psutil.Process().children()) - older
                family = [each for root in roots for each in (root, *root.children(recursive=True))]
                samples.append(sum(each.memory_full_info().pss for each in family))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


@pytest.fixture
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    yield
    os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("path", list(map(_case, LESSONS)))
def test_it_runs(path, one_core, tmp_path, monkeypatch, request):
    if request.node.get_closest_marker("needs"):
        install()
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("WORKBENCH_DEVICE", "cpu")
    # As on Binder, there is no driver of the system's.
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    folder = shutil.copytree(FOLDER, tmp_path / "notebooks")
    notebook = nbformat.read(path, 4)
    with memory_of_new_processes() as memory:
        nbclient.execute(notebook, cwd=folder, timeout=300)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    for cell in notebook.cells:
        if "raises-exception" in cell.metadata.get("tags", ()):
            assert "error" in [output.output_type for output in cell.outputs], cell.source
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    bundles = [output.get("data", {}) for output in outputs]
    text = "\n".join(
        [o.get("text", "") + o.get("evalue", "") for o in outputs]
        + [b.get("text/plain", "") for b in bundles]
    )
    assert [phrase for phrase in SHOWN.get(path.stem, ()) if phrase not in text] == []
    assert path.stem == "gallery" or any(
        "image/png" in b or "<img" in b.get("text/html", "") for b in bundles
    )
    assert max(memory) + SERVER_MEMORY < MOST_MEMORY


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_it_is_a_lesson(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert all(mark in prose for mark in ("**Aim", "**Try", "**Look for"))
    assert [link for link in re.findall(r"\]\(([^):#]+)[)#]", prose) if not (FOLDER / link).exists()] == []
