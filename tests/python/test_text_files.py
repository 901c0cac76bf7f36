"""Delimited text, as people and their programs save it."""

import numpy as np
import pytest

from program import assert_same, evaluate, read, refusal, run

TABLE = np.array([[1.5, -2, 3], [4, 5.25, 6e3]])
CLEAN = "1.5,-2,3\n4,5.25,6e3\n"

SAME_TABLE = {
    "commas": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  1.5  -2\t   3\n  4     5.25 6e3  \n",
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "1,5;-2;3\n4;5,25;6e3\n",
    "decimal commas and tabs": "1,5\t-2\t3\n4\t5,25\t6e3\n",
    "quoted decimal commas": '"1,5",-2,3\n4,"5,25",6e3\n',
    "padded": CLEAN.replace(",", " ,\t"),
    "quoted": '"1.5","-2","3"\n"4","5.25","6e3"\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "other spellings": "+1.5,\N{MINUS SIGN}2,3.\n4,.525E+1,6.0D+03\n",
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
}

SKIPPING = {
    "header": ("x,y,z\n" + CLEAN, "skipped line 1"),
    "header in Latin-1": (("Größe,y,z\n" + CLEAN).encode("latin-1"), "'Gr??e,y,z'"),
    "quoted header": ('"a, b","c ""d""",e\n' + CLEAN, "skipped line 1"),
    "title": ("Run 7; results\n\nx,y,z\n" + CLEAN, "skipped line 3"),
    "title with a number": ("Rows,2\n" + CLEAN, "skipped line 1"),
    "title over spaces": ("Results, final\n" + CLEAN.replace(",", " "), "skipped line 1"),
    "title like a row": ("Rows,2,\nx,y,z\n" + CLEAN, "skipped line 2"),
    "details": ("Rows,2\nRun,7\nSite,4\n,x,y,z\n0,1.5,-2,3\n1,4,5.25,6e3\n", "skipped line 4"),
    "units": ("x,y,z\n,kg,-\n" + CLEAN, "skipped line 2"),
    "groups": (",Size,Size\nx,y,z\n" + CLEAN, "skipped line 2"),
    "blank rows": ("1.5,-2,3\n\n  \n4,5.25,6e3\n", "2 blank lines, from line 2"),
    "margins": ("Title,,\n,,\nx,y,z\n" + CLEAN + ",,\n,,\n", "2 rows of empty cells at the end"),
    "comment": ("# x,y,z\n" + CLEAN, "1 comment line"),
    "row as a comment": ("1.5,-2,3\n#7,8,9\n4,5.25,6e3\n", "from line 2: '#7,8,9'"),
    "years": ("Country,2019,2020,2021\nUK,1.5,-2,3\nFR,4,5.25,6e3\n", "skipped line 1"),
    "years, falling": ("id;2020;2015;2010\nUK;1,5;-2;3\nFR;4;5,25;6e3\n", "skipped line 1"),
    "quoted numbers": ('"10","20","5"\n' + CLEAN, "skipped line 1"),
    "dates as names": ("2024-01,2024-02,2024-03\n" + CLEAN, "skipped line 1"),
    "quarters": ("Site,2024Q1,2024Q2,2024Q3\nA,1.5,-2,3\nB,4,5.25,6e3\n", "skipped line 1"),
    "index": ("index,x,y,z\n0,1.5,-2,3\n1,4,5.25,6e3\n", "column 1, 'index'"),
    "saved twice": (",Unnamed: 0,x,y,z\n0,7,1.5,-2,3\n1,3,4,5.25,6e3\n", "column 2"),
    "text anywhere": (
        'x,who,y,city,z,when\n1.5,Ann Lee,-2,"Rome, IT",3,2024-01-05 12:30\n4,,5.25,Oslo,6e3,\n',
        "column 6, 'when', which holds text or dates",
    ),
    "more text than numbers": (
        "a b c d 1.5 -2 3\ne f g h 4 5.25 6e3\n",
        "line 1 was read as data",
    ),
    "line breaks in cells": (
        'x,y,"z\r\n(m)",note\r\n1.5,-2,3,"was\r\n7,8,9,""ok"""\r\n4,5.25,6e3,5" tall\r\n',
        "line 1: a quoted cell goes on",
    ),
    "dates": ("5.1.2024;1,5;-2;3;9:05\n6.1.2024;4;5,25;6e3;9:10\n", "column 5"),
    "pandas": (",0,1,2\n0,1.5,-2,3\n1,4,5.25,6e3\n", "column 1"),
    "pandas, filtered": (",x,y,z\n7,1.5,-2,3\n3,4,5.25,6e3\n", "column 1"),
    "write.csv": ('"","V1","V2","V3"\n"1",1.5,-2,3\n"2",4,5.25,6e3\n', "column 1"),
    "write.csv2": ('"";"V1";"V2";"V3"\n"1";1,5;-2;3\n"2";4;5,25;6e3\n', "column 1"),
    "write.table": ('"V1" "V2" "V3"\n"1" 1.5 -2 3\n"2" 4 5.25 6e3\n', "column 1"),
    "row names": ("name,x,y,z\nfirst,1.5,-2,3\nsecond,4,5.25,6e3\n", "column 1"),
}

