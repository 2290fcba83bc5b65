"""Trials as a table, and in the T4 format that Kernel Tuner and KTT write too."""

import csv
import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import ArgumentError, WorkbenchError
from .space import Label, Space
from .trial import Status, Trial

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("status", "seconds", "low", "high", "runs", "transfers", "at_least", "ran_on", "reason")
_TIMES = ("seconds", "low", "high", "transfers", "at_least")
# Spreadsheets evaluate text that starts with one of these.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")

T4_VERSION = "1.0.0"
_INVALIDITY: dict[Status, str] = {
    "ok": "correct",
    "dropped": "timeout",
    "timed out": "timeout",
    "wrong": "correctness",
    "build failed": "compile",
    "bad argument": "constraints",
    "refused": "constraints",
    "crashed": "runtime",
}


def _own_column(name: str, space: Space) -> str:
    """A parameter keeps its name, and our column gets an underscore."""
    return _own_column(f"{name}_", space) if name in space.names else name


def _table(space: Space, trials: Sequence[Trial]) -> tuple[list[str], list[list[Label]]]:
    rows = [
        [
            *space.labelled(trial.position).values(),
            trial.status,
            trial.seconds,
            *(trial.interval or (None, None)),
            trial.runs,
            trial.transfers,
            trial.at_least,
            trial.device.id if trial.device else "",
            trial.reason,
        ]
        for trial in trials
    ]
    return [*space.names, *(_own_column(name, space) for name in _COLUMNS)], rows


def dataframe(space: Space, trials: Sequence[Trial]) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError:
        raise WorkbenchError(
            "A DataFrame needs pandas. Run `pip install pandas`, or use .to_csv()."
        ) from None
    header, rows = _table(space, trials)
    return pd.DataFrame(rows, columns=header).astype({_own_column(name, space): float for name in _TIMES})


def csv_text(space: Space, trials: Sequence[Trial]) -> str:
    header, rows = _table(space, trials)
    lines: list[Sequence[Label]] = [header, *rows]
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell for cell in row]
        for row in lines
    )
    return text.getvalue()


def t4_text(space: Space, trials: Sequence[Trial], checked: bool) -> str:
    """Times are in milliseconds, as in other tools' files. Unless `checked`, no point counts as correct."""
    results = [
        {
            "configuration": space.labelled(trial.position),
            "objectives": ["time"],
            "times": {"runtimes": [1e3 * sample for sample in trial.samples]},
            "invalidity": _INVALIDITY[trial.status],
            "correctness": int(checked and trial.status == "ok"),
            "measurements": [
                {"name": "time", "value": 1e3 * trial.seconds, "unit": "ms"}
                if trial.seconds is not None
                else {"name": "reason", "value": trial.reason, "unit": ""}
            ],
        }
        for trial in trials
    ]
    document = {"schema_version": T4_VERSION, "metadata": {"timeunit": "milliseconds"}, "results": results}
    return json.dumps(document, indent=1)


def saved(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        try:
            Path(path).expanduser().write_text(text, encoding="utf-8", newline="")
        except OSError as error:
            raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None
    return text
