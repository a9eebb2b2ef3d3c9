"""Files that are too large, or would grow too large in memory, are refused."""

import gzip
import io
import tracemalloc
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

from spotcast.app.files import limits, read_files
from spotcast.model.errors import InputError
from tests.app.files.samples import GRID, ROWS, parquet, workbook, zipped


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit is 100,000,000"):
        read_files([path])


def test_a_small_file_that_expands_past_the_limits_is_refused(convert, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 10_000)
    padded = io.BytesIO(workbook())
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    ragged = "time,price" + "," * 200 + "\n" + "2025-01-20T00:00Z,1\n" * 100
    wide = workbook(Wide=[{"XFD": 1}])
    packed = gzip.compress(b" " * 200_000), zipped(a=zipped(b=" " * 60_000), c=zipped(d=" " * 60_000))
    for contents in (
        padded.getvalue(),
        wide,
        parquet({"a": [0] * 20_000}),
        parquet({"a": ["x" * 200_000]}),
        ragged,
        *packed,
    ):
        assert len(contents) < limits.MAX_BYTES
        with pytest.raises(InputError, match="too large"):
            convert(contents)


def with_rows(rows, shared_text="x", before="", **first_parts):
    """A workbook whose sheet is written by hand. `before` stands before its one shared text."""
    with zipfile.ZipFile(io.BytesIO(workbook())) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return zipped(
        **first_parts | parts | {"xl/sharedStrings.xml": f"<sst>{before}<si><t>{shared_text}</t></si></sst>"}
    )


def xls_with_a_far_cell():
    contents = bytearray((Path(__file__).parent / "prices.xls").read_bytes())
    at = contents.index(b"\x03\x02\x0e\x00") + 4  # a number's record goes on with its row and column
    contents[at : at + 4] = b"\xff\xff\xff\x00"
    return bytes(contents)


ONE = "<c><v>1</v></c>"
COPIES = "<row>" + '<c t="s"><v>0</v></c>' * 3000 + "</row>", "y" * 100_000
EXPANDING = {
    "attributes": lambda: "<d>" + '<r a="1"/>' * 600_000 + "</d>",
    "tags of a page": lambda: "<html><table>" + "<tr><td>1" * 600_000,
    "objects": lambda: "[" + "{}," * 1_100_000 + "{}]",
    "values": lambda: '{"a": [' + "1," * 5_100_000 + "1]}",
    "lines": lambda: "a\n" * 5_100_000,
    "parquet's rows": lambda: parquet({"a": pa.nulls(5_100_000, pa.int8())}),
    "cells without a place": lambda: with_rows(f'<row r="1048576">{ONE * 80}</row>'),
    "the same with a prefix": lambda: with_rows(
        f"<x:row\tr = '1048576'>{ONE.replace('<c', '<x:c') * 80}</x:row>"
    ),
    "rows without a place": lambda: with_rows("<row/>" * 20_000 + f"<row>{ONE * 1000}</row>"),
    "a shared text": lambda: with_rows(*COPIES),
    "after a decoy of its table": lambda: with_rows(*COPIES, decoy="<sst><si/></sst>"),
    "after a text in a comment": lambda: with_rows(*COPIES, "<!--<si></si>-->"),
    "after a text in an attribute": lambda: with_rows(*COPIES, '<a b="><si></si>"/>'),
    "within another text": lambda: with_rows(*COPIES, "<si>"),
    "rows in comments": lambda: with_rows(f'<row r="1048576">{f"{ONE}<!--<row r=1/>-->" * 80}</row>'),
    "rows within a row": lambda: with_rows(f'<row r="1048576">{f"{ONE}<row r=1></row>" * 80}</row>'),
    "a shared text under an odd number": lambda: with_rows(
        "<row>" + '<c t="s"><v> 0</v></c>' * 3000 + "</row>", "y" * 100_000
    ),
    "text that is like a row's tag": lambda: with_rows(f'<row r="1048576">{f"{ONE}:row " * 80}</row>'),
    "a far corner": lambda: with_rows('<row><c r="XFD1048576"><v>1</v></c></row>'),
    "a long column and a long row": lambda: with_rows('<row r="1"><c r="ZZ1"/><c r="A299999"/></row>'),
    "a place without a space before it": lambda: with_rows('<row><c s="0"r="XFD1048576"/></row>'),
    "a second place": lambda: with_rows('<row r="1"><c r="A1" r="XFD1048576"/></row>'),
    "a sheet with a hidden name": lambda: zipped(**{"xl/workbook.xml": "", "xl/.a": '<c r="XFD1048576"/>'}),
    "parts": lambda: zipped(**dict.fromkeys(map(str, range(limits.MAX_PARTS + 1)), "")),
    "a far cell in an xls": xls_with_a_far_cell,
}


def test_a_long_note_does_not_count_against_the_cells_that_hold_other_texts(monkeypatch):
    monkeypatch.setattr("spotcast.app.files.formats.workbook.CalamineWorkbook", None)
    contents = with_rows(*COPIES, "<!-- a remark --><si><t><![CDATA[a > b]]></t></si>")
    with pytest.raises(AttributeError, match="from_filelike"):
        read_files([("notes.xlsx", contents)])


@pytest.mark.parametrize("kind", EXPANDING)
def test_what_would_fill_the_memory_is_refused_before_it_is_parsed(convert, monkeypatch, kind):
    monkeypatch.setattr("spotcast.app.files.formats.workbook.CalamineWorkbook", None)
    contents = EXPANDING[kind]()
    with pytest.raises(InputError, match="too large"):
        convert(gzip.compress(contents.encode(), 1) if isinstance(contents, str) else contents)


@pytest.mark.parametrize(
    ("row", "cell"),
    [
        ('<row r="{n}">', '<c r="{at}{n}"'),
        ('<row ht="12.8" r="{n}">', '<c s="0" r="{at}{n}"'),
        ("<row>", "<c"),
    ],
)
def test_a_sheet_is_measured_exactly_however_its_cells_are_placed(convert, monkeypatch, row, cell):
    values = [(45677 + hour / 24, price) for hour, price in enumerate(GRID[2])]
    rows = "".join(
        row.format(n=n)
        + "".join(
            f"{cell.format(at=at, n=n)}><v>{value}</v></c>" for at, value in zip("AB", both, strict=True)
        )
        + "</row>"
        for n, both in enumerate(values, 1)
    )
    monkeypatch.setattr(limits, "MAX_CELLS", 6)
    assert convert(with_rows(rows), timezone="UTC").grid == GRID


def test_measuring_a_sheet_of_empty_cells_takes_no_more_memory_than_a_few_copies_of_it(convert):
    rows = f'<row r="1048576">{"<c/>" * 200_000}</row>'
    contents = with_rows(rows)
    convert(workbook(Prices=[["time", "price"], *ROWS]))  # so that imports do not count
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="too large"):
            convert(contents)
        assert tracemalloc.get_traced_memory()[1] < 8 * len(rows)
    finally:
        tracemalloc.stop()


def test_a_namespace_that_every_tag_would_copy_is_refused(convert):
    with pytest.raises(InputError, match="namespace is too long"):
        convert(f'<d xmlns="{"x" * 1000}"><r/></d>')
