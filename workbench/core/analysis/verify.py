"""Checking a launch's outputs, in a way that a right answer left in them earlier cannot pass."""

import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import ArgumentError, KernelFault, Mismatch
from ..kernels.job import on_copies
from ..kernels.launch import Runnable, Sequence
from ..kernels.operands import HostOperand, Operand
from ..runtime.segments import Array
from .compare import Difference, Mask, as_expected, compare, wrong_elements

Expect = Mapping[str, Any] | Callable[..., object]


class WrongOutput(Mismatch):
    """A `Mismatch` with its `differences`, one for each wrong array."""

    def __init__(self, message: str, differences: tuple[Difference, ...] = ()) -> None:
        super().__init__(message)
        self.differences = differences


WrongOutput.__name__ = Mismatch.__name__


def output_name(kernel: str, keyword: str, outputs: Mapping[str, object]) -> str:
    for name in (keyword, keyword.removesuffix("_")):
        if name in outputs:
            return name
    raise ArgumentError(
        f"{kernel} has no output named {keyword}. It can write: {', '.join(outputs) or 'nothing'}."
    )


def _check_with(function: Callable[..., object], kernel: str, outputs: Mapping[str, Array]) -> None:
    parameters = inspect.signature(function).parameters.values()
    named = {
        p.name: outputs[output_name(kernel, p.name, outputs)]
        for p in parameters
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and (p.default is p.empty or p.name in outputs)
    }
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        named = {**outputs, **named}
    try:
        verdict = function(**named)
    except AssertionError as error:
        raise Mismatch(f"{kernel}: the check of {', '.join(named)} failed. {error}".strip()) from None
    if verdict is None:
        return
    if np.asarray(verdict).dtype.kind != "b":
        raise ArgumentError(
            f"An expect function must assert, or return whether the outputs are right, but returned "
            f"{verdict!r:.60}.\nTo compare with values, pass them by name, as in {{'y': 2 * x}}."
        )
    if not np.all(verdict):  # type: ignore[call-overload]
        raise Mismatch(f"{kernel}: the check of {', '.join(named)} returned false.")


def check_outputs(
    kernel: str,
    outputs: Mapping[str, Array],
    expect: Expect,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Raise `Mismatch` unless `outputs` meet `expect`."""
    if not isinstance(expect, Mapping):
        _check_with(expect, kernel, outputs)
        return
    names = {keyword: output_name(kernel, keyword, outputs) for keyword in expect}
    found = [compare(name, outputs[name], expect[keyword], rtol, atol) for keyword, name in names.items()]
    if differences := tuple(filter(None, found)):
        raise WrongOutput(f"{kernel}: " + "\n".join(map(str, differences)), differences)


def check_request(expect: Expect, rtol: float | None, atol: float | None) -> None:
    """Refuse an `expect` or a tolerance that could never fail, or that makes no sense."""
    if not (callable(expect) or (isinstance(expect, Mapping) and expect)):
        raise ArgumentError(
            f"expect maps parameter names to arrays, as in {{'y': 2 * x}}, or is a function of the outputs, "
            f"but is {expect!r:.60}."
        )
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and float(tolerance) >= 0):
            raise ArgumentError(f"{name} must be a number, 0 or more, but is {tolerance!r}.")


def _contents(operand: Operand) -> Array:
    return operand.array if isinstance(operand, HostOperand) else operand.home.get()


def scrambled_like(array: Array) -> Array:
    """Values of both signs that a kernel is unlikely to write, in random order."""
    random = np.random.default_rng(0)
    if array.dtype.kind in "fc":
        return np.asarray(
            random.uniform(101, 127, array.shape) * random.choice([-1, 1], array.shape), array.dtype
        )
    raw = np.frombuffer(random.bytes(array.nbytes), np.uint8)
    scrambled: Array = (raw % 2 if array.dtype.kind == "b" else raw.copy()).view(array.dtype)
    return scrambled.reshape(array.shape)


def _starting_from(launch: Runnable, target: Any, contents: Array) -> Runnable:
    """The launch, with `contents` wherever it has the array `target`."""
    parts = [
        part.replace(**{f"{name}_": contents for name, value in part.arguments.items() if value is target})
        for part in launch.launches
    ]
    return Sequence(tuple(parts), launch.repeat)


def same_bits(a: Array, b: Array) -> Mask:
    a, b = (np.ascontiguousarray(array, array.dtype.newbyteorder("=")) for array in (a, b))
    kind = f"u{a.itemsize}" if a.itemsize in (1, 2, 4, 8) else f"V{a.itemsize}"
    same: Mask = a.view(kind) == b.view(kind)
    return same


def _never_written(
    launch: Runnable, name: str, before: Array, after: Array, timeout: float | None
) -> Mask | None:
    """The elements that the kernel leaves alone; None if it reads the array, which is then an input."""
    target = next(part.arguments[name] for part in reversed(launch.launches) if name in part.arguments)
    scrambled = scrambled_like(before)
    try:
        with on_copies(_starting_from(launch, target, scrambled)) as job:
            job.execute(timeout)
            result = job.outputs()[name]
    except KernelFault:
        return None
    rewritten = ~wrong_elements(result, after)
    untouched = same_bits(result, scrambled) & same_bits(before, after) & ~rewritten
    return untouched if (rewritten | untouched).all() else None


def verify(
    launch: Runnable,
    expect: Expect,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    timeout: float | None = None,
    every_element: bool = False,
) -> None:
    """Run the launch on copies, and raise `Mismatch` unless the outputs are right.

    `expect` maps parameter names to arrays, or is a function of the outputs by name that asserts or
    returns whether they are right. An output that was already right is checked by a second run on
    scrambled contents. With `every_element`, so is one that held any right value other than zero.
    """
    check_request(expect, rtol, atol)
    with on_copies(launch) as job:
        job.execute(timeout)
        outputs, operands = job.outputs(), job.written()
    check_outputs(launch.name, outputs, expect, rtol, atol)
    for keyword, value in expect.items() if isinstance(expect, Mapping) else ():
        name = output_name(launch.name, keyword, outputs)
        before, after = _contents(operands[name]), outputs[name]
        _, masked = as_expected(name, value, after)
        unchanged = same_bits(before, after).reshape(after.shape)
        checked = np.ones(after.shape, bool) if masked is None else ~masked
        # A zero may be the array's fresh contents, which sparse outputs rely on.
        leftovers = unchanged & checked & ~same_bits(after, np.zeros_like(after)).reshape(after.shape)
        nothing_new = (unchanged | ~checked).all() and checked.any()
        if not (nothing_new or (every_element and leftovers.any())):
            continue
        untouched = _never_written(launch, name, before, after, timeout)
        if (
            untouched is not None
            and (wrong := untouched & (checked if untouched[checked].all() else leftovers)).any()
        ):
            difference = Difference(name, after, after, wrong)
            raise WrongOutput(
                f"{launch.name} never writes {difference.first_element}, which only still holds the right value from "
                f"before. That goes for {np.count_nonzero(wrong):,} of {wrong.size:,} elements.\nIf they are meant "
                f"to stay, expect only the rest: a masked array, or a slice as in --expect {name}[1:-1]=...",
                (difference,),
            )
