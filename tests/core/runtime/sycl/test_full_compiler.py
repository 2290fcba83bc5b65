"""Whole programs and functions of a queue."""

import io
import os
import sys
import time
import uuid

import numpy as np
import pytest

import workbench as wb
from workbench.core.runtime import queues
from workbench.core.runtime.sycl import executable, full_build, toolchain
from workbench.core.runtime.sycl.install import install

pytestmark = [pytest.mark.needs("sycl-compiler"), pytest.mark.usefixtures("compiler")]

TEXTBOOK = """#include <fstream>
#include <sycl/sycl.hpp>
#include <unistd.h>
constexpr sycl::specialization_id<int> factor{1};
class scale;

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    assert(mode != "assert");
    if (mode == "exit") { std::cerr << "bad input\\n"; return 3; }
    if (mode == "hang") { printf("%d\\n", getpid()); for (;;) sleep(1); }
    if (mode == "flood") { for (int i = 0; i < 100000; ++i) puts("line"); return 0; }
    sycl::queue q = mode == "gpu" ? sycl::queue(sycl::gpu_selector_v) : sycl::queue();
    std::vector<int> values(N, 1);
    int *sum = sycl::malloc_shared<int>(1, q);
    *sum = 0;
    sycl::buffer data(values);
    for (int pass = 0; pass < 3; ++pass)
        q.submit([&](sycl::handler &h) {
            sycl::accessor a(data, h);
            h.set_specialization_constant<factor>(2);
            h.parallel_for<scale>(N, [=](auto i, sycl::kernel_handler k) {
                a[i] *= k.get_specialization_constant<factor>();
            });
        });
    q.submit([&](sycl::handler &h) {
        sycl::accessor a(data, h, sycl::read_only);
        h.parallel_for(sycl::range<1>(N), sycl::reduction(sum, sycl::plus<>()), [=](auto i, auto &s) { s += a[i]; });
    }).wait();
    q.submit([&](sycl::handler &h) {
        sycl::stream out(256, 64, h);
        h.single_task<class say>([=] { out << "sum " << *sum << sycl::endl; });
    }).wait();
    std::ofstream("result.txt") << mode << " " << sycl::device::get_devices().size();
}
"""
FUNCTIONS = """
struct Line { float slope; int offset; };
void apply(sycl::queue &q, Line line, const float *x, float *y, size_t n) {
    std::cerr << "n is " << n << "\\n";
    assert(n != 1);
    if (n == 2) q.submit([&](sycl::handler &h) { h.host_task([] { throw std::runtime_error("late"); }); });
    q.parallel_for(n, [=](sycl::id<1> i) { y[i] = line.slope * x[i] + line.offset; });
}
float first(sycl::queue q, const float *x) { return x[0]; }
"""


@pytest.fixture
def textbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return wb.build(TEXTBOOK, defines={"N": 100})


def test_a_program_runs_in_the_folder_on_one_device_with_its_kernels_timed(textbook, tmp_path, capsys):
    run = textbook.main("two words")
    assert run.output == capsys.readouterr().out == "sum 800\n"
    assert (tmp_path / "result.txt").read_text() == "two words 1"
    assert [(k.name, k.launches) for k in run.kernels] == [("scale", 3), ("kernel 2", 1), ("say", 1)]
    assert 0 < run.seconds < run.wall and textbook.kernels == {}


@pytest.mark.parametrize(
    ("mode", "said"),
    [
        ("exit", "exit status 3.\nbad input"),
        ("assert", "line 9: .*Assertion"),
        ("gpu", "^The program asks for a GPU"),
    ],
)
def test_a_failure_raises_with_its_message(textbook, mode, said):
    with pytest.raises(wb.KernelFault, match=said):
        textbook.main(mode)


def test_output_streams_and_an_interrupt_or_time_limit_ends_the_program(textbook, monkeypatch):
    class Interrupting(io.StringIO):
        def flush(self):
            raise KeyboardInterrupt

    with pytest.raises(wb.KernelFault, match="time limit") as raised:
        textbook.main("hang", timeout=0.5)
    assert "[output cut" in textbook.main("flood").output
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys, "stdout", shown := Interrupting())
        textbook.main("hang")
    time.sleep(0.1)
    assert not any(os.path.exists(f"/proc/{int(pid)}") for pid in (raised.value.output, shown.getvalue()))


def test_the_source_is_compiled_as_written():
    source = f'#define NDEBUG\n#include <sycl/sycl.hpp>\nint main() {{ assert(false); puts("ran"); }} // {uuid.uuid4()}'
    assert wb.build(source).main().output == "ran\n"


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("// A title\n#include <vector>\n#include <math.h>\n#include <sycl/sycl.hpp>", True),
        ("#define SYCL_SIMPLE_SWIZZLES\n#include <sycl/sycl.hpp>", False),
        ('#include "mine.h"\n#include <sycl/sycl.hpp>', False),
        ("int main() {}", False),
    ],
)
def test_headers_are_precompiled_only_where_that_changes_nothing(text, starts):
    assert full_build.starts_with_sycl(text) == starts


