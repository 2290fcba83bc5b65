import numpy as np
import pytest

import workbench as wb
from workbench.core.analysis.compare import wrong_elements
from workbench.core.analysis.unwritten import only_stored_to

SQUARE = """__kernel void square(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i] * x[i];
}"""
X = np.arange(1, 9, dtype="f4")


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
def test_verify_leaves_the_arrays_alone(saxpy, home):
    y = home(np.ones(8, "f4"))
    launch = saxpy.bind(2, X, y, global_size=8)
    wb.verify(launch, {"y": 1 + 2 * X.astype("f8")})
    wb.verify(wb.sequence(launch, launch), {"y": 1 + 4 * X})
    with pytest.raises(wb.Mismatch, match=r"y\[3\] is 9.0, but should be 0.0. 1 of 8 elements is wrong"):
        wb.verify(launch, {"y": np.where(X == 4, 0, 1 + 2 * X)})
    assert ((y.get() if home is wb.to_device else y) == 1).all()


def test_a_function_of_the_outputs(saxpy):
    launch = saxpy.bind(2, X, np.zeros(8, "f4"), global_size=8)
    wb.verify(launch, lambda y: y.sum() == 72)
    wb.verify(launch, lambda **outputs: np.testing.assert_equal(outputs["y"], 2 * X))
    for wrong in (lambda y: y > 2, lambda y: np.testing.assert_equal(y, X)):
        with pytest.raises(wb.Mismatch):
            wb.verify(launch, wrong)


@pytest.mark.parametrize("expect", [{}, {"x": X}, {"y": X[:4]}, {"y": "text"}, X, lambda z: True])
def test_expectations_that_make_no_sense(saxpy, expect):
    with pytest.raises(wb.ArgumentError):
        wb.verify(saxpy.bind(1, X, np.zeros(8, "f4"), global_size=8), expect)


def test_tolerances(saxpy):
    launch = saxpy.bind(1, X, np.zeros(8, "f4"), global_size=8)
    with pytest.raises(wb.Mismatch):
        wb.verify(launch, {"y": X * 1.001})
    wb.verify(launch, {"y": X * 1.001}, rtol=0.01)
    wb.verify(launch, {"y": X + 0.1}, atol=0.2)


def test_default_tolerances_follow_the_data():
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 200, 2000)).astype("f4")
    in_order = np.cumsum(a[:30, None] * b, axis=2, dtype="f4")[..., -1]
    assert not wrong_elements(in_order, a[:30] @ b.T).any()
    assert wrong_elements(a[:30, 1:] @ b.T[1:], a[:30] @ b.T).mean() > 0.9
    assert wrong_elements(np.zeros(4, "f4"), np.full(4, 1e-20)).all()
    assert wrong_elements(np.array([1e9, 0, 0], "f4"), np.array([1e9, 1, 1])).tolist() == [False, True, True]
    assert wrong_elements(np.array([2**62]), np.array([2**62 + 1])).all()
    assert wrong_elements(np.array([np.nan, np.nan, np.inf]), np.array([np.nan, 1, np.inf])).tolist() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("home", [np.array, wb.to_device])
def test_a_right_answer_left_from_before_cannot_pass(kernel, home):
    launch = kernel(SQUARE).bind(X, home(X * X), 8, global_size=8)
    wb.verify(launch, {"y": X * X})
    for written in (0, 6):
        with pytest.raises(wb.Mismatch, match=rf"never writes y\[{written}\]"):
            wb.verify(launch.replace(n=written), {"y": X * X})
    wb.verify(launch.replace(n=6), {"y": np.ma.masked_where(X > 6, X * X)})


def test_partly_right_contents(kernel):
    launch = kernel(SQUARE).bind(X, np.where(X > 6, X * X, 0), 6, global_size=8)
    wb.verify(launch, {"y": X * X})
    with pytest.raises(wb.Mismatch, match="never writes"):
        wb.verify(launch, {"y": X * X}, every_element=True)
    sparse = np.where(X > 6, 0, X * X)
    wb.verify(launch.replace(y=sparse), {"y": sparse}, every_element=True)


def test_an_in_place_kernel_may_leave_right_data_alone(kernel):
    relu = kernel(
        "__kernel void relu(__global float *y) { int i = get_global_id(0); if (y[i] < 0) y[i] = 0; }"
    )
    for start in (X, X - 4):
        wb.verify(relu.bind(start, global_size=8), {"y": np.maximum(start, 0)}, every_element=True)
    with pytest.raises(wb.Mismatch):
        wb.verify(relu.bind(X - 4, global_size=2), {"y": np.maximum(X - 4, 0)})


