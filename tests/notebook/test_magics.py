import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

import workbench as wb
from tests.conftest import SAXPY
from workbench.notebook import flags

SETUP = "a, x, y = 2.0, np.arange(256, dtype='f4'), np.zeros(256, 'f4')"
STORE = "__kernel void store(__global float *y) { y[get_global_id(0)] = VALUE; }"


@pytest.fixture
def ns(shell):
    shell.cell(SETUP)
    return shell.user_ns


def test_a_cell_builds_binds_runs_and_shows_one_card(shell, ns):
    (card,) = shell.cell(f"%%clkernel --global x.size --local 64{SAXPY}")
    assert np.array_equal(ns["y"], 2 * ns["x"])
    for form in ("text/plain", "text/html"):
        assert (
            wb.queue().device.name in card[form] and "occupancy" in card[form] and "pinned" not in card[form]
        )
    assert card["text/plain"].split("changed")[1].split()[0] == "y"
    ns["saxpy"].launch.run()
    assert np.array_equal(ns["y"], 4 * ns["x"])


def test_plot(shell, ns):
    (card,) = shell.cell(f"%%clkernel --global x.size --local 64 --plot{SAXPY}")
    assert "data:image/png" in card["text/html"]
    assert np.array_equal(ns["y"], 2 * ns["x"])


def test_without_a_global_size_it_only_builds(shell, ns):
    (card,) = shell.cell(f"%%clkernel -D VALUE=1 --device {wb.queue().device.id}{SAXPY}{STORE}")
    assert not ns["y"].any()
    assert (ns["saxpy"].launch, ns["store"].name) == (None, "store")
    assert "saxpy(float a, const float *x, float *y)" in card["text/plain"] and "pinned" in card["text/plain"]


def test_kernel_as_args_offset_and_variables(shell, ns):
    shell.cell("n = 7; in_ = np.ones(4, 'f4'); chosen = wb.queue().device")
    line = "--kernel add --as plus --device $chosen -D VALUE=$n.5f --global (n - 5,) --offset 1"
    shell.cell(f"""%%clkernel {line} --args t=wb.local(2), b={{1: 3}}[1]
{STORE}
__kernel void add(__global float *in, float b, __local int *t) {{ in[get_global_id(0)] += b + VALUE; }}""")
    assert ns["in_"].tolist() == [1, 11.5, 11.5, 1]
    assert "add" not in ns and ns["plus"].name == "add"


