import pytest
from playwright.sync_api import expect

START = """%load_ext workbench
import pathlib, time, numpy as np, workbench as wb
from workbench.core.runtime import queues
cpu = wb.devices("cpu")[0]
wb.explorer()"""
HOSTILE = '<img src=x onerror="window.hit=1"></div></style>&amp; $x$ \'`'
MANY = f"""from dataclasses import replace
import workbench as wb
sample = wb.Topology.sample()
gpu = sample.devices[0]
gpus = [replace(gpu, id=f"many/gpu{{n}}", index=n) for n in range(255)]
gpus.insert(0, replace(gpu, id="__proto__", name={HOSTILE!r}))
wb.explorer(wb.Topology((replace(sample.platforms[0], name={HOSTILE!r}, devices=tuple(gpus)),)))"""
SPIN = """spin = wb.build("kernel void spin(volatile global int *x) { while (x[0] == 0); }")["spin"]
stop = wb.shared_zeros(1, "i4")
held = wb.device_zeros(1 << 20, "f4", device=cpu)
spin(stop, global_size=1, device=cpu)"""


def row(output, device):
    return output.locator(f'[data-device="{device}"]')


def test_choosing_partitioning_and_live_work(lab, tmp_path):
    gate = tmp_path / "gate"
    waiting = f"while not pathlib.Path({str(gate)!r}).exists():\n    print(end='.'); time.sleep(0.05)\n"
    current = "print(queues.current().device.id)"
    notebook = lab.open(START, "print(cpu.id)", waiting + current, current, "wb.use(cpu)", SPIN)
    explorer = notebook.run(0)
    expect(notebook.run(1)).to_contain_text("/cpu")
    cpu = notebook.output(1).inner_text().strip()
    notebook.run(4)

    row(explorer, cpu).click()
    explorer.get_by_label("Compute units of each sub-device").fill("1, 999")
    explorer.get_by_role("button", name="Partition").click()
    expect(explorer.get_by_role("alert")).to_contain_text("at most")
    explorer.get_by_label("Compute units of each sub-device").fill("1, 1")
    explorer.get_by_role("button", name="Partition").click()
    part = row(explorer, f"{cpu}/2x1.1")

    notebook.start(2)
    expect(notebook.output(2)).to_contain_text(".")
    part.click()
    expect(part).to_contain_text("next cell")
    gate.touch()
    expect(notebook.output(2)).to_contain_text(cpu)
    expect(notebook.output(2)).not_to_contain_text("2x1")
    expect(notebook.run(3)).to_contain_text(f"{cpu}/2x1.1")
    notebook.run(4)
    explorer.scroll_into_view_if_needed()
    expect(row(explorer, cpu)).to_have_attribute("aria-selected", "true")

    notebook.start(5)
    explorer.scroll_into_view_if_needed()
    expect(row(explorer, cpu)).to_contain_text("spin")
    expect(explorer.locator(".wbx-live")).to_contain_text("4 MiB in device arrays")
    expect(explorer.locator(".wbx-live")).to_contain_text("Load")
    lab.command("notebook:interrupt-kernel")
    notebook.set_source(5, SPIN.replace("x[0] == 0", "0"))
    notebook.wait_until_idle()
    notebook.run(5)
    explorer.scroll_into_view_if_needed()
    expect(explorer.locator(".wbx-live")).to_contain_text("1 worker restart")
    expect(explorer.locator(".wbx-live")).to_contain_text("1 launch,")
    assert lab.errors == []


def test_details_follow_a_choice_that_the_next_cell_undoes(lab):
    waiting = """from workbench.notebook.cell_boundary import pending
while not pending():
    print(end='.'); time.sleep(0.05)
time.sleep(0.5)"""
    parts = "wb.use(cpu.partition([1, 1])[1]); wb.use(cpu); print(cpu.id)"
    notebook = lab.open(START, parts, waiting, "wb.use(cpu)")
    explorer = notebook.run(0)
    expect(notebook.run(1)).to_contain_text("/cpu")
    cpu = notebook.output(1).inner_text().strip()
    notebook.start(2)
    expect(notebook.output(2)).to_contain_text(".")
    notebook.start(3)
    explorer.scroll_into_view_if_needed()
    row(explorer, f"{cpu}/2x1.1").click()
    expect(notebook.cell(3).locator(".jp-InputPrompt")).to_contain_text("[4]")
    expect(explorer.locator(".wbx-title code")).to_have_text(cpu)


