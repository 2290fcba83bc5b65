"""A search's progress bar and best point so far, redrawn in place."""

from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from ..core.analysis.tuning import progress
from ..core.analysis.tuning.progress import Progress, Watcher
from ..core.units import format_seconds, plural


def card(state: Progress) -> Any:
    from markupsafe import Markup

    from .cards.parts import Card, Part

    answer = "" if state.seconds is None else format_seconds(state.seconds)
    best = state.best and f"at {state.best}{'' if state.ended else ' so far'}; "
    counts = plural(state.tried, "point") + f", {state.failed:,} failed" * bool(state.failed)
    stage = "" if state.stage in ("searching", "done") else f"; {state.stage}"
    bar = Markup(
        '<progress value="{:.3f}" aria-label="Search" style="width:100%;accent-color:{}"></progress>'
    )
    return Card(
        state.name,
        answer,
        f"{best}{counts} in {state.elapsed:.1f} s{stage}",
        None
        if state.ended
        else Part(bar.format(state.fraction, "var(--wb-accent)"), f"{state.fraction:.0%}"),
        tone="warning" if state.stage in ("interrupted", "failed") else "plain",
    )


def _watcher() -> Watcher:
    if not hasattr(get_ipython(), "kernel"):
        return progress.terminal_bar()
    handles: list[Any] = []

    def show(state: Progress) -> None:
        if handles:
            handles[0].update(card(state))
        elif state.name:
            handles.append(display(card(state), display_id=True))

    return show


def register() -> None:
    progress.default_watcher = _watcher
