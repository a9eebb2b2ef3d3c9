"""One loader a format, chosen by a file's first bytes. Large libraries are imported only when needed."""

import gzip
import io
import re
import zipfile
import zlib
from functools import partial
from pathlib import PurePath

from spotcast.app.files import limits
from spotcast.app.files.formats.records import load_json, load_xml
from spotcast.app.files.formats.text import load_delimited, load_web_page
from spotcast.app.files.options import ReadOptions
from spotcast.app.files.tables.layout import NoTableError, tables_among
from spotcast.app.files.tables.sheet import Sheet
from spotcast.app.files.vocabulary import tidy
from spotcast.model.errors import InputError, quote

# Among more encodings than these, a few headers are too little to tell one from another.
_USUAL = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"]
_XLS, _ZIP, _GZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04", b"\x1f\x8b"
_WEB_PAGE = re.compile(r"(?is)\s*(?=<).*?<(!doctype html|html|td)[\s>]")
_DEEPEST = 2  # archives within archives, as ERCOT packs them


def load_sheets(
    source: str, contents: bytes, options: ReadOptions, budget: limits.Budget, depth: int = 0
) -> list[Sheet]:
    budget.spend(source, "files", 1)
    budget.spend(source, "bytes", len(contents))
    members = _unpack(source, contents) if contents.startswith((_ZIP, _GZIP)) else []
    if contents.startswith(_XLS) or "xl/workbook.xml" in dict(members):
        from spotcast.app.files.formats.workbook import load_workbook

        return load_workbook(source, contents, options, budget, [data for _, data in members])
    if contents.startswith((_ZIP, _GZIP)):
        if depth == _DEEPEST:
            raise InputError(source, "it is an archive within archives; unpack it first")
        loaders = (
            (name, partial(load_sheets, f"{source} [{name}]", data, options, budget, depth + 1))
            for name, data in members
            if contents.startswith(_GZIP) or not PurePath(name).name.startswith(".")  # macOS adds those
        )
        return tables_among(source, loaders)
    sheets = _load_plain(source, contents, options, budget)
    budget.spend(source, "cells", sum(len(sheet.lines) * len(sheet.columns) for sheet in sheets))
    return sheets


def _load_plain(source: str, contents: bytes, options: ReadOptions, budget: limits.Budget) -> list[Sheet]:
    if contents.startswith(b"%PDF"):
        raise NoTableError(source, "it is a PDF; export the table as CSV or xlsx")
    if contents.startswith(b"PAR1"):
        from spotcast.app.files.formats.parquet import load_parquet

        return [load_parquet(source, contents)]

    text = _decode(source, contents, options.encoding)
    if _WEB_PAGE.match(text[:10_000]):
        return load_web_page(source, text, options, budget)
    if re.match(r"\s*<", text):
        return load_xml(source, text, options)
    if re.match(r"\s*(\{|\[\s*[\[{\]])", text):
        return load_json(source, text, options)
    return [load_delimited(source, text, options)]


def _decode(source: str, contents: bytes, encoding: str | None) -> str:
    import chardet

    name = encoding or chardet.detect(contents, include_encodings=_USUAL)["encoding"] or "utf-8"
    try:
        return contents.decode(name, "strict" if encoding else "replace").removeprefix("\ufeff")
    except LookupError:
        raise InputError("encoding", f"expected a name such as cp932, found {quote(name)}") from None
    except ValueError:
        raise InputError(source, f"it is not text in {quote(name)}; check `encoding`") from None


def _unpack(source: str, contents: bytes) -> list[tuple[str, bytes]]:
    """An archive's files, with their names. None is unpacked beyond the limit, whatever size it claims."""
    try:
        if contents.startswith(_GZIP):
            return [(PurePath(source).stem, gzip.open(io.BytesIO(contents)).read(limits.MAX_BYTES + 1))]
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            parts = [part for part in archive.infolist() if not part.is_dir()]
            limits.check(source, len(parts), limits.MAX_PARTS, "parts")
            limits.check(source, sum(part.file_size for part in parts), limits.MAX_BYTES, "bytes unpacked")
            if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts):
                raise InputError(source, "its kind of compression is not read; unpack it first")
            return [(tidy(part.filename), archive.open(part).read(part.file_size)) for part in parts]
    # A password gives a RuntimeError.
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        cause = f"it is not a readable xlsx workbook or archive: {tidy(str(error))}"
        raise InputError(source, cause) from error
