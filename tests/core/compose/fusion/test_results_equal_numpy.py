"""A fused function gives what the same function gives on NumPy and SciPy."""

import dataclasses
import functools
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import workbench as wb
from workbench.core.compose.fusion.operations import TEMPLATES
from workbench.core.devices.model import MemorySpace
from workbench.core.runtime import queues

SCIPY = SimpleNamespace(
    correlate=lambda a, w: ndimage.correlate(
        a, np.asarray(w)[(..., *[None] * (a.ndim - np.ndim(w)))], mode="nearest"
    ),
    shift=lambda a, *by: ndimage.shift(a, (*by, 0)[: a.ndim], order=0, mode="nearest"),
    downsample=lambda a, step=2: a[::step, ::step],
)
SOBEL = np.outer([1, 2, 1], [-1, 0, 1])
BINOMIAL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


def picture(shape, dtype="f4", seed=0):
    values = np.random.default_rng(seed).random(shape)
    return (values if np.dtype(dtype).kind == "f" else values * 256).astype(dtype)


def agree(function, *arguments, tolerance=2e-5, **options):
    """`function` takes the module with the neighbourhood operations first."""
    if options.get("lang") == "sycl":
        wb.use("intel/cpu0")
    with np.errstate(all="ignore"):
        expected = function(SCIPY, *arguments)
    actual = wb.fuse(functools.partial(function, wb))(*arguments, **options)
    if not isinstance(expected, dict):
        pairs = (expected, actual) if isinstance(expected, list | tuple) else ([expected], [actual])
        expected, actual = (dict(enumerate(arrays)) for arrays in pairs)
    assert actual.keys() == expected.keys()
    for name, want in expected.items():
        got = actual[name]
        assert (got.shape, got.dtype) == (want.shape, want.dtype), name
        if want.dtype.kind == "f" and tolerance:
            relative = 2e-3 if want.dtype == "f2" else tolerance if want.dtype == "f4" else tolerance**2
            scale = np.abs(want[np.isfinite(want)]).max(initial=0) if want.ndim > 1 else 1e-30
            np.testing.assert_allclose(got, want, rtol=relative, atol=relative * scale, err_msg=str(name))
        else:
            np.testing.assert_array_equal(got, want, err_msg=str(name))


def awkward_pairs(dtype):
    if dtype.kind == "f":
        values = [0, -0.0, 1, -1, 0.5, -2.5, 3, 7.25, 1e-3, 1e4, np.inf, -np.inf, np.nan]
    elif dtype.kind == "b":
        values = [False, True]
    else:
        limits = np.iinfo(dtype)
        values = [v for v in (0, 1, -1, 2, -7, 9, 33, 100, limits.min, limits.max) if v >= limits.min]
    return np.array(list(itertools.product(values, values)), dtype).T.copy()


@pytest.mark.parametrize(
    ("code", "lang"),
    [
        *((code, "opencl") for code in ["?", "u1", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]),
        *((c, "sycl") for c in ("i1", "f2", "f4")),
    ],
)
def test_every_operation_on_awkward_values(code, lang):
    dtype = np.dtype(code)
    names = sorted({name for name, kind in TEMPLATES if kind == dtype.kind} - {"where", "power"})

    def everything(_, a, b):
        results = {name: getattr(np, name)(*(a, b)[: getattr(np, name).nin]) for name in names}
        exponent = b & 7 if dtype.kind == "i" else b
        return results | {
            "power": np.power(a, exponent),
            "square": a**2,
            "where": np.where(a, b, a),
            "/": a / b,
        }

    agree(everything, *awkward_pairs(dtype), lang=lang)


def test_mixed_types_follow_numpys_promotion():
    def mixed(_, small, signed, large, real, number, whole):
        return [
            small + signed, small * 2, small * 0.5, small * number, real * number, real * np.float64(2),
            small + whole, small > 300, small >= -whole, large > signed, large > -1, large > -whole,
            signed == large, np.sqrt(small), np.hypot(small, real), (small > 9) * 1.5, (small > 9) + whole,
            np.where(real > 0.5, small, 0), np.where(small, 1.0, real), np.where(small > 5, number, 0),
            np.clip(small, -5, 300), np.clip(signed, -whole, whole), small.clip(max=20.5), np.round(real, 2),
            (real * 1000).astype(np.uint8), signed.astype(np.uint32), real.astype(bool), 2**real, real**0.5,
            np.logical_and(real, small), np.full_like(real, number), real * (1 - number) / np.exp(number),
        ]  # fmt: skip

    small = picture(500, "u1")
    agree(mixed, small, small[::-1].view("i1"), small.astype("u8") ** 8, picture(500), 0.3, 7)


