import nbformat
from nbclient import NotebookClient

from workbench.core.analysis.tuning.progress import Progress
from workbench.notebook.tuning_progress import card

CELLS = [
    "%load_ext workbench\nimport numpy as np, workbench as wb\ny = np.zeros(4, 'i4')",
    "%%clkernel --global 4\n__kernel void fill(__global int *y) { y[get_global_id(0)] = 1; }",
    "wb.tune(fill.launch)",
]


def test_the_bar_shows_the_best_so_far():
    shown = card(Progress("k", "searching", 0.25, 30, 2, 1.0, "a=<1>", 0.002))
    assert '<progress value="0.250"' in shown.html and "a=&lt;1&gt; so far" in shown.html
    assert "2 ms" in shown.text and "30 points, 2 failed" in shown.text


def test_a_notebook_is_left_with_one_line_of_progress_and_the_card():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    NotebookClient(notebook, timeout=120).execute()
    line, result = (output.data for output in notebook.cells[-1].outputs)
    assert "4 points in" in line["text/plain"] and "<progress" not in line["text/html"]
    assert "checked against the launch as bound" in result["text/html"] and "<img" in result["text/html"]
