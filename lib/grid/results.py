"""The papers' kind of table: a figure's mean and spread over seeds, and its difference from a baseline."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from shiwake.lib.grid.file import Cell, Grid, Row

Figures = Mapping[str, float]  # a finished cell's test metrics


@dataclass(frozen=True)
class Line:
    """Fractions. What takes two seeds is None with one."""

    row: Row
    n_seeds: int
    mean: float
    spread: float | None  # the sample standard deviation
    difference: float | None  # from the baseline, over the seeds that both have
    margin: float | None  # half of the difference's 95% interval, by Student's t

    def printed(self) -> list[str]:
        """In percentage points."""
        mean = f"{100 * self.mean:.1f}" + ("" if self.spread is None else f" ± {100 * self.spread:.1f}")
        difference = "" if self.difference is None else f"{100 * self.difference:+.1f}"
        if self.difference is not None and self.margin is not None:
            low, high = self.difference - self.margin, self.difference + self.margin
            difference += f" [{100 * low:+.1f}, {100 * high:+.1f}]"
        return [*self.row, str(self.n_seeds), mean, difference]


Tables = dict[str, list[Line]]  # by metric


def header(metric: str) -> list[str]:
    return ["Data set", "Encoder", "Method", "Seeds", f"{metric}, %", "From baseline [95%]"]


def tabulate(grid: Grid, finished: Sequence[tuple[Cell, Figures]]) -> Tables:
    has_unknown = any("auroc" in figures for _, figures in finished)
    usual = ("known_accuracy", "auroc", "macro_f1") if has_unknown else ("known_accuracy",)
    tables = {metric: lines_of(grid, finished, metric) for metric in grid.metrics or usual}
    return {metric: lines for metric, lines in tables.items() if lines}


def lines_of(grid: Grid, finished: Sequence[tuple[Cell, Figures]], metric: str) -> list[Line]:
    by_row: dict[Row, dict[int, float]] = defaultdict(dict)
    for cell, figures in finished:
        if metric in figures:
            by_row[cell.row][cell.config.seed] = figures[metric]
    lines = []
    for row, values in by_row.items():
        baseline = {} if grid.baseline_of(row) == row else by_row.get(grid.baseline_of(row), {})
        gains = [value - baseline[seed] for seed, value in values.items() if seed in baseline]
        own, n = list(values.values()), len(gains)
        lines.append(
            Line(
                row,
                len(own),
                float(np.mean(own)),
                float(np.std(own, ddof=1)) if len(own) > 1 else None,
                float(np.mean(gains)) if gains else None,
                float(stdtrit(n - 1, 0.975) * np.std(gains, ddof=1) / n**0.5) if n > 1 else None,
            )
        )
    return lines


def as_markdown(tables: Tables) -> str:
    def line(values: Sequence[str]) -> str:
        # As character references, a user's names can make neither markup nor a link.
        escaped = (re.sub(r"[\\`*_~<>|&!\[\]:@$\n]", lambda c: f"&#{ord(c[0])};", v) for v in values)
        return f"| {' | '.join(escaped)} |\n"

    return "\n".join(
        "".join(map(line, [header(metric), ["---"] * len(header(metric)), *(x.printed() for x in lines)]))
        for metric, lines in tables.items()
    )
