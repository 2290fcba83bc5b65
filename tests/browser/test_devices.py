"""The sidebar and the toolbar, across notebooks and restarts."""

import pytest
from playwright.sync_api import expect

import workbench as wb

SETUP = "%load_ext workbench\nimport workbench as wb"
CURRENT = "print('on', wb.queue().device.id)"
CURRENT_ROW = "[role=treeitem][aria-selected=true]"


@pytest.fixture
def ids():
    """The default device, and another."""
    default = wb.queue().device.id
    return default, next(device.id for device in wb.devices() if device.id != default)


@pytest.fixture
def sidebar(lab):
    lab.command("kernel-workbench:show-devices")
    yield lab.page.locator(".wb-sidebar")
    assert lab.errors == []


def picker(notebook):
    return notebook.node.get_by_label("Device", exact=True)


def expect_current(sidebar, notebook, device):
    expect(picker(notebook)).to_have_value(device)
    expect(sidebar.locator("h2").first).to_contain_text(notebook.path.name)
    expect(sidebar.locator(CURRENT_ROW)).to_have_attribute("data-device", device)


def test_toolbar_sidebar_and_code_agree(lab, sidebar, ids):
    default, other = ids
    notebook = lab.open(SETUP, CURRENT, f"wb.use({other!r})")
    notebook.run(0)
    expect_current(sidebar, notebook, default)
    picker(notebook).select_option(other)
    expect_current(sidebar, notebook, other)
    expect(notebook.run(1)).to_contain_text(f"on {other}")
    sidebar.locator(f"[data-device={default!r}]").click()
    expect_current(sidebar, notebook, default)
    notebook.run(2)
    expect_current(sidebar, notebook, other)


def test_they_work_during_run_all_and_a_choice_waits_for_the_next_cell(lab, sidebar, ids):
    default, other = ids
    wait = "import pathlib, time\nwhile not pathlib.Path('chosen').exists(): time.sleep(0.02)\n"
    notebook = lab.open(SETUP, wait + CURRENT, CURRENT)
    lab.page.evaluate("() => { void jupyterapp.commands.execute('notebook:run-all-cells') }")
    picker(notebook).select_option(other)
    expect(sidebar.locator(f"[data-device={other!r}]")).to_contain_text("next cell")
    assert notebook.panel.evaluate("panel => panel.sessionContext.kernelDisplayStatus") == "busy"
    (lab.server.root / "chosen").touch()
    expect(notebook.output(1)).to_contain_text(f"on {default}")
    expect(notebook.run(2)).to_contain_text(f"on {other}")


def test_they_follow_the_active_notebook_a_restart_and_a_reload(lab, sidebar, ids):
    default, other = ids
    first, second = lab.open(f"{SETUP}\nwb.use({other!r})"), lab.open(SETUP)
    first.run(0)
    second.run(0)
    expect_current(sidebar, second, default)
    first.activate()
    expect_current(sidebar, first, other)

    first.restart()
    expect(picker(first)).to_have_count(0)
    sidebar.get_by_role("button", name="Load the workbench").click()
    expect_current(sidebar, first, default)

    picker(first).select_option(other)
    expect_current(sidebar, first, other)
    first.save(), second.save()
    lab.load("lab?reset")
    lab.command("kernel-workbench:show-devices")
    expect_current(sidebar, lab.open_notebook(first.path), other)


def test_the_sidebar_follows_the_theme(lab, sidebar):
    lab.open(SETUP).run(0)
    expect(sidebar.locator(".wbx")).to_have_css("background-color", "rgb(255, 255, 255)")
    lab.theme("dark")
    expect(sidebar.locator(".wbx")).to_have_css("background-color", "rgb(33, 33, 33)")


def test_other_notebooks_are_left_alone(lab, sidebar):
    notebook = lab.open("import sys", "print([name for name in sys.modules if 'workb' in name])")
    sent = notebook.panel.evaluate_handle(
        """panel => {
            const sent = [];
            panel.sessionContext.session.kernel.anyMessage.connect((_, {msg, direction}) => {
                if (direction === 'send') sent.push([msg.header.msg_type, msg.content.target_name]);
            });
            return sent;
        }"""
    )
    notebook.editor(0).click()
    lab.page.keyboard.type(", os")
    notebook.run_all()
    expect(notebook.output(1)).to_contain_text("[]")
    lab.page.wait_for_timeout(600)
    # The debugger and ipywidgets send messages of their own to every notebook.
    others = [(kind, target) for kind, target in sent.json_value() if "jupyter.widget" not in (target or "")]
    kinds = [kind for kind, _ in others if kind in ("execute_request", "comm_info_request", "comm_open")]
    assert kinds == ["execute_request"] * 2
    assert notebook.node.locator("[class*=wb-]").count() == 0
    expect(sidebar).to_contain_text("has not run %load_ext workbench")
    lab.reset()
    expect(sidebar).to_contain_text("Open a notebook")
