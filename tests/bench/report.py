"""Results against their targets: the terminal's table, and the manual's table and chart."""
from __future__ import annotations

import csv
import math
import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trial import UNITS, WORKLOADS

# {"labels": [ours, peer...], "samples": {workload: {label: [sample...]}}, and how they were taken}
Results = dict[str, Any]

HERE = Path(__file__).resolve().parent


@dataclass
class Cell:
    best: float
    median: float
    beside: float
    spread: float


@dataclass
class Row:
    name: str
    unit: str
    cells: list[Cell | str]  # text where there is no figure
    ratio: float | None = None  # by each binary's best round; above 1 is a win, whatever the unit
    median_ratio: float | None = None
    target: str = ""
    goal: float | None = None
    met: bool | None = None

    def spread(self) -> float:
        return max((cell.spread for cell in self.cells if isinstance(cell, Cell)), default=0)


def summarize(samples: list[dict[str, Any]], higher_is_better: bool) -> Cell | str:
    if not samples or any("error" in s for s in samples):
        return "WRONG" if samples else "-"
    values = [s["value"] for s in samples]
    middle = statistics.median(values)
    spread = (max(values) - min(values)) / middle if middle > 0 else 0
    best = max(values) if higher_is_better else min(values)
    return Cell(best, middle, statistics.median(s["beside"] for s in samples), spread)


def times_better(ours: float, others: list[float], higher_is_better: bool) -> float:
    # A floor keeps a figure too small to measure from dividing by zero.
    return ours / max(others) if higher_is_better else min(others) / max(ours, 0.01)


def judge(row: Row, rows: dict[str, Row], kind: str, goal: float) -> None:
    ours, higher_is_better = row.cells[0], UNITS[row.unit][0]
    baseline = rows.get(kind.removeprefix("of "))
    others = [cell for cell in (baseline.cells[:1] if baseline else row.cells[1:]) if isinstance(cell, Cell)]
    row.target = {"ratio": f"{goal:g}x", "at-most": f"at most {goal:g}"}.get(kind, f"{goal:g}x {kind}")
    row.goal = goal if kind == "ratio" else None
    if not isinstance(ours, Cell):
        return
    if others:
        row.ratio = times_better(ours.best, [cell.best for cell in others], higher_is_better)
        row.median_ratio = times_better(ours.median, [cell.median for cell in others], higher_is_better)
    if kind == "at-most":
        row.met = ours.best <= goal
    elif row.ratio is not None:
        row.met = row.ratio >= goal


def rows_of(results: Results) -> list[Row]:
    rows = {}
    for name, workload in WORKLOADS.items():
        if name in results["samples"]:
            by_label = results["samples"][name]
            rows[name] = Row(name, workload.unit, [summarize(by_label.get(label, []), UNITS[workload.unit][0])
                                                   for label in results["labels"]])
    with open(HERE / "targets.tsv", newline="") as targets:
        for target in csv.DictReader(targets, delimiter="\t"):
            if target["workload"] in rows:
                judge(rows[target["workload"]], rows, target["kind"], float(target["target"]))
    return list(rows.values())


def figure(x: float) -> str:
    return f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{figure(ratio)}x"


def verdict_cells(row: Row) -> list[str]:
    return [ratio_text(row.ratio), ratio_text(row.median_ratio), f"{row.spread():.0%}", row.target,
            {True: "yes", False: "NO", None: ""}[row.met]]


VERDICT_HEADINGS = ["ratio", "by medians", "spread", "target", "met"]


def print_table(results: Results) -> None:
    table = [["workload", "unit", *results["labels"], *VERDICT_HEADINGS]]
    for row in rows_of(results):
        cells = [c if isinstance(c, str) else f"{figure(c.best)} ({figure(c.beside)})" for c in row.cells]
        table.append([row.name, f"{row.unit} ({UNITS[row.unit][1]})", *cells, *verdict_cells(row)])
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        print("  ".join(c.ljust(w) if i < 2 else c.rjust(w) for i, (c, w) in enumerate(zip(line, widths))))


def markdown(results: Results) -> str:
    headings = ["workload", "what", "unit", *results["labels"], *VERDICT_HEADINGS]
    lines = [f"Measured on {results['date']} with `{results['command']}`, on {results['machine']}.", "",
             "| " + " | ".join(headings) + " |", "|" + " --- |" * 3 + " --: |" * (len(headings) - 3)]
    for row in rows_of(results):
        cells = [c if isinstance(c, str) else figure(c.best) for c in row.cells]
        description = WORKLOADS[row.name].description.replace("*", "\\*")
        lines.append("| " + " | ".join([row.name, description, row.unit, *cells, *verdict_cells(row)]) + " |")
    return "\n".join(lines)


def chart(results: Results) -> str:
    """Bars on a log scale for the rows whose target is more than parity, with a mark at each target."""
    bars = [(row.name, row.ratio, row.goal) for row in rows_of(results) if row.ratio and row.goal and row.goal > 1]
    left, top, step, width = 150, 46, 20, 560
    decades = math.ceil(math.log10(max([10.0, *(max(ratio, goal) for _, ratio, goal in bars)])))
    bottom = top + step * len(bars)

    def x(ratio: float) -> float:
        return left + width * math.log10(max(ratio, 1)) / decades

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + width + 70}" height="{bottom + 26}" '
             'font-family="sans-serif" font-size="12">', '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="{left}" y="18" font-size="14" font-weight="bold">Times better than the best peer</text>',
             f'<text x="{left}" y="34" fill="#555">Log scale. The black mark is the target; orange falls short.</text>']
    for decade in range(decades + 1):
        at = x(10 ** decade)
        parts.append(f'<path d="M{at:.0f} {top}V{bottom}" stroke="#ddd"/>'
                     f'<text x="{at:.0f}" y="{bottom + 16}" text-anchor="middle" fill="#555">{10 ** decade:,}x</text>')
    for i, (name, ratio, goal) in enumerate(bars):
        y, colour = top + i * step, "#2a6f97" if ratio >= goal else "#e08a1e"
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{name}</text>'
                     f'<rect x="{left}" y="{y + 3}" width="{x(ratio) - left:.1f}" height="14" fill="{colour}"/>'
                     f'<path d="M{x(goal):.1f} {y + 1}v18" stroke="black" stroke-width="2"/>'
                     f'<text x="{x(max(ratio, goal)) + 6:.1f}" y="{y + 14}">{ratio_text(ratio)}</text>')
    return "\n".join([*parts, "</svg>", ""])


def publish(results: Results) -> None:
    """Replace the chart, and the table between the page's two markers."""
    docs = HERE.parent.parent / "docs"
    page = docs / "performance.md"
    page.write_text(re.sub(r"(<!-- results -->\n).*(<!-- end of results -->)",
                           lambda found: f"{found[1]}{markdown(results)}\n{found[2]}", page.read_text(), flags=re.S))
    (docs / "performance.svg").write_text(chart(results))
