"""Files as people save them give the clean file's sequences, or a message that names the cause."""

import datetime
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

import markova as mk
from markova.data.tables import read_table

CLEAN = """user,at,page
b,2024-01-14,café
a,2024-01-13,home
b,2024-01-02,home
a,2024-02-01,007
a,2024-01-03,7
"""
EXPECTED = {"b": ["home", "café"], "a": ["7", "home", "007"]}
COLUMNS = {"value": "page", "id": "user", "time": "at"}


def contents(data):
    codes, labels = data.encode()
    parts = data.split(np.array([None if code < 0 else labels[code] for code in codes], object))
    return parts.tolist() if data.single else [part.tolist() for part in parts]


def by_id(data):
    return dict(zip(data.ids, contents(data), strict=True))


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="visits.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return mk.read_sequences(tmp_path / name, **options)

    return from_content


def dated(spelling):
    rows = [line.split(",") for line in CLEAN.splitlines()[1:]]
    lines = [f'{user},"{datetime.date.fromisoformat(at):{spelling}}",{page}' for user, at, page in rows]
    return "\n".join(["user,at,page", *lines])


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "header case": CLEAN.replace("user,at,page", " User ,AT,Page "),
    "blank rows": CLEAN.replace("home\n", "home\n\n,,\n"),
    "title": f"Visits, first quarter\n\n{CLEAN}",
    "joined exports": CLEAN.replace("b,2024-01-02", "user,at,page\nb,2024-01-02"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%b %d, %Y"),
    "clock": dated("%d.%m.%Y 01:30 PM"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_variants(read, variant):
    assert by_id(read(VARIANTS[variant], **COLUMNS)) == EXPECTED


def test_frames_and_binary_files(tmp_path):
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    frame.write_parquet(tmp_path / "v.parquet")
    frame.write_excel(tmp_path / "v.xlsx")
    pandas = pd.DataFrame(frame.to_dict(as_series=False))
    shared_categories = pl.concat([frame, frame.with_columns(page=pl.lit("x"))]).cast(
        {"page": pl.Categorical}
    )[:5]
    forms = [
        frame,
        frame.lazy(),
        shared_categories,
        pandas,
        pandas.astype({"page": "category"}).set_index("user"),
    ]
    for source in (*forms, tmp_path / "v.parquet", tmp_path / "v.xlsx"):
        data = mk.read_sequences(source, **COLUMNS)
        assert by_id(data) == EXPECTED
        assert list(data.encode()[1]) == ["007", "7", "café", "home"]


@pytest.mark.parametrize("users", [1, 3, 400])
def test_a_shuffled_log_is_grouped_sorted_and_aligned(users):
    generator = np.random.default_rng(0)
    log = pd.DataFrame(
        {"user": generator.integers(users, size=3000), "at": generator.integers(50, size=3000)}
    )
    log["page"] = np.arange(3000)
    data = mk.read_sequences(log, **COLUMNS)
    expected = log.sort_values("at", kind="stable").groupby("user")["page"].agg(list).to_dict()
    assert by_id(data) == expected
    assert data.align(contents(data)).tolist() == list(range(3000))
    assert data.align(data.times).tolist() == log["at"].tolist()


def test_labels_stay_as_typed(read):
    assert contents(read("state\n007\n7\nyes\nno\nNA\n")) == ["007", "7", "yes", "no", "NA"]
    assert contents(read("day,state\n1,10\n2,NA\n3,-2\n4,\n", time="day")) == [10, None, -2, None]


def test_numbers(read):
    assert read("t;x\n1;1,5\n2;NA\n3;1.200,25\n", value="x").numbers()[[0, 2], 0].tolist() == [1.5, 1200.25]
    with pytest.raises(mk.InputError, match="decimal comma or a thousands comma"):
        read('t,x\n1,"1,500"\n', value="x").numbers()


def test_a_wide_table(read):
    data = read("id,w,t1,t2,t3\nx,2,a,,b\ny,1,b,a,\n", steps="t1:t3", id="id", weight="w")
    assert by_id(data) == {"x": ["a", None, "b"], "y": ["b", "a"]}
    assert data.weights.tolist() == [2, 1]
    assert data.align(contents(data)).tolist() == [["a", None, "b"], ["b", "a", None]]


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("sun rain sun\nrain rain\n", "a.txt", [["sun", "rain", "sun"], ["rain", "rain"]]),
        ("sun\nrain\n\nsun\n", "a.txt", ["sun", "rain", "sun"]),
        ("home > my cart\nhome\n", "a.txt", [["home", "my cart"], ["home"]]),
        ("1,2,1,1\n", "a.txt", [1, 2, 1, 1]),
        ("ACCA\n", "a.txt", list("ACCA")),
        (">one first\nAC\ngt\n>two\nTT\n", "a.fa", [list("ACGT"), list("TT")]),
        (gzip.compress(b">one\r\nAC\r\n"), "a.fasta.gz", list("AC")),
    ],
)
def test_plain_text(read, content, name, expected):
    assert contents(read(content, name)) == expected