def test_choosing_among_queues_under_hosts(lab):
    both = START.replace("wb.explorer()", "wb.explorer(wb.topology().merge(wb.Topology.sample()))")
    notebook = lab.open(both, "mine = wb.queue()", "print(queues.current() is mine)")
    explorer = notebook.run(0)
    expect(explorer.locator(".wbx-host")).to_contain_text(["host", "sample"])
    notebook.run(1)
    queue = explorer.get_by_role("treeitem", name="Queue #1")
    queue.click()
    expect(queue).to_have_attribute("aria-selected", "true")
    expect(explorer.get_by_role("status")).to_contain_text("queue #1")
    expect(notebook.run(2)).to_contain_text("True")
    assert lab.errors == []


def test_refresh_reports_a_new_driver_and_updates_stop_with_the_view(lab):
    install = "import os; os.environ['OCL_ICD_FILENAMES'] = '/no/such/driver.so'"
    tickers = """import threading
for thread in threading.enumerate():
    if thread.name == "workbench-explorer":
        thread.join(20)
        assert not thread.is_alive()
print("quiet")"""
    notebook = lab.open(START, install, tickers)
    explorer = notebook.run(0)
    notebook.run(1)
    explorer.get_by_role("button", name="Refresh").click()
    expect(explorer.locator(".wbx-problem")).to_contain_text("/no/such/driver.so")
    notebook.select(0)
    lab.command("notebook:clear-cell-output")
    expect(explorer.locator(".wbx")).to_have_count(0)
    notebook.wait_until_idle()
    expect(notebook.run(2).locator("pre")).to_have_text("quiet")


@pytest.fixture
def many(lab):
    notebook = lab.open(MANY)
    explorer = notebook.run(0)
    expect(explorer.locator(".wbx-device")).to_have_count(256)
    return notebook, explorer


def test_searching_comparing_and_the_keyboard_with_256_devices(many):
    _, explorer = many
    expect(explorer.locator(".wbx-cell")).to_have_count(132)
    row(explorer, "many/gpu253").click()
    explorer.page.keyboard.press("ArrowDown")
    expect(explorer.locator(".wbx-title")).to_contain_text("many/gpu254")
    expect(explorer.locator(".wbx-head")).to_contain_text("kernels cannot run on it")
    explorer.page.keyboard.press("ArrowRight")
    expect(explorer.locator(".wbx-cell")).to_have_count(264)
    explorer.get_by_label("Search properties").fill("warp size")
    explorer.get_by_label("Compare with").select_option("many/gpu7")
    expect(explorer.locator("tbody th")).to_contain_text(["execute each instruction together"])
    expect(explorer.locator("tbody td")).to_have_text(["32", "32"])


def test_a_hostile_name_stays_text_in_both_themes_and_in_the_saved_notebook(lab, many):
    notebook, explorer = many
    colours = set()
    for theme in ("dark", "light"):
        lab.theme(theme)
        expect(row(explorer, "__proto__").locator(".wbx-name")).to_have_text(HOSTILE)
        colours |= set(
            explorer.locator(".wbx").evaluate(
                "e => ['color', 'backgroundColor'].map(p => getComputedStyle(e)[p])"
            )
        )
    assert len(colours) == 4
    expect(explorer.locator(".wbx-saved")).to_be_hidden()
    notebook.save()
    assert lab.errors == []
    lab.reset()
    reopened = lab.open_notebook(notebook.path).output(0)
    expect(reopened.locator(".wbx-saved summary b").first).to_have_text(HOSTILE)
    expect(reopened.locator(".wbx-saved")).to_be_visible()
    expect(reopened.get_by_text("model not found")).to_be_hidden()
    assert lab.page.evaluate("window.hit") is None


def test_a_click_under_run_all_takes_effect_at_the_next_cell(lab):
    waiting = """from workbench.notebook import cell_boundary
print("waiting")
while not cell_boundary.pending(): time.sleep(0.05)
print(queues.current().device.id)"""
    notebook = lab.open(START, waiting, "print(queues.current().device.id)")
    notebook.activate()
    lab.page.evaluate("() => { void jupyterapp.commands.execute('notebook:run-all-cells') }")
    expect(notebook.output(1)).to_contain_text("waiting")
    expect(notebook.node.locator("select", has_text="oclgrind/sim0").first).to_be_visible()
    row(notebook.output(0), "oclgrind/sim0").click()
    expect(notebook.output(2)).to_contain_text("oclgrind/sim0")
    expect(notebook.output(1)).not_to_contain_text("oclgrind")
