"""A check's findings by line, and how much of the launch it covered."""

from matplotlib.figure import SubFigure
from matplotlib.ticker import PercentFormatter

from ..core.analysis.check import Report
from . import style

MOST_FINDINGS = 12


def height(*results: Report) -> float:
    return 1.4 + 0.25 * max(len(results), min(sum(len(report.findings) for report in results), MOST_FINDINGS))


def draw(figure: SubFigure, *results: Report) -> None:
    style.title(figure, f"Check of {', '.join(dict.fromkeys(report.name for report in results))} in Oclgrind")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    findings = [found for report in results for found in report.findings][:MOST_FINDINGS]
    bars = left.barh(range(len(findings)), [found.count for found in findings], 0.6, color=style.RED)
    left.bar_label(bars, [f"{found.count:,}" for found in findings], padding=3)
    left.set_yticks(range(len(findings)), [f"line {found.line}: {found.kind}" for found in findings])
    left.set(title="Findings" if findings else "No findings", xlabel="work-items")
    left.set(
        xlim=(0, 1.2 * max((found.count for found in findings), default=1)), ylim=(len(findings) or 1, -1)
    )
    left.locator_params(axis="x", integer=True, nbins=5)
    shares = [
        report.checked / report.groups if report.groups else float(report.complete) for report in results
    ]
    colours = [style.BLUE if report.complete else style.ORANGE for report in results]
    bars = right.barh(range(len(results)), shares, 0.6, color=colours)
    right.bar_label(bars, ["complete" if report.complete else "incomplete" for report in results], padding=3)
    right.set_yticks(range(len(results)), [style.short(report.name, 16) for report in results])
    right.set(
        title="Checked", xlabel="work-groups", xlim=(0, 1.4), xticks=(0, 0.5, 1), ylim=(len(results), -1)
    )
    right.xaxis.set_major_formatter(PercentFormatter(1))
