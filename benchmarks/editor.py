"""Typing in JupyterLab, beside the same notebook in a page that has the extension disabled."""

import contextlib
import importlib
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from workbench.core.devices.model import Device

from .harness import Row, in_turns

# The browser tests' server and pages.
fixtures = importlib.import_module("tests.browser.conftest")

KEYS = "x[i] += fma(a, x[i], 2.0f); "
KEY_GAP_MS = 40


def _kernel(lines: int, name: str = "f") -> str:
    body = "".join(f"    x[i] = a * sqrt(x[i]) + {n}.0f; // step {n}\n" for n in range(lines - 4))
    head = f"%%clkernel\n__kernel void {name}(float a, __global float *x) {{\n"
    return f"{head}    size_t i = get_global_id(0);\n{body}}}"


def _open(lab: Any, device: Device, cells: list[str]) -> Any:
    """The notebook, with the cursor at the end of the middle line of its middle kernel."""
    notebook = lab.open(f"%load_ext workbench\nimport workbench as wb\nwb.use({device.id!r})", *cells)
    notebook.run(0)
    notebook.select(1 + len(cells) // 2)
    notebook.panel.evaluate(
        """({content}) => {
            const {editor} = content.activeCell, line = editor.lineCount >> 1;
            editor.focus();
            editor.setCursorPosition({line, column: editor.getLine(line).length});
        }"""
    )
    lab.page.keyboard.press("Enter")
    return notebook


def _seconds_per_key(notebook: Any) -> float:
    """The time that the page's main thread is busy: scripts, style, layout and paint."""
    session = notebook.page.context.new_cdp_session(notebook.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    start = busy()
    notebook.page.keyboard.type(KEYS, delay=KEY_GAP_MS)
    seconds = busy() - start
    session.detach()
    return seconds / len(KEYS)


def _seconds_to_error(notebook: Any, names: Iterator[str], run: bool) -> float:
    """From the last key of a mistake to its underline or, with `run`, to its message in the output."""
    page, name = notebook.page, next(names)
    notebook.editor(1).focus()
    page.keyboard.type(f"{name} = 1", delay=KEY_GAP_MS)
    start = time.perf_counter()
    page.keyboard.press(";")
    if run:
        page.keyboard.press("Control+Enter")
    page.wait_for_function(
        "([shown, name]) => [...document.querySelectorAll(shown)].some(e => e.textContent.includes(name))",
        arg=[".wb-diagnostic" if run else ".wb-mark", name],
    )
    return time.perf_counter() - start


def rows(device: Device) -> Iterator[Row]:
    if fixtures.CHROMIUM is None:
        return
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(fixtures.serve(home))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=fixtures.CHROMIUM)
        ours, plain = (fixtures.Lab(browser.new_page(), server) for _ in range(2))
        ours.load("lab/workspaces/ours")
        with server.without_extension():
            plain.load("lab/workspaces/plain")

        long, many = [_kernel(2000)], [_kernel(8, f"f{n}") for n in range(200)]
        for what, cells in (("a 2,000-line cell", long), ("a 200-cell notebook", many)):
            pair = [_open(lab, device, cells) for lab in (ours, plain)]
            mine, theirs = in_turns(*(partial(_seconds_per_key, each) for each in pair), rounds=2)
            yield Row(f"a key in {what}", mine, "JupyterLab alone", theirs, note="the page's busy time")
            ours.reset()
            plain.reset()

        names = (f"missing{n}_" for n in range(100))
        for lines in (10, 2000):
            typed, ran = (_open(lab, device, [_kernel(lines)]) for lab in (ours, plain))
            mine, theirs = in_turns(
                partial(_seconds_to_error, typed, names, False),
                partial(_seconds_to_error, ran, names, True),
                rounds=3,
            )
            note = "includes the 0.35 s pause; the aim is under 1 s"
            yield Row(f"last key to underline, {lines:,} lines", mine, "running the cell", theirs, note=note)
            ours.reset()
            plain.reset()
