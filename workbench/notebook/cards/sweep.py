"""A sweep or a tuning: the best points, what became of the others, and the plot."""

from collections.abc import Sequence

from ...core.analysis.tuning.results import Sweep, Tuning
from ...core.analysis.tuning.trial import FAILURES, Trial
from ...core.units import format_seconds, plural
from .parts import Card, Part, facts, folded, sentence, table
from .plotted import plotted

MOST_LEADERS, MOST_ROWS = 5, 40


def _times(result: Sweep, trials: Sequence[Trial], *, relative: bool) -> Part:
    best = result.ranking[0].seconds or 0.0

    def row(trial: Trial) -> list[str]:
        seconds, interval = trial.seconds or 0.0, trial.interval
        ratio = [f"{seconds / best:.2f}×" if best else ""] * relative
        spread = " to ".join(map(format_seconds, interval)) if interval and trial.runs > 1 else ""
        labels = map(str, result.space.labelled(trial.position).values())
        return [*labels, format_seconds(seconds), *ratio, spread, f"{trial.runs:,}"]

    return table(
        [*result.space.names, "time", *["of the best"] * relative, "interval", "runs"], map(row, trials)
    )


def _failures(result: Sweep) -> Part | None:
    failed = [trial for trial in result.trials if trial.status in FAILURES]
    rows = [
        (result.space.describe(trial.position), trial.status, trial.reason) for trial in failed[:MOST_ROWS]
    ]
    rest = sentence("The rest are in .trials.", dim=True) if len(failed) > MOST_ROWS else None
    summary = f"Why {plural(len(failed), 'point')} failed"
    return folded(summary, table(("point", "status", "reason"), rows), rest) if failed else None


def _points(result: Sweep) -> str:
    names = {"ok": "timed", "dropped": "dropped as too slow"}
    counts = {names.get(status, status): count for status, count in result.counts.items()}
    counts["skipped"] = result.skipped
    counts["not tried"] = result.space.size - len(result.trials) - result.skipped
    resumed = sum(trial.resumed for trial in result.trials)
    text = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return text + f"; {resumed:,} from the results file" * bool(resumed)


def card(result: Sweep) -> Card:
    devices = result.devices
    where = f"on {devices[0].name} ({devices[0].id})" if len(devices) == 1 else f"on {len(devices)} devices"
    about = {"points": _points(result), "wall time": format_seconds(result.wall)}
    if isinstance(result, Tuning):
        answer = format_seconds(result.seconds)
        where = f"at {result.space.describe(result.finalists[0].position)}, {where}"
        about["outputs"] = f"checked against {result.checked_by}"
        times = _times(result, result.ranking[:MOST_LEADERS], relative=True)
    else:
        answer = plural(len(result.trials), "point")
        timed = [trial for trial in result.trials if trial.seconds is not None]
        summary = "Times" if len(timed) <= MOST_ROWS else f"The first {MOST_ROWS} times"
        times = folded(summary, _times(result, timed[:MOST_ROWS], relative=False))
    return Card(
        result.name,
        answer,
        where,
        sentence("Interrupted: this is what was measured until then.") if result.interrupted else None,
        facts(about),
        times,
        _failures(result),
        plotted(result),
        tone="warning" if result.interrupted else "plain",
    )
