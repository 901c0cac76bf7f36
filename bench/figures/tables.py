"""The blocks that a page can ask for. Each takes the measurements and the marker's words."""

import math
import statistics
from collections.abc import Callable

from bench.figures import units
from bench.figures.measurements import (
    FRAMEWORKS,
    PROGRAMS,
    TIE,
    Measurements,
    Record,
    Row,
    distinct,
)

NOT_MEASURED = "Not measured."

# Title, row, and the peer if it is not the best one. DSYRK does less than a whole Gram matrix,
# but is the harder test.
HEADLINE = [
    ("`(a @ b + c) ** 2` in a loop, 1000², float32, a step", "pipeline/1000", None),
    ("The same at 128²", "pipeline/128", None),
    ("Product, 4096², float32", "matmul/float32/4096", None),
    ("Product, 4096², float64", "shapes/float64/large/4096x4096x4096", None),
    ("`(a + b.T) @ c @ d.T`, 1024², int32", "chain_product/1024", None),
    ("`a.T @ a`, 4096², float64", "gram/float64/4096", "DSYRK, one triangle"),
    ("Triangular reduction, 2000², float64", "triangular_reduce/2000", None),
    ("Comparing 10M pairs of 2x2 matrices", "compare/10M/2x2", None),
    ("Exclusive scan, 2²⁸, float32", "scan/2^28/float32", None),
    ("Six-point stencil, 512³, float32", "stencil6/512", None),
    ("100 column sweeps, 8192², float64", "sweep/100/8192", None),
]

COUNTERS = {
    "dram": "DRAM",
    "l2": "L2",
    "l1": "L1 and shared",
    "issue": "Issue slots",
    "tensor": "Tensor cores",
    "warps": "Occupancy",
}


def _table(columns: list[str], lines: list[list[str]], *, text: tuple[int, ...] = (0,)) -> str:
    """Columns are numbers, set to the right, unless they are among `text`."""
    if not lines:
        return NOT_MEASURED
    rule = ["---" if i in text else "--:" for i in range(len(columns))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [columns, rule, *lines])


def _time(timing: Record | None) -> str:
    return units.duration(timing["microseconds"] / 1e6) if timing else ""


def _named_time(timing: Record | None) -> str:
    return f"{_time(timing)} {timing['name']}" if timing else ""


def _comparison(row: Row, against: str | None = None) -> list[str]:
    speed_up = row.speed_up(against)
    fault = "**failed**" if row.record["failure"] else "**wrong result**"
    return [
        _time(row.ours) if row.record["right"] else fault,
        _named_time(row.peer(against)),
        units.ratio(speed_up) if speed_up else "",
    ]


def _rows_table(chosen: list[Row]) -> str:
    columns = ["Row", "matfuse", "Best accurate peer", "Speed-up", "Yardstick"]
    lines = [
        [
            f"`{row.name}`" + (", a step" if row.record["steps"] > 1 else ""),
            *_comparison(row),
            _named_time(row.yardstick()),
        ]
        for row in chosen
    ]
    used = [i for i in range(len(columns)) if any(line[i] for line in lines)]
    return _table(
        [columns[i] for i in used],
        [[line[i] for i in used] for line in lines],
        text=tuple(at for at, i in enumerate(used) if columns[i] not in ("matfuse", "Speed-up")),
    )


def machine(data: Measurements) -> str:
    if not data.benchmark:
        return NOT_MEASURED
    facts = data.benchmark["machine"]
    hardware = f"{facts['cpu']} ({facts['cores']} cores)"
    software = [f"{name} {version}" for name, version in data.benchmark["versions"].items()]
    if "gpu" in facts:
        hardware = f"{facts['gpu']} and {hardware}"
        for part in ("runtime", "driver"):
            major, rest = divmod(facts[f"cuda_{part}"], 1000)
            software.append(f"CUDA {part} {major}.{rest // 10}")
    return f"Measured on {data.benchmark['date'][:10]}, on {hardware}, with {', '.join(software)}."


def headline(data: Measurements) -> str:
    by_name = {row.name: row for row in data.rows()}
    lines = [
        [title, *_comparison(by_name[name], against)]
        for title, name, against in HEADLINE
        if name in by_name
    ]
    return _table(["Work", "matfuse", "Best accurate peer", "Speed-up"], lines, text=(0, 2))


def programs(data: Measurements) -> str:
    """Geometric means over the whole programs."""
    found = data.rows(PROGRAMS)
    if not found:
        return NOT_MEASURED

    def line(title: str, peer: str | None) -> list[str]:
        ratios = [row.speed_up(peer) or math.nan for row in found]
        return [title, units.ratio(statistics.geometric_mean(ratios)), units.ratios(ratios)]

    peers = {"The fastest peer for each": None, **FRAMEWORKS}
    columns = [f"{len(found)} whole programs, against", "Geometric mean", "Range"]
    return _table(columns, [line(title, peer) for title, peer in peers.items()])