def test_errors_are_at_the_raw_cells_line(shell):
    with pytest.raises(wb.BuildError) as error:
        shell.cell("\n\n%%clkernel\n\n__kernel void k(int n) {\n  n = nope; /* <b> */ }")
    assert (error.value.diagnostics[0].line, error.value.diagnostics[0].column) == (6, 7)
    html = shell.captured.outputs[0].data["text/html"]
    assert 'data-line="6" data-column="7"' in html and "<b>" not in html
    assert "Traceback" not in shell.captured.stdout and "workbench/" not in shell.captured.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--global m", "Cannot evaluate --global m: NameError"),
        ("--global (4,", "SyntaxError"),
        ("-D A=$absent", "no variable absent"),
        ("--plot", "--plot needs a run"),
        ("--global 4 --kernel other", "no kernel named 'other'"),
        ("--global 4 --args b=1", "no parameter named b"),
        ("--as 2x", "Python variable"),
        ("stray", "belongs to no flag"),
        ("--device no-such-device", "no-such-device"),
        ("--global 4 --expect y[9999]=1", "Cannot apply"),
    ],
)
def test_mistakes_show_no_traceback(shell, ns, line, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        shell.cell(f"%%clkernel {line}{SAXPY}")
    assert message in shell.captured.stdout and "Traceback" not in shell.captured.stdout
    assert not ns["y"].any()


def test_missing_variables_are_named(shell):
    with pytest.raises(wb.ArgumentError, match=r"(?s)no variable in_, t\b.*--args in=\.\.\., t=wb.local"):
        shell.cell("%%clkernel --global 1\n__kernel void k(int in, __local int *t) {}")


def test_expect(shell, ns):
    for _ in range(2):
        (card,) = shell.cell(f"%%clkernel --global x.size --expect y=y + a * x{SAXPY}")
        assert "y as expected" in card["text/plain"]
    shell.cell(f"%%clkernel --global 256 -D VALUE=3 --expect y=3\n{STORE}")
    with pytest.raises(wb.Mismatch, match=r"never writes y\[128\]"):
        shell.cell(f"%%clkernel --global 128 -D VALUE=3 --expect y=3\n{STORE}")
    shell.cell(f"%%clkernel --global 128 -D VALUE=3 --expect y[:128]=3\n{STORE}")


def test_editing_a_header_cell_rebuilds_at_next_use(shell, ns):
    shell.cell("%%clkernel --header value.h\n#define VALUE 1")
    shell.cell(f'%%clkernel --global 1\n#include "value.h"\n{STORE}')
    shell.cell("%%clkernel --header value.h\n#define VALUE 2")
    assert ns["y"][0] == 1
    ns["store"].launch.run()
    assert ns["y"][0] == 2


def test_a_file(shell, ns, tmp_path):
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels" / "v.h").write_text("#define VALUE 6")
    (tmp_path / "my kernels" / "k.cl").write_text(f'#include "v.h"\n{STORE}')
    shell.cell("def run(count):\n    %clkernel 'my kernels/k.cl' --global count\nrun(3)")
    assert ns["y"][:4].tolist() == [6, 6, 6, 0]


def test_kernel_output_is_text_in_the_card(shell):
    (card,) = shell.cell('%%clkernel --global 1\n__kernel void k() { printf("<script>\\n"); }')
    assert "&lt;script&gt;" in card["text/html"] and "<script>" in card["text/plain"]
    assert shell.captured.stdout == ""


def test_rerunning_a_cell_lets_go_of_old_arrays(shell, ns):
    gc.disable()
    try:
        shell.cell(f"%%clkernel --global x.size{SAXPY}")
        old = weakref.ref(ns["y"])
        shell.cell(SETUP)
        shell.cell(f"%%clkernel --global x.size{SAXPY}")
        assert old() is None
    finally:
        gc.enable()


def test_results_have_cards(shell, ns):
    shell.cell(f"%%clkernel{SAXPY}")
    for expression in ("saxpy", "saxpy.program", "saxpy(a, x, y, global_size=4)"):
        (shown,) = shell.cell(f"display({expression})")
        assert "wb-card" in shown["text/html"] and "\n" not in shown["text/plain"]


def test_help_lists_every_flag(shell):
    text = shell.object_inspect_text("%clkernel")
    assert all(name in text for name in flags.FLAGS)


def test_terminal_ipython(tmp_path):
    cells = [
        "%load_ext workbench",
        "import numpy as np",
        SETUP,
        f"%%clkernel --global x.size --plot{SAXPY}",
        "print(y[3])",
    ]
    script = f"for cell in {cells!r}: get_ipython().run_cell(cell).raise_error()"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", script]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "saxpy:" in printed and printed.rstrip().endswith("6.0") and "<div" not in printed


@pytest.mark.parametrize("joint", [", ", " --expect "])
def test_every_slice_of_one_array_is_verified(shell, ns, joint):
    def run(*items):
        ns["y"][:] = 0
        shell.cell(f"%%clkernel --global 256 --args a=0.5 --expect {joint.join(items)}{SAXPY}")

    run("y[0]=0", "y[1:]=x[1:] / 2")
    for items in (("y[0]=7", "y[1:]=x[1:] / 2"), ("y[1:]=x[1:] / 2", "y[0]=7")):
        with pytest.raises(wb.Mismatch, match=r"y\[0\] is 0.0"):
            run(*items)
    with pytest.raises(wb.WorkbenchError, match="both the whole of y and a slice"):
        run("y=7", "y[0]=0")
