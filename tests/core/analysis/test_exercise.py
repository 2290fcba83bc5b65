import numpy as np
import pytest

import workbench as wb
from workbench.core.analysis import simulator
from workbench.core.analysis.exercise import Exercise


def vector(rng, n):
    return {"x": rng.random(n, "f4"), "n": n}


TWICE = Exercise(lambda x: 2 * x, vector, hint="Double it.")


@pytest.fixture
def answer(kernel):
    def build(body, parameters="global const float *x, global float *y, int n"):
        return kernel(f"kernel void twice({parameters}) {{ int i = get_global_id(0); {body} }}")

    return build


def test_a_right_kernel_passes_on_awkward_and_random_sizes(answer):
    right = answer("if (i < n) y[i] = 2 * x[i];", "int n, global float *y, global float *x")
    one, again, other = (TWICE.grade(right, seed=seed) for seed in (1, 1, 2))
    assert one == again and one.sizes != other.sizes
    assert one.simulated and {(1,), (63,), (64,), (65,)} < set(one.sizes)


def test_a_failure_gives_the_first_wrong_element_a_picture_and_the_hint(answer):
    with pytest.raises(
        wb.Mismatch, match=r"(?s)n=131 .*seed=7.*y\[70\] is .*never writes.*Double it"
    ) as caught:
        TWICE.grade(answer("if (i < n && i != 70) y[i] = 2 * x[i];"), seed=7)
    assert "Where y differs" in wb.plot(caught.value.differences).description


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if (i < n && n > 1) y[i] = 2 * x[i];", "wrong for n=1 "),
        ("if (i < n) { y[i] = 2 * x[i]; x[i] = -1; }", r"x\[0\] is -1"),
        ("y[i] = 2 * x[i];", "past the end of y"),
        ("if (i < n) y[i] = 2 * x[i] + (x[n] == 0.123f);", "only by luck(.|\n)*out-of-bounds"),
        ("local int t; t = i; if (i < n) y[i] = 2 * x[i] + (t < 0);", "only by luck(.|\n)*race"),
        ("while (((volatile global float *)x)[0] >= 0);", "wrong for n=131"),
    ],
)
def test_mistakes_fail(answer, body, message):
    with pytest.raises(wb.Mismatch, match=message):
        TWICE.grade(answer(body, "global float *x, global float *y, int n"), seed=0, timeout=3)


def test_local_memory_can_be_required(answer):
    exercise = Exercise(lambda x: 2 * x, vector, needs_local_memory=True)
    with pytest.raises(wb.Mismatch, match="asks for local memory"):
        exercise.grade(answer("local float unused[64]; if (i < n) y[i] = 2 * x[i];"))
    parameters = "global const float *x, global float *y, local float *t, int n"
    with pytest.raises(wb.Mismatch, match="asks for local memory"):
        exercise.grade(answer("if (i < n) y[i] = 2 * x[i];", parameters))
    assert exercise.grade(answer("if (i < n) { t[i % 64] = x[i]; y[i] = 2 * t[i % 64]; }", parameters))


def test_a_kernel_that_cannot_be_simulated_does_not_pass(answer, monkeypatch):
    def missing():
        raise simulator.Unsupported("Oclgrind is not installed.")

    monkeypatch.setattr(simulator, "queue", missing)
    with pytest.raises(wb.LaunchError, match="Oclgrind is not installed"):
        TWICE.grade(answer("if (i < n) y[i] = 2 * x[i];"))


def test_own_sizes_and_a_reference_that_works_in_place(answer):
    def reference(x):
        x *= 2
        return x

    exercise = Exercise(reference, vector, sizes=[8, 4], local_size=4)
    assert exercise.grade(answer("x[i] *= 2;", "global float *x")).sizes == ((8,), (4,))
    with pytest.raises(wb.Mismatch):
        exercise.grade(answer("", "global float *x"))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [("global const float *x, global float *y, int m", "m, which gets no value"), ("int n", "one output")],
)
def test_a_kernel_with_other_parameters_is_told_the_right_ones(answer, parameters, message):
    with pytest.raises(wb.ArgumentError, match=f"(?s){message}.*x, n"):
        TWICE.grade(answer("", parameters))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda k: Exercise(np.ones(3), vector),
        lambda k: Exercise(abs, lambda n: {}),
        lambda k: Exercise(abs, vector, sizes=[(1, 2)]),
        lambda k: Exercise(abs, vector, local_size=(8, 8)),
        lambda k: Exercise(abs, vector, lang="cuda"),
        lambda k: Exercise(abs, vector, sizes=100),
        lambda k: Exercise(abs, vector, sizes=[0, 5]),
        lambda k: Exercise(abs, vector).grade(k),
        lambda k: Exercise(lambda x: (x, x), vector).grade(k),
        lambda k: Exercise(lambda z: z, vector).grade(k),
        lambda k: Exercise(lambda x: None, vector).grade(k),
        lambda k: Exercise(lambda x: {"out": x}, vector).grade(k),
        lambda k: Exercise(lambda x: x, lambda rng, n: [n]).grade(k),
        lambda k: Exercise(lambda x: x, vector, lang="sycl").grade(k),
        lambda k: TWICE.grade(k.program),
        lambda k: TWICE.grade(k, seed=-1),
    ],
)
def test_misuse_is_explained(answer, attempt):
    with pytest.raises(wb.ArgumentError):
        attempt(answer(""))
