from playwright.sync_api import expect

SETUP = """%load_ext workbench
import numpy as np, workbench as wb
a, x, y = 2.0, np.random.rand(1 << 20).astype("f4"), np.zeros(1 << 20, "f4")"""
SAXPY = """%%clkernel --global x.size --local {} --plot
__kernel void saxpy(float a, __global const float *x, __global float *y) {{
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}}"""


def test_plots_show_and_edits_are_told_by_their_cell(lab):
    nb = lab.open(SETUP, SAXPY.format(1), SAXPY.format(128), "wb.plot(wb.bench(saxpy.launch))")
    nb.run(0)
    expect(nb.run(1).get_by_alt_text("Occupancy of saxpy")).to_be_visible()
    expect(nb.run(2)).to_contain_text("median of")
    expect(nb.output(2)).not_to_contain_text("previous edit")
    nb.set_source(1, SAXPY.format(256))
    expect(nb.run(1)).to_contain_text("× faster")
    expect(nb.run(3).locator("img")).to_have_attribute("width", "768")


def test_the_sliders_work_from_the_keyboard(lab):
    nb = lab.open("import workbench as wb\nwb.occupancy_calculator()")
    output = nb.run(0)
    answer = output.locator(".wbc .wb-answer")
    expect(answer).to_have_text("100%")
    output.get_by_role("slider", name="Registers").press("ArrowRight")
    expect(answer).to_have_text("75%")
    expect(output.locator(".wbc")).to_contain_text("At 33 registers")
    output.get_by_role("slider", name="Local memory").press("End")
    expect(answer).to_have_text("50%")
    output.get_by_role("slider", name="Local size").press("Home")
    expect(answer).to_have_text("6%")
    assert not lab.errors
