"""A whole SYCL program in a real notebook."""

import pytest
from playwright.sync_api import expect

from workbench.core.runtime.sycl.install import install

PROGRAM = """%%clkernel --device intel --argv MODE
#include <sycl/sycl.hpp>
#include <unistd.h>
int main(int, char **argv) {
    sycl::queue q = argv[1][0] == 'g' ? sycl::queue(sycl::gpu_selector_v) : sycl::queue();
    for (int i = 0; i < 3; ++i) q.parallel_for<class fill>(1 << 16, [](auto) {}).wait();
    q.single_task([] {}).wait();
    std::cout << "<b>started</b>\\n";
    if (argv[1][0] == 'w') pause();
}"""


@pytest.mark.needs("sycl-compiler")
def test_output_streams_and_cards_tell_how_main_ended(lab):
    install()
    notebook = lab.open("%load_ext workbench", *(PROGRAM.replace("MODE", m) for m in ("wait", "done", "gpu")))
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("<b>started</b>")
    lab.command("notebook:interrupt-kernel")
    expect(notebook.output(1)).to_contain_text("KeyboardInterrupt")
    expect(notebook.run(2).locator(".wb-card tbody tr").first).to_contain_text("fill3")
    expect(notebook.run(3).locator(".wb-card")).to_contain_text("asks for a GPU")
