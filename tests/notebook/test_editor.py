"""Completion and help through IPython's own interfaces, which every front end uses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.completer import Completer, CompletionContext, provisionalcompleter

import workbench as wb
from workbench.notebook import flags
from workbench.notebook.editor_help import completions, inspection


def complete(shell, marked):
    """What each completion at ^ would make of the word before it."""
    text, cursor = marked.replace("^", ""), marked.index("^")
    with provisionalcompleter():
        found = list(shell.Completer.completions(text, cursor))
    return [(text[: each.start] + each.text).split()[-1] for each in found]


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("%%clkernel\nint i = get_num_g^", ["get_num_groups"]),
        ("\n%%clkernel\n😀\nx = sq^\nint y;", ["sqrt"]),
        ("%%clkernel\nprin^", ["printf"]),
        ("%%clkernel\nisinstan^", ["isinstan"]),
        ("%%clkernel --lang sycl --oops\nconstex^", ["constexpr"]),
        ("%%clkernel --g^\n", ["--global"]),
        ("%%clkernel --local 4 --l^", ["--lang"]),
        ("%%clkernel --global (n, n) --pl^ --check", ["--plot"]),
        ("%%clkernel --lang ^", ["opencl", "sycl"]),
        ("%%clkernel --lang=s^", ["--lang=sycl"]),
        ("%%clkernel --kernel s^\n__kernel void sum(int a) {}\n__kernel void f(int a) {}", ["sum"]),
        ("%%clkernel -o -^", ["-"]),
        ("%%clkernel --global elem^", ["elements"]),
        ("%%clkernel --global elements.siz^\nint x;", ["elements.size"]),
        ("%%clkernel --args a=1, b=elem^", ["b=elements"]),
        ("x = 1\n%clkernel a.cl --he^", ["--header"]),
        ("%clkernel kern^", ["kernels.cl"]),
        ("isinstan^", ["isinstance"]),
    ],
)
def test_completions(shell, tmp_path, marked, words):
    shell.cell("elements = np.zeros(4)")
    (tmp_path / "kernels.cl").touch()
    assert complete(shell, marked) == words


def test_flags_are_offered_after_a_finished_value(shell):
    assert set(complete(shell, "%%clkernel --global x.size ^")) == set(flags.FLAGS) - {"--global"}


@pytest.mark.parametrize("typed", ["", "'", '"'])
def test_every_device_can_be_completed_to_a_selector_that_finds_it(shell, typed):
    text = f"%%clkernel --device {typed}"
    with provisionalcompleter():
        lines = [text[: each.start] + each.text for each in shell.Completer.completions(text, len(text))]
    selectors = {flags.parse(line.removeprefix("%%clkernel")).one("--device") for line in lines}
    assert selectors >= {name for device in wb.devices() for name in (device.id, device.name)}
    assert all(wb.devices(selector) for selector in selectors)


@pytest.mark.parametrize(
    ("marked", "start"),
    [
        ("%%clkernel\nbarrier(^", "void barrier(cl_mem_fence_flags flags)\n\nWaits"),
        ("%%clkernel --glo^bal n", "--global EXPR\n\n"),
        ("%clkernel a.cl --lang^=sycl", "--lang LANG\n\n"),
        ("%%clkernel\nisinstance^", ""),
    ],
)
def test_help(marked, start):
    reply = inspection(marked.replace("^", ""), marked.index("^"))
    assert reply["found"] == bool(start) and reply["data"].get("text/plain", "").startswith(start)


@pytest.mark.parametrize("cell", ["%%clkernel --global x", "%clkernel a.cl\n!ls --plot"])
def test_python_explains_the_rest(cell):
    assert inspection(cell, len(cell)) is None


@given(st.lists(st.sampled_from([*flags.FLAGS, *" \n'\"\\()=,.-$#\0x", "cpu", "😀"])).map("".join))
def test_any_line_can_be_completed(line):
    cell = f"%%clkernel {line}"
    *above, last = cell.split("\n")
    context = CompletionContext(
        token="", full_text=cell, cursor_position=len(last), cursor_line=len(above), limit=None
    )
    assert last.endswith(completions(context, Completer({})).get("matched_fragment", ""))


def test_loading_imports_none_of_this_and_reloading_adds_nothing(python):
    printed = python(
        """
        import sys
        from IPython.core.interactiveshell import InteractiveShell
        from workbench.notebook import editor
        shell = InteractiveShell.instance()
        editor.register(shell)
        editor.register(shell)
        shell.complete("pri")
        print(len(shell.Completer.custom_matchers), [m for m in sys.modules if m.startswith("workbench.core")])
        """
    )
    assert printed == "1 []\n"
