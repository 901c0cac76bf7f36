"""The manual's tables and charts say what was measured."""

import json
from pathlib import Path

import pytest

from bench import report
from bench.figures import pages, tables, units
from bench.figures.measurements import Measurements
from bench.harness import Result, Timing

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path):
    peers = [
        Timing("rough", 1, accurate=False),
        Timing("copy", 2, competes=False),
        Timing("slow", 9000),
        Timing("best", 30),
    ]
    results = [
        Result("win", [Timing("matfuse", 10), *peers]),
        Result("loss", [Timing("matfuse", 60), *peers]),
        Result("wrong", [Timing("matfuse", 1, accurate=False), *peers]),
    ]
    report.write_json(tmp_path / "benchmark.json", results)
    case = {"study": "scan", "size": 64}
    study = {
        "serial": [case | {"variant": "serial loop", "seconds": 2}],
        "times": [case | {"variant": "tiled", "seconds": 1e-5, "with_copies": 3e-3}],
    }
    (tmp_path / "study.json").write_text(json.dumps(study))
    return tmp_path


def test_the_committed_tables_match_the_committed_measurements():
    assert not list(pages.out_of_date(ROOT)), "run `make figures`"


def test_only_accurate_peers_that_do_the_same_work_count(folder):
    assert tables.rows(Measurements(folder), "win").splitlines()[2] == (
        "| `win` | 10.0 µs | 30.0 µs best | 3.00x | 2.00 µs copy |"
    )


def test_slower_rows_and_wrong_results_are_losses(folder):
    tally, _, _, _, loss, wrong = tables.losses(Measurements(folder)).splitlines()
    assert tally.endswith("wins 1 rows, is within 5% on 0, and loses 2.")
    assert "| 0.50x |" in loss
    assert "**wrong result**" in wrong and "30.0x" not in wrong


def test_ranges_sum_up_each_kind_of_row(tmp_path):
    times = {"a/thin/1": 10, "a/thin/2": 40, "a/deep/1": 20, "b/thin/1": 5}
    results = [Result(row, [Timing("matfuse", t), Timing("peer", 20)]) for row, t in times.items()]
    report.write_json(tmp_path / "benchmark.json", results)
    assert tables.ranges(Measurements(tmp_path), "a/", "b/").splitlines()[2:] == [
        "| `thin` | 0.50x to 2.00x | 4.00x |",
        "| `deep` | 1.00x |  |",
    ]


def test_a_spread_names_its_ends(tmp_path):
    times = {"first/a": 3e6, "first/b": 2e5, "first/c": 1e6, "other": 1}
    results = [Result(row, [Timing("matfuse", time)]) for row, time in times.items()]
    report.write_json(tmp_path / "benchmark.json", results)
    assert tables.spread(Measurements(tmp_path), "first/") == (
        "The 3 rows of `first/` take 200 ms for `b` to 3.00 s for `a`. The median is 1.00 s."
    )


def test_programs_have_a_geometric_mean_for_each_peer(tmp_path):
    def program(name, torch, jax):
        peers = Timing("torch.compile graph", torch), Timing("JAX", jax), Timing("CuPy", 50)
        return Result(f"programs/{name}", [Timing("matfuse", 1), *peers])

    report.write_json(tmp_path / "benchmark.json", [program("a", 2, 32), program("b", 18, 8)])
    table = tables.programs(Measurements(tmp_path))
    assert "| The fastest peer for each | 4.00x | 2.00x to 8.00x |" in table
    assert "| torch.compile | 6.00x |" in table


def test_a_block_is_replaced_and_the_rest_kept(folder):
    page = folder / "page.md"
    page.write_text("Before\n<!-- figures: study scan -->\nstale\n<!-- /figures -->\nAfter\n")
    text = pages.filled(page, Measurements(folder))
    assert text.startswith("Before\n") and text.endswith("\nAfter\n") and "stale" not in text
    assert "| serial loop | 2.00 s |  |\n| tiled | 10.0 µs | 3.00 ms |" in text


def test_an_unended_block_does_not_swallow_the_page(folder):
    page = folder / "page.md"
    page.write_text(
        "<!-- figures: losses -->\nProse\n<!-- figures: losses -->\n<!-- /figures -->\n"
    )
    with pytest.raises(ValueError, match="to end it"):
        pages.filled(page, Measurements(folder))


def test_rounding_up_moves_to_the_next_unit():
    assert [units.duration(s) for s in (999.4e-6, 999.6e-6)] == ["999 µs", "1.00 ms"]


def test_charts_show_losses_and_repeat_exactly(folder):
    charts = pytest.importorskip("bench.figures.charts")
    assert charts.speed_up_lines(Measurements(folder)) == {"win": [3], "loss": [0.5]}

    def drawn():
        charts.draw_all(folder)
        return {path.name: path.read_text() for path in folder.glob("*.svg")}

    first = drawn()
    assert set(first) == {"speedup.svg", "study-scan.svg"}
    assert drawn() == first
