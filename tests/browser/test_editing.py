"""Colours, indentation and comments. None of these needs the workbench loaded."""

import re

import pytest
from playwright.sync_api import expect

OPENCL = """%%clkernel --global x.size
__kernel void twice(__global float4 *x, int length) {
    x[get_global_id(0)] *= 2.0f; // it's doubled
}"""
SYCL = """%%clkernel
template <class T> void root(sycl::nd_item<1> item, T *x) {
    x[item.get_global_id(0)] = sycl::sqrt(x[0]);
}"""


def expect_colour(editor, text, role):
    """The token is drawn in the colour that the current theme gives to that role."""
    colour = editor.page.evaluate(
        """role => {
            const probe = document.body.appendChild(document.createElement('span'));
            probe.style.color = `var(--jp-mirror-editor-${role}-color)`;
            const {color} = getComputedStyle(probe);
            probe.remove();
            return color;
        }""",
        role,
    )
    expect(editor.get_by_text(text, exact=True).first).to_have_css("color", colour)
    return colour


def test_opencl_is_coloured_in_both_themes(lab):
    editor = lab.open(OPENCL).editor(0)
    roles = {
        "%%clkernel": "meta",
        "--global": "attribute",
        "__kernel": "keyword",
        "twice": "def",
        "float4": "variable-2",
        "get_global_id": "builtin",
        "2.0f": "number",
        "// it's doubled": "comment",
    }
    light = [expect_colour(editor, text, role) for text, role in roles.items()]
    expect(editor.get_by_text("length", exact=True)).to_have_count(0)
    lab.theme("dark")
    assert [expect_colour(editor, text, role) for text, role in roles.items()] != light


def test_sycl_is_told_from_the_source_or_the_flag(lab):
    notebook = lab.open(
        SYCL, "%%clkernel --lang sycl\nint x;", "%%clkernel\n// not sycl::id\nint x;", "\n" + OPENCL
    )
    for index, language in enumerate(["sycl", "sycl", "opencl", "opencl"]):
        expect(notebook.editor(index)).to_have_attribute("data-language", language)
    expect_colour(notebook.editor(0), "template", "keyword")
    expect_colour(notebook.editor(0), "sycl::nd_item", "variable-2")
    expect_colour(notebook.editor(0), "sycl::sqrt", "builtin")


def test_the_language_follows_the_magic_and_survives_a_restart(lab):
    notebook = lab.open("pass", "'''\n%%clkernel\n'''", "%%clkernels\npass")
    editor = notebook.editor(0)
    editor.click()
    lab.page.keyboard.press("Control+Home")
    lab.page.keyboard.type("%%clkernel\n")
    expect(editor).to_have_attribute("data-language", "opencl")
    notebook.restart()
    expect(editor).to_have_attribute("data-language", "opencl")
    editor.click()
    for key in ("Control+Home", "Shift+End", "Delete"):
        lab.page.keyboard.press(key)
    for index in range(3):
        expect(notebook.editor(index)).to_have_attribute("data-language", "python")
    expect_colour(editor, "pass", "keyword")


def test_typing_indents_as_c(lab):
    notebook = lab.open("")
    notebook.editor(0).click()
    lab.page.keyboard.type("%%clkernel --global (n, n)\n#define N 4\n")
    lab.page.keyboard.type("__kernel void f(int a) {\nif (a)\na++;\nfor (;;) {\nbreak;\n}\n}")
    assert notebook.source(0).splitlines()[1:] == [
        "#define N 4",
        "__kernel void f(int a) {",
        "    if (a)",
        "        a++;",
        "    for (;;) {",
        "        break;",
        "    }",
        "}",
    ]


@pytest.mark.parametrize(("source", "last_line"), [(OPENCL, "// }"), (SYCL, "// }"), ("x = 1", "# x = 1")])
def test_comments_toggle_on_a_line_and_on_the_whole_cell(lab, source, last_line):
    notebook = lab.open(source)
    expect(notebook.editor(0)).to_have_attribute("data-language", re.compile(".+"))
    notebook.editor(0).click()
    for selection in ("Control+End", "Control+a"):
        lab.page.keyboard.press(selection)
        lab.page.keyboard.press("Control+/")
        assert notebook.source(0).splitlines()[-1] == last_line
        lab.page.keyboard.press("Control+/")
        assert notebook.source(0) == source


@pytest.mark.parametrize(("name", "language"), [("twice.cl", "opencl"), ("twice.lisp", "commonlisp")])
def test_files_open_in_their_language(lab, name, language):
    (lab.server.root / name).write_text(OPENCL.partition("\n")[2])
    lab.command("docmanager:open", path=name)
    editor = lab.page.locator(".jp-FileEditor .cm-content")
    expect(editor).to_have_attribute("data-language", language)
    if language == "opencl":
        expect_colour(editor, "__global", "keyword")
