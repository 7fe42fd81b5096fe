import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiolearn.recordings.files.reading import read_recording
from ratiolearn.recordings.files.recording import ReadOptions
from ratiolearn.recordings.files.selection import find_columns, numbers, select_channels

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped")
VALUES = (np.random.default_rng(0).normal(size=(40, 3)) * [1, 30, 2000]).round(4)
NAMES = ["Fp1", "Température", "Cz"]
TABLE = pd.DataFrame(VALUES, columns=NAMES)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", gaps=False, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        recording = read_recording(path, ReadOptions(gaps=gaps, **options))
        return numbers(recording, select_channels([recording]).channels, gaps)

    return read


SAME = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": TABLE.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "aligned with spaces": TABLE.to_string(index=False),
    "spaces after commas": CLEAN.replace(",", ", "),
    "grouped thousands": TABLE.map("{:,.4f}".format).to_csv(index=False),
    "true minus signs": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "title": "Study 12, day 3\n\n" + CLEAN,
    "padded title": "Study 12,,\nRate,250,\n,,\n" + CLEAN,
    "comments": "# made in 2024, by us\n# " + CLEAN,
    "units": HEADER + "µV,°C,[counts]\n" + BODY,
    "a line of settings": HEADER + "Top=,10,10\n" + BODY,
    "dashes for units": HEADER + "-,-,-\n" + BODY,
    "empty rows": "\n" + HEADER + "\n" + "".join(ROWS[:9]) + ",,\n\n" + "".join(ROWS[9:]) + "\n\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "comments among and after the rows": HEADER
    + "".join(ROWS[:9])
    + "# pause\n"
    + "".join(ROWS[9:])
    + "# end\n",
    "names and units in comments": "# " + HEADER + "# uV,uV,uV\n" + BODY,
    "ids that start with #": TABLE.rename(index="#{}".format).to_csv(index_label="id"),
    "R's table with labels": TABLE.assign(k="open").to_csv(sep=" ", index_label=False),
    "a spaced unit": TABLE.to_csv(sep=" ", index_label="t").replace("t Fp1", "Time (s) Fp1"),
    "an index": TABLE.to_csv(),
    "R's row names": TABLE.to_csv(index_label=False),
    "other columns": TABLE.assign(t=np.arange(40) / 8, note="a;b", k=[0, 1] * 20).to_csv(),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    table = read(SAME[form])
    assert list(table.columns) == NAMES
    np.testing.assert_allclose(table, VALUES, rtol=1e-14)


@pytest.mark.parametrize(
    "content", [BODY, "My data\n" + BODY, "# fs = 250\n" + BODY.replace(",", " "), "0,1,2\n" + BODY]
)
def test_a_file_without_names_loses_no_row(read, content):
    np.testing.assert_allclose(read(content), VALUES, rtol=1e-14)


def test_a_row_of_empty_cells_is_skipped_with_a_warning_or_is_a_gap(read):
    content = HEADER + "".join(ROWS[:9]) + ",,\n\n" + "".join(ROWS[9:]) + ",,\n"
    with pytest.warns(UserWarning, match="1 empty row.*line 11.*--gaps"):
        assert len(read(content)) == 40
    assert np.flatnonzero(read(content, gaps=True).isna().all(axis=1)).tolist() == [9]


def test_a_line_with_a_number_is_never_skipped_in_silence(read):
    with pytest.warns(UserWarning, match="unlike the samples were skipped, the first at line 2"):
        assert len(read(HEADER + "Gain,8,\n" + BODY)) == 40


@pytest.mark.parametrize("row", ["0.3,err", "err,0.3", "0.3,err,err", "0.3,err,0.2"])
@pytest.mark.parametrize("place", [0, 9])
def test_a_stray_word_is_refused_in_the_first_sample_as_in_a_later_one(read, row, place):
    names = NAMES[: row.count(",") + 1]
    lines = [",".join(f"{(k * 7 + j) % 11}.5" for j in range(len(names))) for k in range(40)]
    lines.insert(place, row)
    with pytest.raises(ValueError, match=f"line {place + 2}"):
        read("\n".join([",".join(names), *lines]))


