import pandas as pd
import pytest

from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.sheets import read_delimited
from ggspatial.cli.options import Reading

CLEAN = """price,baths,sold,zip
1250000,2.5,2024-03-25,02134
480000,,2024-11-02,10001
99000,1.25,2023-01-09,02134
"""
EXPECTED = {
    "price": [1_250_000, 480_000, 99_000],
    "baths": [2.5, None, 1.25],
    "sold": pd.to_datetime(["2024-03-25", "2024-11-02", "2023-01-09"]).tolist(),
    "zip": ["02134", "10001", "02134"],
}


def swap(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        text = text.replace(old, new)
    return text


def dates(*spellings):
    return swap(
        *(
            part
            for pair in zip(
                ("2024-03-25", "2024-11-02", "2023-01-09"), spellings, strict=True
            )
            for part in pair
        )
    )


def read(tmp_path, text, **options):
    (tmp_path / "sales.csv").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )
    table = read_table(tmp_path / "sales.csv", Reading(**options))
    columns = {
        name: table.read(table.require(name), table.kind(table.require(name)))
        for name in EXPECTED
    }
    return {
        name: column.astype(object).where(column.notna(), None).tolist()
        for name, column in columns.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + swap("\n", "\r\n").strip(),
        swap(",", ";", ".", ","),
        "sep=;\n"
        + swap(",", ";", ".", ",", "1250000", "1.250.000 €", "99000", "99.000 €"),
        swap(",", "\t"),
        "Sales report\n\nExported,2024,,\n" + swap("\n4", "\n\n,,,\n4") + "\n \n",
        swap("price,baths", " PRICE , Baths"),
        swap("\n", ",,\n"),
        swap(",", ", "),
        swap("1250000", '"$1,250,000"', "480000", '"$480,000.00"', "99000", "99 000"),
        swap(",,", ",n/a,"),
        dates("3/25/2024", "11/2/2024", "1/9/2023"),
        dates("25/03/24", "02/11/24", "09/01/23"),
        dates("25.03.2024", "02.11.2024", "09.01.2023"),
        dates("25 Mar 2024", '"November 2, 2024"', "9-Jan-23"),
        dates("20240325T000000", "20241102T000000", "2023/01/09 00:00"),
    ],
)
def test_saved_variants_read_as_the_clean_file(text, tmp_path):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (
            dates("03/05/2024", "02/11/2024", "09/01/2023"),
            "line 2, column 'sold'.*--date-order",
            {"date_order": "dmy"},
        ),
        (
            swap(",", ";", "2.5", "2.500", "1.25", "1.250"),
            "line 2, column 'baths'.*--decimal",
            {"decimal": "point"},
        ),
        (
            ("Verkäufe\n" + CLEAN).encode("cp1252"),
            "not UTF-8.*--encoding",
            {"encoding": "cp1252"},
        ),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (
            swap("\n4", "\n\n4", "99000", "ask"),
            "line 5, column 'price': 'ask' is not a number",
            None,
        ),
        (dates("25/03/2024", "11/22/2024", "09/01/2023"), "another order", None),
        (swap("480000", "480,000"), "line 3 has 5 cell.*header has 4", None),
        (swap("baths", "Price"), "same name", None),
        ("price,baths\n", "no rows", None),
        ("", "empty", None),
    ],
)
def test_doubt_is_named_and_an_option_settles_it(text, message, remedy, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)
    if remedy:
        settled = read(tmp_path, text, **remedy)
        assert (
            settled["baths"] == EXPECTED["baths"]
            and settled["sold"][1] == EXPECTED["sold"][1]
        )


def test_a_workbook_with_a_title_and_numbers_typed_as_text(tmp_path):
    pd.DataFrame(EXPECTED | {"price": [1_250_000, "$480,000", 99_000]}).to_excel(
        tmp_path / "s.xlsx", index=False, startrow=2
    )
    table = read_table(tmp_path / "s.xlsx", Reading())
    assert [table.kind(name) for name in EXPECTED] == [
        "number",
        "number",
        "date",
        "category",
    ]
    assert table.numbers("price").to_dict() == {4: 1_250_000, 5: 480_000, 6: 99_000}


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (
            ("October-27-2020", "May-03-2019", "Jan-9-2023"),
            ("2020-10-27", "2019-05-03", "2023-01-09"),
        ),
        (("2013-7", "2013-11", "2014-1"), ("2013-07-01", "2013-11-01", "2014-01-01")),
        (("2023Q4", "2024-Q1", "Q2 2024"), ("2023-10-01", "2024-01-01", "2024-04-01")),
        (("3/25/65", "11/2/99", "1/9/23"), ("1965-03-25", "1999-11-02", "2023-01-09")),
    ],
)
def test_months_quarters_and_short_years(spellings, expected, tmp_path):
    assert read(tmp_path, dates(*spellings))["sold"] == list(
        map(pd.Timestamp, expected)
    )


def test_mostly_censored_numbers_are_an_error_and_not_a_category(tmp_path):
    with pytest.raises(
        ValueError,
        match=r"line 2, column 'price': '<1.2' \(and 1 more\) is not a number",
    ):
        read(tmp_path, swap("1250000", "<1.2", "480000", "<1.2"))


def test_a_no_break_space_makes_no_new_category():
    text = "price,type\n1,town house\n2,town\N{NO-BREAK SPACE}house\n"
    assert read_delimited(text, Reading()).categories("type").nunique() == 1
