import base64
import re

import pytest

import workbench as wb

SPIN = """%%clkernel --global y.size {}
__kernel void spin(__global float *y) {{
    float value = y[get_global_id(0)];
    for (int i = 0; i < {}; i++) value = value * 0.999f + 1.0f;
    y[get_global_id(0)] = value;
}}"""


@pytest.fixture
def run(shell):
    from workbench.core.analysis import edits

    edits._cells.clear()
    shell.cell("y = np.zeros(256, 'f4')")
    return lambda flags, rounds: shell.cell(SPIN.format(flags, rounds))[-1]


def pictures(html):
    return [base64.b64decode(data) for data in re.findall(r"data:image/png;base64,([^\"]+)", html)]


def test_the_card_shows_occupancy_and_what_it_assumes(run):
    text = run("--local 1", 10)["text/plain"]
    assert re.search(r"occupancy +\d+%, limited by .*\(modelled\)\. Local size \d+ would", text)
    assert "previous edit" not in text
    assert re.search(r"occupancy +at most .*the driver chooses the local size", run("", 10)["text/plain"])


def test_without_plot_matplotlib_stays_out(python):
    script = f"""
        import sys
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("%load_ext workbench\\nimport numpy as np\\ny = np.zeros(256, 'f4')")
        shell.run_cell({SPIN.format("", 1)!r}).raise_error()
        print("matplotlib" in sys.modules)
    """
    assert python(script, IPYTHONDIR=".").endswith("False\n")


def test_plot_shows_timing_and_occupancy_and_runs_on_the_arrays_once(run, shell):
    card = run("--local 64 --plot", 1)
    assert re.search(r"± .* median of [\d,]+ runs", card["text/plain"])
    assert pictures(card["text/html"])[0].startswith(b"\x89PNG")
    assert re.search(r'alt="Plot: Time of spin on .*; Occupancy of spin on', card["text/html"])
    assert (shell.user_ns["y"] == 1).all()


def test_medians_of_two_edits_are_compared(run):
    run("--local 64 --plot", 40_000)
    assert re.search(
        r"previous edit +[\d.]+× faster \(was .*medians of", run("--local 64 --plot", 2000)["text/plain"]
    )


def test_a_rerun_is_no_edit_and_a_wrong_answer_is_not_remembered(run, shell):
    run("--local 64", 1)
    assert "previous edit" not in run("--local 64", 1)["text/plain"]
    with pytest.raises(wb.Mismatch, match="y"):
        run("--local 64 --expect y=-1", 2)
    assert "previous edit" not in run("--local 64", 1)["text/plain"]


def test_results_have_cards_with_plots(run, shell):
    run("--local 64", 10)
    shell.cell("from workbench.core.analysis.profile import profile\nwith profile() as p: spin.launch.run()")
    for expression, words in {
        "wb.bench(wb.sequence(spin.launch, repeat=3))": ["measured", "first launch", "launches"],
        "wb.occupancy(spin.launch)": ["modelled", "Model: "],
        "wb.occupancy(wb.Topology.sample().devices[0])": ["registers unknown", "at most"],
        "p": ["The largest share", "overhead"],
    }.items():
        html = shell.cell(f"display({expression})")[0]["text/html"]
        assert all(word in html for word in words) and len(pictures(html)) == 1


def test_a_figure_displays_with_no_back_end(run, shell):
    (shown,) = shell.cell("display(wb.plot(wb.occupancy(wb.Topology.sample().devices[0])))")
    assert shown["image/png"] and shown["text/plain"].startswith("<Plot: Occupancy on NVIDIA H100")


@pytest.mark.needs("sycl-compiler")
def test_a_host_function_is_timed_by_the_hosts_clock_and_has_no_occupancy(run, shell):
    source = "void fill(sycl::queue &q, float *y) { q.fill(y, 1.0f, 256); }"
    shell.cell(f"launch = wb.build({source!r}, device='intel/cpu0')['fill'].bind(y)")
    assert "measured by the host&#39;s clock" in shell.cell("display(wb.bench(launch))")[0]["text/html"]
    with pytest.raises(wb.DeviceError, match="host function"):
        wb.occupancy(shell.user_ns["launch"])