def test_a_float_that_becomes_an_integer_is_rounded_step_by_step():
    def grey(_, rgb):
        r, g, b = (rgb[..., channel] for channel in range(3))
        single = rgb.astype(np.float32) / 255
        return (0.299 * r + 0.587 * g + 0.114 * b).astype(np.uint8), (single * 255).astype(np.uint8)

    agree(grey, np.repeat(np.arange(256, dtype="u1"), 3).reshape(16, 16, 3))


def test_channels():
    matrix, gains = picture((3, 3)), picture(3)

    def shuffle(ops, rgb, alpha):
        mixed = rgb * gains
        red = mixed[..., 0]
        red += 1
        mixed[..., 2] = alpha
        mixed[mixed > 1.5] = 0
        mixed[alpha > 0.9] = 7
        return [
            mixed, rgb[:, :, ::-1], rgb[..., [2, 0]], np.dstack([rgb, alpha]), rgb * alpha[..., None], rgb @ gains,
            rgb @ matrix, np.stack([alpha, alpha > 0.5], axis=-1), np.concatenate([rgb[..., :1], rgb], -1),
            rgb.max(axis=2), rgb.mean(-1, keepdims=True), (rgb > 0.5).sum(-1), np.any(rgb > 0.9, axis=-1),
            ops.correlate(rgb, SOBEL), ops.shift(rgb, 1, -2), rgb, np.zeros_like(alpha), np.add(rgb, [1, 2, 3]),
        ]  # fmt: skip

    agree(shuffle, picture((19, 23, 3)), picture((19, 23), seed=1))


def test_small_arguments_as_weights_gains_rows_and_columns():
    def graded(ops, rgb, grey, weights, gains, row, column):
        return ops.correlate(rgb, weights) * gains, rgb @ gains, rgb @ weights, row * grey + column

    shapes = [(9, 11, 3), (9, 11), (3, 3), 3, 11, (9, 1)]
    agree(graded, *map(picture, shapes))


def test_points_with_channels_and_narrow_images():
    agree(lambda _, points: np.hypot(points[:, 0], points[:, 2]), picture((50, 3)))
    agree(lambda ops, image: ops.correlate(image, SOBEL), picture((50, 3)))


@pytest.mark.parametrize("length", [1, 7, 5000])
def test_one_dimension(length):
    def smooth(ops, signal):
        return ops.correlate(ops.shift(ops.correlate(signal, np.hanning(41)), 3), [1, -2, 4, 1])

    agree(smooth, picture(length, "f8"), tolerance=1e-4)
    np.testing.assert_array_equal(wb.downsample(np.arange(length), 2), np.arange(length)[::2])


def harris(ops, image, k=0.04):
    smooth = ops.correlate(image, BINOMIAL)
    ix, iy = ops.correlate(smooth, SOBEL), ops.correlate(smooth, SOBEL.T)
    xx, yy, xy = (ops.correlate(p, np.ones((3, 3))) for p in (ix * ix, iy * iy, ix * iy))
    return xx * yy - xy * xy - k * (xx + yy) ** 2, np.hypot(ix, iy) + smooth


@pytest.mark.parametrize("options", [{}, {"tiles": False}, {"fused": False}, {"lang": "sycl"}], ids=str)
def test_chained_stencils_at_borders_and_odd_sizes(options):
    for shape in [(2, 1), (3, 2), (16, 504), (17, 505), (70, 1100)]:
        agree(harris, picture(shape), tolerance=1e-4, **options)


@pytest.mark.parametrize("code", ["u1", "i2", "i4"])
def test_integer_correlation_is_scipys_to_the_last_bit(code):
    image = picture((40, 50), code)
    image[10:30] = 255
    weights = [SOBEL, BINOMIAL, np.full((3, 3), 1 / 9), np.full((9, 9), 1 / 81), -BINOMIAL]
    agree(lambda ops, a: [ops.correlate(a, w) for w in weights], image)


