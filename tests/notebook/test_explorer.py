import pytest


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("wb.explorer()", 1),
        ("wb.explorer()\nx = 1", 1),
        ("if True:\n    wb.explorer(topology=wb.topology())", 1),
        ("w = wb.explorer()", 0),
        ("w = wb.explorer()\nw", 1),
        ("display(wb.explorer())\nx = 1", 1),
    ],
)
def test_the_explorer_shows_once_unless_it_is_kept(shell, cell, shown):
    bundles = shell.cell(cell)
    assert sum("compute unit" in bundle.get("text/plain", "") for bundle in bundles) == shown
