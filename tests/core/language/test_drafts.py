import queue
import threading
import time

import psutil
import pytest

import workbench as wb
from workbench.core.kernels.program import Program
from workbench.core.language.drafts import Drafts
from workbench.core.runtime import queues
from workbench.core.runtime.sycl.install import install

GOOD = "__kernel void f(__global int *x) { x[0] = 1; }"
BAD = "__kernel void f(__global int *x) {\n    x[0] = missing;\n}"
# The preprocessor expands this for hours.
ENDLESS = (
    "#define A0 1+\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "#if A40 1\n#endif\n"
)


@pytest.fixture(scope="module")
def drafts():
    drafts = Drafts()
    yield drafts
    drafts.worker.close()


def diagnose(drafts, source, **options):
    answers = queue.Queue()
    drafts.submit("cell", lambda: Program(source, **options), answers.put)
    return answers.get(timeout=60)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_errors_come_from_a_worker_of_their_own(drafts):
    [error] = diagnose(drafts, BAD)
    assert (error.line, error.column) == (2, 12) and "missing" in error.message
    assert diagnose(drafts, GOOD) == ()
    assert drafts.worker.pid not in {None, *(worker.pid for worker in queues.workers().values())}


@pytest.mark.parametrize(
    ("ending", "messages"),
    [
        ("", []),
        ("\n// \\", []),
        ("\nvoid g(void) {", ["expected '}'"]),
        ("\n#if 0", ["unterminated conditional"]),
    ],
)
def test_the_end_of_a_draft_is_reported_as_it_is(drafts, ending, messages):
    errors = [each.message for each in diagnose(drafts, GOOD + ending + "\n") if each.severity == "error"]
    assert len(errors) == len(messages) and all(map(str.startswith, errors, messages))


def test_a_program_that_cannot_be_made_is_a_diagnostic(drafts):
    [error] = diagnose(drafts, GOOD, device="no such device")
    assert error.line is None and "No device matches" in error.message


def test_an_unforeseen_failure_is_reported_and_ends_nothing(drafts):
    class Unprintable:
        def __str__(self):
            raise ValueError("no text")

    [warning] = diagnose(drafts, GOOD, defines={"N": Unprintable()})
    assert warning.message == "Not checked: ValueError: no text"
    assert diagnose(drafts, GOOD) == ()


@pytest.mark.needs("sycl-compiler")
def test_host_code_is_compiled_but_not_loaded(drafts, tmp_path):
    install()
    source = f"""#include <sycl/sycl.hpp>
        #include <fstream>
        std::ofstream at_load("{tmp_path}/loaded");
        void f(sycl::queue &q, float *x) {{ x[0] == 1; }}"""
    assert [(each.severity, each.line) for each in diagnose(drafts, source, device="intel")] == [
        ("warning", 4)
    ]
    assert not (tmp_path / "loaded").exists()


def test_only_the_newest_draft_of_each_name_is_built(drafts):
    answers, started, go = queue.Queue(), threading.Event(), threading.Event()

    def held_up():
        started.set()
        go.wait()
        return Program(GOOD)

    drafts.submit("a", held_up, lambda _: answers.put("first"))
    started.wait()
    for name, label in [("a", "old"), ("b", "other"), ("a", "new")]:
        drafts.submit(name, lambda: Program(GOOD), lambda _, label=label: answers.put(label))
    go.set()
    assert [answers.get(timeout=60) for _ in range(3)] == ["first", "new", "other"]


def test_an_endless_build_holds_up_nothing_and_is_cancelled(drafts):
    diagnose(drafts, GOOD)
    compiler, answers = psutil.Process(drafts.worker.pid), []
    used = compiler.cpu_times().user
    drafts.submit("cell", lambda: Program(ENDLESS), answers.append)
    wait_for(lambda: compiler.cpu_times().user > used + 0.1)
    assert list(wb.build(GOOD).kernels) == ["f"]
    drafts.cancel()
    wait_for(lambda: drafts.worker is None and not compiler.is_running())
    assert len(diagnose(drafts, BAD)) == 1 and answers == []


def test_an_idle_worker_is_released_and_replaced():
    drafts = Drafts(idle_seconds=0.05)
    for _ in range(2):
        assert len(diagnose(drafts, BAD)) == 1
        wait_for(lambda: drafts.worker is None)
