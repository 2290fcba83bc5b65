import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.core.devices.model import Properties
from workbench.core.kernels import includes
from workbench.core.kernels.options import Options
from workbench.core.runtime import queues

STORE = "__kernel void store(__global int *y) { *y = VALUE; }\n"


def stored(store):
    store(y := np.zeros(1, "i4"), global_size=1)
    return y[0]


def test_several_kernels_and_their_signatures():
    program = wb.build("""
    #define DECLARE(name) __kernel void name(__global const unsigned int * restrict in, /* int no, */ float4 v)
    DECLARE(first) {}
    // __kernel void commented(int n) {}
    __kernel void none(void) {}
    __kernel void second(__local char *tile, __constant short *table) {}""")
    assert {name: list(map(repr, kernel.parameters)) for name, kernel in program.kernels.items()} == {
        "first": ["const uint *in", "float4 v"],
        "none": [],
        "second": ["__local char *tile", "__constant short *table"],
    }
    assert program["none"](global_size=1).changed == ()
    assert program.diagnostics == ()
    with pytest.raises(wb.BuildError, match="no kernel named 'third'"):
        program["third"]


def test_names_of_built_in_functions_can_be_the_users_too():
    source = """typedef struct { float distance; } Edge;
    __kernel void step(__global float *y, int length, Edge max) { y[get_global_id(0)] = length + max.distance; }"""
    launch = wb.build(source)["step"].bind(
        y := np.zeros(4, "f4"), length=2, max={"distance": 1}, global_size=4
    )
    launch.run()
    assert y[0] == 3 and wb.trace(launch).name == "step" and wb.assembly(launch).instructions


def test_macros_options_and_variants(kernel):
    store = kernel(STORE, defines={"VALUE": '(unsigned int)sizeof("a b")'})
    assert [stored(k) for k in (store, store.define(VALUE=True), store.define(VALUE=-7), store)] == [
        4,
        1,
        -7,
        4,
    ]
    assert stored(kernel(STORE, options="-cl-fast-relaxed-math -D 'VALUE=2 + 3'")) == 5


def test_macros_from_numpy_values(kernel):
    source = "__kernel void k(__global T *y) { *y = sizeof(SMALL) * (LOW < -1e30f); }"
    kernel(source, defines={"T": np.int16, "SMALL": np.float32(1), "LOW": -np.inf})(
        y := np.zeros(1, "i2"), global_size=1
    )
    assert y[0] == 4


def test_the_error_comes_first_at_its_line_and_column():
    with pytest.raises(wb.BuildError) as error:
        wb.build(
            "#warning careful\n__kernel void k(__global float *y) {\n\t/* é */ *y = sin(1, 2);\n}",
            defines={"A": 1},
        )
    first = error.value.diagnostics[0]
    assert (first.severity, first.line, first.column, first.file) == ("error", 3, 15, None)
    assert str(error.value).startswith("line 3:15: error: no matching function for call to 'sin'")
    assert len(str(error.value)) < 300


def test_warnings_survive_the_drivers_cache():
    for _ in range(2):
        with queues.disposable(wb.queue().device) as fresh:
            (warning,) = wb.build("\n#warning careful\n__kernel void k(int n) {}", device=fresh).diagnostics
        assert (warning.severity, warning.line) == ("warning", 2)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("int helper(int); __kernel void k(__global int *y) { *y = helper(1); }", "", "helper"),
        ("__kernel void k(int n) {}", "-no-such-option", "no-such-option"),
        ('#include "absent.h"', "", "absent.h"),
        ("kernels.cl", "", r"Path\('kernels.cl'\)"),
        ("x", "-D", "needs a value"),
        ("x", "'", "closing quotation"),
    ],
)
def test_other_failures_name_their_cause(source, options, message):
    with pytest.raises(wb.BuildError, match=message):
        wb.build(source, options=options)


def test_double_on_a_device_without_it():
    device = wb.queue().device
    extensions = " ".join(name for name in device.extensions if "fp64" not in name)
    single = dataclasses.replace(
        device, properties=Properties({**device.properties, "CL_DEVICE_EXTENSIONS": extensions})
    )
    with queues.disposable(single) as queue:
        with pytest.raises(wb.BuildError, match=r"line 2:.*has no double precision"):
            wb.build("__kernel void k(__global float *y) {\n double d = 1; *y = d; }", device=queue)
        assert "k" in wb.build(
            "#define UNUSED double\n__kernel void k(float f) { /* double */ }", device=queue
        )


