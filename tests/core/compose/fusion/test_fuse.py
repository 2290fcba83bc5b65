"""Calling, binding and reading fused functions."""

import collections
import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import workbench as wb
from workbench.core.runtime import activity

BOX = np.ones((3, 3)) / 9


@pytest.fixture
def image():
    return np.random.default_rng(0).random((40, 50), "f4")


@pytest.fixture
def runs():
    seen = []
    activity.observers.append(seen.append)
    yield seen
    activity.observers.remove(seen.append)


@wb.fuse
def sharpen(image, amount=1.5):
    blurred = wb.correlate(image, BOX)
    return (1 + amount) * image - amount * blurred


def sharpened(image, amount=1.5):
    return pytest.approx(
        (1 + amount) * image - amount * ndimage.correlate(image, BOX, mode="nearest"), abs=1e-5
    )


def test_one_kernel_serves_all_scalars_and_sizes(image, runs):
    assert sharpen(image) == sharpened(image)
    assert sharpen(image, amount=0.25) == sharpened(image, 0.25)
    assert sharpen(image[3:, ::2].T, 3) == sharpened(image[3:, ::2].T, 3)
    assert [len(run.parts) for run in runs] == [1, 1, 1]
    assert [run.build for run in runs[1:]] == [0, 0]


def test_gains_for_each_channel_need_no_build(runs):
    tint, rgb = wb.fuse(lambda rgb, gains: rgb * gains), np.ones((5, 6, 3), "f4")
    for gains in np.float32([[1, 2, 3], [4, 5, 6]]):
        assert (tint(rgb, gains) == gains).all()
    assert runs[1].build == 0


def test_variables_outside_are_read_at_every_call(image):
    weights, gain, mask = np.ones((1, 3)), 2.0, image > 0.5
    scaled = wb.fuse(lambda a: wb.correlate(a, weights) * gain * mask)
    scaled(image)
    weights[0, 0], gain, mask = 0, 5.0, np.arange(50) % 2 == 0
    assert scaled(image) == pytest.approx(ndimage.correlate(image, weights, mode="nearest") * 5 * mask)


def test_scalars_may_steer_python(image):
    @wb.fuse
    def repeated(a, times, sigma, mode="add"):
        for _ in range(times):
            a = a + math.sqrt(sigma) if mode == "add" and sigma > 0 else a * 2
        return a

    assert repeated(image, 3, 4.0) == pytest.approx(image + 6)
    assert repeated(image, 2, 4.0, "double") == pytest.approx(image * 4)


def test_shared_subexpressions_are_computed_once(image):
    def twice(a):
        return wb.correlate(np.exp(a), BOX) + np.exp(a) + np.sin(a) * np.sin(a)

    source = wb.fuse(twice).source(image)
    assert (source.count("exp("), source.count("sin("), source.count("__kernel")) == (1, 1, 1)


def test_the_options_for_comparison(image):
    assert isinstance(sharpen.bind(image), wb.Launch)
    assert len(sharpen.bind(image, fused=False).launches) == 4
    assert "__local" in sharpen.source(image) and "__local" not in sharpen.source(image, tiles=False)
    assert wb.fuse(fused=False)(lambda a: a * a + 1).source(image).count("__kernel") == 2


def test_a_bound_launch_is_an_ordinary_one(image):
    out = np.zeros_like(image)
    launch = sharpen.bind(image, out=out)
    assert wb.bench(launch).median > 0 and not out.any()
    launch.run()
    assert out == sharpened(image)


@pytest.mark.parametrize("lang", ["opencl", "sycl"])
def test_the_source_runs_when_pasted_into_a_cell(shell, image, lang):
    wb.use("intel/cpu0" if lang == "sycl" else wb.queue())
    source = sharpen.source(image, 0.3, lang=lang)
    assert "const float blurred =" in source
    shell.user_ns.update(image=image, out=np.zeros_like(image))
    shell.cell(source.removeprefix("// "))
    assert shell.user_ns["out"] == sharpened(image, 0.3)


@pytest.mark.parametrize("lang", ["opencl", "sycl"])
def test_names_that_c_has_taken(image, lang):
    def step(kernel, x, NAN, größe, out, width, _1):
        half, sqrt, i = kernel + x, NAN * größe, wb.shift(out, 1, 0)
        return np.sqrt(half * half) + sqrt * i + width + _1

    expected = 2 * image + 2 * image * np.vstack([image[:1], image[:-1]]) + 7
    target = np.zeros_like(image)
    wb.use("intel/cpu0" if lang == "sycl" else wb.queue())
    wb.fuse(step)(image, image, image, 2, out=image, width=3, _1=4, lang=lang, out_=target)
    assert target == pytest.approx(expected)


def test_device_arrays_stay_on_their_device(image):
    result = sharpen(wb.to_device(image))
    assert isinstance(result, wb.DeviceArray) and result.get() == sharpened(image)
    assert sharpen(result, 0.0, out=np.zeros_like(image)) == sharpened(image)


@pytest.mark.parametrize("place", [np.copy, wb.to_shared, wb.to_device])
def test_out_may_be_the_input(image, place):
    array = place(image)
    assert sharpen(array, out=array) is array
    assert (array.get() if place is wb.to_device else array) == sharpened(image)
    with pytest.raises(wb.ArgumentError, match="out is also an input"):
        sharpen.bind(array, out=array)


def test_swapping_in_place(image):
    a, b = wb.to_shared(image), wb.to_shared(image + 1)
    wb.fuse(lambda a, b: (b, a))(a, b, out=(a, b))
    assert (a == image + 1).all() and (b == image).all()