NAN = np.nan

TABLES = {
    "Country,2019,2020\nUK,1.5,2.5\n": [[1.5, 2.5]],
    "Country,2019,2020\nUK,15,25\n": [[15, 25]],
    "Country\t2019\nUK\t1.5\n": [[1.5]],
    "id,2019,2020\n7,1.5,2.5\n": [[7, 1.5, 2.5]],
    '"2019","2020"\n1.5,2.5\n': [[1.5, 2.5]],
    '"","2019","2020"\n"1",1.5,2\n': [[1.5, 2]],
    "name,born,died\nAda,1815,1852\nEmmy,1882,1935\n": [[1815, 1852], [1882, 1935]],
    "2019,2020\n2021,2022\n": [[2019, 2020], [2021, 2022]],
    "Wert\n1,50\n2,05\n": [[1.5], [2.05]],
    "x y\n1,50 3\n2,05 4,5\n": [[1.5, 3], [2.05, 4.5]],
    "Results\n\n1,2\n3,4\n": [[1, 2], [3, 4]],
    "h,m\n12,05\n13,00\n": [[12, 5], [13, 0]],
    "index,a\n0,1.5\n1,4.5\n": [[1.5], [4.5]],
    "index,a\n101.5,1\n99.5,4\n": [[101.5, 1], [99.5, 4]],
    "a,b\nTrue,1.5\n": [[1, 1.5]],
    "TRUE,false\n": [[1, 0]],
    "name,Na\nx,1\n": [[1]],
}

WITH_GAPS = {
    "a,b\n1,2\n,\n5,6\n": [[1, 2], [NAN, NAN], [5, 6]],
    "a;b\n;\n5;6\n": [[NAN, NAN], [5, 6]],
    "a\tb\n1\t2\n\t\n5\t6\n": [[1, 2], [NAN, NAN], [5, 6]],
    "a\tb\n1\t\n\t2\n": [[1, NAN], [NAN, 2]],
    "a;b\n#NV;2\n#WERT!;4,5\n": [[NAN, 2], [NAN, 4.5]],
    "1,2\n#DIV/0!,4\n": [[1, 2], [NAN, 4]],
    "1\n#N/A\n": [[1], [NAN]],
    "NA,NA\n1,2\n": [[NAN, NAN], [1, 2]],
    "1 NA\nnull 4\n": [[1, NAN], [NAN, 4]],
    "1,2,3\r\n4,,6\r\n": [[1, 2, 3], [4, NAN, 6]],
    ",2,3\n4,5,6\n": [[NAN, 2, 3], [4, 5, 6]],
    "1,2,\n4,5,6\n": [[1, 2, NAN], [4, 5, 6]],
    "x,y,z\n1,2,\n4,5,\n": [[1, 2, NAN], [4, 5, NAN]],
    "1\t\t3\n4\t5\t6\n": [[1, NAN, 3], [4, 5, 6]],
    'a\n1\n""\n3\n""\n': [[1], [NAN], [3], [NAN]],
    "name,x,y\nAnn,,\nBob,1,2\n": [[NAN, NAN], [1, 2]],
    "name,x\nAnn,1\nBob,\n": [[1], [NAN]],
}