def rows(data: Measurements, *patterns: str) -> str:
    return _rows_table(data.rows(*patterns))


def ranges(data: Measurements, *prefixes: str) -> str:
    """A column for each prefix, and a line for each word that follows one in the rows' names."""
    kinds: dict[str, dict[str, list[float]]] = {}
    for prefix in prefixes:
        for row in data.rows(prefix):
            if speed_up := row.speed_up():
                kind = row.name.removeprefix(prefix).partition("/")[0]
                kinds.setdefault(kind, {}).setdefault(prefix, []).append(speed_up)
    lines = [
        [f"`{kind}`", *(units.ratios(found.get(prefix, [])) for prefix in prefixes)]
        for kind, found in kinds.items()
    ]
    return _table(["Kind", *(f"`{prefix}`" for prefix in prefixes)], lines)


def spread(data: Measurements, prefix: str) -> str:
    """Of the times of rows that have no peer."""
    times = sorted(
        (row.ours["microseconds"] / 1e6, row.name.removeprefix(prefix))
        for row in data.rows(prefix)
        if row.ours and row.record["right"]
    )
    if not times:
        return NOT_MEASURED
    least, most = (f"{units.duration(time)} for `{name}`" for time, name in (times[0], times[-1]))
    median = units.duration(statistics.median(time for time, _ in times))
    return f"The {len(times)} rows of `{prefix}` take {least} to {most}. The median is {median}."


def losses(data: Measurements) -> str:
    if not data.rows():
        return NOT_MEASURED
    lost = [row for row in data.rows() if row.is_lost()]
    others = [value for row in data.rows() if not row.is_lost() and (value := row.speed_up())]
    wins = sum(value > TIE for value in others)
    tally = (
        f"Against the best accurate peer, matfuse wins {wins} rows, is within {TIE - 1:.0%} on "
        f"{len(others) - wins}, and loses {len(lost)}."
    )
    return f"{tally}\n\n{_rows_table(lost)}" if lost else tally


def cpu(data: Measurements) -> str:
    """The run that is kept apart, since it needs no GPU and is made on another machine."""
    data = Measurements(data.folder, "cpu.json")
    jobs, peers = data.rows("jobs/"), ["JAX", "Numba", "NumPy"]
    if not jobs:
        return NOT_MEASURED
    ratios = [[row.speed_up(peer) or math.nan for peer in peers] for row in jobs]
    lines = [
        [f"`{row.name}`", _time(row.ours), *map(units.ratio, over)]
        for row, over in zip(jobs, ratios, strict=True)
    ]
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    lines.append(["Geometric mean", "", *map(units.ratio, means)])
    table = _table(["Row", "matfuse", *(f"Over {peer}" for peer in peers)], lines)
    return f"{machine(data)}\n\n{table}\n\n{rows(data, 'cpu/')}"


def cpu_rows(data: Measurements, *patterns: str) -> str:
    return rows(Measurements(data.folder, "cpu.json"), *patterns)


def _study_times(records: list[Record]) -> str:
    found = {(record["variant"], record["size"]): record for record in records}
    columns = [
        (size, key, f"{units.size(size)}, {title}")
        for key, title in [("seconds", "alone"), ("with_copies", "with copies")]
        for size in sorted(distinct(records, "size"))
    ]

    def cell(variant: str, size: int, key: str) -> str:
        seconds = found.get((variant, size), {}).get(key)
        return units.duration(seconds) if seconds else ""

    lines = [
        [variant, *(cell(variant, size, key) for size, key, _ in columns)]
        for variant in distinct(records, "variant")
    ]
    return _table(["Variant", *(title for _, _, title in columns)], lines)


def _study_counters(records: list[Record]) -> str:
    lines = [
        [r["variant"], units.size(r["size"]), units.traffic(r["dram_bytes"])]
        + [f"{r[counter]:.0f}%" for counter in COUNTERS]
        for r in records
    ]
    return _table(
        ["Counters, as shares of peak", "Size", "DRAM traffic", *COUNTERS.values()], lines
    )


def study(data: Measurements, name: str) -> str:
    times, counters = _study_times(data.times(name)), data.counters(name)
    return f"{times}\n\n{_study_counters(counters)}" if counters else times


BLOCKS: dict[str, Callable[..., str]] = {
    "machine": machine,
    "headline": headline,
    "programs": programs,
    "rows": rows,
    "ranges": ranges,
    "spread": spread,
    "losses": losses,
    "cpu": cpu,
    "cpu_rows": cpu_rows,
    "study": study,
}
