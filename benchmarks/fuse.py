"""Fused image filters on a 3840×2160 float32 image: against OpenCV and SciPy on a CPU, and against the
device's peak bandwidth on a GPU."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import workbench as wb
from workbench.core.devices.model import Device

from .harness import Row, in_turns, race, timed

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
SMOOTH, SLOPE, BOX = np.array([1, 2, 1]), np.array([-1, 0, 1]), np.ones(3)
AMOUNT, K = 1.5, 0.04
FIRST_CALL_SECONDS = 0.5

# Filters an image with a column and a row.
Separable = Callable[[Any, Any, Any], Any]


def sobel(correlate: Separable, image: Any) -> Any:
    smooth = correlate(image, BINOMIAL, BINOMIAL)
    return np.hypot(correlate(smooth, SMOOTH, SLOPE), correlate(smooth, SLOPE, SMOOTH))


def unsharp(correlate: Separable, image: Any) -> Any:
    return image + AMOUNT * (image - correlate(image, BINOMIAL, BINOMIAL))


def harris(correlate: Separable, image: Any) -> Any:
    # OpenCV scales the slopes so.
    ix, iy = correlate(image, SMOOTH / 12, SLOPE), correlate(image, SLOPE, SMOOTH / 12)
    xx, yy, xy = (correlate(product, BOX, BOX) for product in (ix * ix, iy * iy, ix * iy))
    return xx * yy - xy * xy - K * (xx + yy) ** 2


FILTERS = {"Sobel": sobel, "unsharp mask": unsharp, "Harris": harris}


def _ours(image: Any, column: Any, row: Any) -> Any:
    return wb.correlate(image, np.outer(column, row))


def _scipy(image: Any, column: Any, row: Any) -> Any:
    from scipy import ndimage

    return ndimage.correlate(image, np.outer(column, row), mode="nearest")


def _scipy_by_axis(image: Any, column: Any, row: Any) -> Any:
    from scipy import ndimage

    return ndimage.correlate1d(ndimage.correlate1d(image, row, 1, mode="nearest"), column, 0, mode="nearest")


def _opencv(name: str, image: Any) -> Any:
    import cv2

    edge = cv2.BORDER_REPLICATE
    if name == "Harris":
        return cv2.cornerHarris(image, 3, 3, K, borderType=edge)
    smooth = cv2.GaussianBlur(image, (5, 5), 0, borderType=edge)
    if name == "unsharp mask":
        return cv2.addWeighted(image, 1 + AMOUNT, smooth, -AMOUNT, 0)
    return cv2.magnitude(
        cv2.Sobel(smooth, -1, 1, 0, borderType=edge), cv2.Sobel(smooth, -1, 0, 1, borderType=edge)
    )


def _on_cpu(name: str, image: Any) -> Iterator[Row]:
    ours, opencv = partial(wb.fuse(partial(FILTERS[name], _ours)), image), partial(_opencv, name, image)
    ways = [partial(FILTERS[name], way, image) for way in (_scipy, _scipy_by_axis)]
    scipy = min(ways, key=timed)
    for peer in (opencv, scipy):
        np.testing.assert_allclose(ours(), peer(), atol=1e-5)
    work = f"{name}, NumPy in and out"
    mine, theirs = race(ours, opencv, batch=5)
    yield Row(work, mine, "OpenCV", theirs, 2)
    yield Row(work, mine, "scipy.ndimage", race(scipy, rounds=3, warm_up=0)[0], 8)


def _resident(name: str, image: Any, device: Device) -> Iterator[Row]:
    fused, resident = wb.fuse(partial(FILTERS[name], _ours)), wb.to_device(image)
    launches = [fused.bind(resident, fused=choice) for choice in (True, False)]
    mine, unfused = (wb.bench(launch).median for launch in launches)
    yield Row(f"{name}, resident", mine, "one kernel per operation", unfused)
    if device.kind == "gpu":
        least = 2 * image.nbytes / wb.peaks().bandwidth
        target = 0.7 if name == "Sobel" else None
        yield Row(f"{name}, resident", mine, "one read and one write at peak bandwidth", least, target)


def _first_call(name: str, image: Any) -> Row:
    # A new constant each time, so that no cache has the kernel.
    factors = itertools.count(np.random.default_rng().random())

    def first() -> float:
        factor = next(factors)
        return timed(lambda: wb.fuse(lambda a: FILTERS[name](_ours, a) * factor)(image))

    return Row(
        f"{name}, first call", in_turns(first, rounds=3, warm_up=0)[0], "the aim", FIRST_CALL_SECONDS, 1
    )


def rows(device: Device) -> Iterator[Row]:
    image = np.random.default_rng(0).random((2160, 3840), np.float32)
    for name in FILTERS:
        if device.kind == "cpu":
            yield from _on_cpu(name, image)
        yield from _resident(name, image, device)
        yield _first_call(name, image)