REFUSED = {
    "": "no numbers",
    "x,y\n": "no row of numbers",
    "1,2,3\n4,5\n": "line 2 has 2 cells, but line 1 has 3",
    "1,2\n\n3,4,5\n": "line 3 has 3 cells",
    "1,2\n3,4x\n": "line 2, column 2: '4x' is not a number",
    "about 1,2,3\n4,5,6\n": "line 1, column 1: 'about 1' is not a number",
    "a,b\n5%,1\n6%,2\n": "choose other columns with --columns",
    "a,b\nlow,1\n7,2\nlow,3\n": "line 2, column 1",
    "1,2\n####,4\n": "line 2, column 1",
    "2019,2020\n1.5,2.5\n": "--skip-rows 0 or --skip-rows 1",
    "Sales\n\n2019,2020\n150,250\n": "--skip-rows 2 or --skip-rows 3",
    "nm,400,450\ns,0.1,0.2\n": "may be data, or part of the header",
    "a,b\n-,-\n1,2\n": "--skip-rows 1 or --skip-rows 2",
    "x\n\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}\n3\n": "line 2, column 1",
    "Wert\n1,5\n2,5\n": "2 cells (--delimiter ,), or have a decimal comma (--decimal ,)",
    "a,b\n12,000,5\n": "more cells than the header",
    "Month,1,2,3\nUK,5,7,2\n": "--skip-rows 0 or --skip-rows 1",
    "name,v\nAnn,pending\nBob,2\n": "'pending' is not a number",
    "1,50\n2,05\n": "line 2: '2,05'",
    "12,000\n13,500\n": "(--thousands ,)",
    "Total\n1,234.5\n2,500.25\n": "(--thousands ,)",
    "12 000\n13 500\n": "(--thousands space)",
    "1,2\nTotal,3\n": "line 2, column 1",
    "1,5;2\n1.234;3\n": "line 2, column 1",
    '"1,234",5\n"6,789",1\n': "may be decimal or may separate thousands",
    "1.500;2\n3;4\n": "the point in '1.500' may be decimal",
    '"1,234.5",5\n': "--thousands",
    "0,1,2\n0.5,1.5,2.5\n": "--skip-rows 0 or --skip-rows 1",
    "a b\n1 5 6\n2 7 8\n": "--skip-columns 0 or --skip-columns 1",
    "1.0,1e999\n": "does not fit in float64",
    "PK\3\4 and so on": "zip archive",
    CLEAN.encode("utf-16-le"): "byte-order mark",
    CLEAN.encode("utf-16")[:-1]: "cut off",
    "1,2,3\0\0\0\1": "neither .npy nor text",
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_spellings_give_the_same_table(name):
    table, said = read(SAME_TABLE[name])
    assert_same(table, TABLE)
    assert "skipped column 4" in said if name == "trailing separators" else said == ""


@pytest.mark.parametrize("name", SKIPPING)
def test_what_is_skipped_is_said(name):
    contents, note = SKIPPING[name]
    table, said = read(contents)
    assert_same(table, TABLE)
    assert note in said


@pytest.mark.parametrize("contents", TABLES)
def test_headers_and_data_are_told_apart(contents):
    assert_same(read(contents)[0], np.array(TABLES[contents]))


@pytest.mark.parametrize("contents", WITH_GAPS)
def test_what_is_missing_is_nan(contents):
    table, said = read(contents)
    assert_same(table, np.array(WITH_GAPS[contents]))
    assert "as NaN, from line" in said


@pytest.mark.parametrize(
    ("contents", "option"),
    [
        ("id,a\n1,5\n2,7\n", "--skip-columns 1"),
        ("400,450\n0.1,0.2\n", "--skip-rows 1"),
        ("0\n0.1\n0.2\n", "--skip-rows 1"),
        ("Dose,0.5,1\nA,3,4\n", "--skip-rows 1"),
        ("12,500\n13,250\n", "--thousands ,"),
        ("a\tb\n1\t2.000\n", "--thousands ."),
        ("name,x\nA,1\nB,2\nTotal,3\n", "--total-row keep"),
        ("name,x\nShell,1\nBP,2\nTotal,7\n", "--total-row skip"),
        ("name,x\nA,1\nB,2\nMean,1.5\n", "--total-row skip"),
        ("1,20\n2,30\n4,70\n7,120\n", "--total-row skip"),
        ("name,x\nA,1\nSubtotal,1\nB,2\nC,5\n", "line 3, 'Subtotal', was read as data"),
        ("1,2,\n3,4,\n", "list 3 in --columns"),
        ("a\n1\n\n3\n", "--empty-rows keep"),
        (",\n1,2\n", "--empty-rows keep"),
    ],
)
def test_a_less_likely_reading_is_named(contents, option):
    assert option in read(contents)[1]


@pytest.mark.parametrize(
    "contents",
    [
        "name,x,y\nA,1,5\nB,2,6\nTotal,3,11\n",
        "name,x,y\r\nA,1,5\r\nB,2,6\r\n\r\nGrand total:,3,\r\n# checked\r\n,,\r\n",
        "x;y;name\n1;5;A\n2;6;B\n3;5,5;SUMME\n",
        "x,y\n1,5\n2,6\nTotal,11\n",
        ",x,y\n0,1,5\n1,2,6\nAll,3,11",
    ],
)
def test_a_total_row_is_skipped(contents):
    table, said = read(contents)
    assert_same(table, np.array([[1, 5], [2, 6]]))
    assert "adds up" in said


@pytest.mark.parametrize("contents", REFUSED)
def test_refusals_name_the_line_and_the_cause(contents):
    assert REFUSED[contents] in refusal(contents)


@pytest.mark.parametrize(
    ("contents", "flags", "expected"),
    [
        ("A,1\nB,2\nTotal,3\n", ["--total-row", "keep"], [[1], [2], [3]]),
        ("A,1\nB,2\nMean,1.5\n", ["--total-row", "skip"], [[1], [2]]),
        ("A,1\nB,2\nTotal,7\n", [], [[1], [2], [7]]),
        ("1,2,\n3,4,\n", ["--columns", "1,2,3"], [[1, 2, np.nan], [3, 4, np.nan]]),
        ("0,1\n0.5,1.5\n", ["--skip-rows", 0], [[0, 1], [0.5, 1.5]]),
        ("0,1\n0.5,1.5\n", ["--skip-rows", 1], [[0.5, 1.5]]),
        ("2024-01-05,1,2\n", ["--skip-columns", 1], [[1, 2]]),
        ("1,5\n2,5\n", ["--decimal", ","], [[1.5], [2.5]]),
        ("1,234\t2\n", ["--decimal", ","], [[1.234, 2]]),
        ("n\n12,000\n950\n", ["--thousands", ","], [[12000], [950]]),
        ('a,b\n"1,234.5",5\n', ["--thousands", ","], [[1234.5, 5]]),
        ("1.234,5;-1.000\n", ["--thousands", "."], [[1234.5, -1000]]),
        ("1\u00a0234,5;2 000\n", ["--thousands", "space"], [[1234.5, 2000]]),
        ("12 000\n13 500\n", ["--thousands", "space"], [[12000], [13500]]),
        ("Wert\n1,5\n", ["--delimiter", ","], [[1, 5]]),
        ("index,a\n0,5\n", ["--skip-columns", 0], [[0, 5]]),
        ("1,2\n,\n5,6\n", ["--empty-rows", "skip"], [[1, 2], [5, 6]]),
        (",\n1,2\n,\n", ["--empty-rows", "keep"], [[NAN, NAN], [1, 2], [NAN, NAN]]),
        ("a\n1\n\n3\n", ["--empty-rows", "keep"], [[1], [NAN], [3]]),
        ("a,b,c\n1,5%,3\n", ["--columns", "c,A"], [[3, 1]]),
        ('"a, b",c\nkg,m\n1,2\n', ["--columns", '"a, b"'], [[1]]),
        ("1,2,3\n", ["--columns", "3,1"], [[3, 1]]),
        ("# x y\n1 2\n", ["--columns", "y"], [[2]]),
        ("2,1\n5,6\n", ["--skip-rows", 1, "--columns", "1"], [[6]]),
        ('"x" "y"\n"1" 5 6\n', ["--columns", "x"], [[5]]),
        ("1|2\n", ["--delimiter", "|"], [[1, 2]]),
    ],
)
def test_options_settle_doubts(contents, flags, expected):
    assert_same(read(contents, *flags)[0], np.array(expected))


@pytest.mark.parametrize(
    ("contents", "flags", "cause"),
    [
        ("a,b\n1,2\n", ["--columns", "c"], "no column is called 'c': the header has 'a', 'b'"),
        ("1,2\n", ["--columns", "3"], "from 1 to 2"),
        ("a,a\n1,2\n", ["--columns", "a"], "columns 1 and 2 are both called 'a'"),
        ("a,b\n1,2\n", ["--columns", "a,1"], "chosen twice"),
        ("a,b\nx,2\n", ["--columns", "a"], "'x' is not a number"),
        ("1,\n3,4\n", ["--dtype", "int32"], "line 1, column 2: the value is missing"),
        ("1,23\n", ["--thousands", ","], "'1,23' is not a number"),
    ],
)
def test_options_that_do_not_fit_are_refused(contents, flags, cause):
    assert cause in refusal(contents, *flags)


def test_each_input_has_its_own_columns(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,2,3\n4,5,6\n")
    words = ["X.T @ y", "X=t.csv", "y=t.csv", "--columns", "y=c", "--columns", "a,b"]
    assert_same(evaluate(*words, cwd=tmp_path)[0], np.array([[27], [36]]))


def test_integers_are_exact():
    assert_same(read(f"{2**53 + 1} {-(2**63)}")[0], np.array([[2**53 + 1, -(2**63)]]))
    assert_same(read(f"1 {2**64 - 1}")[0], np.array([[1, 2**64 - 1]], "uint64"))
    whole = read(f"12.0 1e3 {2**53 + 1}.0", "--dtype", "int64")[0]
    assert_same(whole, np.array([[12, 1000, 2**53 + 1]]))


@pytest.mark.parametrize("contents", [f"0.5 {2**53 + 1}", f"-1 {2**64 - 1}", f"1 {10**30}"])
def test_an_integer_is_not_rounded_in_silence(contents):
    table, said = read(contents)
    assert table.dtype == "float64"
    assert "line 1, column 2" in said
    assert "rounded" in said


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [("128", "int8"), ("-1", "uint8"), ("2", "bool"), ("1.5", "int32"), ("nan", "int64"),
     ("1e39", "float32"), (2**63, "int64")],
)  # fmt: skip
def test_a_value_must_fit_the_chosen_dtype(cell, dtype):
    assert f"line 2, column 1: '{cell}'" in refusal(f"1\n{cell}\n", "--dtype", dtype)


def test_extreme_floats():
    expected = np.array([[np.nan, np.inf, -np.inf, 0, 5e-324]])
    assert_same(read("NaN,Inf,-infinity,1e-400,5e-324")[0], expected)


def test_a_long_file_is_read_in_parts(tmp_path):
    table = np.arange(600_000.0).reshape(-1, 3) + 7
    table[-1, -1] = 0.5
    lines = [",".join(f"{value:.7g}" for value in row) for row in table]
    path = tmp_path / "long.csv"
    path.write_bytes("\r\n".join(lines).encode())
    assert_same(evaluate("A", f"A={path}")[0], table)

    lines[70_000], lines[150_000] = "1,2,x", "1,2"
    path.write_bytes("\r\n".join(lines).encode())
    assert "line 70001, column 3" in run("eval", "A", f"A={path}", status=1).stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("shift", range(-2, 3))
def test_a_line_may_end_anywhere_near_the_end_of_a_part(tmp_path, end, shift):
    table = np.arange(150_000).reshape(-1, 2) + 10**6
    lines = [f"{a},{b}" for a, b in table]
    lines[0] = lines[0].ljust(2**19 + shift)
    lines[9] = lines[9].ljust(3 * 2**19)
    lines[30_000:30_000], lines[70_000:70_000] = ["# a remark"], [""]
    path = tmp_path / "long.csv"
    path.write_bytes(end.join(lines).encode())
    assert_same(evaluate("A", f"A={path}")[0], table)

    lines[-2] = "1,x"
    path.write_bytes(end.join(lines).encode())
    assert f"line {len(lines) - 1}, column 2" in run("eval", "A", f"A={path}", status=1).stderr


def test_a_wide_first_row_allocates_nothing():
    assert "line 2 has 2 cells" in refusal("1," * 300_000 + "1\n" + "1,1\n" * 300_000)
