"""Numbers as the tables and charts show them: three significant digits, and a unit."""


def number(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def _scaled(value: float, units: list[str]) -> str:
    for unit in units[:-1]:
        if value < 999.5:
            return f"{number(value)} {unit}"
        value /= 1000
    return f"{number(value)} {units[-1]}"


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e6, ["µs", "ms", "s"])


def traffic(count: float) -> str:
    return _scaled(count / 1e3, ["kB", "MB", "GB"])


def ratio(value: float) -> str:
    return f"{value:.2f}x" if value < 1 else f"{number(value)}x"


def ratios(values: list[float]) -> str:
    """The least to the greatest."""
    ends = (min(values), max(values)) if values else ()
    return " to ".join(dict.fromkeys(map(ratio, ends)))


def size(count: int) -> str:
    return f"{count:,}" if count >= 10_000 else str(count)
