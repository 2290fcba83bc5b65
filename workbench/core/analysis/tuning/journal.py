"""The results file: a line of JSON for each outcome, under a fingerprint of the launch that had it."""

import dataclasses
import json
import math
import os
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import ArgumentError
from .space import Label
from .trial import Outcome, Status

FORMAT, VERSION = "kernel-workbench tuning results", 1
_LONGEST_HEAD = 1000


class Stored(NamedTuple):
    point: dict[str, Label]
    outcome: Outcome


def _time(value: Any) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise ValueError(value)
    return value  # type: ignore[no-any-return]


def _entry(line: str) -> tuple[str, Stored] | None:
    """None for a damaged line, such as the last one after a crash. Its point is measured again."""
    try:
        entry = json.loads(line)
        times = {name: _time(entry.get(name)) for name in ("seconds", "transfers", "at_least", "share")}
        samples = tuple(_time(sample) + 0.0 for sample in entry["samples"])  # type: ignore[operator]
        low, high = map(_time, entry.get("interval", (None, None)))
        outcome = Outcome(
            entry["status"],
            samples=samples,
            runs=int(entry["runs"]),
            interval=None if low is None or high is None else (low, high),
            reason=str(entry["reason"]),
            **times,
        )
        key, point = str(entry["key"]), dict(entry["point"])
    except (ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return None
    timed, dropped = outcome.status == "ok", outcome.status == "dropped"
    whole = timed == (outcome.seconds is not None) == bool(samples) and dropped == bool(
        outcome.at_least and outcome.share
    )
    return (key, Stored(point, outcome)) if whole and outcome.status in typing.get_args(Status) else None


class Journal:
    """Lines are only ever added, so one file can serve several kernels and devices. The latest counts."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(f"file must be a path, but is {path!r:.60}.")
        self.path = Path(path).expanduser().absolute()
        self.entries: dict[str, Stored] = {}
        try:
            with self.path.open("a+", encoding="utf-8-sig", errors="replace") as file:
                file.seek(0)
                last = file.readline(_LONGEST_HEAD)
                if last:
                    self._check_head(last)
                for last in file:
                    self.entries.update(filter(None, [_entry(last)]))
            if not last:
                self._append(json.dumps({"format": FORMAT, "version": VERSION}))
            elif not last.endswith("\n"):
                self._append("")
        except OSError as error:
            raise ArgumentError(f"Cannot use {self.path} as a results file: {error.strerror}.") from None

    def _check_head(self, line: str) -> None:
        try:
            head = json.loads(line)
        except (RecursionError, ValueError):
            head = None
        if not isinstance(head, dict) or head.get("format") != FORMAT:
            raise ArgumentError(
                f"{self.path} is not a results file in UTF-8, and was left as it is. Choose another name."
            )
        if head.get("version") != VERSION:
            raise ArgumentError(
                f"{self.path} has version {head.get('version')!r} of the results format, and this release "
                f"reads version {VERSION}. Choose another name."
            )

    def _append(self, line: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")

    def add(self, key: str, point: Mapping[str, Label], outcome: Outcome) -> None:
        fields = {name: value for name, value in dataclasses.asdict(outcome).items() if value is not None}
        self._append(json.dumps({"point": point, **fields, "key": key}))
