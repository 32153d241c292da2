"""Pictures of a cell and of a grid, as PNG. They use a font that comes with the package, and no markup."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from shiwake.lib.grid.results import Line
from shiwake.lib.grid.testing import Tested
from shiwake.lib.rows import LabelSet

_N_CONFUSIONS, _LABEL_CHARACTERS = 12, 24


def cell_pictures(tested: Tested) -> dict[str, bytes]:
    """By file name. One that would have nothing to show is left out."""
    wanted = {
        "novelty.png": (_novelty, True),
        "roc.png": (_roc, tested.evaluation.auroc is not None),
        "coverage.png": (_coverage, (tested.novelty <= tested.threshold).any()),
        "confusions.png": (_confusions, tested.confusions),
    }
    return {name: drawn(draw, tested) for name, (draw, has_content) in wanted.items() if has_content}


def information_picture(lines: Sequence[Line], information: Mapping[str, float]) -> bytes:
    """Paper A's scatter. information is in nats, by data set."""
    return drawn(_information, lines, information)


def drawn(draw: Callable[..., None], *args: object) -> bytes:
    style = {"font.family": [_font(), "DejaVu Sans"], "text.parse_math": False, "axes.axisbelow": True}
    with matplotlib.style.context(["default", style]):
        figure, png = Figure(figsize=(7, 4.2), dpi=110, layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, *args)
        figure.savefig(png, format="png")
    return png.getvalue()


@cache
def _font() -> str:
    """Noto Sans CJK. Its Japanese edition holds the Chinese and Korean characters too."""
    files = distribution("noto-cjk-sans-jp-regular").files or ()
    fontManager.addfont(str(next(file for file in files if file.suffix == ".otf").locate()))
    # Under a name of its own, or a system font of the same name might be chosen instead.
    fontManager.ttflist[-1] = replace(fontManager.ttflist[-1], name="shiwake")
    return "shiwake"


def _novelty(axes: Axes, tested: Tested) -> None:
    low, high = tested.novelty.min(), tested.novelty.max()
    edges = np.linspace(low, max(high, low + 1e-3), 41).tolist()
    for name, among in ("known", ~tested.is_unknown), ("unknown", tested.is_unknown):
        if among.any():
            axes.hist(tested.novelty[among], edges, alpha=0.6, label=f"{name} ({among.sum():,})")
    if math.isfinite(tested.threshold):
        axes.axvline(tested.threshold, color="black", linestyle="--", label="threshold")
    axes.set(title="Novelty of the test texts", xlabel="Novelty (higher is stranger)", ylabel="Texts")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)


def _roc(axes: Axes, tested: Tested) -> None:
    cuts, figures = np.append(np.unique(tested.novelty), np.inf), tested.evaluation
    known, unknown = (np.sort(tested.novelty[among]) for among in (~tested.is_unknown, tested.is_unknown))
    axes.plot(*(1 - scores.searchsorted(cuts) / len(scores) for scores in (known, unknown)))
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot([figures.false_reject_rate or 0], [figures.unknown_recall or 0], "ko", label="threshold")
    axes.set(
        title=f"AUROC {figures.auroc:.1%}", xlabel="Known texts rejected", ylabel="Unknown texts rejected"
    )
    axes.legend(frameon=False, loc="lower right")
    _in_percent(axes)


def _coverage(axes: Axes, tested: Tested) -> None:
    accepted = np.flatnonzero(tested.novelty <= tested.threshold)
    order = accepted[np.argsort(-tested.confidence[accepted])]
    # Texts of equal confidence can only be routed together.
    ends = np.flatnonzero(np.diff(tested.confidence[order], append=-1))
    axes.plot(
        (ends + 1) / len(tested.novelty), tested.is_right[order].cumsum()[ends] / (ends + 1), ".-", ms=3
    )
    axes.set(title="Routing the most confident texts first", xlim=(0, 1.02))
    axes.set(xlabel="Coverage: test texts routed", ylabel="Precision: routed rightly")
    axes.grid(alpha=0.3)
    _in_percent(axes)


def _confusions(axes: Axes, tested: Tested) -> None:
    def named(labels: LabelSet) -> str:
        text = " ".join(", ".join(labels).split()) or "(no label)"
        return text if len(text) <= _LABEL_CHARACTERS else f"{text[: _LABEL_CHARACTERS - 1]}…"

    top = tested.confusions[:_N_CONFUSIONS]
    axes.bar_label(axes.barh(range(len(top)), [n for _, _, n in top]), padding=3)
    axes.set_yticks(range(len(top)), [f"{named(true)} → {named(given)}" for true, given, _ in top], size=8)
    axes.set(title="True → given", xlabel="Accepted test texts", ylim=(max(len(top), 4) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def _information(axes: Axes, lines: Sequence[Line], information: Mapping[str, float]) -> None:
    for series in dict.fromkeys(line.row[1:] for line in lines):
        own = [line for line in lines if line.row[1:] == series]
        x, y = [information[line.row.dataset] for line in own], [100 * (line.difference or 0) for line in own]
        # The space keeps a name that starts with an underscore in the legend.
        axes.scatter(x, y, label=f" {', '.join(series)}")
        for line, place in zip(own, zip(x, y, strict=True), strict=True):
            axes.annotate(line.row.dataset, place, (4, 4), textcoords="offset points", size=8)
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(xscale="log", xlabel="Expected word-label information, nats", ylabel="Gain in accuracy, points")
    axes.set_xlim(min(information.values()) / 3.2, max(information.values()) * 3.2)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.legend(frameon=False, fontsize=8)


def _in_percent(axes: Axes) -> None:
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
