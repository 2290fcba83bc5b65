"""Oclgrind's messages as findings: in the user's own lines, arguments and ids, with repeats folded."""

import functools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ..errors import Diagnostic
from ..kernels import diagnostics
from ..kernels.job import Job
from ..runtime.messages import Parameter, Range
from ..runtime.source import code_only
from ..units import plural
from .chosen_groups import ChosenGroups
from .oclgrind_log import Message, Place, parse

Kind = Literal["out-of-bounds", "race", "barrier-divergence", "uninitialized", "other"]

_KINDS: dict[Kind, re.Pattern[str]] = {
    "out-of-bounds": re.compile(r"Invalid (read|write) of size|Index \(-?\d+\) exceeds"),
    "race": re.compile(r"\S+ data race"),
    "barrier-divergence": re.compile("Work-group divergence"),
    "uninitialized": re.compile("Uninitialized|Controlflow depends"),
    "other": re.compile(""),
}
FIXES: dict[Kind, str] = {
    "out-of-bounds": "Test the index against the length, as in `if (i < n)`, or pass a larger array.",
    "race": "Within a work-group, put a barrier between the two accesses. Between work-groups, use atomics or "
    "a second launch.",
    "barrier-divergence": "Every work-item of a work-group must reach the same barrier: move it out of the "
    "branch or loop, and do not return before it.",
    "uninitialized": "Give private variables and local memory a value before they are read.",
    "other": "",
}
_STATIC_INDEX = re.compile(r"Index \((-?\d+)\) exceeds static array size \((\d+)\)")
_THREE_VECTOR = re.compile(r"\b(?:u?(?:char|short|int|long)|half|float|double)3\b")
_REACHED = re.compile(r"Only (\d+) out of (\d+)")
_SUBSCRIPTS = r"(?:\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\])+"
# The compiler places a load at the array's name, and a store at the operator that follows the subscripts.
_ARRAY_AFTER = re.compile(r"(?:\+\+|--)?\s*(\w+)\s*\[")
_ARRAY_BEFORE = re.compile(rf"\b(\w+){_SUBSCRIPTS}(?:\.\w*)*\s*$")


@dataclass(frozen=True)
class Finding:
    """One mistake, at the first work-item that makes it. `count` work-items of those checked make it.

    `argument` names the parameter, or else the local or private array, and `element` is the index into
    it. A race has a second side, in `other_work_item` and `other_line`. Where only the work-group is
    known, as for a barrier that some of it skips, `work_item` is its first.
    """

    kind: Kind
    kernel: str
    diagnostic: Diagnostic
    work_item: Range | None = None
    argument: str | None = None
    element: int | None = None
    other_work_item: Range | None = None
    other_line: int | None = None
    count: int = 1

    @property
    def line(self) -> int | None:
        return self.diagnostic.line

    @property
    def message(self) -> str:
        return self.diagnostic.message

    def __repr__(self) -> str:
        return f"<Finding: {self}>"

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.diagnostic.place, self.kind, self.message)))


class _Target(NamedTuple):
    name: str | None = None
    element: int | None = None
    length: int | None = None


def _id(ids: Range) -> str:
    return str(ids[0] if len(ids) == 1 else ids)


def _writing(place: Place) -> int:
    """Atomics and copies, which do both, rank between loads and stores."""
    return place.stores - place.loads


def _is_retry_loop(message: Message) -> bool:
    """A plain read before a compare-and-swap is how atomics are made for floats: a stale value is retried."""
    swaps = any("cmpxchg" in place.instruction for place in message.places)
    return swaps and any(place.loads for place in message.places)


