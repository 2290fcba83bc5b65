"""Our readers of compiler logs and C text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.core.runtime.compiler_log import parse_log
from workbench.core.runtime.declarations import Declarations, Member
from workbench.core.runtime.output import OUTPUT_LIMIT, Capture
from workbench.core.runtime.source import code_only

# One mistake, as each driver reports it.
LOGS = {
    "intel": "Compilation started\n5:2:22: error: no matching function for call to 'sin'\n    2 | sin(1,2);}\n"
    "opencl-c.h:14997:30: note: candidate function not viable\n",
    "pocl": "error: /tmp/tempfile_82vid7.cl:2:22 <Spelling=/usr/share/pocl/include/_builtin_renames.h:182:24>: "
    "no matching function for call to '_cl_sin'\nDevice pthread failed to build the program\n",
    "nvidia": "<kernel>:2:22: error: no matching function for call to 'sin'\n        /* é */ sin(1,2);}\n      ^~~\n"
    "cl_kernel.h:1726:27: note: candidate function not viable\ndouble16 __OVERLOADABLE__ sin(double16); \n"
    "(): Warning: Function e is a kernel, so overriding noinline attribute.\n",
}


def locate(file, line):
    return None if file.endswith(".h") else (None, line)


def soup(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=40).map("".join)


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_each_drivers_log(log):
    (found,) = parse_log(log, locate)
    assert (found.severity, found.line, found.column) == ("error", 2, 22)
    assert found.message == "no matching function for call to 'sin'"


@given(
    soup("error", "warning", "note", ": ", ":", "12", "a.cl", "x.h", "\n", " ", "<Spelling=", ">", "é", "\0")
)
def test_any_log_gives_errors_first(log):
    severities = [found.severity for found in parse_log(log, locate)]
    assert severities == sorted(severities) and "note" not in severities


@given(soup("//", "/*", "*/", '"', "'", "\\", "\n", "a", " ", "é"))
def test_blanking_keeps_every_position(text):
    blanked = code_only(text)
    assert all(
        after == before or (after == " " and before != "\n")
        for before, after in zip(text, blanked, strict=True)
    )


@given(
    soup(
        "typedef ",
        "struct ",
        "union ",
        "T ",
        "U ",
        "int ",
        "a",
        ",",
        ";",
        *"{}[]()",
        "\n#if A\n",
        "__attribute__",
    )
)
def test_any_declarations_give_identifiers(code):
    dimensions, members = Declarations(code).resolve(Member("", "T"))
    assert dimensions >= 0
    assert all(member.name.isidentifier() for member in members or ())


def test_members_through_typedefs_and_after_functions():
    code = (
        "int f(struct X x) { struct Y { int no; } y; } struct S { int a, b[2][3]; }; typedef struct S Row[4];"
    )
    dimensions, members = Declarations(code).resolve(Member("", "Row"))
    assert (dimensions, [(member.name, member.dimensions) for member in members]) == (1, [("a", 0), ("b", 2)])


@given(st.lists(st.integers(1, 30_000), min_size=1, max_size=6))
def test_every_line_is_kept_or_counted(counts):
    capture = Capture()
    for count in counts:
        capture.add(b"line\n" * count)
    lines = capture.take().splitlines()
    cut = int(lines.pop().split()[2].replace(",", "")) if 5 * sum(counts) > OUTPUT_LIMIT else 0
    assert (len(lines) + cut, set(lines), capture.take()) == (sum(counts), {"line"}, "")
