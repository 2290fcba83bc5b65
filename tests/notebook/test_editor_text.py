import pytest

import workbench as wb
from workbench.notebook.editor_text import KernelText


def marks(cell, **namespace):
    text = KernelText.of(cell)
    try:
        found = text.program(namespace).diagnostics
    except wb.BuildError as error:
        found = error.diagnostics
    return [(each.line, each.column, each.message) for each in text.placed(found)]


@pytest.mark.parametrize(
    "cell", ["x = 1", "%%clkernels\n", "// %%clkernel\n", "x\n%%clkernel\n", "%clkernel a.cl"]
)
def test_other_cells_are_not_kernels(cell):
    assert KernelText.of(cell) is None


@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
def test_a_draft_is_the_program_that_the_cell_builds(shell, ending):
    cell = f"\n%%clkernel -D N=$n\n__kernel void f(__global int *x) {{ x[0] = N; }}{ending}"
    shell.cell("n = 3")
    shell.cell(cell)
    assert KernelText.of(cell).program(shell.user_ns).key == shell.user_ns["f"].program.key


def test_an_error_in_a_header_is_placed_at_its_include(tmp_path):
    (tmp_path / "tile.h").write_text("\nint f(void) { return missing; }\n")
    [(line, column, message)] = marks('%%clkernel -I $folder\n\n#include "tile.h"', folder=tmp_path)
    assert (line, column) == (3, None) and message.startswith("tile.h, line 2:22")


def test_a_header_cell_may_use_what_its_includer_defines():
    assert marks("%%clkernel --header a.h\nREAL f(void) { return TILE; }") == []
    assert [line for line, _, _ in marks("%%clkernel --header a.h\nint f(void) { return 1 }")] == [2]
