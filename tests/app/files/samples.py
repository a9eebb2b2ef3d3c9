"""Three hours of prices, and files made in memory."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

START = datetime(2025, 1, 20, tzinfo=UTC)
HOURS = [START + timedelta(hours=hour) for hour in range(3)]
GRID = ("2025-01-20T00:00", 3600, [92.1, 1.234, -3])
ROWS = [(f"{hour:%FT%R}Z", price) for hour, price in zip(HOURS, GRID[2], strict=True)]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd")
    return file.getvalue()


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return file.getvalue()
