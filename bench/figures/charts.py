"""SVG charts. They have no background, and colours that read on light and dark pages alike."""

import math
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from bench.figures import units
from bench.figures.measurements import FRAMEWORKS, PROGRAMS, TIE, Measurements, distinct

INK = "#7d8590"
BLUE, ORANGE, GREEN, PURPLE = "#2f81f7", "#db6d28", "#2ea043", "#a371f7"
WIDTH_INCHES = 7.5
LINE_INCHES = 0.24

# Title, the rows whose names start so, and the peer if it is not the best one. A row that no
# line takes gets its own, so that none is left out.
LINES = [
    ("Product in a loop, float32", "pipeline/[0-9t]", None),
    ("The same, overflowing to Inf", "pipeline/overflowing", None),
    ("Large products, float32", "matmul/float32/", None),
    ("Products of many shapes, float32", "shapes/float32/", None),
    ("Products of many shapes, float64", "shapes/float64/", None),
    ("Products of wide range, float32", "wide/", None),
    ("Chains with a cheaper order, float32", "chain/", None),
    ("Integer chain", "chain_product/", None),
    ("Integer product, full range", "matmul/int32/", None),
    ("Gram matrix, float64, against DSYRK", "gram/float64/", "DSYRK, one triangle"),
    ("Gram matrix, float32", "gram/float32/", None),
    ("Triangular reduction", "triangular_reduce/", None),
    ("Batched comparison", "compare/", None),
    ("Reductions", "reduce/", None),
    ("Softmax and layer norm", "rows/", None),
    ("Scans, against CUB", "scan/2^", None),
    ("Scans along an axis", "scan/[a-z]", None),
    ("Six-point stencil", "stencil6/", None),
    ("Other stencils, against CuPy", "stencil/", None),
    ("100 sweeps, against a plain kernel", "sweep/", None),
    ("Whole programs", PROGRAMS, None),
    ("More loops over independent items", "items/", None),
    ("Gradients", "gradient/", None),
    ("Factorisations, sorts, transforms and halves", "library/", None),
    ("Host time of a call", "call/", None),
    ("Everyday jobs on the CPU", "jobs/", None),
    ("On the CPU, against NumPy", "cpu/", None),
    ("Command line, against NumPy", "cli/chain/", None),
    ("Reading a CSV file", "cli/read_csv/", None),
]


def _use_style() -> None:
    mpl.rcdefaults()
    mpl.rc("svg", fonttype="none", hashsalt="matfuse")  # text as text, and the same ids each time
    mpl.rc("font", size=9)
    mpl.rc("text", color=INK)
    mpl.rc("axes", edgecolor=INK, labelcolor=INK, axisbelow=True)
    mpl.rc("axes.spines", left=False, right=False, top=False)
    mpl.rc("xtick", color=INK)
    mpl.rc("ytick", color=INK)
    mpl.rc("grid", color=INK, alpha=0.2)


def _dot_plot(titles: list[str]) -> tuple[Figure, Axes]:
    """A line for each title, from the top down, across a logarithmic axis."""
    _use_style()
    figure = Figure((WIDTH_INCHES, 0.9 + LINE_INCHES * len(titles)), layout="constrained")
    axes = figure.add_subplot(xscale="log", ylim=(len(titles) - 0.5, -0.5))
    axes.set_yticks(range(len(titles)), titles)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid()
    return figure, axes


def _ratio_plot(titles: list[str], label: str) -> tuple[Figure, Axes]:
    figure, axes = _dot_plot(titles)
    axes.axvline(1, color=INK, linewidth=1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.set_xlabel(label)
    return figure, axes


def _note(axes: Axes, line: int, text: str) -> None:
    axes.text(1.02, line, text, transform=axes.get_yaxis_transform(), va="center")


def _dot(color: str, label: str, *, hollow: bool = False) -> Line2D:
    face = "none" if hollow else color
    return Line2D([], [], linestyle="", marker="o", color=color, markerfacecolor=face, label=label)


def _save(figure: Figure, legend: list[Line2D], path: Path) -> None:
    figure.legend(
        handles=legend,
        loc="outside upper right",
        ncols=len(legend),
        frameon=False,
        handletextpad=0,
    )
    figure.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})


def speed_up_lines(data: Measurements) -> dict[str, list[float]]:
    lines = {
        title: [row.speed_up(against) for row in data.rows(pattern)]
        for title, pattern, against in LINES
    }
    taken = {row.name for row in data.rows(*(pattern for _, pattern, _ in LINES))}
    lines |= {row.name: [row.speed_up()] for row in data.rows() if row.name not in taken}
    return {title: sorted(filter(None, values)) for title, values in lines.items() if any(values)}


def speed_ups(data: Measurements, path: Path) -> None:
    lines = speed_up_lines(data)
    figure, axes = _ratio_plot(
        list(lines), "Speed against the best accurate peer, a dot for each row"
    )
    for y, values in enumerate(lines.values()):
        colors = [BLUE if v > TIE else ORANGE if v < 1 / TIE else INK for v in values]
        axes.scatter(values, [y] * len(values), s=40, c=colors, alpha=0.8, linewidths=0)
        _note(axes, y, units.ratios(values))
    _save(figure, [_dot(ORANGE, "slower"), _dot(INK, "within 5%"), _dot(BLUE, "faster")], path)


def programs(data: Measurements, path: Path) -> None:
    rows = sorted(data.rows(PROGRAMS), key=lambda row: -(row.speed_up() or 0))
    titles = [row.name.removeprefix(PROGRAMS) for row in rows]
    figure, axes = _ratio_plot(titles, "How many times as fast matfuse is, and over the best peer")
    peers = {**FRAMEWORKS, "PyTorch's attention": "PyTorch's attention"}
    legend = []
    for (title, peer), color in zip(peers.items(), (ORANGE, BLUE, GREEN, PURPLE), strict=True):
        ratios = [row.speed_up(peer) or math.nan for row in rows]
        axes.scatter(ratios, range(len(rows)), s=40, c=color, alpha=0.8, linewidths=0)
        legend.append(_dot(color, title))
    for y, row in enumerate(rows):
        _note(axes, y, units.ratio(row.speed_up() or math.nan))
    _save(figure, legend, path)


def study(data: Measurements, name: str, path: Path) -> None:
    records = data.times(name)
    variants, sizes = distinct(records, "variant"), sorted(distinct(records, "size"))
    figure, axes = _dot_plot(variants)
    legend = []
    for i, size in enumerate(sizes):
        color = (BLUE, ORANGE, GREEN, PURPLE)[i % 4]
        legend.append(_dot(color, units.size(size)))
        nudge = (i - (len(sizes) - 1) / 2) * 0.14  # so that equal times don't hide each other
        for key, face in [("seconds", color), ("with_copies", "none")]:
            points = [r for r in records if r["size"] == size and r.get(key)]
            heights = [variants.index(r["variant"]) + nudge for r in points]
            axes.plot([r[key] for r in points], heights, "o", color=color, mfc=face, markersize=5)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: units.duration(value).replace(".00", "").replace(".0 ", " "))
    )
    _save(figure, [*legend, _dot(INK, "alone"), _dot(INK, "with copies", hollow=True)], path)


def draw_all(folder: Path) -> None:
    data = Measurements(folder)
    if speed_up_lines(data):
        speed_ups(data, folder / "speedup.svg")
    if data.rows(PROGRAMS):
        programs(data, folder / "programs.svg")
    for name in data.studies():
        study(data, name, folder / f"study-{name}.svg")