class Reader:
    """Reads the messages of one simulated launch. `operands` are the job's, in Oclgrind's order."""

    def __init__(self, job: Job, index: int, groups: ChosenGroups, operands: tuple[int, ...]) -> None:
        self._groups, self._info = groups, job.signatures[index].info
        self._source = source = job.launches[index].kernel.program.request.source
        self._files = {"<source>": None} | {f"header:{n}": name for n, name in enumerate(source.headers)}
        self._lines = functools.cache(lambda file: code_only(source.file(file)).split("\n"))
        arguments = job.steps[index][2]
        self._local_sizes = job.signatures[index].local_memory(arguments)
        self._buffers: dict[int, list[tuple[Parameter, int]]] = {}
        for parameter, argument in zip(self._info.parameters, arguments, strict=True):
            if type(argument) is int:
                uses = self._buffers.setdefault(operands.index(argument) + 1, [])
                uses.append((parameter, job.operands[argument].size))
        self._has_three_vectors = bool(_THREE_VECTOR.search(source.all_code()))
        self._array_at = functools.cache(self._find_array)

    def findings(self, messages: Iterable[Message]) -> list[Finding]:
        kinds = [(next(k for k, words in _KINDS.items() if words.match(m.headline)), m) for m in messages]
        kinds = [(kind, message) for kind, message in kinds if not _is_retry_loop(message)]
        # A read that is out of bounds or comes too early gives an uninitialized value as a mere consequence.
        spoiled = {
            message.group
            for kind, message in kinds
            if message.headline.startswith("Invalid read")
            or kind == "barrier-divergence"
            or (kind == "race" and message.space == "local")
        }
        indexed = {(m.places, m.work_items) for _, m in kinds if _STATIC_INDEX.match(m.headline)}
        folded: dict[object, list[Message]] = {}
        for kind, message in kinds:
            if kind == "uninitialized" and (message.group in spoiled or self._may_be_padding(message)):
                continue
            if message.headline.startswith("Invalid") and (message.places, message.work_items) in indexed:
                continue
            lines = frozenset(place[:2] for place in message.places)
            name = self._target(message).name if kind != "uninitialized" else None
            folded.setdefault((kind, lines, name), []).append(message)
        return [self._finding(key[0], group) for key, group in folded.items()]  # type: ignore[index]

    def finds_any(self, log_start: str) -> bool:
        # The last message may be cut off.
        return bool(self.findings([*parse(log_start)][:-1]))

    def _may_be_padding(self, message: Message) -> bool:
        """When a struct is copied, Oclgrind takes the unused fourth lane of a three-vector for a value."""
        return self._has_three_vectors and any("llvm.memcpy" in place.instruction for place in message.places)

    def _find_array(self, place: Place) -> str | None:
        if place.file not in self._files:
            return None
        lines = self._lines(self._files[place.file])
        line = lines[min(place.line, len(lines)) - 1]
        before = line[: max(place.column - 1, 0)]
        match = _ARRAY_AFTER.match(line, len(before)) or _ARRAY_BEFORE.search(before[-200:])
        return match[1] if match else None

    def _target(self, message: Message) -> _Target:
        names = [name for place in message.places if (name := self._array_at(place))]
        if index := _STATIC_INDEX.match(message.headline):
            # An index is printed unsigned by some versions.
            return _Target(next(iter(names), None), (int(index[1]) + 2**63) % 2**64 - 2**63, int(index[2]))
        if message.space in ("global", "constant"):
            choices = self._buffers.get(message.buffer, [])
        else:
            sizes, parameters = self._local_sizes, self._info.parameters
            choices = [(p, sizes[p.name]) for p in parameters if p.name in sizes and message.space == "local"]
            if len(choices) > 1 or self._info.local_memory:
                choices = [choice for choice in choices if choice[0].name in names]
        if choices:
            parameter, size = next((choice for choice in choices if choice[0].name in names), choices[0])
            each = parameter.dtype.itemsize if parameter.dtype else 1
            return _Target(parameter.name, message.offset // each, size // each)
        for place in message.places if message.space else ():
            if name := self._array_at(place):
                width = place.accessed_bytes
                return _Target(name, message.offset // width if width else None)
        return _Target()

    def _diagnostic(self, place: Place | None, severity: str, text: str) -> Diagnostic:
        if place is None or place.file not in self._files:
            return Diagnostic(severity, None, None, text)
        found = Diagnostic(severity, place.line, place.column or None, text, self._files[place.file])
        return diagnostics.located([found], self._source)[0]

    def _finding(self, kind: Kind, messages: list[Message]) -> Finding:
        first = min(messages, key=lambda m: (sorted(i[::-1] for i in m.work_items), m.group or ()))
        items = [self._groups.global_id(item) for item in first.work_items]
        places, target = list(first.places), self._target(first)
        # A race is shown at its write.
        if kind == "race" and len(places) == len(items) == 2 and _writing(places[1]) >= _writing(places[0]):
            places.reverse()
            items.reverse()
        count = len({item for message in messages for item in message.work_items})
        text = self._text(kind, first, items, places, target, messages)
        if not items and (groups := len({message.group for message in messages})):
            count = groups * math.prod(self._groups.local_size)
            text += f"; {groups:,} work-groups in all" * (groups > 1)
        elif count > len(items):
            text += f"; {plural(count, 'work-item')} in all"
        diagnostic = self._diagnostic(next(iter(places), None), "error", text)
        other = self._diagnostic(places[1], "note", "the other side") if len(places) > 1 else None
        if other and (other.file, other.line) != (diagnostic.file, diagnostic.line):
            diagnostic = replace(diagnostic, notes=(other,))
        return Finding(
            kind,
            self._info.name,
            diagnostic,
            work_item=items[0] if items else first.group and self._groups.first_item(first.group),
            argument=target.name,
            element=target.element,
            other_work_item=items[1] if len(items) > 1 else None,
            other_line=other.line if other else None,
            count=max(count, 1),
        )

    def _text(
        self,
        kind: Kind,
        first: Message,
        items: list[Range],
        places: list[Place],
        target: _Target,
        messages: list[Message],
    ) -> str:
        group = f"work-group {_id(self._groups.group_id(first.group))}" if first.group else "a work-group"
        who = f"work-item {_id(items[0])}" if items else group
        what = target.name or f"{first.space or 'private'} memory"
        if target.name and target.element is not None:
            what += f"[{target.element}]"
        there = f" at line {places[1].line}" if len(places) > 1 and places[1][:2] != places[0][:2] else ""
        if kind == "out-of-bounds":
            if _STATIC_INDEX.match(first.headline):
                verb, array = "writes" if places and places[0].stores else "reads", target.name or "an array"
                return f"{who} {verb} {array} at index {target.element}, where its size is {target.length}"
            verbs = sorted(
                {m.headline.split()[1] + "s" for m in messages if m.work_items == first.work_items}
            )
            length = (
                f", but {target.name} has {plural(target.length, 'element')}"
                if target.length is not None
                else ""
            )
            return f"{who} {' and '.join(verbs)} {what}{length or ', outside any array'}"
        if kind == "race":
            other = f"work-item {_id(items[1])}" if len(items) > 1 else "an asynchronous copy"
            if first.headline.startswith("Write-write"):
                return f"{who} writes {what}, and {other} writes another value to it{there}"
            return f"{who} writes {what}, and {other} reads it{there}, with nothing to order them"
        if kind == "barrier-divergence":
            if reached := _REACHED.search(first.text):
                return f"only {reached[1]} of the {reached[2]} work-items of {group} reach this barrier"
            if "async copy" in first.headline:
                return f"{who} makes another asynchronous copy than the rest of {group}{there}"
            return f"{who} waits at this barrier, while others of {group} wait at another{there}"
        if kind == "uninitialized":
            if first.headline.startswith("Uninitialized value"):
                return f"{who} writes an uninitialized value to {what}"
            if first.space:
                return f"{who} indexes {target.name or what} with an uninitialized value"
            branches = places and places[0].instruction.startswith(("br ", "switch "))
            return f"{who} {'branches on' if branches else 'computes with'} an uninitialized value"
        return f"{who}: {first.headline}"
