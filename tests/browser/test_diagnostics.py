"""Underlines from a cell's output and from builds while typing."""

import pytest
from playwright.sync_api import expect

SETUP = "%load_ext workbench\nimport numpy as np, workbench as wb\nx = np.zeros(8, 'f4')"
GOOD = "%%clkernel --global x.size\n__kernel void fill(__global float *x) {\n    x[get_global_id(0)] = 1;\n}"
BAD = "\n%%clkernel\n__kernel void f(__global float *x) {\n    /* é😀 */ x[0] = first;\n    x[1] = second;\n}"


@pytest.fixture(scope="module")
def loaded(module_lab):
    notebook = module_lab.open(SETUP, "", "")
    notebook.run(0)
    expect(notebook.node.get_by_label("Device", exact=True)).to_be_enabled()
    return notebook


@pytest.fixture
def notebook(loaded, module_lab):
    loaded.select(0)
    loaded.set_source(1, "")
    module_lab.command("notebook:clear-all-cell-outputs")
    yield loaded
    assert module_lab.errors == []


def marks(notebook):
    return notebook.editor(1).locator(".wb-mark")


def cursor(notebook):
    return notebook.panel.evaluate(
        """({content}) => {
            const {editor} = content.activeCell, {line, column} = editor.getCursorPosition();
            return editor.hasFocus() && editor.getLine(line).slice(column);
        }"""
    )


def type_at_end_of_line(notebook, line, text):
    notebook.editor(1).locator(".cm-line").nth(line - 1).click()
    notebook.page.keyboard.press("End")
    notebook.page.keyboard.type(text)


def expect_message(notebook, mark, text):
    mark.hover()
    expect(notebook.page.locator(".wb-mark-messages")).to_contain_text(text)


def test_errors_of_a_run_are_underlined_and_explained(notebook):
    notebook.set_source(1, BAD)
    notebook.run(1)
    expect(marks(notebook)).to_have_text(["first", "second"])
    expect_message(notebook, marks(notebook).first, "undeclared identifier 'first'")
    notebook.set_source(1, GOOD)
    expect(notebook.run(1)).to_contain_text("fill")
    expect(marks(notebook)).to_have_count(0)


def test_a_diagnostic_leads_to_its_place_also_after_edits(notebook):
    notebook.set_source(1, BAD)
    diagnostics = notebook.run(1).locator(".wb-diagnostic")
    diagnostics.first.click()
    assert cursor(notebook) == "first;"
    type_at_end_of_line(notebook, 3, "\nfloat first = 1;")
    expect(marks(notebook)).to_have_text(["second"])
    diagnostics.last.press("Enter")
    assert cursor(notebook) == "second;"
    assert notebook.source(1).count("\n") == BAD.count("\n") + 1


def test_a_finding_of_the_checker_is_underlined_and_outlasts_builds_while_typing(notebook):
    notebook.set_source(1, GOOD.replace("x.size", "x.size --check").replace("(0)", "(0) + 1"))
    notebook.run(1).locator(".wb-diagnostic").first.click()
    assert cursor(notebook) in notebook.source(1).splitlines()[2]
    expect(marks(notebook)).to_have_count(1)
    finding = marks(notebook).inner_text()
    expect_message(notebook, marks(notebook), "x[8]")
    type_at_end_of_line(notebook, 3, "\noops;")
    expect(marks(notebook)).to_have_text([finding, "oops"])


def test_errors_appear_while_typing_and_nothing_runs_or_is_bound(notebook):
    notebook.set_source(1, GOOD.replace("fill", "draft").replace("x.size", "x.fill(7) or 8"))
    notebook.set_source(2, "print('draft' in globals(), (x == before).all())")
    notebook.panel.evaluate(
        "panel => panel.sessionContext.session.kernel.requestExecute({code: 'before = x.copy()'}).done"
    )
    type_at_end_of_line(notebook, 3, "\nx[0] = 2")
    expect(marks(notebook)).to_have_text(["2"])
    expect_message(notebook, marks(notebook), "expected ';'")
    notebook.page.keyboard.type("; x[0] == 3;")
    expect(marks(notebook)).to_have_text(["=="])
    expect(marks(notebook)).to_contain_class("wb-mark-warning")
    expect(notebook.output(1)).to_be_empty()
    expect(notebook.run(2)).to_contain_text("False True")


def test_an_error_at_the_end_is_underlined_above_empty_lines(notebook):
    notebook.set_source(1, GOOD.replace("}", "\n"))
    notebook.editor(1).click()
    expect(marks(notebook)).to_have_text(["x[get_global_id(0)] = 1;"])


def test_sycl_errors_appear_while_typing(notebook):
    notebook.set_source(1, "%%clkernel\nvoid f(sycl::nd_item<1> item, float *x) {\n}")
    type_at_end_of_line(notebook, 2, "\nx[item.get_globl_id(0)] = 1;")
    expect(marks(notebook)).to_have_text(["get_globl_id"])


def test_a_wrong_flag_is_underlined_and_removing_the_magic_removes_the_marks(notebook):
    notebook.set_source(1, GOOD)
    type_at_end_of_line(notebook, 1, " --lokal 4")
    expect_message(notebook, marks(notebook), "Did you mean --local?")
    notebook.page.keyboard.press("Shift+Home")
    notebook.page.keyboard.press("Delete")
    expect(marks(notebook)).to_have_count(0)


def test_a_message_is_shown_as_text(notebook):
    notebook.set_source(1, "%%clkernel\n#error <img src=x onerror=alert(1)>")
    notebook.run(1)
    expect_message(notebook, marks(notebook), "<img src=x onerror=alert(1)>")


def test_a_draft_waits_for_a_running_cell(notebook):
    notebook.set_source(1, GOOD)
    notebook.set_source(2, "import pathlib, time\nwhile not pathlib.Path('go').exists(): time.sleep(0.02)")
    notebook.start(2)
    type_at_end_of_line(notebook, 3, " oops;")
    notebook.page.wait_for_timeout(1000)
    assert marks(notebook).count() == 0
    (notebook.path.parent / "go").touch()
    expect(marks(notebook)).to_have_text(["oops"])


def test_a_cell_that_ran_out_of_sight_is_underlined_when_it_shows(module_lab):
    notebook = module_lab.open(SETUP, *["pass"] * 80, BAD)
    notebook.run_all()
    notebook.select(81)
    expect(notebook.editor(81).locator(".wb-mark")).to_have_text(["first", "second"])