def test_results_come_in_the_functions_own_container(image):
    pair = collections.namedtuple("pair", "low high")
    assert wb.fuse(lambda a: pair(a - 1, a + 1))(image).high == pytest.approx(image + 1)


def test_fused_functions_nest_and_neighbourhoods_work_alone(image, runs):
    assert wb.fuse(lambda a: sharpen(a) * 2)(image) / 2 == sharpened(image)
    assert len(runs) == 1
    assert sharpen.__wrapped__(image) == sharpened(image)
    assert wb.shift([[1, 2, 3]], (0, 1)).tolist() == [[1, 1, 2]]


def test_empty_and_byte_swapped_arrays(image):
    assert sharpen(image[:0]).shape == (0, 50)
    assert sharpen(image.astype(">f4")) == sharpened(image)


def in_place(a):
    a += 1
    return a


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: np.fft.fft(a), "np.fft.fft cannot be traced"),
        (lambda a: a - a.mean(), "np.mean with axis=None"),
        (lambda a: a.T, r"\.T cannot be traced"),
        (lambda a: a[1:] - a[:-1], "indexing.*\n.*wb.shift"),
        (lambda a: a[a > 0], "indexing"),
        (lambda a: a if a > 0 else -a, "`if`.*np.where"),
        (lambda a: math.sqrt(a), "`math`"),
        (lambda a: ndimage.sobel(a), "other libraries"),
        (lambda a: np.nextafter(a, 1), "nextafter"),
        (lambda a: np.add.accumulate(a), "np.add.accumulate"),
        (lambda a: np.where(a), "np.where cannot be traced with these arguments"),
        (lambda a: a * 1j, "complex128"),
        (lambda a: a & 1, "bitwise_and"),
        (lambda a: a.astype("u1") + 300, "300 does not fit uint8"),
        (lambda a: a + wb.downsample(a), r"\(40, 50\) and \(20, 25\)"),
        (lambda a: np.stack([a] * 5, -1), "1 to 4 channels"),
        (lambda a: np.stack([a, a]), "axis=0"),
        (lambda a: wb.correlate(a, a + 1), "must be constants"),
        (lambda a: wb.correlate(a, [1, 2, 1]), r"weights\[None, :\]"),
        (lambda a: wb.correlate(a, "abc"), "real numbers"),
        (lambda a: wb.shift(a, 0.5, 0), "whole number"),
        (lambda a: wb.downsample(a, 0), "must be 1 to"),
        (lambda a: None, "returns None"),
        (in_place, r"changes an argument in place.*\n.*\| a \+= 1"),
    ],
)
def test_what_cannot_be_traced_is_named(image, function, message):
    with pytest.raises(wb.ArgumentError, match=message):
        wb.fuse(function)(image)


def test_bad_arguments(image):
    for arguments, options, message in [
        ((), {}, "missing a required argument"),
        ((1.0,), {}, "none of its arguments is an array"),
        ((np.zeros((4, 4, 5)),), {}, r"image has shape \(4, 4, 5\)"),
        ((np.ma.array(image),), {}, "masked"),
        ((np.broadcast_to(1.0, (1 << 16, 1 << 16)),), {}, "the limit is"),
        ((image,), {"out": np.zeros((40, 50))}, r"float64, but the result is \(40, 50\) float32"),
        ((image,), {"out": np.broadcast_to(image, image.shape)}, "read-only"),
        ((image,), {"lang": "cuda"}, "'opencl' or 'sycl'"),
    ]:
        with pytest.raises(wb.ArgumentError, match=message):
            sharpen(*arguments, **options)


def test_the_examples_in_the_manual():
    """Each runs as one kernel and as NumPy code, with the same result."""
    page = Path(__file__).parents[4] / "docs" / "fuse.md"
    examples = page.read_text().split("## Examples")[1].split("\n## ")[0]
    space = {"np": np, "wb": wb}
    exec("\n".join(re.findall(r"```python\n(.*?)```", examples, re.DOTALL)), space)
    rgb = np.random.default_rng(0).random((30, 41, 3), "f4")
    functions = {name: value for name, value in space.items() if hasattr(value, "bind")}
    assert len(functions) == 8
    for name, function in functions.items():
        image = rgb if name in ("greyscale", "hsv") else rgb[..., 0]
        got, want = function(image), function.__wrapped__(image)
        for a, b in zip(*((got, want) if name == "pyramid" else ([got], [want])), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4, err_msg=name, strict=True)
        assert len(function.bind(image).launches) == (3 if name == "pyramid" else 1)


def test_a_colour_is_assigned_through_a_mask():
    def paint(rgb):
        painted = rgb.copy()
        painted[rgb[..., 0] > 128] = [255, 0, 7]
        return painted

    photo = np.random.default_rng(0).integers(256, size=(9, 11, 3), dtype="u1")
    np.testing.assert_array_equal(wb.fuse(paint)(photo), paint(photo))


@pytest.mark.parametrize("function", [lambda a: a[..., 0], lambda a: a.mean(-1)])
def test_an_image_with_no_channels_is_told_so(function):
    with pytest.raises(wb.ArgumentError, match=r"shape \(9, 11\) has none"):
        wb.fuse(function)(np.ones((9, 11), "f4"))


def test_the_source_lists_the_arrays_that_its_lines_are_for():
    source = wb.fuse(lambda a: (a > 3, wb.downsample(a)))
    head = source.source(np.ones((9, 11), "u1")).partition("\n\n")[0]
    assert "There are 2 kernels" in head and "out0 (9, 11) bool" in head and "out1 (5, 6) uint8" in head
