"""Tab and Shift-Tab, as JupyterLab shows them."""

import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def notebook(module_lab):
    notebook = module_lab.open("%load_ext workbench\nelements = 8", "")
    notebook.run(0)
    return notebook


def press_after(notebook, text, key):
    notebook.page.keyboard.press("Escape")
    notebook.set_source(1, text[:-1])
    notebook.editor(1).click()
    notebook.page.keyboard.press("Control+End")
    notebook.page.keyboard.type(text[-1])
    notebook.page.keyboard.press(key)


@pytest.mark.parametrize(
    ("typed", "choice"),
    [
        ("%%clkernel\nint i = get_global_", "get_global_id"),
        ("%%clkernel\n__kernel void f(__", "__global"),
        ("%%clkernel\nsycl::group_b", "group_barrier"),
        ("%%clkernel --global 8 --l", "--local"),
        ("%%clkernel --device ", "cpu"),
        ("%%clkernel --global el", "elements"),
    ],
)
def test_tab_completes(notebook, typed, choice):
    press_after(notebook, typed, "Tab")
    items = notebook.page.locator(".jp-Completer-item")
    items.filter(has=notebook.page.get_by_text(choice, exact=True)).first.click()
    source = notebook.source(1)
    assert source.endswith(choice) and source.startswith(typed)
    assert len(source) <= len(typed) + len(choice) - (not typed.endswith(" "))


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("%%clkernel\nx = clamp(y, 0", ["T clamp(T x, T low, T high)", "held between low and high"]),
        ("%%clkernel\nx = abs", ["Use fabs"]),
        ("%%clkernel --expect", ["--expect NAME=EXPR"]),
        ("x = abs", ["Return the absolute value"]),
    ],
)
def test_shift_tab_explains(notebook, typed, shown):
    press_after(notebook, typed, "Shift+Tab")
    for text in shown:
        expect(notebook.page.locator(".jp-Tooltip")).to_contain_text(text)