@pytest.mark.parametrize("check", [lambda y: 3 * X, lambda y: abs(y - X).max(), lambda y: {"y": X}])
def test_a_function_that_returns_values_is_no_verdict(saxpy, check):
    with pytest.raises(wb.ArgumentError, match="return whether the outputs are right"):
        wb.verify(saxpy.bind(2, X, np.zeros(8, "f4"), global_size=8), check)


def test_masked_values_do_not_widen_the_tolerance(saxpy):
    expected = np.ma.masked_greater(np.where(X == 1, 7, 1e30), 10)
    with pytest.raises(wb.Mismatch, match=r"y\[0\] is 2.0, but should be 7"):
        wb.verify(saxpy.bind(2, X, np.zeros(8, "f4"), global_size=8), {"y": expected})


def test_a_function_is_not_fooled_by_an_earlier_answer():
    square = wb.build(SQUARE.replace("const ", ""))["square"]
    launch = square.bind(X, X * X, 8, global_size=8)
    wb.verify(launch, lambda x, y: y == x * x)
    wb.verify(launch.replace(n=4), lambda y: y[:4] == X[:4] ** 2)
    for n in (0, 4):
        with pytest.raises(wb.Mismatch, match="leaves elements of y unwritten"):
            wb.verify(launch.replace(n=n), lambda y: y == X * X)


def test_equal_views_in_a_sequence_are_scrambled_together():
    square, rows = wb.build(SQUARE)["square"], np.stack([X * X, X])
    first, second = (square.bind(X, rows[0], n, global_size=8) for n in (8, 4))
    wb.verify(wb.sequence(first, second), {"y": X * X})


@pytest.mark.parametrize("expect", [{"y": X * X}, lambda y: np.allclose(y, X * X, 1e-4)])
def test_an_earlier_answer_that_was_rounded_otherwise_cannot_pass_either(kernel, expect):
    launch = kernel(SQUARE).bind(X, np.nextafter(X * X, 0), 8, global_size=8)
    wb.verify(launch, expect)
    with pytest.raises(wb.Mismatch, match="from before"):
        wb.verify(launch.replace(n=1), expect)


def test_a_name_in_a_sequence_is_the_last_launchs_and_earlier_arrays_are_numbered(kernel):
    square, a, b = kernel(SQUARE), X.copy(), np.zeros(8, "f4")
    there, back = square.bind(a, b, 8, global_size=8), square.bind(b, a, 8, global_size=8)
    wb.verify(wb.sequence(there, back), {"y": X**4, "y_1": X**2})
    with pytest.raises(wb.Mismatch, match=r"y_1\[1\] is 4.0"):
        wb.verify(wb.sequence(there, back), {"y_1": X})
    with pytest.raises(wb.Mismatch, match=r"never writes y_1\[4\]"):
        wb.verify(wb.sequence(there.replace(y=X * X, n=4), there), {"y_1": X**2})


def test_an_output_that_was_not_cleared_is_named_as_the_cause(saxpy):
    launch = saxpy.bind(2, X, 2 * X, global_size=8)
    with pytest.raises(wb.Mismatch, match="Set y to zero before each run"):
        wb.verify(launch, {"y": 2 * X})
    with pytest.raises(wb.Mismatch) as raised:
        wb.verify(launch, {"y": 3 * X})
    assert "zero" not in str(raised.value)


@pytest.mark.parametrize("body", ["p[i] = p[p[i] * (1L << 20) >> 20];", "while (p[i] > 8 || p[i] < 0) {}"])
def test_a_kernel_that_scrambled_contents_lead_astray_costs_no_device_array(kernel, body):
    jump = kernel(f"__kernel void jump(volatile __global int *p) {{ int i = get_global_id(0); {body} }}")
    roots = wb.to_device(np.arange(8, dtype="i4"))
    wb.verify(jump.bind(roots, global_size=8), {"p": np.arange(8)})
    assert roots.get().tolist() == list(range(8))


@pytest.mark.parametrize(
    ("body", "plain"),
    [
        ("y[at[i] + 1] = xy[i];", True),
        ("y[i] += 1;", False),
        ("y[y[i]] = 1;", False),
        ("if (y[i] == 1) return;", False),
        ("f(*y);", False),
        ("float *p = y;", False),
    ],
)
def test_only_plain_stores_count_as_safe_to_scramble(body, plain):
    assert only_stored_to(f"void k(float *restrict y, float *xy) {{ {body} }}", "y") == plain