@pytest.mark.parametrize(
    ("body", "line", "said"),
    [
        ("std::vector<int> v(1);\nsycl::queue().single_task([=] { v.size(); });", 4, "not device copyable"),
        ("void missing(); missing();", None, "undefined reference to `missing()'"),
    ],
)
def test_errors(body, line, said):
    with pytest.raises(wb.BuildError) as raised:
        wb.build(f"#include <sycl/sycl.hpp>\nint main() {{\n{body}\n}}")
    first = raised.value.diagnostics[0]
    assert first.line == line and said in first.message


@pytest.mark.parametrize("in_place", [True, False])
def test_a_function_of_a_queue_takes_arrays_and_can_be_timed(sycl_device, in_place):
    x, y = np.arange(8, dtype="f4"), np.zeros(16, "f4")
    with queues.disposable(sycl_device, in_place=in_place) as queue:
        program = wb.build(FUNCTIONS, device=queue)
        assert program["apply"]((2, 1), x, y[::2], 8).output == "n is 8\n"
        assert np.array_equal(y[::2], 2 * x + 1)
        resident = wb.to_device(x, queue)
        program["apply"]((3, 0), resident, resident, n=8)
        assert np.array_equal(resident.get(), 3 * x)
        assert wb.bench(program["apply"].bind((1, 0), x, y, 8), budget=0.05).median > 0
        assert ["what first returns" in warning.message for warning in program.diagnostics] == [True]


def test_a_functions_faults_raise_and_change_nothing():
    apply, x, y = wb.build(FUNCTIONS)["apply"], np.ones(9, "f4"), np.zeros(8, "f4")
    for n, said in ((2, "threw an exception: late"), (9, "past the end of y"), (1, "line 5: .*Assertion")):
        with pytest.raises(wb.KernelFault, match=said) as raised:
            apply((1, 1), x, y, n)
        assert f"n is {n}" in raised.value.output and not y.any()
    with pytest.raises(wb.ArgumentError, match="x is float64"):
        apply((1, 1), np.ones(8), y, 8)


def test_cells(shell):
    shell.cell("mode, line, x, y, n = 'a b', (2, 0), np.ones(4, 'f4'), np.zeros(4, 'f4'), 4")
    (card,) = shell.cell(f"%%clkernel -D N=100 --argv $mode --as program\n{TEXTBOOK}")
    assert shell.captured.stdout == "sum 800\n" and "scale" in card["text/plain"]
    with open("result.txt") as result:
        assert result.read() == "a b 1"
    assert shell.user_ns["program"].main().output == "sum 800\n"
    with pytest.raises(wb.KernelFault):
        shell.cell(f"%%clkernel -D N=100 --argv gpu\n{TEXTBOOK}")
    assert "asks for a GPU" in shell.captured.outputs[0].data["text/plain"]
    (card,) = shell.cell(f"%%clkernel --kernel apply --expect y=2*x{FUNCTIONS}")
    assert "y as expected" in card["text/plain"]


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """No SYCL compiler anywhere, and a folder on PATH for stand-ins."""
    (tools := tmp_path / "tools").mkdir()
    (tools / "g++").symlink_to(full_build.host_compiler.path())
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    for name in (toolchain.VARIABLE, "MAMBA_EXE", "CONDA_EXE"):
        monkeypatch.delenv(name, raising=False)

    def add(name, script):
        (tools / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        (tools / name).chmod(0o755)

    return add


def test_without_a_compiler_the_error_gives_the_command(bare_machine, monkeypatch):
    with pytest.raises(wb.BuildError, match="workbench install-sycl"):
        wb.build(TEXTBOOK)
    with pytest.raises(wb.WorkbenchError, match="micromamba, mamba or conda"):
        install()
    monkeypatch.setenv(toolchain.VARIABLE, "nothing")
    with pytest.raises(wb.BuildError, match="'nothing', which is no program"):
        wb.build(TEXTBOOK)


def test_a_failed_installation_is_not_taken_for_a_compiler(bare_machine, capfd):
    bare_machine("conda", 'echo "$@"; mkdir -p "$4/bin"; touch "$4/bin/icpx"; exit 1')
    with pytest.raises(wb.WorkbenchError, match="exit status 1"):
        install()
    shown = capfd.readouterr().out
    assert "End User License" in shown and "--override-channels --channel conda-forge dpcpp_linux-64" in shown
    assert toolchain.find() is None


def test_acpp_gets_its_own_options_and_device_mask(bare_machine, compiler):
    """A stand-in that refuses icpx's options, and then calls icpx."""
    real = " ".join([compiler.path, *compiler.options()])
    bare_machine("acpp", f'case "$*" in *-fsycl*) exit 1;; esac; exec {real} "$@"')
    run = wb.build(
        '#include <cstdio>\n#include <cstdlib>\nint main() { puts(getenv("ACPP_VISIBILITY_MASK")); }',
        lang="sycl",
    ).main()
    assert run.output == "omp\n" and run.kernels == ()


@pytest.mark.parametrize(
    ("traced", "name"),
    [
        ("main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::add", "add"),
        ("main::{lambda(sycl::_V1::id<1>)#2}", "kernel 1"),
        ("sycl::_V1::detail::__pf_kernel_wrapper<Tile<8, float> >", "Tile<8, float>"),
    ],
)
def test_kernel_names(traced, name):
    assert executable.kernel_times(f"2 500 typeinfo name for {traced}\n")[0].name == name
