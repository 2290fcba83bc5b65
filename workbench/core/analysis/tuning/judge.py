"""Whether a point's outputs are right: by `expect`, or else by the first point or the reference launch."""

import inspect
import threading
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...errors import ArgumentError, Mismatch
from ...runtime.segments import Array
from ..compare import Mask, all_close, as_expected
from ..unwritten import not_fresh, same_bits
from ..verify import Expect, check_outputs, output_name
from .scheduler import Fatal

Outputs = Mapping[str, Array]


@dataclass(frozen=True)
class Baseline:
    """The outputs that others must have. `changed` names those that differ from their first contents."""

    who: str
    outputs: Outputs
    changed: frozenset[str]


def _keeps_values(before: Array, after: Array, checked: Mask | None) -> bool:
    """Whether a run left all of an output as it was, or any of its values other than zero."""
    if checked is None and before.dtype.kind in "biuf" and not before.any() and after.any():
        return False
    wanted = np.ones(after.shape, bool) if checked is None else checked
    kept = same_bits(after, before) & wanted
    return bool((kept & not_fresh(after)).any() or (kept.any() and (kept == wanted).all()))


class Judge:
    """With no `expect`, the first outputs that it sees become the baseline.

    Points that differ from it are wrong if it is `trusted`, and otherwise end the search.
    """

    def __init__(self, expect: Expect | None, rtol: float | None, atol: float | None) -> None:
        self.expect, self.rtol, self.atol = expect, rtol, atol
        self.trusted = expect is not None
        self._parameters = inspect.signature(expect).parameters if callable(expect) else {}
        self._baseline: Baseline | None = None
        self._unwritten: dict[str, int] = {}
        self._lock = threading.Lock()

    def reject(self, who: str, problem: str) -> Exception:
        if self.trusted or self._baseline is None:
            return Mismatch(problem)
        return Fatal(
            Mismatch(
                f"The points disagree, and nothing says which is right. With {self._baseline.who} taken as "
                f"right, {who} is wrong:\n{problem}\nPass expect= as a reference: the right outputs by name, "
                "a function that checks them, or a launch known to be right."
            )
        )

    def _counterparts(self, kernel: str, outputs: Outputs) -> dict[str, Array]:
        """The baseline's outputs under this kernel's names. Other names are paired by size and type."""
        assert self._baseline is not None
        theirs, changed = self._baseline.outputs, self._baseline.changed
        pairs = {name: name for name in theirs if name in outputs}
        # Outputs usually come last, after any inputs that lack `const`.
        backwards = list(theirs)[::-1]
        for name in sorted(backwards, key=lambda name: name not in changed):
            alike = (
                own
                for own in reversed(list(outputs))
                if own not in pairs.values()
                and (outputs[own].size, outputs[own].dtype) == (theirs[name].size, theirs[name].dtype)
            )
            if name not in pairs and (name in changed or not pairs) and (own := next(alike, None)):
                pairs[name] = own
        if theirs and (changed or set(theirs)).isdisjoint(pairs):
            raise Mismatch(f"{kernel} has no output like {', '.join(sorted(changed or theirs))}.")
        for name, own in pairs.items():
            a, b = outputs[own], theirs[name]
            if (a.size, a.dtype.names) != (b.size, b.dtype.names):
                raise Mismatch(f"{kernel}: {own} is {a.dtype} {a.shape}, but should be {b.dtype} {b.shape}.")
        return {own: theirs[name].reshape(outputs[own].shape) for name, own in pairs.items()}

    def check(self, kernel: str, outputs: Outputs, before: Outputs | None = None) -> None:
        """Raise `Mismatch` unless the values are right."""
        expect = self._counterparts(kernel, outputs) if self.expect is None else self.expect
        try:
            check_outputs(
                kernel, outputs, expect, self.rtol, self.atol, before.__getitem__ if before else None
            )
        except ArgumentError as error:
            raise Fatal(error) from None

    def checked(self, kernel: str, outputs: Outputs) -> dict[str, Mask | None]:
        """The outputs that `check` looks at, each with the elements it looks at if not all."""
        expect = self.expect
        if expect is None:
            return dict.fromkeys(self._counterparts(kernel, outputs))
        if isinstance(expect, Mapping):
            names = {keyword: output_name(kernel, keyword, outputs) for keyword in expect}
            masks = {name: as_expected(name, expect[key], outputs[name])[1] for key, name in names.items()}
            return {name: None if mask is None else ~mask for name, mask in masks.items()}
        parameters = self._parameters
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        return {name: None for name in outputs if takes_all or {name, f"{name}_"} & set(parameters)}

    def _problem(self, kernel: str, outputs: Outputs, before: Outputs | None = None) -> str:
        try:
            self.check(kernel, outputs, before)
        except Mismatch as error:
            return str(error)
        return ""

    def examine(self, who: str, kernel: str, before: Outputs, after: Outputs) -> tuple[str, tuple[str, ...]]:
        """What is wrong with the values, if anything, and the outputs that were right before the run too."""
        with self._lock:
            if self.expect is None and self._baseline is None:
                changed = (name for name in after if not all_close(before[name], after[name]))
                self._baseline = Baseline(who, after, frozenset(changed))
            if problem := self._problem(kernel, after, before):
                return problem, ()
            return "", tuple(
                name
                for name, mask in self.checked(kernel, after).items()
                if _keeps_values(before[name], after[name], mask)
                and not self._problem(kernel, {**after, name: before[name].copy()})
            )

    def overlooks(self, kernel: str, spoiled: Outputs) -> bool:
        """Whether `expect` is a function that does not read the elements which were spoiled."""
        with self._lock:
            return callable(self.expect) and not self._problem(kernel, spoiled)

    def may_leave(self, name: str, count: int) -> bool:
        """Whether a point may leave this many elements unwritten in an output that was right before it ran.

        The baseline shows how many are meant to stay, as a stencil's border is.
        """
        if self.trusted:
            return count <= self._unwritten.get(name, 0)
        with self._lock:
            return count == self._unwritten.setdefault(name, count)
