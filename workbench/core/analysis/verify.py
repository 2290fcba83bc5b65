"""Checking a launch's outputs, in a way that a right answer left in them earlier cannot pass."""

import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import ArgumentError, Mismatch
from ..kernels.job import on_copies
from ..kernels.launch import Runnable
from ..runtime.segments import Array
from .compare import Difference, all_close, as_expected, compare
from .unwritten import SecondRun, not_fresh, same_bits, scrambled_like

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


def _taken_by(function: Callable[..., object], kernel: str, outputs: Mapping[str, Array]) -> dict[str, str]:
    """The output behind each keyword that the function is called with."""
    parameters = inspect.signature(function).parameters.values()
    taken = {
        p.name: output_name(kernel, p.name, outputs)
        for p in parameters
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and (p.default is p.empty or p.name in outputs)
    }
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        taken = {name: name for name in outputs} | taken
    return taken


def _check_with(function: Callable[..., object], kernel: str, outputs: Mapping[str, Array]) -> None:
    named = {keyword: outputs[name] for keyword, name in _taken_by(function, kernel, outputs).items()}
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


def _was_added_to(before: Array, found: Difference, rtol: float | None, atol: float | None) -> bool:
    if not (before.dtype.kind in "iufc" and found.expected[found.wrong].any()):
        return False
    with np.errstate(all="ignore"):
        return all_close(found.actual[found.wrong], (before + found.expected)[found.wrong], rtol, atol)


def check_outputs(
    kernel: str,
    outputs: Mapping[str, Array],
    expect: Expect,
    rtol: float | None = None,
    atol: float | None = None,
    before: Callable[[str], Array] | None = None,
) -> None:
    """Raise `Mismatch` unless `outputs` meet `expect`. `before` gives an output's contents before the run."""
    if not isinstance(expect, Mapping):
        _check_with(expect, kernel, outputs)
        return
    names = {keyword: output_name(kernel, keyword, outputs) for keyword in expect}
    found = [compare(name, outputs[name], expect[keyword], rtol, atol) for keyword, name in names.items()]
    if differences := tuple(filter(None, found)):
        lines = [str(difference) for difference in differences]
        lines += [
            f"The kernel added the expected values to what {found.name} held. Set {found.name} to zero before each run."
            for found in differences
            if before and _was_added_to(before(found.name), found, rtol, atol)
        ]
        raise WrongOutput(f"{kernel}: " + "\n".join(lines), differences)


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


def _check_function_for_leftovers(kernel: str, function: Callable[..., object], run: SecondRun) -> None:
    """Raise if the function is content only because of what the outputs held before the run."""
    after = run.after
    names = {name for name in _taken_by(function, kernel, after).values() if after[name].size}
    if not all(all_close(run.before(name), after[name]) for name in names):
        return
    found = {name: run.never_written(name) for name in names}
    writes_nothing = all(untouched is not None and untouched.all() for untouched in found.values())
    spoiled = {}
    for name, untouched in found.items():
        # Beside an output that is written, one that is not is an input without `const`.
        if untouched is None or (untouched.all() and not writes_nothing):
            continue
        values = after[name]
        if not writes_nothing:
            untouched &= not_fresh(values)
        if untouched.any():
            spoiled[name] = np.where(untouched, scrambled_like(values), values)
    if not spoiled:
        return
    try:
        _check_with(function, kernel, {**after, **spoiled})
    except Mismatch:
        raise Mismatch(
            f"{kernel} leaves elements of {', '.join(sorted(spoiled))} unwritten, and the check passes only "
            "because they still hold the right values from before.\nIf they are meant to stay, check only the rest."
        ) from None


def _check_for_leftovers(
    kernel: str, name: str, value: Any, run: SecondRun, tolerances: tuple[float | None, float | None] | None
) -> None:
    """Raise if an output holds values that the kernel never writes.

    With `tolerances`, that is looked for only if all of it was right before the run.
    """
    before, after = run.before(name), run.after[name]
    _, masked = as_expected(name, value, after)
    checked = np.ones(after.shape, bool) if masked is None else ~masked
    unchanged = same_bits(after, before) & checked
    if not unchanged.any():
        return
    leftovers = unchanged & not_fresh(after)
    if (unchanged != checked).any() and (
        not leftovers.any() or (tolerances and compare(name, before, value, *tolerances))
    ):
        return
    untouched = run.never_written(name)
    if (
        untouched is not None
        and (wrong := untouched & (checked if untouched[checked].all() else leftovers)).any()
    ):
        difference = Difference(name, after, after, wrong)
        raise WrongOutput(
            f"{kernel} never writes {difference.first_element}, which only still holds the right value from "
            f"before. That goes for {np.count_nonzero(wrong):,} of {wrong.size:,} elements.\nIf they are meant "
            f"to stay, expect only the rest: a masked array, or a slice as in --expect {name}[1:-1]=...",
            (difference,),
        )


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
        run = SecondRun(launch, job, timeout)
    check_outputs(launch.name, run.after, expect, rtol, atol, run.before)
    if not isinstance(expect, Mapping):
        _check_function_for_leftovers(launch.name, expect, run)
        return
    for keyword, value in expect.items():
        name = output_name(launch.name, keyword, run.after)
        _check_for_leftovers(launch.name, name, value, run, None if every_element else (rtol, atol))
