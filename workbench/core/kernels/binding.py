"""Turning launches' arguments into a job's steps and operands, with every check that needs no run."""

from typing import Any

import numpy as np

from ..errors import ArgumentError, LaunchError
from ..runtime.device_array import DeviceArray, largest_array
from ..runtime.messages import Argument, Parameter
from ..runtime.shared import is_foreign
from ..runtime.worker import Worker
from ..units import format_bytes
from . import geometry, images, pointers
from .operands import DeviceOperand, HostOperand, Operand
from .pointers import AS_IS
from .signature import Signature, local_memory
from .special import Image, Local

# No device's limit on one array, or on constant memory, is lower.
_ALWAYS_FITS = 16 << 10


class Binder:
    """Collects one job's operands. With `copies`, device arrays of other workers are welcome too."""

    __slots__ = ("_copies", "_worker", "operands")

    def __init__(self, worker: Worker, copies: bool) -> None:
        self._worker, self._copies = worker, copies
        self.operands: list[Operand] = []

    def bind(self, signature: Signature, values: tuple[Any, ...]) -> tuple[Argument, ...]:
        kernel = signature.info.name
        arguments: list[Argument] = []
        for (parameter, convert, usual), value in zip(signature.converters, values):  # noqa: B905 - strict is slow
            try:
                if convert is not None:
                    arguments.append(convert(value))
                    continue
                kind = type(value)
                if kind is np.ndarray and value.dtype is usual:
                    operand: Operand = HostOperand(value, AS_IS, None, None)
                elif kind is DeviceArray and value.dtype is usual and value.usable_by(self._worker):
                    operand = DeviceOperand(value)
                elif kind is Local and parameter.address_space == "generic":
                    arguments.append(local_memory(parameter)(value))
                    continue
                else:
                    operand = self._operand(signature, parameter, value)
            except ArgumentError as error:
                raise ArgumentError(f"{kernel}: {parameter.name} {error}") from None
            if operand.size > _ALWAYS_FITS:
                self._check_size(kernel, parameter, operand.size)
            arguments.append(self._add(operand, kernel, parameter))
        bound = tuple(arguments)
        if signature.uses_local_memory:
            geometry.check_local_memory(signature.info, signature.device, signature.local_memory(bound))
        return bound

    def _operand(self, signature: Signature, parameter: Parameter, value: Any) -> Operand:
        normalized = None
        if isinstance(value, Image) and parameter.kind == "image":
            value, normalized = value.array, value.normalized
        if type(value) is not np.ndarray and is_foreign(value):
            from ..runtime.own.arrays import adopted  # It loads drivers, as the user has done.

            value = adopted(value, parameter.dtype, self._worker, self._copies)
        array = value if isinstance(value, DeviceArray) else pointers.as_pointee(parameter, value)
        lanes, image = AS_IS, None
        if parameter.kind == "image":
            access = signature.image_access[parameter.name]
            image = images.image_format(
                parameter, array.dtype, array.shape, access, normalized, signature.device
            )
        else:
            lanes = pointers.fit(parameter, array.dtype, array.shape, isinstance(array, DeviceArray))
        if not isinstance(array, DeviceArray):
            return HostOperand(array, lanes, image, None)
        array.require_intact(f"{signature.info.name}: {parameter.name}")
        is_here = array.allocation.worker is self._worker
        if not is_here and not self._copies and array.device.id == self._worker.device.id:
            raise ArgumentError(
                f"is a DeviceArray of another context on {array.device.id}, and each pyopencl or dpctl queue "
                f"has its own.\nMove it with wb.to_device({parameter.name}, queue)."
            )
        if not is_here and not self._copies:
            raise ArgumentError(
                f"is a DeviceArray on {array.device.id}, but the launch is on {self._worker.device.id}.\n"
                f"Launch with device={array.device.id!r}, or move it with wb.to_device({parameter.name}, device)."
            )
        if is_here and lanes is AS_IS and image is None:
            return DeviceOperand(array)
        return HostOperand(array.get(), lanes, image, array)

    def _check_size(self, kernel: str, parameter: Parameter, size: int) -> None:
        device = self._worker.device
        if parameter.address_space == "constant":
            limit, where, fix = device.memory("constant"), "constant memory", "Declare it `__global const`"
        else:
            limit, where, fix = largest_array(device), "one array", "Split the work, or use another device"
        if size > limit:
            raise LaunchError(
                f"{kernel}: {parameter.name} has {format_bytes(size)} ({size} bytes), but {device.name} allows "
                f"{format_bytes(limit)} ({limit} bytes) in {where}.\n{fix}."
            )

    def _add(self, operand: Operand, kernel: str, parameter: Parameter) -> int:
        """The operand's index, which is an earlier one's if both are the same buffer."""
        index = 0
        for earlier in self.operands:
            relation = operand.relation(earlier)
            if relation == "same":
                if not parameter.const and earlier.writable:
                    _check_same_lanes(earlier, operand, kernel, parameter)
                elif not parameter.const:
                    # The view that may be written decides how it is written back.
                    operand.uses, operand.overlaps = earlier.uses, earlier.overlaps
                    self.operands[index] = earlier = operand
                operand = earlier
                break
            if relation == "overlap":
                operand.overlaps, earlier.overlaps = earlier, operand
            index += 1
        else:
            self.operands.append(operand)
        operand.uses.append((kernel, parameter))
        if not parameter.const:
            operand.writable = True
        return index


def _check_same_lanes(earlier: Operand, operand: Operand, kernel: str, parameter: Parameter) -> None:
    """Refuse two writers of one buffer if only one of them may keep what it leaves in the fourth lane."""
    if (
        isinstance(earlier, HostOperand)
        and isinstance(operand, HostOperand)
        and earlier.lanes is not operand.lanes
    ):
        other, first = next(use for use in earlier.uses if not use[1].const)
        raise ArgumentError(
            f"{kernel}: one array can be written as `{parameter}`, and in {other} as `{first}`, but storing a "
            "three-vector may overwrite the fourth value.\n"
            "Declare both as four-vectors, make one const, or run the launches one by one."
        )


def with_scalars(
    signature: Signature, bound: tuple[Argument, ...], before: tuple[Any, ...], values: tuple[Any, ...]
) -> tuple[Argument, ...] | None:
    """`bound`, which came from `before`, for `values`. None unless only scalars differ, and are valid."""
    arguments = list(bound)
    for index, value in enumerate(values):
        if value is not before[index]:
            convert = signature.converters[index][1]
            if convert is None or type(bound[index]) is not bytes:
                return None
            try:
                arguments[index] = convert(value)
            except ArgumentError:
                return None
    return tuple(arguments)
