"""A kernel's PTX or machine code."""

from ...core.analysis.assembly import Assembly
from ...core.units import plural
from .parts import Card, code, sentence

# A saved notebook should not hold megabytes of an unrolled loop.
MOST_LINES = 2000


def card(found: Assembly) -> Card:
    lines = found.text.expandtabs().splitlines()
    rest = len(lines) - MOST_LINES
    return Card(
        found.name,
        plural(found.instructions, "instruction"),
        f"of {found.kind} for {found.device.name} ({found.device.id})",
        sentence(found.summary),
        code("\n".join(lines[:MOST_LINES])),
        sentence(f"and {plural(rest, 'more line')}, in .text", dim=True) if rest > 0 else None,
    )
