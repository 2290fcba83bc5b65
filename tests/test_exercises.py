"""Every solution passes, and every starter and typical wrong answer fails."""

from pathlib import Path

import nbformat
import pytest

import workbench as wb
from workbench import exercises

ROOT = Path(__file__).parents[1]
NAMES = [name for name, value in vars(exercises).items() if isinstance(value, wb.Exercise)]
NOTEBOOKS = sorted((ROOT / "notebooks/exercises").glob("*.ipynb"))


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def grade(folder, name):
    [file] = (ROOT / folder).glob(f"{name}.*")
    device = "intel/cpu0" if file.suffix == ".cpp" else None
    return getattr(exercises, name).grade(wb.build(file, device=device)[name], seed=0)


@pytest.mark.parametrize("name", NAMES)
def test_the_solution_passes_and_the_wrong_answer_fails(name):
    assert grade("solutions", name).simulated == (not name.startswith("sycl"))
    with pytest.raises(wb.Mismatch, match="Hint: "):
        grade("solutions/wrong", name)


def test_every_exercise_is_set_in_one_notebook():
    graded = [cell.source for path in NOTEBOOKS for cell in code_cells(path) if ".grade(" in cell.source]
    assert graded == [f"exercises.{name}.grade({name})" for name in NAMES]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_starter_builds_and_fails_with_a_picture(shell, path):
    if "sycl" in path.stem:
        wb.use("intel/cpu0")
    for cell in code_cells(path):
        if ".grade(" not in cell.source:
            shell.cell(cell.source)
            continue
        assert "raises-exception" in cell.metadata.tags
        with pytest.raises(wb.Mismatch, match="but should be"):
            shell.cell(cell.source)
        [card] = shell.captured.outputs
        assert "<img" in card.data["text/html"]
