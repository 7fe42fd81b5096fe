"""Tables in the shapes that instruments export: preambles, blocks, events and odd rows."""

import bz2
import gzip
import json
import lzma
import re
import shlex
import warnings
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiolearn.cli import parser
from ratiolearn.cli.arguments import read_options
from ratiolearn.recordings.files import selection
from ratiolearn.recordings.files.clock import read_clock
from ratiolearn.recordings.files.reading import read_recording

N = 120
VALUES = (np.random.default_rng(0).normal(size=(N, 4)) * 20).round(3)
NAMES = ["Flow", "Belt", "Pulse", "Skin"]
UNNAMED = [f"column {k}" for k in range(1, 5)]
HEADER = ",".join(NAMES)
BARE = [",".join(f"{value:.3f}" for value in row) for row in VALUES]
TIMED = [f"{k / 250:.3f},{row}" for k, row in enumerate(BARE)]
STAMPED = [f"2024-03-05 10:00:00.{4 * k:03},{row}" for k, row in enumerate(BARE)]
KEYED = ["Interval=,0.004 s", "Start=,4.5e+004,05/03/2024 10:00:00", "DateFormat=,"]
KEYED += [f"ChannelTitle=,{HEADER}", "Range=,10 V,10 V,2 V,5 V", "UnitName=,V,V,V,V"]
KEYED += ["TopValue=,10,10,2,5"]
EVENT = "2024-03-05 10:00:00.032,,,,,/band/blink"
PARSER = parser()


@pytest.fixture
def read(tmp_path):
    """Reads lines as `separate` would with these flags."""

    def read(lines, flags="", name="data.txt", delimiter=","):
        path = tmp_path / name
        if lines is not None:
            path.write_text("".join(f"{line}\n" for line in lines).replace(",", delimiter), "utf-8")
        options = PARSER.parse_args(["separate", str(path), "--out", "-", *shlex.split(flags)])
        with warnings.catch_warnings(record=True, action="always") as caught:
            recording = read_recording(path, read_options(options))
            chosen = selection.select_channels([recording], options.columns, options.drop)
            table = selection.numbers(recording, chosen.channels, options.gaps)
            clock = read_clock(recording, chosen.channels, None)
        said = "\n".join(str(each.message) for each in caught)
        return SimpleNamespace(
            **vars(chosen), **vars(clock), table=table, recording=recording, said=said
        )

    return read


def inserted(lines, before_row):
    for row, extra in sorted(before_row.items(), reverse=True):
        lines = [*lines[:row], extra, *lines[row:]]
    return lines


def with_column(lines, cells):
    return [f"{line},{cell}" for line, cell in zip(lines, cells, strict=True)]


def every(n, filler):
    return [f"{np.sin(k):.3f}" if k % n == 0 else filler for k in range(1, N + 1)]


