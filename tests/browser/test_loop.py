"""The README's example and the faults that a notebook must survive, in a real JupyterLab."""

import psutil
from playwright.sync_api import expect

from tests.conftest import ROOT
from tests.examples import examples

ENDLESS = """%%clkernel --global 1 --args flag=np.zeros(1, 'i4')
__kernel void endless(volatile __global int *flag) { while (!*flag) {} }"""
WILD = "%%clkernel --global 1\n__kernel void wild(__global float *y) { y[1L << 32] = 1; }"


def test_the_opening_example_and_faults(lab, tmp_path):
    setup, saxpy = examples(ROOT / "README.md")[:2]
    notebook = lab.open(setup, saxpy, WILD, ENDLESS, "print(np.allclose(y, 4 * x), wb.queue().worker.pid)")
    expect(notebook.run(0)).to_contain_text("compute unit")
    card = notebook.run(1).locator(".wb-card")
    expect(card).to_contain_text("occupancy")
    expect(card.locator("img").first).to_be_visible()

    expect(notebook.run(2)).to_contain_text("KernelFault: wild crashed")
    expect(notebook.output(2)).not_to_contain_text("Traceback")
    notebook.start(3)
    lab.page.wait_for_timeout(2000)
    lab.command("notebook:interrupt-kernel")
    expect(notebook.output(3)).to_contain_text("KeyboardInterrupt")
    expect(notebook.output(3)).not_to_contain_text("job.py")

    expect(notebook.run(1)).to_contain_text("changed")
    expect(notebook.run(4)).to_contain_text("True")
    worker = psutil.Process(int(notebook.output(4).inner_text().split()[1]))
    notebook.restart()
    psutil.wait_procs([worker], 3)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
