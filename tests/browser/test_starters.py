"""The commands and the launcher, in JupyterLab and in Notebook 7, and life without the extension."""

import pytest
from playwright.sync_api import expect

PRINTED = "work-item 5 of work-group 1: 2.5"


@pytest.mark.parametrize("name", ["OpenCL", "SYCL"])
def test_a_starter_cell_runs_as_it_stands(lab, name):
    notebook = lab.open("mine = 1")
    notebook.wait_until_idle()
    notebook.editor(0).click()
    lab.command("apputils:activate-command-palette")
    lab.page.locator(".lm-CommandPalette-input").fill(f"Insert {name} Kernel")
    lab.page.locator(".lm-CommandPalette-item", has_text=f"Insert {name}").click()
    expect(notebook.editor(2)).to_be_focused()
    lab.page.keyboard.press("Shift+Enter")
    expect(notebook.output(2)).to_contain_text(PRINTED)
    assert [notebook.source(0), notebook.source(1)] == ["%load_ext workbench", "mine = 1"]
    assert lab.errors == []


def test_the_launcher_opens_a_notebook_that_runs(lab):
    lab.command("launcher:create")
    lab.page.locator(".jp-LauncherCard:visible", has_text="Kernel Workbench").first.click()
    notebook = lab.current_notebook()
    notebook.run_all()
    expect(notebook.output(2).locator(".wb-card img").first).to_be_attached()
    expect(notebook.output(3)).to_contain_text("True")


def test_notebook_7(lab, new_lab):
    page = new_lab(f"notebooks/{lab.write('').name}")
    notebook = page.current_notebook()
    page.command("kernel-workbench:insert-opencl")
    expect(notebook.editor(1)).to_have_attribute("data-language", "opencl")
    expect(notebook.run(1)).to_contain_text(PRINTED)
    expect(page.page.get_by_label("Device", exact=True)).to_be_enabled()
    page.command("kernel-workbench:show-devices")
    expect(page.page.locator(".wb-sidebar").get_by_role("treeitem").first).to_be_visible()
    notebook.editor(1).click()
    page.page.keyboard.press("Control+End")
    page.page.keyboard.type(" oops x;")
    expect(notebook.editor(1).locator(".wb-mark")).to_have_text(["oops"])
    assert [error for error in page.errors if "/kernel-workbench/" in error.stack] == []
    page.page.close()


def test_magics_and_widgets_work_without_the_extension(lab, new_lab):
    with lab.server.without_extension():
        bare = new_lab("lab/workspaces/bare")
    kernel = '%%clkernel --global 1 --args n=7\n__kernel void f(int n) { printf("got %d", n); }'
    notebook = bare.open("%load_ext workbench", kernel, "%cldevices")
    notebook.run_all()
    expect(notebook.editor(1)).to_have_attribute("data-language", "python")
    expect(notebook.output(1)).to_contain_text("got 7")
    expect(notebook.output(2).get_by_role("treeitem").first).to_be_visible()
    assert bare.errors == []
    bare.page.close()