def test_dates_that_read_both_ways_need_a_format(read):
    text = "at,page\n01/02/2024,a\n02/01/2024,b\n"
    with pytest.raises(mk.InputError, match=r"day-first or month-first.*--date-format"):
        read(text, time="at")
    assert contents(read(text, time="at", date_format="%d/%m/%Y")) == ["b", "a"]
    assert contents(read("at,page\nQ1 2025,a\n2024-Q4,b\n", time="at")) == ["b", "a"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("user,at,page\n", COLUMNS, "no rows"),
        (CLEAN, {}, "'user', 'at', 'page'"),
        (CLEAN, {"value": "pgae"}, "no column 'pgae'"),
        (CLEAN[:-6], COLUMNS, "cut off"),
        (gzip.compress(CLEAN.encode())[:-12], COLUMNS, "cut off"),
        (b"PAR1\0\0\0\0", COLUMNS, "cut off"),
        (b"PK\x03\x04\0\0", COLUMNS, "spreadsheet"),
        (CLEAN.replace("home", '"home', 1), COLUMNS, "line 3"),
        (CLEAN.replace("2024-02-01", "soon"), COLUMNS, "'soon'.*line 5"),
        (CLEAN.replace("a,2024-02", ",2024-02"), COLUMNS, "line 5.*no id"),
        (CLEAN.replace("007", "my,page"), COLUMNS, "line 5.*beyond"),
    ],
)
def test_bad_files(read, content, options, message):
    with pytest.raises(mk.InputError, match=message):
        read(content, **options)


BODY = "".join(f"{row // 7},{row - 50},page-{row % 5},note {row}\n" for row in range(45_000))
LATE_ROWS = [
    "",
    "007,1,page-1,x\n",
    "+7,1,page-1,x\n",
    " 7,1,page-1,x\n",
    "7,,,x\n",
    "7,1,page-1\n07,1,page-1,x\n",
    "\n,,,\n",
    "user,at,page,note\n",
    '7,1,"a,\nb",x\n',
    "99999999999999999999,1,é,x\n",
]


@pytest.mark.parametrize("late", LATE_ROWS)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_large_file_reads_as_its_parts_do(tmp_path, late, encoding):
    def cells(text):
        ending = "\n" if encoding == "utf-8" else "\r\n"
        (tmp_path / "t.csv").write_text(f"Title\n\nuser,at,page,note\n{text}", encoding, newline=ending)
        table = read_table(tmp_path / "t.csv")
        return table, table.to_frame().rows()

    tail = (
        f"{late}1,2,café,le thé est très bon et déjà prêt à être servi\n"
        if "é" in late
        else f"{late}1,2,page-0,x\n"
    )
    table, rows = cells(BODY + tail)
    assert rows == [tuple(line.split(",")) for line in BODY.splitlines()] + cells(f"0,0,a,b\n{tail}")[1][1:]
    assert table.columns[0].where(44_999) == "line 45003 of t.csv"
    if not late:
        assert table.columns[0].cells.dtype == pl.Int64  # by the quick way


@pytest.mark.parametrize("form", ["2024-03-01 {}", "2024-03-01T{}", "2024-03-01T{}Z"])
def test_fractions_count_after_whole_seconds(form):
    times = [form.format(clock) for clock in ("10:00:01", "10:00:00.5", "10:00:00.25")]
    data = mk.read_sequences(pl.DataFrame({"at": times, "step": [2, 1, 0]}), time="at")
    assert data.numbers().ravel().tolist() == [0, 1, 2]