THOUSANDS = "a;b\n" + "".join(
    f"{k * 7 % 9 + 1},{k * 37 % 900 + 100};{k * k % 97}\n" for k in range(40)
)


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        (CLEAN.encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
        (THOUSANDS, "'1,100'.*--decimal", {"decimal": ","}),
        (HEADER + "left,middle,right\n" + BODY, "Lines 1 and 2.*--header", {"header": 1}),
        (TABLE.T.to_csv(header=False), "3 row.*41 column.*--transpose", {"transpose": True}),
        (CLEAN + "1,,2\n", "line 42 has no value .* 'Température'.*--gaps", {"gaps": True}),
        (HEADER + "#N/A,1,2\n" * 3 + BODY, "line 2 has no value.* 3 row", {"gaps": True}),
        ("Subject 12 on Monday\n" + BODY.replace(",", " "), "4 name.*--header 0", {"header": 0}),
        (HEADER + "NaN,NaN,NaN\n" + BODY, "line 2 has no value", {"gaps": True}),
        (CLEAN + "1,2,-inf\n", "line 42 has infinity in column 'Cz'", {"gaps": True}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, content, message, remedy):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert len(read(content, **remedy).replace(-np.inf, np.nan).dropna()) == 40


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,oops,3\n" + BODY, "line 2 has 'oops' in column 'Température'"),
        (CLEAN + CLEAN.replace("Cz", "Pz"), "block starts at line 42 whose columns differ"),
        (CLEAN + "1,2,3,4\n", "line 42 has more than"),
        (CLEAN + "1," * 30 + "\n", "line 42"),
        (CLEAN.replace(".", ","), "3 name.* 6 values"),
        (BODY.replace(".", ","), "both columns and decimals"),
        (HEADER + "(1.5),(2.5),3\n" + BODY, r"line 2 has '\(1.5\)'"),
        (CLEAN + "1,2\0005,3\n", "line 42 is damaged"),
        (CLEAN + '1,2,"3\n' + BODY, "line 42 never ends"),
        (CLEAN + "1,2_0,3\n", "line 42 has '2_0'"),
        ("#DIV/0!,1.5,2.5\n" + BODY, "line 1 has '#DIV/0!'.*--header 1"),
        (HEADER, "no rows of numbers"),
        ("", "is empty"),
        (",".join(["0.5"] * 2000) + "\n", "limit is 1,024 channels"),
    ],
)
def test_a_flawed_file_is_refused_with_the_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    style=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|."]),
    number=st.sampled_from(["%.2f", "%.6f", "%.5e", "%.6g", "%.0f"]),
    end=st.sampled_from(["\n", "\r", "\r\n"]),
    header=st.booleans(),
)
def test_any_dialect_gives_the_numbers_that_were_written(read, seed, style, number, end, header):
    values = np.random.default_rng(seed).normal(size=(30, 3)) * 300
    text = pd.DataFrame(values, columns=NAMES).to_csv(
        index=False, sep=style[0], decimal=style[1], float_format=number, header=header
    )
    expected = np.char.mod(number, values).astype(float)
    np.testing.assert_allclose(read(text.replace("\n", end)), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (TABLE.set_axis([400, 410, 420], axis=1).to_csv(index_label="time"), ["400", "410", "420"]),
        (pd.DataFrame((VALUES * 1e3).astype(int)).to_csv(), ["0", "1", "2"]),
        (pd.DataFrame((VALUES * 1e3).astype(int)).to_csv(index=False), ["0", "1", "2"]),
    ],
)
def test_names_that_are_numbers_are_no_sample(read, content, names):
    table = read(content)
    assert (list(table.columns), len(table)) == (names, 40)


def test_decimal_commas_that_start_late_are_not_thousands(read):
    early = pd.DataFrame(np.tile(VALUES * 1e3, (26, 1)).astype(int), columns=NAMES)
    late = TABLE.to_csv(index=False, header=False, sep="\t", decimal=",", float_format="%.3f")
    table = read(early.to_csv(index=False, sep="\t") + late)
    np.testing.assert_allclose(table[-40:], VALUES, atol=1e-3)


def test_a_workbook_with_a_title_units_and_a_sheet_of_notes(read, tmp_path):
    rows = [
        ["Study 12", "", ""],
        [""] * 3,
        NAMES,
        ["µV", "°C", "µV"],
        *VALUES[:5],
        [""] * 3,
        *VALUES[5:],
    ]
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="notes", index=False, header=False)
        pd.DataFrame(map(list, rows)).to_excel(book, index=False, header=False, startcol=1)
    table = read(None, "data.xlsx")
    assert (list(table.columns), table.index[0]) == (NAMES, 5)
    np.testing.assert_array_equal(table, VALUES)


def test_a_workbook_with_two_sheets_of_numbers_needs_a_choice(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        (-TABLE).to_excel(book, sheet_name="one")
        TABLE.to_excel(book, sheet_name="two")
    with pytest.raises(ValueError, match=r"\['one', 'two'\].*--sheet"):
        read(None, "data.xlsx")
    np.testing.assert_array_equal(read(None, "data.xlsx", sheet="two"), VALUES)


def test_columns_go_by_name_position_or_range(tmp_path):
    (path := tmp_path / "data.csv").write_text('a,"b, c",a,1\n' + "1.5,2,3,4\n" * 5, "utf-8")
    recording = read_recording(path, ReadOptions(header=1))
    assert find_columns(recording, ["b, c", "1"]) == ["b, c", "1"]
    assert find_columns(recording, ["a,2-3"]) == ["a", "b, c", "a (2)"]
    with pytest.raises(ValueError, match=r"no column 'b c'\. Did you mean 'b, c'"):
        find_columns(recording, ["b c"])


def test_a_range_that_could_be_names_or_positions_is_refused(tmp_path):
    (path := tmp_path / "data.csv").write_text("11,1,2,3\n" + "1.5,2,3,4\n" * 5, "utf-8")
    recording = read_recording(path, ReadOptions(header=1))
    with pytest.raises(ValueError, match="1,2,3 or 11,1,2"):
        find_columns(recording, ["1-3"])
    assert find_columns(recording, ["1,2,3"]) == find_columns(recording, ["2-4"]) == ["1", "2", "3"]
