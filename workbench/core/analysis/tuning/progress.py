"""How far a search has come, and who shows it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ...units import format_seconds

Stage = Literal["searching", "timing the finalists", "done", "interrupted", "failed"]


@dataclass(frozen=True)
class Progress:
    """`best` describes the fastest point so far, which took `seconds`. `fraction` runs from 0 to 1."""

    name: str
    stage: Stage
    fraction: float
    tried: int
    failed: int
    elapsed: float
    best: str = ""
    seconds: float | None = None

    @property
    def ended(self) -> bool:
        return self.stage in ("done", "interrupted", "failed")


Watcher = Callable[[Progress], None]


def terminal_bar() -> Watcher:
    """A bar on standard error, if that is a terminal."""
    from tqdm import tqdm

    bar = tqdm(total=1, disable=None, leave=False, bar_format="{l_bar}{bar:20}| {elapsed}{postfix}")

    def show(progress: Progress) -> None:
        bar.n = progress.fraction
        bar.set_description(progress.name, refresh=False)
        best = (
            "" if progress.seconds is None else f"best {format_seconds(progress.seconds)} at {progress.best}"
        )
        bar.set_postfix_str(best)
        if progress.ended:
            bar.close()

    return show


# Makes the watcher of a search that is given none. A notebook puts its own here.
default_watcher: Callable[[], Watcher] = terminal_bar
