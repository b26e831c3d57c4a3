"""The performance page's picture."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.harness.figures import Figures, shown

_OURS, _OTHERS = "#1f77b4", "#b0b7bf"
# Text stays text, and the same figures give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False}


def _bars(axes: Axes, figures: Figures) -> None:
    costs = {line["Contender"].replace(", ", ",\n"): line["CPU per row, µs"] for line in figures.lines}
    names = sorted(costs, key=costs.get, reverse=True)
    colours = [_OURS if name.startswith("SwarmRun") else _OTHERS for name in names]
    axes.bar_label(axes.barh(names, [costs[name] for name in names], color=colours), fmt=shown, padding=3)
    axes.margins(x=0.15)


def _curves(axes: Axes, figures: Figures) -> None:
    for curve in figures.curves:
        axes.plot(*zip(*curve.points, strict=True), label=curve.name)
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.legend(frameon=False)


_PANELS = {
    "model-calls": (_bars, "One model call a row", "CPU per row, µs"),
    "empty-tasks": (_bars, "A task that does nothing", "CPU per task, µs"),
    "slow-model": (_curves, "Calls at a slow server", "Seconds"),
    "ten-million": (_curves, "Memory of all processes, MiB", "Share of the run's time, %"),
}


def draw(stored: Mapping[str, Figures], path: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        picture = Figure((11, 6.5), layout="constrained")
        for place, (name, (paint, title, label)) in enumerate(_PANELS.items(), start=1):
            if name in stored:
                paint(picture.add_subplot(2, 2, place, title=title, xlabel=label), stored[name])
        picture.savefig(path, metadata={"Date": None, "Creator": None})
