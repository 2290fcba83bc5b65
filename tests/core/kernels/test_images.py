import numpy as np
import pytest

import workbench as wb

SWAP = """__kernel void swap(__read_only image2d_t src, __write_only image2d_t dst, sampler_t s) {
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, p, read_imagef(src, s, p + (int2)(1, 0)).zyxw);
}"""


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize("home", [np.array, wb.to_device])
def test_reading_and_writing_2d_images(both_paths, kernel, dtype, home):
    src = np.random.default_rng(0).integers(256, size=(3, 5, 4)).astype(dtype)
    dst = home(np.zeros_like(src))
    kernel(SWAP)(home(src), dst, wb.sampler(), global_size=(5, 3))
    assert np.array_equal(
        dst.get() if home is wb.to_device else dst, src[:, [1, 2, 3, 4, 4]][..., [2, 1, 0, 3]]
    )


def test_a_3d_image_with_linear_filtering(kernel):
    middle = kernel("""__kernel void middle(image3d_t volume, sampler_t s, __global float *out) {
        *out = read_imagef(volume, s, (float4)(2.5f, 1.5f, 1.0f, 0)).x;
    }""")
    volume, out = np.arange(24, dtype="f4").reshape(2, 3, 4), np.zeros(1, "f4")
    middle(volume, wb.sampler(filter="linear"), out, global_size=1)
    assert out[0] == pytest.approx(volume[:, 1, 2].mean())


def test_integer_pixels_follow_the_function_that_reads_them(kernel):
    source = """uint raw(read_only image2d_t im) { return read_imageui(im, (int2)(0, 0)).x; }
    __kernel void both(read_only image2d_t a, read_only image2d_t b, __global float *out) {
        out[0] = read_imagef(a, (int2)(0, 0)).x; out[1] = raw(b);
    }"""
    pixels, out = np.full((1, 1, 4), 51, "u1"), np.zeros(2, "f4")
    with pytest.raises(wb.ArgumentError, match=r"wb\.image\(b, normalized=True\)"):
        kernel(source)(pixels, pixels, out, global_size=1)
    kernel(source)(pixels, wb.image(pixels, normalized=False), out, global_size=1)
    assert out == pytest.approx([0.2, 51])


@pytest.mark.parametrize(
    ("src", "message"),
    [
        (np.zeros((2, 2, 3), "f4"), "fourth channel"),
        (np.zeros((2, 2), "i4"), "read_imagef"),
        (np.zeros(4, "f4"), "height"),
    ],
)
def test_arrays_that_are_no_such_image(kernel, src, message):
    with pytest.raises(wb.ArgumentError, match=message):
        kernel(SWAP)(src, np.zeros((2, 2, 4), "f4"), wb.sampler(), global_size=(2, 2))


def test_bad_samplers():
    for options in ({"filter": "cubic"}, {"addressing": "repeat"}):
        with pytest.raises(wb.ArgumentError):
            wb.sampler(**options)
