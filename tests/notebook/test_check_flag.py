import numpy as np
import pytest

import workbench as wb

CELL = """%%clkernel --global 64 --local 16 --check
__kernel void k(__global int *y) {{
    {}
}}"""


def test_a_clean_kernel_is_checked_and_then_run(shell):
    shell.cell("y = np.zeros(64, 'i4')")
    report, _ = shell.cell(CELL.format("y[get_global_id(0)] += 1;"))
    assert "k: no findings" in report["text/plain"]
    assert (shell.user_ns["y"] == 1).all()


def test_a_race_is_marked_at_the_cells_own_line(shell):
    shell.cell("y = np.zeros(64, 'i4')")
    report, _ = shell.cell(CELL.format("y[0] += 1;"))
    assert "line 3:10: race: work-item" in report["text/plain"]
    assert 'data-line="3"' in report["text/html"] and 'data-kind="race"' in report["text/html"]


def test_a_kernel_that_would_crash_gets_its_findings_and_is_not_run(shell):
    shell.cell("y = wb.device_zeros(64, 'i4')")
    with pytest.raises(wb.KernelFault, match="out-of-bounds"):
        shell.cell(CELL.format("y[get_global_id(0) << 30] = 1;"))
    assert "work-item 1 writes y[1073741824]" in shell.captured.outputs[0].data["text/plain"]
    assert not shell.user_ns["y"].get().any()


def test_a_terminal_shows_a_results_card_as_text(shell):
    shell.display_formatter.active_types = ["text/plain"]
    shell.cell("%reload_ext workbench")
    kernel = wb.build("__kernel void k(__global int *y) { y[0] = get_global_id(0); }")["k"]
    report = wb.check(kernel.bind(np.zeros(1, "i4"), global_size=2))
    assert "race: work-item" in shell.display_formatter.format(report)[0]["text/plain"]
    assert shell.display_formatter.format([report])[0]["text/plain"] == repr([report])
