"""Images and samplers. An image's layout is the driver's own, so its pixels are always copied."""

from collections.abc import Callable

import pyopencl as cl
from pyopencl import _cl

from ...errors import LaunchError
from ...units import format_range
from ..guards import GUARD
from ..messages import ImageFormat, Sampler
from .context import Context, code_name
from .memory import Block


def make_sampler(context: Context, sampler: Sampler) -> cl.Sampler:
    addressing = getattr(cl.addressing_mode, sampler.addressing.upper())
    filtering = getattr(cl.filter_mode, sampler.filter.upper())
    return cl.Sampler(context.cl_context, sampler.normalized, addressing, filtering)


class ImageOperand:
    transfers = True

    def __init__(self, block: Block, size: int, writable: bool, image: ImageFormat) -> None:
        assert block.host is not None
        self.writable = writable
        self._context = context = block.context
        self._pixels = block.host[GUARD : GUARD + size]
        self._region = ((0,) * len(image.shape), image.shape)
        pixel = cl.ImageFormat(
            getattr(cl.channel_order, image.order), getattr(cl.channel_type, image.channel_type)
        )
        try:
            self.handle = cl.create_image(context.cl_context, cl.mem_flags.READ_WRITE, pixel, image.shape)
        except cl.Error as error:
            raise LaunchError(
                f"{context.device.name} cannot make a {format_range(image.shape)} image of CL_{image.order}, "
                f"CL_{image.channel_type} pixels ({code_name(error)}). Four channels work most widely."
            ) from None

    def upload(self) -> None:
        _cl._enqueue_write_image(self._context.queue, self.handle, *self._region, self._pixels)

    def download(self) -> None:
        _cl._enqueue_read_image(self._context.queue, self.handle, *self._region, self._pixels)

    def snapshot(self) -> Callable[[], None]:
        """The host's pixels stay as they are until `download`."""
        return self.upload

    def inspect_guards(self) -> None:
        return None