def test_large_even_and_empty_filters_and_far_shifts():
    bell = np.exp(-(np.linspace(-3, 3, 31) ** 2))
    weights = [np.outer(bell, bell), picture((11, 12)), picture((2, 4)), np.zeros((3, 3)), np.ones((140, 1))]
    image = picture((45, 60))
    agree(lambda ops, a: [ops.correlate(a + 1, w) for w in weights], image)
    agree(lambda ops, a: [ops.shift(ops.shift(a * 2, 30, -500), -40, 9), ops.shift(a, 10**12, 0)], image)


def test_a_zero_weight_ignores_what_is_not_a_number():
    image = picture((20, 20))
    image[9, 9] = np.nan
    agree(lambda ops, a: [ops.correlate(a, SOBEL), ops.correlate(a, 1 - np.eye(9))], image)


@pytest.mark.parametrize("shape", [(1, 1), (67, 1030), (33, 18, 3)])
def test_pyramid(shape):
    def pyramid(ops, image):
        levels = [image]
        for _ in range(3):
            levels.append(ops.downsample(ops.correlate(levels[-1], BINOMIAL)))
        return [
            *levels[1:],
            ops.correlate(levels[1], SOBEL) + ops.downsample(image),
            ops.downsample(image * 2, 3),
        ]

    agree(pyramid, picture(shape))


@pytest.mark.parametrize("local_memory", [100, 8 << 10])
def test_tiles_stay_within_the_devices_local_memory(local_memory):
    queue = wb.queue()
    queue.device = dataclasses.replace(queue.device, memory_spaces=(MemorySpace("local", local_memory),))
    launch = wb.fuse(functools.partial(harris, wb)).bind(picture((40, 90)), device=queue)
    assert all(step.signature.info.local_memory <= local_memory for step in launch.launches)
    agree(harris, picture((40, 90)), tolerance=1e-4, device=queue)


def test_the_tiles_of_a_gpu_have_no_race_and_stay_in_bounds():
    def both(image):
        smooth = wb.correlate(image, BINOMIAL)
        return wb.downsample(wb.correlate(smooth, SOBEL)) + wb.shift(wb.downsample(smooth), 1, 0)

    as_gpu = queues.Queue(queues.resolve(None).worker)
    as_gpu.device = dataclasses.replace(
        as_gpu.device, kind="gpu", memory_spaces=(MemorySpace("local", 32 << 10),)
    )
    report = wb.check(wb.fuse(both).bind(picture((21, 131)), device=as_gpu))
    assert report.complete and not report.findings


_small = st.integers(-3, 3)
_weights = st.tuples(st.integers(1, 4), st.integers(1, 4), st.integers(0, 99)).map(
    lambda drawn: np.random.default_rng(drawn[2]).integers(-2, 3, drawn[:2]) / 4
)
_steps = st.one_of(
    st.tuples(st.just("correlate"), _weights),
    st.tuples(st.just("shift"), st.tuples(_small, _small)),
    st.tuples(st.just("downsample"), st.integers(2, 3)),
    st.tuples(st.sampled_from(["add", "subtract", "maximum", "minimum"]), st.integers(0, 9)),
    st.tuples(st.just("where"), st.integers(0, 9)),
)


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(0, 2), _steps), min_size=3, max_size=9),
    st.sampled_from([(1, 9), (5, 2), (35, 37), (18, 1013), (20, 11, 2)]),
    st.sampled_from(["f8", "f8", "u1", "i2"]),
)
def test_generated_expressions(steps, shape, code):
    def expression(ops, image):
        values = [image]
        for back, (op, detail) in steps:
            a = values[-1 - back % len(values)]
            alike = [value for value in values if value.shape == a.shape]
            if op in ("correlate", "downsample"):
                values.append(getattr(ops, op)(a, detail))
            elif op == "shift":
                values.append(ops.shift(a, *detail))
            elif op == "where":
                values.append(np.where(a > 20, a, alike[detail % len(alike)]))
            else:
                values.append(getattr(np, op)(a, alike[detail % len(alike)]))
        return values[-2:]

    # Whole numbers and quarters are exact in float64, so nothing is left to rounding.
    agree(expression, picture(shape, "u1").astype(code), tolerance=0)