# The lines, and the names and the rate that they should give.
EXPORTS = {
    "keyed lines": (KEYED + TIMED, NAMES, 250),
    "keyed lines and no time": (KEYED + BARE, NAMES, 250),
    "keyed lines and dates": (KEYED + STAMPED, NAMES, 250),
    "keys with colons": (["Sample rate:,0.25 kHz", f"Kanal:,{HEADER}", *BARE], NAMES, 250),
    "a key with no mark": ([f"Channel,{HEADER}", "Unit,V,V,V,V", *BARE], NAMES, None),
    "a key in the first name's cell": (["# fs=250", f"# columns: {HEADER}", *BARE], NAMES, 250),
    "names in one cell": (
        ["title:x, sampling:128, labels:Flow Belt Pulse Skin, chan:4", *BARE],
        NAMES,
        128,
    ),
    "as many facts as columns": (["title:x, day:3, who:p1, gain=8", *BARE], UNNAMED, None),
    "facts above names": (["a:x, b:1, c:2, d:3, e:4, rate:eeg_128", HEADER, *BARE], NAMES, None),
    "names with colons": (["E:1,E:2,E:3,E:4", *BARE], ["E:1", "E:2", "E:3", "E:4"], None),
    "counts": (["x.acq", "4 msec/sample", HEADER, f"{N},{N},{N},{N},", *BARE], NAMES, 250),
    "counts and no time": ([f"sec,{HEADER}", f",{N},{N},{N},{N}", *TIMED], NAMES, 250),
    "a comment after a row": (KEYED + with_column(TIMED, [""] * 119 + ["#* cue 1"]), NAMES, 250),
    "a marker with no name": ([f"time,{HEADER}", *with_column(TIMED, [0] * N)], NAMES, 250),
    "a counter, and a marker with no name": (
        [f"Sample,{HEADER}", *(f"{k},{row},{k // 100}" for k, row in enumerate(BARE))],
        NAMES,
        None,
    ),
    "events in a column of their own": (
        [f"Stamp,{HEADER},Elements", *inserted(STAMPED, {0: EVENT, 9: EVENT})],
        NAMES,
        250,
    ),
    "coded events and no clock": ([f"{HEADER},code", *inserted(BARE, {50: ",,,,7"})], NAMES, None),
    "events among labels": (
        [f"t,{HEADER},task", *inserted(with_column(TIMED, ["a"] * N), {50: "0.198,,,,,cue"})],
        NAMES,
        250,
    ),
    "a sensor that is 0 between samples": (
        [f"{HEADER},x", *with_column(BARE, every(4, 0))],
        NAMES,
        None,
    ),
    "a sensor that is empty between samples": (
        [f"{HEADER},x", *with_column(BARE, every(2, ""))],
        NAMES,
        None,
    ),
    "a sensor that repeats its samples": (
        [f"{HEADER},x", *with_column(BARE, np.sin(np.arange(N) // 3).round(3))],
        NAMES,
        None,
    ),
    "a margin, and a name over nothing": (
        [f",{HEADER},note", *(f",{row}" for row in BARE)],
        NAMES,
        None,
    ),
    "counts at the end": ([HEADER, *BARE, f"{N},{N},{N},{N}"], NAMES, None),
    "lines that say the same of each column": (["EEG,EEG,EEG,EEG", HEADER, *BARE], NAMES, None),
    "a footer": ([HEADER, *BARE, "", "End of export"], NAMES, None),
}


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_samples_names_and_rate(read, export, delimiter):
    lines, names, rate = EXPORTS[export]
    result = read(lines, delimiter=delimiter)
    assert (result.channels, result.sample_rate) == (names, rate)
    np.testing.assert_array_equal(result.table, VALUES)
    assert not result.recording.has_gaps


@pytest.mark.parametrize("export", ["keyed lines", "counts", "events in a column of their own"])
def test_a_sheet_is_read_as_the_text_is(read, tmp_path, export):
    lines, names, rate = EXPORTS[export]
    rows = [[float(c) if re.fullmatch(r"[-.\d]+", c) else c for c in x.split(",")] for x in lines]
    width = max(map(len, rows))
    sheet = pd.DataFrame([row + [""] * (width - len(row)) for row in rows])
    sheet.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    result = read(None, name="a.xlsx")
    assert (result.channels, result.sample_rate) == (names, rate)
    np.testing.assert_array_equal(result.table, VALUES)


@pytest.mark.parametrize("stated", ["A1:XFD1048576", "A1:A1"])
def test_the_size_that_a_sheet_states_is_not_believed(read, tmp_path, stated):
    pd.DataFrame(VALUES, columns=NAMES).to_excel(tmp_path / "a.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as a, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as b:
        assert b"A1:D121" in a.read("xl/worksheets/sheet1.xml")
        for member in a.namelist():
            b.writestr(member, a.read(member).replace(b"A1:D121", stated.encode()))
    np.testing.assert_array_equal(read(None, name="b.xlsx").table, VALUES)


def test_naming_the_keyed_line_does_not_shift_the_names(read):
    assert read(KEYED + BARE, "--header 4").channels == NAMES
    assert read(KEYED + TIMED, "--header 4").channels == NAMES


def test_more_names_than_values_bring_a_warning(read):
    assert "first value was taken for 'Run'" in read([f"Run,{HEADER}", *BARE]).said
    assert not read([f"{HEADER},note", *with_column(BARE, [""] * N)]).said


@pytest.mark.parametrize("first", [0, 1, 1000, 9000])
def test_a_first_sample_of_whole_numbers_is_kept(read, first):
    result = read([HEADER, ",".join([str(first)] * 4), *BARE])
    np.testing.assert_array_equal(result.table, [[first] * 4, *VALUES])
    assert ("--first-line 3 if it describes" in result.said) == bool(first)


def test_a_counter_beside_channels_that_start_at_zero_raises_no_doubt(read):
    rows = [f"{k},7,{row}" for k, row in enumerate(["0,0,0,0", *BARE], 1)]
    result = read(["% A title", f"Sample,gain,{HEADER}", *rows])
    assert (len(result.table), result.said) == (N + 1, "")


def test_counts_are_found_above_whole_numbers(read):
    whole = [",".join(map(str, row)) for row in (VALUES * 100).astype(int)]
    assert len(read([HEADER, f"{N},{N},{N},{N}", *whole]).table) == N
    assert len(read([HEADER, *whole]).table) == N


@pytest.mark.parametrize(
    "block",
    [
        KEYED + TIMED,
        KEYED + BARE,
        KEYED + STAMPED,
        [HEADER, *BARE],
        [f"\ufeff{HEADER}", *BARE],
        [f"# {HEADER}", *BARE],
        EXPORTS["counts"][0],
    ],
)
def test_blocks_are_stretches_of_their_own(read, block):
    result = read([*block, "", *block, *block])
    assert (result.channels, result.recording.breaks.tolist()) == (NAMES, [N, 2 * N])
    np.testing.assert_array_equal(result.table, np.tile(VALUES, (3, 1)))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("0.004", "0.002", "500 Hz, and the first at 250"), ("Flow,Belt", "Belt,Flow", "differ")],
)
def test_blocks_that_differ_are_refused(read, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read(KEYED + BARE + [line.replace(old, new) for line in KEYED] + BARE)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    row=st.integers(1, N - 1),
    odd=st.sampled_from(["Mean,1,2,3,4", "0.1,1,ERR,3,4", "1,2,3,4,5,6,7", "a,b,c,d,e"]),
    rows=st.sampled_from([TIMED, STAMPED]),
    delimiter=st.sampled_from(",;\t"),
)
def test_an_odd_row_anywhere_is_named_and_the_advice_makes_it_a_gap(
    read, row, odd, rows, delimiter
):
    lines = [f"time,{HEADER}", *rows[:row], odd, *rows[row:]]
    with pytest.raises(ValueError, match=rf"line {row + 2} .*--skip-odd-rows"):
        read(lines, delimiter=delimiter)
    result = read(lines, "--skip-odd-rows", delimiter=delimiter)
    np.testing.assert_array_equal(result.table, VALUES)
    assert (result.recording.breaks.tolist(), result.sample_rate) == ([row], 250)


@pytest.mark.parametrize(
    ("lines", "advice", "flags"),
    [
        ([HEADER, *TIMED], "--names", f"--names t,{HEADER}"),
        ([HEADER, *TIMED], "--header 0", "--header 0"),
        ([f"Titles=,{HEADER}", *with_column(BARE, [0] * N)], "--names", f"--names {HEADER},m"),
        ([HEADER, *BARE[:9], f"{BARE[9]},3", *BARE[10:]], "--names", f"--names {HEADER},m"),
        ([f"t,{HEADER}", f"#REF!,{BARE[0]}", *TIMED], "line 2 has '#REF!'", "--skip-odd-rows"),
        (
            [HEADER, "V,V,V,V", "250,250,250,250", "1,2,8,8", *BARE],
            "line 3 has 250 .*--first-line 3 .*--first-line 5",
            "--first-line 5",
        ),
        (["0.5,0.5,0.5,0.5", HEADER, *BARE], "--header 2", "--header 2"),
        (
            [f"{HEADER},x", *with_column(BARE, np.where(VALUES[:, 0] > 5, VALUES[:, 1], np.nan))],
            r"Too few rows .* Leave out x\b.*--drop",
            "--drop x",
        ),
        (["a note"] * 1200 + [HEADER, *BARE], "--first-line", "--first-line 1202"),
    ],
)
def test_the_advice_of_a_refusal_works(read, lines, advice, flags):
    with pytest.raises(ValueError, match=advice):
        read(lines)
    np.testing.assert_array_equal(read(lines, flags).table, VALUES)


def test_a_lost_sample_is_no_event(read):
    lines = [f"t,{HEADER},task", *with_column([*TIMED[:50], "0.200,,,,", *TIMED[51:]], ["a"] * N)]
    with pytest.raises(ValueError, match=r"line 52 has no value.*--gaps"):
        read(lines)
    assert np.flatnonzero(read(lines, "--gaps").table.isna().any(axis=1)).tolist() == [50]


def test_slower_channels_are_read_at_their_own_rate_if_named(read):
    lines = [f"t,{HEADER},x,y", *with_column(with_column(TIMED, every(2, "")), every(2, ""))]
    assert read(lines).left_out == {"t": "time", "x": "slower", "y": "slower"}
    result = read(lines, "--columns x,y")
    assert (len(result.table), result.sample_rate) == (N / 2, 125)


def test_an_empty_first_time_is_named_and_its_sample_kept(read):
    result = read([f"time,{HEADER},task", *with_column([f",{BARE[0]}", *TIMED[1:]], ["a"] * N)])
    assert "line 2 has an empty cell in column 'time'" in result.said
    assert (len(result.table), result.sample_rate) == (N, 250)


@pytest.mark.parametrize("others", [["rest", "task"], ["1.0", "2.0"]])
def test_words_for_nothing_are_labels_but_no_numbers(read, others):
    labels = np.repeat(["None", "NA", "null", "n/a", *others], N // 6)
    recording = read([f"{HEADER},state", *with_column(BARE, labels)]).recording
    assert selection.labels(recording, "state", gaps=False).tolist() == labels.tolist()
    with pytest.raises(ValueError, match="line 2 has no value"):
        read([HEADER, "1.5,None,NA,null", *BARE])


@pytest.mark.parametrize("rates", [[0.3, 1, 2, 8, 9], [0.02, 0.1, 0.3]])
@pytest.mark.parametrize("scale", [1, 1 / 0.3])
def test_counts_of_spikes_are_channels(read, rates, scale):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(rates, (600, len(rates))) * scale)
    table = counts.add_prefix("unit").assign(trial=np.arange(600) % 3, side=np.arange(600) // 200)
    assert list(read(table.to_csv(index=False).splitlines()).left_out) == ["trial", "side"]


def test_counts_among_finer_channels_are_left_out_with_a_warning(read):
    counts = np.random.default_rng(0).poisson(1, N)
    assert "u were left out as labels" in read([f"{HEADER},u", *with_column(BARE, counts)]).said


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
@pytest.mark.parametrize("name", ["a.csv", "a.TXT", "a"])
def test_compressed_text_is_read(read, tmp_path, module, name):
    name += {gzip: ".gz", bz2: ".bz2", lzma: ".xz"}[module]
    content = module.compress("\n".join([HEADER, *BARE]).encode())
    (tmp_path / name).write_bytes(content)
    np.testing.assert_array_equal(read(None, name=name).table, VALUES)
    (tmp_path / name).write_bytes(content[:-30])
    with pytest.raises(ValueError, match="damaged"):
        read(None, name=name)


def test_compressed_text_is_refused_for_its_size_before_it_is_parsed(read, tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("\n".join(BARE * 500).encode(), 6))
    monkeypatch.setattr("ratiolearn.support.limits.MOST_VALUES", 200_000)
    monkeypatch.delattr("ratiolearn.recordings.files.tables.read_grid")
    with pytest.raises(ValueError, match="limit is 200,000 values"):
        read(None, name="a.csv.gz")


def test_a_json_file_describes_the_tsv_of_its_name(read, tmp_path):
    name, sidecar = "sub-1_physio.tsv.gz", tmp_path / "sub-1_physio.json"
    (tmp_path / name).write_bytes(gzip.compress("\n".join(BARE).replace(",", "\t").encode()))
    sidecar.write_text(json.dumps({"SamplingFrequency": 50, "StartTime": -2, "Columns": NAMES}))
    result = read(None, name=name)
    assert (result.channels, result.sample_rate) == (NAMES, 50)
    assert result.columns["time"].iloc[0] == -2
    sidecar.write_text(json.dumps({"Columns": NAMES[:3]}))
    with pytest.raises(ValueError, match=r"4 columns.*names 3.*--names"):
        read(None, name=name)
    assert read(None, f"--names {HEADER}", name).channels == NAMES