@pytest.mark.parametrize("how", [{"defines": {"VALUE": 8}}, {"options": "-DVALUE=8"}])
def test_a_macro_that_the_source_defines_too(kernel, how):
    for _ in range(2):
        with pytest.raises(wb.BuildError, match=r"line 2:.*#ifndef VALUE"):
            wb.build(f"\n#define VALUE 4\n{STORE}", **how)
    assert stored(kernel(f"#ifndef VALUE\n#define VALUE 4\n#endif\n{STORE}", **how)) == 8


@pytest.mark.parametrize("include", ['#include "a b.h"', '#define NAME "a b.h"\n#include NAME'])
def test_an_edited_header_is_used(kernel, tmp_path, monkeypatch, include):
    monkeypatch.chdir(tmp_path)
    for value in (1, 2):
        (tmp_path / "a b.h").write_text(f"#define VALUE {value}\n")
        assert stored(kernel(f"{include}\n{STORE}")) == value


def test_nested_headers_with_one_name_cycles_and_errors(kernel, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "main.cl").write_text(
        f'#include "common.h"\n#include "sub/top.h"\n#include "common.h"\n{STORE}'
    )
    (tmp_path / "common.h").write_text('#pragma once\n#include "common.h"\nint one(void) { return 1; }\n')
    (tmp_path / "sub" / "top.h").write_text('#include "common.h"\n#if 0\n#include "absent.h"\n#endif\n')
    (tmp_path / "sub" / "common.h").write_text("#define VALUE one() + 10")
    assert stored(kernel(tmp_path / "main.cl")) == 11
    (tmp_path / "sub" / "top.h").write_text("\nnonsense x;\n")
    with pytest.raises(wb.BuildError, match=r"^sub/top.h, line 2:1: error.*\n +2 \| nonsense x;"):
        wb.build(tmp_path / "main.cl")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(kernel, tmp_path, encoding, newline):
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    (folder / "v.h").write_text("#define VALUE \\\n 3 // größe\n", encoding, newline=newline)
    (folder / "k 1.cl").write_text(f'#include "v.h"\n// déjà vu\n{STORE}', encoding, newline=newline)
    assert stored(kernel(folder / "k 1.cl")) == 3


def test_files_that_cannot_be_built(tmp_path):
    (tmp_path / "wide.cl").write_text(STORE, "utf-16")
    with (tmp_path / "huge.cl").open("wb") as file:
        file.truncate(includes.SOURCE_LIMIT + 1)
    for name, message in [
        ("wide.cl", "UTF-16"),
        ("huge.cl", "over the limit"),
        ("absent.cl", "No such file"),
        ("", "directory"),
    ]:
        with pytest.raises(wb.BuildError, match=message):
            wb.build(tmp_path / name)


def test_a_kernel_follows_the_current_queue_unless_pinned(kernel):
    home = wb.queue()
    free, pinned = kernel(STORE, defines={"VALUE": 1}), kernel(STORE, defines={"VALUE": 1}, device=home)
    with queues.disposable(home.device) as other:
        wb.use(other)
        assert [k.bind(global_size=1).queue for k in (free, pinned, pinned.define(A=1))] == [
            other,
            home,
            home,
        ]
        assert pinned.bind(global_size=1, device=other).queue is other
        with pytest.raises(wb.ArgumentError, match=r"wb\.to_device\(y"):
            pinned(wb.device_zeros(1, "i4"), global_size=1)


@given(st.text(" \t'\"\\-DI=a1(", max_size=20))
def test_any_options_are_read_or_refused(text):
    try:
        assert not re.match("-[DI]", Options.parse(text).rest)
    except wb.BuildError as error:
        assert re.search("options?|macro", str(error))


@pytest.mark.parametrize("source", ["", "// __kernel void k() {}", "void k(__global int *y) { *y = 1; }"])
def test_a_source_without_kernels_costs_no_device_array(source):
    kept = wb.to_device(np.arange(3))
    assert not wb.build(source).kernels
    assert kept.get().tolist() == [0, 1, 2]


def test_silenced_warnings_hide_no_clash_of_macros():
    assert not wb.build(f"#warning loud\n#define VALUE 4\n{STORE}", options="-w").diagnostics
    with pytest.raises(wb.BuildError, match="ifndef VALUE"):
        wb.build(f"#define VALUE 4\n{STORE}", defines={"VALUE": 8}, options="-w")
