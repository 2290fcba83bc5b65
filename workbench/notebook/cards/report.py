"""The card of a check."""

from dataclasses import replace

from ...core.analysis.check import Report
from ...core.analysis.findings import FIXES, Finding
from ...core.units import format_seconds, plural
from .parts import Card, Part, diagnostic, folded, sentence

SHOWN = 6


def _finding(found: Finding, own_file: str | None) -> Part:
    named = replace(found.diagnostic, severity=found.kind)
    return Part(
        diagnostic(found.diagnostic, found.kind, own_file).html, diagnostic(named, None, own_file).text
    )


def card(report: Report, own_file: str | None = None) -> Card:
    """`own_file` names the file that the source came from, if it is not the cell."""
    findings = [_finding(found, own_file) for found in report.findings]
    parts: list[Part] = findings[:SHOWN]
    if rest := findings[SHOWN:]:
        summary = f"{plural(len(rest), 'more finding')}, in .findings"
        parts.append(Part(folded(summary, *rest).html, summary))
    fixes = dict.fromkeys(FIXES[found.kind] for found in report.findings)
    parts += [sentence(fix, dim=True) for fix in fixes if fix]
    parts += map(sentence, report.gaps)
    if report.clean:
        parts.append(
            sentence(
                "With these inputs: no access out of bounds, race, divergent barrier or uninitialized value."
            )
        )
    simulated = plural(report.checked, "work-group") if report.checked else "part of a work-group"
    context = f"({simulated} simulated in Oclgrind, {format_seconds(report.seconds)})"
    return Card(
        report.name,
        report.verdict,
        context if report.groups or report.findings else "",
        *parts,
        tone="error" if report.findings else "good" if report.complete else "warning",
    )
